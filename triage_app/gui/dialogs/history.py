"""The decision history dialog."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QPushButton, QTreeWidgetItem, QWidget
from shiboken6 import isValid

from triage_app.core.error_log import log_and_describe_error
from triage_app.core.verdicts import ReviewStatus, Verdict
from triage_app.gui import formatting
from triage_app.gui.dialogs.base import BaseDialog, make_table, show_prompt
from triage_app.gui.dialogs.history_filter_bar import HistoryFilterBar
from triage_app.gui.dialogs.send_back import DecisionDetails, SendBackDialog
from triage_app.gui.tasks.scheduler import Callback, TaskScheduler
from triage_app.gui.widgets.factories import (
    Stretch,
    add_shortcut_badge,
    make_button,
    make_label,
    make_line_edit,
    make_row,
)
from triage_app.gui.widgets.icons import render_status_pixmap
from triage_model.progress import Progress

if TYPE_CHECKING:
    from triage_app.core.review.session import ReviewSession
    from triage_app.core.storage import Decision
    from triage_app.core.storage.repositories.history import HistoryItem, HistoryOptions
    from triage_app.gui.controllers.decision_writer import DecisionWriter
    from triage_app.gui.dialogs.feedback_drafts import FeedbackDraftStore

PAGE_SIZE = 100
HISTORY_KEY = "history"
OPTIONS_KEY = "history.options"
COLUMN_HEADERS = ("Decision", "Title", "ID", "Reasons and note", "Reviewer", "When")
COLUMN_WIDTHS_PX = {0: 150, 1: 280, 2: 100, 4: 100, 5: 140}


class HistoryDialog(BaseDialog):
    """Searches and edits the decisions of all batches, newest first, `PAGE_SIZE` at a time.

    `show_row` is called with a batch row index to display that application.
    """

    def __init__(
        self,
        parent: QWidget,
        session: ReviewSession,
        scheduler: TaskScheduler,
        decision_writer: DecisionWriter,
        feedback_drafts: FeedbackDraftStore,
        show_row: Callable[[int], object],
    ) -> None:
        super().__init__(parent, "History", "Close")
        self._decision_writer = decision_writer
        self._review_service = session.require_review_service()
        self._letter_wording = session.letter_wording
        self._send_back_reasons = session.send_back_reasons
        self._feedback_drafts = feedback_drafts
        self._show_row = show_row
        self._items: list[HistoryItem | None] = []  # None marks a cleared decision
        self._oldest_item: HistoryItem | None = None
        self._bulk_item: HistoryItem | None = None
        self.filter_bar = HistoryFilterBar()
        self._scheduler = scheduler
        self.table = make_table(
            "Decisions", COLUMN_HEADERS, stretch_column=3, widths=COLUMN_WIDTHS_PX
        )
        self.table.setUniformRowHeights(True)
        self.message_label = make_label(variant="muted", wrap=True)
        self._show_all_button = make_button(
            "Back to the history", partial(self._list_bulk_item, None), "link"
        )
        self._show_all_button.hide()
        self._show_older_button = make_button(
            "Show older", lambda: self._load_page(self._oldest_item), "link"
        )
        self._edit_buttons = [
            *(
                self._make_shortcut_button(
                    *formatting.VERDICT_BUTTONS[verdict], partial(self._set_verdict, verdict)
                )
                for verdict in Verdict
            ),
            self._make_shortcut_button("Note", "N", self._edit_note),
            self._make_shortcut_button("Undecide", "X", self._clear_decision),
        ]
        self._open_button = self._make_shortcut_button("Read it", "G", self._open_selected_item)

        self.table.currentItemChanged.connect(self._update_buttons)
        self.table.itemDoubleClicked.connect(self._open_button.click)
        self.filter_bar.filter_changed.connect(self._load_page)
        self.finished.connect(self._cancel_tasks)
        heading = make_row(
            Stretch(self.message_label), self._show_all_button, self._show_older_button
        )
        self.open_with_content(
            self.filter_bar,
            heading,
            self.table,
            size=(1080, 580),
            buttons=[*self._edit_buttons, self._open_button, None],
        )
        self.table.setFocus()
        self._update_buttons()
        self._load_page()
        self._load_options()

    @property
    def _selected_item(self) -> HistoryItem | None:
        index = self.table.currentIndex().row()
        return self._items[index] if index >= 0 else None

    @property
    def _selected_decision(self) -> Decision | None:
        """The selected row's decision, or None if it is cleared or stands for several."""
        item = self._selected_item
        return item.decision if item and item.decision_count == 1 else None

    def keyPressEvent(self, event: QKeyEvent) -> None:
        is_enter = event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter)
        if is_enter and self._is_filter_focused():
            self.table.setFocus()
        else:
            super().keyPressEvent(event)

    def _is_filter_focused(self) -> bool:
        return self.filter_bar.isAncestorOf(self.focusWidget())

    def _make_shortcut_button(self, text: str, key: str, on_click: Callback) -> QPushButton:
        button = add_shortcut_badge(make_button(text, on_click), key)
        # A letter typed in a filter must not change a decision.
        self.add_shortcut(key, lambda: None if self._is_filter_focused() else button.click())
        return button

    def _list_bulk_item(self, bulk_item: HistoryItem | None) -> None:
        """List the decisions of `bulk_item` or, if it is None, the whole history."""
        self._bulk_item = bulk_item
        self.table.setFocus()
        self._load_page()

    def _load_page(self, after: HistoryItem | None = None) -> None:
        """Append the items that follow `after` or, if it is None, replace all items."""
        store = self._review_service.store
        history_filter = replace(self.filter_bar.build_filter(), bulk_item=self._bulk_item)

        def list_items(_progress: Progress) -> list[HistoryItem]:
            with store.open_read_transaction() as transaction:
                return transaction.history.list_items(history_filter, PAGE_SIZE, after)

        self._show_older_button.hide()
        self.message_label.setText("Loading…")
        self._scheduler.submit_latest(
            HISTORY_KEY, list_items, partial(self._show_page, after is None), self._show_error
        )

    def _load_options(self) -> None:
        store = self._review_service.store

        def list_options(_progress: Progress) -> HistoryOptions:
            with store.open_read_transaction() as transaction:
                return transaction.history.list_options()

        self._scheduler.submit_latest(
            OPTIONS_KEY, list_options, self.filter_bar.show_options, self._show_error
        )

    def _cancel_tasks(self) -> None:
        self.filter_bar.blockSignals(True)
        for key in (HISTORY_KEY, OPTIONS_KEY):
            self._scheduler.cancel_task(key, wait=True)

    def _show_page(self, is_first_page: bool, page: list[HistoryItem]) -> None:
        if is_first_page:
            self.table.clear()
            self._items.clear()
        first_index = len(self._items)
        for index, item in enumerate(page, first_index):
            self._items.append(item)
            self.table.addTopLevelItem(QTreeWidgetItem())
            self._update_row(index, item)
        if page:
            self._oldest_item = page[-1]
            self.table.setCurrentIndex(self.table.model().index(first_index, 0))
        self.message_label.setText(self._describe_items())
        self._show_all_button.setVisible(self._bulk_item is not None)
        self._show_older_button.setVisible(len(page) == PAGE_SIZE)
        self._update_buttons()

    def _describe_items(self) -> str:
        if not self._items:
            is_filtered = self._bulk_item or not self.filter_bar.build_filter().is_empty
            return "No decision matches." if is_filtered else "Nothing has been decided yet."
        if self._bulk_item:
            return f"{formatting.describe_decision(self._bulk_item.decision)}."
        return "Decisions from every batch, newest first."

    def _update_row(self, index: int, item: HistoryItem | None) -> None:
        self._items[index] = item
        row = self.table.topLevelItem(index)
        assert row
        status = ReviewStatus[item.decision.verdict.name] if item else ReviewStatus.TO_REVIEW
        details = _format_details(item) if item else [row.text(1), row.text(2), "", "", ""]
        label = formatting.STATUS_LABELS[status]
        if item:
            label += ", blind" * item.decision.is_blind + ", in bulk" * item.decision.is_bulk
        row.setData(0, Qt.ItemDataRole.DecorationRole, render_status_pixmap(status))
        for column_index, text in enumerate(map(formatting.truncate_text, [label, *details])):
            row.setText(column_index, formatting.replace_control_characters(text))
            row.setToolTip(column_index, formatting.format_tooltip(text) if text else "")

    def _update_buttons(self) -> None:
        item, decision = self._selected_item, self._selected_decision
        for button in self._edit_buttons:
            button.setEnabled(
                decision is not None and self._review_service.store.can_change(decision)
            )
        is_group = item is not None and decision is None
        self._open_button.setText("List them" if is_group else "Read it")
        self._open_button.setEnabled(
            is_group
            or (decision is not None and self._review_service.find_row(decision) is not None)
        )

    def _set_verdict(self, verdict: Verdict) -> None:
        decision = self._selected_decision
        assert decision

        def replace_decision(details: DecisionDetails) -> None:
            self._update_decision(
                decision,
                partial(self._review_service.replace_decision, decision, verdict, *details),
            )

        if verdict is Verdict.SENT_BACK:
            initial_details = DecisionDetails(decision.reasons, decision.note, decision.letter)
            subject = formatting.quote_title(decision.title)
            dialog = SendBackDialog(
                self,
                subject,
                self._send_back_reasons,
                initial_details,
                replace_decision,
            )
            dialog.open_for_application(self._letter_wording, decision.title, ())
            self._feedback_drafts.attach_dialog(dialog, decision.source_id, decision.title)
        else:
            replace_decision(DecisionDetails(note=decision.note))

    def _edit_note(self) -> None:
        decision = self._selected_decision
        assert decision
        note_edit = make_line_edit("Note", decision.note)

        def save_note() -> None:
            self._update_decision(
                decision, partial(self._review_service.edit_note, decision, note_edit.text())
            )

        show_prompt(
            self,
            f"Note on {formatting.quote_title(decision.title)}",
            note_edit,
            choices={"Save": save_note},
        )

    def _clear_decision(self) -> None:
        decision = self._selected_decision
        assert decision
        self._update_decision(decision, partial(self._review_service.clear_decision, decision))

    def _update_decision(self, decision: Decision, write: Callable[[], None]) -> None:
        def on_written(new_decision: Decision | None) -> None:
            if not isValid(self):  # the dialog may have been deleted during the write
                return
            # The items may have been reloaded during the write, so the row is looked up again.
            for index, item in enumerate(self._items):
                if (
                    item
                    and item.decision_count == 1
                    and item.decision.application_key == decision.application_key
                ):
                    self._update_row(
                        index, item._replace(decision=new_decision) if new_decision else None
                    )
            self._update_buttons()

        self._decision_writer.update_decision(decision, write, on_written, self._show_error)

    def _show_error(self, error: Exception) -> None:
        message = log_and_describe_error(error)
        if isValid(self):
            self.message_label.setText(message)

    def _open_selected_item(self) -> None:
        if (decision := self._selected_decision) is None:
            self._list_bulk_item(self._selected_item)
        elif (row := self._review_service.find_row(decision)) is not None:
            self.accept()
            self._show_row(row)


def _format_details(item: HistoryItem) -> list[str]:
    """Return the cells that follow the "Decision" column."""
    decision = item.decision
    if item.decision_count > 1:
        cells = [
            formatting.format_count(item.decision_count, "application"),
            "",
            "; ".join(decision.reasons),
        ]
    else:
        cells = [
            decision.title or formatting.UNKNOWN_TEXT,
            decision.source_id,
            formatting.format_decision_details(decision),
        ]
    return [*cells, decision.reviewer, formatting.format_local_datetime(decision.decided_at)]
