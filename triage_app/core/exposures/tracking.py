"""Tracks the applications whose score or rank has been shown on this computer."""

from collections.abc import Callable, Iterable
from threading import Lock

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from triage_app.core.config.paths import get_data_directory
from triage_app.core.exposures.log import (
    EXPOSURE_FILE_NAME,
    ExposureLog,
    log_io_errors,
    open_exposure_log,
)
from triage_app.core.form_fields import get_titles
from triage_app.core.readers import LoadedBatch
from triage_model.array_types import BoolArray, IntArray
from triage_model.data.verbatim import restore_verbatim_text

HASH_TYPE = np.dtype("<u8")
BLOCK_ROWS = 8192  # hashing holds the GIL
PREFIX_LENGTH = 48
HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
# Held while saving, so that a lookup waits for the exposures of a batch that was just closed.
_LOG_LOCK = Lock()

Hashes = NDArray[np.uint64]


class ScoreExposures:
    """The exposures of one batch. `add` and `update` only change memory, and call `on_change`.

    The other methods access the disk, so call them off the GUI thread. They log I/O errors instead
    of raising them.
    """

    def __init__(self, loaded_batch: LoadedBatch) -> None:
        self.on_change: Callable[[], object] = lambda: None
        self._loaded_batch = loaded_batch
        self._path = get_data_directory() / EXPOSURE_FILE_NAME
        self._exposed = np.zeros(len(loaded_batch.batch), bool)
        self._saved = self._exposed.copy()
        self._logged_hashes = np.zeros(0, HASH_TYPE)
        self._last_number = 0

    def add(self, row: int) -> None:
        if not self._exposed[row]:
            self.update([row])

    def update(self, rows: IntArray | BoolArray | list[int] | slice) -> None:
        if not self._exposed[rows].all():
            self._exposed[rows] = True
            self.on_change()

    def track(self, batch_id: str, was_opened_here: bool) -> None:
        """Mark the whole batch as exposed if the store has opened it before but the log has not.

        That happens after an upgrade from 0.1.0, after restoring a backup, or if the log is lost.
        """
        is_tracked = False
        with log_io_errors(), open_exposure_log(self._path) as log:
            is_tracked = log.is_batch_tracked(batch_id)
        if is_tracked:
            return
        if was_opened_here:
            self.update(slice(None))
        if self.save():
            with log_io_errors(), open_exposure_log(self._path) as log:
                log.track_batch(batch_id)

    def is_exposed(self, row: int) -> bool:
        """Return whether the score of `row` has been shown, or True if the log is unreadable."""
        if not self._exposed[row]:
            with _LOG_LOCK, log_io_errors(), open_exposure_log(self._path) as log:
                self._load_hashes(log)
                return bool(self._is_logged(_hash_rows(self._loaded_batch, np.array([row]))).any())
        return True

    def save(self) -> bool:
        """Append new exposures to the log. Return False on failure; the next call retries."""
        with _LOG_LOCK:
            rows = np.flatnonzero(self._exposed & ~self._saved)
            if not len(rows):
                return True
            hashes = np.sort(_hash_rows(self._loaded_batch, rows))
            with log_io_errors(), open_exposure_log(self._path) as log:
                self._load_hashes(log)
                if blob := hashes[~self._is_logged(hashes)].astype(HASH_TYPE).tobytes():
                    log.append_hashes(blob)
                self._saved[rows] = True
                return True
        return False

    def _load_hashes(self, log: ExposureLog) -> None:
        if records := log.list_records_after(self._last_number):
            added = [np.frombuffer(blob, HASH_TYPE) for _, blob in records]
            self._logged_hashes = np.sort(
                np.concatenate([self._logged_hashes, *added]), kind="stable"
            )
            self._last_number = records[-1][0]

    def _is_logged(self, hashes: Hashes) -> BoolArray:
        logged = self._logged_hashes
        return np.array(logged.searchsorted(hashes) < logged.searchsorted(hashes, "right"))


def record_exposures(loaded_batch: LoadedBatch, rows: IntArray | list[int] | None = None) -> None:
    """Log that a command has output the scores of `rows`, by default all rows.

    If the data directory does not exist, nobody reviews on this computer, and nothing is logged.
    """
    if get_data_directory().is_dir():
        exposures = ScoreExposures(loaded_batch)
        exposures.update(slice(None) if rows is None else rows)
        exposures.save()


def _hash_rows(loaded_batch: LoadedBatch, rows: IntArray) -> Hashes:
    """Return several hashes for each of the ascending `rows`; any one identifies the row.

    An application is therefore recognised after its text is edited or its id or teacher is lost. An
    id alone is insufficient, because unrelated files may both number their rows from 1.
    """
    schema = loaded_batch.batch.schema
    batch = restore_verbatim_text(loaded_batch.batch)
    table = batch.applications.assign(title=get_titles(batch))
    hashes = []
    for block in np.split(rows, np.flatnonzero(np.diff(rows // BLOCK_ROWS)) + 1):
        columns = ["id", "teacher", "title", *(key for key in schema.essay_keys if key != "title")]
        block_table = pa.Table.from_pandas(table.iloc[block[0] : block[-1] + 1][columns])
        indices = block - block[0]
        # A spreadsheet drops the leading zeros of an id.
        ids, teachers = (
            pc.utf8_ltrim(block_table[name], "0").take(indices) for name in columns[:2]
        )
        id_hashes, teacher_hashes = _hash_texts(ids), _hash_texts(teachers)
        title_hashes, *essay_hashes = (
            _hash_texts(_normalize_prefixes(block_table[name], indices)) for name in columns[2:]
        )
        if schema.has_default_questions or not essay_hashes:
            hashes.append(_combine_hashes([title_hashes, *essay_hashes]))
        else:  # separately, so that adding or moving a question loses no exposure
            for name, answer_hashes in zip(columns[3:], essay_hashes, strict=True):
                has_answer = np.array(pc.not_equal(block_table[name], "").take(indices))
                hashes.append(_combine_hashes([title_hashes, answer_hashes])[has_answer])
        if loaded_batch.has_ids:
            has_teacher = np.array(pc.not_equal(teachers, ""))
            hashes.append(_combine_hashes([id_hashes, teacher_hashes])[has_teacher])
            hashes.append(_combine_hashes([title_hashes, id_hashes]))
    return np.concatenate(hashes)


def _normalize_prefixes(texts: pa.ChunkedArray, indices: IntArray) -> pa.ChunkedArray:
    prefixes = pc.utf8_lower(pc.utf8_slice_codeunits(texts, 0, 2 * PREFIX_LENGTH).take(indices))
    for whitespace in " \r\n":
        prefixes = pc.replace_substring(prefixes, whitespace, "")
    return pc.utf8_slice_codeunits(prefixes, 0, PREFIX_LENGTH)


def _hash_texts(texts: pa.ChunkedArray) -> Hashes:
    return pd.util.hash_array(texts.to_numpy(), categorize=False)


def _combine_hashes(columns: Iterable[Hashes]) -> Hashes:
    combined, *others = columns
    for column in others:
        combined = combined * HASH_MULTIPLIER + column
    return combined
