"""Conversion between a `LoadedBatch`'s frames and Arrow tables, without copying their text."""

from collections.abc import Mapping, Sequence

import pandas as pd
import pyarrow as pa

from triage_app.core.readers.batch_reader import LoadedBatch
from triage_model.data.batch import Batch
from triage_model.data.schema import FormSchema

# These names are part of a team's published files.
TABLE_NAMES = ("applications", "lines", "extra_numbers", "source")


def convert_to_tables(loaded_batch: LoadedBatch) -> dict[str, pa.Table]:
    """Return the tables by `TABLE_NAMES`. The source's columns are named by their index."""
    batch, source = loaded_batch.batch, loaded_batch.source_table
    source = source.set_axis(list(map(str, range(source.shape[1]))), axis=1)
    frames = (batch.applications, batch.lines, batch.extra_numbers, source)
    return {
        name: pa.Table.from_pandas(frame, preserve_index=False)
        for name, frame in zip(TABLE_NAMES, frames, strict=True)
    }


def convert_from_tables(
    tables: Mapping[str, pa.Table], schema: FormSchema, headers: Sequence[str]
) -> tuple[Batch, pd.DataFrame]:
    """Invert `convert_to_tables`: return the batch, and the source table with `headers`."""
    applications, lines, extras, source = (tables[name].to_pandas() for name in TABLE_NAMES)
    batch = Batch(applications, lines, extras.reindex(applications.index), schema)
    return batch, source.set_axis(list(headers), axis=1)
