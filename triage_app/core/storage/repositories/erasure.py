"""Queries that find one applicant's stored applications and delete their text."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, datetime

from sqlalchemy import exists, select

from triage_app.core.storage.contents import ApplicationContent, is_valid_content
from triage_app.core.storage.digests import hash_teacher_id
from triage_app.core.storage.repositories.base import Repository
from triage_app.core.storage.tables import (
    applications_table,
    batches_table,
    contents_table,
    decisions_table,
    notes_table,
    versions_table,
)
from triage_model.data.teacher_ids import is_placeholder_id

HAS_DECISION_TEXT = (decisions_table.c.note != "") | (decisions_table.c.letter != "")


@dataclass(frozen=True)
class StoredApplication:
    """An application in an erasure plan. `versions` is empty once its text is erased."""

    key: str
    source_id: str
    batch_name: str
    submitted: datetime | None
    versions: list[ApplicationContent]

    @property
    def title(self) -> str:
        return str(self.versions[-1]["title"]) if self.versions else ""


class ErasureRepository(Repository):
    """Finds and deletes applicants' text, which is in `contents`, the notes and the letters."""

    def find_keys_by_teacher(self, teacher_id: str) -> set[str]:
        """Return the keys of the applications that have a version with exactly `teacher_id`."""
        if is_placeholder_id(teacher_id):
            return set()
        # `applications.teacher` ignores case and leading zeros, so only the content is exact.
        is_exact = contents_table.c.content["teacher"].as_string() == teacher_id
        query = select(versions_table.c.application).join(contents_table).where(is_exact)
        keys = set(self._connection.scalars(query))

        # An erased application keeps only that digest. It is included if it has a newer note, or
        # if an interrupted erasure is being repeated.
        is_version = versions_table.c.application == applications_table.c.id
        erased = select(applications_table.c.id).where(
            applications_table.c.teacher == hash_teacher_id(teacher_id),
            ~exists().where(is_version, contents_table.c.version == versions_table.c.id),
        )
        has_note = exists().where(
            notes_table.c.application == applications_table.c.id
        ) | exists().where(
            is_version,
            decisions_table.c.version == versions_table.c.id,
            HAS_DECISION_TEXT,
        )
        return keys | set(self._connection.scalars(erased.where(has_note) if keys else erased))

    def load_applications(self, keys: Collection[str]) -> list[StoredApplication]:
        """Return the applications with these `keys`, in order of submission."""
        contents_by_key: dict[str, list[ApplicationContent]] = {key: [] for key in keys}
        query = select(versions_table.c.application, contents_table.c.content).join(contents_table)
        for key, content in self._select(query, versions_table.c.application, keys):
            if is_valid_content(content):
                contents_by_key[key].append(content)

        headers = select(*applications_table.c["id", "given_id", "minute"], batches_table.c.name)
        rows = self._select(headers.join(batches_table), applications_table.c.id, keys)
        return [
            StoredApplication(
                key,
                source_id,
                batch_name,
                None if minute is None else datetime.fromtimestamp(minute * 60, UTC),
                contents_by_key[key],
            )
            for key, source_id, minute, batch_name in sorted(
                rows, key=lambda row: (row.minute or 0, row.given_id)
            )
        ]

    def delete_text(self, keys: Collection[str]) -> None:
        """Delete all contents, notes and letters of the applications `keys`."""
        for key in keys:
            version_ids = select(versions_table.c.id).where(versions_table.c.application == key)
            for statement in (
                contents_table.delete().where(contents_table.c.version.in_(version_ids)),
                decisions_table.update()
                .where(decisions_table.c.version.in_(version_ids))
                .values(note="", letter=""),
                notes_table.delete().filter_by(application=key),
            ):
                self._connection.execute(statement)
