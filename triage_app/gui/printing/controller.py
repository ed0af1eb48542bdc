"""Handles the actions that print the selected applications or save them as PDF."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from triage_app.gui.actions.spec import FILE_MENU, ActionId, ActionSpec
from triage_app.gui.controllers.decision_writer import DecisionWriter
from triage_app.gui.controllers.job_runner import JobRunner
from triage_app.gui.controllers.navigation import QueueView
from triage_app.gui.formatting import format_count
from triage_app.gui.printing.items import PrintItem, capture_print_items
from triage_app.gui.review_state import ReviewState
from triage_model.errors import TriageError
from triage_model.progress import Progress

if TYPE_CHECKING:
    from PySide6.QtPrintSupport import QPrinter

    from triage_app.core.review.session import ReviewSession
    from triage_app.core.scoring.batch_scoring import ScoredBatch

# A PDF is built in memory, and Ctrl+A may have selected a whole batch.
MAX_PRINTED_COUNT = 5000


class PrintPrompter(Protocol):
    """Prompts for a destination and paints on it. Call the two painting methods on a worker."""

    def choose_pdf_path(
        self, scored_batch: ScoredBatch, on_selected: Callable[[Path], None]
    ) -> None: ...

    def choose_printer(self, title: str, on_selected: Callable[[QPrinter], None]) -> None: ...

    def write_pdf(
        self, path: Path, session: ReviewSession, items: list[PrintItem], progress: Progress
    ) -> None: ...

    def print_pages(
        self, printer: QPrinter, session: ReviewSession, items: list[PrintItem], progress: Progress
    ) -> None: ...


class PrintController:
    def __init__(
        self,
        state: ReviewState,
        prompter: PrintPrompter,
        queue_view: QueueView,
        job_runner: JobRunner,
        writer: DecisionWriter,
        report_error: Callable[[Exception], object],
    ) -> None:
        self._state = state
        self._prompter = prompter
        self._queue_view = queue_view
        self._job_runner = job_runner
        self._writer = writer
        self._report_error = report_error

    def build_action_specs(self) -> list[ActionSpec]:
        def make_spec(
            action_id: ActionId,
            title: str,
            prompt: Callable[[ReviewSession, list[int]], None],
            shortcut: str,
        ) -> ActionSpec:
            return ActionSpec(
                action_id,
                FILE_MENU,
                title,
                partial(self._writer.call_when_saved, partial(self._call_with_selection, prompt)),
                (shortcut,),
                lambda: self._state.has_current_row() and not self._job_runner.is_busy,
            )

        return [
            make_spec(ActionId.PRINT, "Prin&t…", self._prompt_printer, "Ctrl+P"),
            make_spec(ActionId.SAVE_PDF, "Save as PD&F…", self._prompt_pdf_path, "Ctrl+Shift+P"),
        ]

    def save_pdf(self, session: ReviewSession, rows: list[int], path: Path) -> None:
        items = capture_print_items(session, rows)

        def write_file(progress: Progress) -> str:
            self._prompter.write_pdf(path, session, items, progress)
            return f"Saved {format_count(len(items), 'application')} to {path}."

        self._job_runner.submit_write(f"Saving {path.name}", write_file, path)

    def print_rows(self, session: ReviewSession, rows: list[int], printer: QPrinter) -> None:
        items = capture_print_items(session, rows)

        def print_pages(progress: Progress) -> str:
            self._prompter.print_pages(printer, session, items, progress)
            return f"Sent {format_count(len(items), 'application')} to the printer."

        self._job_runner.submit_write("Printing", print_pages)

    def _call_with_selection(self, prompt: Callable[[ReviewSession, list[int]], None]) -> None:
        if (current_row := self._state.current_row) is None:
            return
        rows = self._queue_view.get_selected_rows()
        if len(rows) <= MAX_PRINTED_COUNT:
            prompt(self._state.require_session(), rows.tolist() or [current_row])
        else:
            self._report_error(
                TriageError(
                    f"{len(rows):,} applications are selected, and at most {MAX_PRINTED_COUNT:,} "
                    "can be printed at once. Select fewer, or export the list."
                )
            )

    def _prompt_pdf_path(self, session: ReviewSession, rows: list[int]) -> None:
        self._prompter.choose_pdf_path(session.scored_batch, partial(self.save_pdf, session, rows))

    def _prompt_printer(self, session: ReviewSession, rows: list[int]) -> None:
        title = f"Print {format_count(len(rows), 'application')}"
        self._prompter.choose_printer(title, partial(self.print_rows, session, rows))
