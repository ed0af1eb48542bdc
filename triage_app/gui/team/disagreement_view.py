"""The list model for disagreements, and the detail view of one disagreement."""

from __future__ import annotations

from datetime import UTC, datetime
from typing import TYPE_CHECKING

from PySide6.QtCore import QAbstractListModel, QModelIndex, QObject, QPersistentModelIndex, Qt
from PySide6.QtWidgets import QFrame, QLabel

from triage_app.core.form_fields import get_title_key
from triage_app.core.formatting import format_cart_line
from triage_app.core.storage.contents import get_answers, get_content_schema
from triage_app.core.verdicts import ReviewStatus
from triage_app.gui import formatting
from triage_app.gui.dialogs.comparison import make_application_viewer
from triage_app.gui.widgets.factories import (
    make_column,
    make_frame,
    make_label,
    make_row,
    make_scroll_area,
)
from triage_app.gui.widgets.icons import render_status_pixmap
from triage_model.data.schema import DEFAULT_SCHEMA

if TYPE_CHECKING:
    from triage_app.core.agreement import Disagreement
    from triage_app.core.review.decision_history import ReviewerDecision
    from triage_app.core.storage.contents import ApplicationContent

ModelIndex = QModelIndex | QPersistentModelIndex
DECISIONS_WIDTH_PX = 290
ERASED_MESSAGE = "This application's text was erased."


class DisagreementListModel(QAbstractListModel):
    """One row per disagreement, with an icon for its resolution."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.items: list[Disagreement] = []

    def set_items(self, items: list[Disagreement]) -> None:
        self.beginResetModel()
        self.items = items
        self.endResetModel()

    def replace_item(self, item: Disagreement) -> None:
        if (index := self.find_index(item)) is not None:
            self.items[index] = item
            self.dataChanged.emit(self.index(index), self.index(index))

    def find_index(self, item: Disagreement | None) -> int | None:
        """Return the index of the item for the same application version as `item`, if any."""
        indices = (
            index
            for index, candidate in enumerate(self.items)
            if item and candidate.version_id == item.version_id
        )
        return next(indices, None)

    def find_next_unresolved(self, start_index: int) -> int:
        """Search from `start_index`, wrapping around. Return `start_index` if all are resolved."""
        indices = [*range(start_index, len(self.items)), *range(start_index)]
        return next((index for index in indices if not self.items[index].resolution), start_index)

    def rowCount(self, parent: ModelIndex | None = None) -> int:
        return 0 if parent and parent.isValid() else len(self.items)

    def data(self, index: ModelIndex, role: int = Qt.ItemDataRole.DisplayRole) -> object:
        item = self.items[index.row()]
        title = formatting.replace_control_characters(item.title or item.source_id)
        status = _get_decision_status(item.resolution)
        if role == Qt.ItemDataRole.DecorationRole:
            return render_status_pixmap(status)
        if role == Qt.ItemDataRole.AccessibleTextRole:
            return (
                f"{title}, {formatting.STATUS_LABELS[status] if item.resolution else 'to resolve'}"
            )
        if role == Qt.ItemDataRole.ToolTipRole:
            return formatting.format_tooltip(title)
        return title if role == Qt.ItemDataRole.DisplayRole else None


class DisagreementView(QFrame):
    """The application beside each reviewer's decision. `content` is None if it was erased."""

    def __init__(self, disagreement: Disagreement, content: ApplicationContent | None) -> None:
        super().__init__()
        schema = get_content_schema(content) if content else DEFAULT_SCHEMA
        self.text_viewer = make_application_viewer(
            "The application", _format_field_texts(disagreement, content), schema
        )
        cards = [_make_decision_card(decision, "") for decision in disagreement.reviewer_decisions]
        if disagreement.resolution:
            cards.insert(0, _make_decision_card(disagreement.resolution, "Resolved: "))
        self.decisions_area = make_scroll_area(make_frame("bare", make_column(*cards, None)))
        self.decisions_area.setAccessibleName("The reviewers' opinions")
        self.decisions_area.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.decisions_area.setFixedWidth(DECISIONS_WIDTH_PX)
        self.setLayout(make_row(self.text_viewer, self.decisions_area, spacing=12))


def _format_field_texts(
    disagreement: Disagreement, content: ApplicationContent | None
) -> dict[str, str]:
    if content is None:
        return dict.fromkeys(DEFAULT_SCHEMA.text_keys, "") | {"title": ERASED_MESSAGE}
    lines = [
        format_cart_line(
            *line, separator=formatting.DOT_SEPARATOR, missing_text=formatting.UNKNOWN_TEXT
        )
        for line in content["lines"]
    ] or [content["cart"]]
    if content["total_cost"] is not None:
        lines.append(f"In all, {formatting.format_money(content['total_cost'], 2)}")
    return get_answers(content) | {
        get_title_key(get_content_schema(content)) or "title": formatting.DOT_SEPARATOR.join(
            filter(None, (content["title"], disagreement.source_id))
        ),
        "cart": "\n".join(filter(None, lines)),
    }


def _make_decision_card(decision: ReviewerDecision, prefix: str) -> QFrame:
    status = _get_decision_status(decision)
    icon_label = QLabel()
    icon_label.setPixmap(render_status_pixmap(status))
    byline_parts = (
        decision.reviewer,
        formatting.format_local_datetime(datetime.fromtimestamp(decision.decided_at, UTC)),
        "blind" if decision.is_blind else "",
        "in bulk" if decision.is_bulk else "",
        "with another's decision at hand" if decision.kind == "informed" else "",
    )
    byline = formatting.replace_control_characters(", ".join(filter(None, byline_parts)))
    details = [f"\N{BULLET} {reason}" for reason in decision.reasons]
    if decision.note:
        details.append(f"“{decision.note}”")
    labels = [
        make_label(byline, "muted", wrap=True),
        *(make_label(formatting.replace_control_characters(text), wrap=True) for text in details),
    ]
    for label in labels:
        label.setMinimumWidth(1)  # a long word must not widen the card
    heading = make_row(
        icon_label, make_label(prefix + formatting.STATUS_LABELS[status], "heading"), None
    )
    return make_frame("card", make_column(heading, *labels, spacing=4, margins=(12, 10, 12, 10)))


def _get_decision_status(decision: ReviewerDecision | None) -> ReviewStatus:
    return (
        ReviewStatus[decision.verdict.name]
        if decision and decision.verdict
        else ReviewStatus.TO_REVIEW
    )
