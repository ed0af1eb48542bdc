"""Finds the stored applications that a resubmission replaced in a joined queue.

A resubmission with a new time is another application in the store, so that each file read alone
keeps its own decisions. The queue still shows the earlier decision, its diff and its note.
"""

from collections.abc import Container, Sequence

import numpy as np

from triage_app.core.readers import LoadedBatch
from triage_app.core.readers.joined_batch import JoinedBatch, get_origin_sources
from triage_app.core.storage.repositories.transaction import StoreTransaction


def find_superseded_keys(
    transaction: StoreTransaction,
    loaded_batch: LoadedBatch,
    batch_ids: Sequence[str],
    matched_keys: Container[str],
) -> dict[int, str]:
    """Return the key of the latest unmatched application of each replaced row that has one.

    `batch_ids` has the batch id of each of the queue's files.
    """
    if not isinstance(loaded_batch, JoinedBatch):
        return {}
    origins = get_origin_sources(loaded_batch)
    rows = np.flatnonzero(loaded_batch.version_sources != origins)
    source_ids = loaded_batch.batch.applications["id"].iloc[rows].tolist()
    rows_by_origin = {
        (batch_ids[origins[row]], source_id): row
        for row, source_id in zip(rows.tolist(), source_ids, strict=True)
    }
    return {
        row: key
        for key, batch_id, source_id in transaction.applications.list_by_source_ids(source_ids)
        if key not in matched_keys
        and (row := rows_by_origin.get((batch_id, source_id))) is not None
    }
