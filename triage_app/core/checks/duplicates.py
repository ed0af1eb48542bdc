"""Detection of duplicate answers by MinHash signature.

Pairs are never enumerated, so an essay that is repeated thousands of times adds no cost.
"""

from dataclasses import dataclass
from functools import partial
from itertools import chain, islice

import numpy as np
import pandas as pd

from triage_app.core.checks.chunking import ChunkTask, map_chunks
from triage_app.core.checks.findings import Finding
from triage_app.core.checks.flags import CheckFlag
from triage_app.core.checks.text_comparison import TextComparison, compare_texts
from triage_app.core.form_fields import has_default_label
from triage_app.core.programme import Programme, detect_programme
from triage_model.array_types import BoolArray, IntArray
from triage_model.data.batch import Batch
from triage_model.data.schema import TextRole
from triage_model.data.teacher_ids import is_placeholder_id
from triage_model.progress import NULL_PROGRESS, Progress
from triage_model.text.minhash import Signatures, compute_signatures
from triage_model.text.tokenization import AnalyzedChunk

_PROGRESS_STAGE = "Looking for copies"
_HASHES_PER_BAND = 3
HASH_COUNT = 40 * _HASHES_PER_BAND
_MIN_MATCHING_HASHES = 0.4 * HASH_COUNT
_MIN_ESSAY_WORDS = 15


@dataclass(frozen=True)
class DuplicateMatch:
    """A duplicate of the queried application.

    `row` indexes the earlier batch if `is_earlier`, otherwise the current one. `comparison` has the
    queried answer to the question `field` on the left, and `text` on the right.
    """

    field: str
    row: int
    is_earlier: bool
    id: str
    is_same_teacher: bool
    text: str
    comparison: TextComparison

    @property
    def similarity(self) -> float:
        return self.comparison.similarity


@dataclass(frozen=True, eq=False)
class _FieldIndex:
    """Signatures of the answers to `field`. `has_duplicate` has one entry per row of the batch."""

    field: str
    has_duplicate: BoolArray
    _batch: Batch
    _earlier_batch: Batch
    _signatures: Signatures

    @property
    def batch_signatures(self) -> Signatures:
        return self._signatures[:, : len(self._batch)]

    def find_closest_matches(self, row: int, max_count: int) -> tuple[DuplicateMatch, ...]:
        matches = (
            self._build_match(row, other)
            for other in self._find_matching_rows(row)[:max_count].tolist()
        )
        return tuple(sorted(matches, key=lambda match: -match.similarity))

    def build_finding(self, row: int, programme: Programme) -> Finding | None:
        matches = self._find_matching_rows(row)
        if not len(matches):
            return None
        match = self._build_match(row, int(matches[0]))
        percent_prefix = f"{min(match.similarity, 0.99):.0%} " if match.similarity < 1 else ""
        source_label = f"earlier application {match.id}" if match.is_earlier else match.id
        source_label += f", by the same {programme.applicant_noun}" if match.is_same_teacher else ""
        count_suffix = f", and like {len(matches) - 1:,} more" if len(matches) > 1 else ""
        schema = self._batch.schema
        is_default = has_default_label(schema, self.field)
        subject = programme.answer_noun if is_default else schema.get_phrase(self.field)
        message = (
            f"The {subject} is {percent_prefix}the same as that of {source_label}{count_suffix}."
        )
        return Finding(CheckFlag.DUPLICATE, message, match.comparison.left.shared_spans)

    def _find_matching_rows(self, row: int) -> IntArray:
        if not self.has_duplicate[row]:
            return np.zeros(0, int)
        matching_counts = np.zeros(self._signatures.shape[1], np.int8)
        for hashes in self._signatures:
            matching_counts += hashes == hashes[row]
        matching_counts[row] = 0
        matching_rows = np.flatnonzero(matching_counts >= _MIN_MATCHING_HASHES)
        return matching_rows[np.argsort(-matching_counts[matching_rows], kind="stable")]

    def _build_match(self, row: int, other_row: int) -> DuplicateMatch:
        is_earlier = other_row >= len(self._batch)
        source, source_row = (
            (self._earlier_batch, other_row - len(self._batch))
            if is_earlier
            else (self._batch, other_row)
        )
        application, other_application = (
            self._batch.applications.iloc[row],
            source.applications.iloc[source_row],
        )
        is_same_teacher = application["teacher"] == other_application[
            "teacher"
        ] and not is_placeholder_id(application["teacher"])
        comparison = compare_texts(
            application[self.field], other_application[self.field], self.field
        )
        return DuplicateMatch(
            self.field,
            source_row,
            is_earlier,
            other_application["id"],
            is_same_teacher,
            other_application[self.field],
            comparison,
        )


