from collections import Counter
from unittest.mock import patch

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.loaded_batches import make_loaded_batch
from triage_app.core.review import ReviewService
from triage_app.core.storage import ReviewStore
from triage_app.core.storage.repositories.history import HistoryFilter
from triage_app.core.verdicts import Verdict


def list_items(store, page_size=100, **criteria):
    items = []
    with store.open_read_transaction() as transaction:
        while page := transaction.history.list_items(
            HistoryFilter(**criteria), page_size, items[-1] if items else None
        ):
            items += page
    return items


def count_decisions(store, **criteria):
    return [item.decision_count for item in list_items(store, **criteria)]


def test_history_filters_and_groups_current_decisions():
    with ReviewStore() as store:
        review = ReviewService(store, make_loaded_batch(8), "Sam")
        review.record_bulk_decision(range(6), Verdict.SENT_BACK, ["Trop coûteux"])
        review.reviewer = "Ann"
        review.record_decision(0, Verdict.APPROVED, note="ÉCOLE")
        review.edit_note(review.get_decision(1), "école")
        review.record_bulk_decision([6, 7], Verdict.APPROVED)
        review.undo_operation()
        latest, bulk_item = list_items(store)
        assert (latest.decision.source_id, bulk_item.decision_count) == ("p0", 5)
        assert count_decisions(store, page_size=2, bulk_item=bulk_item) == [1] * 5
        assert count_decisions(store, reviewer="Sam") == [5]
        assert count_decisions(store, reason="Trop coûteux") == [5]
        assert count_decisions(store, reason="Trop") == []
        assert count_decisions(store, verdict=Verdict.APPROVED) == [1]
        assert count_decisions(store, min_timestamp=latest.timestamp) == [1]
        assert count_decisions(store, search_patterns=["école"]) == [1, 1]
        assert count_decisions(store, search_patterns=["COÛT", "title [23]"]) == [2]
        with store.open_read_transaction() as transaction:
            assert transaction.history.list_options() == (["Ann", "Sam"], ["Trop coûteux"])


OPERATIONS = st.tuples(
    st.sets(st.integers(0, 7), min_size=1),
    st.booleans(),
    st.sampled_from(Verdict),
    st.integers(1, 3),
)


@settings(max_examples=10, deadline=None)
@given(st.lists(OPERATIONS, max_size=5), st.integers(1, 3))
def test_pages_cover_each_decision_once_with_equal_timestamps(
    tmp_path_factory, operations, page_size
):
    with ReviewStore(tmp_path_factory.mktemp("history") / "store.sqlite") as store:
        review = ReviewService(store, make_loaded_batch(8))
        for rows, is_bulk, verdict, timestamp in operations:
            record = review.record_bulk_decision if is_bulk else review.decide_each
            with patch("time.time", return_value=1e9 + timestamp):
                record(sorted(rows), verdict)
        items = list_items(store, page_size)
        assert items == list_items(store)
        counts = Counter()
        for item in items:
            counts[item.decision.verdict] += item.decision_count
        assert counts == Counter(decision.verdict for decision in store.get_history_page())
