"""Vectorised TextBlob sentiment.

TextBlob splits each distinct token into subtokens and scores each distinct phrase. This module only
finds the phrases: a text's sentiment is the mean of assessments that each span a few subtokens.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from secrets import token_hex

import numpy as np
import pyarrow as pa
from textblob._text import EMOTICONS
from textblob.en import sentiment as scorer

from triage_model.array_types import BoolArray, FloatArray, IntArray
from triage_model.errors import TriageError
from triage_model.text.ragged import RaggedArray
from triage_model.text.tokenization import TokenizedField
from triage_model.text.vocabulary import Lexicon, map_to_ids

# Tokens without sentiment differ only in length: two letters end a negation, three a modifier too.
_NEUTRAL_TOKENS = ("q", "qq", "qqq")
_RESET_TOKEN_ID = len(_NEUTRAL_TOKENS) - 1
_EMOTICON_SYMBOLS = sorted(
    {"(!)", *(symbol for symbols in EMOTICONS.values() for symbol in symbols)}
)
_TOKENS_PER_CALL = 500


def compute_sentiment(tokenized_field: TokenizedField, lexicon: Lexicon) -> FloatArray:
    """Return polarity and subjectivity, of shape (texts, 2)."""
    table, tokens = lexicon.compute_cached(_SubtokenTable.from_lexicon), tokenized_field.tokens
    is_skipped = table.is_neutral.take(tokens.values)
    is_skipped[1:] &= table.resets_state.take(tokens.values[:-1])
    phrases, phrase_starts = _split_phrases(
        tokens.filter_values(~is_skipped).expand_values(table.subtokens)
    )

    distinct = _to_binary_array(phrases).dictionary_encode()
    phrase_scores = np.array([_score_phrase(phrase) for phrase in distinct.dictionary.to_pylist()])
    totals = RaggedArray(phrase_starts, distinct.indices.to_numpy()).sum_weights(
        phrase_scores.reshape(-1, 3)
    )
    result = totals[:, :2] / np.maximum(totals[:, 2:], 1)
    for row in _find_spaced_emoticon_rows(tokens, table):
        result[row] = scorer(tokenized_field.raw_texts[row].as_py())
    return result


@dataclass(frozen=True)
class _SentimentVocabulary:
    """The subtokens that affect TextBlob's score. Their ids follow those of `_NEUTRAL_TOKENS`."""

    names: list[str]
    ids: dict[str, int]
    starts_assessment: BoolArray  # Unless a modifier is pending.
    is_modifier: BoolArray  # A modifier or negation, which applies to the next assessment.
    determines_state: BoolArray  # The pending state after this token depends on it alone.


@cache
def _load_sentiment_vocabulary() -> _SentimentVocabulary:
    words = dict(scorer.items())
    if not words:
        raise TriageError("TextBlob's sentiment lexicon is missing, so reinstall Triage.")
    emoticons = [
        emoticon for emoticon in map(str.lower, _EMOTICON_SYMBOLS) if scorer([emoticon]).assessments
    ]
    names = list(dict.fromkeys([*_NEUTRAL_TOKENS, "!", *scorer.negations, *words, *emoticons]))
    starts_assessment = np.array([name in words or name in emoticons for name in names])
    is_modifier = np.array(
        [name in scorer.negations or "RB" in words.get(name, ()) for name in names]
    )
    determines_state = is_modifier | np.array(
        [name in words or name == _NEUTRAL_TOKENS[_RESET_TOKEN_ID] for name in names]
    )
    return _SentimentVocabulary(
        names,
        {name: token_id for token_id, name in enumerate(names)},
        starts_assessment,
        is_modifier,
        determines_state,
    )


