"""Stable 64-bit hashes, so that a model stores no teacher id and no essay."""

from collections.abc import Iterable
from hashlib import blake2b

import numpy as np
import pandas as pd

from triage_model.array_types import IntArray
from triage_model.data.batch import Batch
from triage_model.data.schema import DEFAULT_SCHEMA
from triage_model.data.teacher_ids import is_placeholder_id

UNKNOWN_HASH = 0
# Shorter texts can be equal by coincidence.
_MIN_IDENTIFYING_CHARACTERS = 60


def hash_values(values: pd.Series) -> IntArray:
    """Hash each value, ignoring case. An empty or missing value gives `UNKNOWN_HASH`."""
    codes, distinct = pd.factorize(values)
    hashes = hash_strings(str(value).casefold() for value in distinct.tolist())
    hashes[np.asarray(distinct == "")] = UNKNOWN_HASH
    return np.append(hashes, UNKNOWN_HASH)[codes]


def hash_applicant_ids(batch: Batch) -> IntArray:
    """Hash each row's teacher id. A placeholder gives `UNKNOWN_HASH`."""
    teachers = batch.applications["teacher"]
    is_placeholder = teachers.isin(list(filter(is_placeholder_id, teachers.unique().tolist())))
    return np.where(is_placeholder, UNKNOWN_HASH, hash_values(teachers))


def hash_applications(batch: Batch) -> IntArray:
    """Hash each application by its answers, ignoring its id and cart.

    If the text is shorter than `_MIN_IDENTIFYING_CHARACTERS`, the teacher, submission time and
    extra columns are hashed too.
    """
    table, schema = batch.applications, batch.schema
    default_keys = DEFAULT_SCHEMA.question_keys
    if not set(default_keys) <= set(schema.question_keys):
        default_keys = ()
    keys = dict.fromkeys([*default_keys, *schema.question_keys])
    rows = zip(table.index, *(table[key] for key in keys), strict=True)
    texts = (list(map(normalize_spacing, answers)) for _, *answers in rows)
    extras = (table[name] for name in batch.extra_columns)
    values = [table["teacher"], table["submitted"].dt.floor("min"), *extras]
    other_cells = zip(*(column.astype("str").fillna("") for column in values), strict=True)
    # Other forms' hashes ignore the order of the questions, and those that were not answered.
    # A default application keeps its hash in a batch that has gained questions.
    joined_texts = (
        "\0".join(
            answers[: len(default_keys)]
            if default_keys and not any(answers[len(default_keys) :])
            else sorted(filter(None, answers))
        )
        for answers in texts
    )
    return hash_strings(
        text
        if len(text) >= _MIN_IDENTIFYING_CHARACTERS
        else "\0".join([text, *filter(None, cells)])
        for text, cells in zip(joined_texts, other_cells, strict=True)
    )


def normalize_spacing(text: str) -> str:
    """Collapse whitespace and strip leading apostrophes, both of which spreadsheets can change."""
    return " ".join(text.lstrip("'").split())


def hash_strings(texts: Iterable[str]) -> IntArray:
    """Return the 64-bit BLAKE2b hash of each of `texts`."""
    digests = b"".join(blake2b(text.encode(), digest_size=8).digest() for text in texts)
    return np.frombuffer(digests, "<i8").copy()
