"""A disk cache of scores and reasons, keyed by a digest of all their inputs."""

from triage_app.core.scoring.cache.array_cache import ArrayCacheEntry
from triage_app.core.scoring.cache.keys import compute_cache_key, get_batch_digest, set_batch_digest

__all__ = ["ArrayCacheEntry", "compute_cache_key", "get_batch_digest", "set_batch_digest"]
