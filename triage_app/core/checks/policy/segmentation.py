"""Splitting texts into the segments that the classifier scores."""

from dataclasses import dataclass

import numpy as np

from triage_app.core.checks.policy.token_features import TokenClasses, classify_tokens
from triage_model.array_types import BoolArray, IntArray
from triage_model.data.batch import concatenate_ranges
from triage_model.text.ragged import RaggedArray
from triage_model.text.vocabulary import Lexicon

# These three count content tokens, so a window covers as much with or without stop words.
MAX_SENTENCE_LENGTH = 20
WINDOW_LENGTH = 9
WINDOW_STRIDE = 3
# After more than this many lower-case, unpunctuated tokens, a capital letter starts a sentence.
_MIN_UNPUNCTUATED_RUN = 25


@dataclass(frozen=True)
class Segments:
    """Segment `n` has the token ids `tokens[n]`, from `starts[n]` in the texts' `values`."""

    tokens: RaggedArray
    starts: IntArray
    is_window: BoolArray


def split_segments(texts: RaggedArray, lexicon: Lexicon) -> Segments:
    """Sentences, with each one over `MAX_SENTENCE_LENGTH` replaced by overlapping windows."""
    classes = lexicon.compute_cached(classify_tokens)
    boundaries = _find_sentence_boundaries(texts, classes)
    content_indices = np.flatnonzero(classes.is_content.take(texts.values))
    content_offsets = np.searchsorted(content_indices, boundaries)
    content_counts = np.diff(content_offsets)
    short_sentences = np.flatnonzero(content_counts <= MAX_SENTENCE_LENGTH)
    long_sentences = np.flatnonzero(content_counts > MAX_SENTENCE_LENGTH)

    max_shifts = content_counts[long_sentences] - WINDOW_LENGTH
    window_counts = -(-max_shifts // WINDOW_STRIDE) + 1
    sentences = np.repeat(long_sentences, window_counts)
    max_shifts = np.repeat(max_shifts, window_counts)
    window_indices = concatenate_ranges(np.zeros_like(window_counts), window_counts)
    shifts = np.minimum(window_indices * WINDOW_STRIDE, max_shifts)
    first_content = content_offsets[sentences] + shifts
    # A window includes the stop words before its first content token.
    starts = np.where(shifts == 0, boundaries[sentences], content_indices[first_content - 1] + 1)
    ends = content_indices[first_content + WINDOW_LENGTH - 1] + 1
    ends = np.where(shifts == max_shifts, boundaries[sentences + 1], ends)

    starts = np.concatenate([boundaries[short_sentences], starts])
    lengths = np.concatenate([boundaries[short_sentences + 1], ends]) - starts
    token_ids = texts.values[concatenate_ranges(starts, lengths)]
    is_window = np.arange(len(starts)) >= len(short_sentences)
    return Segments(RaggedArray(np.append(0, np.cumsum(lengths)), token_ids), starts, is_window)


def select_segments(segments: RaggedArray, indices: IntArray) -> RaggedArray:
    """Return the segments at `indices`, in that order."""
    return RaggedArray(np.arange(len(indices) + 1), indices).expand_values(segments)


def _find_sentence_boundaries(texts: RaggedArray, classes: TokenClasses) -> IntArray:
    """Ascending indices into `texts.values`, including 0 and its length."""
    is_boundary = np.zeros(len(texts.values) + 1, bool)
    is_boundary[1:] = classes.is_sentence_end.take(texts.values)
    is_boundary[texts.offsets] = True
    is_in_run = classes.is_lowercase_word.take(texts.values) & texts.has_predecessor
    run_ends = np.flatnonzero(~is_in_run)
    long_run_ends = run_ends[np.diff(run_ends, prepend=0) > _MIN_UNPUNCTUATED_RUN]
    is_boundary[long_run_ends[classes.is_capitalised[texts.values[long_run_ends]]]] = True
    return np.flatnonzero(is_boundary)
