"""Conversion between a file's resolved columns and a `FormSchema`."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from triage_app.core.readers import heading_patterns as patterns
from triage_app.core.readers.applications import AMOUNT_COLUMNS, CATEGORY_COLUMNS
from triage_app.core.readers.columns import (
    CART_LINES_COLUMN,
    CART_TEXT_COLUMN,
    CATEGORY_TARGET,
    EXTRA_TARGET,
    INPUT_COLUMNS,
    ITEM_COLUMNS,
    LABEL_COLUMN,
    NUMBER_TARGET,
    PASSTHROUGH_TARGET,
    ROLES_BY_TARGET,
    SUBMITTED_COLUMN,
    TITLE_COLUMN,
    ColumnMapping,
    derive_extra_key,
    get_heading,
    list_export_headers,
    normalize_header,
)
from triage_app.core.readers.review_columns import find_review_headers
from triage_model.data.batch import EXTRA_PREFIX
from triage_model.data.schema import (
    CART_KEY,
    DEFAULT_SCHEMA,
    QUESTION_PREFIX,
    ColumnKind,
    FormColumn,
    FormSchema,
    TextField,
    derive_key,
    derive_unique_keys,
)

CARRIED_PREFIX = "carried_"
_QUESTION_KEYS = {
    TITLE_COLUMN: "title",
    "project_essay_1": "students",
    "project_essay_2": "project",
    "project_resource_summary": "summary",
}
_STANDARD_KEYS = {
    "id": "id",
    SUBMITTED_COLUMN: "submitted",
    CART_TEXT_COLUMN: CART_KEY,
    **CATEGORY_COLUMNS,
    **AMOUNT_COLUMNS,
}
# Standard columns that a `Batch` has no column for. No derived key has two underscores here.
_CARRIED_KEYS = {
    name: f"{CARRIED_PREFIX}_{name}"
    for name in (LABEL_COLUMN, "project_essay_3", "project_essay_4", CART_LINES_COLUMN)
}
_COLUMNS_BY_KEY = {
    key: name for name, key in (_QUESTION_KEYS | _STANDARD_KEYS | _CARRIED_KEYS).items()
}
_TARGETS_BY_ROLE = {role: target for target, role in ROLES_BY_TARGET.items()}


def build_schema(
    headers: Sequence[str],
    headers_by_column: dict[str, str],
    mapping: ColumnMapping,
    numeric_keys: Sequence[str],
    has_cart_lines: bool,
) -> tuple[FormSchema, dict[str, str]]:
    """Return the form's schema, and the header of each carried column by key.

    `numeric_keys` are the `extra_*` columns whose values are mostly numbers.
    """
    columns_by_header = {header: name for name, header in headers_by_column.items()}
    # An export's ranks, decisions and notes are not part of the application.
    excluded_headers = {*list_export_headers(headers), *find_review_headers(headers)}
    if headers_by_column.get("id") == "id":
        excluded_headers.add("input_id")
    headings = {
        header: get_heading(header, headers)
        for header in headers
        if header in columns_by_header or header not in excluded_headers
    }
    unused_headers = [header for header in headings if header not in columns_by_header]
    unused_keys = derive_unique_keys(
        [headings[header] for header in unused_headers], CARRIED_PREFIX
    )
    keys_by_unused_header = dict(zip(unused_headers, unused_keys, strict=True))

    columns, carried_headers = [], {}
    for header, heading in headings.items():
        name = columns_by_header.get(header, "")
        has_own_heading = normalize_header(heading) != normalize_header(name)
        if name.startswith(EXTRA_PREFIX):
            is_number = name in numeric_keys or mapping.get(header) == NUMBER_TARGET
            kind = ColumnKind.NUMBER if is_number else ColumnKind.CATEGORY
            columns.append(FormColumn(name, heading, kind))
        elif name in _STANDARD_KEYS and has_own_heading:
            columns.append(FormColumn(_STANDARD_KEYS[name], heading, ColumnKind.STANDARD))
        elif not name or (name in _CARRIED_KEYS and has_own_heading):
            key = _CARRIED_KEYS[name] if name else keys_by_unused_header[header]
            columns.append(FormColumn(key, heading, ColumnKind.CARRIED))
            carried_headers[key] = header

    questions = _list_questions(headings, columns_by_header, mapping)
    if not any(question.key.startswith(QUESTION_PREFIX) for question in questions):
        by_key = {question.key: question for question in questions}
        questions = [by_key.get(question.key, question) for question in DEFAULT_SCHEMA.questions]
        schema = replace(DEFAULT_SCHEMA, questions=tuple(questions), columns=tuple(columns))
        return schema, carried_headers
    phrase = " ".join(map(patterns.to_phrase, headings.values()))
    has_essays = "project_essay_1" in headers_by_column
    schema = FormSchema(
        tuple(questions),
        tuple(columns),
        has_teachers=has_essays or bool(patterns.TEACHER.search(phrase)),
        has_students=has_essays or bool(patterns.CLASSROOM.search(phrase)),
        has_carts=has_cart_lines
        or not headers_by_column.keys().isdisjoint((CART_TEXT_COLUMN, *ITEM_COLUMNS)),
    )
    return schema, carried_headers


def find_numeric_keys(values: pd.DataFrame, extra_numbers: pd.DataFrame) -> list[str]:
    """Return the `extra_*` columns in which most non-empty cells are numbers."""
    return [
        str(key)
        for key, numbers in extra_numbers.items()
        if 2 * numbers.count() > (values[key] != "").sum()
    ]


def get_target(name: str, schema: FormSchema) -> str:
    """Return the mapping target that yields `name`, a standard column or a key of `schema`."""
    if name in INPUT_COLUMNS:
        return name
    if name in schema.question_keys:
        return _TARGETS_BY_ROLE.get(schema.get_question(name).role, TITLE_COLUMN)
    if not name.startswith(EXTRA_PREFIX):
        return PASSTHROUGH_TARGET
    # The schema of a batch that release 0.1.0 published lists no extra columns.
    column = next((column for column in schema.columns if column.key == name), None)
    if not column or name == derive_extra_key(column.label) != derive_key(
        column.label, EXTRA_PREFIX
    ):
        return EXTRA_TARGET
    return NUMBER_TARGET if column.kind is ColumnKind.NUMBER else CATEGORY_TARGET


def convert_schema_to_mapping(schema: FormSchema) -> ColumnMapping:
    """Return the mapping that reads a file with the headings of `schema` as that schema.

    It is empty if such a file needs no mapping.
    """
    fields: list[TextField | FormColumn] = [*schema.questions, *schema.columns]
    mapping = {
        field.label: get_target(_COLUMNS_BY_KEY.get(field.key, field.key), schema)
        for field in fields
        if field not in DEFAULT_SCHEMA.questions
    }
    is_needed = any(
        target != PASSTHROUGH_TARGET and not heading.startswith(EXTRA_PREFIX)
        for heading, target in mapping.items()
    )
    return mapping if is_needed else {}


def _list_questions(
    headings: dict[str, str], columns_by_header: dict[str, str], mapping: ColumnMapping
) -> list[TextField]:
    """Return the questions that the file has, in its order."""
    questions = []
    for header, heading in headings.items():
        name = columns_by_header.get(header, "")
        if name.startswith(QUESTION_PREFIX):
            role = ROLES_BY_TARGET.get(mapping[header]) or patterns.infer_role(heading)
            questions.append(TextField(name, heading, role))
        elif name in _QUESTION_KEYS:
            question = DEFAULT_SCHEMA.get_question(_QUESTION_KEYS[name])
            if normalize_header(heading) != normalize_header(name):
                # A label that equals the default would be taken for the standard header's.
                label = heading.capitalize() if heading == question.label else heading
                question = replace(question, label=label)
            questions.append(question)
    # Essays 3 and 4 are merged into these two.
    if not {"project_essay_3", "project_essay_4"}.isdisjoint(columns_by_header.values()):
        keys = [question.key for question in questions]
        questions += [
            DEFAULT_SCHEMA.get_question(key) for key in DEFAULT_SCHEMA.essay_keys if key not in keys
        ]
    return questions
