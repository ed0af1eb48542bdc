"""Validation that prevents a backup from being overwritten by a copy that lacks its data."""

import sqlite3
from contextlib import closing
from pathlib import Path
from urllib.parse import quote

from triage_model.errors import TriageError

# Rows of these tables are never deleted, so a store contains every key of its earlier backups.
_KEYS_QUERY = """
    SELECT 'step', id FROM steps
    UNION ALL SELECT 'application', id FROM applications
    UNION ALL SELECT 'policy', name FROM policies
"""


def check_backup(copy_path: Path, backup_path: Path) -> None:
    """Raise `TriageError` if `copy_path` is corrupt or lacks keys that `backup_path` has."""
    copy_keys = _read_keys(copy_path)
    if copy_keys is None:
        raise TriageError(
            f"The review store is missing or damaged, so {backup_path} was not written."
        )
    if not backup_path.is_file() or not backup_path.stat().st_size:
        return
    backup_keys = _read_keys(backup_path)
    if not copy_keys and backup_keys != set():
        raise TriageError(f"The review store is empty, so {backup_path} was not replaced.")
    if backup_keys and not backup_keys <= copy_keys:
        raise TriageError(
            f"{backup_path} holds work that the review store lacks, so it was not replaced: "
            "restore it, or back up under another name."
        )


def _read_keys(path: Path) -> set[tuple[str, str]] | None:
    """Return the (kind, key) pairs in the store at `path`, or None if it is not a valid store."""
    # With `immutable`, SQLite neither modifies the file nor creates journal files.
    # It rejects a URI with a host, so a UNC path keeps its backslashes, percent-encoded.
    uri = f"file:{quote(bytes(path.resolve()))}?mode=ro&immutable=1"
    try:
        with closing(sqlite3.connect(uri, uri=True)) as connection:
            if connection.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
                return None
            return set(connection.execute(_KEYS_QUERY))
    except sqlite3.DatabaseError:
        return None
