"""Aggregate metrics for the model report: calibration, fast-track thresholds and fairness."""

from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field

from triage_model.array_types import FloatArray, IntArray
from triage_model.data.batch import Batch
from triage_model.evaluation import intervals, metrics
from triage_model.evaluation.fairness import FairnessBreakdown, compute_fairness_breakdowns
from triage_model.evaluation.intervals import ConfidenceInterval
from triage_model.serialization import AliasedModel

_MAX_BIN_COUNT = 10
_MIN_BIN_ROWS = 20


class CalibrationBin(AliasedModel, frozen=True):
    """One probability bin, with a confidence interval for its observed approval rate."""

    row_count: Annotated[int, Field(alias="rows")]
    predicted_rate: Annotated[float, Field(alias="predicted")]
    observed_rate: Annotated[ConfidenceInterval, Field(alias="observed")]


class ThresholdResult(NamedTuple):
    """The effect of fast-tracking the top `percent`: `row_count` rows scoring `min_probability` or
    more.

    `sent_back_count` and `send_back_rate` describe those rows. `send_back_recall` is the fraction
    of all send-backs that is in the remaining rows.
    """

    percent: int
    row_count: int
    min_probability: float
    sent_back_count: float
    send_back_rate: ConfidenceInterval
    send_back_recall: float


class Assessment(AliasedModel, frozen=True):
    """`sent_back_counts` and `min_probabilities` are for the top 1%, 2%, ... 100% of scores.

    With soft labels, `sent_back_counts` are expected values.
    """

    row_count: Annotated[int, Field(alias="rows")]
    has_decisions: bool
    ranking_metric: Annotated[metrics.Estimate, Field(alias="ranking")]
    calibration_bins: Annotated[list[CalibrationBin], Field(alias="bands")]
    sent_back_counts: Annotated[list[float], Field(alias="sent_back")]
    min_probabilities: Annotated[list[float], Field(alias="lowest_chances")]
    fairness: list[FairnessBreakdown]

    @property
    def threshold_results(self) -> list[ThresholdResult]:
        """One result per whole percentage from 1 to 100."""
        steps = zip(
            _compute_percentile_counts(self.row_count).tolist(),
            self.min_probabilities,
            self.sent_back_counts,
            strict=True,
        )
        return [
            ThresholdResult(
                *(percent, row_count, min_probability, sent_back),
                send_back_rate=intervals.estimate_proportion(
                    min(1, sent_back / row_count), row_count
                ),
                send_back_recall=1 - sent_back / self.sent_back_counts[-1],
            )
            for percent, (row_count, min_probability, sent_back) in enumerate(steps, 1)
        ]

    @property
    def roc_curve(self) -> tuple[FloatArray, FloatArray]:
        """The false positive rate and the true positive rate at each threshold."""
        sent_back = np.append(0, self.sent_back_counts)
        approved = np.append(0, _compute_percentile_counts(self.row_count)) - sent_back
        return sent_back / sent_back[-1], approved / approved[-1]


def assess_predictions(
    batch: Batch, labels: FloatArray, probabilities: FloatArray, groups: IntArray | None = None
) -> Assessment:
    """Assess out-of-sample `probabilities` against `labels`, which must include both outcomes."""
    # Interpolate send-backs within tied scores, so that the result is independent of row order.
    negated, inverse, counts = np.unique(-probabilities, return_inverse=True, return_counts=True)
    cumulative_counts = np.append(0, counts.cumsum())
    top_counts = _compute_percentile_counts(len(labels))
    sent_back = np.append(0, np.bincount(inverse, 1 - labels).cumsum())
    bin_count = np.clip(len(labels) // _MIN_BIN_ROWS, 1, _MAX_BIN_COUNT)
    tie_breakers = np.random.default_rng(0).random(len(labels))
    return Assessment(
        row_count=len(labels),
        has_decisions=not metrics.has_soft_labels(labels),
        ranking_metric=metrics.compute_ranking_metric(labels, probabilities, groups),
        calibration_bins=[
            CalibrationBin(
                row_count=len(rows),
                predicted_rate=probabilities[rows].mean(),
                observed_rate=intervals.estimate_approval_rate(labels[rows]),
            )
            for rows in metrics.bin_by_probability(probabilities, bin_count, tie_breakers)
        ],
        sent_back_counts=np.interp(top_counts, cumulative_counts, sent_back).tolist(),
        min_probabilities=(-negated[np.searchsorted(cumulative_counts, top_counts) - 1]).tolist(),
        fairness=compute_fairness_breakdowns(batch, labels, probabilities),
    )


def _compute_percentile_counts(row_count: int) -> IntArray:
    """Return the number of rows in the top 1%, 2%, ... 100%."""
    return -(-row_count * np.arange(1, 101) // 100)
