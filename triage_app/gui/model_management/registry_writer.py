"""Writes to the model registry, in order and off the GUI thread."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QObject, Signal

from triage_app.gui.controllers.messages import ErrorReporter
from triage_app.gui.lazy_modules import model_registry
from triage_app.gui.tasks.scheduler import Callback, FailureHandler, Result, TaskScheduler

# Also used for exported models and reports, so that quitting waits for those files too.
MODEL_WRITE_QUEUE = "model.write"


class ModelRegistryWriter(QObject):
    """`registry_changed` also follows a failed change, which another process may have caused."""

    registry_changed = Signal()

    def __init__(self, parent: QObject, scheduler: TaskScheduler) -> None:
        super().__init__(parent)
        self._scheduler = scheduler

    @property
    def is_busy(self) -> bool:
        return self._scheduler.is_busy(MODEL_WRITE_QUEUE)

    def submit_change(
        self,
        change: Callable[[model_registry.ModelRegistry], Result],
        on_success: Callable[[Result], object],
        on_failure: FailureHandler,
    ) -> None:
        """Call `change` with the registry on a worker thread, after all earlier writes."""
        task = self._scheduler.submit_serial(
            MODEL_WRITE_QUEUE,
            lambda _: change(model_registry.ModelRegistry()),
            on_success,
            on_failure,
        )
        task.succeeded.connect(self.registry_changed)
        task.failed.connect(self.registry_changed)

    def report_error(self, error_banner: ErrorReporter, error: Exception, retry: Callback) -> None:
        """Show `error`. For an unusable active model, offer to activate the starter and `retry`."""
        activate_starter = None
        if isinstance(error, model_registry.ActiveModelError):
            activate_starter = partial(self._activate_starter, error_banner, retry)
        error_banner.report_error(error, "Use the starter", activate_starter)

    def _activate_starter(self, error_banner: ErrorReporter, on_success: Callback) -> None:
        error_banner.hide()
        self.submit_change(
            lambda registry: registry.activate_model(model_registry.STARTER_KEY),
            lambda _: on_success(),
            error_banner.report_error,
        )
