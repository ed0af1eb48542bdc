"""Pushes a replica's operations to the server, and pulls other members' operations.

For each application, a replica has the server's entries in the server's order, followed by its
unsent entries. Replicas with the same entries therefore have the same current decision.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import count

from sqlalchemy import Connection, Table, bindparam, select
from sqlalchemy.dialects import postgresql

from triage_app.core.formatting import format_count
from triage_app.core.storage.postgres import TransactionRejectedError
from triage_app.core.storage.repositories.event_log import EventLogRepository
from triage_app.core.storage.repositories.policies import PolicyRepository
from triage_app.core.storage.tables import (
    applications_table,
    batches_table,
    contents_table,
    decisions_table,
    entries_table,
    operations_table,
    versions_table,
)
from triage_app.core.team.replica import UNSENT_CONDITION, Rejection, ReplicaStore, outbox_table
from triage_app.core.team.row_transfer import RowDict, insert_missing_rows, select_rows
from triage_app.core.team.server import TeamServer

MAX_OPERATIONS_PER_PUSH = 20
MAX_ENTRIES_PER_PULL = 500  # a reviewer's write blocks while these are inserted

RowsByTable = dict[Table, list[RowDict]]

_UNSENT_IDS_QUERY = (
    select(operations_table.c.id)
    .where(operations_table.c.id.in_(select(outbox_table.c.step).where(UNSENT_CONDITION)))
    .order_by(operations_table.c.number)
    .limit(MAX_OPERATIONS_PER_PUSH)
)
_DEQUEUE_OPERATIONS = outbox_table.delete().where(outbox_table.c.step.in_(bindparam("ids")))
_INSERT_OPERATION = (
    postgresql.insert(operations_table).on_conflict_do_nothing().returning(operations_table.c.id)
)


def push_changes(replica: ReplicaStore, server: TeamServer) -> bool:
    """Push a page of unsent operations, oldest first. Return True if there may be more."""
    with replica.database.open_read_transaction() as local:
        operation_ids = list(local.scalars(_UNSENT_IDS_QUERY))
    if operation_ids:
        _push_operations(replica, server, operation_ids)
    return len(operation_ids) == MAX_OPERATIONS_PER_PUSH


def pull_changes(replica: ReplicaStore, server: TeamServer) -> bool:
    """Pull a page of new entries. Return True if there may be more.

    A new entry brings its application's whole history, including decisions that were hidden until
    then.
    """
    cursor_policy = "fetched as admin" if replica.is_admin else "fetched"
    with replica.database.open_read_transaction() as local:
        number, operation_id = PolicyRepository(local).get_value(cursor_policy) or (0, None)
    with server.open_read_transaction() as remote:
        query = select(*entries_table.c["number", "step", "application"]).order_by(
            entries_table.c.number
        )
        new_entries = list(
            remote.execute(
                query.where(entries_table.c.number >= number).limit(MAX_ENTRIES_PER_PULL)
            )
        )
        if operation_id and (not new_entries or new_entries.pop(0)[:2] != (number, operation_id)):
            _reset_sync_state(replica, cursor_policy)
            return True
        if not new_entries:
            return False
        history = select_rows(
            remote, entries_table, "application", {entry.application for entry in new_entries}
        )
        rows_by_table = _collect_referenced_rows(remote, history)
        batch_ids = {
            row["batch"]
            for table in (applications_table, decisions_table, operations_table)
            for row in rows_by_table[table]
        }
        rows_by_table = {
            batches_table: select_rows(remote, batches_table, "id", batch_ids)
        } | rows_by_table
    with replica.database.open_write_transaction() as local:
        for table, rows in rows_by_table.items():
            insert_missing_rows(local, table, rows)
        local.execute(
            _DEQUEUE_OPERATIONS, {"ids": [row["id"] for row in rows_by_table[operations_table]]}
        )
        _merge_server_entries(local, history)
        PolicyRepository(local).set_value(cursor_policy, list(new_entries[-1][:2]))
    return len(new_entries) >= MAX_ENTRIES_PER_PULL - 1


def _push_operations(replica: ReplicaStore, server: TeamServer, operation_ids: list[str]) -> None:
    """Push in one transaction, so that a busy server's write lock is acquired less often.

    If it is rejected, push each operation alone, and roll back only the rejected ones.
    """
    index_by_id = {operation_id: index for index, operation_id in enumerate(operation_ids)}
    with replica.database.open_read_transaction() as local:
        entry_rows = select_rows(local, entries_table, "step", operation_ids)
        rows_by_table = _collect_referenced_rows(local, entry_rows)
    # A pull renumbers entries, so their order across applications may not be the operations'.
    entry_rows.sort(key=lambda row: index_by_id[row["step"]])
    try:
        if entry_rows:
            _insert_operations(server, rows_by_table, entry_rows)
    except TransactionRejectedError as error:
        if len(operation_ids) == 1:
            description = _describe_operation(rows_by_table, entry_rows)
            _roll_back_operation(replica, Rejection(operation_ids[0], description, str(error)))
        else:
            for operation_id in operation_ids:
                _push_operations(replica, server, [operation_id])
    else:
        with replica.database.open_write_transaction() as local:
            local.execute(_DEQUEUE_OPERATIONS, {"ids": operation_ids})


def _insert_operations(
    server: TeamServer, rows_by_table: RowsByTable, entry_rows: list[RowDict]
) -> None:
    with server.open_transaction() as remote:
        # If an earlier attempt is still committing, these inserts wait for its outcome.
        new_ids = {remote.scalar(_INSERT_OPERATION, row) for row in rows_by_table[operations_table]}
        if not (new_entry_rows := [row for row in entry_rows if row["step"] in new_ids]):
            return
        if len(new_entry_rows) < len(entry_rows):
            # The text of an operation that was already delivered may since have been erased.
            raise TransactionRejectedError("Some of these operations were already delivered.")
        for table in (applications_table, versions_table, contents_table):
            insert_missing_rows(remote, table, rows_by_table[table])
        # Other reviewers' decisions came from the server, which rejects inserts in their name.
        own_decisions = [
            row for row in rows_by_table[decisions_table] if row["reviewer"] == server.login
        ]
        insert_missing_rows(remote, decisions_table, own_decisions)
        # Last, because inserting entries acquires the write lock.
        insert_missing_rows(remote, entries_table, entry_rows)


def _roll_back_operation(replica: ReplicaStore, rejection: Rejection) -> None:
    with replica.database.open_write_transaction() as local:
        local.execute(entries_table.delete().filter_by(step=rejection.operation_id))
        local.execute(
            outbox_table.update().filter_by(step=rejection.operation_id).values(rejection=rejection)
        )


def _describe_operation(rows_by_table: RowsByTable, entry_rows: list[RowDict]) -> str:
    first_id, *other_ids = (row["given_id"] for row in rows_by_table[applications_table])
    suffix = f" and {format_count(len(other_ids), 'other')}" if other_ids else ""
    decision = next(
        (row for row in rows_by_table[decisions_table] if row["id"] == entry_rows[0]["decision"]),
        None,
    )
    details = (
        [decision["verdict"], *json.loads(decision["reasons"]), decision["note"]]
        if decision
        else ["back to the queue"]
    )
    return f"“{first_id}”{suffix}: {'; '.join(filter(None, details))}"


def _reset_sync_state(replica: ReplicaStore, cursor_policy_name: str) -> None:
    """After a server restore, mark all of this login's operations unsent and reset the cursor."""
    with replica.database.open_write_transaction() as local:
        operation_ids = local.scalars(
            select(operations_table.c.id).filter_by(reviewer=replica.login)
        )
        insert_missing_rows(
            local, outbox_table, [{"step": operation_id} for operation_id in operation_ids]
        )
        PolicyRepository(local).set_value(cursor_policy_name, None)