@dataclass(frozen=True, eq=False)
class DuplicateIndex:
    """The duplicates of a batch. `has_duplicate` has one entry per row."""

    has_duplicate: BoolArray
    _field_indices: list[_FieldIndex]
    _programme: Programme

    def stack_signatures(self) -> Signatures:
        """Return the batch's signatures, with the shape (field, hash, row)."""
        return np.array([index.batch_signatures for index in self._field_indices], np.uint16)

    @property
    def flags(self) -> IntArray:
        """A `CheckFlag.DUPLICATE` bit mask per row."""
        return self.has_duplicate * np.int64(CheckFlag.DUPLICATE)

    def find_closest_matches(self, row: int, max_count: int = 3) -> tuple[DuplicateMatch, ...]:
        """Return up to `max_count` duplicates of `row`, by question and descending similarity."""
        groups = (index.find_closest_matches(row, max_count) for index in self._field_indices)
        return tuple(islice(chain.from_iterable(groups), max_count))

    def build_finding(self, row: int) -> Finding | None:
        """Return a finding about the first duplicated answer of `row`, or None if it has none."""
        findings = (index.build_finding(row, self._programme) for index in self._field_indices)
        return next(filter(None, findings), None)


def build_duplicate_index(
    batch: Batch,
    earlier_batch: Batch | None = None,
    progress: Progress = NULL_PROGRESS,
    previous: tuple[DuplicateIndex, IntArray] | None = None,
    signatures: Signatures | None = None,
) -> DuplicateIndex:
    """Index duplicates within `batch`, and between `batch` and `earlier_batch`.

    Applicants legitimately reuse their background, so it is compared only if the batch has no
    requests. An earlier version with the same id is not a duplicate.

    `previous` is the index from before a file was added, and the rows that the file replaced or
    appended. The other rows' text is then not read again. `signatures` are those of all of `batch`,
    with the shape (field, hash, row), if they are known.
    """
    no_rows = np.zeros(0, int)
    earlier_batch = batch.take_rows(no_rows) if earlier_batch is None else earlier_batch
    fields = _list_compared_fields(batch)
    known_by_field = {}
    if signatures is not None:
        known_by_field = {
            field: (signatures[number], no_rows) for number, field in enumerate(fields)
        }
    elif previous:
        known_by_field = {
            index.field: (index.batch_signatures, previous[1])
            for index in previous[0]._field_indices
        }
    indices = [
        _build_field_index(
            field,
            batch,
            earlier_batch if field in earlier_batch.applications else batch.take_rows(no_rows),
            progress.create_subrange(number / len(fields), (number + 1) / len(fields)),
            known_by_field.get(field),
        )
        for number, field in enumerate(fields)
    ]
    masks = [np.zeros(len(batch), bool), *(index.has_duplicate for index in indices)]
    return DuplicateIndex(np.any(masks, axis=0), indices, detect_programme(batch))


def create_signature_task(batch: Batch) -> ChunkTask[Signatures]:
    """Return a task whose results, joined on the last axis, are the `signatures` of `batch`."""
    fields = _list_compared_fields(batch)

    def compute_field_signatures(chunk: AnalyzedChunk) -> Signatures:
        signatures = [_compute_chunk_signatures(field, chunk) for field in fields]
        return np.array(signatures, np.uint16).reshape(len(fields), HASH_COUNT, len(chunk))

    return ChunkTask(compute_field_signatures)


