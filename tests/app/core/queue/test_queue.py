from datetime import date
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from triage_app.core.checks.batch_flags import BatchFlags
from triage_app.core.checks.findings import Lane
from triage_app.core.checks.flags import NO_FLAGS, CheckFlag
from triage_app.core.config.preferences import SortOrder
from triage_app.core.dashboard.summary import compute_dashboard
from triage_app.core.queue import search_index
from triage_app.core.queue.filters import QueueFilter, ValueRange
from triage_app.core.queue.queue import ReviewQueue
from triage_app.core.queue.sampling import sample_rows
from triage_app.core.queue.search_terms import find_match_spans
from triage_app.core.scoring.batch_scoring import ScoredBatch, compute_ranks
from triage_app.core.verdicts import ReviewStatus
from triage_model.data.batch import Batch


def make_queue(probabilities, **columns):
    batch = Batch.from_frames(
        pd.DataFrame({"id": [str(index) for index in range(len(probabilities))], **columns})
    )
    probabilities = np.array(probabilities)
    return ReviewQueue(
        ScoredBatch(SimpleNamespace(batch=batch), None, probabilities, compute_ranks(probabilities))
    )


def query_rows(queue, order=None, **criteria):
    return queue.query_rows(order or SortOrder(), QueueFilter(**criteria)).rows.tolist()


@pytest.fixture
def small_queue():
    return make_queue(
        [0.5, 0.9, 0.7, 0.1],
        title=["apples", "", '"Zebras"', "Books"],
        project=["We can\u2019t read (yet)", "Head  start", "start with a head", "CAFÉ"],
        subjects=["Math, Music", "Math", "", "Music"],
        grade=["3-5", "3-5", "6-8", "6-8"],
        total_cost=[20, 20, np.nan, 5],
        submitted=pd.to_datetime(["2020-02-01", None, "2020-01-01", "2020-03-01"]),
    )


@pytest.mark.parametrize(
    ("key", "ascending", "descending"),
    [
        ("rank", [1, 2, 0, 3], [3, 0, 2, 1]),
        ("certainty", [0, 2, 1, 3], [3, 1, 2, 0]),
        ("title", [0, 3, 2, 1], [2, 3, 0, 1]),
        ("total_cost", [3, 1, 0, 2], [1, 0, 3, 2]),
        ("submitted", [2, 0, 3, 1], [3, 0, 2, 1]),
        ("state", [1, 2, 0, 3], [1, 2, 0, 3]),
    ],
)
def test_sort_unknown_last_and_ties_by_rank(small_queue, key, ascending, descending):
    assert query_rows(small_queue, SortOrder(key=key)) == ascending
    assert query_rows(small_queue, SortOrder(key=key, descending=True)) == descending


@pytest.mark.parametrize(
    ("search", "rows"),
    [
        ("  ", [1, 2, 0, 3]),
        ("HEAD start", [1, 2]),
        ('"head start"', [1]),
        ("zebra head", [2]),
        ("café", [3]),
        ("can't (yet", [0]),
        (".*", []),
    ],
)
@pytest.mark.parametrize("is_indexed", [False, True])
def test_search_requires_every_term(small_queue, monkeypatch, search, rows, is_indexed):
    monkeypatch.setattr(search_index, "BLOCK_CELLS", 27)
    if is_indexed:
        small_queue.build_indexes()
    assert query_rows(small_queue, search_query=search) == rows


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.text("ab É'\"\\[*#~&-\n\xa0😀", min_size=1, max_size=12))
def test_search_finds_and_marks_arbitrary_text(text):
    assert query_rows(make_queue([0.5], project=[text]), search_query=text) == [0]
    spans = find_match_spans(text, {"project": text})
    marked = {offset for span in spans for offset in range(span.start, span.end)}
    assert marked >= {offset for offset, letter in enumerate(text) if letter.isalpha()}


TEXTS = st.text("abAÉé'\u2019. \n\xa0", max_size=14)


