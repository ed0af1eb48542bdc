"""The measured values that reasons cite. None is imputed: an unknown value is NaN."""

from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

from triage_model.array_types import BoolArray, FloatArray
from triage_model.data.feature_matrix import FeatureMatrix
from triage_model.data.hashing import UNKNOWN_HASH
from triage_model.data.schema import TextRole
from triage_model.ensemble.model import Predictor
from triage_model.features.history import hash_chunk_teachers
from triage_model.features.item_mentions import ItemMentionFeatures
from triage_model.features.policy import POLICY_SPECS, REPEATED_COLUMN, UNMENTIONED_COLUMN
from triage_model.features.time import get_timestamps
from triage_model.text.cart_matching import match_cart_lines
from triage_model.text.chunk_adaptation import adapt_chunk
from triage_model.text.embeddings import load_bundled_vectors
from triage_model.text.mentions import (
    count_row_entries,
    select_informative_stems,
    select_role_stems,
)
from triage_model.text.span_index import SpanIndex
from triage_model.text.tokenization import AnalyzedChunk


class Evidence(NamedTuple):
    """One application's measurements. An "essay" value is that of the request questions.

    `answer_word_counts` has a value for each question of the batch's form.
    """

    total_cost: float = np.nan
    cart_line_count: float = np.nan
    cart_quantity: float = np.nan
    previous_project_count: float = np.nan
    students_word_count: float = np.nan
    essay_word_count: float = np.nan
    summary_word_count: float = np.nan
    cart_word_count: float = np.nan
    essay_content_word_count: float = np.nan
    summary_key_word_count: float = np.nan
    shared_key_word_count: float = np.nan
    summary_item_count: float = np.nan
    discussed_item_count: float = np.nan
    item_mention_count: float = np.nan
    covered_cart_word_fraction: float = np.nan
    listed_line_count: float = np.nan
    mentioned_line_count: float = np.nan
    unmentioned_line_count: float = np.nan
    unmentioned_fraction: float = np.nan
    repeated_word_count: float = np.nan
    essay_vague_word_count: float = np.nan
    summary_vague_word_count: float = np.nan
    misspelt_fraction: float = np.nan
    capitals_fraction: float = np.nan
    polarity: float = np.nan
    sent_back_count: float = np.nan
    approved_count: float = np.nan
    earlier_copy_count: float = np.nan
    answer_word_counts: tuple[float, ...] = ()

    @classmethod
    def from_row(cls, row: list[float]) -> Self:
        """Build the evidence from one row of `measure_evidence`."""
        scalar_count = len(cls._fields) - 1
        return cls._make([*row[:scalar_count], tuple(row[scalar_count:])])


