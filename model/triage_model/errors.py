"""Errors whose messages are shown to users. Any other exception is a bug."""

import sys


class TriageError(Exception):
    """Base class. The message is one sentence that names the file, the location and the cause."""


class InputError(TriageError):
    """The applications, labels or another input file cannot be used."""


class ModelFormatError(TriageError):
    """A model file is unreadable, corrupt or incompatible."""


class ConfigError(TriageError):
    """A setting or option is invalid, or requires a dependency that is not installed."""


def make_missing_extra_error(requirement: str, extra: str) -> ConfigError:
    """Return the error for the missing optional dependency group `extra`.

    `requirement` is a clause such as "Running on a cluster needs Dask".
    """
    if getattr(sys, "frozen", False):  # A bundled executable has no pip.
        return ConfigError(
            f"{requirement}, which this program leaves out: "
            "use Triage installed with Python for that."
        )
    return ConfigError(
        f'{requirement}, so first run pip install ".[{extra}]" in the project\'s folder.'
    )
