"""Parquet, decoded in batches small enough that a file is refused before it exhausts memory."""

from collections.abc import Iterator
from contextlib import suppress
from typing import IO
from uuid import UUID

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from triage_app.core.readers import limits
from triage_app.core.readers.diagnostics import ParseWarningLog
from triage_app.core.readers.raw_table import (
    BLOCK_ROWS,
    MAX_BLOCK_BYTES,
    TEXT_TYPE,
    RowBlock,
    TableReader,
    create_size_limit_error,
)

# Every cell has an offset in its text column, even if it is empty.
OFFSET_BYTES = 8
# Each element of a list becomes a Python object.
NESTED_VALUE_BYTES = 128
# Loading a dictionary takes about four times its size.
MAX_DICTIONARY_BYTES = 64_000_000
MAX_BATCH_BYTES = 64_000_000


def create_parquet_reader(file: IO[bytes], name: str, max_bytes: int) -> TableReader:
    """Return a reader of the Parquet `file`, limited to `max_bytes` of decoded text."""
    parquet = pq.ParquetFile(file)
    header = parquet.schema_arrow.names
    return TableReader(
        ParseWarningLog(name), header, _read_blocks(file, parquet, name, max_bytes), max_bytes
    )


def _read_blocks(
    file: IO[bytes], parquet: pq.ParquetFile, name: str, max_bytes: int
) -> Iterator[RowBlock]:
    row_bytes = _get_max_row_bytes(file, parquet, name, max_bytes)
    batch_size = min(max(min(max_bytes // 4, MAX_BATCH_BYTES) // max(row_bytes, 1), 1), BLOCK_ROWS)
    if row_bytes * parquet.metadata.num_rows > max_bytes:
        _check_decoded_size(parquet, batch_size, name, max_bytes)
    end = 0
    batches = parquet.iter_batches(batch_size, use_threads=False)
    for batch in _merge_batches(batches, parquet.schema_arrow):
        start, end = end, end + len(batch)
        columns = [convert_to_text(cells) for cells in batch.columns]
        yield RowBlock(columns, np.arange(start, end) + 2, end / parquet.metadata.num_rows)


def _check_decoded_size(
    parquet: pq.ParquetFile, batch_size: int, name: str, max_bytes: int
) -> None:
    """Raise if `parquet` decodes to more than `max_bytes`. No batch is retained."""
    byte_count = 0
    batches = parquet.iter_batches(batch_size, use_threads=False)
    for batch in _merge_batches(batches, parquet.schema_arrow):
        if (byte_count := byte_count + batch.nbytes) > max_bytes:
            raise create_size_limit_error(name, max_bytes)


def _get_max_row_bytes(file: IO[bytes], parquet: pq.ParquetFile, name: str, max_bytes: int) -> int:
    """An upper bound on the bytes that a row decodes to, beyond those in its pages.

    Refuses the file if its metadata already exceeds `max_bytes`.
    """
    metadata = parquet.metadata
    groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
    chunks = [[group.column(index) for index in range(group.num_columns)] for group in groups]
    page_bytes = sum(chunk.total_uncompressed_size for group in chunks for chunk in group)
    value_count = sum(chunk.num_values for group in chunks for chunk in group)
    if max(page_bytes, value_count * OFFSET_BYTES) > max_bytes:
        raise create_size_limit_error(name, max_bytes)

    row_bytes = nested_bytes = 0
    for index, column in enumerate(parquet.schema):
        value_sizes = [
            _get_max_value_bytes(file, parquet, group_index, index)
            for group_index in range(len(groups))
        ]
        row_bytes += max(value_sizes, default=0)
        if column.max_repetition_level:  # one row of a list can contain all of its values
            nested_bytes += sum(
                group[index].num_values * (size + NESTED_VALUE_BYTES)
                for group, size in zip(chunks, value_sizes, strict=True)
            )
    if nested_bytes > max_bytes:
        raise create_size_limit_error(name, max_bytes)
    return row_bytes


def _get_max_value_bytes(
    file: IO[bytes], parquet: pq.ParquetFile, group_index: int, column_index: int
) -> int:
    """An upper bound on the size of a value that the column chunk can repeat without storing it."""
    column = parquet.schema.column(column_index)
    chunk = parquet.metadata.row_group(group_index).column(column_index)
    if column.physical_type != "BYTE_ARRAY" or not chunk.num_values:
        return int(column.length or 0)
    page_bytes = int(chunk.total_uncompressed_size)
    if "DELTA_BYTE_ARRAY" in chunk.encodings:
        return page_bytes
    if not any("DICTIONARY" in encoding for encoding in chunk.encodings):
        return 0
    if page_bytes > MAX_DICTIONARY_BYTES and (
        page_bytes > chunk.total_compressed_size * limits.MAX_COMPRESSION_RATIO
    ):
        return page_bytes
    # The first row carries the whole dictionary page.
    reader = pq.ParquetFile(
        file, metadata=parquet.metadata, read_dictionary=[column_index], buffer_size=2**16
    ).reader
    batches = reader.iter_batches(1, [group_index], [column_index], use_threads=False)
    values = next(batches).column(0)
    while pa.types.is_nested(values.type):
        values = values.field(0) if pa.types.is_struct(values.type) else values.values
    if not pa.types.is_dictionary(values.type):
        return page_bytes
    return int(pc.max(pc.binary_length(values.dictionary)).as_py() or 0)


def _merge_batches(
    batches: Iterator[pa.RecordBatch], schema: pa.Schema
) -> Iterator[pa.RecordBatch]:
    """Merge small batches, since each block has a fixed cost."""
    # A categorical column shows its size only when it is decoded.
    plain_schema = pa.schema(
        field.with_type(field.type.value_type) if pa.types.is_dictionary(field.type) else field
        for field in schema
    )
    has_categories = not plain_schema.equals(schema)
    pending: list[pa.RecordBatch] = []
    row_count = byte_count = 0
    for batch in batches:
        pending.append(batch.cast(plain_schema) if has_categories else batch)
        row_count += len(batch)
        byte_count += pending[-1].get_total_buffer_size()
        if row_count >= BLOCK_ROWS or byte_count >= MAX_BLOCK_BYTES:
            yield pa.concat_batches(pending) if len(pending) > 1 else pending[0]
            pending, row_count, byte_count = [], 0, 0
    if pending:
        yield pa.concat_batches(pending)


def convert_to_text(cells: pa.Array) -> pa.Array:
    """Return typed `cells` as a CSV file would have them. A missing value is ""."""
    cells.validate(full=True)
    if pa.types.is_floating(cells.type):
        # pandas stores integer ids as floats if one is missing. Arrow would print 1.2345e+10.
        numbers = cells.cast(pa.float64())
        is_integer = pc.and_(
            pc.equal(pc.floor(numbers), numbers), pc.less(pc.abs(numbers), 2.0**63)
        )
        integers = pc.if_else(is_integer, numbers, None).cast(pa.int64(), safe=False)
        cells = pc.coalesce(integers.cast(TEXT_TYPE), cells.cast(TEXT_TYPE))
    if not isinstance(cells.type, pa.BaseExtensionType):
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):  # nested or binary values
            return cells.cast(TEXT_TYPE).fill_null("")
    return pa.array(map(_format_value, cells.to_pylist()), TEXT_TYPE)


def _format_value(value: object) -> str:
    if isinstance(value, list):
        return ", ".join(_format_value(item) for item in value if item is not None)
    if isinstance(value, bytes):
        return str(UUID(bytes=value)) if len(value) == 16 else value.hex()
    return "" if value is None else str(value)
