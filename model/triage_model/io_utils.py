"""Atomic and owner-only file creation."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO
from uuid import uuid4

from triage_model.errors import TriageError

PRIVATE_MODE = 0o600


def open_private(path: str, flags: int) -> int:
    """An `opener` for `open` that creates the file owner-only."""
    return os.open(path, flags, PRIVATE_MODE)


@contextmanager
def open_atomic(path: Path, *, private: bool = False) -> Iterator[BinaryIO]:
    """Yield a temporary file that replaces `path` once it is complete and synced to disk.

    The file keeps the mode of the one it replaces, unless `private` makes it owner-only.
    """
    target_path = path.resolve()
    temporary_path = target_path.parent / f".{uuid4().hex}.part"
    try:
        if target_path.is_char_device() or target_path.is_fifo():
            raise TriageError(f"{path} is a pipe or a device: give a file's name.")
        with open(temporary_path, "xb", opener=open_private if private else None) as file:
            if target_path.is_file() and not private:
                temporary_path.chmod(target_path.stat().st_mode)
            yield file
            file.flush()
            os.fsync(file.fileno())
        temporary_path.replace(target_path)
    except OSError as error:
        # Windows cannot replace a file that is open, and reports only that access is denied.
        is_locked = os.name == "nt" and isinstance(error, PermissionError) and error.filename2
        cause = "it is read-only, or open in another program" if is_locked else error.strerror
        raise TriageError(f"{path} could not be written: {cause or error}.") from error
    finally:
        with suppress(OSError):
            temporary_path.unlink()
