"""The tab of decided applications that are most similar to the current one."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING

from PySide6.QtCore import Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QPushButton, QWidget

from triage_app.core.verdicts import ReviewStatus
from triage_app.gui import formatting
from triage_app.gui.widgets.factories import (
    LayoutItem,
    Stretch,
    make_button,
    make_column,
    make_frame,
    make_label,
    make_row,
)
from triage_app.gui.widgets.icons import StatusIcon
from triage_model.data.schema import TextRole

if TYPE_CHECKING:
    from triage_app.core.review.batch_analyzer import SimilarCase

MAX_TEXT_LENGTH = 200


class SimilarPanel(QWidget):
    """One card per similar case. The cards follow `tab_order_anchor` in the tab order."""

    comparison_requested = Signal(object)

    def __init__(self, tab_order_anchor: QWidget) -> None:
        super().__init__()
        self._tab_order_anchor = tab_order_anchor
        self.cases: Sequence[SimilarCase] | None = None
        self._cards = QWidget()
        self._cards_layout = make_column(self._cards)
        self.setLayout(self._cards_layout)

    def show_cases(self, cases: Sequence[SimilarCase] | None) -> None:
        """Set `cases`, or None while searching. Cards are built only when the panel is visible."""
        self.cases = cases
        if self.isVisible():
            self._rebuild_cards()

    def showEvent(self, event: QShowEvent) -> None:
        self._rebuild_cards()

    def _rebuild_cards(self) -> None:
        items = [
            item
            for case in self.cases or ()
            for item in (self._make_case_card(case), make_frame("rule"))
        ]
        if self.cases is not None and not items:
            message = "No decided application is much like this one yet."
            items = [make_label(message, "muted", wrap=True), make_frame("bare")]
        cards = make_frame(
            "bare", make_column(*items[:-1], None, spacing=10, margins=(16, 12, 14, 8))
        )
        if self._cards.isAncestorOf(self.window().focusWidget()):
            # Otherwise the focus moves to the search box, which would consume shortcut keys.
            self.setFocus()
        self._cards_layout.replaceWidget(self._cards, cards)
        self._cards.hide()
        self._cards.deleteLater()
        self._cards = cards
        for pair in pairwise([self._tab_order_anchor, *cards.findChildren(QPushButton)]):
            self.setTabOrder(*pair)

    def _make_case_card(self, case: SimilarCase) -> QWidget:
        from triage_app.core.storage.contents import get_content_schema  # imports pandas

        decision = case.decision
        status_icon = StatusIcon(ReviewStatus[decision.verdict.name])
        verdict_row = make_row(
            status_icon,
            Stretch(_make_truncated_label(formatting.describe_decision(decision))),
            spacing=6,
        )
        compare_button = make_button(
            "Compare", partial(self.comparison_requested.emit, case), "link"
        )
        heading = make_row(
            Stretch(_make_truncated_label(decision.title or "Untitled", "heading")), compare_button
        )
        cost = case.content["total_cost"]
        schema = get_content_schema(case.content)
        keys = (*schema.get_keys(TextRole.SUMMARY), *schema.get_keys(TextRole.REQUEST))
        request_texts = (
            case.content[keys[0]] if keys else "",
            "" if cost is None else formatting.format_money(cost),
        )
        items: list[LayoutItem] = [
            heading,
            _make_truncated_label(
                formatting.DOT_SEPARATOR.join(filter(None, request_texts)), "muted"
            ),
            verdict_row,
        ]
        if details := formatting.format_decision_details(decision):
            items.append(_make_truncated_label(details))
        return make_frame("bare", make_column(*items, spacing=3))


def _make_truncated_label(text: str, variant: str = "") -> QWidget:
    label = make_label(
        formatting.replace_control_characters(formatting.truncate_text(text, MAX_TEXT_LENGTH)),
        variant,
        wrap=True,
    )
    label.setMinimumWidth(1)  # a very long word must not widen the panel
    return label
