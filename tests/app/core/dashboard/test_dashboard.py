import os
import time
from collections import Counter
from datetime import UTC, date, datetime
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.loaded_batches import make_loaded_batch
from tests.support.reviewer_group import ReviewerGroup
from triage_app.core.dashboard.backlog import compute_backlog
from triage_app.core.dashboard.summary import compute_dashboard
from triage_app.core.dashboard.time_saving import ASSUMED_READING_SECONDS
from triage_app.core.fast_track_marker import REASON_PREFIX
from triage_app.core.queue.queue import ReviewQueue
from triage_app.core.review import ReviewService
from triage_app.core.scoring.batch_scoring import ScoredBatch
from triage_app.core.storage import ReviewStore
from triage_app.core.verdicts import ReviewStatus, Verdict


def make_queue(loaded_batch):
    row_count = len(loaded_batch.batch)
    return ReviewQueue(
        ScoredBatch(loaded_batch, None, np.full(row_count, 0.5), np.arange(row_count))
    )


def summarize_review(review):
    queue = make_queue(review.loaded_batch)
    queue.statuses, queue.decision_columns = review.statuses, review.decision_columns
    return compute_dashboard(queue, review)


def decide_at(review, timestamp, row, verdict=Verdict.APPROVED):
    with patch("time.time", return_value=timestamp):
        review.record_decision(row, verdict)


@pytest.fixture
def store():
    with ReviewStore() as store:
        yield store


DECISIONS = st.tuples(
    st.sampled_from(["decide_each", "record_bulk_decision"]),
    st.lists(st.integers(0, 4), min_size=1),
    st.sampled_from(Verdict),
    st.lists(st.sampled_from(["Vague", "Costly"])),
)


@settings(max_examples=10, deadline=None)
@given(
    st.lists(DECISIONS | st.sampled_from([("undo_operation",), ("redo_operation",)]), max_size=7)
)
def test_counts_match_stored_decisions(tmp_path_factory, operations):
    costs = {"p0": 10, "p1": 2.5, "p2": np.nan, "p3": 0, "p4": 400}
    with ReviewStore(tmp_path_factory.mktemp("dashboard") / "store.sqlite") as store:
        review = ReviewService(store, make_loaded_batch(5, total_cost=list(costs.values())), "Sam")
        for method_name, *arguments in operations:
            getattr(review, method_name)(*arguments)
        dashboard, decisions = summarize_review(review), store.get_history_page()
    kinds = Counter("bulk" if item.is_bulk else item.verdict for item in decisions)
    expected_counts = [kinds[kind] for kind in (*Verdict, "bulk")]
    for counts in (dashboard.counts_by_reviewer, dashboard.counts_by_day):
        assert np.sum([(0, 0, 0, 0), *counts.values()], axis=0).tolist() == expected_counts
    assert dashboard.counts_by_reason == Counter(
        reason
        for item in decisions
        if item.verdict is Verdict.SENT_BACK
        for reason in set(item.reasons)
    )
    approved_costs = [
        costs[item.source_id] for item in decisions if item.verdict is Verdict.APPROVED
    ]
    assert dashboard.approved_amount == (np.nansum(approved_costs), np.isnan(approved_costs).sum())


def test_each_reviewer_is_credited_after_import(tmp_path, starter_model):
    with ReviewerGroup(tmp_path, starter_model) as group:
        ann, bo = group.add_reviewer("Ann"), group.add_reviewer("Bo")
        ann.decide_each([0, 1, 2], Verdict.APPROVED)
        decide_at(bo, time.time() - 10 * 86_400, 0)
        bo.record_decision(1, Verdict.SENT_BACK, ["Vague"])
        group.send_list(bo, ann)
        dashboard = summarize_review(ann)
    assert dashboard.counts_by_reviewer == {"Ann": (3, 0, 0, 0), "Bo": (1, 1, 0, 0)}
    assert next(iter(dashboard.counts_by_day.values())) == (1, 0, 0, 0)
    assert dashboard.statistics.counts_by_status[ReviewStatus.DISPUTED] == 1
    assert (dashboard.counts_by_reason, dashboard.approved_amount) == ({}, None)


def test_overruled_and_outdated_decisions_are_not_counted(store):
    review = ReviewService(store, make_loaded_batch(2), "Ann")
    review.decide_each([0, 1], Verdict.APPROVED)
    review = ReviewService(store, make_loaded_batch(2, title=["Title 0", "Edited"]), "Bo")
    review.record_decision(0, Verdict.SENT_BACK)
    assert summarize_review(review).counts_by_reviewer == {"Bo": (0, 1, 0, 0)}


@pytest.mark.skipif(not hasattr(time, "tzset"), reason="needs time.tzset")
@pytest.mark.parametrize(
    ("zone", "midnights"),
    [
        ("NPT-5:45", ["2026-03-07T18:15", "2026-03-08T18:15"]),
        ("EST5EDT,M3.2.0,M11.1.0", ["2026-03-08T05:00", "2026-03-09T04:00"]),
    ],
)
def test_days_end_at_local_midnight(store, zone, midnights):
    review = ReviewService(store, make_loaded_batch(4))
    for index, text in enumerate(midnights):
        timestamp = datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp()
        decide_at(review, timestamp - 1, 2 * index)
        decide_at(review, timestamp, 2 * index + 1)
    try:
        with patch.dict(os.environ, TZ=zone):
            time.tzset()
            counts_by_day = summarize_review(review).counts_by_day
    finally:
        time.tzset()
    assert {day.day: counts.approved_count for day, counts in counts_by_day.items()} == {
        7: 1,
        8: 2,
        9: 1,
    }


@given(st.lists(st.none() | st.integers(-3, 200), min_size=1), st.none() | st.integers(1, 60))
@settings(max_examples=25, deadline=None)
def test_backlog_bins_partition_pending_rows(ages, deadline_days):
    submitted = pd.Timestamp(date.today()) - pd.to_timedelta(ages, unit="D")
    queue = make_queue(make_loaded_batch(len(ages), submitted=submitted))
    queue.deadline_days = deadline_days
    backlog = compute_backlog(queue)
    days = [max(age, 0) for age in ages if age is not None]
    assert sum(age_bin.row_count for age_bin in backlog.bins) == len(days)
    for low, high, count, _ in backlog.bins:
        assert count == sum(low <= age and (high is None or age <= high) for age in days)
    assert backlog.undated_count == ages.count(None)
    assert backlog.overdue_count == queue.overdue_mask.sum()


def test_time_saving_uses_measured_approvals_once_there_are_enough(store):
    review = ReviewService(store, make_loaded_batch(50), "Ann")
    review.record_bulk_decision(range(40, 48), Verdict.APPROVED, [f"{REASON_PREFIX}1"])
    review.record_bulk_decision([48, 49], Verdict.APPROVED)
    assert summarize_review(review).time_saving == (8, ASSUMED_READING_SECONDS, 0)
    for row in range(34):  # two interleaved reviewers, who each approve every 40 seconds
        review.reviewer = ("Ann", "Bo")[row % 2]
        decide_at(review, 1e9 + 20 * row, row)
    decide_at(review, 1e9 + 900, 40, Verdict.SENT_BACK)
    decide_at(review, 1e9 + 90_000, 34)
    saving = summarize_review(review).time_saving
    assert (saving, saving.saved_seconds) == ((7, 40, 32), 280)
