"""The records that the store reads and writes, and helpers for their field values."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Any, NamedTuple, Self
from uuid import uuid4

from triage_app.core.storage.contents import (
    ApplicationContent,
    build_batch_from_contents,
    is_valid_content,
)
from triage_app.core.verdicts import Verdict
from triage_model.data.batch import Batch


class OperationType(StrEnum):
    """The kind of a logged operation. The values are stored."""

    DECIDE = "decide"
    BULK = "bulk"
    CHANGE = "change"
    NOTE = "note"
    CLEAR = "clear"
    UNDO = "undo"
    REDO = "redo"
    ERASE = "erase"
    IMPORT = "import"  # decisions from another store, which keep their reviewers
    RESOLVE = "resolve"  # resolves a disagreement; not counted as a reviewer's decision
    IMPORT_RESOLUTION = "import resolution"
    REVERT = "revert"  # reverses an import; unlike an undo, it leaves no tombstone


IMPORT_OPERATIONS = (OperationType.IMPORT, OperationType.IMPORT_RESOLUTION)
DEFINITE_VERDICTS = frozenset({Verdict.APPROVED, Verdict.SENT_BACK})


@dataclass(frozen=True, slots=True)
class Decision:
    """A verdict on one version of an application.

    `id`, `application_key`, `version_id` and `batch_id` are store keys; `source_id` is the id in
    the input file. `decided_at` is in UTC. `score` is the approval probability from `model_name`,
    which the reviewer saw unless `is_blind`. `letter` is addressed to the applicant, and only a
    send-back has one. `title`, `note` and `letter` are empty after erasure.
    """

    verdict: Verdict
    reasons: tuple[str, ...]
    decided_at: datetime
    note: str
    reviewer: str
    model_name: str
    score: float | None
    is_blind: bool
    is_bulk: bool
    id: str
    application_key: str
    version_id: str
    batch_id: str
    source_id: str
    title: str
    letter: str = ""


@dataclass(frozen=True, eq=False)
class DecidedBatch:
    """Applications as they were decided, with `decisions` aligned to the rows of `batch`."""

    batch: Batch
    decisions: list[Decision]

    @classmethod
    def from_pairs(cls, pairs: Iterable[tuple[Decision, ApplicationContent]]) -> Self:
        """Build it from decisions and their contents, omitting malformed contents."""
        pairs = [pair for pair in pairs if is_valid_content(pair[1])]
        batch = build_batch_from_contents([content for _, content in pairs])
        return cls(batch, [decision for decision, _ in pairs])


# The SQL columns of the `LogEntry` fields, in field order.
ENTRY_COLUMNS = ("application", "decision", "previous")


class LogEntry(NamedTuple):
    """A change of an application's current decision. An id of None means undecided."""

    application_key: str
    decision_id: str | None
    previous_decision_id: str | None

    def to_row(self) -> dict[str, Any]:
        return dict(zip(ENTRY_COLUMNS, self, strict=True))


# The SQL columns of the `ApplicationIdentity` fields, in field order.
IDENTITY_COLUMNS = ("given_id", "has_id", "twin", "teacher", "minute")


class ApplicationIdentity(NamedTuple):
    """The fields that identify an application across files.

    If `has_id` is false, `source_id` is a row number. `occurrence_index` counts earlier rows with
    the same id. Times are truncated to the minute and ids are compared without leading zeros,
    because spreadsheets drop seconds and leading zeros.
    """

    source_id: str
    has_id: bool
    occurrence_index: int
    teacher_digest: str | None
    submitted_minute: int | None

    def to_row(self) -> dict[str, Any]:
        return dict(zip(IDENTITY_COLUMNS, self, strict=True))


def generate_id() -> str:
    """Return a random UUID as 32 hexadecimal digits."""
    return uuid4().hex


def sanitize_text(text: str) -> str:
    """Return `text` stripped, and without the NULs and lone surrogates that databases reject."""
    return text.encode(errors="replace").decode().replace("\0", "").strip()
