"""Evaluation of an admin's custom rules. It needs no tokenization, so it is fast."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from triage_app.core.checks.cart import convert_cart_summaries_to_lines
from triage_app.core.checks.evidence import format_item_name, quote_passage
from triage_app.core.checks.findings import CheckResult, Finding
from triage_app.core.checks.flags import CheckFlag
from triage_app.core.checks.quantities import compute_item_totals, mask_rows_with_lines
from triage_app.core.checks.rules import CustomRule
from triage_app.core.highlights import MAX_SPANS
from triage_model.array_types import BoolArray, FloatArray
from triage_model.data.batch import Batch, to_arrow_array
from triage_model.explanation.types import Span
from triage_model.progress import NULL_PROGRESS, Progress

_CHUNK_ROWS = 10_000
_MAX_CONTEXT_CHARS = 70
# Whitespace and hyphens are interchangeable between the words of a phrase.
_SEPARATOR_PATTERN = "[\\s\xa0\u2000-\u200a\u202f\u3000\u2010\u2011-]+"
_APOSTROPHE_PATTERN = "['\u2019]"
_INNER_SEPARATOR_REGEX = re.compile(r" |(?<=\w)-(?=\w)")
_SENTENCE_END_REGEX = re.compile(r"[.!?]+(?=\s|$)|\n")
# The start and end of a word. Arrow's RE2 has no lookaround, and its `\b` is ASCII only.
_ARROW_BOUNDARIES = (r"(?:^|[^\pL\pN])", r"(?:$|[^\pL\pN])")
_PYTHON_BOUNDARIES = (r"(?<![^\W_])", r"(?![^\W_])")


def match_custom_rule(
    batch: Batch, rule: CustomRule, progress: Progress = NULL_PROGRESS
) -> BoolArray:
    """Return a mask of the rows that `rule` flags, even if it is disabled."""
    masks = [np.zeros(0, bool)]
    for index, chunk in enumerate(batch.iter_chunks(_CHUNK_ROWS)):
        progress.report_stage("Checking the rules", index * _CHUNK_ROWS / len(batch))
        masks.append(check_custom_rule(chunk, rule).is_flagged)
    return np.concatenate(masks)


def check_custom_rule(batch: Batch, rule: CustomRule) -> CheckResult:
    """Apply `rule` to a chunk. Findings give each exceeded limit, sentence and cart line."""
    has_lines = len(batch.lines) > 0
    batch = convert_cart_summaries_to_lines(batch)
    totals = compute_item_totals(batch)
    total_costs = batch.get_numeric_column("total_cost")

    searches_cart = bool(rule.phrases) and "cart" in rule.fields
    is_candidate_line = np.ones(len(batch.lines), bool)
    has_phrase = np.full(len(batch), not rule.phrases)
    if searches_cart:
        is_candidate_line = _match_phrases(batch.lines["description"], rule.phrases)
        has_phrase |= mask_rows_with_lines(batch, is_candidate_line)
    text_fields = rule.list_question_keys(batch.schema) if rule.phrases else ()
    for field in text_fields:
        has_phrase |= _match_phrases(batch.applications[field], rule.phrases)

    is_too_costly = is_candidate_line & _exceeds_limit(totals.costs, rule.max_line_cost)
    is_too_many = is_candidate_line & _exceeds_limit(totals.quantities, rule.max_quantity)
    is_over_total = _exceeds_limit(total_costs, rule.max_total_cost)
    is_over_limit = is_over_total | mask_rows_with_lines(batch, is_too_costly | is_too_many)

    def build_finding(
        detail: str, spans: tuple[Span, ...] = (), line_indices: tuple[int, ...] = ()
    ) -> Finding:
        message = f"{rule.name}: {detail}"
        return Finding(
            CheckFlag.CUSTOM_RULE, message, spans, line_indices if has_lines else (), rule
        )

    def build_findings() -> Iterator[Finding]:
        if is_over_total[0]:
            limit = f"over the limit of ${rule.max_total_cost:,.2f}"
            subject = "cart" if len(batch.lines) else "request"
            yield build_finding(f"the {subject} comes to ${total_costs[0]:,.2f}, {limit}.")
        is_listed_line = is_candidate_line & searches_cart
        for lines in totals.group_lines(is_too_costly | is_too_many | is_listed_line):
            item = f"“{format_item_name(batch, lines[0])}”"
            if is_too_costly[lines[0]]:
                limit = f"over the limit of ${rule.max_line_cost:,.2f}"
                detail = f"{item} comes to ${totals.costs[lines[0]]:,.2f}, {limit}."
            elif is_too_many[lines[0]]:
                limit = f"over the limit of {rule.max_quantity:,.0f}"
                detail = f"{totals.quantities[lines[0]]:,.0f} of {item}, {limit}."
            else:
                detail = f"{item} in the cart."
            yield build_finding(detail, line_indices=lines)
        for field in text_fields:
            text = batch.applications[field].iloc[0]
            for span in _find_phrase_sentences(text, field, rule.phrases):
                yield build_finding(quote_passage(batch, span), (span,))

    is_flagged = has_phrase & is_over_limit if rule.has_limit else has_phrase
    return CheckResult(is_flagged, build_findings)


def _exceeds_limit(values: FloatArray, limit: float | None) -> BoolArray:
    # Rounded to cents, or 3 x $0.10 would exceed $0.30.
    return np.zeros(len(values), bool) if limit is None else values.round(2) > limit


def _match_phrases(texts: pd.Series, phrases: Sequence[str]) -> BoolArray:
    pattern = _build_phrase_pattern(phrases, *_ARROW_BOUNDARIES)
    matches = pc.match_substring_regex(to_arrow_array(texts), pattern, ignore_case=True)
    return np.asarray(matches.to_numpy(zero_copy_only=False))


def _build_phrase_pattern(phrases: Sequence[str], word_start: str, word_end: str) -> str:
    """Return a pattern for the literal `phrases`. An end such as the "$" of "$5" is unbounded."""
    patterns_by_boundaries: dict[tuple[str, str], list[str]] = {}
    for phrase in phrases:
        words = (
            re.sub(_APOSTROPHE_PATTERN, _APOSTROPHE_PATTERN, re.escape(word))
            for word in _INNER_SEPARATOR_REGEX.split(phrase)
        )
        boundaries = (
            word_start if phrase[0].isalnum() else "",
            word_end if phrase[-1].isalnum() else "",
        )
        patterns_by_boundaries.setdefault(boundaries, []).append(_SEPARATOR_PATTERN.join(words))
    # Grouped, because each copy of a Unicode class adds to the size of an RE2 program.
    return "|".join(
        f"{start}(?:{'|'.join(patterns)}){end}"
        for (start, end), patterns in patterns_by_boundaries.items()
    )


def _find_phrase_sentences(text: str, field: str, phrases: Sequence[str]) -> Iterator[Span]:
    """Yield the sentence around each match, cut to `_MAX_CONTEXT_CHARS` on either side."""
    matches = re.finditer(_build_phrase_pattern(phrases, *_PYTHON_BOUNDARIES), text, re.IGNORECASE)
    end = 0
    for match in islice(matches, MAX_SPANS):
        if match.end() <= end:
            continue
        start = max(match.start() - _MAX_CONTEXT_CHARS, 0)
        if start:
            start = max(text.find(" ", start, match.start()), start)
        for sentence_end in _SENTENCE_END_REGEX.finditer(text, start, match.start()):
            start = sentence_end.end()
        start = match.start() - len(text[start : match.start()].lstrip())
        end = min(match.end() + _MAX_CONTEXT_CHARS, len(text))
        if next_end := _SENTENCE_END_REGEX.search(text, match.end(), end):
            end = next_end.end()
        elif end < len(text):
            end = max(text.rfind(" ", match.end(), end), match.end())
        yield Span(field, start, end)
