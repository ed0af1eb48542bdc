"""Queries on applications, their versions and contents, and their pending notes."""

from collections.abc import Collection, Iterator
from typing import Any

from sqlalchemy import Table, func, select

from triage_app.core.storage.contents import ApplicationContent, is_valid_content
from triage_app.core.storage.digests import DIGEST_COLUMNS, VersionDigest
from triage_app.core.storage.repositories.base import Repository, insert_rows
from triage_app.core.storage.tables import (
    applications_table,
    batches_table,
    contents_table,
    notes_table,
    versions_table,
)
from triage_app.core.storage.types import IDENTITY_COLUMNS, ApplicationIdentity


class PendingInserts(dict[Table, list[dict[str, Any]]]):
    """New application and version rows by table, in foreign key order."""

    def __init__(self) -> None:
        super().__init__({applications_table: [], versions_table: [], contents_table: []})

    def add_application(
        self, application_key: str, batch_id: str, identity: ApplicationIdentity
    ) -> None:
        self[applications_table].append(
            {"id": application_key, "batch": batch_id, **identity.to_row()}
        )

    def add_version(
        self,
        version_id: str,
        application_key: str,
        digest: VersionDigest,
        content: ApplicationContent,
    ) -> None:
        self[versions_table].append(
            {"id": version_id, "application": application_key, **digest.to_row()}
        )
        self[contents_table].append(
            {"version": version_id, "title": content["title"], "content": content}
        )


class ApplicationRepository(Repository):
    """Queries on the tables `applications`, `versions`, `contents` and `notes`."""

    def insert_pending(self, pending: PendingInserts) -> None:
        for table, rows in pending.items():
            insert_rows(self._connection, table, rows)

    def has_source_id(self, source_id: str) -> bool:
        query = select(applications_table.c.id).filter_by(given_id=source_id)
        return self._connection.scalar(query) is not None

    def list_keys(self) -> set[str]:
        return set(self._connection.scalars(select(applications_table.c.id)).all())

    def list_source_ids(self, keys: Collection[str] | None) -> list[tuple[str, str, bool]]:
        """Return (key, source_id, has_id) for `keys`, or for all applications if it is None."""
        query = select(*applications_table.c["id", "given_id", "has_id"])
        return list(self._select(query, applications_table.c.id, keys))

    def list_by_source_ids(self, source_ids: Collection[str]) -> list[tuple[str, str, str]]:
        """Return (key, batch_id, source_id) of those applications, earliest submission first."""
        columns = applications_table.c
        query = select(*columns["id", "batch", "given_id"]).order_by(columns.minute)
        return list(self._select(query, columns.given_id, source_ids))

    def load_identities(self, keys: Collection[str]) -> dict[str, ApplicationIdentity]:
        query = select(*applications_table.c["id", *IDENTITY_COLUMNS])
        rows = self._select(query, applications_table.c.id, keys)
        return {key: ApplicationIdentity(*fields) for key, *fields in rows}

    def iter_version_identities(
        self, keys: Collection[str]
    ) -> Iterator[tuple[str, str, str, ApplicationIdentity]]:
        """Yield (key, series_id, text_digest, identity) for each version of `keys`."""
        query = select(
            applications_table.c.id,
            batches_table.c.series,
            versions_table.c.text,
            *applications_table.c[IDENTITY_COLUMNS],
        ).select_from(applications_table.join(batches_table).join(versions_table))
        for key, series_id, digest, *fields in self._select(query, applications_table.c.id, keys):
            yield key, series_id, digest, ApplicationIdentity(*fields)

    def load_digests(self, keys: Collection[str]) -> dict[str, dict[str, VersionDigest]]:
        """Return the version digests of `keys`, by application key and then by version id."""
        query = select(*versions_table.c["application", "id", *DIGEST_COLUMNS])
        digests: dict[str, dict[str, VersionDigest]] = {}
        for key, version_id, *fields in self._select(query, versions_table.c.application, keys):
            digests.setdefault(key, {})[version_id] = VersionDigest(*fields)
        return digests

    def load_contents(self, version_ids: Collection[str]) -> dict[str, ApplicationContent]:
        """Return the contents by version id, omitting erased and malformed ones."""
        query = select(*contents_table.c["version", "content"])
        rows = self._select(query, contents_table.c.version, version_ids)
        return {version_id: content for version_id, content in rows if is_valid_content(content)}

    def find_unerased_versions(self, version_ids: Collection[str]) -> set[str]:
        column = contents_table.c.version
        return {version_id for (version_id,) in self._select(select(column), column, version_ids)}

    def load_labels(self, version_ids: Collection[str]) -> dict[str, tuple[str, str]]:
        """Return (source_id, title) by version id. An erased version has an empty title."""
        query = select(
            versions_table.c.id,
            applications_table.c.given_id,
            func.coalesce(contents_table.c.title, ""),
        ).select_from(versions_table.join(applications_table).outerjoin(contents_table))
        rows = self._select(query, versions_table.c.id, version_ids)
        return {version_id: (source_id, title) for version_id, source_id, title in rows}

    def load_pending_notes(self) -> dict[str, str]:
        """Return the notes that await a decision, by application key."""
        return dict(self._connection.execute(select(notes_table)).all())

    def set_pending_note(self, key: str, note: str) -> None:
        self._replace_row(notes_table, {"application": key}, note=note)

    def delete_pending_note(self, key: str) -> None:
        self._connection.execute(notes_table.delete().filter_by(application=key))
