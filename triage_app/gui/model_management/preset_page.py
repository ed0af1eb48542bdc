"""Step 2 of the retraining wizard: the dataset summary and the choice of training preset."""

from __future__ import annotations

from typing import TYPE_CHECKING

from PySide6.QtWidgets import QGridLayout, QWidget

from triage_app.gui import formatting
from triage_app.gui.dialogs.base import make_read_only_text, show_info_dialog
from triage_app.gui.model_management.input_list import InputList
from triage_app.gui.model_management.tool_window import (
    WidgetContainer,
    make_hint_label,
    make_warning_box,
)
from triage_app.gui.widgets.factories import (
    make_button,
    make_checkbox,
    make_column,
    make_frame,
    make_label,
    make_radio_button,
    make_row,
    make_statistic,
    set_style_properties,
)
from triage_model.config import DOWNLOAD, EncoderSource, Preset

if TYPE_CHECKING:
    from triage_app.core.retraining import DatasetSummary

PRESET_TITLES = {Preset.QUICK: "&Quick", Preset.STANDARD: "&Standard", Preset.FULL: "&Full"}
PRESET_HINTS = {
    Preset.QUICK: "Two ways of learning, blended. Good for a first look.",
    Preset.STANDARD: "Three ways, and the best blend of them. The usual choice.",
    Preset.FULL: "Seven ways, with neural networks. For large histories.",
}
ENCODER_TITLE = "Add a text &encoder (downloads 90 MB from huggingface.co)"
ENCODER_HINT = "Without a GPU it adds {}, and scoring gets slow. No application is sent."
INSUFFICIENT_DATA_HINT = "Go back to add labelled files, or to practise on a simulated history."
NO_PYTORCH_HINT = "It needs PyTorch, which this copy of Triage does not have."


class PresetPage(QWidget):
    """A dataset summary and, unless it has a blocking error, one radio button per preset."""

    summary: DatasetSummary
    input_list: InputList

    def __init__(self) -> None:
        super().__init__()
        self._statistics_container = WidgetContainer()
        self._warning_count_label = make_label()
        list_button = make_button("See the list", self._show_warnings, "link")
        self._warnings_row = make_frame(
            "bare", make_row(self._warning_count_label, list_button, None)
        )
        self._error_container = WidgetContainer()
        self._inputs_container = WidgetContainer()
        self.preset_buttons = {
            preset: make_radio_button(title, checked=preset is Preset.STANDARD)
            for preset, title in PRESET_TITLES.items()
        }
        self._hint_labels = {preset: make_hint_label("") for preset in PRESET_TITLES}
        self._duration_labels = {preset: make_label() for preset in PRESET_TITLES}
        self.encoder_checkbox = make_checkbox(ENCODER_TITLE)
        self._encoder_hint_label = make_hint_label("")
        self._preset_selector = self._build_preset_selector()
        self.setLayout(
            make_column(
                make_label("This is what was understood", "heading", font_scale=1.3),
                make_column(self._statistics_container, self._warnings_row, spacing=3),
                self._error_container,
                self._inputs_container,
                self._preset_selector,
                None,
                spacing=10,
            )
        )

    @property
    def selected_preset(self) -> Preset:
        return next(preset for preset, button in self.preset_buttons.items() if button.isChecked())

    @property
    def selected_encoder(self) -> EncoderSource | None:
        is_selected = self.selected_preset is Preset.FULL and self.encoder_checkbox.isChecked()
        return DOWNLOAD if is_selected else None

    def show_summary(self, summary: DatasetSummary) -> None:
        self.summary = summary
        self._statistics_container.set_widget(_make_statistics_panel(summary))
        count_text = formatting.format_count(len(summary.warnings), "problem")
        self._warning_count_label.setText(f"The files have {count_text}.")
        self._warnings_row.setVisible(bool(summary.warnings))
        self._error_container.set_widget(_make_error_panel(summary.blocking_error or ""))
        self._error_container.setVisible(bool(summary.blocking_error))
        self.input_list = InputList(summary.inputs)
        self._inputs_container.set_widget(self.input_list if summary.inputs else None)
        self._preset_selector.setVisible(not summary.blocking_error)
        encoder_hint = ENCODER_HINT.format(formatting.format_duration(summary.encoder_seconds))
        self._encoder_hint_label.setText(encoder_hint)
        self.encoder_checkbox.setAccessibleDescription(encoder_hint)
        for preset, button in self.preset_buttons.items():
            seconds = summary.estimated_seconds.get(preset)
            hint = PRESET_HINTS[preset] if seconds else NO_PYTORCH_HINT
            duration_text = formatting.format_duration(seconds) if seconds else "not available"
            button.setEnabled(seconds is not None)
            button.setAccessibleDescription(f"{hint} {duration_text}")
            self._hint_labels[preset].setText(hint)
            self._duration_labels[preset].setText(duration_text)
            set_style_properties(self._duration_labels[preset], look="" if seconds else "muted")

    def _show_warnings(self) -> None:
        viewer = make_read_only_text("Problems", "\n".join(self.summary.warnings))
        show_info_dialog(self, "Problems in the files", viewer, size=(760, 440))

    def _build_preset_selector(self) -> QWidget:
        grid = QGridLayout()
        grid.setHorizontalSpacing(16)
        grid.setColumnStretch(1, 1)
        for row_index, (preset, button) in enumerate(self.preset_buttons.items()):
            grid.addWidget(button, row_index, 0)
            grid.addWidget(self._hint_labels[preset], row_index, 1)
            grid.addWidget(self._duration_labels[preset], row_index, 2)
        encoder_panel = make_frame(
            "bare", make_column(self.encoder_checkbox, self._encoder_hint_label, spacing=2)
        )
        grid.addWidget(encoder_panel, len(self.preset_buttons), 1, 1, 2)
        encoder_panel.hide()
        self.preset_buttons[Preset.FULL].toggled.connect(encoder_panel.setVisible)
        heading = make_row(4, make_label("How thoroughly should it learn?", "heading"), spacing=0)
        return make_frame("card", make_column(heading, grid, margins=(12, 12, 16, 12)))


def _make_statistics_panel(summary: DatasetSummary) -> QWidget:
    cart_count = summary.with_cart_count
    statistics_row = make_row(
        make_statistic(f"{summary.row_count:,}", "labelled applications"),
        make_statistic(f"{summary.approved_count:,}", "approved"),
        make_statistic(f"{summary.row_count - summary.approved_count:,}", "sent back"),
        *([make_statistic(f"{cart_count:,}", "with a cart")] if cart_count else []),
        None,
        spacing=44,
    )
    origin_lines = [summary.sources_text, summary.date_range_text] if summary.row_count else []
    labels = [make_label(line, wrap=True) for line in (*origin_lines, *summary.notes)]
    return make_frame(
        "bare", make_column(statistics_row, make_column(*labels, spacing=3), spacing=14)
    )


def _make_error_panel(message: str) -> QWidget:
    hint_label = make_hint_label(INSUFFICIENT_DATA_HINT)
    return make_frame("bare", make_column(make_warning_box(message), hint_label, spacing=14))
