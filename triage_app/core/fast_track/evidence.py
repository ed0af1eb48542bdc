"""Derives an audit's evidence from the decision log and the batch that is open."""

import numpy as np

from triage_app.core.fast_track.bound import Evidence
from triage_app.core.fast_track.records import Audit
from triage_app.core.fast_track_marker import has_fast_track_reason
from triage_app.core.review import ReviewService
from triage_app.core.storage.contents import iter_contents
from triage_app.core.storage.digests import VersionDigest, hash_teacher_id
from triage_app.core.storage.repositories.transaction import StoreTransaction
from triage_app.core.verdicts import ReviewStatus, Verdict
from triage_model.array_types import BoolArray, IntArray


def find_fast_tracked_rows(review: ReviewService, audit_id: str = "") -> IntArray:
    """Return the rows whose approval under `audit_id`, by default any audit, is in force."""
    rows = np.flatnonzero(review.statuses == ReviewStatus.APPROVED.value).tolist()
    return np.array(
        [
            row
            for row in rows
            if (decision := review.get_decision(row))
            and decision.is_bulk
            and has_fast_track_reason(decision.reasons, audit_id)
        ],
        np.int64,
    )


class DecisionSnapshot:
    """The batch's decisions at one moment.

    An application has an *objection* if it was ever sent back or marked unsure, even if that
    decision was undone or replaced. `is_approvable` marks the undecided, unflagged rows that have
    none, and whose earlier version has no decision.
    """

    def __init__(
        self, review: ReviewService, transaction: StoreTransaction, is_flagged: BoolArray
    ) -> None:
        self.review, self._transaction = review, transaction
        self._fast_tracked_rows: dict[str, IntArray] = {}
        self._objected_keys = transaction.decisions.find_keys_with_objections()
        self._has_objection = np.zeros_like(is_flagged)
        self._has_objection[list(review.find_rows(self._objected_keys))] = True
        self.is_approvable: BoolArray = (
            (review.statuses == ReviewStatus.TO_REVIEW.value) & ~is_flagged & ~self._has_objection
        )
        self.is_approvable[review.list_superseding_rows()] = False

    def find_fast_tracked_rows(self, audit_id: str) -> IntArray:
        if audit_id not in self._fast_tracked_rows:
            self._fast_tracked_rows[audit_id] = find_fast_tracked_rows(self.review, audit_id)
        return self._fast_tracked_rows[audit_id]

    def choose_decoy_rows(
        self, count: int, reserved_rows: IntArray, sort_keys: IntArray
    ) -> IntArray:
        """Return up to `count` pending rows to mix with a sample, by ascending `sort_keys`.

        None is among `reserved_rows`, in which -1 is ignored.
        """
        is_available = self.review.statuses == ReviewStatus.TO_REVIEW.value
        is_available[reserved_rows[reserved_rows >= 0]] = False
        rows = np.flatnonzero(is_available)
        return rows[np.argsort(sort_keys[rows])[:count]]

    def build_evidence(self, audit: Audit, candidate_rows: IntArray) -> Evidence:
        """Return the evidence, and add newly decided candidates to `audit.application_keys`.

        `candidate_rows` is -1 for a candidate that was edited or is not in the batch. If such a
        candidate is sampled it counts as an error, unless it was already approved individually.
        """
        rates = np.repeat(
            np.array([drawn.sampling_rate for drawn in audit.rounds], float),
            np.array([drawn.length for drawn in audit.rounds], int),
        )
        rows = candidate_rows[: len(rates)]
        is_sampled, is_error, is_awaited = np.zeros((3, len(rates)), bool)
        approved_keys = self._find_approved_keys(audit)
        for index in (index for drawn in audit.rounds for index in drawn.sampled_indices):
            is_sampled[index], row = True, int(rows[index])
            key = audit.application_keys.get(index)
            if key in self._objected_keys:
                is_error[index] = True
            elif row < 0:
                is_error[index] = key not in approved_keys
            elif self._has_objection[row] or self._is_approved_individually(row):
                is_error[index] = self._has_objection[row]
                (audit.application_keys[index],) = self.review.get_application_keys([row])
            else:
                is_awaited[index] = True
        for index, key in self._find_retimed_objections(rows, np.flatnonzero(is_awaited)).items():
            is_error[index], is_awaited[index], audit.application_keys[index] = True, False, key
        is_unread_row = self.is_approvable.copy()
        is_unread_row[self.find_fast_tracked_rows(audit.id)] = True
        is_unread = is_unread_row[rows] & (rows >= 0) & ~is_sampled
        return Evidence(audit.bet, rates, is_sampled, is_error, is_awaited, is_unread)

    def _find_retimed_objections(self, rows: IntArray, indices: IntArray) -> dict[int, str]:
        """Return the key of each of `indices` whose id, teacher and text have an objection.

        With another submission time, a row is a new application to the store but not to an audit.
        """
        if not (len(indices) and self._objected_keys):
            return {}
        applications, indices = self._transaction.applications, indices[np.argsort(rows[indices])]
        contents = list(iter_contents(self.review.loaded_batch.batch, rows[indices]))
        stored = applications.list_by_source_ids([content["id"] for content in contents])
        keys = [key for key, _, _ in stored if key in self._objected_keys]
        keys_by_version = {
            (identity.source_id, identity.teacher_digest, text_digest): key
            for key, _, text_digest, identity in applications.iter_version_identities(keys)
        }
        versions = (
            (
                content["id"],
                hash_teacher_id(content["teacher"]),
                VersionDigest.from_content(content).text_digest,
            )
            for content in contents
        )
        return {
            index: keys_by_version[version]
            for index, version in zip(indices.tolist(), versions, strict=True)
            if version in keys_by_version
        }

    def _find_approved_keys(self, audit: Audit) -> set[str]:
        decisions = self._transaction.decisions.get_current(list(audit.application_keys.values()))
        return {
            key
            for key, decision in decisions.items()
            if decision.verdict is Verdict.APPROVED and not decision.is_bulk
        }

    def _is_approved_individually(self, row: int) -> bool:
        decision = self.review.get_decision(row)
        is_approved = self.review.statuses[row] == ReviewStatus.APPROVED.value
        return bool(is_approved and decision and not decision.is_bulk)
