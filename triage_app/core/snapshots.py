"""Memory-mapped copies of large batches as read, so that reopening does not parse them again.

A snapshot is a sequence of uncompressed Arrow streams: a header, then `TABLE_NAMES`. Each source
path has at most one. The directory may be deleted at any time, and any fault is a cache miss.
"""

import os
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, fields
from hashlib import sha256
from pathlib import Path
from shutil import disk_usage
from threading import Lock
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pydantic import BaseModel, create_model

from triage_app.core.config.file_permissions import replace_private_file
from triage_app.core.config.json_file import JsonFile
from triage_app.core.config.paths import get_data_directory
from triage_app.core.readers import LoadedBatch
from triage_app.core.readers.batch_tables import TABLE_NAMES, convert_from_tables, convert_to_tables
from triage_app.core.scoring.cache import get_batch_digest, set_batch_digest
from triage_app.core.scoring.cache.array_cache import prune_least_recently_used
from triage_model.data.hashing import UNKNOWN_HASH, hash_values
from triage_model.data.schema import FormSchema
from triage_model.errors import TriageError
from triage_model.progress import NULL_PROGRESS, Progress

# A smaller file is parsed quickly enough, so its text is not copied.
MIN_SNAPSHOT_ROWS = 2000
MAX_SNAPSHOT_BYTES = 4_000_000_000
MAX_UNUSED_SECONDS = 30 * 24 * 3600
# Windows cannot delete a mapped file, which erasing must do while its batch is open.
_open_snapshot_file = pa.memory_map if os.name == "posix" else pa.OSFile
_READ_ERRORS = (OSError, ValueError, KeyError, TypeError, pa.ArrowException)
# Held by writing and erasing, so that a write in progress cannot restore erased text.
_WRITE_LOCK = Lock()

_FIELD_TYPES: dict[str, Any] = {
    field.name: field.type
    for field in fields(LoadedBatch)
    if field.name not in ("batch", "source_table", "source_row_numbers")
}
_Provenance = create_model("_Provenance", **_FIELD_TYPES)


class _Header(BaseModel):
    key: str
    batch_digest: str
    form_schema: FormSchema
    headers: list[str]
    provenance: _Provenance  # type: ignore[valid-type]


class _ErasedApplicants(BaseModel):
    hashes: set[int] = set()


_ERASED_FILE = JsonFile("erased.json", _ErasedApplicants, indent=None)


@dataclass(frozen=True)
class Snapshot:
    """A batch as read. `key` is a digest of every input of the reader."""

    key: str
    loaded_batch: LoadedBatch


def has_snapshot(source_path: Path) -> bool:
    return _get_snapshot_path(source_path) in _list_files()


def load_snapshot(source_path: Path, key: str) -> Snapshot | None:
    """Return the snapshot of `source_path` if it has `key`. A stale one is deleted."""
    path = _get_snapshot_path(source_path)
    with suppress(*_READ_ERRORS):
        streams = _iter_tables(path)
        first_table = next(streams)
        header = _Header.model_validate_json(first_table.schema.metadata[b"header"])
        if header.key == key:
            tables = dict(zip(TABLE_NAMES, streams, strict=True))
            batch, source_table = convert_from_tables(tables, header.form_schema, header.headers)
            loaded_batch = LoadedBatch(
                batch=batch,
                source_table=source_table,
                source_row_numbers=first_table["row"].to_numpy(),
                **dict(header.provenance),
            )
            os.utime(path)  # marks it as recently used
            set_batch_digest(loaded_batch, header.batch_digest)
            return Snapshot(key, loaded_batch)
        del streams
    with suppress(OSError):
        path.unlink()
    return None


def save_snapshots(snapshots: Iterable[Snapshot], progress: Progress = NULL_PROGRESS) -> None:
    """Write `snapshots`, and delete those that exceed the limits of age and total size."""
    for snapshot in snapshots:
        _save_snapshot(snapshot, progress)
    with _WRITE_LOCK, suppress(OSError):
        for path in _list_files():
            if time.time() - path.stat().st_mtime > MAX_UNUSED_SECONDS:
                path.unlink()
        prune_least_recently_used(_get_directory(), MAX_SNAPSHOT_BYTES)


