import os
import shutil
import stat
from pathlib import Path
from uuid import uuid4

import pyarrow as pa
import pytest

from tests.support.loaded_batches import make_loaded_batch
from triage_app.core.config import column_mappings
from triage_app.core.config.file_permissions import restrict_data_directory
from triage_app.core.config.preferences import Preferences
from triage_app.core.config.unsent_note import UnsentNote, save_unsent_note
from triage_app.core.error_log import log_error
from triage_app.core.model_registry import ModelRegistry
from triage_app.core.review import ReviewService
from triage_app.core.scoring.cache.array_cache import ArrayCacheEntry
from triage_app.core.storage import ReviewStore
from triage_app.core.team import Membership
from triage_app.core.verdicts import Verdict
from triage_model.persistence.archive import load_model

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX file modes")
STORED_HOME = Path(__file__).parents[3] / "stored" / "fixtures" / "0.1.0" / "home"


@pytest.fixture(autouse=True)
def permissive_umask():
    previous = os.umask(0)
    yield
    os.umask(previous)


def get_mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def find_exposed_paths(directory):
    paths = [directory, *directory.rglob("*")]
    return [path for path in paths if get_mode(path) != (0o700 if path.is_dir() else 0o600)]


def test_files_are_owner_only_from_creation(triage_home, monkeypatch):
    monkeypatch.setattr(Path, "chmod", lambda *_: None)  # a later chmod would hide the gap
    membership = Membership(address={"user": "ann"}, team_id=uuid4())
    with ReviewStore(membership.directory / "reviews.sqlite"), ReviewStore() as store:
        ReviewService(store, make_loaded_batch()).record_decision(0, Verdict.APPROVED)
        membership.save_to_disk()
        Preferences().save_to_disk()
        column_mappings.save_mapping("layout", {"Name": "project_title"})
        ArrayCacheEntry("key", "scores").save_array(pa.array([0.5]))
        save_unsent_note(UnsentNote(application=("p0", "Title"), reasons=(), text="Dear teacher"))
        log_error(ValueError())
        ModelRegistry().add_model(
            load_model(min(STORED_HOME.glob("models/*.triage"), key=os.path.getsize)), activate=True
        )
        assert {"reviews.sqlite-wal", "reviews.sqlite-shm", "errors.log", "key.scores"} <= {
            path.name for path in triage_home.rglob("*")
        }
        assert find_exposed_paths(triage_home) == []


def test_backup_replacing_readable_file_is_owner_only(tmp_path):
    path = tmp_path / "backup.sqlite"
    path.touch(0o644)
    with ReviewStore() as store:
        store.back_up(path)
    assert get_mode(path) == 0o600


def test_restrict_existing_data_directory(triage_home):
    shutil.copytree(STORED_HOME, triage_home)
    for path in [triage_home, *triage_home.rglob("*")]:
        path.chmod(0o755 if path.is_dir() else 0o644)
    restrict_data_directory()
    assert find_exposed_paths(triage_home) == []


def test_restrict_skips_unrelated_files(triage_home, tmp_path):
    (triage_home / "models").mkdir(parents=True)
    unrelated = [triage_home / "notes.txt", tmp_path / "shared.triage"]
    for path in unrelated:
        path.touch(0o644)
    (triage_home / "models" / "link.triage").symlink_to(unrelated[1])
    restrict_data_directory()
    assert [get_mode(path) for path in unrelated] == [0o644, 0o644]
