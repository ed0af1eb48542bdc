"""Full-text search of a batch.

An inverted index resolves most cells without scanning them. Cells are scanned if the index is not
built yet, or if they contain every word of a phrase. Cell masks have shape (fields, rows).
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from triage_app.core.form_fields import list_other_columns
from triage_app.core.queue.search_terms import WHITESPACE_PATTERN, parse_search_terms
from triage_model.array_types import BoolArray, IntArray
from triage_model.data.batch import CATEGORY_COLUMNS, Batch, concatenate_ranges
from triage_model.parallel.execution import map_in_threads
from triage_model.progress import Progress

BLOCK_CELLS = 2**16  # a cell's index in its block must fit 16 bits
# Beyond this many hits per row, as in a search for "e", scanning the remaining rows is faster.
MAX_HITS_PER_ROW = 6
WORDS_PER_GROUP = 64
_SPACE = pa.scalar(" ", pa.large_string())


class TextSearch:
    """Searches the text and the displayed columns of one batch, with or without an index."""

    def __init__(self, batch: Batch) -> None:
        self._batch = batch
        keys = (*batch.schema.text_keys, "id", *CATEGORY_COLUMNS)
        other_keys = (column.key for column in list_other_columns(batch.schema))
        self._keys = list(dict.fromkeys((*keys, *other_keys)))
        self._block_rows = BLOCK_CELLS // len(self._keys)
        self._index: _InvertedIndex | None = None
        self._last_key_and_result: tuple[object, BoolArray] = ("", []), np.ones(len(batch), bool)

    def build_index(self, progress: Progress) -> None:
        self._index = self._index or _InvertedIndex(self._split_into_blocks(), progress)

    def find_matching_rows(
        self, query: str, notes_by_row: Mapping[int, str], progress: Progress
    ) -> BoolArray:
        """Return a mask of rows that have each search term in their text or their note.

        The mask is cached, so do not modify it.
        """
        terms = parse_search_terms(query)
        note_matches = _match_notes(terms, notes_by_row)
        key = query, [rows.tobytes() for rows in note_matches]
        cached_key, is_match = self._last_key_and_result
        if key != cached_key:
            is_match = np.ones(len(self._batch), bool)
            pending_scans = []
            for words, note_rows in zip(terms, note_matches, strict=True):
                is_confirmed = np.zeros_like(is_match)
                is_confirmed[note_rows] = True
                candidate_cells = np.ones((len(self._keys), len(is_match)), bool)
                for hits, possible in map(self._index.look_up_word, words) if self._index else ():
                    candidate_cells &= possible
                    if len(words) == 1:
                        is_confirmed |= hits.any(axis=0)
                is_match &= is_confirmed | candidate_cells.any(axis=0)
                pending_scans.append(
                    (WHITESPACE_PATTERN.join(words), is_confirmed, candidate_cells)
                )
            for pattern, is_confirmed, candidate_cells in pending_scans:
                is_match &= is_confirmed | self._scan_cells(
                    pattern, candidate_cells & is_match & ~is_confirmed, progress
                )
            self._last_key_and_result = key, is_match
        return is_match

    def _scan_cells(self, pattern: str, cell_mask: BoolArray, progress: Progress) -> BoolArray:
        """Return a mask of rows where `pattern` matches a cell in `cell_mask`."""

        def scan_block(task: tuple[pa.Table, BoolArray]) -> BoolArray:
            block, block_mask = task
            is_match = np.zeros(len(block), bool)
            for column, field_mask in zip(block.columns, block_mask, strict=True):
                remaining = field_mask & ~is_match
                if remaining.mean() > 0.7:  # filtering would cost more than it saves
                    is_match |= _match_pattern(column, pattern)
                elif remaining.any():
                    is_match[remaining] = _match_pattern(column.filter(remaining), pattern)
            return is_match

        if not cell_mask.any():
            return np.zeros(len(self._batch), bool)
        block_masks = np.hsplit(
            cell_mask, range(self._block_rows, len(self._batch), self._block_rows)
        )
        tasks = list(zip(self._split_into_blocks(), block_masks, strict=True))
        return np.concatenate(map_in_threads(scan_block, tasks, progress, "Searching"))

    def _split_into_blocks(self) -> list[pa.Table]:
        table = pa.table({key: self._batch.applications[key] for key in self._keys})
        texts = pa.table(
            [column.cast(pa.large_string()).fill_null("") for column in table.columns], self._keys
        )
        starts = range(0, len(texts), self._block_rows)
        return [texts.slice(start, self._block_rows) for start in starts]


class _Postings(NamedTuple):
    """One block's postings: word `n` occurs in `cell_indices[offsets[n] : offsets[n + 1]]`."""

    row_count: int
    offsets: IntArray
    cell_indices: IntArray


