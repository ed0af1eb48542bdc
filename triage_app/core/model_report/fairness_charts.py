"""The fairness charts and the statement of their limitations."""

from typing import TYPE_CHECKING

import numpy as np

from triage_app.core.model_report import charts
from triage_app.core.model_report.rendering import (
    ChartPalette,
    IntervalCell,
    ReportChart,
    elide_label,
)
from triage_model.evaluation.fairness import (
    FAST_TRACKED_PERCENT,
    MIN_GROUP_ROWS,
    SMALL_GROUP_ROWS,
    FairnessBreakdown,
    GroupMetrics,
)
from triage_model.evaluation.threshold_metrics import Assessment

if TYPE_CHECKING:
    from matplotlib.figure import Figure

LIMITATION_PARAGRAPHS = (
    "Past decisions may be biased. The model learns to imitate them and is judged against them, so"
    " a model that matches them perfectly repeats any unfairness in them.",
    "These charts can show that a group gets lower scores, is fast-tracked less often, or is scored"
    " above or below its own approval rate. They cannot show why, or whether the decisions were"
    " fair. They say nothing of race, income or anything else that the data does not record, and a"
    " title is only a rough sign of gender. No visible difference is no proof of fairness.",
)
LEGEND_TEXT = (
    f"“Fast-tracked” means in the top {FAST_TRACKED_PERCENT}% of all scores. Lines are 95%"
    f" intervals, and the dashed one is everyone. Groups under {MIN_GROUP_ROWS} are pooled, "
    "or left out"
    f" if still too few. Groups under {SMALL_GROUP_ROWS} are grey and starred, "
    "and no finding rests on"
    " them."
)
NO_GROUPS_MESSAGE = (
    "These applications cannot be compared by group: no attribute"
    f" splits them into two groups of {MIN_GROUP_ROWS} or more."
)
_MAX_LISTED_GROUPS = 3
_IntervalTuple = tuple[float, float, float]


def build_fairness_chart(breakdown: FairnessBreakdown, assessment: Assessment) -> ReportChart:
    """Chart mean score, calibration gap, ranking metric and fast-track rate by group."""
    groups = breakdown.groups
    overall = breakdown.overall
    outcome = charts.get_outcome_label(assessment)
    metric_name = "AUC" if assessment.has_decisions else "Spearman"
    titles = ["Mean score", f"Score minus\n{outcome.lower()}", metric_name, "Fast-tracked"]

    def draw_chart(figure: "Figure", palette: ChartPalette) -> None:
        panels = figure.subplots(1, len(titles), sharey=True)
        colours = [palette.muted if group.is_small else palette.accent for group in groups]
        columns = zip(*map(_get_group_intervals, groups), strict=True)
        for axes, title, intervals, overall_interval in zip(
            panels, titles, columns, _get_group_intervals(overall), strict=True
        ):
            charts.plot_intervals(axes, intervals, colours)
            axes.axvline(overall_interval[0], color=palette.muted, linestyle="--", linewidth=1)
            # Set a minimum axis range, or a tiny difference would span the panel.
            axes.update_datalim([(overall_interval[0] - 0.06, 0), (overall_interval[0] + 0.06, 0)])
            axes.locator_params(axis="x", nbins=4)
            axes.tick_params(axis="x", labelsize=8.5, labeltop=len(groups) > 15)
            axes.grid(False, axis="x")
            axes.set_title(title)
            charts.format_axes_as_percent(axes, "" if title == metric_name else "x")
        names = [
            f"{elide_label(group.name, 24)}{'*' if group.is_small else ''} ({group.row_count:,})"
            for group in groups
        ]
        charts.set_row_labels(panels[0], names)
        panels[0].grid(True, axis="y")

    caption = _describe_breakdown(
        breakdown, "approval rate" if assessment.has_decisions else "labels"
    )
    headings = ["Group", "Applications", "Mean score", outcome, f"Score minus {outcome.lower()}"]
    return ReportChart(
        breakdown.title,
        caption,
        f"Mean score, calibration, {metric_name} and share fast-tracked for {len(groups)} groups."
        f" {caption}",
        [[*headings, metric_name, "Fast-tracked"], *map(_format_group_row, [overall, *groups])],
        80 + (charts.ROW_HEIGHT_PX if len(groups) <= 15 else 16) * len(groups),
        draw_chart,
    )


def _describe_breakdown(breakdown: FairnessBreakdown, outcome_label: str) -> str:
    if all(group.is_small for group in breakdown.groups):
        return "Every group here is too small to draw a conclusion from."
    fast_track_outliers = [
        f"“{group.name}” ({group.fast_track_rate.value:.0%})"
        for group in breakdown.fast_track_outliers
    ]
    miscalibrated = [
        f"“{group.name}” ({100 * group.calibration_gap.value:+.0f} points)"
        for group in breakdown.miscalibrated_groups
    ]
    overall_rate = f"{breakdown.overall.fast_track_rate.value:.0%}"
    return (
        f"Against {overall_rate} overall, "
        f"the share fast-tracked clearly differs for {_format_truncated_list(fast_track_outliers)}."
        if fast_track_outliers
        else f"No group's share fast-tracked clearly differs from the {overall_rate} overall."
    ) + (
        f" Scores stand out from the group's own {outcome_label} for "
        f"{_format_truncated_list(miscalibrated)}."
        if miscalibrated
        else f" Compared with its own {outcome_label}, no group's scores clearly stand out."
    )


def _format_truncated_list(items: list[str]) -> str:
    omitted_count = len(items) - _MAX_LISTED_GROUPS
    return ", ".join(items[:_MAX_LISTED_GROUPS]) + (
        f" and {omitted_count} more" if omitted_count > 0 else ""
    )


def _get_group_intervals(group: GroupMetrics) -> list[_IntervalTuple]:
    ranking = (
        (group.ranking_metric.value, *group.ranking_metric.interval)
        if group.ranking_metric
        else (np.nan,) * 3
    )
    score, gap, fast_tracked = map(
        charts.unpack_interval, (group.mean_score, group.calibration_gap, group.fast_track_rate)
    )
    return [score, gap, ranking, fast_tracked]


def _format_group_row(group: GroupMetrics) -> list[str | IntervalCell]:
    return [
        f"{group.name}*" if group.is_small else group.name,
        f"{group.row_count:,}",
        *map(
            charts.format_percent_interval,
            (group.mean_score, group.approval_rate, group.calibration_gap),
        ),
        charts.format_estimate(group.ranking_metric) if group.ranking_metric else "too few",
        charts.format_percent_interval(group.fast_track_rate),
    ]
