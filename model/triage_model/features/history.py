"""Features from the teacher's earlier outcomes and from earlier copies of an essay."""

import dataclasses
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from triage_model.array_types import FloatArray, IntArray
from triage_model.data import hashing
from triage_model.data.batch import Batch
from triage_model.features.base import (
    DenseColumns,
    DenseExtractor,
    ExtractorFitContext,
    FeatureSpec,
)
from triage_model.features.groups import REUSE, get_record_group
from triage_model.features.time import SECONDS_PER_DAY, get_timestamps
from triage_model.parallel.execution import map_in_threads
from triage_model.text.hashing import hash_essays
from triage_model.text.tokenization import AnalyzedChunk, TokenizedChunk

# At review time, the teacher's most recent applications are still undecided.
_DECISION_DELAY_SECONDS = 3 * SECONDS_PER_DAY
_PRIOR_DECISION_COUNT = 2
# Exceeds any timestamp, so that a key index and a time sort as one integer.
_TIME_RANGE_SECONDS = 2**39
_PSEUDORANDOM_TIME_RANGE = 2**32


@dataclass(frozen=True)
class EventTimeline:
    """Events sorted by key and time. `encoded_events` packs both into one integer per event."""

    keys: IntArray
    encoded_events: IntArray = dataclasses.field(metadata={"key": "moments"})

    @classmethod
    def from_events(cls, keys: IntArray, times: FloatArray) -> tuple["EventTimeline", IntArray]:
        """Return the timeline, and the source row index of each event. `times` are in seconds."""
        rows = np.flatnonzero((keys != hashing.UNKNOWN_HASH) & ~np.isnan(times))
        distinct, key_indices = np.unique(keys[rows], return_inverse=True)
        encoded_events = _encode_events(key_indices, times[rows])
        order = np.argsort(encoded_events, kind="stable")
        return cls(np.append(distinct, np.iinfo(np.int64).max), encoded_events[order]), rows[order]

    def count_before(
        self, keys: IntArray, times: FloatArray, cumulative_totals: FloatArray | None = None
    ) -> FloatArray:
        """Count each key's events before its time, or sum them using `cumulative_totals`.

        The result is NaN where the key or the time is missing.
        """
        key_indices = np.searchsorted(self.keys, keys)
        start = np.searchsorted(self.encoded_events, key_indices * _TIME_RANGE_SECONDS)
        end = np.searchsorted(
            self.encoded_events, _encode_events(key_indices, np.nan_to_num(times))
        )
        counts = (
            end - start
            if cumulative_totals is None
            else cumulative_totals[end] - cumulative_totals[start]
        )
        counts = np.where(self.keys[key_indices] == keys, counts, 0)
        return np.where((keys == hashing.UNKNOWN_HASH) | np.isnan(times), np.nan, counts)


@dataclass(frozen=True)
class HistoryFeatures(DenseExtractor):
    """Looks up each row's teacher and essays in timelines of the training rows.

    `is_undated` means that no training row had a date. The training rows are then in a pseudorandom
    order, as in CatBoost's ordered target statistics, and all of them precede any scored row.
    """

    teacher_timeline: EventTimeline = dataclasses.field(metadata={"key": "teachers"})
    outcomes: FloatArray
    essay_timelines: dict[str, EventTimeline] = dataclasses.field(metadata={"key": "essays"})
    is_undated: bool = False

    @classmethod
    def fit(cls, context: ExtractorFitContext) -> Self:
        times = get_timestamps(context.batch)
        is_undated = bool(np.isnan(times).all())
        timeline, rows = EventTimeline.from_events(
            hashing.hash_applicant_ids(context.batch),
            _compute_pseudorandom_times(context.batch) if is_undated else times,
        )
        essay_hashes = map_in_threads(
            _hash_chunk_essays, context.tokenized_chunks, context.progress, "Dating the essays"
        )
        essays = {
            field: EventTimeline.from_events(np.concatenate(hashes), times)[0]
            for field, *hashes in zip(context.batch.schema.essay_keys, *essay_hashes, strict=True)
        }
        return cls(timeline, context.labels[rows].astype(np.float32), essays, is_undated)

    @cached_property
    def _cumulative_approvals(self) -> FloatArray:
        return np.append(0, np.cumsum(self.outcomes, dtype=float))

    def extract_dense(self, chunk: AnalyzedChunk) -> DenseColumns:
        times = get_timestamps(chunk.batch)
        teachers = hash_chunk_teachers(chunk)
        cutoffs = times - _DECISION_DELAY_SECONDS
        if self.is_undated and chunk.is_training:
            cutoffs = _compute_pseudorandom_times(chunk.batch)
        elif self.is_undated:
            cutoffs = np.full(len(chunk), float(_PSEUDORANDOM_TIME_RANGE))
        decided = self.teacher_timeline.count_before(teachers, cutoffs)
        approved = self.teacher_timeline.count_before(teachers, cutoffs, self._cumulative_approvals)
        # Use a fixed prior: the training set's approval rate would leak its labels.
        rate = (approved + _PRIOR_DECISION_COUNT * 0.85) / (decided + _PRIOR_DECISION_COUNT)
        group = get_record_group(chunk.schema)
        yield FeatureSpec("Earlier requests sent back", group, "teacher"), decided - approved
        yield FeatureSpec("Earlier requests approved", group, "teacher"), approved
        yield FeatureSpec("Earlier approval rate", group, "teacher"), rate
        for field, timeline in self.essay_timelines.items():
            name = f"Earlier copies of the {chunk.schema.get_phrase(field)}"
            spec = FeatureSpec(name, REUSE, field)
            yield spec, timeline.count_before(hash_essays(chunk, field), times)


def hash_teacher_ids(batch: Batch) -> IntArray:
    """Return each row's teacher id hash, or `UNKNOWN_HASH` if it has no id."""
    return hashing.hash_values(batch.applications["teacher"])


def hash_chunk_teachers(chunk: AnalyzedChunk) -> IntArray:
    """Like `hash_teacher_ids`, but computed once for `chunk`."""
    return chunk.compute_cached(_hash_chunk_teachers)


def build_teacher_timeline(batch: Batch) -> tuple[EventTimeline, IntArray]:
    """Call `EventTimeline.from_events` without placeholder ids, which then have no history."""
    return EventTimeline.from_events(hashing.hash_applicant_ids(batch), get_timestamps(batch))


def _compute_pseudorandom_times(batch: Batch) -> FloatArray:
    """Copies of an application get the same time, so that neither sees the other's outcome."""
    return (hashing.hash_applications(batch) % _PSEUDORANDOM_TIME_RANGE).astype(float)


def _hash_chunk_teachers(chunk: AnalyzedChunk) -> IntArray:
    return hash_teacher_ids(chunk.batch)


def _hash_chunk_essays(tokenized_chunk: TokenizedChunk) -> list[IntArray]:
    chunk = AnalyzedChunk(tokenized_chunk)
    return [hash_essays(chunk, field) for field in chunk.schema.essay_keys]


def _encode_events(key_indices: IntArray, times: FloatArray) -> IntArray:
    encoded_events: IntArray = (
        key_indices * _TIME_RANGE_SECONDS + times.astype(np.int64) + _TIME_RANGE_SECONDS // 2
    )
    return encoded_events
