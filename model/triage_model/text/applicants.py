"""Selection of the terms that enough independent applicants use to be stored in a model."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from triage_model.array_types import BoolArray, IntArray
from triage_model.data import hashing
from triage_model.data.batch import Batch
from triage_model.parallel.execution import map_in_threads
from triage_model.progress import NULL_PROGRESS, Progress
from triage_model.text.hashing import hash_stems
from triage_model.text.minhash import compute_signatures
from triage_model.text.ragged import RaggedArray
from triage_model.text.tokenization import TokenizedChunk

MIN_APPLICANTS = 3
_HASH_COUNT = 32
# Texts that share half of their three-word phrases reach this with probability 0.9999.
_MIN_MATCHING_HASHES = 6
_PHRASE_LENGTH = 3
# Comparing two rows is quadratic in this, so a longer form keeps each row's longest answers.
_MAX_COMPARED_ANSWERS = 6


@dataclass(frozen=True)
class ApplicantIndex:
    """Two rows are related if they have the same teacher, or any two of their texts are similar.

    `signatures` has the shape (rows, answers, hashes). There and in `teachers`, 0 matches
    nothing. The relation is not closed transitively: shared templates would join most rows.
    """

    teachers: IntArray
    signatures: NDArray[np.uint16]

    @classmethod
    def from_chunks(
        cls, batch: Batch, chunks: list[TokenizedChunk], progress: Progress = NULL_PROGRESS
    ) -> Self:
        """Build the index. `chunks` is the tokenised text of `batch`."""
        parts = map_in_threads(_compute_signatures, chunks, progress, "Finding copied essays")
        signatures, lengths = map(np.concatenate, zip(*parts, strict=True))
        for field_index, hash_index in np.ndindex(signatures.shape[1:]):
            _clear_majority_value(signatures[:, field_index, hash_index])
        if signatures.shape[1] > _MAX_COMPARED_ANSWERS:
            longest = np.argsort(-lengths, axis=1, kind="stable")[:, :_MAX_COMPARED_ANSWERS]
            signatures = np.take_along_axis(signatures, longest[..., None], axis=1)
        return cls(_hash_informative_ids(batch), signatures)

    def find_shared_terms(self, occurrences: csr_array, row_indices: IntArray) -> BoolArray:
        """Flag the columns that occur in `MIN_APPLICANTS` mutually unrelated rows.

        `occurrences` has a row for each of `row_indices`. The search is greedy, so it can reject
        a term that qualifies but never accepts one that does not.
        """
        by_term = occurrences.tocsc()
        row_counts = np.diff(by_term.indptr)
        accepted_rows = np.zeros((len(row_counts), MIN_APPLICANTS), np.int64)
        accepted_counts = np.zeros(len(row_counts), np.int64)
        pending, offset = np.flatnonzero(row_counts >= MIN_APPLICANTS), 0
        while len(pending):
            candidates = row_indices[by_term.indices[by_term.indptr[pending] + offset]]
            is_new = np.ones(len(pending), bool)
            for slot in range(MIN_APPLICANTS - 1):
                compared = np.flatnonzero(is_new & (accepted_counts[pending] > slot))
                earlier = accepted_rows[pending[compared], slot]
                is_new[compared] = ~self._are_related(candidates[compared], earlier)
            terms = pending[is_new]
            accepted_rows[terms, accepted_counts[terms]] = candidates[is_new]
            accepted_counts[terms] += 1
            offset += 1
            is_open = (accepted_counts[pending] < MIN_APPLICANTS) & (row_counts[pending] > offset)
            pending = pending[is_open]
        return accepted_counts >= MIN_APPLICANTS

    def find_shared_values(self, values: IntArray, row_indices: IntArray) -> IntArray:
        """Return the distinct `values` that pass `find_shared_terms`, ascending.

        `values[n]` occurs in row `row_indices[n]`.
        """
        distinct, codes = np.unique(values, return_inverse=True)
        occurrences = RaggedArray(np.arange(len(values) + 1), codes).to_occurrence_matrix(
            len(distinct)
        )
        shared: IntArray = distinct[self.find_shared_terms(occurrences, row_indices)]
        return shared

    def _are_related(self, first_rows: IntArray, second_rows: IntArray) -> BoolArray:
        teachers = self.teachers[first_rows]
        same_teacher = (teachers == self.teachers[second_rows]) & (teachers != hashing.UNKNOWN_HASH)
        # Every field against every field, since an essay can be pasted into another one.
        first, second = self.signatures[first_rows, :, None], self.signatures[second_rows, None]
        match_counts = ((first == second) & (first != 0)).sum(axis=3, dtype=np.uint8)
        related: BoolArray = same_teacher | (match_counts >= _MIN_MATCHING_HASHES).any(axis=(1, 2))
        return related


def _hash_informative_ids(batch: Batch) -> IntArray:
    """A column that gives most rows one of a few values identifies a site, not an applicant."""
    ids = hashing.hash_applicant_ids(batch)
    known_ids = ids[ids != hashing.UNKNOWN_HASH]
    is_constant = 2 * len(known_ids) > len(ids) and len(np.unique(known_ids)) < MIN_APPLICANTS
    return np.full_like(ids, hashing.UNKNOWN_HASH) if is_constant else ids


def _compute_signatures(chunk: TokenizedChunk) -> tuple[NDArray[np.uint16], IntArray]:
    """Return the signature and the word count of each row's answers."""
    lexicon, keys = chunk.lexicon, chunk.batch.schema.question_keys
    answer_signatures = np.zeros((len(chunk.batch), len(keys), _HASH_COUNT), np.uint16)
    lengths = np.zeros((len(chunk.batch), len(keys)), np.int64)
    stem_hashes = lexicon.compute_cached(hash_stems)
    for index, field in enumerate(keys):
        stems = chunk.tokens[field].expand_values(lexicon.stem_ids_by_token)
        signatures = compute_signatures(stems, lexicon, _HASH_COUNT, _PHRASE_LENGTH)
        # A text shorter than one phrase matches only a text with the same words.
        is_short = stems.lengths < _PHRASE_LENGTH
        short = stems.filter_values(np.repeat(is_short, stems.lengths))
        hash_sums = np.diff(np.append(0, np.cumsum(stem_hashes[short.values]))[short.offsets])
        signatures[:, is_short] = hash_sums[is_short].astype(np.uint16)
        answer_signatures[:, index], lengths[:, index] = signatures.T, stems.lengths
    return answer_signatures, lengths


def _clear_majority_value(values: IntArray) -> None:
    """A value in more than half of the rows is the form's own text."""
    middle = len(values) // 2
    is_median = values == np.partition(values, middle)[middle]
    if is_median.sum() > middle:
        values[is_median] = 0
