"""Snapshots of batches as read, and the cache of matches."""

import os
import shutil
import stat

import pandas as pd
import pytest

from tests.support.loaded_batches import make_loaded_batch
from tests.support.matching import decide_all_rows, get_matched_notes
from triage_app.core import snapshots
from triage_app.core.config.column_mappings import save_mapping
from triage_app.core.config.preferences import BatchFiles
from triage_app.core.readers import read_file_preview
from triage_app.core.review import ReviewService, decision_cache, matching
from triage_app.core.review.erasure import execute_erasure, plan_teacher_erasure
from triage_app.core.rolling.loading import load_queue
from triage_app.core.scoring.cache import keys
from triage_app.core.storage import ReviewStore
from triage_resources import SAMPLE_APPLICATIONS_PATH


@pytest.fixture
def files(tmp_path, monkeypatch):
    """A copy of the sample that has a snapshot."""
    monkeypatch.setattr(snapshots, "MIN_SNAPSHOT_ROWS", 1)
    directory = shutil.copytree(SAMPLE_APPLICATIONS_PATH.parent, tmp_path / "batch")
    files = BatchFiles(path=directory / SAMPLE_APPLICATIONS_PATH.name)
    assert is_parsed(files)
    return files


def is_parsed(files):
    """Open `files` as the window does, and return whether no snapshot was used."""
    unsaved_snapshots = load_queue([files]).unsaved_snapshots
    snapshots.save_snapshots(unsaved_snapshots)
    return bool(unsaved_snapshots)


def test_snapshot_equals_parsed_file_and_is_private(files, triage_home):
    assert not is_parsed(files)
    actual = load_queue([files]).scored_batch.loaded_batch
    (path,) = (triage_home / "snapshots").iterdir()
    assert os.name != "posix" or stat.S_IMODE(path.stat().st_mode) == 0o600
    content = path.read_bytes()
    path.unlink()
    path.write_bytes(content[:-100])
    (snapshot,) = load_queue([files]).unsaved_snapshots
    for loaded, expected in (
        (actual, snapshot.loaded_batch),
        (actual.batch, snapshot.loaded_batch.batch),
    ):
        for name, value in vars(expected).items():
            if isinstance(value, pd.DataFrame):
                pd.testing.assert_frame_equal(getattr(loaded, name), value, check_column_type=False)
            elif name == "source_row_numbers":
                assert loaded.source_row_numbers.tolist() == value.tolist()
            elif name != "batch":
                assert getattr(loaded, name) == value


@pytest.mark.slow
def test_each_changed_input_replaces_snapshot(files, triage_home, monkeypatch):
    resources_path = files.path.with_name("resources.csv")
    for path, old, new in ((files.path, b"love", b"hate"), (resources_path, b"9", b"1")):
        times = path.stat()
        path.write_bytes(path.read_bytes().replace(old, new))
        os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))
        assert is_parsed(files)
    resources_path.unlink()
    assert is_parsed(files)
    save_mapping(read_file_preview(files.path).header_digest, {"school_state": "carried"})
    assert is_parsed(files)
    monkeypatch.setattr(keys, "_PROGRAM_DIGEST", "a later one")
    assert is_parsed(files) and not is_parsed(files)
    assert is_parsed(files.model_copy(update={"mapping": {"project_title": "carried"}}))
    assert len(list((triage_home / "snapshots").iterdir())) == 1


@pytest.mark.parametrize("limit_name", ["MAX_SNAPSHOT_BYTES", "MAX_UNUSED_SECONDS"])
def test_limits_delete_snapshot(files, triage_home, monkeypatch, limit_name):
    monkeypatch.setattr(snapshots, limit_name, -1)
    snapshots.save_snapshots([])
    assert not list((triage_home / "snapshots").iterdir())


def test_erasing_undecided_applicant_deletes_and_prevents_snapshot(files, triage_home):
    application = load_queue([files]).scored_batch.batch.applications.iloc[0]
    with ReviewStore() as store:
        assert plan_teacher_erasure(store, "somebody else").is_empty
        plan = plan_teacher_erasure(store, application["teacher"])
        assert not plan.is_empty
        execute_erasure(plan, store, "Ann")
    assert is_parsed(files)
    stored = b"".join(path.read_bytes() for path in triage_home.rglob("*") if path.is_file())
    assert application["title"].encode() not in stored
    assert application["teacher"].encode() not in stored


def test_cached_matches_skip_text_and_ignore_other_stores(tmp_path, monkeypatch):
    monkeypatch.setattr(decision_cache, "MIN_CACHED_MATCHES", 3)
    read_rows, iter_contents = [], matching.iter_contents

    def record_rows(batch, rows, progress):
        read_rows.extend(rows)
        return iter_contents(batch, rows, progress)

    monkeypatch.setattr(matching, "iter_contents", record_rows)
    with ReviewStore(tmp_path / "other.sqlite") as other_store, ReviewStore() as store:
        decide_all_rows(other_store, make_loaded_batch())
        decide_all_rows(store, make_loaded_batch())
        assert get_matched_notes(ReviewService(store, make_loaded_batch())) == list("0123")
        assert read_rows == [3]
        assert get_matched_notes(ReviewService(other_store, make_loaded_batch())) == list("0123")
        edited = make_loaded_batch(title=["New", "Title 1", "Title 2", "Title 3"])
        assert get_matched_notes(ReviewService(store, edited)) == ["0*", "1", "2", "3"]
