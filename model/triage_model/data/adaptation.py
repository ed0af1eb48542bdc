"""Reading a batch under the questions of another form, and joining batches of different forms."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from operator import attrgetter

import numpy as np
import pandas as pd

from triage_model.data.batch import EXTRA_PREFIX, Batch
from triage_model.data.schema import (
    ESSAY_ROLES,
    FormColumn,
    FormSchema,
    JoinedField,
    TextField,
    TextRole,
)


@lru_cache(maxsize=32)
def match_questions(source: FormSchema, target: FormSchema) -> FormSchema:
    """Return `source` with the keys, roles and order of the questions of `target`.

    Each question of the result lists the `sources` that answer it. Equal keys match first. The
    default questions then take all others of their role. In any other `target`, the remaining
    questions pair up by role, and an added question is left out, so it changes no score.
    """
    if source.layout == target.layout:
        return source
    matches = {key: [q for q in source.questions if q.key == key] for key in target.question_keys}
    unmatched = [question for question in source.questions if question.key not in matches]
    # The last pass matches a reworded essay question whose role was guessed differently.
    for roles in (*((role,) for role in TextRole), ESSAY_ROLES):
        keys = target.get_keys(*roles)
        free_keys = [key for key in keys if target.has_default_questions or not matches[key]]
        if free_keys:
            for index, question in enumerate(q for q in unmatched if q.role in roles):
                matches[free_keys[min(index, len(free_keys) - 1)]].append(question)
            unmatched = [question for question in unmatched if question.role not in roles]
    # Sorted by key, so that the order of the file's columns changes no score.
    questions = (
        JoinedField(q.key, q.label, q.role, tuple(sorted(matches[q.key], key=attrgetter("key"))))
        for q in target.questions
    )
    return replace(source, questions=tuple(questions))


def adapt_batch(batch: Batch, target: FormSchema) -> Batch:
    """Return `batch` under `match_questions`, or `batch` itself if it has those questions."""
    if batch.schema.layout == target.layout:
        return batch
    schema = match_questions(batch.schema, target)
    answers = {
        question.key: batch.join_answers([source.key for source in question.sources])
        for question in schema.questions
    }
    applications = batch.applications.drop(columns=list(batch.schema.question_keys))
    return replace(batch, applications=applications.assign(**answers), schema=schema)


def merge_schemas(schemas: Sequence[FormSchema]) -> FormSchema:
    """Return the union of `schemas`. The first that has a key gives its heading and role."""
    questions: dict[str, TextField] = {}
    columns: dict[str, FormColumn] = {}
    for schema in schemas:
        questions |= {q.key: q for q in schema.questions if q.key not in questions}
        columns |= {column.key: column for column in schema.columns if column.key not in columns}
    return FormSchema(
        tuple(questions.values()),
        tuple(columns.values()),
        has_teachers=any(schema.has_teachers for schema in schemas),
        has_students=any(schema.has_students for schema in schemas),
        has_carts=any(schema.has_carts for schema in schemas),
    )


def concatenate_batches(batches: Sequence[Batch]) -> Batch:
    """Join `batches` under `merge_schemas`. A text column that one lacks is "" in its rows."""
    schema = merge_schemas([batch.schema for batch in batches])
    table = pd.concat([batch.applications for batch in batches], ignore_index=True)
    for name in table.columns:
        if not all(name in batch.applications for batch in batches) and (
            name.startswith(EXTRA_PREFIX) or table[name].dtype == "str"
        ):
            table[name] = table[name].fillna("")
    offsets = np.cumsum([0, *map(len, batches[:-1])])
    lines = (
        batch.lines.assign(row=batch.lines["row"] + offset)
        for batch, offset in zip(batches, offsets, strict=True)
    )
    extra_numbers = pd.concat([batch.extra_numbers for batch in batches], ignore_index=True)
    return Batch(table, pd.concat(lines, ignore_index=True), extra_numbers, schema)
