"""The Model menu, and the quit guard for registry writes and an unsaved candidate model."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Protocol

from triage_app.gui.actions.spec import MODEL_MENU, ActionId, ActionSpec
from triage_app.gui.lazy_modules import model_registry
from triage_app.gui.model_management.registry_writer import MODEL_WRITE_QUEUE
from triage_app.gui.tasks.scheduler import Callback, TaskScheduler

if TYPE_CHECKING:
    from triage_model.ensemble.model import Model


class ModelPrompter(Protocol):
    """The Model menu's windows, without depending on widgets."""

    @property
    def has_unsaved_candidate(self) -> bool:
        """True during training, and until the trained model is saved or discarded."""

    @property
    def has_visible_error(self) -> bool: ...

    def confirm_discard_candidate(self, on_confirmed: Callback) -> None: ...

    def show_retrain_wizard(self) -> None: ...

    def show_model_list(self) -> None: ...

    def show_model_report(self, load_model: Callable[[], Model]) -> None:
        """Show the report of the model that `load_model` returns on a worker thread."""


class ModelManagementController:
    def __init__(self, scheduler: TaskScheduler, prompter: ModelPrompter) -> None:
        self._scheduler = scheduler
        self._prompter = prompter

    def build_action_specs(self) -> list[ActionSpec]:
        prompter = self._prompter
        return [
            ActionSpec(ActionId.RETRAIN, MODEL_MENU, "&Retrain…", prompter.show_retrain_wizard),
            ActionSpec(ActionId.MANAGE_MODELS, MODEL_MENU, "&Manage…", prompter.show_model_list),
            ActionSpec(
                ActionId.SHOW_MODEL_REPORT,
                MODEL_MENU,
                "Re&port",
                self._show_active_model_report,
                starts_group=True,
            ),
        ]

    @property
    def has_unsaved_work(self) -> bool:
        return self._scheduler.is_busy(MODEL_WRITE_QUEUE) or self._prompter.has_unsaved_candidate

    def confirm_close(self, on_confirmed: Callback) -> None:
        """Call `on_confirmed` once no model would be lost, but not after a failed write."""

        def confirm_unless_failed() -> None:
            if not self._prompter.has_visible_error:
                on_confirmed()

        if self._scheduler.is_busy(MODEL_WRITE_QUEUE):
            self._scheduler.call_when_drained(MODEL_WRITE_QUEUE, confirm_unless_failed)
        else:
            self._prompter.confirm_discard_candidate(on_confirmed)

    def _show_active_model_report(self) -> None:
        self._prompter.show_model_report(lambda: model_registry.ModelRegistry().load_active())
