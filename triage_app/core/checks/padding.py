"""The check for padding: repeated passages, lists of item names, and essays that only echo."""

from collections.abc import Iterator

import numpy as np

from triage_app.core.checks.evidence import quote_passage
from triage_app.core.checks.findings import CheckResult, Finding
from triage_app.core.checks.flags import CheckFlag
from triage_app.core.checks.writing import SHORT_ESSAY_CHARS
from triage_app.core.highlights import MAX_SPANS
from triage_app.core.programme import CLASSROOM_PROGRAMME, Programme
from triage_model.array_types import BoolArray
from triage_model.features.policy import compute_echo_severity
from triage_model.text.repetition import find_echo_spans, find_repeated_spans, measure_repetition
from triage_model.text.tokenization import AnalyzedChunk

_MIN_REPEATED_WORDS = 15
_MIN_ECHO_SEVERITY = 0.3
# The distinct content words of a typical DonorsChoose essay that its summary and cart lack.
_TYPICAL_ORIGINAL_WORDS = 40


def check_padding(
    chunk: AnalyzedChunk,
    is_english: BoolArray,
    min_essay_lengths: dict[str, float],
    programme: Programme = CLASSROOM_PROGRAMME,
) -> CheckResult:
    """Flag English rows by the model's own measures of repetition.

    Where `min_essay_lengths` shows that the batch has short essays, fewer original words suffice.
    """
    repetition = measure_repetition(chunk)
    is_repetitive = repetition.total_repeated_counts >= _MIN_REPEATED_WORDS
    is_echo_by_field = {}
    for field, min_length in min_essay_lengths.items():
        typical_count = _TYPICAL_ORIGINAL_WORDS * min_length / SHORT_ESSAY_CHARS
        severities = compute_echo_severity(repetition, field, typical_count)
        is_echo_by_field[field] = severities >= _MIN_ECHO_SEVERITY

    def build_findings() -> Iterator[Finding]:
        for field in (field for field in is_echo_by_field if is_echo_by_field[field][0]):
            schema = chunk.batch.schema
            sources = "summary and the cart" if programme.has_carts else "other answers"
            message = f"The {schema.get_phrase(field)} adds little to the {sources}."
            yield Finding(CheckFlag.PADDING, message, find_echo_spans(chunk, field)[:MAX_SPANS])
        if is_repetitive[0]:
            spans = find_repeated_spans(chunk)[:MAX_SPANS]
            longest_span = max(spans, key=lambda span: span.end - span.start)
            message = (
                f"{repetition.repeated_fractions[0]:.0%} of the text is repeated or only lists "
                f"words: {quote_passage(chunk.batch, longest_span)}"
            )
            yield Finding(CheckFlag.PADDING, message, spans)

    is_padded = np.any([is_repetitive, *is_echo_by_field.values()], axis=0)
    return CheckResult(is_english & is_padded, build_findings)
