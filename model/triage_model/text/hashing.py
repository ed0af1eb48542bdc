"""Stable 64-bit hashes of stems and essays, so that a model stores no essay."""

import numpy as np

from triage_model.array_types import IntArray
from triage_model.data.hashing import UNKNOWN_HASH, hash_strings
from triage_model.text.tokenization import AnalyzedChunk
from triage_model.text.vocabulary import Lexicon

# Shorter essays can be equal by coincidence.
_MIN_ESSAY_WORDS = 5


def hash_essays(chunk: AnalyzedChunk, field: str) -> IntArray:
    """Hash the content stems of `field` in each row, ignoring order, case and punctuation."""
    content = chunk[field].content_stems
    cumulative_hashes = np.append(
        0, np.cumsum(chunk.lexicon.compute_cached(hash_stems).take(content.values))
    )
    return np.where(
        content.lengths < _MIN_ESSAY_WORDS,
        UNKNOWN_HASH,
        np.diff(cumulative_hashes[content.offsets]),
    )


def hash_stems(lexicon: Lexicon) -> IntArray:
    """Return the hash of each stem in `lexicon`."""
    return hash_strings(lexicon.stems)
