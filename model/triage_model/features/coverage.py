"""Features for how much of the cart the written fields mention, and for vague wording."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from triage_model.array_types import BoolArray, FloatArray
from triage_model.data.schema import TextRole
from triage_model.explanation.types import Span
from triage_model.features.base import (
    DenseColumns,
    DenseExtractor,
    ExtractorFitContext,
    FeatureSpec,
    divide_or_nan,
)
from triage_model.features.groups import CART_DESCRIBED, CONSISTENCY, VAGUENESS, get_request_phrase
from triage_model.text.cart_matching import CartMatches, match_cart_lines
from triage_model.text.embeddings import WordVectors
from triage_model.text.mentions import (
    VAGUE_STEMS,
    CartMentions,
    count_row_entries,
    select_role_stems,
)
from triage_model.text.span_index import SpanIndex
from triage_model.text.tokenization import AnalyzedChunk, to_indicator_matrix
from triage_model.text.vocabulary import Lexicon

_COSTLY_LINE_DOLLARS = 150
_ITEM_ROLES = (TextRole.REQUEST, TextRole.SUMMARY)
_CART_COVERAGE_SPEC = FeatureSpec("Share of the cart's words accounted for", CART_DESCRIBED, "cart")


@dataclass(frozen=True)
class CartCoverageFeatures(DenseExtractor):
    """Cart coverage, text consistency and vagueness. `vectors` supplies the synonyms.

    `uses_cart_matching` is False in models of release 0.1.0, which judge lines more simply.
    """

    vectors: WordVectors
    uses_cart_matching: bool = False

    @classmethod
    def fit(cls, context: ExtractorFitContext) -> Self:
        return cls(context.vectors, uses_cart_matching=True)

    def extract_dense(self, chunk: AnalyzedChunk) -> DenseColumns:
        mentions = CartMentions(chunk, self.vectors)
        yield from _compute_word_coverage(chunk, mentions)
        if self.uses_cart_matching:
            matches = match_cart_lines(chunk, self.vectors)
            is_unmentioned = matches.is_unmentioned[: len(chunk.batch.lines)]
            yield from _compute_match_counts(chunk, matches)
        else:
            is_unmentioned = mentions.compute_line_coverage() == 0
        yield from _compute_line_coverage(chunk, is_unmentioned)
        yield from _compute_text_consistency(chunk)

    def find_spans(self, column: int, spec: FeatureSpec, span_index: SpanIndex) -> tuple[Span, ...]:
        schema = span_index.chunk.schema
        if spec.group == VAGUENESS:
            return span_index.find_stems(
                schema.get_keys(schema.get_question(spec.field).role),
                np.flatnonzero(_mask_vague_stems(span_index.chunk.lexicon)),
            )
        if spec == _CART_COVERAGE_SPEC:
            covering_stems = CartMentions(span_index.chunk, self.vectors).find_covering_stems()
            return span_index.find_stems(schema.question_keys, covering_stems.indices)
        return ()


def _compute_word_coverage(chunk: AnalyzedChunk, mentions: CartMentions) -> DenseColumns:
    stem_counts, covered_counts = (
        count_row_entries(mentions.cart_stems),
        count_row_entries(mentions.covered_stems),
    )
    line_counts = chunk.batch.get_numeric_column("cart_lines")
    yield _CART_COVERAGE_SPEC, divide_or_nan(covered_counts, stem_counts)
    yield _make_coverage_spec("Cart words never accounted for"), stem_counts - covered_counts
    yield (
        _make_coverage_spec("Cart words accounted for, for each line"),
        divide_or_nan(covered_counts, line_counts),
    )
    yield (
        _make_coverage_spec("Cart lines' worth of words left out"),
        line_counts * divide_or_nan(stem_counts - covered_counts, stem_counts),
    )
    for role in _ITEM_ROLES:
        name, text_stems = chunk.schema.get_role_phrase(role), select_role_stems(chunk, role)
        texts = chunk.join_roles(role)
        exact_counts = count_row_entries(mentions.cart_stems.multiply(text_stems))
        synonym_counts = count_row_entries(mentions.find_covered_stems(text_stems))
        repeat_counts = chunk["cart"].content_counts.multiply(texts.content_indicators).sum(axis=1)
        mention_counts = mentions.cart_stems.multiply(texts.content_counts).sum(axis=1)
        yield (
            _make_coverage_spec(f"Share of the cart's words in the {name}"),
            divide_or_nan(exact_counts, stem_counts),
        )
        yield (
            _make_coverage_spec(f"Share of the cart's words the {name} accounts for"),
            divide_or_nan(synonym_counts, stem_counts),
        )
        yield (
            _make_coverage_spec(f"Cart words in the {name}, for each line"),
            divide_or_nan(exact_counts, line_counts),
        )
        yield _make_coverage_spec(f"Times the {name} uses a cart word"), mention_counts
        yield (
            _make_coverage_spec(f"Share of the {name} that names the cart"),
            divide_or_nan(exact_counts, count_row_entries(text_stems)),
        )
        yield (
            _make_coverage_spec(f"Share of the cart's text in the {name}"),
            divide_or_nan(repeat_counts, chunk["cart"].content_stems.lengths.astype(float)),
        )


def _compute_match_counts(chunk: AnalyzedChunk, matches: CartMatches) -> DenseColumns:
    entries = matches.matched_stems
    coordinates = np.repeat(matches.rows, entries.lengths), entries.values
    shape = len(chunk), len(chunk.lexicon.stems)
    stems = to_indicator_matrix(csr_array((np.ones(len(entries.values)), coordinates), shape=shape))
    line_counts = chunk.batch.get_numeric_column("cart_lines")
    for role in _ITEM_ROLES:
        name = chunk.schema.get_role_phrase(role)
        counts = stems.multiply(chunk.join_roles(role).content_counts)
        totals = counts.sum(axis=1)
        yield _make_coverage_spec(f"Mentions of cart lines in the {name}"), totals
        for title, values in ("Mentions", totals), ("Different names", count_row_entries(counts)):
            spec = _make_coverage_spec(f"{title} of cart lines in the {name}, for each line")
            yield spec, divide_or_nan(values, line_counts)


def _compute_line_coverage(chunk: AnalyzedChunk, is_unmentioned: BoolArray) -> DenseColumns:
    lines = chunk.batch.lines
    line_rows = lines["row"].to_numpy()
    cost = np.nan_to_num((lines["quantity"] * lines["price"]).to_numpy())

    def sum_by_row(values: FloatArray) -> FloatArray:
        sums = np.bincount(line_rows, values, len(chunk))
        return np.where(np.bincount(line_rows, minlength=len(chunk)) > 0, sums, np.nan)

    unmentioned_counts, unmentioned_costs = (
        sum_by_row(is_unmentioned.astype(float)),
        sum_by_row(is_unmentioned * cost),
    )
    yield _make_coverage_spec("Cart lines never mentioned"), unmentioned_counts
    yield (
        _make_coverage_spec("Share of lines never mentioned"),
        divide_or_nan(unmentioned_counts, sum_by_row(np.ones(len(lines)))),
    )
    yield _make_coverage_spec("Cost of the lines never mentioned"), unmentioned_costs
    yield (
        _make_coverage_spec("Share of the cost never mentioned"),
        divide_or_nan(unmentioned_costs, sum_by_row(cost)),
    )
    yield (
        _make_coverage_spec("Costly lines never mentioned"),
        sum_by_row(np.where(cost >= _COSTLY_LINE_DOLLARS, is_unmentioned, 0.0)),
    )


def _compute_text_consistency(chunk: AnalyzedChunk) -> DenseColumns:
    schema = chunk.schema
    request_stems, request = select_role_stems(chunk, TextRole.REQUEST), get_request_phrase(schema)
    for role in (TextRole.TITLE, TextRole.SUMMARY):
        name, text_stems = schema.get_role_phrase(role), select_role_stems(chunk, role)
        shared_counts = count_row_entries(text_stems.multiply(request_stems))
        mention_counts = text_stems.multiply(chunk.join_roles(TextRole.REQUEST).content_counts)
        for title, values in (
            (
                f"Share of the {name} that the {request} takes up",
                divide_or_nan(shared_counts, count_row_entries(text_stems)),
            ),
            (
                f"Words of the {name} that the {request} leaves out",
                count_row_entries(text_stems) - shared_counts,
            ),
            (f"Times the {request} uses a word of the {name}", mention_counts.sum(axis=1)),
        ):
            yield FeatureSpec(title, CONSISTENCY, schema.get_first_key(role)), values
    is_vague = chunk.lexicon.compute_cached(_mask_vague_stems)
    for role in _ITEM_ROLES:
        name = f"Vague words in the {schema.get_role_phrase(role)}"
        spec = FeatureSpec(name, VAGUENESS, schema.get_first_key(role))
        yield spec, chunk.join_roles(role).content_counts @ is_vague


def _make_coverage_spec(name: str) -> FeatureSpec:
    return FeatureSpec(name, CART_DESCRIBED, "cart")


def _mask_vague_stems(lexicon: Lexicon) -> FloatArray:
    return lexicon.mask_stems(VAGUE_STEMS).astype(np.float32)
