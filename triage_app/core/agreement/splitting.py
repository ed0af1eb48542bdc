"""Splits a batch into one file per reviewer."""

import os
import re
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from triage_app.core.agreement.assignment import (
    assign_reviewers,
    ensure_split_seed,
    save_double_review_rows,
)
from triage_app.core.export import build_ranked_table, write_export_file
from triage_app.core.formatting import format_count
from triage_app.core.readers import LoadedBatch, read_batch
from triage_app.core.readers.applications import AMOUNT_COLUMNS
from triage_app.core.readers.columns import SUBMITTED_COLUMN, list_export_headers
from triage_app.core.readers.review_columns import find_review_headers
from triage_app.core.readers.values import to_series
from triage_app.core.review import ReviewService
from triage_app.core.review.decision_cache import DecisionCache
from triage_app.core.review.identity import BatchIdentities
from triage_app.core.scoring.batch_scoring import ScoredBatch
from triage_app.core.verdicts import PENDING_STATUSES
from triage_model.array_types import IntArray
from triage_model.data.verbatim import VERBATIM_PREFIX
from triage_model.errors import TriageError
from triage_model.progress import NULL_PROGRESS, Progress

MAX_REVIEWER_COUNT = 500


@dataclass(frozen=True)
class SplitResult:
    """`double_review_count` of the `assigned_count` applications are in two files."""

    row_counts_by_path: dict[Path, int]
    assigned_count: int
    double_review_count: int
    filtered_out_count: int = 0

    @property
    def summary(self) -> str:
        return (
            f"Split {format_count(self.assigned_count, 'application')} into "
            f"{len(self.row_counts_by_path)} files in "
            f"{next(iter(self.row_counts_by_path)).parent}; "
            f"{self.double_review_count:,} went to two reviewers."
        ) + (
            f" The filter left out {self.filtered_out_count:,}." if self.filtered_out_count else ""
        )


def split_batch(
    scored_batch: ScoredBatch,
    review_service: ReviewService,
    reviewers: Sequence[str],
    double_review_fraction: float,
    output_directory: Path,
    progress: Progress = NULL_PROGRESS,
    filtered_rows: IntArray | None = None,
) -> SplitResult:
    """Write the pending applications to one CSV file per reviewer in `output_directory`.

    `double_review_fraction` (0 to 1) of them go to two reviewers. No file is overwritten, and all
    files are removed unless each one reads back as the same applications. If `filtered_rows` is
    given, the other rows are left out.
    """
    paths = _build_output_paths(scored_batch.loaded_batch, reviewers, output_directory)
    identities = BatchIdentities(scored_batch.loaded_batch)
    is_pending = np.isin(review_service.statuses, PENDING_STATUSES)
    rows = scored_batch.ranked_rows[is_pending[scored_batch.ranked_rows]]
    if filtered_rows is not None:
        rows = rows[np.isin(rows, filtered_rows)]
    # Rows that share an id stay together, since only their order may tell them apart.
    groups = identities.normalized_ids.take(rows).dictionary_encode()
    if (group_count := len(groups.dictionary)) < len(paths):
        raise TriageError(
            f"{scored_batch.loaded_batch.path.name} has "
            f"{format_count(group_count, 'application')} to review, "
            f"too few for {len(paths)} reviewers."
        )
    with review_service.store.open_write_transaction() as transaction:
        seed = ensure_split_seed(transaction, identities.fingerprint)
    assignments = assign_reviewers(group_count, len(paths), double_review_fraction, seed)[
        :, groups.indices.to_numpy()
    ]
    table = build_ranked_table(
        replace(scored_batch, loaded_batch=_normalize_source_columns(scored_batch.loaded_batch))
    )
    is_shared = assignments.sum(axis=0) > 1
    double_rows_by_batch: dict[str, dict[str, list[int]]] = {identities.fingerprint: {}}
    with ExitStack() as cleanup:
        for index, (name, path, is_assigned) in enumerate(
            zip(reviewers, paths, assignments, strict=True)
        ):
            part_progress = progress.create_subrange(index / len(paths), (index + 1) / len(paths))
            cleanup.callback(path.unlink, missing_ok=True)
            write_export_file(
                replace(table, rows=rows[is_assigned]),
                path,
                scored_batch.loaded_batch,
                part_progress.create_subrange(0, 0.4),
            )
            part = read_batch(path, progress=part_progress.create_subrange(0.4, 1))
            _verify_round_trip(scored_batch.loaded_batch, rows[is_assigned], part)
            if identities.is_ambiguous.any():
                _register_part_in_series(part, identities.fingerprint, review_service)
            double_rows_by_batch[identities.fingerprint][name] = rows[
                is_assigned & is_shared
            ].tolist()
            part_double_rows = double_rows_by_batch.setdefault(
                BatchIdentities(part).fingerprint, {}
            )
            part_double_rows[name] = np.flatnonzero(is_shared[is_assigned]).tolist()
        with review_service.store.open_write_transaction() as transaction:
            for batch_id, by_reviewer in double_rows_by_batch.items():
                is_partial = filtered_rows is not None and batch_id == identities.fingerprint
                split_rows = set(rows.tolist()) if is_partial else None
                save_double_review_rows(transaction, batch_id, by_reviewer, split_rows)
        cleanup.pop_all()
    row_counts = dict(zip(paths, assignments.sum(axis=1).tolist(), strict=True))
    return SplitResult(
        row_counts, len(rows), int(is_shared.sum()), int(is_pending.sum()) - len(rows)
    )


