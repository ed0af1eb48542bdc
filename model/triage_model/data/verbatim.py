"""The text of an answer before its markup was removed, which identifies an application.

Digests are computed from this text, so that better cleaning does not make a decided application
look edited. A `verbatim_<key>` column is empty where it would equal `<key>`, and may be absent.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from triage_model.data.batch import Batch

VERBATIM_PREFIX = "verbatim_"


def restore_verbatim_text(batch: Batch, keys: Iterable[str] | None = None) -> Batch:
    """Return `batch` with the verbatim text in the fields `keys`; by default, in all."""
    table = batch.applications
    restored = {
        key: verbatim.where(verbatim.fillna("") != "", table[key])
        for key in keys or batch.schema.question_keys
        if (verbatim := table.get(VERBATIM_PREFIX + key)) is not None
    }
    return replace(batch, applications=table.assign(**restored)) if restored else batch


def get_verbatim_text(row: Mapping[str, Any], key: str) -> str:
    """Return the verbatim text of the field `key` in one application's `row`."""
    verbatim = row.get(VERBATIM_PREFIX + key)
    return verbatim if verbatim and isinstance(verbatim, str) else str(row[key])
