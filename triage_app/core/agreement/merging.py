"""Merges imported decisions into the stored decisions on the same versions."""

from collections.abc import Iterable, Sequence

from triage_app.core.agreement.attribution import AttributedDecision
from triage_app.core.agreement.import_result import DecisionChange, ImportResult
from triage_app.core.review.decision_history import (
    DecisionKind,
    ReviewerDecision,
    VersionDecisions,
    iter_version_decisions,
)
from triage_app.core.storage.repositories.decisions import DecisionValues
from triage_app.core.storage.repositories.event_log import Operation
from triage_app.core.storage.repositories.transaction import StoreTransaction
from triage_app.core.storage.types import Decision, LogEntry, OperationType, generate_id
from triage_app.core.verdicts import Verdict


class DecisionMerger:
    """Collects the decisions and operations that update `target_versions`, for `write_changes`.

    Each decision gets its own operation, timestamped with its `updated_at`, so the later of two
    decisions always wins, whatever the order or route of their import.
    """

    def __init__(
        self,
        transaction: StoreTransaction,
        target_versions: Sequence[VersionDecisions],
        batch_id: str,
        importer: str,
        result: ImportResult,
    ) -> None:
        self._batch_id, self._importer, self._result = batch_id, importer, result
        self._decision_rows: list[DecisionValues] = []
        self._operations: list[tuple[Operation, list[LogEntry]]] = []
        versions_by_key = {version.application_key: version for version in target_versions}
        for stored in iter_version_decisions(transaction, versions_by_key):
            if stored.digest.is_compatible_with(versions_by_key[stored.application_key].digest):
                versions_by_key[stored.application_key].decisions_by_slot = stored.decisions_by_slot
                versions_by_key[stored.application_key].imported_ids = stored.imported_ids
        self._unerased_version_ids = transaction.applications.find_unerased_versions(
            [version.version_id for version in target_versions]
        )

    def write_changes(self, transaction: StoreTransaction) -> None:
        transaction.decisions.insert_decisions(self._decision_rows)
        transaction.log.append_operations(self._operations)

    def merge_decisions(
        self,
        version_decisions: VersionDecisions,
        imported_decisions: Iterable[AttributedDecision],
        current_decision: Decision | None,
        source_id: str,
    ) -> None:
        """Merge `imported_decisions` into `version_decisions`, and count them in the result."""
        result = self._result
        earlier_ids = _get_unwithdrawn_ids(version_decisions)
        has_changed = is_contradicted = False
        for attributed in sorted(imported_decisions, key=_get_merge_order):
            incoming = attributed.get_decision(version_decisions)
            existing = version_decisions.decisions_by_slot.get(incoming.slot)
            if version_decisions.version_id not in self._unerased_version_ids:
                incoming = incoming._replace(note="", letter="")
            elif existing and existing.decided_at == incoming.decided_at:
                listed = attributed.listed
                incoming = incoming._replace(
                    note=existing.note if listed.is_note_omitted else incoming.note,
                    letter=existing.letter if listed.is_letter_omitted else incoming.letter,
                )
            if existing and not _is_update(version_decisions, incoming, existing):
                result.already_known_count += incoming.verdict is not None
            elif (
                existing
                and existing is version_decisions.resolution
                and not _can_replace_resolution(incoming, existing)
            ):
                is_contradicted = True
            else:
                self._count_change(
                    version_decisions, incoming, attributed.listed.decision.reviewer, source_id
                )
                self._append_decision(version_decisions, incoming)
                has_changed = True
        if has_changed:
            other_version_decision = (
                current_decision
                if current_decision and current_decision.id not in earlier_ids
                else None
            )
            self._set_current_decision(
                version_decisions,
                _select_current_decision_id(
                    version_decisions, current_decision, other_version_decision
                ),
                earlier_ids,
            )
            result.disputed_count += version_decisions.is_disputed
        result.resolved_count += bool(
            version_decisions.resolution and (has_changed or is_contradicted)
        )

    def _count_change(
        self,
        version: VersionDecisions,
        incoming: ReviewerDecision,
        listed_name: str,
        source_id: str,
    ) -> None:
        result, existing = self._result, version.decisions_by_slot.get(incoming.slot)
        if existing and existing.verdict:
            result.updated_count += 1
            result.local_replaced_count += existing.id not in version.imported_ids
            result.changes.append(DecisionChange(source_id, existing, incoming))
        elif incoming.verdict:
            result.new_counts_by_reviewer[incoming.reviewer] += 1
            result.changes.append(DecisionChange(source_id, None, incoming))
            if incoming.reviewer != listed_name:
                result.renamed_reviewers[incoming.reviewer] = listed_name

    def _append_decision(self, version: VersionDecisions, decision: ReviewerDecision) -> None:
        independent_ids = (
            existing.id
            for existing in version.decisions_by_slot.values()
            if existing.kind is DecisionKind.INDEPENDENT
        )
        previous_id = (
            next(independent_ids, None) if decision.kind is DecisionKind.INFORMED else None
        )
        version.decisions_by_slot[decision.slot] = decision = decision._replace(id=generate_id())
        version.imported_ids.add(decision.id)
        verdict = decision.verdict or Verdict.UNSURE
        self._decision_rows.append(
            decision.to_row()
            | {"version": version.version_id, "batch": self._batch_id, "verdict": verdict}
        )
        entries = [LogEntry(version.application_key, decision.id, previous_id)]
        if not decision.verdict:
            # A tombstone is logged as decided and cleared, so that no older list restores it.
            entries.append(LogEntry(version.application_key, None, decision.id))
        is_resolution = decision.kind is DecisionKind.RESOLUTION
        operation_type = OperationType.IMPORT_RESOLUTION if is_resolution else OperationType.IMPORT
        operation = Operation(generate_id(), operation_type, self._importer, decision.updated_at)
        self._operations.append((operation, entries))

    def _set_current_decision(
        self, version: VersionDecisions, decision_id: str | None, earlier_ids: set[str]
    ) -> None:
        """Make `decision_id` current, and deactivate the superseded decisions."""
        _, entries = self._operations[-1]
        retained_ids = {
            decision.id
            for decision in (*version.reviewer_decisions, version.resolution)
            if decision
        }
        for superseded_id in (earlier_ids | _get_unwithdrawn_ids(version)) - retained_ids:
            entries.append(LogEntry(version.application_key, decision_id, superseded_id))
        if decision_id and entries[-1].decision_id != decision_id:
            entries.append(LogEntry(version.application_key, decision_id, None))


