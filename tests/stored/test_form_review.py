"""Each release's review of another form still opens. On failure, never edit the fixture."""

import json
import shutil
from pathlib import Path

import pytest

from tests.stored import form_review
from tests.stored.snapshots import select_stored_keys
from triage_app.core.readers import read_batch

FORM_PATHS = sorted(Path(__file__).parent.glob("fixtures/*/form.csv"))


@pytest.fixture(params=FORM_PATHS, ids=lambda path: path.parent.name)
def form_path(request):
    return request.param


@pytest.fixture
def expected(form_path):
    return json.loads((form_path.parent / "expected.json").read_text("utf-8"))["form"]


def test_form_review_resumes(form_path, expected, triage_home):
    shutil.copytree(form_path.parent / "form-home", triage_home)
    actual = form_review.read_form_review(form_path)
    assert actual["scores"] == pytest.approx(expected.pop("scores"), abs=1e-5)
    assert actual["decisions"].keys() == expected["decisions"].keys()
    assert select_stored_keys(actual, expected) == expected


def test_export_reopens_and_imports_on_another_computer(form_path, expected):
    export_path = form_path.with_name("form-export.csv")
    assert form_review.list_questions(read_batch(export_path).batch) == expected["questions"]
    form_review.run_command("columns", form_path, "--guess", "--remember")
    form_review.run_command("team", "import", form_path, export_path)
    assert form_review.read_form_decisions(form_path) == expected["decisions"]
