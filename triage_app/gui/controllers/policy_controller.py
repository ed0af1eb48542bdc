"""Edits the screening policy: the send-back reasons, the letters, the checklist and the rules."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from triage_app.core.after_commit import report_as_committed
from triage_app.gui.actions.spec import REVIEW_MENU, ActionId, ActionSpec
from triage_app.gui.controllers.decision_writer import DecisionWriter
from triage_app.gui.controllers.prompter import Prompter
from triage_app.gui.review_state import ReviewState
from triage_app.gui.tasks.scheduler import TaskScheduler
from triage_model.progress import Progress

if TYPE_CHECKING:
    from triage_app.core.letters import LetterWording
    from triage_app.core.storage import SendBackReason
    from triage_app.core.storage.store import Policy, ReviewStore

# Separate from the decisions' queue, because a policy write may wait for the team's server.
POLICY_KEY = "policy"


class PolicyController:
    """Opens the policy editors, and writes their results to the store."""

    def __init__(
        self,
        state: ReviewState,
        scheduler: TaskScheduler,
        prompter: Prompter,
        writer: DecisionWriter,
    ) -> None:
        self._state = state
        self._scheduler = scheduler
        self._prompter = prompter
        self._writer = writer

    def build_action_specs(self) -> list[ActionSpec]:
        can_edit = self._state.can_edit_policy
        return [
            ActionSpec(
                ActionId.EDIT_REASONS,
                REVIEW_MENU,
                "&Edit the reasons…",
                self._edit_reasons,
                is_enabled=can_edit,
            ),
            ActionSpec(
                ActionId.EDIT_LETTERS,
                REVIEW_MENU,
                "Edit the &letters…",
                self._edit_letters,
                is_enabled=can_edit,
            ),
            ActionSpec(
                ActionId.EDIT_CHECKLIST,
                REVIEW_MENU,
                "Edit the &checklist…",
                self._edit_checklist,
                is_enabled=can_edit,
            ),
            ActionSpec(
                ActionId.EDIT_RULES,
                REVIEW_MENU,
                "Edit the &policy rules…",
                self._edit_rules,
                is_enabled=can_edit,
            ),
        ]

    def _edit_reasons(self) -> None:
        self._prompter.edit_reasons(
            lambda reasons: self._write_policy(lambda store: store.set_send_back_reasons(reasons))
        )

    def _edit_letters(self) -> None:
        initial_reasons = self._state.require_session().send_back_reasons

        def write_letters(
            wording: LetterWording, reasons: list[SendBackReason], store: ReviewStore
        ) -> None:
            store.set_letter_wording(wording)
            # Unedited defaults are not stored, so that they still follow each batch's programme.
            if reasons != initial_reasons:
                store.set_send_back_reasons(reasons)

        self._prompter.edit_letters(
            lambda wording, reasons: self._write_policy(partial(write_letters, wording, reasons))
        )

    def _edit_checklist(self) -> None:
        self._prompter.edit_checklist(
            lambda items: self._write_policy(lambda store: store.set_checklist(items))
        )

    def _edit_rules(self) -> None:
        self._prompter.edit_rules(
            lambda rules: self._write_policy(lambda store: store.set_rules(rules))
        )

    def _write_policy(self, write: Callable[[ReviewStore], object]) -> None:
        session = self._state.require_session()
        if not (store := session.store):
            return

        def write_and_reload(_progress: Progress) -> Policy:
            write(store)
            with report_as_committed():
                return store.load_policy()

        def on_written(policy: Policy) -> None:
            if self._state.session is session:
                self._state.set_policy(policy)

        on_failure = partial(self._writer.report_failure, retry=partial(self._write_policy, write))
        self._scheduler.submit_latest(POLICY_KEY, write_and_reload, on_written, on_failure)
