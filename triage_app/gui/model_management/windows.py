"""The Model menu's windows, created on first use, and their banners in the main window."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property, partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QApplication, QWidget

from triage_app.core.config.preferences import Preferences
from triage_app.gui.lazy_modules import model_registry
from triage_app.gui.model_management.registry_writer import ModelRegistryWriter
from triage_app.gui.model_management.rescore_controller import RescoreController
from triage_app.gui.review_state import ReviewState
from triage_app.gui.tasks.scheduler import Callback, Task, TaskScheduler
from triage_app.gui.widgets.banners import Banner
from triage_app.gui.widgets.progress import ProgressBanner

if TYPE_CHECKING:
    from triage_app.gui.model_management.model_list import ModelListWindow
    from triage_app.gui.model_management.report_window import ReportWindow
    from triage_app.gui.model_management.retrain_wizard import RetrainWizard
    from triage_app.gui.model_management.tool_window import ToolWindow
    from triage_model.ensemble.model import Model


class ModelWindows(QObject):
    """Implements the `ModelPrompter` protocol."""

    message_posted = Signal(str)

    def __init__(
        self,
        window: QWidget,
        scheduler: TaskScheduler,
        registry_writer: ModelRegistryWriter,
        rescore_controller: RescoreController,
        state: ReviewState,
        preferences: Preferences,
    ) -> None:
        super().__init__(window)
        self._window = window
        self._scheduler = scheduler
        self._state = state
        self._preferences = preferences
        self._tool_windows: list[ToolWindow] = []
        self._has_started_training = False
        self._registry_writer = registry_writer
        self.rescore_banner = ProgressBanner(on_action=rescore_controller.abort_rescoring)
        self.training_progress_banner = ProgressBanner(
            action_text="Show", on_action=self.show_retrain_wizard
        )
        self.training_banner = Banner("notice")
        self.warning_banner = Banner("notice")
        rescore_controller.rescoring_started.connect(
            partial(self.rescore_banner.track_task, "Rescoring with the active model")
        )
        rescore_controller.warning_posted.connect(self.warning_banner.show_message)
        rescore_controller.retraining_requested.connect(self.show_retrain_wizard)
        rescore_controller.warning_cleared.connect(self.warning_banner.hide)

    @cached_property
    def retrain_wizard(self) -> RetrainWizard:
        from triage_app.gui.model_management.retrain_wizard import RetrainWizard

        wizard = RetrainWizard(
            self._window, self._scheduler, self._registry_writer, self._state, self._preferences
        )
        wizard.training_started.connect(self._on_training_started)
        wizard.training_finished.connect(self._on_training_finished)
        wizard.candidate_resolved.connect(self.training_banner.hide)
        wizard.candidate_resolved.connect(self.message_posted)
        wizard.report_requested.connect(lambda model: self.show_model_report(lambda: model))
        self._tool_windows.append(wizard)
        return wizard

    @cached_property
    def model_list_window(self) -> ModelListWindow:
        from triage_app.gui.model_management.model_list import ModelListWindow

        list_window = ModelListWindow(self._window, self._scheduler, self._registry_writer)
        list_window.active_model_changed.connect(self.message_posted)
        list_window.report_requested.connect(
            lambda key: self.show_model_report(
                lambda: model_registry.ModelRegistry().load_by_key(key)
            )
        )
        self._tool_windows.append(list_window)
        return list_window

    @cached_property
    def report_window(self) -> ReportWindow:
        from triage_app.gui.model_management.report_window import ReportWindow

        report_window = ReportWindow(self._window, self._scheduler, self._registry_writer)
        self._tool_windows.append(report_window)
        return report_window

    @property
    def has_unsaved_candidate(self) -> bool:
        return self._has_started_training and self.retrain_wizard.has_unsaved_work

    @property
    def has_visible_error(self) -> bool:
        return any(window.error_banner.isVisible() for window in self._tool_windows)

    def confirm_discard_candidate(self, on_confirmed: Callback) -> None:
        self.retrain_wizard.confirm_close(on_confirmed)

    def show_retrain_wizard(self) -> None:
        self.retrain_wizard.show_and_activate()

    def show_model_list(self) -> None:
        self.model_list_window.show_and_activate()

    def show_model_report(self, load_model: Callable[[], Model]) -> None:
        self.report_window.show_model_report(load_model)

    def hide_windows(self) -> None:
        for window in self._tool_windows:
            window.hide()

    def _on_training_started(self, task: Task, expected_seconds: float) -> None:
        self._has_started_training = True
        self.training_banner.hide()
        self.training_progress_banner.track_task("Retraining", task, expected_seconds)

    def _on_training_finished(self, message: str) -> None:
        # Raising the wizard would take the keyboard focus from a reviewer who is typing.
        self.training_banner.show_message(message, "Show", self.show_retrain_wizard)
        QApplication.alert(self._window)
