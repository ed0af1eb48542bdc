"""Scores and outcomes by group of teachers."""

from collections.abc import Callable, Iterator
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field
from scipy.special import ndtri

from triage_model.array_types import FloatArray
from triage_model.data.batch import Batch
from triage_model.evaluation import intervals, metrics
from triage_model.evaluation.intervals import ConfidenceInterval
from triage_model.features.groups import get_input_group
from triage_model.serialization import AliasedModel

FAST_TRACKED_PERCENT = 30
MIN_GROUP_ROWS = 30
SMALL_GROUP_ROWS = 100
POOLED_GROUP_NAME, UNKNOWN_GROUP_NAME = "Smaller groups together", "Not given"
_MAX_GROUP_COUNT = 60
_MIN_ROWS_PER_CLASS = 10
# Smaller differences are not reported, even if statistically significant.
_MIN_CALIBRATION_GAP, _MIN_SELECTION_RATE_DIFFERENCE = 0.03, 0.05


class GroupMetrics(AliasedModel, frozen=True):
    """`calibration_gap` is the mean score minus the approval rate.

    `ranking_metric` is None if either outcome has too few rows.
    """

    name: str
    row_count: Annotated[int, Field(alias="rows")]
    mean_score: Annotated[ConfidenceInterval, Field(alias="score")]
    approval_rate: Annotated[ConfidenceInterval, Field(alias="approved")]
    calibration_gap: Annotated[ConfidenceInterval, Field(alias="gap")]
    ranking_metric: Annotated[metrics.Estimate | None, Field(alias="ranking")]
    fast_track_rate: Annotated[ConfidenceInterval, Field(alias="fast_tracked")]

    @property
    def is_small(self) -> bool:
        return self.row_count < SMALL_GROUP_ROWS


class FairnessBreakdown(AliasedModel, frozen=True):
    """`groups` are sorted by descending size. Rows too few to pool appear only in `overall`."""

    title: str
    overall: Annotated[GroupMetrics, Field(alias="everyone")]
    groups: list[GroupMetrics]

    @property
    def miscalibrated_groups(self) -> list[GroupMetrics]:
        """The groups whose calibration gap differs significantly from the overall one."""
        return self._find_outlier_groups(lambda group: group.calibration_gap, _MIN_CALIBRATION_GAP)

    @property
    def fast_track_outliers(self) -> list[GroupMetrics]:
        return self._find_outlier_groups(
            lambda group: group.fast_track_rate, _MIN_SELECTION_RATE_DIFFERENCE
        )

    def _find_outlier_groups(
        self, get_metric: Callable[[GroupMetrics], ConfidenceInterval], min_difference: float
    ) -> list[GroupMetrics]:
        # Bonferroni correction: of fifty states, two or three would leave a 95% interval by chance.
        z_threshold = -ndtri(0.025 / len(self.groups))
        overall_value = get_metric(self.overall).value
        return [
            group
            for group in self.groups
            if not group.is_small
            and abs((interval := get_metric(group)).value - overall_value)
            > max(min_difference, z_threshold * interval.standard_error)
        ]


def compute_fairness_breakdowns(
    batch: Batch, labels: FloatArray, probabilities: FloatArray
) -> list[FairnessBreakdown]:
    """Return a breakdown per attribute that has two or more groups of `MIN_GROUP_ROWS` rows."""
    # Deferred, to keep fairlearn's import time out of scoring.
    from fairlearn.metrics import MetricFrame, selection_rate

    threshold = np.quantile(probabilities, 1 - FAST_TRACKED_PERCENT / 100)
    metric_name = metrics.get_metric_name(labels)

    # Use one combined metric, because fairlearn makes a pass over the rows for each metric.
    def compute_group_metrics(labels: FloatArray, scores: FloatArray) -> GroupMetrics:
        score, approved = intervals.estimate_mean(scores), intervals.estimate_approval_rate(labels)
        gap, ranking = intervals.estimate_mean(scores - labels), None
        if metrics.count_minority_class(labels) < _MIN_ROWS_PER_CLASS:
            # With very few minority rows, the sample variance underestimates the uncertainty.
            low, high = score.value - approved.high, score.value - approved.low
            gap = ConfidenceInterval(value=gap.value, low=low, high=high)
        elif metrics.get_metric_name(labels) == metric_name:
            ranking = metrics.compute_ranking_metric(labels, scores)
        selected_fraction = selection_rate(labels, scores >= threshold)
        return GroupMetrics(
            name="Everyone",
            row_count=len(labels),
            mean_score=score,
            approval_rate=approved,
            calibration_gap=gap,
            ranking_metric=ranking,
            fast_track_rate=intervals.estimate_proportion(selected_fraction, len(labels)),
        )

    breakdowns = []
    for title, values in iter_sensitive_features(batch):
        names = pool_small_groups(values)
        sizes = names.value_counts()
        group_names = sorted(
            sizes.index[sizes >= MIN_GROUP_ROWS],
            key=lambda group_name: group_name in (POOLED_GROUP_NAME, UNKNOWN_GROUP_NAME),
        )
        if len(group_names) < 2:
            continue
        frame = MetricFrame(
            metrics=compute_group_metrics,
            y_true=labels,
            y_pred=probabilities,
            sensitive_features=names.to_numpy(),
        )
        groups = [frame.by_group[name].model_copy(update={"name": name}) for name in group_names]
        breakdowns.append(FairnessBreakdown(title=title, overall=frame.overall, groups=groups))
    return breakdowns


def iter_sensitive_features(batch: Batch) -> Iterator[tuple[str, pd.Series]]:
    """Yield the title of each attribute that groups teachers, and each row's value."""
    table, previous_counts = batch.applications, batch.get_numeric_column("previous_projects")
    experience = np.select(
        [previous_counts == 0, previous_counts > 0], ["First-time", "Returning"], ""
    )
    yield f"First-time and returning {batch.schema.applicant_noun}s", pd.Series(experience)
    for column in ("prefix", "grade", "state"):
        yield get_input_group(column, batch.schema), table[column]


def pool_small_groups(values: pd.Series) -> pd.Series:
    """Return each row's group in its most frequent spelling, merging "Mrs." and "mrs".

    Small groups become `POOLED_GROUP_NAME`.
    """
    counts = values.value_counts()
    keys = counts.index.str.strip(". ").str.casefold()
    spellings = (
        counts.index.to_series()
        .groupby(keys)
        .transform("first")
        .mask(keys == "", UNKNOWN_GROUP_NAME)
    )
    names = values.map(spellings)
    sizes = names.value_counts().head(_MAX_GROUP_COUNT)
    return names.where(names.isin(sizes.index[sizes >= MIN_GROUP_ROWS]), POOLED_GROUP_NAME)
