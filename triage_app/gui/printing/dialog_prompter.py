"""Implements `PrintPrompter` with Qt dialogs."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QWidget

from triage_app.gui.dialogs.file_dialogs import choose_pdf_destination
from triage_app.gui.printing import application_pages

if TYPE_CHECKING:
    from PySide6.QtPrintSupport import QPrinter

    from triage_app.core.scoring.batch_scoring import ScoredBatch


class PrintDialogPrompter:
    write_pdf = staticmethod(application_pages.write_pdf)
    print_pages = staticmethod(application_pages.print_pages)

    def __init__(self, window: QWidget) -> None:
        self._window = window
        self._printer: QPrinter | None = None

    def choose_pdf_path(
        self, scored_batch: ScoredBatch, on_selected: Callable[[Path], None]
    ) -> None:
        choose_pdf_destination(self._window, scored_batch, on_selected)

    def choose_printer(self, title: str, on_selected: Callable[[QPrinter], None]) -> None:
        from PySide6.QtPrintSupport import QPrintDialog, QPrinter  # not needed at start-up

        # The dialog does not own the printer, which must outlive it.
        self._printer = printer = QPrinter(QPrinter.PrinterMode.HighResolution)
        printer.setFullPage(True)
        dialog = QPrintDialog(printer, self._window)
        dialog.setWindowTitle(title)
        dialog.setOption(QPrintDialog.PrintDialogOption.PrintPageRange, False)
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        dialog.finished.connect(lambda is_accepted: on_selected(printer) if is_accepted else None)
        QDialog.open(dialog)  # PySide hides this overload in QPrintDialog
