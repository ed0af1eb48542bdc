"""The distinct tokens of a corpus, each analysed once."""

from collections.abc import Callable, Hashable, Mapping
from collections.abc import Set as AbstractSet
from functools import cached_property
from itertools import repeat
from threading import RLock
from typing import Any, TypeVar

import numpy as np

from triage_model.array_types import BoolArray, IntArray
from triage_model.text.ragged import RaggedArray
from triage_model.text.words import extract_words, is_content_stem, stem_words

T = TypeVar("T")


class Lexicon:
    """Maps whitespace-delimited tokens to words and stems. The token `"Hands-on,` has two words.

    Stem ids are in alphabetical order, so sums over a text's stems are bit-identical regardless of
    the other texts in the batch.
    """

    def __init__(self, tokens: list[str]) -> None:
        self.tokens = tokens
        word_ids: dict[str, int] = {}
        self.word_ids_by_token = RaggedArray.from_lists(
            [
                tuple([word_ids.setdefault(word, len(word_ids)) for word in extract_words(token)])
                for token in tokens
            ]
        )
        self.words = list(word_ids)
        word_stems = stem_words(self.words)
        self.stems = sorted(set(word_stems))
        self.stem_ids = {stem: stem_id for stem_id, stem in enumerate(self.stems)}
        self.stem_id_by_word = map_to_ids(word_stems, self.stem_ids)
        self.stem_ids_by_token = RaggedArray(
            self.word_ids_by_token.offsets, self.stem_id_by_word[self.word_ids_by_token.values]
        )
        self._cache: dict[Hashable, Any] = {}
        self._lock = RLock()

    @cached_property
    def is_content(self) -> BoolArray:
        return np.fromiter(map(is_content_stem, self.stems), bool, len(self.stems))

    def mask_stems(self, stems: AbstractSet[str]) -> BoolArray:
        mask = np.zeros(len(self.stems) + 1, bool)
        mask[map_to_ids(list(stems), self.stem_ids)] = True
        return mask[:-1]

    def compute_cached(self, function: Callable[..., T], *arguments: Hashable) -> T:
        """Return `function(self, *arguments)`, computed once for all chunks of this lexicon."""
        # Checked before locking too, so that a hit does not wait for another thread's miss.
        if (key := (function, *arguments)) not in self._cache:
            with self._lock:
                if key not in self._cache:
                    self._cache[key] = function(self, *arguments)
        result: T = self._cache[key]
        return result


def map_to_ids(keys: list[str], ids: Mapping[str, int]) -> IntArray:
    """Return the id of each key, or -1 if it is not in `ids`."""
    return np.fromiter(map(ids.get, keys, repeat(-1)), np.int32, len(keys))
