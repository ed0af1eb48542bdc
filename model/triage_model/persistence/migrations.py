"""Upgrades of `model.json` from each older format version, applied before any object is built.

Migrations use stored tags and keys only, never Python names.
"""

from collections.abc import Callable
from typing import Any

StateTree = dict[str, Any]


def _add_empty_probes(state: StateTree) -> StateTree:
    """Version 1 has no probe scores, so such a model loads unverified."""
    return state | {"fields": state["fields"] | {"probes": None}}


# Keyed by the version that each migration reads; it returns the next version.
_MIGRATIONS: dict[int, Callable[[StateTree], StateTree]] = {1: _add_empty_probes}
VERSION = max(_MIGRATIONS) + 1


def upgrade_state(state: StateTree, version: int) -> StateTree:
    """Return `state`, which has format `version`, in format `VERSION`."""
    for source_version in range(version, VERSION):
        state = _MIGRATIONS[source_version](state)
    return state