@pytest.mark.slow
@settings(max_examples=100)
@given(st.lists(st.tuples(TEXTS, TEXTS), min_size=1, max_size=9), st.text("abé'.\" ", max_size=5))
def test_search_index_matches_scan(texts, search):
    titles, projects = zip(*texts, strict=True)
    unindexed, indexed = (
        make_queue([0.5] * len(texts), title=titles, project=projects) for _ in "12"
    )
    with patch.multiple(search_index, BLOCK_CELLS=36, WORDS_PER_GROUP=3, MAX_HITS_PER_ROW=1):
        indexed.build_indexes()
        assert query_rows(indexed, search_query=search) == query_rows(
            unindexed, search_query=search
        )


@pytest.mark.parametrize(
    ("criteria", "rows"),
    [
        ({"probability_range": ValueRange(0.5, 0.7)}, [2, 0]),
        ({"cost_range": ValueRange(high=20)}, [1, 0, 3]),
        ({"subjects": ["Music"]}, [0, 3]),
        ({"subjects": ["Math", ""], "grades": ["6-8"]}, [2]),
        ({"states": ["TX"]}, []),
        ({"flags": [NO_FLAGS]}, [3]),
        ({"lanes": [Lane.STANDARD]}, [3]),
        ({"lanes": [Lane.ATTENTION]}, [1, 2, 0]),
        ({"statuses": [ReviewStatus.APPROVED, ReviewStatus.UNSURE]}, [1, 3]),
        ({"flags": [CheckFlag.DUPLICATE], "search_query": "head"}, [2]),
    ],
)
def test_filter_combines_criteria(small_queue, criteria, rows):
    small_queue.statuses = np.array([0, ReviewStatus.APPROVED, 0, ReviewStatus.UNSURE])
    small_queue.flags = build_flags(
        [CheckFlag.DUPLICATE, CheckFlag.SHORT_ESSAY, CheckFlag.DUPLICATE | CheckFlag.SHORT_ESSAY, 0]
    )
    assert query_rows(small_queue, **criteria) == rows


def build_flags(masks):
    return BatchFlags(np.array(masks))


def test_no_row_has_a_lane_before_the_checks_finish(small_queue):
    assert small_queue.get_lane(3) is None
    assert small_queue.query_rows().facet_counts.lanes == dict.fromkeys(Lane, 0)
    assert query_rows(small_queue, lanes=[Lane.STANDARD]) == []
    assert query_rows(small_queue, flags=[NO_FLAGS]) == []

    small_queue.flags = build_flags([CheckFlag.CASH, 0, 0, 0])
    result = small_queue.query_rows(queue_filter=QueueFilter(lanes=[Lane.STANDARD]))
    assert result.facet_counts.lanes == {Lane.ATTENTION: 1, Lane.STANDARD: 3, Lane.FAST_TRACK: 0}
    assert small_queue.get_lane(3) is Lane.STANDARD


def test_facet_counts_apply_other_criteria(small_queue):
    small_queue.flags = build_flags(
        [CheckFlag.DUPLICATE | CheckFlag.SHORT_ESSAY, CheckFlag.SHORT_ESSAY, 0, CheckFlag.DUPLICATE]
    )
    counts = small_queue.query_rows(
        queue_filter=QueueFilter(subjects=["Music"], grades=["3-5"])
    ).facet_counts
    assert list(counts.subjects.items()) == [("Math", 2), ("Music", 1), ("", 0)]
    assert counts.grades == {"3-5": 1, "6-8": 1}
    assert counts.statuses == dict.fromkeys(ReviewStatus, 0) | {ReviewStatus.TO_REVIEW: 1}
    assert counts.flags == dict.fromkeys([*CheckFlag, NO_FLAGS], 0) | {
        CheckFlag.DUPLICATE: 1,
        CheckFlag.SHORT_ESSAY: 1,
    }


