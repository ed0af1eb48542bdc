"""Applies the team's erasures to a member's replica and unsent note."""

from hashlib import sha256

from sqlalchemy import Connection, select

from triage_app.core.config.unsent_note import delete_unsent_note, load_unsent_note
from triage_app.core.storage.repositories.base import select_by_keys
from triage_app.core.storage.repositories.erasure import HAS_DECISION_TEXT, ErasureRepository
from triage_app.core.storage.repositories.policies import PolicyRepository
from triage_app.core.storage.tables import (
    contents_table,
    decisions_table,
    notes_table,
    versions_table,
)
from triage_app.core.team.replica import UNSENT_CONDITION, Rejection, ReplicaStore, outbox_table
from triage_app.core.team.server import TeamConfig

APPLIED_POLICY = "applied erasures"
SCRUB_POLICY = "scrub pending"


def compute_digest(*parts: str) -> str:
    """Return the digest by which an erasure refers to a teacher id, or to an id and a title."""
    return sha256("\0".join(parts).encode()).hexdigest()


def apply_erasures(replica: ReplicaStore, team_config: TeamConfig) -> None:
    """Delete the erased applicants' text. Writes only if there is something to delete."""
    if not team_config.erasures:
        return
    with replica.database.open_read_transaction() as connection:
        applied_ids = set(PolicyRepository(connection).get_value(APPLIED_POLICY) or ())
        new_erasures = [
            erasure for erasure in team_config.erasures if erasure.id not in applied_ids
        ]
        # Match each teacher only once, because their later applications are not erased.
        teacher_digests = {
            erasure.teacher_digest for erasure in new_erasures if erasure.teacher_digest
        }
        keys = _find_keys_by_teacher(connection, teacher_digests)
        # A window that still shows an erased application may have stored it again.
        keys |= _find_keys_with_text(connection, team_config.erased_keys)
        needs_scrub = PolicyRepository(connection).get_value(SCRUB_POLICY)
    if unsent_note := load_unsent_note():
        label_digest = compute_digest(*unsent_note.application)
        if compute_digest(unsent_note.teacher_id or "") in teacher_digests or any(
            label_digest in erasure.label_digests for erasure in team_config.erasures
        ):
            delete_unsent_note()
    if keys or new_erasures:
        needs_scrub = needs_scrub or bool(keys)
        with replica.database.open_write_transaction() as connection:
            _redact_rejections(connection, keys)
            ErasureRepository(connection).delete_text(keys)
            PolicyRepository(connection).set_value(
                APPLIED_POLICY, [erasure.id for erasure in team_config.erasures]
            )
            PolicyRepository(connection).set_value(SCRUB_POLICY, needs_scrub)
    if needs_scrub:
        replica.database.erase_deleted_bytes()
        with replica.database.open_write_transaction() as connection:
            PolicyRepository(connection).set_value(SCRUB_POLICY, False)


def _find_keys_by_teacher(connection: Connection, teacher_digests: set[str]) -> set[str]:
    if not teacher_digests:
        return set()
    query = select(
        versions_table.c.application, contents_table.c.content["teacher"].as_string()
    ).join(contents_table)
    rows = connection.execute(query)
    return {key for key, teacher_id in rows if compute_digest(str(teacher_id)) in teacher_digests}


def _find_keys_with_text(connection: Connection, keys: set[str]) -> set[str]:
    queries = (
        select(versions_table.c.application).join(contents_table),
        select(versions_table.c.application).join(decisions_table).where(HAS_DECISION_TEXT),
        select(notes_table.c.application),
    )
    return {
        key
        for query in queries
        for (key,) in select_by_keys(connection, query, query.selected_columns[0], keys)
    }


def _redact_rejections(connection: Connection, keys: set[str]) -> None:
    """Remove the notes of `keys` from the end of rejected operations' descriptions."""
    query = select(decisions_table.c.note).join(versions_table).where(decisions_table.c.note != "")
    erased_notes = [
        note for (note,) in select_by_keys(connection, query, versions_table.c.application, keys)
    ]
    for fields in connection.scalars(
        select(outbox_table.c.rejection).where(~UNSENT_CONDITION)
    ).all():
        rejection = Rejection(*fields)
        for note in sorted(erased_notes, key=len, reverse=True):
            rejection = rejection._replace(
                description=rejection.description.removesuffix(f"; {note}")
            )
        update = outbox_table.update().filter_by(step=rejection.operation_id)
        connection.execute(update.values(rejection=rejection))
