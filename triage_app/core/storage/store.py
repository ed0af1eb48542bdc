"""`ReviewStore`, the entry point to stored data. `review.ReviewService` records decisions."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, Self

from triage_app.core.after_commit import report_as_committed
from triage_app.core.checks.default_policy import (
    DEFAULT_CHECKLIST,
    DEFAULT_SEND_BACK_REASONS,
    SendBackReason,
)
from triage_app.core.checks.rules import RuleSet
from triage_app.core.config.paths import get_data_directory
from triage_app.core.letters import DEFAULT_LETTER_WORDING, LetterWording
from triage_app.core.storage.audit_backend import AuditBackend
from triage_app.core.storage.contents import (
    ApplicationContent,
)
from triage_app.core.storage.database import Database
from triage_app.core.storage.repositories.policies import RULES_POLICY
from triage_app.core.storage.repositories.transaction import StoreTransaction
from triage_app.core.storage.sqlite import SqliteDatabase
from triage_app.core.storage.types import (
    DecidedBatch,
    Decision,
    LogEntry,
    OperationType,
    sanitize_text,
)
from triage_model.errors import TriageError

STORE_FILE_NAME = "reviews.sqlite"
NOT_ERASABLE_MESSAGE = (
    "This cannot erase an applicant from the team's store: an admin must run `triage team erase`."
)
NOT_SCRUBBED_MESSAGE = "The text is deleted, but its bytes stay in the file until you erase again."


class Policy(NamedTuple):
    """What an admin edits, and a team's members receive."""

    send_back_reasons: list[SendBackReason]
    checklist: list[str]
    rules: RuleSet
    letter_wording: LetterWording


def get_store_path() -> Path:
    """Return the path of the main review store, which may not exist."""
    return get_data_directory() / STORE_FILE_NAME


