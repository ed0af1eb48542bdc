"""Matching of cart stems against the written fields."""

import numpy as np
from scipy.sparse import csr_array

from triage_model.array_types import BoolArray, FloatArray
from triage_model.data.schema import TextRole
from triage_model.text import english
from triage_model.text.embeddings import WordVectors
from triage_model.text.tokenization import CART_LINES_FIELD, AnalyzedChunk, to_indicator_matrix
from triage_model.text.vocabulary import Lexicon
from triage_model.text.words import build_stem_set

VAGUE_STEMS = build_stem_set(english.VAGUE_WORDS)
_UNINFORMATIVE_STEMS = build_stem_set(english.FILLER_WORDS) | VAGUE_STEMS


class CartMentions:
    """Cart coverage as the model measures it. Each stem set is a (rows, stems) indicator matrix.

    Trained models depend on this rule, so it must not change. Whether a line is mentioned is
    decided by `cart_matching`; only models of release 0.1.0 use `compute_line_coverage` for that.
    """

    def __init__(self, chunk: AnalyzedChunk, vectors: WordVectors) -> None:
        self._chunk = chunk
        self._synonyms = chunk.lexicon.compute_cached(vectors.build_neighbour_matrix)
        self._written_stems = collect_written_stems(chunk)
        self.cart_stems = select_informative_stems(chunk, "cart")
        self._expanded_cart_stems = _expand_with_synonyms(self.cart_stems, self._synonyms)
        self.covered_stems = self.find_covered_stems(self._written_stems)

    def find_covering_stems(self) -> csr_array:
        """Return the written stems that match any cart stem."""
        return match_stems(self.cart_stems, self._written_stems, self._synonyms)

    def find_covered_stems(self, text_stems: csr_array) -> csr_array:
        """Return the cart stems that `text_stems` match."""
        return match_stems(
            csr_array(self._expanded_cart_stems.multiply(text_stems)),
            self.cart_stems,
            self._synonyms,
        )

    def compute_line_coverage(self) -> FloatArray:
        """Return 1 for each cart line with a matched stem, else 0; NaN if it has no informative
        stem.
        """
        lines = select_informative_stems(self._chunk, CART_LINES_FIELD)
        application_rows = np.repeat(
            self._chunk.batch.lines["row"].to_numpy(), np.diff(lines.indptr)
        )
        matches = np.zeros(lines.nnz, np.float32)
        if lines.nnz:
            matches = self.covered_stems[application_rows, lines.indices]
        match_counts = np.diff(np.append(0, np.cumsum(matches > 0))[lines.indptr])
        return np.where(count_row_entries(lines) > 0, match_counts > 0, np.nan)


def match_stems(item_stems: csr_array, text_stems: csr_array, synonyms: csr_array) -> csr_array:
    """Return the `text_stems` that are in `item_stems` or are `synonyms` of one."""
    return csr_array(_expand_with_synonyms(item_stems, synonyms).multiply(text_stems))


def collect_written_stems(chunk: AnalyzedChunk) -> csr_array:
    """Return the informative stems of all written fields."""
    stems = [select_informative_stems(chunk, key) for key in chunk.schema.question_keys]
    if not stems:
        return chunk.join_fields(()).content_indicators
    return to_indicator_matrix(sum(stems[1:], stems[0]))


def select_role_stems(chunk: AnalyzedChunk, role: TextRole) -> csr_array:
    """Like `select_informative_stems`, for all the questions of `role` together."""
    return chunk.join_roles(role).select_content_stems(mask_informative_stems)


def select_informative_stems(chunk: AnalyzedChunk, field: str) -> csr_array:
    """Return the stems of `field` that could name an item."""
    return chunk[field].select_content_stems(mask_informative_stems)


def count_row_entries(indicators: csr_array) -> FloatArray:
    """Return the number of stored entries in each row of `indicators`."""
    return np.diff(indicators.indptr).astype(float)


def _expand_with_synonyms(stems: csr_array, synonyms: csr_array) -> csr_array:
    """Add the synonyms of `stems`. The CSC round trip sorts each row's indices."""
    return to_indicator_matrix((stems @ synonyms).tocsc().tocsr() + stems)


def mask_informative_stems(lexicon: Lexicon) -> BoolArray:
    is_long = np.array([len(stem) > 2 for stem in lexicon.stems], bool)
    return np.where(lexicon.mask_stems(_UNINFORMATIVE_STEMS), False, is_long)