@dataclass(frozen=True)
class _SubtokenTable:
    subtokens: RaggedArray
    is_neutral: BoolArray
    resets_state: BoolArray  # Neutral, and clears any pending modifier.
    first_subtokens: list[str]
    can_continue_emoticon: BoolArray
    last_characters: IntArray

    @staticmethod
    def from_lexicon(lexicon: Lexicon) -> "_SubtokenTable":
        subtoken_lists = list(_split_subtokens(lexicon.tokens))
        flat = [token.lower() for tokens in subtoken_lists for token in tokens]
        token_ids = map_to_ids(flat, _load_sentiment_vocabulary().ids)
        neutral_ids = np.minimum(np.fromiter(map(len, flat), np.int32) - 1, _RESET_TOKEN_ID)
        offsets = np.cumsum([0, *map(len, subtoken_lists)])
        tokens = RaggedArray(offsets, np.where(token_ids < 0, neutral_ids, token_ids))
        is_neutral = tokens.filter_values(tokens.values > _RESET_TOKEN_ID).lengths == 0
        first_tokens = [subtokens[0] if subtokens else "" for subtokens in subtoken_lists]
        endings = {substring[1:] for substring in _get_emoticon_substrings()}
        return _SubtokenTable(
            tokens,
            is_neutral,
            is_neutral & (tokens.filter_values(tokens.values == _RESET_TOKEN_ID).lengths > 0),
            first_tokens,
            np.array([token in endings for token in first_tokens], bool),
            np.array([ord(raw_token[-1:] or " ") for raw_token in lexicon.tokens], np.int32),
        )


def _split_subtokens(tokens: list[str]) -> Iterator[tuple[str, ...]]:
    # Calls are expensive, so tokens are batched, with a random word as the separator.
    separator = f"q{token_hex(6)}q"
    for start in range(0, len(tokens), _TOKENS_PER_CALL):
        token_batch = tokens[start : start + _TOKENS_PER_CALL]
        joined_text = f" {separator} ".join(token for token in token_batch if not token.isalpha())
        segments = iter(" ".join(scorer.tokenizer(joined_text)).split(separator))
        for token in token_batch:
            yield (token,) if token.isalpha() else tuple(next(segments).split())


def _split_phrases(texts: RaggedArray) -> tuple[RaggedArray, IntArray]:
    """Split `texts` into independently scorable phrases. Also return each text's phrase offsets."""
    vocabulary, tokens = _load_sentiment_vocabulary(), texts.values
    is_determined = vocabulary.determines_state.take(tokens) | ~texts.has_predecessor
    last_determined = np.maximum.accumulate(np.where(is_determined, np.arange(len(tokens)), 0))
    has_pending_modifier = texts.has_predecessor.copy()
    has_pending_modifier[1:] &= vocabulary.is_modifier.take(tokens.take(last_determined[:-1]))
    is_relevant = has_pending_modifier | (tokens > _RESET_TOKEN_ID)
    relevant = texts.filter_values(is_relevant)
    starts = np.flatnonzero(
        (vocabulary.starts_assessment.take(relevant.values) & ~has_pending_modifier[is_relevant])
        | ~relevant.has_predecessor
    )
    phrases = RaggedArray(np.append(starts, len(relevant.values)), relevant.values)
    return phrases, np.searchsorted(starts, relevant.offsets)


def _to_binary_array(phrases: RaggedArray) -> pa.Array:
    offsets, tokens = 2 * phrases.offsets.astype(np.int64), phrases.values.astype(np.uint16)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(tokens)]
    return pa.Array.from_buffers(pa.large_binary(), len(phrases), buffers)


@lru_cache(maxsize=200_000)
def _score_phrase(phrase: bytes) -> tuple[float, float, int]:
    names = _load_sentiment_vocabulary().names
    assessments = scorer.assessments(
        [(names[token_id], None) for token_id in memoryview(phrase).cast("H")]
    )
    return (
        sum(assessment[1] for assessment in assessments),
        sum(assessment[2] for assessment in assessments),
        len(assessments),
    )


@cache
def _get_emoticon_substrings() -> frozenset[str]:
    return frozenset(
        symbol[start:end]
        for symbol in _EMOTICON_SYMBOLS
        for start in range(len(symbol))
        for end in range(start + 2, len(symbol) + 1)
    )


def _find_spaced_emoticon_rows(tokens: RaggedArray, table: _SubtokenTable) -> set[int]:
    """Find emoticons that span tokens: TextBlob reads "we need: 3" as containing ":3"."""
    candidates = np.flatnonzero(
        table.can_continue_emoticon.take(tokens.values) & tokens.has_predecessor
    )
    previous_characters = table.last_characters[tokens.values[candidates - 1]]
    is_emoticon = [
        chr(character) + table.first_subtokens[token_id] in _get_emoticon_substrings()
        for character, token_id in zip(
            previous_characters.tolist(), tokens.values[candidates].tolist(), strict=True
        )
    ]
    return set(tokens.find_rows(candidates[np.array(is_emoticon, bool)]).tolist())
