"""Construction of the exported table."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from triage_app.core.checks.batch_flags import BatchFlags
from triage_app.core.checks.findings import assign_lane
from triage_app.core.export.sorted_view import SortedTableView
from triage_app.core.readers import LoadedBatch
from triage_app.core.readers.cart_codec import encode_cart_lines
from triage_app.core.readers.columns import (
    CART_LINES_COLUMN,
    CART_NUMERIC_COLUMNS,
    CART_TEXT_COLUMN,
    INPUT_COLUMN_PREFIX,
    LANE_COLUMN,
    MAPPING_COLUMN,
    PASSTHROUGH_TARGET,
    PROVISIONAL_COLUMN,
    RECORD_COLUMN,
)
from triage_app.core.readers.export_mapping import encode_mapping
from triage_app.core.readers.review_columns import NOTE, find_note_headers, find_review_headers
from triage_app.core.scoring.batch_scoring import ScoredBatch
from triage_model.array_types import IntArray
from triage_model.progress import NULL_PROGRESS, Progress

# An input that has all of these is an earlier export, whose computed columns are now stale.
EXPORT_SIGNATURE_COLUMNS = {"rank", "approval_probability", "model"}
COMPUTED_COLUMNS = EXPORT_SIGNATURE_COLUMNS | {
    "main_reasons",
    "flags",
    PROVISIONAL_COLUMN,
    RECORD_COLUMN,
    MAPPING_COLUMN,
}


def build_ranked_table(
    scored_batch: ScoredBatch,
    rows: IntArray | None = None,
    *,
    include_reasons: bool = False,
    flags: BatchFlags | None = None,
    decision_table: pa.Table | None = None,
    progress: Progress = NULL_PROGRESS,
) -> SortedTableView:
    """Return the computed columns, then the input's. Parameters are as in `export_batch`."""
    rows = scored_batch.ranked_rows if rows is None else rows
    columns = {
        "rank": pa.array(scored_batch.ranks),
        "id": pa.array(scored_batch.batch.applications["id"]),
        "approval_probability": pa.array(scored_batch.probabilities),
    }
    if scored_batch.is_provisional:
        columns[PROVISIONAL_COLUMN] = pa.repeat("yes", len(scored_batch.batch))
    if include_reasons:
        columns["main_reasons"] = scored_batch.top_reasons.get_reasons(rows, progress)
    if flags is not None:
        codes, masks = flags.factorized_masks
        columns["flags"] = pa.array(map(flags.format_mask, masks), pa.string()).take(codes)
        columns[LANE_COLUMN] = pa.array(map(assign_lane, masks), pa.string()).take(codes)
    if decision_table is not None:
        columns |= zip(decision_table.column_names, decision_table.columns, strict=True)
    columns["model"] = pa.repeat(scored_batch.model.card.name, len(scored_batch.batch))
    columns |= _collect_input_columns(scored_batch.loaded_batch, columns)
    if RECORD_COLUMN in columns:  # machine-readable, so it goes last
        columns[RECORD_COLUMN] = columns.pop(RECORD_COLUMN)
    return SortedTableView(pa.table(columns), rows)


def build_kaggle_table(scored_batch: ScoredBatch, rows: IntArray | None = None) -> SortedTableView:
    """Return the competition's submission table for `rows`, by default all in input order."""
    table = pa.table(
        {
            "id": scored_batch.batch.applications["id"],
            "project_is_approved": scored_batch.probabilities,
        }
    )
    return SortedTableView(table, np.arange(len(table)) if rows is None else rows)


def _collect_input_columns(
    loaded_batch: LoadedBatch, output_columns: Mapping[str, pa.Array]
) -> dict[str, pa.Array]:
    """Return the input's columns, carts and mapping. A colliding name gets a prefix."""
    source = loaded_batch.source_table
    applications = loaded_batch.batch.applications
    # Always drop an earlier export's notes. Keep its decisions only if this export has some too.
    find_headers = find_note_headers if NOTE in output_columns else find_review_headers
    dropped_headers = set(find_headers(list(source.columns)))
    if set(source.columns) >= EXPORT_SIGNATURE_COLUMNS:
        # After `model`, a column of that name belongs to the export's own input.
        dropped_headers |= {LANE_COLUMN}.intersection(
            source.columns[: source.columns.get_loc("model")]
        )
        # Drop its decision columns too, unless they have values that this store lacks.
        shared_headers = (
            (output_columns.keys() & set(source.columns)) - COMPUTED_COLUMNS - {"id", LANE_COLUMN}
        )
        dropped_headers |= COMPUTED_COLUMNS | {
            name
            for name in shared_headers
            if _has_values_wherever_input_does(output_columns[name], pa.array(source[name]))
        }
    dropped_headers -= {
        header for name, header in loaded_batch.headers_by_column.items() if name != "id"
    }
    if "id" in source and (source["id"].str.strip().array == applications["id"].array).all():
        dropped_headers.add("id")

    input_targets = dict.fromkeys(source.columns, PASSTHROUGH_TARGET) | loaded_batch.mapping
    columns, targets = {}, {}
    for name in source.columns:
        if name not in dropped_headers:
            unique_name = name
            while (
                unique_name in output_columns
                or unique_name in COMPUTED_COLUMNS
                or (unique_name != name and unique_name in source)
            ):
                unique_name = INPUT_COLUMN_PREFIX + unique_name
            columns[unique_name] = pa.array(source[name])
            targets[unique_name] = input_targets[name]
            if input_targets[name] == "id" and name == "id":
                targets[unique_name] = PASSTHROUGH_TARGET
            elif input_targets[name] == "id":  # an empty id was replaced with the row number
                columns[unique_name] = output_columns["id"]
    if loaded_batch.resources_path:
        # The cart columns below supersede the input's own summary.
        targets = {
            name: PASSTHROUGH_TARGET if target.startswith("resource_") else target
            for name, target in targets.items()
            if name not in (CART_TEXT_COLUMN, CART_LINES_COLUMN, *CART_NUMERIC_COLUMNS)
        }
        columns[CART_TEXT_COLUMN] = pa.array(applications["cart"])
        for name, column in CART_NUMERIC_COLUMNS.items():
            columns[name] = pa.array(applications[column].round(6))
        columns[CART_LINES_COLUMN] = encode_cart_lines(loaded_batch.batch)
    if mapping_cell := encode_mapping([*output_columns, *columns], targets):
        columns[MAPPING_COLUMN] = pa.repeat(mapping_cell, len(source))
    return columns


def _has_values_wherever_input_does(output_column: pa.Array, input_column: pa.Array) -> bool:
    """Return whether `output_column` is non-empty in every row where `input_column` is."""
    is_empty = output_column.is_null()
    if not pa.types.is_timestamp(output_column.type):
        is_empty = pc.or_kleene(is_empty, pc.equal(output_column, ""))
    return not pc.any(pc.and_(is_empty, pc.not_equal(input_column, ""))).as_py()
