"""Imports other reviewers' decisions from their exported lists."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

import numpy as np

from triage_app.core.agreement.assignment import load_double_review_rows
from triage_app.core.agreement.attribution import AttributedDecision, Attribution
from triage_app.core.agreement.export_records import match_records_to_rows, read_export_records
from triage_app.core.agreement.import_history import record_import
from triage_app.core.agreement.import_result import ImportResult
from triage_app.core.agreement.merging import DecisionMerger
from triage_app.core.readers import LoadedBatch
from triage_app.core.review import ReviewService
from triage_app.core.review.decision_cache import DecisionCache
from triage_app.core.review.decision_history import VersionDecisions
from triage_app.core.review.export_record import ListedDecision
from triage_app.core.storage.contents import iter_contents
from triage_app.core.storage.repositories.base import KEYS_PER_QUERY
from triage_app.core.storage.repositories.transaction import StoreTransaction
from triage_app.core.storage.types import sanitize_text
from triage_app.core.verdicts import PENDING_STATUSES
from triage_model.errors import TriageError
from triage_model.progress import NULL_PROGRESS, Progress


def import_decisions(
    review_service: ReviewService,
    paths: Sequence[Path],
    progress: Progress = NULL_PROGRESS,
    *,
    preview: bool = False,
    match_by_name: bool = False,
) -> ImportResult:
    """Import the decisions in `paths` in one transaction. Call `refresh_decisions` afterwards.

    `preview` rolls the transaction back. `match_by_name` treats reviewers with the same name as the
    same person.
    """
    store, loaded_batch = review_service.store, review_service.loaded_batch
    result = ImportResult(is_preview=preview)
    if store.login:
        raise TriageError(
            "A team's server takes decisions only from their own reviewers, not from lists."
        )
    lists = _read_decisions_by_row(loaded_batch, paths, result, progress.create_subrange(0, 0.5))
    decision_cache, importer = DecisionCache(loaded_batch), sanitize_text(review_service.reviewer)
    source_ids = loaded_batch.batch.applications["id"].tolist()
    with store.open_write_transaction() as transaction:
        decision_cache.register_batch(transaction, None)
        decision_cache.apply_new_entries(transaction, progress.create_subrange(0.5, 0.6))
        previous_entry_number = transaction.log.get_last_entry_number()
        imported_by_row = _attribute_lists(transaction, decision_cache, lists, match_by_name)
        withheld = _find_pending_double_reviews(
            transaction, decision_cache, importer, imported_by_row
        )
        rows, result.withheld_count = (
            np.array(sorted(imported_by_row.keys() - withheld)),
            len(withheld),
        )
        for start in range(0, len(rows), KEYS_PER_QUERY):
            stage = "Comparing the decisions" if preview else "Saving the decisions"
            progress.report_stage(stage, 0.6 + 0.4 * start / len(rows))
            block = rows[start : start + KEYS_PER_QUERY]
            contents_by_row = dict(
                zip(block.tolist(), iter_contents(loaded_batch.batch, block), strict=True)
            )
            stored = decision_cache.store_versions(transaction, contents_by_row)
            versions = [
                VersionDecisions(key, version_id, digest) for (key, _, digest), version_id in stored
            ]
            merger = DecisionMerger(
                transaction, versions, decision_cache.batch_id, importer, result
            )
            for version, row in zip(versions, contents_by_row, strict=True):
                merger.merge_decisions(
                    version,
                    imported_by_row[row],
                    decision_cache.decisions_by_row.get(row),
                    source_ids[row],
                )
            merger.write_changes(transaction)
        record_import(transaction, paths, previous_entry_number)
        if preview:
            transaction.roll_back()
    return result


def _attribute_lists(
    transaction: StoreTransaction,
    decision_cache: DecisionCache,
    lists: Sequence[Sequence[tuple[int, ListedDecision]]],
    match_by_name: bool,
) -> dict[int, list[AttributedDecision]]:
    imported_by_row = defaultdict(list)
    if match_by_name:
        for row, listed in chain(*lists):
            imported_by_row[row].append(AttributedDecision(listed, listed.decision.reviewer))
        return imported_by_row
    attribution = Attribution(transaction, decision_cache.rows_by_key)
    for row, attributed in chain(*map(attribution.attribute_list, lists)):
        imported_by_row[row].append(attributed)
    attribution.save_ids()
    return imported_by_row


def _find_pending_double_reviews(
    transaction: StoreTransaction,
    decision_cache: DecisionCache,
    importer: str,
    imported_by_row: dict[int, list[AttributedDecision]],
) -> set[int]:
    """Return the importer's double-review rows that the importer has not decided anywhere."""
    return {
        row
        for row in load_double_review_rows(transaction, decision_cache.batch_id, importer)
        if row in imported_by_row
        and decision_cache.statuses[row] in PENDING_STATUSES
        and all(attributed.name != importer for attributed in imported_by_row[row])
    }


def _read_decisions_by_row(
    loaded_batch: LoadedBatch, paths: Sequence[Path], result: ImportResult, progress: Progress
) -> list[list[tuple[int, ListedDecision]]]:
    """Return each list's decisions as (batch row index, decision) pairs."""
    fraction_per_file = 0.6 / len(paths)
    lists = [
        read_export_records(
            path,
            progress.create_subrange(index * fraction_per_file, (index + 1) * fraction_per_file),
        )
        for index, path in enumerate(paths)
    ]
    decisions_per_file: list[list[tuple[int, ListedDecision]]] = []
    matches = match_records_to_rows(loaded_batch, lists, progress.create_subrange(0.6, 1))
    for path, records, rows in zip(paths, lists, matches, strict=True):
        if not rows:
            raise TriageError(
                f"None of the decisions in {path.name} is on an application of "
                f"{loaded_batch.path.name}: choose the batch that it was made from."
            )
        decisions_per_file.append([])
        for number, record in records.items():
            if number in rows:
                decisions_per_file[-1] += (
                    (rows[number], decision) for decision in record.reviewer_decisions
                )
            elif record.decision_text:
                result.unmatched_locations.append(f"{path.name}, row {number}")
    return decisions_per_file