class ReviewStore:
    """Opens a review store, creating or migrating it if necessary.

    `path_or_database` is a SQLite file, by default in the data directory, or an open `Database`.
    `login`, which only a team's replica has, is the only reviewer name that it accepts.

    It is thread-safe, and several processes may share the file. The constructor and every method
    raise `TriageError` if the file is corrupt, newer, read-only, full or busy. The constructor
    checks the whole file, so call it off the GUI thread, like `load_decided_batch`, `back_up` and
    `erase_applications`.
    """

    login: str | None = None

    def __init__(self, path_or_database: Path | Database | None = None) -> None:
        path_or_database = path_or_database or get_store_path()
        self.database = (
            path_or_database
            if isinstance(path_or_database, Database)
            else SqliteDatabase(path_or_database)
        )
        self.audit_backend = AuditBackend(self.database)

    @classmethod
    def open_practice_store(cls) -> Self:
        """Open the sample's separate store, so that practice decisions never mix with real ones."""
        return cls(get_data_directory() / "sample-reviews.sqlite")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.database.close()

    @contextmanager
    def open_read_transaction(self) -> Iterator[StoreTransaction]:
        """Open a consistent snapshot that does not block writers."""
        with self.database.open_read_transaction() as connection:
            yield StoreTransaction(connection)

    @contextmanager
    def open_write_transaction(self) -> Iterator[StoreTransaction]:
        """Open an exclusive transaction, which commits unless its body raises."""
        with self.database.open_write_transaction() as connection:
            yield StoreTransaction(connection)

    @property
    def path(self) -> Path:
        """The store's file. Only a store that `can_back_up` has one."""
        return self.database.path

    @property
    def can_back_up(self) -> bool:
        return self.database.can_back_up

    @property
    def can_erase(self) -> bool:
        return self.database.can_erase

    @property
    def is_admin(self) -> bool:
        """Whether the reviewer may edit the reasons, checklist and rules, and anyone's decision."""
        return True

    def can_change(self, decision: Decision | None) -> bool:
        """Return whether the reviewer may replace or clear `decision`."""
        return decision is None or self.is_admin or decision.reviewer == self.login

    def authorize_operation(
        self,
        transaction: StoreTransaction,
        operation_type: OperationType,
        log_entries: Sequence[LogEntry],
    ) -> None:
        """Raise `TriageError` to reject an operation before it is logged. Replicas override it."""

    def get_history_page(self, limit: int = 200, after: Decision | None = None) -> list[Decision]:
        """Return up to `limit` current decisions of all batches, newest first.

        For the next page, pass the last decision of this one as `after`.
        """
        with self.open_read_transaction() as transaction:
            return transaction.decisions.list_current_page(limit, after)

    def load_decided_batch(self, limit: int = 5000) -> DecidedBatch:
        """Return the last `limit` decided applications that are not erased, newest first."""
        with self.open_read_transaction() as transaction:
            pairs = transaction.decisions.list_current_with_content(limit)
        return DecidedBatch.from_pairs(pairs)

    def get_current_decisions(self, application_keys: Collection[str]) -> dict[str, Decision]:
        """Return the current decision of each of `application_keys` that has one."""
        with self.open_read_transaction() as transaction:
            return transaction.decisions.get_current(application_keys)

    def load_content(self, decision: Decision) -> ApplicationContent | None:
        """Return the application as it was decided, or None if it is erased or malformed."""
        return self.load_version_content(decision.version_id)

    def load_version_content(self, version_id: str) -> ApplicationContent | None:
        """Return the content of `version_id`, or None if it is erased or malformed."""
        with self.open_read_transaction() as transaction:
            return transaction.applications.load_contents([version_id]).get(version_id)

    def get_send_back_reasons(self) -> list[SendBackReason]:
        return [
            SendBackReason(*reason)
            for reason in self._get_policy("reasons", DEFAULT_SEND_BACK_REASONS)
        ]

    def set_send_back_reasons(self, reasons: Iterable[SendBackReason]) -> None:
        """Replace the reasons, dropping blank and duplicate names. Decisions keep the old names."""
        feedback_by_name = {
            sanitize_text(name): sanitize_text(feedback_text) for name, feedback_text in reasons
        }
        self._set_policy("reasons", [item for item in feedback_by_name.items() if item[0]])

    def get_checklist(self) -> list[str]:
        return self._get_policy("checklist", DEFAULT_CHECKLIST)

    def set_checklist(self, items: Iterable[str]) -> None:
        self._set_policy("checklist", list(filter(None, map(sanitize_text, items))))

    def get_letter_wording(self) -> LetterWording:
        return LetterWording(*self._get_policy("letter", DEFAULT_LETTER_WORDING))

    def set_letter_wording(self, wording: LetterWording) -> None:
        self._set_policy("letter", list(map(sanitize_text, wording)))

    def load_policy(self) -> Policy:
        return Policy(
            self.get_send_back_reasons(),
            self.get_checklist(),
            self.get_rules(),
            self.get_letter_wording(),
        )

    def get_rules(self) -> RuleSet:
        with self.open_read_transaction() as transaction:
            return transaction.policies.get_rules()

    def set_rules(self, rules: RuleSet) -> None:
        self._set_policy(RULES_POLICY, rules.model_dump(mode="json"))

    def back_up(self, path: Path) -> None:
        """Atomically replace `path` with a copy of the store.

        Raises `TriageError` if `path` is a backup with data that this store lacks.
        """
        if not self.can_back_up:
            raise TriageError("A store on a server is not a file: back it up there, with pg_dump.")
        self.database.copy_to(path)

    def find_keys_by_teacher(self, teacher_id: str) -> set[str]:
        """Return the keys of the applications with exactly `teacher_id`, from every batch."""
        with self.open_read_transaction() as transaction:
            return transaction.erasure.find_keys_by_teacher(teacher_id.strip())

    def erase_applications(self, application_keys: Collection[str], reviewer: str) -> None:
        """Irreversibly delete the text, notes and letters of `application_keys`, but no verdict.

        It is idempotent, so after an error a second call completes the erasure.
        """
        if not self.can_erase:
            raise TriageError(NOT_ERASABLE_MESSAGE)
        with self.open_write_transaction() as transaction:
            transaction.erasure.delete_text(application_keys)
            # These entries change no decision, but make open reviews reload their cached notes.
            decisions = transaction.decisions.get_current(application_keys)
            ids = {key: decision.id for key, decision in decisions.items()}
            entries = [LogEntry(key, ids.get(key), ids.get(key)) for key in application_keys]
            transaction.log.append_operation(OperationType.ERASE, entries, sanitize_text(reviewer))
        with report_as_committed(NOT_SCRUBBED_MESSAGE):
            self.database.erase_deleted_bytes()

    def _get_policy(self, name: str, default: Iterable[Any]) -> list[Any]:
        with self.open_read_transaction() as transaction:
            value = transaction.policies.get_value(name)
        return list(default if value is None else value)

    def _set_policy(self, name: str, value: object) -> None:
        with self.open_write_transaction() as transaction:
            transaction.policies.set_value(name, value)
