"""64-bit hashes that recognise an audit's applications in any file, in any row order."""

from functools import cached_property
from zlib import crc32

import numpy as np
import pandas as pd
import pyarrow as pa

from triage_app.core.form_fields import find_amount_column, get_titles
from triage_app.core.queue.sampling import hash_ids_to_unit_interval
from triage_app.core.review.identity import BatchIdentities
from triage_model.array_types import IntArray
from triage_model.data.batch import Batch
from triage_model.data.hashing import (
    UNKNOWN_HASH,
    hash_applications,
    hash_values,
    normalize_spacing,
)
from triage_model.data.verbatim import restore_verbatim_text

_MULTIPLIER = 0x2545F4914F6CDD1D
_CHUNK_ROWS = 16_384


class RowHashes:
    """A batch's hashes, computed on demand. Reading essays and carts is the slow part."""

    def __init__(self, batch: Batch, batch_identities: BatchIdentities) -> None:
        self._batch, self._batch_identities = batch, batch_identities
        self._content_hashes = np.full((2, len(batch)), UNKNOWN_HASH, np.int64)

    @cached_property
    def ids(self) -> IntArray:
        return hash_ids_to_unit_interval(self._batch).view(np.int64)

    @cached_property
    def ids_and_dates(self) -> IntArray:
        """It is fast enough to precede the ranked queue."""
        return combine_hashes(self.ids, _get_dates(self._batch))

    @cached_property
    def titles(self) -> IntArray:
        return _hash_short_texts(get_titles(self._batch).str.strip())

    @cached_property
    def identities(self) -> IntArray:
        """They survive an edit, unless the row `is_ambiguous` and so needs its text."""
        teachers = self._batch.applications["teacher"].str.lstrip("0").str.lower()
        applicants = np.where(teachers == "", _get_dates(self._batch), _hash_short_texts(teachers))
        identities = combine_hashes(self.ids, applicants)
        ambiguous_rows = np.flatnonzero(self._batch_identities.is_ambiguous)
        _, texts = self.hash_contents(ambiguous_rows)
        ids = np.where(self._batch_identities.has_id, self.ids, UNKNOWN_HASH)[ambiguous_rows]
        identities[ambiguous_rows] = combine_hashes(ids, texts)
        return identities

    def hash_contents(self, rows: IntArray) -> tuple[IntArray, IntArray]:
        """Return the version and text hashes of `rows`; `UNKNOWN_HASH` where a row is -1.

        A version changes with the text or the cart.
        """
        new_rows = np.unique(rows[(rows >= 0) & (self._content_hashes[0, rows] == UNKNOWN_HASH)])
        for start in range(0, len(new_rows), _CHUNK_ROWS):
            chunk_rows = new_rows[start : start + _CHUNK_ROWS]
            chunk = self._batch.take_rows(chunk_rows)
            texts = hash_applications(restore_verbatim_text(chunk))
            self._content_hashes[:, chunk_rows] = combine_hashes(texts, _hash_carts(chunk)), texts
        versions, texts = np.where(rows >= 0, self._content_hashes[:, rows], UNKNOWN_HASH)
        return versions, texts

    def compute_checksums(self, rows: IntArray) -> IntArray:
        """Return a checksum of the answers and cart of each of `rows`; `UNKNOWN_HASH` for -1.

        It is ten times as fast as `hash_contents`, but changes with the spacing.
        """
        if 2 * len(rows) > len(self._batch):  # gathering the rows would cost more than it saves
            checksums = _compute_row_checksums(self._batch)[rows]
        else:
            distinct_rows, indices = np.unique(np.maximum(rows, 0), return_inverse=True)
            checksums = _compute_row_checksums(self._batch.take_rows(distinct_rows))[indices]
        return np.where(rows >= 0, checksums, UNKNOWN_HASH)

    def find_rows(self, identities: IntArray) -> IntArray:
        """Return the row index of each of `identities`, or -1 unless exactly one row has it."""
        index, rows = self._unique_identities
        return np.asarray(rows[index.get_indexer(pd.Index(identities))])

    @cached_property
    def _unique_identities(self) -> tuple[pd.Index, IntArray]:
        """The identities that occur once, and their row indices followed by -1."""
        index = pd.Index(self.identities)
        (rows,) = np.nonzero(~index.duplicated(keep=False))
        return index[rows], np.append(rows, -1)


