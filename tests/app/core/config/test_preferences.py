import json
import os
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from triage_app.core.config.preferences import (
    MAX_RECENT_BATCHES,
    Preferences,
    QueueFiles,
    SortOrder,
)
from triage_model.errors import TriageError


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("TRIAGE_HOME", str(tmp_path / "new" / "home"))
    return tmp_path / "new" / "home"


def test_save_creates_directory_and_round_trips(home):
    preferences = Preferences(
        theme="dark", zoom_percent=130, sort_order=SortOrder(key="title", descending=True)
    )
    preferences.add_recent_batch(QueueFiles(path=Path("é.csv"), resources_path=Path("carts.csv")))
    preferences.save_to_disk()
    assert Preferences.load_from_disk() == preferences
    assert preferences.recent_batches[0].resources_path == Path("carts.csv")


@pytest.mark.parametrize("content", [b"", b"{", b'{"zoom": 9000}', b"\xff\xfe"])
def test_load_damaged_file_returns_defaults(home, content):
    home.mkdir(parents=True)
    (home / "settings.json").write_bytes(content)
    assert Preferences.load_from_disk() == Preferences()


def test_save_unwritable_directory_raises(home):
    home.parent.write_text("a file in the way")
    with pytest.raises(TriageError, match="could not be written"):
        Preferences().save_to_disk()


def test_recent_batches_evict_single_files_before_joined_queues():
    preferences = Preferences()
    joined = QueueFiles.from_files([QueueFiles(path=Path(name)) for name in "ab"])
    for queue in (joined, *(QueueFiles(path=Path(name)) for name in "abcdefg")):
        preferences.add_recent_batch(queue)
    assert preferences.recent_batches[-1] == joined
    assert len(preferences.recent_batches) == MAX_RECENT_BATCHES


def test_unfinished_joined_queues_are_never_evicted():
    preferences = Preferences()
    queues = [
        QueueFiles(path=Path(name), added_files=[QueueFiles(path=Path("z"))], application_count=1)
        for name in "abcdefg"
    ]
    for queue in (*queues, QueueFiles(path=Path("x")), QueueFiles(path=Path("y"))):
        preferences.add_recent_batch(queue)
    assert preferences.recent_batches == [QueueFiles(path=Path("y")), *reversed(queues)]


def test_recent_batches_bounded_distinct_newest_first():
    preferences = Preferences()
    for name in "abcdefgc":
        preferences.add_recent_batch(QueueFiles(path=Path(name)))
    assert (
        "".join(files.path.name for files in preferences.recent_batches)
        == "cgfedba"[:MAX_RECENT_BATCHES]
    )


@pytest.mark.parametrize(
    ("invalid", "expected"),
    [
        ({"zoom": 9000, "theme": "pink"}, {}),
        ({"costly_line": None, "order": "title", "columns": {"a": 1}}, {}),
        ({"export": {"layout": "pdf", "flags": False}}, {"export": {"flags": False}}),
        (
            {"recent": [{"path": 1}, {}, None, {"path": "a.csv", "resources": []}]},
            {"recent": [{"path": "a.csv"}]},
        ),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_load_invalid_value_keeps_others(home, invalid, expected, encoding):
    valid = {"reviewer": "Zoë", "blind_mode": True, "blind_percent": 20}
    home.mkdir(parents=True)
    (home / "settings.json").write_text(json.dumps(invalid | valid), encoding)
    assert Preferences.load_from_disk() == Preferences(**valid, **expected)


JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=3),
    lambda values: (
        st.lists(values) | st.dictionaries(st.sampled_from(["path", "key", "layout"]), values)
    ),
    max_leaves=6,
)


@given(st.dictionaries(st.sampled_from(list(Preferences.model_fields)), JSON_VALUES))
def test_load_arbitrary_values_keep_reviewer(tmp_path_factory, values):
    directory = tmp_path_factory.mktemp("home")
    (directory / "settings.json").write_text(json.dumps(values | {"reviewer": "Ann"}))
    with mock.patch.dict(os.environ, TRIAGE_HOME=str(directory)):
        assert Preferences.load_from_disk().reviewer == "Ann"