def test_overdue_pending_rows_sort_first():
    ages = pd.to_timedelta([11, 10, 30, None, 50, -2], unit="D")
    queue = make_queue([0.2, 0.9, 0.1, 0.8, 0.3, 0.7], submitted=pd.Timestamp(date.today()) - ages)
    queue.statuses = np.array([ReviewStatus.CHANGED, 0, 0, 0, ReviewStatus.APPROVED, 0])
    np.testing.assert_array_equal(
        queue.get_days_waiting(slice(None)), [11, 10, 30, np.nan, np.nan, 0]
    )
    assert query_rows(queue) == [1, 3, 5, 4, 0, 2]
    queue.deadline_days = 10
    assert query_rows(queue) == [2, 0, 1, 3, 5, 4]
    assert queue.query_rows().overdue_count == compute_dashboard(queue).backlog.overdue_count == 2


@given(
    st.integers(0, 1000),
    st.sampled_from([0.3, 1]),
    st.builds(
        SortOrder, key=st.sampled_from(["rank", "certainty", "grade"]), descending=st.booleans()
    ),
    st.sampled_from([ValueRange(), ValueRange(0.4), ValueRange(high=0.6)]),
)
def test_query_independent_of_hidden_scores(seed, fraction, order, probability_range):
    random = np.random.default_rng(seed)
    probabilities, statuses = random.random(30), random.integers(0, 2, 30)
    snapshots = []
    for _ in range(2):
        queue = make_queue(probabilities, grade=["a", "b"] * 15)
        queue.statuses, queue.blind_mask = statuses, sample_rows(queue.scored_batch.batch, fraction)
        result = queue.query_rows(order, QueueFilter(probability_range=probability_range))
        snapshots.append(
            (
                result.rows.tolist(),
                result.facet_counts,
                result.withheld_count,
                compute_dashboard(queue),
            )
        )
        probabilities[queue.hidden_score_mask] = random.permutation(
            probabilities[queue.hidden_score_mask]
        )
    assert snapshots[0] == snapshots[1]
    assert result.withheld_count == (
        0 if probability_range == ValueRange() else queue.hidden_score_mask.sum()
    )


def test_blind_sample_is_spread_through_queue():
    queue = make_queue(np.linspace(1, 0, 1000))
    queue.blind_mask = sample_rows(queue.scored_batch.batch, 0.1)
    selected_rows = []
    for _ in range(100):
        selected_rows.append(query_rows(queue, statuses=[ReviewStatus.TO_REVIEW])[0])
        queue.statuses[selected_rows[-1]] = ReviewStatus.APPROVED
    blind = [row for row in selected_rows if queue.blind_mask[row]]
    assert 8 <= len(blind) <= 13
    assert max(blind) > 500
    decided = query_rows(queue, statuses=[ReviewStatus.APPROVED])
    assert decided == sorted(selected_rows)


def test_sample_rows_depends_only_on_id():
    batch = make_queue([0.5] * 1000).scored_batch.batch
    is_sampled, subset_rows = sample_rows(batch, 0.2), np.arange(900, 100, -3)
    assert 160 < is_sampled.sum() < 240
    assert (sample_rows(batch.take_rows(subset_rows), 0.2) == is_sampled[subset_rows]).all()
    assert not sample_rows(batch, 0).any()


def test_dashboard_histogram_omits_hidden_scores():
    queue = make_queue([0.0, 0.52, 1.0, 0.53, 0.3])
    queue.statuses, queue.blind_mask = np.array([0, 1, 1, 2, 0]), np.array([0, 1, 0, 0, 1], bool)
    dashboard = compute_dashboard(queue)
    bin_indices = [
        [index for index, counts in enumerate(dashboard.histogram) if counts[status]]
        for status in ReviewStatus
    ]
    assert bin_indices == [[0], [5, 9], [5], [], [], []]
    assert (dashboard.hidden_count, dashboard.statistics.reviewed_count) == (1, 3)
