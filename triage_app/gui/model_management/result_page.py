"""Step 4 of the retraining wizard: the candidate model compared with the active model."""

from __future__ import annotations

from typing import TYPE_CHECKING

from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from triage_app.gui.lazy_modules import model_registry, retraining
from triage_app.gui.model_management.tool_window import (
    WidgetContainer,
    make_hint_label,
    make_warning_box,
)
from triage_app.gui.widgets.factories import (
    LayoutItem,
    make_column,
    make_frame,
    make_label,
    make_line_edit,
    make_row,
)
from triage_app.gui.widgets.painting import (
    ALIGN_CENTRE,
    ALIGN_RIGHT,
    draw_bar,
    draw_elided_text,
    fill_rounded_rect,
    split_rect,
)
from triage_app.gui.widgets.theme import get_theme_colours, scale_font

if TYPE_CHECKING:
    from triage_model.evaluation.metrics import Estimate

ROW_HEIGHT_PX = 28
NAME_WIDTH_PX = 104
VALUE_WIDTH_PX = 52
MARKER_SIZE_PX = 12
AXIS_TICKS = {0.5: "50%: guessing", 0.75: "75%", 1: "100%: perfect"}
OVERLAP_HINT = "The lines may overlap: the verdict goes by the difference on the same applications."
AUC_DESCRIPTION = "How often an approved application is ranked above one that was sent back"
LEAK_ADVICE = "Do not trust this verdict unless reviewers have every input before they decide."
PRACTICE_MODEL_WARNING = "This is a practice model: do not rank real applications by it."


class ResultPage(QWidget):
    """The comparison of a candidate with the active model, and a field for its name."""

    def __init__(self) -> None:
        super().__init__()
        self._comparison_container = WidgetContainer()
        self.name_edit = make_line_edit("Name of the new model")
        name_row = make_row(make_label("Name it"), self.name_edit)
        self.setLayout(make_column(self._comparison_container, None, name_row, spacing=10))

    def show_candidate(
        self, candidate: retraining.CandidateModel, leak_warnings: list[str]
    ) -> None:
        comparison = candidate.comparison
        report = candidate.model.report
        self.name_edit.setMaxLength(model_registry.registry.MAX_NAME_CHARS)
        self.name_edit.setText(candidate.model.card.name)
        advice = {
            retraining.ComparisonOutcome.BETTER: "The difference is more than chance would give, "
            "so activating it is a sound choice. You can roll back at any time.",
            retraining.ComparisonOutcome.WORSE: "It is best to stay with the active model.",
            retraining.ComparisonOutcome.INCONCLUSIVE: "It is safest to stay with the active "
            "model, and to try again when there are more decisions.",
        }[comparison.outcome]
        items: list[LayoutItem] = [
            make_label(comparison.outcome_text, "heading", font_scale=1.3, wrap=True),
            make_warning_box(PRACTICE_MODEL_WARNING)
            if report.is_simulated
            else make_label(LEAK_ADVICE if leak_warnings else advice, wrap=True),
            *map(make_warning_box, leak_warnings),
        ]
        if comparison.candidate_auc and comparison.active_auc:
            caption = "\n".join([OVERLAP_HINT, *comparison.metric_lines])
            chart_layout = make_column(
                make_label(AUC_DESCRIPTION, "heading", wrap=True),
                _IntervalChart(
                    {"Trial model": comparison.candidate_auc, "Active model": comparison.active_auc}
                ),
                make_label(caption, "muted", font_scale=0.9, wrap=True),
                margins=(16, 12, 16, 12),
            )
            items.append(make_frame("card", chart_layout))
        items.append(make_label(comparison.holdout_text, wrap=True))
        if behavior := report.behavior:
            items.append(make_label(behavior.summary_text, wrap=True))
            if failures := behavior.failed_results:
                items.append(make_warning_box("\n".join(result.description for result in failures)))
        items += (make_hint_label(text) for text in report.warnings if text not in leak_warnings)
        self._comparison_container.set_widget(make_frame("bare", make_column(*items, spacing=10)))


class _IntervalChart(QWidget):
    """Each model's AUC and confidence interval, on an axis from 0.5 (or lower) to 1."""

    def __init__(self, estimates: dict[str, Estimate]) -> None:
        super().__init__()
        self._estimates = estimates
        self._axis_minimum = min(0.5, *(max(auc.interval[0], 0) for auc in estimates.values()))
        self.setFixedHeight(ROW_HEIGHT_PX * (len(estimates) + 1))
        self.setAccessibleName(AUC_DESCRIPTION)
        self.setAccessibleDescription(
            ", ".join(f"{name} {auc.value:.0%}" for name, auc in estimates.items())
        )

    def paintEvent(self, event: QPaintEvent) -> None:
        colours = get_theme_colours()
        font = self.font()
        axis_width = self.width() - NAME_WIDTH_PX - VALUE_WIDTH_PX - 2 * ROW_HEIGHT_PX
        with QPainter(self) as painter:
            for row_index, (name, auc) in enumerate(self._estimates.items()):
                row_rect = QRectF(0, row_index * ROW_HEIGHT_PX, self.width(), ROW_HEIGHT_PX)
                name_rect, axis_rect, value_rect = split_rect(
                    row_rect, axis_width, VALUE_WIDTH_PX, gap=ROW_HEIGHT_PX
                )
                colour = colours.muted if row_index else colours.accent
                draw_elided_text(painter, name_rect, name, colours.text, font)
                draw_bar(painter, axis_rect, 0, 1, colours.line, 1)
                low, high = map(self._to_axis_fraction, auc.interval)
                draw_bar(painter, axis_rect, low, high, colour, 3)
                marker_rect = QRectF(0, 0, MARKER_SIZE_PX, MARKER_SIZE_PX)
                marker_rect.moveCenter(
                    QPointF(self._to_x_position(axis_rect, auc.value), axis_rect.center().y())
                )
                fill_rounded_rect(painter, marker_rect, colour, MARKER_SIZE_PX / 2)
                bold_font = scale_font(font, bold=True)
                draw_elided_text(
                    painter, value_rect, f"{auc.value:.1%}", colours.text, bold_font, ALIGN_RIGHT
                )
            for tick_value, text in AXIS_TICKS.items():
                tick_x = self._to_x_position(axis_rect, tick_value)
                tick_rect = QRectF(tick_x, row_rect.bottom() - 2, 1, 5)
                fill_rounded_rect(painter, tick_rect, colours.edge, 0)
                label_rect = QRectF(tick_x - 60, row_rect.bottom(), 120, ROW_HEIGHT_PX)
                draw_elided_text(
                    painter, label_rect, text, colours.muted, scale_font(font, 0.9), ALIGN_CENTRE
                )

    def _to_axis_fraction(self, value: float) -> float:
        return min(max((value - self._axis_minimum) / (1 - self._axis_minimum), 0), 1)

    def _to_x_position(self, axis_rect: QRectF, value: float) -> float:
        return axis_rect.left() + axis_rect.width() * self._to_axis_fraction(value)
