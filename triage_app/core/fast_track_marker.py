"""The decision reason that marks an approval as fast-tracked. It is part of the stored format.

A fast-tracked approval is a bulk decision, so it is no training label or precedent. Its reason is
exported and imported like any other, and survives erasure.
"""

from collections.abc import Iterable

REASON_PREFIX = "Fast-tracked under audit "


def has_fast_track_reason(reasons: Iterable[str], audit_id: str = "") -> bool:
    """Return whether `reasons` mark an approval under `audit_id`, by default under any audit."""
    return any(reason.startswith(REASON_PREFIX + audit_id) for reason in reasons)