def _hash_short_texts(texts: pd.Series) -> IntArray:
    """Hash `texts` in chunks, because hashing holds the GIL."""
    chunks = (
        texts.iloc[start : start + _CHUNK_ROWS] for start in range(0, len(texts), _CHUNK_ROWS)
    )
    hashes = [pd.util.hash_array(chunk.to_numpy(object), categorize=False) for chunk in chunks]
    return np.concatenate(hashes).view(np.int64)


def _compute_row_checksums(batch: Batch) -> IntArray:
    """Sum the CRC-32s, so that the order of questions and of cart lines has no effect."""
    table, lines = batch.applications, batch.lines
    sums = np.zeros(len(batch), np.int64)
    line_checksums = combine_hashes(
        _compute_text_checksums(lines["description"]),
        _round_to_hundredths(lines["quantity"]),
        _round_to_hundredths(lines["price"]),
    )
    np.add.at(sums, lines["row"].to_numpy(), line_checksums)
    lacks_lines = sums == 0
    sums[lacks_lines] = _compute_text_checksums(table["cart"][lacks_lines])
    for key in batch.schema.question_keys:
        sums += _compute_text_checksums(table[key])
    return combine_hashes(sums, _round_to_hundredths(_get_total_costs(batch)))


def _compute_text_checksums(texts: pd.Series) -> IntArray:
    """Return the CRC-32 of each of `texts`, which is 0 for an empty one."""
    column = pa.table({"text": texts})["text"].cast(pa.large_binary())
    checksums = np.zeros(len(column), np.int64)
    for start in range(0, len(column), _CHUNK_ROWS):
        values = column[start : start + _CHUNK_ROWS].to_numpy()
        checksums[start : start + len(values)] = np.fromiter(map(crc32, values), np.int64)
    return checksums


def _get_dates(batch: Batch) -> IntArray:
    """Return the submission dates, in days since the epoch."""
    return batch.applications["submitted"].to_numpy().astype("datetime64[D]").astype(np.int64)


def _hash_carts(batch: Batch) -> IntArray:
    """Hash each cart, ignoring the order of its lines."""
    lines, table = batch.lines, batch.applications
    line_hashes = combine_hashes(
        hash_values(lines["description"].map(normalize_spacing)),
        _round_to_hundredths(lines["quantity"]),
        _round_to_hundredths(lines["price"]),
    )
    totals = np.zeros(len(batch), np.int64)
    np.add.at(totals, lines["row"].to_numpy(), line_hashes)
    # Without lines, a cart is only its description and totals.
    summaries = combine_hashes(
        hash_values(table["cart"].where(totals == 0, "").map(normalize_spacing)),
        _round_to_hundredths(table["cart_quantity"]),
        _round_to_hundredths(_get_total_costs(batch)),
    )
    return np.where(totals == 0, summaries, totals)


def _get_total_costs(batch: Batch) -> pd.Series:
    costs, column = batch.applications["total_cost"], find_amount_column(batch.schema)
    return costs.fillna(batch.extra_numbers[column.key]) if column else costs


def _round_to_hundredths(values: pd.Series) -> IntArray:
    """Return the bit patterns of the rounded `values`, with -1 in place of a missing value."""
    return np.asarray(np.nan_to_num(values.to_numpy(float), nan=-1).round(2).view(np.int64))


def combine_hashes(*columns: IntArray) -> IntArray:
    combined = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        combined = (combined ^ column) * _MULTIPLIER
        combined ^= combined >> 29
    return combined