def _merge_server_entries(local_connection: Connection, server_entries: list[RowDict]) -> None:
    """Merge `server_entries`. Reordered entries get new numbers, so open reviews reload them."""
    server_by_key = _group_by_application(server_entries)
    local_by_key = _group_by_application(
        select_rows(local_connection, entries_table, "application", server_by_key)
    )
    numbers, new_rows = count(EventLogRepository(local_connection).get_last_entry_number() + 1), []
    for key, rows in server_by_key.items():
        merged = rows + [row for row in local_by_key[key] if row not in rows]
        if merged[: len(local_by_key[key])] == local_by_key[key]:
            merged = merged[len(local_by_key[key]) :]
        else:
            local_connection.execute(entries_table.delete().filter_by(application=key))
        new_rows += [row | {"number": next(numbers)} for row in merged]
    insert_missing_rows(local_connection, entries_table, new_rows)


def _group_by_application(rows: Iterable[RowDict]) -> dict[str, list[RowDict]]:
    grouped = defaultdict(list)
    for row in rows:
        grouped[row["application"]].append(row)
    return grouped


def _collect_referenced_rows(connection: Connection, entry_rows: Sequence[RowDict]) -> RowsByTable:
    """Return the rows that `entry_rows` refer to, by table in foreign key order."""
    decision_ids = {row[name] for row in entry_rows for name in ("decision", "previous")}
    decision_rows = select_rows(connection, decisions_table, "id", decision_ids)
    version_ids = {row["version"] for row in decision_rows}
    return {
        applications_table: select_rows(
            connection, applications_table, "id", {row["application"] for row in entry_rows}
        ),
        versions_table: select_rows(connection, versions_table, "id", version_ids),
        contents_table: select_rows(connection, contents_table, "version", version_ids),
        decisions_table: decision_rows,
        operations_table: select_rows(
            connection, operations_table, "id", {row["step"] for row in entry_rows}
        ),
    }
