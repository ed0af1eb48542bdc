"""MinHash signatures, which estimate the Jaccard similarity of two texts' word trigrams."""

import numpy as np
from numpy.typing import NDArray

from triage_model.text.hashing import hash_stems
from triage_model.text.ragged import RaggedArray
from triage_model.text.vocabulary import Lexicon

Signatures = NDArray[np.uint16]  # Shape (hashes, texts); zeros for a text that is too short.

_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def compute_signatures(
    stems: RaggedArray, lexicon: Lexicon, hash_count: int, min_words: int
) -> Signatures:
    """Return `hash_count` hashes for each text in `stems` that has at least `min_words` words."""
    word_hashes = lexicon.compute_cached(hash_stems).view(np.uint64)[stems.values]
    trigram_hashes = (
        (np.roll(word_hashes, 2) * _HASH_MULTIPLIER + np.roll(word_hashes, 1)) * _HASH_MULTIPLIER
        + word_hashes
    ) * _HASH_MULTIPLIER
    is_long_enough = stems.lengths >= min_words
    is_trigram_end = (
        stems.has_predecessor
        & np.roll(stems.has_predecessor, 1)
        & np.repeat(is_long_enough, stems.lengths)
    )
    keys = (trigram_hashes[is_trigram_end] >> np.uint64(32)).astype(np.uint32)
    starts = stems.filter_values(is_trigram_end).offsets[:-1][is_long_enough]
    multipliers = np.random.default_rng(0).integers(2**32, size=hash_count, dtype=np.uint32) | 1
    signatures = np.zeros((hash_count, len(stems)), np.uint16)
    for signature, multiplier in zip(signatures, multipliers, strict=True):
        # A minimum's high bits are mostly zero; its low 16 bits are uniformly distributed.
        signature[is_long_enough] = np.minimum.reduceat(keys * multiplier, starts).astype(np.uint16)
    return signatures
