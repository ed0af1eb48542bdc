import csv
import errno
import os
import threading
from unittest import mock

import pytest

from tests.support.window_driver import WindowDriver
from triage_app.core import retraining
from triage_app.core.config.preferences import Preferences
from triage_app.core.retraining import CandidateModel, LabelSource, ModelComparison

# Escaped tags survive reading as literal markup, which the window must show as text.
APPLICATIONS = [
    {
        "id": "p1",
        "project_title": "<p>&lt;b&gt;Microscopes&lt;/b&gt; &amp; more</p>",
        "project_essay_1": "<p>😀😀 My students love science!</p>"
        "<p>They ask &lt;i&gt;why&lt;/i&gt; all day!</p>",
        "project_essay_2": "🔬 With two microscopes they will study pond water\x07 and leaves!",
        "project_resource_summary": "My students need microscopes.",
    },
    {
        "id": "p2",
        "project_title": "Stuff",
        "project_essay_1": "They are good kids.",
        "project_essay_2": "We need supplies and materials.",
        "project_resource_summary": "My students need things.",
    },
]
CARTS = [
    {"id": "p1", "description": "Trampoline 😀", "quantity": 1, "price": 349},
    {"id": "p1", "description": "Microscope!", "quantity": 2, "price": 80.5},
    {"id": "p2", "description": "Kayak", "quantity": 1, "price": 20},
]


@pytest.fixture
def driver(qtbot):
    Preferences(reviewer="Sam").save_to_disk()
    yield WindowDriver(qtbot)
    assert not [
        thread for thread in threading.enumerate() if thread.name.startswith("triage-worker")
    ]


@pytest.fixture
def full_disk():
    """A context manager in which every fsync fails with ENOSPC."""
    error = OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    return lambda: mock.patch.object(os, "fsync", side_effect=error)


@pytest.fixture
def stub_training(monkeypatch, trained_model):
    """Makes training return a prepared candidate immediately."""
    candidate = CandidateModel(
        trained_model, ModelComparison("Starter", LabelSource.SIMULATED, 0, 0)
    )
    monkeypatch.setattr(retraining, "train_candidate", lambda *_, **__: candidate)


@pytest.fixture
def sample_window(driver):
    driver.trigger_action("Try the sample")
    return driver


@pytest.fixture
def two_application_file(tmp_path):
    """Two invented applications with markup and control characters, and their resources file."""
    (tmp_path / "pair").mkdir()
    for name, rows in (("applications", APPLICATIONS), ("resources", CARTS)):
        with (tmp_path / "pair" / f"{name}.csv").open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, rows[0])
            writer.writeheader()
            writer.writerows(rows)
    return tmp_path / "pair" / "applications.csv"


@pytest.fixture
def two_application_window(driver, two_application_file):
    """A driver whose current row is the first of the two applications."""
    driver.open_batch(two_application_file)
    driver.queue.select_row(0)
    driver.wait_until_idle()
    return driver
