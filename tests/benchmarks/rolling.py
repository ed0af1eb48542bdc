"""Time adding a file to a partly decided queue, and reopening a decided batch."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from tests.benchmarks.driver import Driver, Script
from triage_app.core.config.paths import get_data_directory
from triage_app.core.config.preferences import BatchFiles
from triage_app.core.verdicts import Verdict

if TYPE_CHECKING:
    from triage_app.core.readers import LoadedBatch
    from triage_app.gui.main_window import MainWindow

MAX_ADDED_ROWS = 10_000
DECIDED_FRACTION = 0.2
# Of the added rows, this fraction repeats applications of the queue, and half of those are edited.
REPEATED_FRACTION = 0.1
MAX_FULLY_DECIDED_ROWS = 50_000


def time_adding_file(driver: Driver, window: MainWindow) -> Script:
    """Add one file, and open a similar one alone. Neither has cached scores."""
    session = window.state.require_session()
    loaded_batch = session.scored_batch.loaded_batch
    yield window.state.has_flags
    yield from _decide_rows(window, DECIDED_FRACTION)
    added_path, alone_path = (_write_file(loaded_batch, name) for name in ("added", "alone"))
    label = f"{min(MAX_ADDED_ROWS, len(loaded_batch.batch)):,}"
    yield lambda: True

    with driver.measure_time(f"add {label} to the queue, {DECIDED_FRACTION:.0%} decided"):
        window.added_file_controller.add_file(BatchFiles(path=added_path))
        yield lambda: window.state.session is not session and window.state.current_application
    with driver.measure_time("then its checks and copies"):
        yield window.state.has_flags
    yield from _time_reopening(driver, window, "reopen the joined queue")
    yield from _close_batch(window)
    with driver.measure_time(f"open {label} alone, for comparison"):
        window.batch_controller.open_files(BatchFiles(path=alone_path))
        yield lambda: window.state.current_application
    with driver.measure_time("then its checks and copies, for comparison"):
        yield window.state.has_flags


def time_reopening_decided(driver: Driver, window: MainWindow) -> Script:
    if len(window.state.require_session().scored_batch.batch) <= MAX_FULLY_DECIDED_ROWS:
        yield window.state.has_flags
        yield from _decide_rows(window, 1)
        yield from _time_reopening(driver, window, "reopen, all decided")


def _decide_rows(window: MainWindow, fraction: float) -> Script:
    service = window.state.require_review_service()
    rows = window.state.require_session().scored_batch.ranked_rows
    rows = rows[: round(fraction * len(rows))]
    window.decision_writer.submit_write(lambda _: service.decide_each(rows, Verdict.APPROVED))
    yield lambda: not window.decision_writer.is_busy


def _close_batch(window: MainWindow) -> Script:
    from triage_app.gui.controllers.batch_controller import SNAPSHOT_KEY

    yield lambda: not window.scheduler.is_busy(SNAPSHOT_KEY)
    window.batch_controller.close_batch()
    yield lambda: not window.state.session and not window.decision_writer.is_busy


def _time_reopening(driver: Driver, window: MainWindow, label: str) -> Script:
    yield from _close_batch(window)
    with driver.measure_time(label):
        window.batch_controller.open_files(window.preferences.recent_batches[0])
        yield lambda: window.state.current_application or window.state.is_queue_exhausted


def _write_file(loaded_batch: LoadedBatch, name: str) -> Path:
    """Write evenly spaced rows of `loaded_batch`, most with a new id and edited text."""
    import numpy as np

    from triage_app.core.readers.joined_batch import select_rows

    row_count = len(loaded_batch.batch)
    rows = np.linspace(0, row_count - 1, min(MAX_ADDED_ROWS, row_count)).astype(np.int64)
    selected = select_rows(loaded_batch, rows)
    table, lines = selected.source_table, selected.batch.lines
    headers = loaded_batch.headers_by_column
    essay_key = loaded_batch.batch.schema.essay_keys[-1]
    phases = np.arange(len(rows)) % round(2 / REPEATED_FRACTION)
    table.loc[phases > 0, headers.get(essay_key) or headers["project_essay_2"]] += f" {name}."
    table.loc[phases > 1, headers["id"]] += f"-{name}"
    directory = get_data_directory().with_name(name)
    directory.mkdir()
    table.to_csv(directory / "applications.csv", index=False)
    if len(lines):
        lines.insert(0, "id", table[headers["id"]].to_numpy()[lines.pop("row")])
        lines.to_csv(directory / "resources.csv", index=False)
    return directory / "applications.csv"
