"""Detection of the words of an application that repeat its other words.

It works on content stems, so case, punctuation, inflection and stop words between the copies hide
nothing. Model files do not store these constants: changing one changes their scores.
"""

import numpy as np

from triage_model.array_types import BoolArray, IntArray
from triage_model.data.batch import concatenate_ranges
from triage_model.data.schema import CART_KEY, TextRole
from triage_model.text.tokenization import AnalyzedChunk, TokenizedField

# The cart keeps every passage. Of two other fields of equal length, the first keeps a shared one.
_ROLE_PRECEDENCE = (TextRole.REQUEST, TextRole.BACKGROUND, TextRole.SUMMARY, TextRole.TITLE)
_NGRAM_LENGTH = 6
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
# Teachers name their items in several fields, so one field repeats another only from this many
# shared n-grams. A cart, summary or title that has fewer is repeated if all of it is.
_MIN_COPIED_NGRAMS = 7
_MIN_COPIED_ESSAY_NGRAMS = 11
# Other forms have short essay questions too. An answer that equals another is a copy from this
# length, which spares "Not applicable".
_MIN_COPIED_ANSWER_WORDS = 3
# A loop is a passage of at most this many words, written back to back. It is a list, not prose.
_MAX_LOOP_PERIOD = 20
# A loop of very few words must also have this many that equal the word one period earlier.
_MIN_LOOP_MATCHES = 4
# Shuffled or varied copies: (window length, minimum number of words in it that occurred before).
_RECURRENCE_WINDOWS = ((18, 18), (32, 29), (64, 54))
_MAX_RECURRENCE_DISTANCE = 200
# An essay is stuffed with a source (the cart or summary) if it has `_MIN_STUFFED_STEM_FRACTION` of
# the source's stems at least `_MIN_STUFFED_COUNT` times each.
_MIN_STUFFED_STEMS = 4
_MIN_STUFFED_COUNT = 4
_MIN_STUFFED_STEM_FRACTION = 0.8
_MIN_STUFFED_WORD_FRACTION = 0.15
_MIN_KEYWORD_LIST_LENGTH = 20
_MIN_PROSE_STOP_WORD_FRACTION = 0.15


def mask_repeated_words(chunk: AnalyzedChunk) -> dict[str, BoolArray]:
    """Return a mask over `content_stems.values` of each written field."""
    sequence = _WordSequence(chunk)
    mask = _mask_repeated_ngrams(sequence) | _mask_loops(sequence) | _mask_recurring_words(sequence)
    if not chunk.schema.has_default_questions:
        mask |= _mask_copied_answers(sequence)
    masks = sequence.split_by_field(mask)
    is_prose = _mask_prose_rows(chunk)
    for field in chunk.schema.essay_keys:
        masks[field][_find_keyword_lists(chunk, field, is_prose)] = True
        for source in (chunk.join_roles(TextRole.SUMMARY), chunk[CART_KEY]):
            masks[field][_find_stuffed_words(chunk, field, source)] = True
    return masks


