"""Time the dashboard and the history, after deciding a fifth of the open batch."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QApplication, QDialog

from tests.benchmarks.driver import Driver, Script
from triage_app.core.verdicts import Verdict
from triage_model.progress import Progress

if TYPE_CHECKING:
    from triage_app.core.review import ReviewService
    from triage_app.gui.main_window import MainWindow

DECIDED_SHARE = 0.2
REVIEWER_COUNT = 20
HISTORY_SECONDS = 90 * 86_400
DOUBLE_REVIEW_INTERVAL = 20


def record_decisions(review: ReviewService) -> None:
    """Decide `DECIDED_SHARE` of the rows: half individually over 90 days, then half in bulk.

    One in `DOUBLE_REVIEW_INTERVAL` individual decisions also gets a second reviewer.
    """
    import numpy as np
    from sqlalchemy import bindparam, select

    from triage_app.core.storage.tables import decisions_table

    count = int(len(review.statuses) * DECIDED_SHARE)
    individual_rows, bulk_rows = np.array_split(np.arange(count), 2)
    for index, rows in enumerate(np.array_split(individual_rows, REVIEWER_COUNT)):
        review.reviewer = f"Reviewer {index}"
        review.decide_each(rows[::5], Verdict.SENT_BACK, [f"Reason {index % 6}"], "A note")
        review.decide_each(np.setdiff1d(rows, rows[::5]), Verdict.APPROVED)
    review.reviewer = "Benchmark"
    review.decide_each(individual_rows[1::DOUBLE_REVIEW_INTERVAL], Verdict.APPROVED)
    # One transaction per decision would take minutes, so their times are spread afterwards.
    with review.store.open_write_transaction() as transaction:
        ids = transaction.connection.scalars(select(decisions_table.c.id)).all()
        times = time.time() - np.linspace(HISTORY_SECONDS, 0, len(ids))
        transaction.connection.execute(
            decisions_table.update().where(decisions_table.c.id == bindparam("key")),
            [{"key": id_, "decided_at": at} for id_, at in zip(ids, times.tolist(), strict=True)],
        )
    review.record_bulk_decision(bulk_rows, Verdict.APPROVED)


def time_dashboard_and_history(driver: Driver, window: MainWindow) -> Script:
    from triage_app.gui.dialogs.history import HISTORY_KEY, HistoryDialog

    state, scheduler = window.state, window.scheduler
    session, files = state.require_session(), state.source_files
    assert files

    def prepare_store(_progress: Progress) -> None:
        record_decisions(session.require_review_service())

    scheduler.submit_serial("benchmark", prepare_store)
    yield lambda: not scheduler.is_busy("benchmark")
    window.batch_controller.open_files(files)  # loads the rewritten times
    yield lambda: state.session is not session and state.has_flags() and state.analysis
    decided_count = state.require_review_service().compute_statistics().reviewed_count

    with driver.measure_time(f"dashboard, with {decided_count:,} decisions"):
        window.dialog_controller.show_dashboard()
        yield QApplication.activeModalWidget
    dashboard = QApplication.activeModalWidget()
    assert isinstance(dashboard, QDialog)
    dashboard.reject()
    with driver.measure_time("history, first page"):
        window.dialog_controller.show_history()
        yield lambda: QApplication.activeModalWidget() and not scheduler.is_busy(HISTORY_KEY)
    history = QApplication.activeModalWidget()
    assert isinstance(history, HistoryDialog)
    with driver.measure_time("history, a search without matches"):
        history.filter_bar.search_edit.setText("xylograph")
        yield lambda: not history.table.topLevelItemCount()
    history.reject()