def _list_compared_fields(batch: Batch) -> list[str]:
    return [
        field
        for field in batch.schema.get_keys(TextRole.REQUEST)
        if (batch.applications[field] != "").any()
    ] or list(batch.schema.get_keys(TextRole.BACKGROUND))


def _build_field_index(
    field: str,
    batch: Batch,
    earlier_batch: Batch,
    progress: Progress,
    known: tuple[Signatures, IntArray] | None,
) -> _FieldIndex:
    """`known` has signatures of the first rows of `batch`, and the rows to compute anyway."""
    combined = pd.concat([source.applications[["id", field]] for source in (batch, earlier_batch)])
    signatures = np.zeros((HASH_COUNT, len(combined)), np.uint16)
    offset, rows = 0, np.arange(len(combined))
    if known:
        known_signatures, changed_rows = known
        signatures[:, : known_signatures.shape[1]] = known_signatures
        rows = np.append(changed_rows, rows[len(batch) :])
    essays = Batch.from_frames(combined[[field]].set_axis(["project"], axis=1)).take_rows(rows)
    for chunk_signatures in map_chunks(
        partial(_compute_chunk_signatures, "project"),
        essays,
        progress.create_subrange(0, 0.9),
        _PROGRESS_STAGE,
    ):
        signatures[:, rows[offset : offset + chunk_signatures.shape[1]]] = chunk_signatures
        offset += chunk_signatures.shape[1]

    ids, _ = pd.factorize(combined["id"])
    row_by_id = np.full(len(combined), -1)
    row_by_id[ids[: len(batch)]] = np.arange(len(batch))
    earlier_versions = len(batch) + np.flatnonzero(row_by_id[ids[len(batch) :]] >= 0)
    signatures[
        :,
        earlier_versions[
            _match_signatures(signatures, earlier_versions, row_by_id[ids[earlier_versions]])
        ],
    ] = 0

    has_duplicate = _detect_duplicates(signatures, progress.create_subrange(0.9, 1))[: len(batch)]
    return _FieldIndex(field, has_duplicate, batch, earlier_batch, signatures)


def _compute_chunk_signatures(field: str, chunk: AnalyzedChunk) -> Signatures:
    return compute_signatures(chunk[field].stems, chunk.lexicon, HASH_COUNT, _MIN_ESSAY_WORDS)


def _detect_duplicates(signatures: Signatures, progress: Progress) -> BoolArray:
    """Return a mask of rows with a duplicate, by sorting on each band and comparing neighbours."""
    is_duplicate = np.zeros(signatures.shape[1], bool)
    eligible_rows = np.flatnonzero(signatures.any(axis=0))
    for start in range(0, HASH_COUNT, _HASHES_PER_BAND):
        keys = np.zeros(len(eligible_rows), np.int64)
        for hashes in signatures[start : start + _HASHES_PER_BAND]:
            keys = keys << 16 | hashes[eligible_rows]
        order = np.argsort(keys)
        ties = np.flatnonzero(np.diff(keys[order]) == 0)
        pairs = eligible_rows[order[np.array([ties, ties + 1])]]
        pairs = pairs[:, ~is_duplicate[pairs].all(axis=0)]
        is_duplicate[pairs[:, _match_signatures(signatures, pairs[0], pairs[1])]] = True
        progress.report_stage(_PROGRESS_STAGE, (start + _HASHES_PER_BAND) / HASH_COUNT)
    return is_duplicate


def _match_signatures(
    signatures: Signatures, first_rows: IntArray, second_rows: IntArray
) -> BoolArray:
    matching_counts = np.zeros(len(first_rows), np.int8)
    for hashes in signatures:
        matching_counts += hashes[first_rows] == hashes[second_rows]
    return matching_counts >= _MIN_MATCHING_HASHES