class _InvertedIndex:
    """Maps each whitespace-delimited word to its cells. A query word matches as a substring."""

    def __init__(self, blocks: list[pa.Table], progress: Progress) -> None:
        self._field_count = blocks[0].num_columns
        words = []
        self._postings = []
        for block_index, block in enumerate(blocks):
            progress.report_stage("Indexing the text", block_index / len(blocks))
            block_words, postings = _index_block(block)
            words.append(block_words)
            self._postings.append(postings)
        encoded = pa.chunked_array(words).dictionary_encode()
        self._word_ids_by_block = [chunk.indices.to_numpy() for chunk in encoded.chunks]
        self._words = encoded.chunks[-1].dictionary
        # Matching has a per-string overhead, so words are first matched in joined groups.
        ends = np.append(np.arange(0, len(self._words), WORDS_PER_GROUP), len(self._words))
        self._word_groups = pc.binary_join(pa.LargeListArray.from_arrays(ends, self._words), _SPACE)

    def look_up_word(self, word: str) -> tuple[BoolArray, BoolArray]:
        """Return masks of the cells that certainly contain `word`, and of those that may."""
        is_matching_word = np.repeat(_match_pattern(self._word_groups, word), WORDS_PER_GROUP)[
            : len(self._words)
        ]
        is_matching_word[is_matching_word] = _match_pattern(
            self._words.filter(is_matching_word), word
        )
        confirmed, possible = [], []
        for word_ids, (row_count, offsets, cells) in zip(
            self._word_ids_by_block, self._postings, strict=True
        ):
            entries = np.flatnonzero(is_matching_word.take(word_ids))
            starts, lengths = offsets[entries], offsets[entries + 1] - offsets[entries]
            is_within_limit = np.cumsum(lengths) <= MAX_HITS_PER_ROW * row_count
            hits = np.zeros((self._field_count, row_count), bool)
            hits.ravel()[
                cells.take(concatenate_ranges(starts[is_within_limit], lengths[is_within_limit]))
            ] = True
            confirmed.append(hits)
            possible.append(hits | (not is_within_limit.all()))
        return np.hstack(confirmed), np.hstack(possible)


def _index_block(block: pa.Table) -> tuple[pa.Array, _Postings]:
    """Return a block's distinct words and their postings."""
    text = pa.concat_arrays([chunk for column in block.columns for chunk in column.chunks])
    words_by_cell = pc.ascii_split_whitespace(pc.ascii_lower(text))
    encoded = words_by_cell.flatten().dictionary_encode()
    pairs = encoded.indices.to_numpy().astype(np.int64) << 16
    pairs |= pc.list_parent_indices(words_by_cell).to_numpy()
    pairs.sort()
    pairs = pairs[np.append(True, pairs[1:] != pairs[:-1])]
    offsets = np.searchsorted(pairs, np.arange(len(encoded.dictionary) + 1) << 16)
    return encoded.dictionary, _Postings(
        len(block), offsets.astype(np.int32), pairs.astype(np.uint16)
    )


def _match_notes(terms: list[list[str]], notes_by_row: Mapping[int, str]) -> list[IntArray]:
    """Return, for each term, the rows whose note contains it. Notes are not indexed."""
    rows = np.fromiter(notes_by_row, np.int64)
    notes = pa.array(notes_by_row.values(), pa.large_string())
    return [rows[_match_pattern(notes, WHITESPACE_PATTERN.join(words))] for words in terms]


def _match_pattern(cells: pa.Array | pa.ChunkedArray, pattern: str) -> BoolArray:
    return np.array(pc.match_substring_regex(cells, pattern, ignore_case=True), bool)
