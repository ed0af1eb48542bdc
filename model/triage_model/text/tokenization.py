"""Whitespace tokenisation of a batch, in chunks of rows that share a lexicon."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from triage_model.array_types import BoolArray
from triage_model.data.batch import Batch, to_arrow_array
from triage_model.data.schema import FormSchema, TextRole
from triage_model.parallel.execution import map_in_threads
from triage_model.progress import NULL_PROGRESS, Progress
from triage_model.text.ragged import RaggedArray
from triage_model.text.splitting import split_at_whitespace
from triage_model.text.vocabulary import Lexicon

if TYPE_CHECKING:
    from triage_model.text.repetition_counts import Repetition

T = TypeVar("T")
CHUNK_ROWS = 2500
# Rows per lexicon when scoring. This bounds memory and repeats little work.
BLOCK_ROWS = 50_000
# A pseudo-field with one text per cart line.
CART_LINES_FIELD = "lines"


class TokenizedField:
    """One text field of a chunk, in the forms that features need."""

    def __init__(self, raw_texts: pa.Array, tokens: RaggedArray, lexicon: Lexicon) -> None:
        self.raw_texts = raw_texts
        self.tokens = tokens
        self.stems = tokens.expand_values(lexicon.stem_ids_by_token)
        self.content_stems = self.stems.filter_values(lexicon.is_content.take(self.stems.values))
        self.content_counts = self.content_stems.to_csr_counts(len(lexicon.stems))
        self.content_indicators = to_indicator_matrix(self.content_counts)
        self._lexicon = lexicon
        self._subset_cache: dict[object, csr_array] = {}

    def select_content_stems(self, stem_filter: Callable[[Lexicon], BoolArray]) -> csr_array:
        """Return `content_indicators` restricted to the stems that `stem_filter` selects."""
        if stem_filter not in self._subset_cache:
            stems = RaggedArray(self.content_indicators.indptr, self.content_indicators.indices)
            selected = stems.filter_values(
                self._lexicon.compute_cached(stem_filter).take(stems.values)
            )
            self._subset_cache[stem_filter] = selected.to_occurrence_matrix(
                len(self._lexicon.stems)
            )
        return self._subset_cache[stem_filter]


@dataclass(frozen=True)
class TokenizedChunk:
    """A chunk's rows and token ids by field. Compact enough to keep for a whole training set.

    `repetition` is set once repeated tokens have been removed, and counts them.
    """

    batch: Batch
    lexicon: Lexicon
    tokens: dict[str, RaggedArray]
    repetition: "Repetition | None" = None


class AnalyzedChunk:
    """The input of feature extractors. `chunk[field]` computes and caches a `TokenizedField`."""

    def __init__(self, tokenized_chunk: TokenizedChunk, is_training: bool = False) -> None:
        self.batch = tokenized_chunk.batch
        self.schema: FormSchema = self.batch.schema
        self.lexicon = tokenized_chunk.lexicon
        self.is_training = is_training
        self.tokens = tokenized_chunk.tokens
        self.repetition = tokenized_chunk.repetition
        self._fields: dict[str, TokenizedField] = {}
        self._cache: dict[Hashable, Any] = {}

    def __len__(self) -> int:
        return len(self.batch)

    def __getitem__(self, field: str) -> TokenizedField:
        if field not in self._fields:
            self._fields[field] = TokenizedField(
                _get_raw_texts(self.batch, field), self.tokens[field], self.lexicon
            )
        return self._fields[field]

    def join_roles(self, *roles: TextRole) -> TokenizedField:
        """Return the questions that have one of `roles` as one field, which may be empty."""
        return self.join_fields(self.schema.get_keys(*roles))

    def join_fields(self, keys: tuple[str, ...]) -> TokenizedField:
        return self[keys[0]] if len(keys) == 1 else self.compute_cached(_join_fields, keys)

    def join_tokens(self, keys: Sequence[str]) -> RaggedArray:
        """Return each row's tokens of the fields `keys`, in that order."""
        if not keys:
            return RaggedArray(np.zeros(len(self) + 1, np.int64), np.zeros(0, np.int32))
        return RaggedArray.concatenate_rowwise([self.tokens[key] for key in keys])

    def compute_cached(self, function: Callable[..., T], *arguments: Hashable) -> T:
        """Return `function(self, *arguments)`, computed once for this chunk."""
        if (key := (function, *arguments)) not in self._cache:
            self._cache[key] = function(self, *arguments)
        result: T = self._cache[key]
        return result

    def copy_with_tokens(self, tokens: dict[str, RaggedArray]) -> "AnalyzedChunk":
        """Return a chunk of `tokens` that shares the analysis of each unchanged field."""
        chunk = AnalyzedChunk(TokenizedChunk(self.batch, self.lexicon, tokens), self.is_training)
        chunk._fields = {
            name: field for name, field in self._fields.items() if field.tokens is tokens[name]
        }
        return chunk


