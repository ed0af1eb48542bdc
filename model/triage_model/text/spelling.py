"""Dictionary-based detection of misspelt words."""

import gzip
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from triage_model.array_types import BoolArray, FloatArray
from triage_model.text.vocabulary import Lexicon
from triage_resources import DICTIONARY_PATH

_MIN_WORD_LENGTH = 4


@dataclass(frozen=True, eq=False)
class SpellingDictionary:
    """The `stems` of correctly spelt words."""

    stems: list[str]

    @cached_property
    def _stem_set(self) -> frozenset[str]:
        return frozenset(self.stems)

    def mask_unknown_stems(self, lexicon: Lexicon) -> BoolArray:
        """Return a mask of the stems in `lexicon` that are not in the dictionary."""
        return np.array([stem not in self._stem_set for stem in lexicon.stems], bool)

    def count_misspellings(self, lexicon: Lexicon) -> FloatArray:
        """Count misspelt words per token.

        Tokens with capitals, digits or symbols count as names.
        """
        is_long = np.array([len(word) >= _MIN_WORD_LENGTH for word in lexicon.words], bool)
        is_misspelt = (self.mask_unknown_stems(lexicon)[lexicon.stem_id_by_word] & is_long).astype(
            np.float32
        )
        error_counts = lexicon.word_ids_by_token.sum_weights(is_misspelt)
        for token_id in np.flatnonzero(error_counts).tolist():
            word = lexicon.tokens[token_id].strip("\"'()“”.,;:!?")
            error_counts[token_id] *= word.isalpha() and word.islower()
        return error_counts


@cache
def load_english_dictionary() -> SpellingDictionary:
    """Load the dictionary that is distributed with Triage."""
    return SpellingDictionary(gzip.decompress(DICTIONARY_PATH.read_bytes()).decode().split())
