import subprocess
import sys

import pytest

from triage_app.core.exposures import ScoreExposures, record_exposures
from triage_app.core.exposures.log import EXPOSURE_FILE_NAME
from triage_app.core.readers import read_batch
from triage_app.core.review import ReviewService
from triage_app.core.storage import ReviewStore

HEADER = "id,teacher_id,project_title,project_essay_2\n"
ROWS = "007,t1,Globes,We study maps.\n008,t2,Books,We read.\n"


@pytest.fixture
def read_text(tmp_path, triage_home):
    triage_home.mkdir()

    def write_and_read(text):
        (tmp_path / "batch.csv").write_text(text)
        return read_batch(tmp_path / "batch.csv")

    return write_and_read


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (HEADER + "7,t1,New title,New essay.\n", True),
        ("id,project_title,project_essay_2\n007,Globes,New essay.\n", True),
        ('project_title,project_essay_2\nGLOBES,"We  study\nmaps."\n', True),
        (HEADER + "008,t2,Books,We read.\n", False),
        (HEADER + "007,t9,Paint,We paint.\n", False),
        (HEADER + "009,t1,Globes,We need another globe.\n", False),
    ],
)
def test_exposure_recognised_in_another_file(read_text, text, expected):
    record_exposures(read_text(HEADER + ROWS), [0])
    assert ScoreExposures(read_text(text)).is_exposed(0) is expected


def test_exposure_saved_by_another_process(read_text):
    exposures = ScoreExposures(loaded_batch := read_text(HEADER + ROWS))
    assert not exposures.is_exposed(1)
    record_exposures(loaded_batch)
    assert exposures.is_exposed(1)


def test_unreadable_log_counts_as_exposed(read_text, triage_home):
    (triage_home / EXPOSURE_FILE_NAME).write_text("not a database" * 100)
    assert ScoreExposures(read_text(HEADER + ROWS)).is_exposed(0)


def test_untracked_known_batch_counts_as_exposed(read_text, triage_home):
    loaded_batch = read_text(HEADER + ROWS)

    def is_exposed_after_opening():
        with ReviewStore() as store:
            review = ReviewService(store, loaded_batch)
            ScoreExposures(loaded_batch).track(review.batch_id, review.was_opened_here)
        return ScoreExposures(loaded_batch).is_exposed(0)

    assert [is_exposed_after_opening(), is_exposed_after_opening()] == [False, False]
    (triage_home / EXPOSURE_FILE_NAME).unlink()
    assert is_exposed_after_opening()


def test_exporting_does_not_import_review_store():
    code = "import sys, triage_app.core.export; print(*sys.modules)"
    module_names = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "triage_app.core.exposures" in module_names
    assert "sqlalchemy" not in module_names
