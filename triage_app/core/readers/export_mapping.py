"""The `triage_columns` cell, through which an export is read as its input was.

The cell lists `HASH=TARGET` for each header that its name alone would resolve differently. Every
row has it, so that it survives sorting and deleting rows; hashes keep it short.
"""

import zlib
from collections.abc import Sequence

import pyarrow as pa

from triage_app.core.readers.columns import (
    MAPPING_COLUMN,
    MAPPING_TARGET_LABELS,
    ColumnMapping,
    compute_effective_mapping,
)
from triage_app.core.readers.raw_table import is_blank


def encode_mapping(headers: Sequence[str], mapping: ColumnMapping) -> str:
    """Return the cell for an export with `headers`, or "" if it needs none.

    `mapping` has the target of each of the input's headers.
    """
    entries: ColumnMapping = {}
    # An entry can free a standard column, which another header's name then resolves to.
    while (
        differences := mapping.items()
        - compute_effective_mapping(headers, entries).items()
        - entries.items()
    ):
        entries |= differences
    return " ".join(
        f"{_hash_header(header)}={entries[header]}" for header in headers if header in entries
    )


def decode_mapping(cells: pa.Table) -> ColumnMapping:
    """Return the mapping in an export's `cells`, or an empty one if they have none."""
    headers = cells.column_names
    if MAPPING_COLUMN not in headers:
        return {}
    filled_cells = cells[MAPPING_COLUMN].filter(~is_blank(cells[MAPPING_COLUMN]))
    if not len(filled_cells):
        return {}
    entries = (entry.partition("=") for entry in filled_cells[0].as_py().split())
    targets = {key: target for key, _, target in entries if target in MAPPING_TARGET_LABELS}
    return {header: targets[key] for header in headers if (key := _hash_header(header)) in targets}


def _hash_header(header: str) -> str:
    return f"{zlib.crc32(header.encode()):08x}"
