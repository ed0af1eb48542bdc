"""Reports errors. An unexpected error's message may quote an applicant, so it is neither shown nor
logged."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from traceback import format_tb

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from triage_app.core.error_log import log_and_describe_error
from triage_app.gui.dialogs.base import make_read_only_text, show_info_dialog
from triage_app.gui.tasks.scheduler import Callback
from triage_app.gui.widgets.banners import Banner
from triage_app.gui.widgets.factories import make_label
from triage_model.errors import TriageError


class ErrorBanner(Banner):
    """The window's error reporter. Any thread may emit `error_raised`."""

    error_raised = Signal(object)

    def __init__(self, variant: str = "alert") -> None:
        super().__init__(variant)
        self.error_raised.connect(self.report_error)

    def report_error(
        self, error: BaseException, action_text: str = "", on_action: Callback | None = None
    ) -> None:
        """Show `error`. `action_text` and `on_action` apply only to a `TriageError`."""
        message = log_and_describe_error(error)
        if isinstance(error, TriageError):
            self.show_message(message, action_text, on_action)
        else:
            details = "".join([f"{type(error).__name__}\n", *format_tb(error.__traceback__)])
            self.show_message(
                message,
                "Show details",
                partial(_show_error_details, self.window(), message, details),
            )

    @contextmanager
    def install_exception_hooks(self) -> Iterator[None]:
        """Report uncaught exceptions from any thread while the context is active."""
        previous_hooks = sys.excepthook, threading.excepthook
        sys.excepthook = lambda _type, error, _traceback: self.error_raised.emit(error)
        threading.excepthook = lambda hook_args: self.error_raised.emit(hook_args.exc_value)
        try:
            yield
        finally:
            sys.excepthook, threading.excepthook = previous_hooks


def _show_error_details(parent: QWidget, message: str, details: str) -> None:
    advice = (
        "If it happens again, pass this on to whoever looks after Triage. It quotes no application."
    )
    labels = (make_label(message, wrap=True), make_label(advice, "muted", wrap=True))
    show_info_dialog(
        parent,
        "What went wrong",
        *labels,
        make_read_only_text("Details of the error", details),
        size=(760, 440),
    )
