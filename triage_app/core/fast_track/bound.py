"""An exact upper bound on the errors among the unread, valid for every lane at once.

Candidates have a fixed order, and a lane is a prefix of it. Each candidate is sampled independently
with a rate `f` that depends only on earlier candidates. Fix `b = exp(bet) > 1`, and let `a` satisfy
`f * a + (1 - f) * b = 1`. Multiply by `a` for each sampled error and by `b` for each unsampled one.
Whichever candidates are errors, that product is a non-negative martingale along the order, so by
Ville's inequality it ever reaches `1 / SIGNIFICANCE` with probability at most `SIGNIFICANCE`.
Solving for the number of unsampled errors bounds it in all prefixes simultaneously. Choosing the
lane, the error limit or the time to stop therefore needs no correction.
"""

import math
from dataclasses import dataclass

import numpy as np

from triage_model.array_types import BoolArray, FloatArray

SIGNIFICANCE = 0.05
LOG_THRESHOLD = -math.log(SIGNIFICANCE)


@dataclass(frozen=True, eq=False)
class Evidence:
    """The state of the drawn candidates, in their fixed order.

    `is_error` and `is_awaited` (no outcome yet) are true only for sampled candidates, and
    `is_unread` only for unsampled ones. An unsampled candidate that was decided or withdrawn is not
    unread. Its outcome is ignored, because it was not chosen at random.
    """

    bet: float
    sampling_rates: FloatArray
    is_sampled: BoolArray
    is_error: BoolArray
    is_awaited: BoolArray
    is_unread: BoolArray

    @property
    def complete_length(self) -> int:
        """The length of the longest prefix that awaits no outcome."""
        return int(np.argmax(np.append(self.is_awaited, True)))


@dataclass(frozen=True)
class CertifiedLane:
    """The first `length` candidates, of whose unread at most `max_unread_errors` are errors."""

    length: int
    sample_size: int
    error_count: int
    unread_count: int
    max_unread_errors: int

    @property
    def error_upper_bound(self) -> float:
        return self.max_unread_errors / self.unread_count


def get_min_sampling_rate(bet: float) -> float:
    """Return the rate at which `a` is 0. Every sampling rate must exceed it."""
    return -math.expm1(-bet)


def compute_error_costs(sampling_rates: FloatArray, bet: float) -> FloatArray:
    """Return `-log(a)` for each of `sampling_rates`."""
    if np.any(sampling_rates <= get_min_sampling_rate(bet)):
        raise ValueError(f"sampling_rates must exceed {get_min_sampling_rate(bet)} for bet={bet}")
    return np.asarray(-np.log((1 - (1 - sampling_rates) * math.exp(bet)) / sampling_rates))


def compute_max_unread_errors(evidence: Evidence) -> FloatArray:
    """Return the bound on the number of unread errors in each prefix that awaits no outcome."""
    length = evidence.complete_length
    costs = compute_error_costs(evidence.sampling_rates[:length], evidence.bet)
    total_costs = np.cumsum(costs * evidence.is_error[:length])
    return np.asarray(np.floor((LOG_THRESHOLD + total_costs) / evidence.bet))


def compute_share_bounds(evidence: Evidence) -> FloatArray:
    """Return the bound on the error share among the unread of each such prefix; 1 if none is."""
    max_errors = compute_max_unread_errors(evidence)
    unread_counts = np.cumsum(evidence.is_unread[: len(max_errors)])
    return np.where(max_errors < unread_counts, max_errors / np.maximum(unread_counts, 1), 1.0)


def find_certified_lane(evidence: Evidence, max_error: float) -> CertifiedLane | None:
    """Return the longest lane whose bound is at most `max_error`, which must be below 1."""
    (indices,) = np.nonzero(compute_share_bounds(evidence) <= max_error)
    if not len(indices):
        return None
    length = int(indices[-1]) + 1
    return CertifiedLane(
        length,
        int(evidence.is_sampled[:length].sum()),
        int(evidence.is_error[:length].sum()),
        int(evidence.is_unread[:length].sum()),
        int(compute_max_unread_errors(evidence)[length - 1]),
    )
