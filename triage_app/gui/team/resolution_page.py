"""The page on which an admin resolves disagreements between reviewers."""

from __future__ import annotations

from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QFrame, QPushButton, QTreeView

from triage_app.core.config.preferences import Preferences
from triage_app.core.letters import DEFAULT_LETTER_WORDING, LetterWording
from triage_app.core.verdicts import Verdict
from triage_app.gui import formatting
from triage_app.gui.controllers.decision_writer import DecisionWriter
from triage_app.gui.dialogs.send_back import DecisionDetails, SendBackDialog
from triage_app.gui.lazy_modules import agreement
from triage_app.gui.model_management.tool_window import WidgetContainer, make_hint_label
from triage_app.gui.tasks.scheduler import Callback, TaskScheduler
from triage_app.gui.team.disagreement_view import DisagreementListModel, DisagreementView
from triage_app.gui.widgets.factories import (
    ElidedLabel,
    Stretch,
    add_shortcut_badge,
    make_button,
    make_column,
    make_frame,
    make_row,
    notify_screen_reader,
)

if TYPE_CHECKING:
    from triage_app.core.agreement import Disagreement
    from triage_app.core.storage import ReviewStore, SendBackReason
    from triage_app.core.storage.contents import ApplicationContent

CONTENT_TASK = "team.load_disagreement"
LIST_WIDTH_PX = 250
NO_DISAGREEMENTS_MESSAGE = (
    "No disagreements. When one reviewer approves an application and another sends it back, it "
    "waits here for you.\n\nTo gather second opinions, give a share of a batch to two "
    "reviewers when you publish or split it."
)


