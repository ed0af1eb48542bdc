"""Reading the labels for training or evaluation."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from triage_app.core.fast_track_marker import REASON_PREFIX
from triage_app.core.formatting import quote_excerpt
from triage_app.core.readers.batch_reader import LoadedBatch
from triage_app.core.readers.columns import (
    BULK_COLUMN,
    EXPORT_LEADING_COLUMNS,
    LABEL_COLUMN,
    is_export,
    normalize_header,
)
from triage_app.core.readers.label_values import (
    APPROVED,
    DECLINED,
    MAX_LABEL_VALUES,
    SKIPPED,
    AmbiguousLabelsError,
    LabelValues,
    format_value_counts,
    get_standard_label,
)
from triage_app.core.readers.text import clean_short_values
from triage_app.core.readers.values import parse_numbers
from triage_app.core.verdicts import BULK_CELLS
from triage_model.array_types import BoolArray, FloatArray, IntArray
from triage_model.data.batch import to_arrow_array
from triage_model.errors import TriageError

_EXPORT_LABEL_HEADER = "decision"
_OUTCOME_HEADER_REGEX = re.compile(
    "status|outcome|decision|result|verdict|approved|funded|awarded|accepted|label"
)
# Only this many rows are scanned to exclude columns of free text from the label candidates.
_SAMPLE_ROWS = 1000
_STANDARD_VALUES = LabelValues()


@dataclass(frozen=True, eq=False)
class LabelColumn:
    """A column's values, most frequent first, and each row's index into them.

    Values that differ only in case or spacing count as one.
    """

    header: str
    counts_by_value: dict[str, int]
    value_indices: IntArray

    @classmethod
    def from_cells(cls, header: str, cells: pd.Series) -> "LabelColumn":
        encoded = to_arrow_array(cells).dictionary_encode()
        # "None" and "N/A" are left as typed, because they may mean declined.
        spellings = encoded.dictionary.to_pandas().str.replace(r"\s+", " ", regex=True).str.strip()
        key_indices, _ = pd.factorize(spellings.str.casefold())
        row_keys = key_indices[encoded.indices.to_numpy()]
        counts = np.bincount(row_keys)
        order = np.argsort(-counts, kind="stable")
        values = spellings.to_numpy()[np.unique(key_indices, return_index=True)[1]]
        counts_by_value = dict(zip(values[order].tolist(), counts[order].tolist(), strict=True))
        return cls(header, counts_by_value, np.argsort(order)[row_keys])


def read_labels(
    loaded_batch: LoadedBatch, column: str | None = None, values: LabelValues = _STANDARD_VALUES
) -> FloatArray:
    """Return 1, 0 or NaN (skipped, or approved without being read) per row.

    An explicit `column` may also hold probabilities. Raises `AmbiguousLabelsError` if the column or
    the meaning of its values has to be chosen.
    """
    header = resolve_label_header(loaded_batch, column)
    label_column = LabelColumn.from_cells(header, loaded_batch.source_table[header])
    counts = label_column.counts_by_value
    try:
        if values:
            labels = np.array(list(values.assign_labels(counts).values()))
        else:
            labels = _parse_standard_labels(loaded_batch, list(counts), bool(column))
    except ValueError as error:
        raise AmbiguousLabelsError(
            f"{loaded_batch.path.name}, column {header}: {error}. Its values are "
            f"{format_value_counts(counts)}. Say which mean approved with --positive VALUE, and "
            "which mean declined with --negative VALUE; the rest are skipped.",
            loaded_batch.path,
        ) from None
    return np.where(
        _find_unread_rows(loaded_batch, header), np.nan, labels[label_column.value_indices]
    )


def describe_labels(loaded_batch: LoadedBatch, column: str | None, labels: FloatArray) -> str:
    """Return a sentence that counts the values behind each outcome of the binary `labels`."""
    header = resolve_label_header(loaded_batch, column)
    cells = loaded_batch.source_table[header]
    masks = {"Approved": labels == APPROVED, "Declined": labels == DECLINED}
    clauses = (
        f"{outcome}: "
        f"{format_value_counts(LabelColumn.from_cells(header, cells[mask]).counts_by_value)}."
        for outcome, mask in (masks | {"Skipped": np.isnan(labels)}).items()
        if mask.any()
    )
    return f"Labels from {quote_excerpt(header)} in {loaded_batch.path.name}. {' '.join(clauses)}"


def list_label_candidates(loaded_batch: LoadedBatch) -> list[LabelColumn]:
    """Return the columns that could hold outcomes, the most probable first."""
    table = loaded_batch.source_table
    columns = [
        LabelColumn.from_cells(header, table[header])
        for header in table.columns
        if table[header][:_SAMPLE_ROWS].nunique() <= 3 * MAX_LABEL_VALUES
        and not _is_model_output(loaded_batch, header)
    ]
    default_header = _get_default_label_header(loaded_batch)
    return sorted(
        (
            column
            for column in columns
            if 2 <= len(column.counts_by_value) <= MAX_LABEL_VALUES
            and max(column.counts_by_value.values()) > 1
        ),
        key=lambda column: (
            column.header != default_header,
            not _OUTCOME_HEADER_REGEX.search(normalize_header(column.header)),
            len(column.counts_by_value),
        ),
    )


def resolve_label_header(loaded_batch: LoadedBatch, column: str | None) -> str:
    """Return the header that `column` names, or the default label column's."""
    name = loaded_batch.path.name
    if column is None:
        if header := _get_default_label_header(loaded_batch):
            return header
        candidates = list_label_candidates(loaded_batch)
        hint = (
            f", such as {quote_excerpt(candidates[0].header)}, which has "
            f"{format_value_counts(candidates[0].counts_by_value)}"
            if candidates
            else ""
        )
        raise AmbiguousLabelsError(
            f"{name} has no {LABEL_COLUMN} column: name the column of labels with --label{hint}.",
            loaded_batch.path,
        )
    matching_headers = [
        header
        for header in loaded_batch.source_table.columns
        if normalize_header(header) == normalize_header(column)
    ]
    if not matching_headers:
        raise TriageError(f"{name} has no column {quote_excerpt(column)} to take labels from.")
    header = column if column in matching_headers else matching_headers[0]
    if _is_model_output(loaded_batch, header):
        raise TriageError(f"{name}, column {header}: this is a model's own output, not a decision.")
    return header


