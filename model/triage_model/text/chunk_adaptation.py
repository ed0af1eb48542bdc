"""Reading a tokenised chunk under the questions of a model's form."""

import numpy as np

from triage_model.array_types import IntArray
from triage_model.data.adaptation import adapt_batch
from triage_model.data.schema import CART_KEY, FormSchema
from triage_model.text.repetition_counts import Repetition
from triage_model.text.tokenization import CART_LINES_FIELD, AnalyzedChunk, TokenizedChunk


def adapt_chunk(chunk: AnalyzedChunk, target: FormSchema) -> AnalyzedChunk:
    """Like `adapt_batch`. Tokens are joined, so repeats are found per question as it was asked."""
    if chunk.schema.layout == target.layout:
        return chunk
    return chunk.compute_cached(_join_questions, target)


def _join_questions(chunk: AnalyzedChunk, target: FormSchema) -> AnalyzedChunk:
    batch = adapt_batch(chunk.batch, target)
    source_keys = {key: batch.schema.get_source_keys(key) for key in batch.schema.question_keys}
    tokens = {key: chunk.join_tokens(keys) for key, keys in source_keys.items()}
    tokens |= {key: chunk.tokens[key] for key in (CART_KEY, CART_LINES_FIELD)}

    def sum_counts(counts: dict[str, IntArray]) -> dict[str, IntArray]:
        zeros = np.zeros(len(chunk), np.int64)
        return {
            key: sum((counts.get(source_key, zeros) for source_key in keys), zeros)
            for key, keys in source_keys.items()
        }

    repetition = None
    if counts := chunk.repetition:
        repetition = Repetition(
            sum_counts(counts.word_counts),
            sum_counts(counts.repeated_counts),
            sum_counts(counts.echo_counts),
            sum_counts(counts.original_counts),
            counts.copied_essay_fractions,
        )
    tokenized_chunk = TokenizedChunk(batch, chunk.lexicon, tokens, repetition)
    return AnalyzedChunk(tokenized_chunk, chunk.is_training)
