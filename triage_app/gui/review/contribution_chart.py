"""The waterfall chart from the model's base probability to an application's probability."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QFont, QFontMetricsF, QTextLayout
from PySide6.QtWidgets import QWidget

from triage_app.core.scoring.waterfall import (
    WaterfallStep,
    compute_base_probability,
    compute_waterfall_steps,
    find_influential_spans,
)
from triage_app.gui import formatting
from triage_app.gui.review.chart_list import INSET_PX, ChartListView, ChartRow, PaintContext
from triage_app.gui.widgets.factories import ElidedLabel, make_button, make_column, make_row
from triage_app.gui.widgets.painting import (
    ALIGN_RIGHT,
    draw_bar,
    split_rect,
)
from triage_app.gui.widgets.text_formats import make_contribution_format
from triage_app.gui.widgets.theme import scale_font
from triage_model.explanation.types import Explanation, Span

MAX_REASON_COUNT = 5
POINTS_WIDTH_IN_DIGITS = 5
ROW_PADDING_PX = 3
# Minimum full-scale bar length in percentage points, so small contributions get short bars.
FULL_BAR_POINTS = 8
# (plain prefix, tinted word, is_positive)
LEGEND_SEGMENTS = (("In the text, words that ", "raise", True), (" and ", "lower", False))
LEGEND_SUFFIX = " it"


class ContributionChart(QWidget):
    """Shows the `MAX_REASON_COUNT` largest contributions in percentage points."""

    def __init__(self) -> None:
        super().__init__()
        self.chart = ChartListView("Reasons for this score")
        self.shap_table_button = make_button("Every exact value…", variant="link")
        self._hint_label = ElidedLabel("muted")
        self._hint_label.setFont(scale_font(self.font(), 0.9))
        self._default_hint = ""
        self.chart.spans_selected.connect(self._update_hint)
        self.setLayout(
            make_column(
                self.chart,
                make_row(self.shap_table_button, None, self._hint_label, INSET_PX),
                spacing=2,
            )
        )

    def show_explanation(
        self, explanation: Explanation | None, is_tinted: bool, is_provisional: bool = False
    ) -> None:
        """Display `explanation`, or nothing for None. `is_tinted` adds the word tint legend."""
        self.shap_table_button.setEnabled(explanation is not None)
        legend_rows = (
            [LEGEND_ROW]
            if is_tinted and explanation and find_influential_spans(explanation)
            else []
        )
        self.chart.set_rows(
            _build_waterfall_rows(explanation, is_provisional) + legend_rows if explanation else []
        )
        if explanation:
            self._default_hint = (
                "These reasons are approximate"
                if explanation.is_approximate
                else "Click a reason to see its words"
            )
            self._hint_label.setText(self._default_hint)

    def _update_hint(self, spans: Sequence[Span]) -> None:
        self._hint_label.setText(self._default_hint if spans else "This has no words to point at")


def _build_waterfall_rows(explanation: Explanation, is_provisional: bool) -> list[ChartRow]:
    steps = compute_waterfall_steps(explanation, MAX_REASON_COUNT)
    full_scale_points = max([FULL_BAR_POINTS, *(abs(step.exact_points) for step in steps)])
    baseline_text = formatting.format_score(compute_base_probability(explanation), is_provisional)
    total_text = formatting.format_score(explanation.probability, is_provisional)
    return [
        ChartRow(
            partial(_paint_baseline_row, baseline_text),
            f"The model starts at {baseline_text}, before it weighs anything in this application.",
            height_in_lines=1.35,
        ),
        *(
            ChartRow(
                partial(_paint_step_row, step, full_scale_points),
                _describe_step(step, "score" if is_provisional else "chance"),
                step.spans,
                measure_height=partial(_measure_step_height, step),
            )
            for step in steps
        ),
        ChartRow(
            partial(_paint_total_row, total_text),
            f"Together that makes {total_text}.",
            height_in_lines=1.35,
        ),
    ]


def _describe_step(step: WaterfallStep, score_noun: str) -> str:
    title = _format_step_text(step)
    if not step.rounded_points:
        return f"{title}: changes the {score_noun} by less than a point."
    effect = "raises" if step.rounded_points > 0 else "lowers"
    points_text = formatting.format_count(abs(step.rounded_points), "point")
    return f"{title}: {effect} the {score_noun} by {points_text}."


def _format_step_text(step: WaterfallStep) -> str:
    return f"{step.title} ({step.detail})" if step.detail else step.title


def _split_cells(area: QRectF, font: QFont) -> list[QRectF]:
    return split_rect(area, POINTS_WIDTH_IN_DIGITS * QFontMetricsF(font).horizontalAdvance("0"))


def _measure_step_height(step: WaterfallStep, font: QFont, width: float) -> float:
    text_rect, _ = _split_cells(QRectF(0, 0, width, 0), font)
    metrics = QFontMetricsF(font)
    text_height = metrics.boundingRect(
        text_rect, Qt.TextFlag.TextWordWrap, _format_step_text(step)
    ).height()
    return max(text_height, metrics.height() + 4) + 2 * ROW_PADDING_PX


def _paint_baseline_row(baseline_text: str, context: PaintContext) -> None:
    label_rect, value_rect = _split_cells(context.area, context.font)
    context.draw_text(label_rect, "Starting point", context.colours.muted)
    context.draw_text(value_rect, baseline_text, context.colours.muted, alignment=ALIGN_RIGHT)


def _paint_step_row(step: WaterfallStep, full_scale_points: float, context: PaintContext) -> None:
    area = context.area.adjusted(0, ROW_PADDING_PX, 0, 0)
    text_rect, value_rect = _split_cells(area, context.font)
    colours, painter = context.colours, context.painter
    painter.fillRect(
        QRectF(area.left(), context.area.top(), area.width(), 1), QColor(colours.hover)
    )
    painter.setFont(context.font)
    painter.setPen(QColor(colours.text))
    painter.drawText(text_rect, Qt.TextFlag.TextWordWrap, _format_step_text(step))

    colour = colours.accent if step.exact_points > 0 else colours.negative
    value_rect.setHeight(QFontMetricsF(context.font).height())
    context.draw_text(
        value_rect,
        formatting.format_signed(step.rounded_points),
        colour if step.rounded_points else colours.muted,
        context.bold_font,
        ALIGN_RIGHT,
    )
    bar_rect = QRectF(value_rect.left(), value_rect.bottom(), value_rect.width(), 4)
    draw_bar(painter, bar_rect, 1 - abs(step.exact_points) / full_scale_points, 1, colour, 4)


def _paint_total_row(total_text: str, context: PaintContext) -> None:
    label_rect, value_rect = _split_cells(context.area, context.font)
    area, colours = context.area, context.colours
    context.painter.fillRect(QRectF(area.left(), area.top(), area.width(), 1), QColor(colours.line))
    context.draw_text(label_rect, "This application", colours.text, context.bold_font)
    context.draw_text(value_rect, total_text, colours.text, context.bold_font, ALIGN_RIGHT)


def _paint_legend(context: PaintContext) -> None:
    text = ""
    format_ranges = []
    for prefix, word, is_positive in LEGEND_SEGMENTS:
        format_range = QTextLayout.FormatRange()
        format_range.start, format_range.length = len(text + prefix), len(word)
        format_range.format = make_contribution_format(is_positive)
        text += prefix + word
        format_ranges.append(format_range)
    layout = QTextLayout(text + LEGEND_SUFFIX, context.small_font)
    layout.setFormats(format_ranges)
    layout.beginLayout()
    layout.createLine()
    layout.endLayout()
    context.painter.setPen(QColor(context.colours.muted))
    layout.draw(context.painter, context.area.topLeft())


LEGEND_ROW = ChartRow(_paint_legend, height_in_lines=1.15)
