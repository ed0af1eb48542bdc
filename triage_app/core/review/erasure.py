"""Erasing one applicant from the data directory: a plan to confirm, then its execution."""

from dataclasses import dataclass, replace

import numpy as np

from triage_app.core.config.paths import get_data_directory
from triage_app.core.config.unsent_note import UnsentNote, delete_unsent_note, load_unsent_note
from triage_app.core.model_registry.provenance import find_models_trained_on
from triage_app.core.review import ReviewService
from triage_app.core.snapshots import erase_from_snapshots, find_snapshots
from triage_app.core.storage import ReviewStore
from triage_app.core.storage.contents import (
    ApplicationContent,
    build_batch_from_contents,
    iter_contents,
)
from triage_app.core.storage.repositories.erasure import StoredApplication
from triage_model.data.teacher_ids import is_placeholder_id
from triage_model.errors import TriageError


@dataclass(frozen=True)
class ErasurePlan:
    """The data that erasing one applicant removes, and the `model_names` that it cannot change.

    `teacher_id` is None if it identifies nobody; the plan then covers one application. `labels`
    holds the (id, title) of each known application of the applicant, stored or not. `rows` are the
    applicant's row indices in the open batch, if any. `has_snapshots` is set if a snapshot of a
    file may contain the applicant.
    """

    teacher_id: str | None
    applications: list[StoredApplication]
    labels: frozenset[tuple[str, str]]
    rows: list[int]
    model_names: list[str]
    includes_unsent_note: bool
    has_snapshots: bool = False

    @property
    def keys(self) -> set[str]:
        return {application.key for application in self.applications}

    @property
    def identifiers(self) -> set[str]:
        """The teacher id and the application ids, by which snapshots are searched."""
        return {self.teacher_id or "", *(source_id for source_id, _ in self.labels)}

    @property
    def is_empty(self) -> bool:
        return not (self.applications or self.includes_unsent_note or self.has_snapshots)

    @property
    def model_warning(self) -> str:
        """A warning about the installed models trained on the applicant, or an empty string."""
        if not self.model_names:
            return ""
        return (
            "Erasing does not change the models that learned from this applicant: "
            f"{', '.join(f'“{name}”' for name in self.model_names)}. "
            "Delete them, and retrain without the applicant and without building on them."
        )

    def covers_note(self, note: UnsentNote) -> bool:
        return _is_by_applicant(note, self.teacher_id, self.labels)


def plan_teacher_erasure(store: ReviewStore, teacher_id: str) -> ErasurePlan:
    """Plan the erasure of exactly `teacher_id`. Slow: it loads every installed model."""
    teacher_id = teacher_id.strip()
    if is_placeholder_id(teacher_id):
        raise TriageError(
            f"The teacher_id “{teacher_id}” is a placeholder or a rounded number, which unrelated "
            "applicants share: give an application's id, and name its batch with --file."
        )
    return build_plan(store, teacher_id, store.find_keys_by_teacher(teacher_id), {}, set())


def plan_row_erasure(review: ReviewService, row: int) -> ErasurePlan:
    """Plan the erasure of the applicant of `row`. Slow: it loads every installed model."""
    batch = review.loaded_batch.batch
    teachers = batch.applications["teacher"]
    teacher_id = None if is_placeholder_id(teachers.iloc[row]) else teachers.iloc[row]
    rows = np.flatnonzero(teachers == teacher_id) if teacher_id else np.array([row])
    # The applicant's rows may have been stored from a file that lacked their teacher_id.
    keys = review.find_applicant_keys(row) | review.get_application_keys(rows.tolist())
    contents_by_row = dict(zip(rows.tolist(), iter_contents(batch, rows), strict=True))
    batch_ids = set(batch.applications["id"].tolist())
    return build_plan(review.store, teacher_id, keys, contents_by_row, batch_ids)


def execute_erasure(plan: ErasurePlan, store: ReviewStore, reviewer: str) -> None:
    """Execute `plan`. It is idempotent, so after an error a second call completes it."""
    if plan.includes_unsent_note or not (note := load_unsent_note()) or plan.covers_note(note):
        delete_unsent_note()
    try:
        # A crash in `open_atomic` leaves a temporary file, which may hold an unsent note.
        for path in get_data_directory().glob(".*.part"):
            path.unlink(missing_ok=True)
    except OSError as error:
        raise TriageError(f"{error.filename} could not be deleted: {error.strerror}.") from error
    erase_from_snapshots(plan.identifiers)
    if plan.applications:
        store.erase_applications(plan.keys, reviewer)


def build_plan(
    store: ReviewStore,
    teacher_id: str | None,
    keys: set[str],
    contents_by_row: dict[int, ApplicationContent],
    batch_ids: set[str],
) -> ErasurePlan:
    """Build the plan for the stored applications `keys` and the open batch's `contents_by_row`.

    `batch_ids` are the source ids of all rows of the open batch.
    """
    with store.open_read_transaction() as transaction:
        stored = transaction.erasure.load_applications(keys)
    contents = list(contents_by_row.values())
    contents += (content for application in stored for content in application.versions)
    labels = frozenset(
        [(content["id"], content["title"]) for content in contents]
        + [(application.source_id, application.title) for application in stored]
    )
    note = load_unsent_note()
    includes_unsent_note = note is not None and (
        _is_by_applicant(note, teacher_id, labels)
        or (bool(stored) and _has_unknown_applicant(note, store, batch_ids))
    )
    # With no text left, a model can still be recognised by the teacher's hash.
    id_only: ApplicationContent = {"id": "", "submitted": None, "lines": [], "extra_numbers": {}}
    batch = build_batch_from_contents(contents or [id_only | {"teacher": teacher_id}])
    model_names = find_models_trained_on(batch, match_teacher=teacher_id is not None)
    rows = list(contents_by_row)
    plan = ErasurePlan(teacher_id, stored, labels, rows, model_names, includes_unsent_note)
    return replace(plan, has_snapshots=bool(find_snapshots(plan.identifiers)))


def _is_by_applicant(
    note: UnsentNote, teacher_id: str | None, labels: frozenset[tuple[str, str]]
) -> bool:
    return note.application in labels or (teacher_id is not None and note.teacher_id == teacher_id)


def _has_unknown_applicant(note: UnsentNote, store: ReviewStore, batch_ids: set[str]) -> bool:
    """Return whether the applicant of `note` is unknown, and so may be the erased one."""
    source_id, _ = note.application
    if note.teacher_id is not None or source_id in batch_ids:
        return False
    with store.open_read_transaction() as transaction:
        return not transaction.applications.has_source_id(source_id)
