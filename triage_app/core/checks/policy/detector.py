"""Detecting policy violations in a chunk, and locating those of one row."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from triage_app.core.checks.policy.cart_patterns import match_cart_patterns
from triage_app.core.checks.policy.classifier import PolicyClassifier, load_policy_classifier
from triage_app.core.checks.policy.hits import CartHit, PolicyCategory, TextHit
from triage_app.core.checks.policy.segmentation import split_segments
from triage_app.core.checks.policy.text_patterns import match_text_patterns
from triage_app.core.checks.policy.token_features import build_token_array
from triage_model.array_types import BoolArray, IntArray
from triage_model.data.batch import to_arrow_array
from triage_model.explanation.types import Span
from triage_model.text.ragged import RaggedArray
from triage_model.text.tokenization import AnalyzedChunk
from triage_model.text.vocabulary import Lexicon


@dataclass(frozen=True)
class PolicyViolations:
    """The violations in `chunk`.

    `text_hits[field]` has a row (row, category, start, end) per hit, where `start` and `end` are
    token indices within the text. `line_mask` has the shape (cart line of the chunk, category).
    """

    chunk: AnalyzedChunk
    text_hits: dict[str, IntArray]
    line_mask: BoolArray

    def compute_category_mask(self) -> BoolArray:
        """A (row, category) mask."""
        mask = np.zeros((len(self.chunk), len(PolicyCategory)), bool)
        for hits in self.text_hits.values():
            mask[hits[:, 0], hits[:, 1]] = True
        line_indices, categories = np.nonzero(self.line_mask)
        mask[self.chunk.batch.lines["row"].to_numpy()[line_indices], categories] = True
        return mask

    def iter_hits(self, row: int) -> Iterator[TextHit | CartHit]:
        """The hits of `row`, with overlapping hits of one category merged."""
        for field, hits in self.text_hits.items():
            ranges = _merge_overlapping_ranges(hits[hits[:, 0] == row, 1:])
            token_spans = _find_token_spans(self.chunk, field, row) if ranges else []
            for category, start, end in ranges:
                span = Span(field, token_spans[start][0], token_spans[end - 1][1])
                yield TextHit(PolicyCategory(category), span)
        is_in_row = self.chunk.batch.lines["row"].to_numpy() == row
        for line_index, category in np.argwhere(self.line_mask[is_in_row]).tolist():
            yield CartHit(PolicyCategory(category), line_index)


def detect_violations(
    chunk: AnalyzedChunk, classifier: PolicyClassifier | None = None, *, use_classifier: bool = True
) -> PolicyViolations:
    """Check the written fields and cart lines of every row. Thread-safe.

    `classifier` defaults to the bundled one, which the first call loads from disk. It was trained
    on classroom requests; without `use_classifier`, only the patterns apply.
    """
    classifier = (classifier or load_policy_classifier()) if use_classifier else None
    text_hits = _detect_in_answers(chunk, classifier)
    batch = chunk.batch
    has_summary = batch.get_numeric_column("cart_lines") > batch.line_counts
    line_mask = match_cart_patterns(
        to_arrow_array(batch.lines["description"]), has_summary[batch.lines["row"].to_numpy()]
    )
    return PolicyViolations(chunk, text_hits, line_mask)


def _detect_in_answers(
    chunk: AnalyzedChunk, classifier: PolicyClassifier | None
) -> dict[str, IntArray]:
    """All answers are matched together, because Arrow compiles each pattern once per call."""
    fields, lexicon = chunk.batch.schema.question_keys, chunk.lexicon
    answers = [chunk.tokens[field] for field in fields]
    lengths = np.concatenate([[0], *(tokens.lengths for tokens in answers)])
    texts = RaggedArray(np.cumsum(lengths), np.concatenate([tokens.values for tokens in answers]))
    hits = _detect_in_texts(texts, lexicon, classifier)
    field_indices, hits[:, 0] = np.divmod(hits[:, 0], len(chunk))
    return {field: hits[field_indices == index] for index, field in enumerate(fields)}


def _detect_in_texts(
    texts: RaggedArray, lexicon: Lexicon, classifier: PolicyClassifier | None
) -> IntArray:
    segments = split_segments(texts, lexicon)
    is_hit = match_text_patterns(_join_tokens(segments.tokens, lexicon))
    if classifier:
        is_hit |= classifier.predict(segments, lexicon)
    indices, categories = np.nonzero(is_hit)
    rows = texts.find_rows(segments.starts[indices])
    starts = segments.starts[indices] - texts.offsets[rows]
    return np.column_stack([rows, categories, starts, starts + segments.tokens.lengths[indices]])


def _join_tokens(segments: RaggedArray, lexicon: Lexicon) -> pa.Array:
    """The text of each segment, with single spaces between its tokens."""
    tokens = lexicon.compute_cached(build_token_array).take(segments.values)
    token_lists = pa.LargeListArray.from_arrays(segments.offsets, tokens)
    return pc.binary_join(token_lists, pa.scalar(" ", pa.large_string()))


def _merge_overlapping_ranges(ranges: IntArray) -> list[list[int]]:
    """Merge the rows (category, start, end) of `ranges` that overlap and share a category."""
    merged: list[list[int]] = []
    for category, start, end in sorted(ranges.tolist()):
        if merged and merged[-1][0] == category and start < merged[-1][2]:
            merged[-1][2] = max(end, merged[-1][2])
        else:
            merged.append([category, start, end])
    return merged


def _find_token_spans(chunk: AnalyzedChunk, field: str, row: int) -> list[tuple[int, int]]:
    """The character range of each token of one text."""
    text: str = chunk.batch.applications[field].iloc[row]
    spans, end = [], 0
    for token_id in chunk.tokens[field].slice_rows(row, row + 1).values.tolist():
        token = chunk.lexicon.tokens[token_id]
        start = text.index(token, end)
        end = start + len(token)
        spans.append((start, end))
    return spans
