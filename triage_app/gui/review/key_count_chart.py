"""The chart of key character and term counts, compared with the batch means."""

import math
from dataclasses import dataclass
from functools import partial

from PySide6.QtGui import QFontMetricsF
from PySide6.QtWidgets import QMenu, QWidget

from triage_app.core.form_fields import get_field_titles
from triage_app.gui import formatting
from triage_app.gui.review.chart_list import (
    INSET_PX,
    UNUSED_FEATURE_MARKER,
    ChartListView,
    ChartRow,
    PaintContext,
)
from triage_app.gui.widgets.factories import (
    escape_mnemonics,
    make_button,
    make_column,
    make_label,
    make_row,
)
from triage_app.gui.widgets.painting import (
    ALIGN_RIGHT,
    split_rect,
)
from triage_model.data.schema import DEFAULT_SCHEMA
from triage_model.explanation.types import Explanation, KeyCount

MeanKeyCounts = dict[tuple[str, str], float]
MAX_SCOPE_CAPTION_LENGTH = 14
MAX_SCOPE_ENTRY_LENGTH = 80
# Punctuation is named because it is easy to overlook and screen readers skip it.
CHARACTER_NAMES = {
    "!": "exclamation mark",
    "?": "question mark",
    "@": "at sign",
    "#": "hash",
    "$": "dollar sign",
    "%": "percent sign",
    "&": "ampersand",
    "*": "asterisk",
    "(": "round bracket",
    "[": "square bracket",
    "{": "curly bracket",
    "|": "vertical bar",
    "=": "equals sign",
    "+": "plus sign",
    "-": "hyphen",
    "_": "underscore",
    ".": "full stop",
    ":": "colon",
    ";": "semicolon",
    ",": "comma",
    "/": "slash",
    '"': "quotation mark",
    "...": "ellipsis",
}


@dataclass(frozen=True)
class _TermStatistics:
    """One term's non-zero counts per field, and its batch mean over all fields in scope."""

    occurrences: list[KeyCount]
    batch_mean: float | None

    @property
    def title(self) -> str:
        term = self.occurrences[0]
        if term.is_word:
            return f"“{term.label}”"
        return CHARACTER_NAMES.get(term.label, term.label)

    @property
    def total_count(self) -> int:
        return sum(occurrence.count for occurrence in self.occurrences)

    @property
    def is_used(self) -> bool:
        return any(occurrence.is_used for occurrence in self.occurrences)

    @property
    def z_score(self) -> float:
        """The count's deviation from `batch_mean` in Poisson standard deviations, smoothed by 1."""
        return (
            0
            if self.batch_mean is None
            else (self.total_count - self.batch_mean) / math.sqrt(self.batch_mean + 1)
        )