def _get_unwithdrawn_ids(version: VersionDecisions) -> set[str]:
    return {decision.id for decision in version.decisions_by_slot.values() if decision.verdict}


def _get_merge_order(attributed: AttributedDecision) -> tuple[bool, float, bool]:
    """Sort independent decisions first, because an informed decision's entry refers to one."""
    incoming = attributed.listed.decision
    return incoming.kind is not DecisionKind.INDEPENDENT, -incoming.updated_at, not incoming.note


def _is_update(
    version: VersionDecisions, incoming: ReviewerDecision, existing: ReviewerDecision
) -> bool:
    """Return whether `incoming` is later, or has a note or letter that an earlier list omitted."""
    if incoming.updated_at == existing.updated_at and existing.id in version.imported_ids:
        return bool(
            (incoming.note and not existing.note) or (incoming.letter and not existing.letter)
        )
    return incoming.updated_at > existing.updated_at


def _can_replace_resolution(
    imported_decision: ReviewerDecision, resolution: ReviewerDecision
) -> bool:
    """Only a later resolution by the same author replaces a resolution."""
    return (
        imported_decision.verdict is not None and imported_decision.reviewer == resolution.reviewer
    )


def _select_current_decision_id(
    version_decisions: VersionDecisions,
    current_decision: Decision | None,
    other_version_decision: Decision | None,
) -> str | None:
    """Return the id of the decision that the queue shows, preferring `current_decision`.

    `other_version_decision` is `current_decision` if that is on another version, or else None.
    """
    outcome = version_decisions.effective_decision
    candidates = [
        decision
        for decision in version_decisions.reviewer_decisions
        if outcome is None or decision.verdict is outcome.verdict
    ]
    if (
        current_decision
        and not version_decisions.resolution
        and current_decision.id in {decision.id for decision in candidates}
    ):
        return current_decision.id
    best = outcome or next(reversed(candidates), None)
    if other_version_decision and not (
        best and best.decided_at > other_version_decision.decided_at.timestamp()
    ):
        return other_version_decision.id
    return best.id if best else None
