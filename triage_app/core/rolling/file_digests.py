"""Digests of input files' bytes, which recognise a moved file and a stale snapshot."""

from hashlib import sha256
from pathlib import Path

from triage_model.parallel.execution import map_in_threads
from triage_model.progress import NULL_PROGRESS

# Stored digests depend on this value.
BLOCK_BYTES = 1 << 23


def compute_file_digest(path: Path) -> str:
    """Return a digest of the file, or "" if it is unreadable or not a regular file."""

    def hash_block(offset: int) -> bytes:
        with path.open("rb") as file:
            file.seek(offset)
            return sha256(file.read(BLOCK_BYTES)).digest()

    try:
        if not path.is_file():
            return ""
        offsets = range(0, path.stat().st_size, BLOCK_BYTES)
        return sha256(b"".join(map_in_threads(hash_block, offsets, NULL_PROGRESS, ""))).hexdigest()
    except OSError:
        return ""
