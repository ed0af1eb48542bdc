"""The charts of overall model performance, each with a caption."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from triage_app.core.model_report.rendering import (
    ChartPalette,
    IntervalCell,
    ReportChart,
    elide_label,
)
from triage_model.data.schema import FormSchema
from triage_model.evaluation.fairness import FAST_TRACKED_PERCENT
from triage_model.evaluation.intervals import ConfidenceInterval
from triage_model.evaluation.metrics import Estimate
from triage_model.evaluation.report import StackReport, TrainingReport, describe_variant
from triage_model.evaluation.threshold_metrics import Assessment, ThresholdResult

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

ROW_HEIGHT_PX = 24
_MAX_IMPORTANCE_GROUPS = 12
_CALIBRATION_TOLERANCE = 0.02


def build_fast_track_chart(
    assessment: Assessment, percent: int = FAST_TRACKED_PERCENT
) -> ReportChart:
    """Chart the outcome of fast-tracking the top `percent` (1 to 100) of applications."""
    results = assessment.threshold_results
    selected = results[percent - 1]
    overall_rate = results[-1].send_back_rate.value
    fractions = np.arange(1, 101) / 100

    def draw_chart(figure: "Figure", palette: ChartPalette) -> None:
        left, right = figure.subplots(1, 2)
        rates = np.array(
            [
                (result.send_back_rate.value, result.send_back_rate.low, result.send_back_rate.high)
                for result in results
            ]
        ).T
        left.fill_between(fractions, *rates[1:], color=palette.negative, alpha=0.18, linewidth=0)
        left.set(title="Of those fast-tracked, share sent back")
        left.set(ylim=(0, min(1, 1.3 * max(overall_rate, rates[0, 4:].max()))))
        right.set(title="Of all send-backs, share in the rest", ylim=(0, 1.03))
        for axes, values, baseline, colour in (
            (left, rates[0], [overall_rate, overall_rate], palette.negative),
            (right, [result.send_back_recall for result in results], [1, 0], palette.accent),
        ):
            axes.plot(fractions, values, color=colour)
            _plot_reference_line(axes, [0, 1], baseline, "Picking at random", palette)
            axes.axvline(percent / 100, color=palette.text, linewidth=0.8)
            axes.plot(percent / 100, values[percent - 1], "o", color=colour, markersize=8)
            axes.set(xlim=(0, 1), xlabel="Share fast-tracked, from the top of the list")
            format_axes_as_percent(axes, "xy")
        figure.legend(*right.get_legend_handles_labels(), loc="outside lower center")

    headings = [
        "Fast-track the top",
        "Applications",
        "Lowest score",
        "Sent back",
        "Share sent back",
    ]
    table = [
        [
            f"{result.percent}%",
            f"{result.row_count:,}",
            f"{result.min_probability:.0%}",
            f"{result.sent_back_count:,.0f}",
            format_percent_interval(result.send_back_rate),
            f"{result.send_back_recall:.0%}",
        ]
        for result in results[9:-1:10]
    ]
    return ReportChart(
        "If we fast-track the top of the list",
        describe_threshold_result(assessment, selected),
        f"Two curves against the share fast-tracked. At {percent}%, "
        f"{selected.send_back_rate.value:.1%} of"
        f" those are sent back, and {selected.send_back_recall:.0%} of all send-backs are in the "
        "rest.",
        [[*headings, "Send-backs in the rest"], *table],
        320,
        draw_chart,
    )


def describe_threshold_result(assessment: Assessment, threshold_result: ThresholdResult) -> str:
    """Return the caption of the fast-track chart for one threshold."""
    opening = "Had" if assessment.has_decisions else "Going by the labels' chances, had"
    return (
        f"{opening} the top {threshold_result.percent}% been fast-tracked, "
        f"{threshold_result.sent_back_count:,.0f} of those"
        f" {threshold_result.row_count:,} ({threshold_result.send_back_rate.value:.1%}, "
        f"against {assessment.sent_back_counts[-1] / assessment.row_count:.1%}"
        " overall) would have been ones to send back. "
        f"The rest would hold {threshold_result.send_back_recall:.0%} of"
        " all send-backs."
    )


def build_roc_chart(assessment: Assessment) -> ReportChart:
    """Chart the ROC curve."""
    false_positive_rates, true_positive_rates = assessment.roc_curve
    sampled_fprs = np.arange(1, 10) / 10
    sampled_tprs = np.interp(sampled_fprs, false_positive_rates, true_positive_rates)

    def draw_chart(figure: "Figure", palette: ChartPalette) -> None:
        axes = figure.subplots()
        axes.plot(
            false_positive_rates,
            true_positive_rates,
            color=palette.accent,
            label="The model",
            clip_on=False,
        )
        _plot_reference_line(axes, [0, 1], [0, 1], "Picking at random", palette)
        axes.set(xlim=(0, 1), xlabel="Share of the sent back that score above a cut-off")
        axes.set(ylim=(0, 1), ylabel="Share of the approved that do")
        format_axes_as_percent(axes, "xy")
        axes.legend(loc="lower right")

    if assessment.has_decisions:
        caption = (
            "Of two applications, one approved and one sent back, the approved one scores higher"
            f" {assessment.ranking_metric.value:.0%} of the time; a coin would manage 50%."
        )
    else:
        caption = (
            "This is the curve to expect if the labels' chances came true, not a measured one."
        )
    return ReportChart(
        "Telling approved from sent back (ROC)",
        f"{caption} The further the curve bows to the top left, the better.",
        f"A ROC curve. A cut-off that passes 20% of the sent back passes {sampled_tprs[1]:.0%} of "
        "the"
        " approved.",
        [
            ["Sent back above the cut-off", "Approved above it"],
            *([f"{x:.0%}", f"{y:.0%}"] for x, y in zip(sampled_fprs, sampled_tprs, strict=True)),
        ],
        340,
        draw_chart,
    )


def build_calibration_chart(assessment: Assessment) -> ReportChart:
    """Chart the observed rate against the mean score of each calibration bin."""
    bins = assessment.calibration_bins
    outcome = get_outcome_label(assessment)
    predicted = [calibration_bin.predicted_rate for calibration_bin in bins]
    gaps = [
        abs(calibration_bin.predicted_rate - calibration_bin.observed_rate.value)
        for calibration_bin in bins
    ]
    # One of ten bins often misses its 95% interval by chance, so require three standard errors.
    miscalibrated_count = sum(
        gap > max(_CALIBRATION_TOLERANCE, 3 * calibration_bin.observed_rate.standard_error)
        for gap, calibration_bin in zip(gaps, bins, strict=True)
    )

    def draw_chart(figure: "Figure", palette: ChartPalette) -> None:
        axes = figure.subplots()
        values, low, high = np.array(
            [unpack_interval(calibration_bin.observed_rate) for calibration_bin in bins]
        ).T
        axes.vlines(predicted, low, high, color=palette.accent, linewidth=1.2)
        axes.plot(predicted, values, "o", color=palette.accent, label="Similar scores, together")
        limits = [min(*predicted, *low), max(*predicted, *high)]
        _plot_reference_line(axes, limits, limits, "A perfect match", palette)
        axes.set(xlabel="Mean score", ylabel=outcome)
        format_axes_as_percent(axes, "xy")
        axes.legend(loc="upper left")

    result = f"The {len(bins)} dots miss the line by {100 * np.mean(gaps):.1f} points on average"
    result += (
        f", {miscalibrated_count} of them by more than chance."
        if miscalibrated_count
        else ", which could be chance."
    )
    meaning = "seven in ten are approved" if assessment.has_decisions else "the labels average 70%"
    return ReportChart(
        "Whether scores mean what they say (calibration)",
        f"On the dashed line, a score of 70% means that {meaning}. {result}",
        f"{outcome} against mean score, with a diagonal line. {result}",
        [
            ["Mean score", "Applications", outcome],
            *(
                [
                    f"{calibration_bin.predicted_rate:.1%}",
                    f"{calibration_bin.row_count:,}",
                    format_percent_interval(calibration_bin.observed_rate),
                ]
                for calibration_bin in bins
            ),
        ],
        340,
        draw_chart,
    )


def build_learner_chart(
    stack: StackReport, report: TrainingReport, schema: FormSchema
) -> ReportChart:
    """Chart the ranking metric of `stack` and of each of its base learners."""
    names = ["The stack", *(learner.title for learner in stack.learners)]
    metrics = [stack.ranking_metric, *(learner.ranking_metric for learner in stack.learners)]
    weights = [
        "",
        *(f"{learner.weight:.2f}" if learner.weight else "dropped" for learner in stack.learners),
    ]
    best = max(stack.learners, key=lambda learner: learner.ranking_metric.value)

    def draw_chart(figure: "Figure", palette: ChartPalette) -> None:
        axes = figure.subplots()
        colours = [palette.accent, *[palette.muted] * len(stack.learners)]
        plot_intervals(axes, [(metric.value, *metric.interval) for metric in metrics], colours)
        set_row_labels(axes, [elide_label(name) for name in names])
        axes.set(xlabel=f"{report.metric_name}: further right ranks better")

    result = (
        f"On its training data it reached {report.metric_name} {stack.ranking_metric.value:.3f}, "
        "and its"
        f" best member, {best.title}, {best.ranking_metric.value:.3f}."
    )
    return ReportChart(
        f"Members against the stack, {describe_variant(stack.has_cart, schema)}",
        f"The stack blends the opinions of simpler models, its members. {result}",
        f"A dot and an interval for the stack and each member. {result}",
        [
            ["Model", report.metric_name, "Weight"],
            *(
                [name, format_estimate(metric), weight]
                for name, metric, weight in zip(names, metrics, weights, strict=True)
            ),
        ],
        60 + ROW_HEIGHT_PX * len(names),
        draw_chart,
    )


def build_importance_chart(importance_by_group: dict[str, float]) -> ReportChart:
    """Chart each feature group's share of the total mean absolute SHAP value."""
    total = sum(importance_by_group.values())
    fractions = {
        name: importance_by_group[name] / total
        for name in sorted(importance_by_group, key=lambda name: -importance_by_group[name])
    }
    names = list(fractions)[:_MAX_IMPORTANCE_GROUPS]

    def draw_chart(figure: "Figure", palette: ChartPalette) -> None:
        axes = figure.subplots()
        bars = axes.barh(
            range(len(names)), [fractions[name] for name in names], 0.62, color=palette.accent
        )
        axes.bar_label(bars, fmt="{:.0%}", padding=4)
        set_row_labels(axes, [elide_label(name) for name in names])
        axes.set(xlabel="Share of all that moves the scores")
        axes.margins(x=0.08)
        format_axes_as_percent(axes, "x")

    top_groups = ", then ".join(f"“{name}” ({fractions[name]:.0%})" for name in names[:2])
    return ReportChart(
        "What moves the scores (SHAP importance)",
        f"Scores depend most on {top_groups}. This is what the model goes by, "
        "which need not be what"
        " causes a decision.",
        f"Bars for {len(names)} groups of reasons, led by {top_groups}.",
        [
            ["Group", "Share", "Mean size in log-odds"],
            *(
                [name, f"{fraction:.1%}", f"{importance_by_group[name]:.3f}"]
                for name, fraction in fractions.items()
            ),
        ],
        60 + ROW_HEIGHT_PX * len(names),
        draw_chart,
    )


