"""Serialises a batch and its probabilities as compressed Arrow in a zip, without pickle."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from io import BytesIO
from pathlib import Path
from typing import Annotated
from zipfile import ZipFile, ZipInfo

import numpy as np
import pyarrow as pa
from pydantic import Field, TypeAdapter

from triage_app.core.readers import LoadedBatch, ParseWarning
from triage_app.core.readers.batch_tables import TABLE_NAMES, convert_from_tables, convert_to_tables
from triage_app.core.readers.joined_batch import select_rows
from triage_app.core.readers.review_columns import find_note_headers
from triage_app.core.team.keys import KEY_COLUMNS, KEY_DTYPE, PublishedKeys
from triage_model.array_types import BoolArray, FloatArray
from triage_model.data.schema import DEFAULT_SCHEMA, FormSchema

RECORD_BATCH_ROWS = 16_384


@dataclass(frozen=True)
class _BatchMetadata:
    file_name: Annotated[str, Field(alias="name")]
    warnings: Annotated[tuple[ParseWarning, ...], Field(alias="problems")]
    has_ids: bool
    label_column: str | None
    headers_by_column: Annotated[dict[str, str], Field(alias="columns")]
    headers: list[str]
    schema: FormSchema = DEFAULT_SCHEMA


_METADATA_ADAPTER = TypeAdapter(_BatchMetadata)


def serialize_batch(loaded_batch: LoadedBatch, published_keys: PublishedKeys) -> bytes:
    """Return the published file, without the source directory or an earlier export's notes."""
    note_headers = find_note_headers(list(loaded_batch.source_table.columns))
    loaded_batch = replace(
        loaded_batch, source_table=loaded_batch.source_table.drop(columns=note_headers)
    )
    metadata = _BatchMetadata(
        loaded_batch.path.name,
        loaded_batch.warnings,
        loaded_batch.has_ids,
        loaded_batch.label_column,
        loaded_batch.headers_by_column,
        list(loaded_batch.source_table.columns),
        loaded_batch.batch.schema,
    )
    buffer = BytesIO()
    with ZipFile(buffer, "w") as archive:
        archive.writestr(
            ZipInfo("about.json"), _METADATA_ADAPTER.dump_json(metadata, by_alias=True)
        )
        for name, table in _iter_archive_tables(loaded_batch, published_keys):
            archive.writestr(ZipInfo(name), _serialize_table(table))
    return buffer.getvalue()


def deserialize_batch(payload: bytes) -> tuple[LoadedBatch, PublishedKeys]:
    """Invert `serialize_batch`."""
    with ZipFile(BytesIO(payload)) as archive:
        metadata = _METADATA_ADAPTER.validate_json(archive.read("about.json"))
        key_table = _deserialize_table(archive.read("places"))
        tables = {name: _deserialize_table(archive.read(name)) for name in TABLE_NAMES}
    loaded_batch = LoadedBatch(
        Path(metadata.file_name),
        None,
        *convert_from_tables(tables, metadata.schema, metadata.headers),
        metadata.warnings,
        metadata.has_ids,
        key_table["row"].to_numpy(),
        metadata.label_column,
        metadata.headers_by_column,
    )
    return loaded_batch, PublishedKeys(*(_to_key_array(key_table[name]) for name in KEY_COLUMNS))


def remove_rows(
    loaded_batch: LoadedBatch, keys: PublishedKeys, is_removed: BoolArray
) -> tuple[LoadedBatch, PublishedKeys]:
    """Return copies without the `is_removed` rows."""
    retained_rows = np.flatnonzero(~is_removed)
    remainder = select_rows(loaded_batch, retained_rows)
    return remainder, PublishedKeys(*(key_array[retained_rows] for key_array in keys))


def serialize_probabilities(probabilities: FloatArray) -> bytes:
    """Return `probabilities` as a one-column Arrow table in bytes."""
    return _serialize_table(pa.table({"chance": probabilities}))


def deserialize_probabilities(payload: bytes) -> FloatArray:
    """Invert `serialize_probabilities`."""
    return np.array(_deserialize_table(payload)["chance"])


def _iter_archive_tables(
    loaded_batch: LoadedBatch, published_keys: PublishedKeys
) -> Iterator[tuple[str, pa.Table]]:
    key_columns = {
        name: pa.array(key_array, pa.binary(KEY_DTYPE.itemsize))
        for name, key_array in published_keys.to_columns().items()
    }
    yield "places", pa.table({"row": loaded_batch.source_row_numbers, **key_columns})
    yield from convert_to_tables(loaded_batch).items()


def _to_key_array(column: pa.ChunkedArray) -> np.ndarray:
    return np.frombuffer(column.combine_chunks().buffers()[1], KEY_DTYPE, len(column))


def _serialize_table(table: pa.Table) -> bytes:
    stream, options = BytesIO(), pa.ipc.IpcWriteOptions(compression="zstd")
    with pa.ipc.new_stream(stream, table.schema, options=options) as writer:
        writer.write_table(table, RECORD_BATCH_ROWS)
    return stream.getvalue()


def _deserialize_table(payload: bytes) -> pa.Table:
    return pa.ipc.open_stream(payload).read_all()