class ResolutionPage(QFrame):
    """A list of disagreements, the selected one in detail, and buttons to resolve it."""

    resolution_changed = Signal()
    failed = Signal(object)

    def __init__(
        self, scheduler: TaskScheduler, decision_writer: DecisionWriter, preferences: Preferences
    ) -> None:
        super().__init__()
        self._scheduler = scheduler
        self._decision_writer = decision_writer
        self._preferences = preferences
        self._store: ReviewStore | None = None
        self._reasons: list[SendBackReason] = []
        self._letter_wording = DEFAULT_LETTER_WORDING
        self._undo_stack: list[Disagreement] = []  # the state of each before its change
        self._current_disagreement: Disagreement | None = None
        self._is_writing = False
        self.button_shortcuts: list[QKeySequence] = []
        self.model = DisagreementListModel(self)
        self._list_view = QTreeView(
            rootIsDecorated=False, uniformRowHeights=True, headerHidden=True
        )
        self._list_view.setModel(self.model)
        self._list_view.setAccessibleName("Disagreements")
        self._list_view.setFixedWidth(LIST_WIDTH_PX)
        self._list_view.selectionModel().currentChanged.connect(self._load_selected_content)
        self.detail_view: DisagreementView | None = None
        self._detail_container = WidgetContainer()
        self._status_label = ElidedLabel("muted")
        self._buttons = (
            self._make_shortcut_button(
                "Approve", "A", partial(self._resolve_current, Verdict.APPROVED)
            ),
            self._make_shortcut_button("Send back", "R", self._prompt_send_back),
            self._make_shortcut_button("Reopen", "X", partial(self._resolve_current, None)),
            self._make_shortcut_button("Undo", "Ctrl+Z", self._undo_resolution),
        )
        for key, offset in (("J", 1), ("K", -1)):
            QShortcut(QKeySequence(key), self).activated.connect(
                partial(self._move_selection, offset)
            )
        for key, direction in (("Space", 1), ("Shift+Space", -1)):
            shortcut = QShortcut(QKeySequence(key), self._list_view)
            shortcut.setContext(Qt.ShortcutContext.WidgetShortcut)
            shortcut.activated.connect(partial(self._scroll_page, direction))
        content_layout = make_column(
            make_row(self._list_view, Stretch(self._detail_container), spacing=12),
            make_row(*self._buttons, 8, Stretch(self._status_label)),
            spacing=10,
        )
        self._content_frame = make_frame("bare", content_layout)
        self._empty_label = make_hint_label(NO_DISAGREEMENTS_MESSAGE)
        self._empty_label.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.setLayout(make_column(self._content_frame, self._empty_label, margins=(0, 12, 0, 0)))

    def show_disagreements(
        self,
        store: ReviewStore,
        reasons: list[SendBackReason],
        letter_wording: LetterWording,
        disagreements: list[Disagreement],
    ) -> None:
        """Replace the list and keep the selection. A different `store` clears the undo stack."""
        if store is not self._store:
            self._undo_stack.clear()
            self._status_label.clear()
        previous_disagreement = self._current_disagreement
        self._current_disagreement = None
        self._store = store
        self._reasons = reasons
        self._letter_wording = letter_wording
        self._scheduler.cancel_task(CONTENT_TASK)
        self.model.set_items(disagreements)
        self._content_frame.setVisible(bool(disagreements))
        self._empty_label.setVisible(not disagreements)
        self._select_index(self.model.find_index(previous_disagreement) or 0)
        self._update_buttons()
        if self._list_view.isVisible():
            self._list_view.setFocus()

    def format_counts(self) -> str:
        """Return the unresolved and resolved counts as a sentence, or "" for an empty list."""
        items = self.model.items
        resolved_count = sum(item.resolution is not None for item in items)
        text = f"{len(items) - resolved_count:,} to resolve, {resolved_count:,} resolved."
        return text if items else ""

    def _make_shortcut_button(self, title: str, key: str, on_click: Callback) -> QPushButton:
        button = make_button(title, on_click)
        shortcut = QShortcut(QKeySequence(key), self)
        shortcut.setAutoRepeat(False)
        shortcut.activated.connect(button.click)
        self.button_shortcuts.append(shortcut.key())
        return add_shortcut_badge(button, key) if len(key) == 1 else button

    def _select_index(self, index: int) -> None:
        if 0 <= index < len(self.model.items):
            if index == self._list_view.currentIndex().row():
                self._load_selected_content()
            self._list_view.setCurrentIndex(self.model.index(index))

    def _move_selection(self, offset: int) -> None:
        self._select_index(self._list_view.currentIndex().row() + offset)

    def _scroll_page(self, direction: int) -> None:
        if self.detail_view:
            scroll_bar = self.detail_view.text_viewer.verticalScrollBar()
            scroll_bar.setValue(scroll_bar.value() + direction * scroll_bar.pageStep())

    def _load_selected_content(self) -> None:
        store = self._store
        assert store
        disagreement = self.model.items[self._list_view.currentIndex().row()]
        self._scheduler.submit_latest(
            CONTENT_TASK,
            lambda _: disagreement.load_content(store),
            partial(self._on_content_loaded, disagreement),
            self.failed.emit,
        )

    def _on_content_loaded(
        self, disagreement: Disagreement, content: ApplicationContent | None
    ) -> None:
        self._current_disagreement = disagreement
        self.detail_view = view = DisagreementView(disagreement, content)
        self._detail_container.set_widget(view)
        for pair in pairwise(
            [self._list_view, view.text_viewer, view.decisions_area, *self._buttons]
        ):
            self.setTabOrder(*pair)
        self._update_buttons()

    def _update_buttons(self) -> None:
        approve_button, send_back_button, reopen_button, undo_button = self._buttons
        disagreement = self._current_disagreement
        for button in (approve_button, send_back_button):
            button.setEnabled(disagreement is not None)
        reopen_button.setEnabled(bool(disagreement and disagreement.resolution))
        undo_button.setEnabled(bool(self._undo_stack))

    @property
    def _resolvable_disagreement(self) -> Disagreement | None:
        """None while writing or loading, when a key press is meant for the next application."""
        is_busy = self._is_writing or self._scheduler.is_busy(CONTENT_TASK)
        return None if is_busy else self._current_disagreement

    def _prompt_send_back(self) -> None:
        if disagreement := self._resolvable_disagreement:
            resolution = disagreement.resolution
            note = resolution.note if resolution else ""
            send_backs = (
                DecisionDetails(decision.reasons, note, decision.letter)
                for decision in (resolution, *disagreement.reviewer_decisions)
                if decision and decision.verdict is Verdict.SENT_BACK
            )
            SendBackDialog(
                self,
                formatting.quote_title(disagreement.title),
                self._reasons,
                next(send_backs, DecisionDetails(note=note)),
                partial(self._write_resolution, disagreement, Verdict.SENT_BACK),
            ).open_for_application(self._letter_wording, disagreement.title, ())

    def _resolve_current(self, verdict: Verdict | None) -> None:
        if disagreement := self._resolvable_disagreement:
            self._write_resolution(disagreement, verdict, DecisionDetails())

    def _undo_resolution(self) -> None:
        if not self._is_writing:
            previous = self._undo_stack[-1].resolution
            self._write_resolution(
                self._undo_stack[-1],
                previous.verdict if previous else None,
                DecisionDetails(previous.reasons, previous.note, previous.letter)
                if previous
                else DecisionDetails(),
                is_undo=True,
            )

    def _write_resolution(
        self,
        disagreement: Disagreement,
        verdict: Verdict | None,
        details: DecisionDetails,
        is_undo: bool = False,
    ) -> None:
        """Resolve `disagreement` with `verdict`, or reopen it if `verdict` is None."""
        store = self._store
        assert store

        def submit_write() -> None:
            name = store.login or self._preferences.reviewer
            write = partial(agreement.reopen_disagreement, store, disagreement, name)
            if verdict:
                write = partial(
                    agreement.resolve_disagreement, store, disagreement, name, verdict, *details
                )
            self._is_writing = True
            self._decision_writer.submit_write(lambda _: write(), on_success, on_failure)

        def on_success(updated_disagreement: Disagreement) -> None:
            self._is_writing = False
            if store is self._store:
                self._undo_stack = (
                    self._undo_stack[:-1] if is_undo else [*self._undo_stack, disagreement]
                )
                self._on_resolution_written(
                    updated_disagreement, advance=not (is_undo or disagreement.resolution)
                )

        def on_failure(error: Exception) -> None:
            self._is_writing = False
            self.failed.emit(error)

        self._list_view.setFocus()
        if store.login:
            submit_write()
        else:
            self._decision_writer.call_with_reviewer_name(submit_write)

    def _on_resolution_written(self, disagreement: Disagreement, advance: bool) -> None:
        self.model.replace_item(disagreement)
        index = self.model.find_index(disagreement) or 0
        self._select_index(self.model.find_next_unresolved(index) if advance else index)
        verdict = disagreement.resolution.verdict if disagreement.resolution else None
        verb = formatting.VERDICT_PAST_TENSE[verdict] if verdict else "Reopened"
        message = f"{verb} {formatting.quote_title(disagreement.title or disagreement.source_id)}"
        self._status_label.setText(message)
        notify_screen_reader(self, message)
        self._update_buttons()
        self.resolution_changed.emit()