class KeyCountChart(QWidget):
    """Lists the key terms and characters of one application by descending z-score."""

    def __init__(self) -> None:
        super().__init__()
        self.mean_counts: MeanKeyCounts | None = None
        self._explanation: Explanation | None = None
        self._field = ""
        self.chart = ChartListView("Key characters and terms", column_count=2)
        self._scope_button = make_button("", variant="link")
        self._scope_button.setAccessibleName("Text that is counted")
        self._scope_menu = QMenu(self)
        self._scope_button.setMenu(self._scope_menu)
        heading = make_row(
            INSET_PX, make_label("Key characters and terms", "heading"), None, self._scope_button
        )
        caption = make_label("Count (batch average), most unusual first", "muted", font_scale=0.9)
        self.setLayout(make_column(heading, make_row(INSET_PX, caption), self.chart, spacing=0))
        self._field_titles: dict[str, str] = {}
        self.set_field_titles(get_field_titles(DEFAULT_SCHEMA))

    def set_field_titles(self, field_titles: dict[str, str]) -> None:
        """Set the heading of each text field, by key. A change resets the scope."""
        if field_titles != self._field_titles:
            self._field_titles = field_titles
            self._scope_menu.clear()
            for field, title in {"": "All text", **field_titles}.items():
                entry = escape_mnemonics(formatting.truncate_text(title, MAX_SCOPE_ENTRY_LENGTH))
                self._scope_menu.addAction(entry, partial(self.set_scope, field))
            self.set_scope("")

    def show_explanation(self, explanation: Explanation | None) -> None:
        """Display the key counts of `explanation`, or nothing for None."""
        self._explanation = explanation
        self._rebuild_rows()

    def set_mean_counts(self, mean_counts: MeanKeyCounts | None) -> None:
        """Set the batch means, keyed by (field, term). None means not yet computed."""
        self.mean_counts = mean_counts
        self._rebuild_rows()

    def set_scope(self, field: str) -> None:
        """Restrict the counts to the text `field`. An empty string selects all fields."""
        self._field = field
        title = self._field_titles.get(field, "All text")
        caption = escape_mnemonics(formatting.truncate_text(title, MAX_SCOPE_CAPTION_LENGTH))
        self._scope_button.setText(formatting.add_dropdown_arrow(caption))
        self._rebuild_rows()

    def _rebuild_rows(self) -> None:
        if self._explanation is None:
            self.chart.set_rows([])
            return
        fields = [self._field] if self._field else list(self._field_titles)
        counts_by_term: dict[str, list[KeyCount]] = {}
        for key_count in self._explanation.key_counts:
            if key_count.count and key_count.field in fields:
                counts_by_term.setdefault(key_count.term, []).append(key_count)
        term_statistics = [
            _TermStatistics(occurrences, self._get_batch_mean(term, fields))
            for term, occurrences in counts_by_term.items()
        ]
        term_statistics.sort(key=lambda statistics: -statistics.z_score)
        rows = [_make_term_row(statistics, self._field_titles) for statistics in term_statistics]
        self.chart.set_rows(rows or [ChartRow(_paint_placeholder)])

    def _get_batch_mean(self, term: str, fields: list[str]) -> float | None:
        if self.mean_counts is None:
            return None
        return sum(self.mean_counts.get((field, term), 0) for field in fields)


def _make_term_row(statistics: _TermStatistics, field_titles: dict[str, str]) -> ChartRow:
    counts_text = ", ".join(
        f"{occurrence.count} in {field_titles[occurrence.field]}"
        for occurrence in statistics.occurrences
    )
    description = f"{statistics.title}: {counts_text}."
    if statistics.batch_mean is not None:
        description += f" The average in this batch is {statistics.batch_mean:.2f}."
    if not statistics.is_used:
        description += " The model does not use this."
    spans = [span for occurrence in statistics.occurrences for span in occurrence.spans]
    return ChartRow(partial(_paint_term_row, statistics), description, spans, height_in_lines=1.1)


def _paint_placeholder(context: PaintContext) -> None:
    context.draw_text(context.area, "None", context.colours.muted, context.small_font)


def _paint_term_row(statistics: _TermStatistics, context: PaintContext) -> None:
    label_rect, count_rect, mean_rect = split_rect(
        context.area, context.measure_digits(3), context.measure_digits(4.6), gap=2
    )
    colours, font = context.colours, context.small_font
    term = statistics.occurrences[0]
    marker = "" if statistics.is_used else f" {UNUSED_FEATURE_MARKER}"
    title = f"{term.label}  {CHARACTER_NAMES.get(term.label, '')}".strip() + marker
    if QFontMetricsF(font).horizontalAdvance(title) > label_rect.width():
        title = term.label + marker
    context.draw_text(label_rect, title, colours.text, font)
    context.draw_text(count_rect, f"{statistics.total_count:,}", colours.text, font, ALIGN_RIGHT)
    if statistics.batch_mean is not None:
        mean_text = f"({statistics.batch_mean:.{0 if statistics.batch_mean >= 9.95 else 1}f})"
        context.draw_text(mean_rect, mean_text, colours.muted, font, ALIGN_RIGHT)
