"""Release 0.1.0 approved every row of these files, and stored their text with its markup."""

import shutil
from pathlib import Path

import pytest

from triage_app.core.readers import read_batch
from triage_app.core.review import ReviewService
from triage_app.core.storage import ReviewStore
from triage_app.core.verdicts import ReviewStatus

FIXTURE_DIRECTORY = Path(__file__).parent / "markup-0.1.0"


@pytest.fixture
def store(triage_home):
    triage_home.mkdir(exist_ok=True)
    shutil.copy(FIXTURE_DIRECTORY / "reviews.sqlite", triage_home)
    with ReviewStore() as store:
        yield store


@pytest.mark.parametrize("file_name", ["with-ids.csv", "without-ids.csv"])
def test_decisions_on_text_with_markup_resume(store, file_name):
    loaded_batch = read_batch(FIXTURE_DIRECTORY / file_name)
    assert loaded_batch.batch.applications["project"][0] == "We shape clay."
    assert (
        ReviewService(store, loaded_batch, "Ada").statuses.tolist() == [ReviewStatus.APPROVED] * 6
    )


def test_edit_inside_markup_returns_row_to_queue(store, tmp_path):
    text = (FIXTURE_DIRECTORY / "with-ids.csv").read_text("utf-8")
    (tmp_path / "edited.csv").write_text(text.replace("<i>clay", "<i>wax"), "utf-8")
    statuses = ReviewService(store, read_batch(tmp_path / "edited.csv"), "Ada").statuses
    assert statuses.tolist() == [ReviewStatus.CHANGED] + [ReviewStatus.APPROVED] * 5
