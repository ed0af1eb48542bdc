"""A disk cache of the stored application and the digest of each matched row. It has no text."""

from collections.abc import Iterable

import pyarrow as pa

from triage_app.core.readers import LoadedBatch
from triage_app.core.review.identity import BatchIdentities
from triage_app.core.scoring.cache import ArrayCacheEntry, compute_cache_key, get_batch_digest
from triage_app.core.storage.digests import VersionDigest

RowMatch = tuple[str, int, VersionDigest]  # (application key, row index, digest of the row)
# Fewer rows are matched faster than the batch is hashed.
MIN_CACHED_MATCHES = 1000


def load_matches(loaded_batch: LoadedBatch, identities: BatchIdentities) -> list[RowMatch]:
    """Return the cached matches. Their keys may belong to another store, or to a lost one."""
    array = _get_entry(loaded_batch, identities).load_array()
    if array is None:
        return []
    keys, rows, *digest_fields = (field.to_pylist() for field in array.flatten())
    return list(zip(keys, rows, map(VersionDigest, *digest_fields), strict=True))


def save_matches(
    loaded_batch: LoadedBatch, identities: BatchIdentities, matches: Iterable[RowMatch]
) -> None:
    keys, rows, digests = zip(*matches, strict=True)
    fields = [pa.array(values) for values in (keys, rows, *zip(*digests, strict=True))]
    array = pa.StructArray.from_arrays(fields, ["key", "row", *VersionDigest._fields])
    _get_entry(loaded_batch, identities).save_array(array)


def _get_entry(loaded_batch: LoadedBatch, identities: BatchIdentities) -> ArrayCacheEntry:
    inputs = (get_batch_digest(loaded_batch), identities.has_id, identities.source_indices)
    return ArrayCacheEntry(compute_cache_key(*inputs), "matches")
