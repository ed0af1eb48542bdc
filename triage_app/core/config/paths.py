"""The location of the user's data directory."""

import os
from pathlib import Path

from platformdirs import user_data_path


def get_data_directory() -> Path:
    """Return `TRIAGE_HOME`, or the platform's per-user data directory. It may not exist."""
    if home := os.environ.get("TRIAGE_HOME"):
        return Path(home).expanduser()
    return user_data_path("Triage", appauthor=False)