def _parse_standard_labels(
    loaded_batch: LoadedBatch, values: list[str], allow_probabilities: bool
) -> FloatArray:
    """Return the label of each of `values`. Raises `ValueError`, with a clause, if one has none."""
    cleaned_values = clean_short_values(pa.array(values, pa.large_string()))
    labels = parse_numbers(cleaned_values, ".")[0]
    is_probability = (labels >= 0) & (labels <= 1)
    is_valid = is_probability.copy() if allow_probabilities else np.isin(labels, (0, 1))
    for index in np.flatnonzero(np.isnan(labels)).tolist():
        label = get_standard_label(cleaned_values[index].as_py())
        labels[index], is_valid[index] = (SKIPPED, False) if label is None else (label, True)
    if not is_valid.all():
        if (is_valid | is_probability).all():
            raise TriageError(
                f"{loaded_batch.path.name} has labels between 0 and 1: "
                "name the column with --label to use probabilities."
            )
        raise ValueError(f"{quote_excerpt(values[int(is_valid.argmin())])} is not a known label")
    is_checkbox = "" in values and set(labels[~np.isnan(labels)]) == {APPROVED}
    if is_checkbox and not is_export(list(loaded_batch.source_table.columns)):
        raise ValueError("an empty cell could mean declined or undecided")
    return labels


def _find_unread_rows(loaded_batch: LoadedBatch, label_header: str) -> BoolArray:
    """Return a mask of the rows that an export marks as decided without being read."""
    table = loaded_batch.source_table
    is_unread = np.zeros(len(table), bool)
    for header in table.columns:
        if normalize_header(header).endswith(normalize_header("decision_reasons")):
            is_unread |= table[header].str.startswith(REASON_PREFIX).to_numpy(bool)
    if label_header == _EXPORT_LABEL_HEADER and BULK_COLUMN in table:
        is_unread |= (table[BULK_COLUMN] == BULK_CELLS[True]).to_numpy(bool)
    return is_unread


def _get_default_label_header(loaded_batch: LoadedBatch) -> str | None:
    headers = list(loaded_batch.source_table.columns)
    has_decisions = is_export(headers) and _EXPORT_LABEL_HEADER in headers
    return loaded_batch.label_column or (_EXPORT_LABEL_HEADER if has_decisions else None)


def _is_model_output(loaded_batch: LoadedBatch, header: str) -> bool:
    headers = list(loaded_batch.source_table.columns)
    return is_export(headers) and header in headers[: len(EXPORT_LEADING_COLUMNS)]
