import pytest

from tests.support.loaded_batches import make_loaded_batch
from triage_app.cli.store import back_up_store
from triage_app.core.review import ReviewService
from triage_app.core.storage import ReviewStore
from triage_app.core.verdicts import Verdict
from triage_model.errors import TriageError


def decide_row(row):
    with ReviewStore() as store:
        ReviewService(store, make_loaded_batch()).record_decision(row, Verdict.APPROVED)


@pytest.fixture
def backup_path(tmp_path):
    decide_row(0)
    back_up_store(tmp_path / "backup.sqlite")
    return tmp_path / "backup.sqlite"


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (lambda path: path.unlink(), "no review store"),
        (lambda path: path.write_bytes(b""), "is empty"),
        (lambda path: (path.unlink(), ReviewStore().close()), "is empty"),
        (lambda path: (path.unlink(), decide_row(1)), "holds work"),
        (lambda path: path.write_bytes(path.read_bytes()[:8192]), "damaged"),
    ],
)
def test_backup_not_replaced_by_lost_store(backup_path, triage_home, fault, message):
    expected = backup_path.read_bytes()
    fault(triage_home / "reviews.sqlite")
    with pytest.raises(TriageError, match=message):
        back_up_store(backup_path, replace=True)
    assert backup_path.read_bytes() == expected
    assert {path.name for path in backup_path.parent.iterdir()} == {"backup.sqlite", "triage-home"}


def test_backup_replaced_after_undo_and_erasure(backup_path):
    decide_row(1)
    with ReviewStore() as store:
        ReviewService(store, make_loaded_batch()).undo_operation()
        store.erase_applications(store.find_keys_by_teacher("t0"), "Ann")
    back_up_store(backup_path, replace=True)
    with ReviewStore(backup_path) as restored:
        assert [
            (decision.source_id, decision.title) for decision in restored.get_history_page()
        ] == [("p0", "")]


def test_backup_of_empty_store_replaces_only_empty_backup(tmp_path):
    path = tmp_path / "backup.sqlite"
    back_up_store(path, replace=True)
    back_up_store(path, replace=True)
    path.write_text("a damaged backup")
    with pytest.raises(TriageError, match="is empty"):
        back_up_store(path, replace=True)