def get_outcome_label(assessment: Assessment) -> str:
    """Return the display name of the observed outcome, which differs for soft labels."""
    return "Approved" if assessment.has_decisions else "Mean label"


def unpack_interval(interval: ConfidenceInterval) -> tuple[float, float, float]:
    """Return `interval` as (value, low, high)."""
    return interval.value, interval.low, interval.high


def format_percent_interval(interval: ConfidenceInterval) -> IntervalCell:
    """Return a table cell with the value and bounds of `interval` as percentages."""
    return IntervalCell(*(f"{number:.1%}" for number in unpack_interval(interval)))


def format_estimate(estimate: Estimate) -> IntervalCell:
    """Return a table cell with `estimate` and its 95% interval, to three decimals."""
    return IntervalCell(*(f"{number:.3f}" for number in (estimate.value, *estimate.interval)))


def plot_intervals(
    axes: "Axes", intervals: Sequence[tuple[float, float, float]], colours: list[str]
) -> None:
    """Plot one row per (value, low, high) tuple, as a point on a horizontal line."""
    values, low, high = np.array(intervals).T
    axes.hlines(range(len(values)), low, high, color=colours, linewidth=1.4)
    axes.scatter(values, range(len(values)), color=colours, zorder=3)


def set_row_labels(axes: "Axes", labels: list[str]) -> None:
    """Label the y axis with one row per entry of `labels`, from top to bottom."""
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.4, -0.6)
    axes.grid(False, axis="y")


def format_axes_as_percent(axes: "Axes", axis_names: str) -> None:
    """Show the ticks of `axis_names` ("x", "y" or "xy") as percentages."""
    for name in axis_names:
        axes.locator_params(axis="x" if name == "x" else "y", steps=[1, 2, 5, 10])
        getattr(axes, f"{name}axis").set_major_formatter(lambda x, _: f"{round(100 * x, 2) + 0:g}%")


def _plot_reference_line(
    axes: "Axes", x: list[float], y: Sequence[float], legend_label: str, palette: ChartPalette
) -> None:
    axes.plot(x, y, "--", color=palette.muted, linewidth=1, label=legend_label)
