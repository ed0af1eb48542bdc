"""How much of an application's text is repetition, and the text without it.

New models read `deduplicate_chunk(chunk)`. The padding check reads the same measures.
"""

from itertools import groupby

import numpy as np

from triage_model.array_types import BoolArray, IntArray
from triage_model.data.batch import concatenate_ranges
from triage_model.data.schema import TextRole
from triage_model.explanation.types import Span
from triage_model.text.repeats import mask_repeated_words
from triage_model.text.repetition_counts import Repetition
from triage_model.text.tokenization import (
    AnalyzedChunk,
    TokenizedChunk,
    analyze_single_chunk,
    to_indicator_matrix,
)
from triage_model.text.vocabulary import Lexicon
from triage_model.text.words import is_content_stem, iter_stem_spans

_MIN_COPIED_WORD_FRACTION = 0.8


def measure_repetition(chunk: AnalyzedChunk) -> Repetition:
    """Return the counts of the text as it was written, even if `chunk` is deduplicated."""
    return chunk.repetition or measure_repetition(deduplicate_chunk(chunk))


def deduplicate_chunk(chunk: AnalyzedChunk) -> AnalyzedChunk:
    """Return `chunk` without its repeated tokens. The result is cached, and is a fixed point."""
    return chunk if chunk.repetition else chunk.compute_cached(_remove_repeats)


def deduplicate_tokens(tokenized_chunk: TokenizedChunk) -> TokenizedChunk:
    """Like `deduplicate_chunk`, in the compact form that a training run keeps."""
    chunk = deduplicate_chunk(AnalyzedChunk(tokenized_chunk))
    return TokenizedChunk(chunk.batch, chunk.lexicon, chunk.tokens, chunk.repetition)


def find_repeated_spans(chunk: AnalyzedChunk) -> tuple[Span, ...]:
    """Return the repeated passages of a one-row chunk."""
    # Tokenized again if `chunk` is deduplicated, since the spans index the text as written.
    source = analyze_single_chunk(chunk.batch) if chunk.repetition else chunk
    masks = mask_repeated_words(source)
    return tuple(span for field in masks for span in _find_spans(source, field, masks[field]))


def find_echo_spans(chunk: AnalyzedChunk, field: str) -> tuple[Span, ...]:
    """Return the passages of a one-row chunk's essay whose words the summary or cart has."""
    summary = chunk.join_roles(TextRole.SUMMARY)
    source_ids = np.append(summary.content_stems.values, chunk["cart"].content_stems.values)
    source_stems = {chunk.lexicon.stems[stem_id] for stem_id in source_ids.tolist()}
    mask = [stem in source_stems for stem, _, _ in _list_content_spans(chunk, field)]
    return _find_spans(chunk, field, np.array(mask, bool))


def _list_content_spans(chunk: AnalyzedChunk, field: str) -> list[tuple[str, int, int]]:
    spans = iter_stem_spans(chunk[field].raw_texts[0].as_py())
    return [span for span in spans if is_content_stem(span[0])]


def _find_spans(chunk: AnalyzedChunk, field: str, mask: BoolArray) -> tuple[Span, ...]:
    """Return one span for each run of content words in `mask`."""
    if not mask.any():
        return ()
    words = zip(mask.tolist(), _list_content_spans(chunk, field), strict=True)
    runs = (list(run) for is_masked, run in groupby(words, lambda word: word[0]) if is_masked)
    return tuple(Span(field, run[0][1][1], run[-1][1][2]) for run in runs)


def _remove_repeats(chunk: AnalyzedChunk) -> AnalyzedChunk:
    masks = mask_repeated_words(chunk)
    tokens = dict(chunk.tokens)
    word_counts, repeated_counts = {}, {}
    for field, mask in masks.items():
        words = chunk[field].content_stems
        word_counts[field] = words.lengths
        repeated_counts[field] = words.filter_values(mask).lengths
        if mask.any():
            is_removed = _mask_repeated_tokens(chunk, field, mask, repeated_counts[field] > 0)
            tokens[field] = tokens[field].filter_values(~is_removed)

    source_stems = to_indicator_matrix(
        chunk.join_roles(TextRole.SUMMARY).content_indicators + chunk["cart"].content_indicators
    )
    result = chunk.copy_with_tokens(tokens)
    echo_counts, original_counts = {}, {}
    for field in chunk.schema.essay_keys:
        echo_counts[field] = source_stems.multiply(chunk[field].content_counts).sum(axis=1)
        stems = result[field].content_indicators
        original_counts[field] = np.diff(stems.indptr) - np.diff(
            stems.multiply(source_stems).indptr
        )
    copied_fractions = np.zeros(len(chunk))
    if not chunk.schema.has_default_questions:
        for field in (essay_keys := chunk.schema.essay_keys):
            is_copied = repeated_counts[field] > _MIN_COPIED_WORD_FRACTION * word_counts[field]
            copied_fractions += is_copied / len(essay_keys)
    result.repetition = Repetition(
        word_counts, repeated_counts, echo_counts, original_counts, copied_fractions
    )
    return result


def _mask_repeated_tokens(
    chunk: AnalyzedChunk, field: str, word_mask: BoolArray, has_repeats: BoolArray
) -> BoolArray:
    """Return a mask of the tokens that hold a repeated word, and of the stop words that lead to it.

    The stop words at the end of a text go with the last content word.
    """
    tokens, words = chunk.tokens[field], chunk[field].content_stems
    rows = np.flatnonzero(has_repeats)
    indices = concatenate_ranges(tokens.offsets[rows], tokens.lengths[rows])
    word_mask = word_mask[concatenate_ranges(words.offsets[rows], words.lengths[rows])]
    counts = chunk.lexicon.compute_cached(_count_content_words).take(tokens.values[indices])
    last_words = np.repeat(np.cumsum(words.lengths[rows]) - 1, tokens.lengths[rows])
    token_words = np.minimum(np.cumsum(counts) - np.minimum(counts, 1), last_words)
    mask = np.zeros(len(tokens.values), bool)
    mask[indices] = word_mask[token_words]
    return mask


def _count_content_words(lexicon: Lexicon) -> IntArray:
    stems = lexicon.stem_ids_by_token
    return stems.filter_values(lexicon.is_content.take(stems.values)).lengths
