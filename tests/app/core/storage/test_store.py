from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from tests.support.loaded_batches import make_loaded_batch
from triage_app.core.review import ReviewService
from triage_app.core.storage import (
    DEFAULT_CHECKLIST,
    DEFAULT_SEND_BACK_REASONS,
    ReviewStore,
    SendBackReason,
)
from triage_app.core.storage.sqlite import SqliteDatabase
from triage_app.core.verdicts import ReviewStatus, Verdict
from triage_model.data.batch import Batch
from triage_model.errors import TriageError


def test_history_pages_are_newest_first(open_store):
    with open_store() as store:
        review = ReviewService(store, make_loaded_batch(9))
        review.record_bulk_decision(range(7), Verdict.APPROVED)
        review.record_decision(0, Verdict.UNSURE)
        pages = [store.get_history_page(3)]
        while pages[-1]:
            pages.append(store.get_history_page(3, pages[-1][-1]))
    assert [len(page) for page in pages] == [3, 3, 1, 0]
    assert (pages[0][0].title, pages[0][0].verdict) == ("Title 0", Verdict.UNSURE)
    assert {decision.source_id for page in pages for decision in page} == {
        f"p{row}" for row in range(7)
    }


def test_decided_batch_round_trip(open_store):
    lines = [(0, "Atlas", 2, 9.5), (2, "Globe", np.nan, 30), (2, "Étagère", 1, 0.1)]
    times = pd.to_datetime(["2024-01-02 03:04:05", None, None])
    loaded_batch = make_loaded_batch(3, lines, submitted=times, extra_size=["7", "", "big"])
    extras = pd.DataFrame({"extra_size": [7, np.nan, np.nan]})
    loaded_batch = replace(
        loaded_batch, batch=Batch(loaded_batch.batch.applications, loaded_batch.batch.lines, extras)
    )
    with open_store() as store:
        assert len(store.load_decided_batch().batch) == 0
        review = ReviewService(store, loaded_batch)
        review.record_decision(0, Verdict.SENT_BACK, ["Other"])
        review.record_decision(2, Verdict.APPROVED)
        decided = store.load_decided_batch()
        assert store.load_decided_batch(limit=1).decisions == [review.get_decision(2)]
    assert [decision.reasons for decision in decided.decisions] == [(), ("Other",)]
    expected = loaded_batch.batch.take_rows(np.array([2, 0]))
    for part in ("applications", "lines", "extra_numbers"):
        pd.testing.assert_frame_equal(getattr(decided.batch, part), getattr(expected, part))


def test_policy_reasons_and_checklist_round_trip(open_store):
    with open_store() as store:
        assert (store.get_send_back_reasons(), store.get_checklist()) == (
            list(DEFAULT_SEND_BACK_REASONS),
            list(DEFAULT_CHECKLIST),
        )
        store.set_send_back_reasons(
            [SendBackReason(" Late ", "Too late."), SendBackReason(""), SendBackReason("Vague")]
        )
        store.set_checklist([" "])
    with open_store() as store:
        assert store.get_send_back_reasons() == [
            SendBackReason("Late", "Too late."),
            SendBackReason("Vague"),
        ]
        assert store.get_checklist() == []


def test_back_up_copies_committed_data(tmp_path):
    backup = tmp_path / "it's a backup.sqlite"
    backup.write_text("the old one")
    with ReviewStore() as store:
        ReviewService(store, make_loaded_batch()).record_decision(1, Verdict.APPROVED)
        with store.database.open_write_transaction() as connection:
            connection.exec_driver_sql("DELETE FROM entries")
            store.back_up(backup)
        with pytest.raises(TriageError, match="store itself"):
            store.back_up(store.path)
        with pytest.raises(TriageError, match="could not be written"):
            store.back_up(tmp_path / "absent" / "backup")
    with ReviewStore(backup) as restored:
        assert ReviewService(restored, make_loaded_batch()).statuses.tolist() == [0, 1, 0, 0]


def test_store_capabilities_match_backend(open_store, tmp_path):
    with open_store() as store:
        is_sqlite = isinstance(store.database, SqliteDatabase)
        assert (store.can_back_up, store.can_erase) == (is_sqlite, is_sqlite)
        if not is_sqlite:
            with pytest.raises(TriageError, match="pg_dump"):
                store.back_up(tmp_path / "backup.sqlite")
            with pytest.raises(TriageError, match="cannot erase"):
                store.erase_applications([], "Ann")


def test_erase_leaves_no_erased_or_undecided_text_on_disk(triage_home):
    def read_stored_bytes():
        return b"".join(path.read_bytes() for path in triage_home.iterdir()).lower()

    def make_version(word):
        essays = [f"{word} " * 3000, "quokka", "walrus", "narwhal"]
        teachers = ["quokka@example.org"] * 2 + ["t2", "t3"]
        return make_loaded_batch(4, [(0, "Quokka puppet", 1, 5)], project=essays, teacher=teachers)

    with ReviewStore() as store, ReviewStore() as other:
        first = ReviewService(store, make_version("quokkas"))
        first.record_bulk_decision([0, 1, 2], Verdict.UNSURE)
        first.edit_note(first.get_decision(0), "quokka note")
        first.clear_decision(first.get_decision(1))
        review = ReviewService(other, make_version("Quokka"), "Ann")
        review.record_decision(0, Verdict.SENT_BACK, ["Other"], "about the quokka")
        assert b"quokka" in read_stored_bytes()

        review.erase_applications(review.find_applicant_keys(0))

        assert (
            b"walrus" in read_stored_bytes()
            and b"quokka" not in read_stored_bytes()
            and b"narwhal" not in read_stored_bytes()
        )
        decision = review.get_decision(0)
        assert (decision.reasons, decision.reviewer, decision.note) == (("Other",), "Ann", "")
        assert [decision.source_id for decision in store.load_decided_batch().decisions] == ["p2"]
        reopened = ReviewService(store, make_version("Quokka"), "Ann")
        assert reopened.statuses[0] == ReviewStatus.SENT_BACK
        reopened.undo_operation()
        assert (reopened.statuses[0], reopened.compute_diffs(0)) == (ReviewStatus.CHANGED, [])
        reopened.record_decision(0, Verdict.APPROVED)
        assert b"quokka" not in read_stored_bytes()