class _WordSequence:
    """The content stems of each row in turn: its cart, then its written fields, shortest first.

    The first copy of a passage is kept, so a field loses pasted text and its source stays whole.
    """

    def __init__(self, chunk: AnalyzedChunk) -> None:
        self.schema = chunk.schema
        # Sorted, so that the order of the file's columns changes nothing.
        question_keys = (
            key for role in _ROLE_PRECEDENCE for key in sorted(chunk.schema.get_keys(role))
        )
        self.keys = (CART_KEY, *question_keys)
        fields = [chunk[field].content_stems for field in self.keys]
        self._field_offsets = np.cumsum([0, *(len(field.values) for field in fields)])
        lengths = np.column_stack([field.lengths for field in fields])
        starts = np.column_stack([field.offsets[:-1] for field in fields])
        order = np.argsort(lengths * (np.arange(len(fields)) > 0), axis=1, kind="stable")
        self.text_lengths = np.take_along_axis(lengths, order, axis=1).ravel()
        text_starts = np.take_along_axis(starts + self._field_offsets[:-1], order, axis=1).ravel()
        self._field_indices = order.ravel()
        self._source_indices = concatenate_ranges(text_starts, self.text_lengths)
        self.stems = np.concatenate([field.values for field in fields]).take(self._source_indices)
        # One id for each field of each row.
        self.text_ids = np.repeat(np.arange(lengths.size, dtype=np.int32), self.text_lengths)
        self.rows = self.text_ids // len(fields)

    def mask_texts(self, text_ids: IntArray, fields: tuple[str, ...]) -> BoolArray:
        """Return whether each of `text_ids` is one of `fields`."""
        is_selected = np.array([field in fields for field in self.keys])
        return is_selected.take(self._field_indices).take(text_ids)

    def split_by_field(self, mask: BoolArray) -> dict[str, BoolArray]:
        source_mask = np.zeros_like(mask)
        source_mask[self._source_indices[mask]] = True
        masks = np.split(source_mask, self._field_offsets[1:-1])
        return dict(zip(self.keys[1:], masks[1:], strict=True))

    def find_recurrences(self, length: int) -> tuple[IntArray, IntArray]:
        """Return the start of each n-gram that its row already had, and of the previous copy."""
        count = max(len(self.stems) - length + 1, 0)
        stems, keys = self.stems.astype(np.uint64), self.rows[:count].astype(np.uint64)
        keys *= _HASH_MULTIPLIER
        for offset in range(length):
            keys ^= stems[offset : offset + count]
            keys *= _HASH_MULTIPLIER
        # The low bits hold the position, so one sort of integers does the work of a stable argsort.
        position_mask = np.uint64(2 ** count.bit_length() - 1)
        keys &= ~position_mask
        keys |= np.arange(count, dtype=np.uint64)
        if length > 1:
            keys = keys[self.text_ids[:count] == self.text_ids[length - 1 :]]
        keys.sort()
        indices = np.flatnonzero(keys[1:] ^ keys[:-1] <= position_mask)
        later, earlier = ((keys[i] & position_mask).view(np.int64) for i in (indices + 1, indices))
        # A hash collision with another row must not make a score depend on the batch.
        indices = np.flatnonzero(self.rows.take(later) == self.rows.take(earlier))
        return later.take(indices), earlier.take(indices)

    def filter_windows(self, starts: IntArray, length: int) -> IntArray:
        """Return the `starts` of the windows of `length` words that lie within one text."""
        return starts.compress(self.text_ids[starts] == self.text_ids[starts + length - 1])

    def mask_windows(self, starts: IntArray, length: int) -> BoolArray:
        mask = np.zeros(len(self.stems), bool)
        for offset in range(length):
            mask[starts + offset] = True
        return mask


def _mask_repeated_ngrams(sequence: _WordSequence) -> BoolArray:
    schema = sequence.schema
    later, earlier = sequence.find_recurrences(_NGRAM_LENGTH)
    is_same_text = sequence.text_ids[later] == sequence.text_ids[earlier]
    source_ids = sequence.text_ids[earlier]
    copied_counts = np.bincount(source_ids, ~is_same_text)[source_ids]
    ngram_counts = sequence.text_lengths[source_ids] - _NGRAM_LENGTH + 1
    min_counts = np.where(
        sequence.mask_texts(source_ids, schema.essay_keys),
        _MIN_COPIED_ESSAY_NGRAMS,
        np.minimum(ngram_counts, _MIN_COPIED_NGRAMS),
    )
    if not schema.has_default_questions:
        min_counts = np.minimum(min_counts, ngram_counts)
    is_repeat = is_same_text | (copied_counts >= min_counts)
    # A summary is meant to list the cart.
    is_repeat &= ~(
        sequence.mask_texts(source_ids, ("cart",))
        & sequence.mask_texts(sequence.text_ids[later], schema.get_keys(TextRole.SUMMARY))
    )
    return sequence.mask_windows(later[is_repeat], _NGRAM_LENGTH)


def _mask_copied_answers(sequence: _WordSequence) -> BoolArray:
    """Mask each answer that has the same words as an earlier answer of its row."""
    # Mixed and squared, so that the sum is not linear in the stem ids.
    word_hashes = (sequence.stems.astype(np.uint64) + np.uint64(1)) * _HASH_MULTIPLIER
    word_hashes = (word_hashes ^ word_hashes >> np.uint64(29)) ** np.uint64(2)
    totals = np.append(np.uint64(0), np.cumsum(word_hashes))
    hashes = np.diff(totals[np.append(0, np.cumsum(sequence.text_lengths))])
    hashes = hashes.reshape(-1, len(sequence.keys))
    is_copy = np.zeros(hashes.shape, bool)
    for index in range(2, len(sequence.keys)):  # Text 0 is the cart.
        is_copy[:, index] = (hashes[:, 1:index] == hashes[:, index, None]).any(axis=1)
    is_long = sequence.text_lengths >= _MIN_COPIED_ANSWER_WORDS
    return (is_copy.ravel() & is_long).take(sequence.text_ids)


