"""Disagreements, where one reviewer approved and another sent back, and their resolution."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from triage_app.core.checks.default_policy import SendBackReason, select_reasons
from triage_app.core.letters import LetterTemplate
from triage_app.core.programme import detect_programme
from triage_app.core.review.decision_history import (
    ReviewerDecision,
    VersionDecisions,
    iter_version_decisions,
)
from triage_app.core.storage import OperationType, ReviewStore
from triage_app.core.storage.contents import ApplicationContent
from triage_app.core.storage.repositories.decisions import build_decision_values
from triage_app.core.storage.repositories.transaction import StoreTransaction
from triage_app.core.storage.types import DEFINITE_VERDICTS, LogEntry, sanitize_text
from triage_app.core.verdicts import Verdict
from triage_model.errors import TriageError

PROGRAMME_SAMPLE_SIZE = 50


@dataclass(frozen=True, slots=True)
class Disagreement:
    """The conflicting decisions on one version. `title` is empty after erasure."""

    application_key: str
    version_id: str
    source_id: str
    title: str
    reviewer_decisions: tuple[ReviewerDecision, ...]
    resolution: ReviewerDecision | None

    def load_content(self, store: ReviewStore) -> ApplicationContent | None:
        """Return the disputed version, or None if it is erased or malformed."""
        return store.load_version_content(self.version_id)


def build_disagreements(
    transaction: StoreTransaction, disputed_versions: Sequence[VersionDecisions]
) -> list[Disagreement]:
    """Return one `Disagreement` per entry of `disputed_versions`, with its id and title."""
    labels = transaction.applications.load_labels(
        [version.version_id for version in disputed_versions]
    )
    return [
        Disagreement(
            version.application_key,
            version.version_id,
            *labels[version.version_id],
            tuple(version.reviewer_decisions),
            version.resolution,
        )
        for version in disputed_versions
    ]


def resolve_disagreement(
    store: ReviewStore,
    disagreement: Disagreement,
    resolver: str,
    verdict: Verdict,
    reasons: Iterable[str] = (),
    note: str = "",
    letter: str | None = None,
) -> Disagreement:
    """Record a resolution, replacing any earlier one. The reviewers' decisions are unchanged."""
    if verdict not in DEFINITE_VERDICTS:
        raise TriageError("A disagreement is resolved by approving or sending back.")
    with store.open_write_transaction() as transaction:
        version = _load_version_decisions(transaction, disagreement)
        base_id = next(iter(version.decisions_by_slot.values())).id
        reviewer = store.login or sanitize_text(resolver)
        values = build_decision_values(reviewer, verdict, reasons, note)
        if verdict is Verdict.SENT_BACK:
            values["letter"] = (
                _choose_resolution_letter(store, version, values["reasons"], disagreement.title)
                if letter is None
                else sanitize_text(letter)
            )
        decision_id = transaction.decisions.insert_amended_copy(base_id, values)
        _append_resolve_operation(store, transaction, version, resolver, decision_id)
        return _reload_disagreement(transaction, disagreement)


def reopen_disagreement(
    store: ReviewStore, disagreement: Disagreement, resolver: str
) -> Disagreement:
    """Withdraw the resolution of `disagreement`, and return its new state."""
    with store.open_write_transaction() as transaction:
        version = _load_version_decisions(transaction, disagreement)
        if not version.resolution:
            raise TriageError(f"The disagreement on “{disagreement.source_id}” is not resolved.")
        _append_resolve_operation(store, transaction, version, resolver, None)
        return _reload_disagreement(transaction, disagreement)


def load_resolution_reasons(store: ReviewStore) -> list[SendBackReason]:
    """Return the reasons for the programme of the latest decisions, as no batch need be open."""
    programme = detect_programme(store.load_decided_batch(PROGRAMME_SAMPLE_SIZE).batch)
    return select_reasons(store.get_send_back_reasons(), programme)


def _choose_resolution_letter(
    store: ReviewStore, version: VersionDecisions, reasons: list[str], title: str
) -> str:
    """Return the letter of a reviewer whose send-back the resolution upholds, or else a draft."""
    for decision in reversed(version.reviewer_decisions):
        if decision.letter and (not reasons or set(reasons) == set(decision.reasons)):
            return decision.letter
    template = LetterTemplate(store.get_letter_wording(), dict(load_resolution_reasons(store)))
    return template.draft_letter(reasons, title)


def _load_version_decisions(
    transaction: StoreTransaction, disagreement: Disagreement
) -> VersionDecisions:
    versions = iter_version_decisions(transaction, [disagreement.application_key])
    return next(version for version in versions if version.version_id == disagreement.version_id)


def _append_resolve_operation(
    store: ReviewStore,
    transaction: StoreTransaction,
    version_decisions: VersionDecisions,
    resolver: str,
    decision_id: str | None,
) -> None:
    key = version_decisions.application_key
    entries = [
        LogEntry(
            key,
            decision_id,
            version_decisions.resolution.id if version_decisions.resolution else None,
        )
    ]
    current = transaction.decisions.get_current([key]).get(key)
    if current and not version_decisions.has_version(current.version_id):
        # A later version has been decided since, and that decision must remain current.
        entries.append(LogEntry(key, current.id, current.id))
    store.authorize_operation(transaction, OperationType.RESOLVE, entries)
    transaction.log.append_operation(
        OperationType.RESOLVE, entries, store.login or sanitize_text(resolver)
    )


def _reload_disagreement(transaction: StoreTransaction, disagreement: Disagreement) -> Disagreement:
    version = _load_version_decisions(transaction, disagreement)
    return replace(
        disagreement,
        reviewer_decisions=tuple(version.reviewer_decisions),
        resolution=version.resolution,
    )
