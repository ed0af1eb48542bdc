"""Word-level comparison of two texts."""

import re
from dataclasses import dataclass
from difflib import SequenceMatcher

from triage_model.explanation.types import Span

_WORD_PATTERN = re.compile(r"\w+")
_MIN_SHARED_WORDS = 2
# `SequenceMatcher` is quadratic in the worst case. Real essays are shorter than this.
_MAX_COMPARED_WORDS = 2000


@dataclass(frozen=True)
class ComparisonSide:
    """The spans of one text that occur in the other text, and those that do not."""

    shared_spans: tuple[Span, ...]
    unique_spans: tuple[Span, ...]


@dataclass(frozen=True)
class TextComparison:
    """Both sides of a comparison. `similarity` is the fraction of words in shared spans."""

    left: ComparisonSide
    right: ComparisonSide
    similarity: float


def compare_texts(left: str, right: str, field: str = "project") -> TextComparison:
    """Compare two texts, ignoring case, spacing and punctuation. `field` labels the spans."""
    word_matches = [list(_WORD_PATTERN.finditer(text)) for text in (left, right)]
    left_words, right_words = ([word[0].casefold() for word in side] for side in word_matches)
    if left_words == right_words:
        runs = [(0, 0, len(left_words))] if left_words else []
    else:
        is_long = max(len(left_words), len(right_words)) > _MAX_COMPARED_WORDS // 4
        matcher = SequenceMatcher(
            None, left_words[:_MAX_COMPARED_WORDS], right_words[:_MAX_COMPARED_WORDS], is_long
        )
        runs = [run for run in matcher.get_matching_blocks() if run.size >= _MIN_SHARED_WORDS]
    shared_word_count = 2 * sum(size for _, _, size in runs)
    return TextComparison(
        _build_side(field, word_matches[0], [(start, start + size) for start, _, size in runs]),
        _build_side(field, word_matches[1], [(start, start + size) for _, start, size in runs]),
        shared_word_count / max(len(left_words) + len(right_words), 1),
    )


def _build_side(
    field: str, word_matches: list[re.Match[str]], shared_ranges: list[tuple[int, int]]
) -> ComparisonSide:
    def to_spans(runs: list[tuple[int, int]]) -> tuple[Span, ...]:
        return tuple(
            Span(field, word_matches[start].start(), word_matches[end - 1].end())
            for start, end in runs
            if start < end
        )

    boundaries = [0, *(boundary for run in shared_ranges for boundary in run), len(word_matches)]
    return ComparisonSide(
        to_spans(shared_ranges), to_spans(list(zip(boundaries[::2], boundaries[1::2], strict=True)))
    )