def _build_output_paths(
    loaded_batch: LoadedBatch, reviewers: Sequence[str], output_directory: Path
) -> list[Path]:
    if not 2 <= len(reviewers) <= MAX_REVIEWER_COUNT:
        raise TriageError(f"Name at least 2 reviewers, and at most {MAX_REVIEWER_COUNT}.")
    paths: dict[str, Path] = {}
    for name in reviewers:
        slug = "-".join(re.findall(r"\w+", name))[:50]
        path = output_directory / f"{loaded_batch.path.stem}-{slug}.csv"
        if not slug:
            raise TriageError(f"“{name}” cannot name a file: it has no letter or digit.")
        if slug.casefold() in paths:
            raise TriageError(f"Two reviewers are called “{name}”: give each a name of their own.")
        if os.path.lexists(path):
            raise TriageError(f"{path} exists already: choose another folder, or move it away.")
        paths[slug.casefold()] = path
    return list(paths.values())


def _normalize_source_columns(loaded_batch: LoadedBatch) -> LoadedBatch:
    """Return the batch without exported decision columns, and with dates and numbers as parsed.

    A part may lack the rows that showed whether a date such as 03/04 has the day first.
    """
    source, applications = loaded_batch.source_table, loaded_batch.batch.applications
    headers = list(source.columns)
    export_headers = {*find_review_headers(headers), *list_export_headers(headers)}
    source = source.drop(columns=list(export_headers - {*loaded_batch.headers_by_column.values()}))
    normalized_columns = {
        header: to_series(pc.cast(pa.array(applications[column]), pa.large_string()).fill_null(""))
        for name, column in (AMOUNT_COLUMNS | {SUBMITTED_COLUMN: "submitted"}).items()
        if (header := loaded_batch.headers_by_column.get(name, "")) in source
    }
    return replace(loaded_batch, source_table=source.assign(**normalized_columns))


def _verify_round_trip(
    loaded_batch: LoadedBatch, rows: IntArray, reloaded_part: LoadedBatch
) -> None:
    """Raise `TriageError` unless `reloaded_part` has the same values as `rows`.

    Equal values give equal scores, because each feature depends only on its own row.
    """
    expected_batch, actual_batch = loaded_batch.batch.take_rows(rows), reloaded_part.batch
    for name in ("applications", "lines", "extra_numbers"):
        expected: pd.DataFrame = getattr(expected_batch, name)
        actual: pd.DataFrame = getattr(actual_batch, name)
        # A part without any markup has no verbatim columns, which is the same as empty ones.
        verbatim_columns = (key for key in expected.columns if key.startswith(VERBATIM_PREFIX))
        actual = actual.assign(**{key: "" for key in verbatim_columns if key not in actual})
        for column in expected:
            if column not in actual or not expected[column].equals(actual[column]):
                cause = (
                    f" ({str(reloaded_part.warnings[0]).rstrip('.')})"
                    if reloaded_part.warnings
                    else ""
                )
                raise TriageError(
                    f"{loaded_batch.path.name} cannot be split: its “{column}” would read "
                    f"differently in {reloaded_part.path.name}{cause}."
                )


def _register_part_in_series(
    loaded_part: LoadedBatch, batch_id: str, review_service: ReviewService
) -> None:
    """Register a part in the series of `batch_id`, so that this store can also review it."""
    with review_service.store.open_write_transaction() as transaction:
        DecisionCache(loaded_part).register_batch(
            transaction, transaction.batches.get_series_id(batch_id)
        )
