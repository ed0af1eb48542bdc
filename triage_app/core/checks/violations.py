"""Flags and findings for the violations that the policy detector finds."""

from collections.abc import Iterator
from functools import cache, partial
from itertools import islice

from triage_app.core.checks.evidence import format_item_name, quote_passage
from triage_app.core.checks.findings import CheckResult, Finding
from triage_app.core.checks.flags import CheckFlag
from triage_app.core.checks.policy.detector import detect_violations
from triage_app.core.checks.policy.hits import CartHit, PolicyCategory, TextHit
from triage_app.core.highlights import MAX_SPANS
from triage_app.core.programme import CLASSROOM_PROGRAMME, Programme
from triage_model.text.tokenization import AnalyzedChunk

# The detector can be wrong, so each message states a suspicion.
_FLAGS_AND_MESSAGES = {
    PolicyCategory.PERSONAL_GAIN: (CheckFlag.PERSONAL_GAIN, "May be for personal gain"),
    PolicyCategory.DANGEROUS_ITEM: (CheckFlag.DANGEROUS_ITEM, "May endanger students"),
    PolicyCategory.CASH: (CheckFlag.CASH, "May ask for cash or gift cards"),
    PolicyCategory.STUDENT_IDENTITY: (CheckFlag.STUDENT_IDENTITY, "May identify a student"),
    PolicyCategory.DEMEANING: (CheckFlag.DEMEANING, "May be demeaning or improper"),
    PolicyCategory.PROSELYTISING: (CheckFlag.PROSELYTISING, "May promote a religion"),
    PolicyCategory.CAMPAIGNING: (CheckFlag.CAMPAIGNING, "May be political campaigning"),
    PolicyCategory.PROMOTION: (CheckFlag.PROMOTION, "May be a donor reward, advert or disclaimer"),
    PolicyCategory.TEMPLATE: (CheckFlag.TEMPLATE, "May be left over from a template or chatbot"),
}
VIOLATION_FLAGS = tuple(flag for flag, _ in _FLAGS_AND_MESSAGES.values())


def check_violations(
    chunk: AnalyzedChunk, programme: Programme = CLASSROOM_PROGRAMME
) -> dict[CheckFlag, CheckResult]:
    """Return one result per policy category, with a finding for each sentence or cart line."""
    violations = detect_violations(chunk, use_classifier=programme.is_classroom)
    category_mask = violations.compute_category_mask()

    @cache
    def list_hits() -> list[TextHit | CartHit]:
        return list(violations.iter_hits(0))

    def build_findings(category: PolicyCategory) -> Iterator[Finding]:
        flag, message = _FLAGS_AND_MESSAGES[category]
        for hit in islice((hit for hit in list_hits() if hit.category == category), MAX_SPANS):
            if isinstance(hit, TextHit):
                passage = quote_passage(chunk.batch, hit.span)
                yield Finding(flag, f"{message}: {passage}", (hit.span,))
            else:
                item = f"“{format_item_name(chunk.batch, hit.line_index)}” in the cart."
                yield Finding(flag, f"{message}: {item}", line_indices=(hit.line_index,))

    return {
        flag: CheckResult(category_mask[:, category], partial(build_findings, category))
        for category, (flag, _) in _FLAGS_AND_MESSAGES.items()
    }
