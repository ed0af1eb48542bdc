import os
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from tests.support.loaded_batches import make_loaded_batch
from triage_app.core.review import ReviewService
from triage_app.core.storage import ReviewStore, sqlite
from triage_app.core.storage.tables import metadata
from triage_app.core.verdicts import Verdict
from triage_model.errors import TriageError


def create_populated_store(path):
    with ReviewStore(path) as store:
        ReviewService(store, make_loaded_batch(200)).record_bulk_decision(
            range(200), Verdict.APPROVED
        )
    return path


def run_sql(path, sql):
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        connection.executescript(sql)


def test_migrations_match_declared_tables(open_store):
    with open_store() as store, store.database.open_read_transaction() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_store_default_path_and_synchronous_mode(triage_home):
    with ReviewStore() as store, store.database.open_read_transaction() as connection:
        assert store.path.parent == triage_home
        assert connection.exec_driver_sql("PRAGMA synchronous").scalar() == 2  # fsync each commit


def overwrite_middle(path):
    data = path.read_bytes()
    middle = len(data) // 8192 * 4096
    path.write_bytes(data[:middle] + b"\xff" * 4096 + data[middle + 4096 :])


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda path: run_sql(path, "UPDATE alembic_version SET version_num = '9'"), "newer"),
        (lambda path: run_sql(path, "DROP TABLE alembic_version"), "not a Triage"),
        (lambda path: run_sql(path, "DROP TABLE policies"), "damaged"),
        (lambda path: path.write_bytes(b"id,title\n" * 500), "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:50_000]), "damaged"),
        (overwrite_middle, "damaged"),
    ],
)
def test_store_rejects_unusable_file_without_modifying_it(tmp_path, corrupt, message):
    path = create_populated_store(tmp_path / "a 100% odd #folder?" / "reviews.sqlite")
    corrupt(path)
    before = path.read_bytes()
    with pytest.raises(TriageError, match=message):
        ReviewStore(path)
    assert {file: file.read_bytes() for file in path.parent.iterdir()} == {path: before}


@pytest.mark.skipif(not hasattr(os, "setresuid"), reason="needs Linux's user ids")
@pytest.mark.parametrize(("directory_mode", "file_mode"), [(0o555, 0o666), (0o777, 0o444)])
def test_store_rejects_read_only_path(directory_mode, file_mode):
    with TemporaryDirectory() as name:
        path = create_populated_store(Path(name, "reviews.sqlite"))
        path.chmod(file_mode)
        path.parent.chmod(directory_mode)
        user = os.getuid()
        os.setresuid(user or 65534, user or 65534, user)  # root may write anywhere
        try:
            with pytest.raises(TriageError, match="read-only"):
                ReviewStore(path)
        finally:
            os.setresuid(user, user, user)
        assert list(path.parent.iterdir()) == [path]


def test_store_rejects_uncreatable_directory(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(TriageError, match="cannot be created"):
        ReviewStore(tmp_path / "file" / "folder" / "reviews.sqlite")


def test_store_full_disk_rolls_back_operation():
    with ReviewStore() as store:
        review = ReviewService(store, make_loaded_batch(500))
        with store.database.open_read_transaction() as connection:
            connection.exec_driver_sql("PRAGMA max_page_count = 60")
        with pytest.raises(TriageError, match="disk is full"):
            review.record_bulk_decision(range(500), Verdict.APPROVED)
        assert (
            not review.compute_statistics().reviewed_count
            and not review.undoable_operation
            and not store.get_history_page()
        )
        review.record_decision(3, Verdict.UNSURE)
        assert review.get_decision(3) == store.get_history_page()[0]


def test_store_reports_busy_database(monkeypatch):
    monkeypatch.setattr(sqlite, "BUSY_TIMEOUT_SECONDS", 0.01)
    with ReviewStore() as store, ReviewStore() as other:
        review = ReviewService(store, make_loaded_batch())
        with (
            other.database.open_write_transaction(),
            pytest.raises(TriageError, match="another copy"),
        ):
            review.record_decision(0, Verdict.APPROVED)


def test_store_concurrent_writers_lose_nothing(open_store):
    loaded_batch = make_loaded_batch(30)

    def decide_rows(worker_index):
        with open_store() as store:
            review = ReviewService(store, loaded_batch, f"Reviewer {worker_index}")
            for row in [*range(6), *range(6 + worker_index, 30, 3)]:
                review.record_decision(row, Verdict.APPROVED)

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(decide_rows, range(3)))
    with open_store() as store:
        assert not ReviewService(store, loaded_batch).compute_statistics().pending_count
        assert len(store.get_history_page()) == 30
        with store.open_read_transaction() as transaction:
            assert transaction.log.get_last_entry_number() == 42