def _mask_loops(sequence: _WordSequence) -> BoolArray:
    """Mask a short passage that is written back to back. One copy stays if it is the whole text."""
    # Marked by their ends, because listing overlapping loops' words can take gigabytes.
    depth_changes = np.zeros(len(sequence.stems) + 1, np.int32)
    for period in range(1, _MAX_LOOP_PERIOD + 1):
        match_count = max(period, _MIN_LOOP_MATCHES)
        is_match = sequence.stems[period:] == sequence.stems[:-period]
        starts: IntArray = np.flatnonzero(is_match[match_count - 1 :] & is_match[: 1 - match_count])
        for offset in range(1, match_count - 1):
            starts = starts[is_match[starts + offset]]
        length = period + match_count
        starts = sequence.filter_windows(starts, length)
        text_ids = sequence.text_ids[starts]
        is_whole_text = np.bincount(text_ids)[text_ids] > sequence.text_lengths[text_ids] - length
        skipped = np.where(is_whole_text, period, 0)
        np.add.at(depth_changes, starts + skipped, 1)
        np.add.at(depth_changes, starts + length, -1)
    return np.cumsum(depth_changes[:-1]) > 0


def _mask_recurring_words(sequence: _WordSequence) -> BoolArray:
    later, earlier = sequence.find_recurrences(1)
    is_recurring = np.zeros(len(sequence.stems), bool)
    # Naming the cart's items in one's own order is what an essay is for.
    is_from_cart = sequence.mask_texts(sequence.text_ids[earlier], ("cart",))
    is_recurring[later] = (later - earlier <= _MAX_RECURRENCE_DISTANCE) & ~is_from_cart
    mask = np.zeros_like(is_recurring)
    totals = np.zeros(len(mask) + 1, np.int32)
    np.cumsum(is_recurring, out=totals[1:])
    for length, min_count in _RECURRENCE_WINDOWS:
        starts = np.flatnonzero(totals[length:] - totals[:-length] >= min_count)
        mask |= sequence.mask_windows(sequence.filter_windows(starts, length), length)
    return mask & is_recurring


def _find_stuffed_words(chunk: AnalyzedChunk, field: str, source: TokenizedField) -> IntArray:
    """Return the indices of the words of `source` in each essay that is stuffed with them."""
    words, source_stems = chunk[field].content_stems, source.content_indicators
    counts = source_stems.multiply(chunk[field].content_counts)
    stem_counts = np.diff(source_stems.indptr)
    frequent_counts = np.diff(
        np.searchsorted(np.flatnonzero(counts.data >= _MIN_STUFFED_COUNT), counts.indptr)
    )
    rows = np.flatnonzero(
        (stem_counts >= _MIN_STUFFED_STEMS)
        & (frequent_counts >= _MIN_STUFFED_STEM_FRACTION * stem_counts)
        & (counts.sum(axis=1) >= _MIN_STUFFED_WORD_FRACTION * words.lengths)
    )
    if not len(rows):
        return rows
    indices = concatenate_ranges(words.offsets[rows], words.lengths[rows])
    stuffed: IntArray = indices[source_stems[words.find_rows(indices), words.values[indices]] > 0]
    return stuffed


def _mask_prose_rows(chunk: AnalyzedChunk) -> BoolArray:
    """Text from which stop words were removed is not prose, and all of it looks like a list."""
    essays = [chunk[field] for field in chunk.schema.essay_keys]
    word_counts = sum(essay.stems.lengths for essay in essays)
    content_counts = sum(essay.content_stems.lengths for essay in essays)
    return np.asarray(content_counts < (1 - _MIN_PROSE_STOP_WORD_FRACTION) * word_counts)


def _find_keyword_lists(chunk: AnalyzedChunk, field: str, is_prose: BoolArray) -> IntArray:
    """Return the indices of the content words in long runs without a stop word."""
    stems = chunk[field].stems
    is_content = chunk.lexicon.is_content.take(stems.values)
    is_run_start = ~stems.has_predecessor
    is_run_start[1:] |= ~is_content[:-1]
    # `run_starts` and `run_lengths` count content words only.
    run_starts = np.flatnonzero(is_run_start.take(np.flatnonzero(is_content)))
    run_lengths = np.diff(run_starts, append=len(chunk[field].content_stems.values))
    runs = np.flatnonzero(run_lengths >= _MIN_KEYWORD_LIST_LENGTH)
    runs = runs[is_prose[chunk[field].content_stems.find_rows(run_starts[runs])]]
    return concatenate_ranges(run_starts[runs], run_lengths[runs])
