"""The `cache` directory. It may be deleted at any time, and any fault is a cache miss."""

import os
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

import pyarrow as pa

from triage_app.core.config.file_permissions import replace_private_file
from triage_app.core.config.paths import get_data_directory
from triage_model.errors import TriageError

MAX_CACHE_BYTES = 100_000_000
MAX_CACHE_FILES = 200
_CHECKSUM_BYTES = sha256().digest_size


class ArrayCacheEntry:
    """One cached Arrow array. It must not contain any applicant's text."""

    def __init__(self, key: str, extension: str) -> None:
        self._path = get_data_directory() / "cache" / f"{key}.{extension}"

    def load_array(self) -> pa.Array | None:
        """Return the array, or None if the file is missing or its checksum does not match."""
        try:
            content = self._path.read_bytes()
        except OSError:
            return None
        checksum, payload = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
        if checksum != self._compute_checksum(payload):
            return None
        with suppress(OSError):
            os.utime(self._path)  # marks the entry as recently used
        return pa.ipc.open_stream(payload).read_next_batch().column(0)

    def save_array(self, values: pa.Array) -> None:
        """Write `values` and prune the cache. Write errors are ignored."""
        record_batch = pa.record_batch({"values": values})
        stream = pa.BufferOutputStream()
        options = pa.ipc.IpcWriteOptions(compression="zstd")
        with pa.ipc.new_stream(stream, record_batch.schema, options=options) as writer:
            writer.write_batch(record_batch)
        payload = stream.getvalue().to_pybytes()
        with suppress(OSError, TriageError):
            with replace_private_file(self._path) as file:
                file.write(self._compute_checksum(payload) + payload)
            prune_least_recently_used(self._path.parent, MAX_CACHE_BYTES)

    def _compute_checksum(self, payload: bytes) -> bytes:
        """Hash the file name and `payload`, so that a renamed file is invalid."""
        return sha256(self._path.name.encode() + payload).digest()


def prune_least_recently_used(cache_directory: Path, max_bytes: int) -> None:
    """Keep the most recently used files, up to `max_bytes` and `MAX_CACHE_FILES`."""
    stats = {path: path.stat() for path in cache_directory.iterdir()}
    total_bytes = 0
    for newer_count, path in enumerate(sorted(stats, key=lambda file: -stats[file].st_mtime_ns)):
        total_bytes += stats[path].st_size
        if total_bytes > max_bytes or newer_count >= MAX_CACHE_FILES:
            with suppress(OSError):
                path.unlink()