def _save_snapshot(snapshot: Snapshot, progress: Progress) -> None:
    """Write `snapshot`, unless it is too small, too large or has an erased applicant.

    Write errors are ignored.
    """
    loaded_batch = snapshot.loaded_batch
    if len(loaded_batch.batch) < MIN_SNAPSHOT_ROWS:
        return
    with _WRITE_LOCK, suppress(OSError, ValueError, TriageError):
        header = _Header(
            key=snapshot.key,
            batch_digest=get_batch_digest(loaded_batch),
            form_schema=loaded_batch.batch.schema,
            headers=list(loaded_batch.source_table.columns),
            provenance={name: getattr(loaded_batch, name) for name in _FIELD_TYPES},
        )
        tables = convert_to_tables(loaded_batch)
        # Most of the free space is left to the review store.
        max_bytes = min(MAX_SNAPSHOT_BYTES, disk_usage(get_data_directory()).free // 4)
        if sum(table.nbytes for table in tables.values()) > max_bytes:
            return
        erased = _ERASED_FILE.load_value()
        if erased and _contains_hashes(tables["applications"], erased.hashes):
            return
        first_table = pa.table(
            {"row": loaded_batch.source_row_numbers}, metadata={"header": header.model_dump_json()}
        )
        path = _get_snapshot_path(loaded_batch.path)
        with replace_private_file(path) as file:
            for table in (first_table, *tables.values()):
                with pa.ipc.new_stream(file, table.schema) as writer:
                    for record_batch in table.to_batches():
                        progress.raise_if_cancelled()
                        writer.write_batch(record_batch)
        if _ERASED_FILE.load_value() != erased:  # another process erased an applicant meanwhile
            path.unlink()


def find_snapshots(identifiers: Collection[str]) -> list[Path]:
    """Return the files that are unreadable, or have one of `identifiers` as an id or teacher id."""
    hashes = _hash_identifiers(identifiers)

    def may_contain_applicant(path: Path) -> bool:
        with suppress(*_READ_ERRORS):
            _, applications, *_ = _iter_tables(path)
            return _contains_hashes(applications, hashes)
        return True

    return list(filter(may_contain_applicant, _list_files()))


def erase_from_snapshots(identifiers: Collection[str]) -> None:
    """Delete `find_snapshots(identifiers)`, and never write a snapshot with one of them again."""
    with _WRITE_LOCK:
        try:
            hashes = _hash_identifiers(identifiers)
            with suppress(ValueError):
                hashes |= (_ERASED_FILE.load_value() or _ErasedApplicants()).hashes
            _ERASED_FILE.save_value(_ErasedApplicants(hashes=hashes))
            for path in find_snapshots(identifiers):
                path.unlink(missing_ok=True)
        except OSError as error:
            raise TriageError(
                f"{error.filename} could not be deleted: {error.strerror}."
            ) from error


def _hash_identifiers(identifiers: Collection[str]) -> set[int]:
    return set(hash_values(pd.Series(list(identifiers), dtype="str")).tolist()) - {UNKNOWN_HASH}


def _contains_hashes(applications: pa.Table, hashes: set[int]) -> bool:
    return any(
        np.isin(hash_values(applications[name].to_pandas()), list(hashes)).any()
        for name in ("teacher", "id")
    )


def _iter_tables(path: Path) -> Iterator[pa.Table]:
    with _open_snapshot_file(str(path)) as file:
        for _ in range(1 + len(TABLE_NAMES)):
            table = pa.ipc.open_stream(file).read_all()
            table.validate()
            yield table


def _list_files() -> list[Path]:
    """Return the snapshots, including temporary files that a crash left."""
    return list(_get_directory().glob("*"))


def _get_directory() -> Path:
    return get_data_directory() / "snapshots"


def _get_snapshot_path(source_path: Path) -> Path:
    return _get_directory() / f"{sha256(bytes(source_path.absolute())).hexdigest()[:32]}.arrows"