def measure_evidence(
    predictor: Predictor, chunk: AnalyzedChunk, matrices: list[FeatureMatrix]
) -> FloatArray:
    """Return a row for `Evidence.from_row` for each row of `chunk`.

    `matrices` has one matrix of `chunk` per weighted stack.
    """
    feature_sets = [stack.features for stack in predictor.get_weighted_stacks(False)[1]]
    unknown = np.full(len(chunk), np.nan)
    columns = {
        spec.name: matrix.dense[:, column]
        for features, matrix in reversed(list(zip(feature_sets, matrices, strict=True)))
        for column, spec in enumerate(features.get_specs(chunk.schema)[: matrix.dense.shape[1]])
    }

    def get_feature(name: str, is_known: BoolArray | bool = True) -> FloatArray:
        """`is_known` is false in the rows in which the matrix may hold an imputed value."""
        return np.where(is_known, columns.get(name, unknown), np.nan)

    answer_word_counts = [chunk.tokens[key].lengths for key in chunk.schema.question_keys]
    chunk = adapt_chunk(chunk, predictor.schema)
    batch = chunk.batch
    essay, summary = chunk.join_roles(TextRole.REQUEST), chunk.join_roles(TextRole.SUMMARY)
    essay_name = chunk.schema.get_role_phrase(TextRole.REQUEST)
    summary_name = chunk.schema.get_role_phrase(TextRole.SUMMARY)
    has_essay = essay.tokens.lengths > 0
    has_date = ~np.isnan(get_timestamps(batch))
    has_history = has_date & (hash_chunk_teachers(chunk) != UNKNOWN_HASH)
    summary_stems = select_role_stems(chunk, TextRole.SUMMARY)
    essay_stems = select_role_stems(chunk, TextRole.REQUEST)
    shared_stems = csr_array(summary_stems.multiply(essay_stems))
    values = {
        "total_cost": batch.get_numeric_column("total_cost"),
        "cart_line_count": batch.get_numeric_column("cart_lines"),
        "cart_quantity": batch.get_numeric_column("cart_quantity"),
        "previous_project_count": batch.get_numeric_column("previous_projects"),
        "students_word_count": chunk.join_roles(TextRole.BACKGROUND).tokens.lengths,
        "essay_word_count": essay.tokens.lengths,
        "summary_word_count": summary.tokens.lengths,
        "cart_word_count": chunk["cart"].tokens.lengths,
        "essay_content_word_count": essay.content_stems.lengths,
        "summary_key_word_count": count_row_entries(summary_stems),
        "shared_key_word_count": count_row_entries(shared_stems),
        "covered_cart_word_fraction": get_feature(
            "Share of the cart's words accounted for",
            count_row_entries(select_informative_stems(chunk, "cart")) > 0,
        ),
        "unmentioned_fraction": get_feature(POLICY_SPECS[UNMENTIONED_COLUMN].name),
        "repeated_word_count": get_feature(POLICY_SPECS[REPEATED_COLUMN].name),
        "essay_vague_word_count": get_feature(f"Vague words in the {essay_name}"),
        "summary_vague_word_count": get_feature(f"Vague words in the {summary_name}"),
        "misspelt_fraction": get_feature(f"Share of misspelt words in the {essay_name}", has_essay),
        "capitals_fraction": get_feature(
            f"Share of words all in capitals in the {essay_name}", has_essay
        ),
        "polarity": get_feature(f"Polarity of the {essay_name}", has_essay),
        "sent_back_count": get_feature("Earlier requests sent back", has_history),
        "approved_count": get_feature("Earlier requests approved", has_history),
        "earlier_copy_count": get_feature(
            f"Earlier copies of the {essay_name}", has_essay & has_date
        ),
    }
    if (is_item := _mask_item_stems(predictor, chunk)) is not None:
        item_weights = is_item.astype(np.float32)
        essay_counts = essay.content_counts.multiply(essay_stems)
        values["summary_item_count"] = summary_stems @ item_weights
        values["discussed_item_count"] = shared_stems @ item_weights
        values["item_mention_count"] = essay_counts @ item_weights
    if batch.has_cart.any():
        # The cart check's vectors, so that a reason never contradicts it. A model may have others.
        matches = match_cart_lines(chunk, load_bundled_vectors())
        values["listed_line_count"] = batch.line_counts
        values["mentioned_line_count"] = np.bincount(matches.rows, matches.is_mentioned, len(chunk))
        values["unmentioned_line_count"] = np.bincount(
            matches.rows, matches.is_unmentioned, len(chunk)
        )
    scalars = [values.get(name, unknown) for name in Evidence._fields[:-1]]
    return np.column_stack([*scalars, *answer_word_counts]).astype(float)


def find_undiscussed_items(predictor: Predictor, span_index: SpanIndex) -> list[str]:
    """Return the item words of the summary, as written, that the request lacks."""
    chunk = span_index.chunk
    if (is_item := _mask_item_stems(predictor, chunk)) is None:
        return []
    stems = np.setdiff1d(
        select_role_stems(chunk, TextRole.SUMMARY).indices,
        select_role_stems(chunk, TextRole.REQUEST).indices,
    )
    spans = span_index.find_stems(chunk.schema.get_keys(TextRole.SUMMARY), stems[is_item[stems]])
    words = (
        span_index.text_by_field[span.field][span.start : span.end].lower()
        for span in sorted(spans, key=lambda span: span.start)
    )
    return list(dict.fromkeys(words))


def _mask_item_stems(predictor: Predictor, chunk: AnalyzedChunk) -> BoolArray | None:
    for stack in predictor.get_weighted_stacks(False)[1]:
        for extractor in stack.features.dense_extractors:
            if isinstance(extractor, ItemMentionFeatures):
                return extractor.mask_item_stems(chunk.lexicon)
    return None