def to_indicator_matrix(counts: csr_array) -> csr_array:
    """Return `counts` with every stored entry replaced by 1."""
    ones = np.ones(counts.nnz, np.float32)
    return csr_array((ones, counts.indices, counts.indptr), shape=counts.shape)


def tokenize_batch(
    batch: Batch, progress: Progress = NULL_PROGRESS, chunk_rows: int | None = None
) -> list[TokenizedChunk]:
    """Split `batch` into consecutive chunks that share one lexicon.

    `chunk_rows` defaults to `CHUNK_ROWS`.
    """
    parts = list(batch.iter_chunks(chunk_rows or CHUNK_ROWS))
    encoded = map_in_threads(
        _encode_tokens, parts, progress.create_subrange(0, 0.7), "Reading the essays"
    )
    distinct = pa.concat_arrays([dictionary for dictionary, _ in encoded]).dictionary_encode()
    lexicon = Lexicon(distinct.dictionary.to_pylist())
    progress.report_stage("Reading the essays", 1)

    chunks, global_ids, start = [], distinct.indices.to_numpy(), 0
    for part, (dictionary, fields) in zip(parts, encoded, strict=True):
        token_ids = global_ids[start : start + len(dictionary)]
        start += len(dictionary)
        for tokens in fields.values():
            token_ids.take(tokens.values, out=tokens.values)
        chunks.append(TokenizedChunk(part, lexicon, fields))
    return chunks


def analyze_single_chunk(batch: Batch) -> AnalyzedChunk:
    """Tokenise and analyse a batch of at most `CHUNK_ROWS` rows."""
    (chunk,) = tokenize_batch(batch)
    return AnalyzedChunk(chunk)


def analyze_single_row(batch: Batch, row: int) -> AnalyzedChunk:
    """Tokenise and analyse the application at index `row`, as a one-row chunk."""
    return analyze_single_chunk(batch.take_rows(np.array([row])))


def _join_fields(chunk: AnalyzedChunk, keys: tuple[str, ...]) -> TokenizedField:
    raw_texts = to_arrow_array(chunk.batch.join_answers(keys))
    return TokenizedField(raw_texts, chunk.join_tokens(keys), chunk.lexicon)


def _get_raw_texts(batch: Batch, field: str) -> pa.Array:
    return to_arrow_array(
        batch.lines["description"] if field == CART_LINES_FIELD else batch.applications[field]
    )


def _encode_tokens(batch: Batch) -> tuple[pa.Array, dict[str, RaggedArray]]:
    keys = (*batch.schema.text_keys, CART_LINES_FIELD)
    texts = {field: _get_raw_texts(batch, field) for field in keys}
    # A cart's text is its joined lines, so reuse their tokens.
    first_lines = np.searchsorted(batch.lines["row"].to_numpy(), np.arange(len(batch) + 1))
    empty_text = pa.scalar("", pa.large_string())
    texts["cart"] = pc.if_else(np.diff(first_lines) > 0, empty_text, texts["cart"])
    dictionary, tokens = split_at_whitespace(pa.concat_arrays(list(texts.values())))
    fields, start = {}, 0
    for field, column in texts.items():
        fields[field] = tokens.slice_rows(start, start + len(column))
        start += len(column)
    lines_by_cart = RaggedArray(
        fields[CART_LINES_FIELD].offsets[first_lines], fields[CART_LINES_FIELD].values
    )
    fields["cart"] = RaggedArray.concatenate_rowwise([fields["cart"], lines_by_cart])
    return dictionary, fields
