"""Detection of essays whose words are shuffled, which a bag-of-words model cannot see."""

from collections.abc import Iterator

import numpy as np

from triage_app.core.checks.findings import CheckResult, Finding
from triage_app.core.checks.flags import CheckFlag
from triage_model.array_types import BoolArray
from triage_model.explanation.types import Span
from triage_model.text.tokenization import AnalyzedChunk
from triage_model.text.vocabulary import Lexicon

# In English, none of the function words follows a determiner.
_DETERMINERS = frozenset(
    ["the", "The", "a", "an", "my", "My", "our", "Our", "their", "Their", "your", "every"]
)
_FUNCTION_WORDS = frozenset(
    [
        "the",
        "a",
        "an",
        "my",
        "our",
        "their",
        "your",
        "and",
        "or",
        "but",
        "of",
        "to",
        "for",
        "with",
        "at",
        "from",
        "by",
        "as",
        "is",
        "are",
        "was",
        "were",
        "be",
        "been",
        "has",
        "have",
        "would",
        "that",
        "this",
        "these",
        "those",
        "they",
        "them",
        "we",
        "i",
        "you",
        "it",
        "he",
        "she",
        "who",
        "which",
        "if",
        "because",
    ]
)
_MIN_ERROR_COUNT = 3
_MIN_ERROR_FRACTION = 0.2


def check_word_order(chunk: AnalyzedChunk, is_english: BoolArray) -> CheckResult:
    """Flag English rows whose essays often have a function word after a determiner."""
    is_determiner, is_function_word = chunk.lexicon.compute_cached(_classify_tokens)
    determiner_counts = np.zeros(len(chunk), int)
    error_counts = {}
    for field in chunk.batch.schema.essay_keys:
        tokens = chunk[field].tokens
        has_determiner = is_determiner[tokens.values]
        is_error = has_determiner & np.roll(is_function_word[tokens.values], -1)
        is_error[tokens.offsets[1:][tokens.lengths > 0] - 1] = False  # the next row follows
        determiner_counts += tokens.filter_values(has_determiner).lengths
        error_counts[field] = tokens.filter_values(is_error).lengths

    def build_findings() -> Iterator[Finding]:
        field = max(chunk.batch.schema.essay_keys, key=lambda field: error_counts[field][0])
        span = Span(field, 0, len(chunk[field].raw_texts[0].as_py()))
        message = (
            f"The words of the {chunk.batch.schema.get_phrase(field)} seem to be in random order."
        )
        yield Finding(CheckFlag.WORD_ORDER, message, (span,))

    min_counts = np.maximum(_MIN_ERROR_COUNT, _MIN_ERROR_FRACTION * determiner_counts)
    return CheckResult(
        is_english & (sum(error_counts.values(), np.zeros(len(chunk), int)) >= min_counts),
        build_findings,
    )


def _classify_tokens(lexicon: Lexicon) -> tuple[BoolArray, BoolArray]:
    """Return masks of the determiners and of the function words among the tokens."""
    return (
        np.array([token in _DETERMINERS for token in lexicon.tokens], bool),
        np.array([token.lower().rstrip(".,") in _FUNCTION_WORDS for token in lexicon.tokens], bool),
    )
