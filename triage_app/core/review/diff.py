"""Word-level differences between an application and the version that was decided."""

import re
from difflib import SequenceMatcher
from enum import Enum, auto
from typing import NamedTuple
from unicodedata import normalize

from triage_app.core.form_fields import find_amount_column, get_field_titles
from triage_app.core.formatting import format_cart_line
from triage_app.core.readers.text import NULL_PLACEHOLDERS
from triage_app.core.storage.contents import ApplicationContent, get_answers, get_content_schema
from triage_app.core.storage.digests import VersionDigest
from triage_model.data.batch import EXTRA_PREFIX
from triage_model.data.hashing import normalize_spacing
from triage_model.data.schema import derive_key
from triage_model.data.verbatim import get_verbatim_text

# Matching is quadratic, so a differing span with more words is shown as one replacement.
MAX_DIFF_WORDS = 1500


class DiffOperation(Enum):
    """Whether a segment is in both texts, only the earlier one, or only the later one."""

    UNCHANGED = auto()
    REMOVED = auto()
    ADDED = auto()


class DiffSegment(NamedTuple):
    """A run of text with one `DiffOperation`."""

    operation: DiffOperation
    text: str


class FieldDiff(NamedTuple):
    """The diff of one text field. Its segments, except the removed ones, form the current text."""

    field: str
    segments: list[DiffSegment]
    heading: str = "Cart"


def compute_field_diffs(before: ApplicationContent, after: ApplicationContent) -> list[FieldDiff]:
    """Return a diff for each field that differs by more than whitespace."""
    headings = get_field_titles(get_content_schema(before))
    headings |= get_field_titles(get_content_schema(after))
    diffs = [
        FieldDiff(key, compute_word_diff(old, new), headings[key])
        for key, (old, new) in _pair_answers(before, after).items()
        if old or new
    ]
    before_digest, after_digest = map(VersionDigest.from_content, (before, after))
    amount_column = find_amount_column(get_content_schema(after))
    amounts = [before_digest.total_cost, after_digest.total_cost]
    if amount_column and after["total_cost"] is None and None not in amounts:
        old_text, new_text = (f"{amount:,.2f}" for amount in amounts)
        if old_text != new_text:
            segments = compute_word_diff(old_text, new_text)
            diffs.append(FieldDiff(amount_column.key, segments, amount_column.label))
    elif not before_digest.is_cart_compatible_with(after_digest):
        segments = compute_word_diff(_format_cart(before, after), _format_cart(after, before))
        diffs.append(FieldDiff("cart", segments))
    elif not diffs and not before_digest.is_superset_of(after_digest):  # the cart was added later
        segments = compute_word_diff(_format_cart(before, before), _format_cart(after, after))
        diffs.append(FieldDiff("cart", segments))
    return diffs


def has_edited_extra_answer(before: ApplicationContent, after: ApplicationContent) -> bool:
    """Return whether an answer in `after` differs from the `extra_*` column that held it `before`.

    The digests cannot tell, as they omit those columns.
    """
    return any(
        normalize_spacing(text)
        not in {_normalize_as_extra(answer) for answer in _list_text_variants(after, key)}
        for key, text in _find_extra_answers(before, after).items()
    )


def _normalize_as_extra(answer: str) -> str:
    """The reader applies NFKC to `extra_*` cells and clears "None", but does neither to answers."""
    text = normalize_spacing(normalize("NFKC", answer))
    return "" if text.lower() in NULL_PLACEHOLDERS.to_pylist() else text


def _list_text_variants(content: ApplicationContent, key: str) -> set[str]:
    """Return the answer `key` as displayed and as it was in the file, such as with HTML."""
    return set(map(normalize_spacing, (content[key], get_verbatim_text(content, key))))


def _find_extra_answers(before: ApplicationContent, after: ApplicationContent) -> dict[str, str]:
    """Return the `extra_*` cells of `before` that are questions in `after`, by question key."""
    cells = {
        derive_key(key.removeprefix(EXTRA_PREFIX)): value
        for key, value in before.items()
        if key.startswith(EXTRA_PREFIX) and isinstance(value, str)
    }
    answers = {}
    for question in get_content_schema(after).questions:
        # Joined by underscores, so that `derive_key` keeps any numbering, as an `extra_*` key does.
        key = derive_key(
            "_".join(re.findall(r"[^\W_]+", question.label)).removeprefix(EXTRA_PREFIX)
        )
        if key in cells and question.key not in get_answers(before):
            answers[question.key] = cells[key]
    return answers


def _pair_answers(
    before: ApplicationContent, after: ApplicationContent
) -> dict[str, tuple[str, str]]:
    """Return (earlier, later) answers by key, omitting those that changed only key or markup."""
    old, new = get_answers(before) | _find_extra_answers(before, after), get_answers(after)
    old_texts = {key: {normalize_spacing(answer)} for key, answer in old.items()}
    new_texts = {key: _list_text_variants(after, key) for key in new}
    moved = set().union(*old_texts.values()) & set().union(*new_texts.values())
    return {
        key: (old.get(key, ""), new.get(key, ""))
        for key, texts in (old_texts | new_texts).items()
        if texts.isdisjoint(old_texts[key] if key in old and key in new else moved)
    }


def compute_word_diff(before: str, after: str) -> list[DiffSegment]:
    """Return the non-empty segments that transform `before` into `after`."""
    old, new = (re.findall(r"^\s+|\S+\s*", text) for text in (before, after))
    old_words, new_words = ([word.strip() for word in words] for words in (old, new))
    head = _measure_common_prefix(old_words, new_words)
    tail = _measure_common_prefix(old_words[head:][::-1], new_words[head:][::-1])
    old_end, new_end = len(old) - tail, len(new) - tail
    blocks = [(0, 0, head)]
    if max(old_end, new_end) - head <= MAX_DIFF_WORDS:
        matcher = SequenceMatcher(None, old_words[head:old_end], new_words[head:new_end])
        blocks += [(head + i, head + j, size) for i, j, size in matcher.get_matching_blocks()[:-1]]

    segments = []
    old_index = new_index = 0
    for i, j, size in [*blocks, (old_end, new_end, tail)]:
        segments += [
            DiffSegment(DiffOperation.REMOVED, "".join(old[old_index:i])),
            DiffSegment(DiffOperation.ADDED, "".join(new[new_index:j])),
            DiffSegment(DiffOperation.UNCHANGED, "".join(new[j : j + size])),
        ]
        old_index, new_index = i + size, j + size
    return [segment for segment in segments if segment.text]


def _measure_common_prefix(first: list[str], second: list[str]) -> int:
    unequal = (index for index, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(unequal, min(len(first), len(second)))


def _format_cart(content: ApplicationContent, other: ApplicationContent) -> str:
    """Format the cart of `content`, limited to the details that `other` also has."""
    lines = [content["cart"]] if content["cart"] and other["cart"] else []
    if content["lines"] and other["lines"]:
        lines = [
            format_cart_line(*line, separator=": ", missing_text="?") for line in content["lines"]
        ]
    totals = {"cart_quantity": "Items: {:g}", "total_cost": "Total: ${:,.2f}"}
    for name, template in totals.items():
        if None not in (content[name], other[name]):
            lines.append(template.format(content[name]))
    return "\n".join(lines)
