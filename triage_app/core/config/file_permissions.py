"""Owner-only permissions for the data directory. Windows relies on the profile's ACL."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from triage_app.core.config.paths import get_data_directory
from triage_model.io_utils import open_atomic

# `TRIAGE_HOME` may also contain unrelated files, whose modes must not change.
_MANAGED_PATH_PATTERNS = (
    *("*.sqlite", "*.sqlite-*", ".*.part", "errors*.log"),
    *("settings.json", "team.json", "erased.json", "unsent-note.json"),
    *(
        f"{name}{suffix}"
        for name in ("cache", "mappings", "models", "snapshots", "teams")
        for suffix in ("", "/**/*")
    ),
)


def create_private_directory(directory: Path) -> None:
    """Create `directory` if it is missing. Each level from the data directory down is 700."""
    root = get_data_directory().resolve()
    if directory.resolve().is_relative_to(root) and directory.resolve() != root:
        create_private_directory(directory.resolve().parent)
    directory.mkdir(stat.S_IRWXU, parents=True, exist_ok=True)
    if directory.resolve().is_relative_to(root):
        restrict_to_owner(directory)


@contextmanager
def replace_private_file(path: Path) -> Iterator[BinaryIO]:
    """Open an owner-only file for atomic replacement, creating its directory if necessary."""
    with suppress(OSError):  # `open_atomic` reports the failure
        create_private_directory(path.parent)
    with open_atomic(path, private=True) as file:
        yield file


def restrict_data_directory() -> None:
    """Remove group and other access from existing files, such as those of a restored backup."""
    root = get_data_directory()
    restrict_to_owner(root)
    for pattern in _MANAGED_PATH_PATTERNS:
        with suppress(OSError):
            for path in root.glob(pattern):
                if not path.is_symlink():
                    restrict_to_owner(path)


def restrict_to_owner(path: Path) -> None:
    """Clear group and other permissions, unless `path` is missing or its mode is not settable."""
    with suppress(OSError):
        mode = path.stat().st_mode
        # A sticky directory, such as /tmp, is shared by design.
        if os.name == "posix" and mode & (stat.S_IRWXG | stat.S_IRWXO) and not mode & stat.S_ISVTX:
            path.chmod(mode & stat.S_IRWXU)
