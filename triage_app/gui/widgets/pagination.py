"""Splitting a long text into parts, to bound the cost of layout."""

import re

# Longer than a real essay. Qt wraps a paragraph without spaces in quadratic time.
PART_LENGTH = 6000
MAX_WORD_LENGTH = 100
MAX_PARAGRAPHS = 60

_WHITESPACE = re.compile(r"\s")
_PARAGRAPH = re.compile(r"\S[^\r\n]*")


def count_parts(text: str) -> int:
    """Return the number of parts of `text`, which is at least 1."""
    return max(1, (len(text) - MAX_WORD_LENGTH - 1) // PART_LENGTH + 1)


def get_part_bounds(text: str, part_index: int) -> tuple[int, int]:
    """Return a part's start and end offsets. A part ends at nearby whitespace if there is any."""
    return _get_part_start(text, part_index), _get_part_start(text, part_index + 1)


def find_part_index(text: str, offset: int) -> int:
    """Return the index of the part that contains the character at `offset`."""
    part_index = min(offset // PART_LENGTH, count_parts(text) - 1)
    return part_index - (offset < _get_part_start(text, part_index))


def split_paragraphs(text: str, start: int, end: int) -> list[tuple[int, int]]:
    """Return the paragraph bounds in `text[start:end]`, merging those past `MAX_PARAGRAPHS`."""
    bounds = [match.span() for match in _PARAGRAPH.finditer(text, start, end)]
    if len(bounds) > MAX_PARAGRAPHS:
        bounds[MAX_PARAGRAPHS - 1 :] = [(bounds[MAX_PARAGRAPHS - 1][0], bounds[-1][1])]
    return bounds


def _get_part_start(text: str, part_index: int) -> int:
    if part_index >= count_parts(text):
        return len(text)
    start = part_index * PART_LENGTH
    whitespace = _WHITESPACE.search(text, start, start + MAX_WORD_LENGTH)
    return whitespace.end() if whitespace and part_index else start
