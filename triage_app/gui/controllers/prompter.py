"""The dialogs that controllers can request, without depending on widgets."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Protocol

from triage_app.gui.controllers.decision_writer import DecisionWriter, WriterPrompter

if TYPE_CHECKING:
    from pathlib import Path

    from triage_app.core.checks.duplicates import DuplicateMatch
    from triage_app.core.checks.rules import RuleSet
    from triage_app.core.config.preferences import BatchFiles, ExportOptions
    from triage_app.core.dashboard.summary import Dashboard
    from triage_app.core.letters import LetterWording
    from triage_app.core.queue.queue import QueueResult
    from triage_app.core.review import EarlierBatch, FieldDiff
    from triage_app.core.review.batch_analyzer import SimilarCase
    from triage_app.core.review.erasure import ErasurePlan
    from triage_app.core.scoring.application import Application
    from triage_app.core.storage import Decision, SendBackReason
    from triage_app.core.verdicts import Verdict
    from triage_app.gui.tasks.scheduler import Callback
    from triage_model.array_types import IntArray
    from triage_model.explanation.types import Explanation

# Receives the send-back reasons, the note and the letter, which is None if it must be drafted.
DecisionHandler = Callable[[tuple[str, ...], str, str | None], object]


class Prompter(WriterPrompter, Protocol):
    """Opens non-blocking dialogs about the open batch. A cancelled dialog calls no callback."""

    def choose_batch_files(self, on_selected: Callable[[BatchFiles], object]) -> None: ...

    def choose_resources_file(self, on_selected: Callable[[Path], None]) -> None: ...

    def choose_backup_path(self, on_selected: Callable[[Path], None]) -> None: ...

    def choose_earlier_batch(
        self,
        file_name: str,
        earlier_batches: Sequence[EarlierBatch],
        on_selected: Callable[[EarlierBatch | None], object],
    ) -> None: ...

    def prompt_export(
        self,
        queue_result: QueueResult,
        on_accepted: Callable[[Path, IntArray | None, ExportOptions], None],
    ) -> None: ...

    def prompt_send_back(
        self, row: int, on_accepted: DecisionHandler, on_note_edited: Callable[[str], object]
    ) -> None: ...

    def confirm_bulk_approval(
        self,
        selected_count: int,
        pending_count: int,
        rows: IntArray,
        on_accepted: Callable[[IntArray], object],
    ) -> None:
        """Wait for the checks, then pass the confirmed subset of `rows` to `on_accepted`."""

    def confirm_bulk_decision(
        self,
        verdict: Verdict,
        selected_count: int,
        pending_count: int,
        on_accepted: DecisionHandler,
    ) -> None:
        """Confirm a decision on the pending rows of the selection, or on all if none is pending."""

    def confirm_erasure(self, title: str, plan: ErasurePlan, on_confirmed: Callback) -> None: ...

    def edit_preferences(self, on_saved: Callback) -> None: ...

    def edit_reasons(self, on_saved: Callable[[list[SendBackReason]], object]) -> None: ...

    def edit_letters(
        self, on_saved: Callable[[LetterWording, list[SendBackReason]], object]
    ) -> None: ...

    def edit_rules(self, on_saved: Callable[[RuleSet], object]) -> None: ...

    def edit_checklist(self, on_saved: Callable[[list[str]], object]) -> None: ...

    def show_history(self, writer: DecisionWriter, select_row: Callable[[int], object]) -> None: ...

    def show_load_report(self) -> None: ...

    def show_model_card(self) -> None: ...

    def show_dashboard(self, dashboard: Dashboard) -> None: ...

    def show_shap_table(self, explanation: Explanation, is_provisional: bool) -> None: ...

    def show_changes(self, decision: Decision, diffs: Sequence[FieldDiff]) -> None: ...

    def show_duplicates(
        self, application: Application, duplicates: Sequence[DuplicateMatch]
    ) -> None: ...

    def show_similar_case(self, application: Application, case: SimilarCase) -> None: ...
