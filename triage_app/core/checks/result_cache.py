"""A disk cache of a batch's built-in flags and MinHash signatures. It contains no text.

The flags are those of every built-in check, before any rule is applied, and exclude duplicates,
which depend on the store's earlier decisions.
"""

import numpy as np
import pyarrow as pa

from triage_app.core.checks.checker import CheckParameters
from triage_app.core.checks.duplicates import HASH_COUNT
from triage_app.core.scoring.cache import ArrayCacheEntry, compute_cache_key
from triage_app.core.scoring.cache.array_cache import MAX_CACHE_BYTES
from triage_model.array_types import IntArray
from triage_model.text.minhash import Signatures

# A smaller batch is checked in well under a second.
MIN_CACHED_ROWS = 1000
MAX_SIGNATURE_BYTES = MAX_CACHE_BYTES // 4


class CheckResultCache:
    """The entries of the batch with `batch_key`, checked with `parameters`."""

    def __init__(self, batch_key: str, parameters: CheckParameters) -> None:
        self._mask_entry = ArrayCacheEntry(compute_cache_key(batch_key, parameters), "flags")
        self._signature_entry = ArrayCacheEntry(batch_key, "signatures")

    def load_results(self) -> tuple[IntArray, Signatures | None] | None:
        """Return the masks and, if cached, the signatures by field; or None on a cache miss."""
        if (masks := self._mask_entry.load_array()) is None:
            return None
        hashes = self._signature_entry.load_array()
        if hashes is None:
            return np.array(masks), None
        return np.array(masks), hashes.to_numpy().reshape(-1, HASH_COUNT, len(masks))

    def save_results(self, masks: IntArray, signatures: Signatures) -> None:
        if signatures.nbytes <= MAX_SIGNATURE_BYTES:
            self._signature_entry.save_array(pa.array(signatures.ravel()))
        self._mask_entry.save_array(pa.array(masks))
