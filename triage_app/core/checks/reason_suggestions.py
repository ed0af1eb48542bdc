"""The send-back reasons that match an application's findings."""

import re
from collections.abc import Iterable, Sequence

from triage_app.core.checks.default_policy import DEFAULT_SEND_BACK_REASONS, SendBackReason
from triage_app.core.checks.findings import Finding
from triage_app.core.checks.flags import CheckFlag

# For each default reason: its flags, and a pattern for the name of an admin's equivalent.
_FLAGS_AND_PATTERNS = {
    "Cart items not explained": (
        CheckFlag.UNMENTIONED_ITEMS,
        r"unexplained|unmentioned|(not|never) (explained|mentioned)",
    ),
    "Identifying details": (
        CheckFlag.STUDENT_IDENTITY | CheckFlag.PERSONAL_DATA,
        r"identif|privacy|personal (data|details|info)|student.* names?\b",
    ),
    "Too little detail": (
        CheckFlag.NO_TEXT | CheckFlag.SHORT_ESSAY,
        r"too (short|brief|vague)|(more|little|enough|insufficient) detail|incomplete",
    ),
    "Item not eligible": (
        CheckFlag.DANGEROUS_ITEM | CheckFlag.CASH,
        r"(ineligible|prohibited|banned) item|item.* (ineligible|not (eligible|allowed))",
    ),
    "Quantity or price looks wrong": (
        CheckFlag.IMPLAUSIBLE_PRICE | CheckFlag.IMPLAUSIBLE_QUANTITY,
        r"quantit|price",
    ),
    "Hard to read": (
        CheckFlag.NOT_ENGLISH | CheckFlag.WORD_ORDER | CheckFlag.SPELLING | CheckFlag.CAPITALS,
        r"spelling|grammar|proofread|unreadable",
    ),
    "Copy of another application": (CheckFlag.DUPLICATE, r"cop(y|ied)\b|duplicate|plagiari"),
    "Unsuitable content": (
        CheckFlag.DEMEANING | CheckFlag.PROSELYTISING | CheckFlag.CAMPAIGNING,
        r"(unsuitable|inappropriate) (content|language|wording)|offensive",
    ),
    "Personal gain": (CheckFlag.PERSONAL_GAIN, r"personal (gain|use|benefit)|resale"),
    "Donor rewards or promotion": (CheckFlag.PROMOTION, r"donor reward|promotional|advertis"),
    "Padding or template text": (
        CheckFlag.PADDING | CheckFlag.TEMPLATE,
        r"padding|template|own words|repetiti",
    ),
}


def suggest_reasons(
    findings: Iterable[Finding], available_reasons: Sequence[SendBackReason]
) -> list[SendBackReason]:
    """Return the distinct reasons to preselect for `findings`, in their order.

    Where none of `available_reasons` fits, the result has a reason that is not among them.
    """
    # A long cart can have thousands of findings of one kind.
    causes = dict.fromkeys(
        finding.rule.reason if finding.rule else finding.flag for finding in findings
    )
    reasons = (
        find_flag_reason(cause, available_reasons)
        if isinstance(cause, CheckFlag)
        else _find_equivalent_reason(cause, available_reasons)
        for cause in causes
    )
    return list(dict.fromkeys(reason for reason in reasons if reason.name))


def find_flag_reason(
    flag: CheckFlag, available_reasons: Sequence[SendBackReason]
) -> SendBackReason:
    """Return the reason for a built-in `flag`: one of `available_reasons`, or else the default."""
    name = next(name for name, (flags, _) in _FLAGS_AND_PATTERNS.items() if flag in flags)
    return _find_equivalent_reason(name, available_reasons)


def _find_equivalent_reason(
    name: str, available_reasons: Sequence[SendBackReason]
) -> SendBackReason:
    candidates = [
        reason for reason in available_reasons if reason.name.casefold() == name.casefold()
    ]
    feedback_text = dict(DEFAULT_SEND_BACK_REASONS).get(name, "")
    if name in _FLAGS_AND_PATTERNS:
        # A renamed reason often keeps its feedback text.
        candidates += [
            reason for reason in available_reasons if reason.feedback_text == feedback_text
        ]
        candidates += [
            reason
            for reason in available_reasons
            if re.search(_FLAGS_AND_PATTERNS[name][1], reason.name, re.IGNORECASE)
        ]
    return next(iter(candidates), SendBackReason(name, feedback_text))
