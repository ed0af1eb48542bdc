import numpy as np
import pandas as pd
import pytest

from triage_app.core.checks.findings import Lane
from triage_app.core.checks.flags import FLAG_NAMES
from triage_app.core.checks.rules import RuleSet
from triage_app.core.config.preferences import ExportOptions
from triage_app.core.fast_track import row_hashes
from triage_app.core.storage import ReviewStore
from triage_app.core.verdicts import ReviewStatus, Verdict
from triage_app.gui.fast_track.controller import FAST_TRACK_KEY
from triage_app.gui.review_state import DecisionEvent

HEADER = "id,teacher_id,project_title,project_essay_2\n"
ROWS = [f"p{index},t{index},Title {index},We need {index} books.\n" for index in range(600)]


@pytest.fixture
def batch_path(tmp_path, monkeypatch):
    generator = np.random.default_rng(0)
    monkeypatch.setattr(np.random, "default_rng", lambda *_: generator)
    with ReviewStore() as store:
        store.set_rules(RuleSet(disabled=tuple(FLAG_NAMES.values())))
    (path := tmp_path / "batch.csv").write_text(HEADER + "".join(ROWS))
    return path


def open_dialog(driver, limit_percent=None):
    driver.trigger_action("Fast track")
    dialog = driver.get_dialog()
    if limit_percent:
        dialog.limit_spin_box.setValue(limit_percent)
    driver.wait_until(lambda: dialog.report_label.text())
    return dialog


def wait_for_audit_update(driver):
    driver.wait_until(driver.state.has_flags)
    driver.wait_until(lambda: not driver.window.scheduler.is_busy(FAST_TRACK_KEY))
    driver.wait_until_idle()


@pytest.mark.slow
def test_audit_is_blind_and_mixed_then_lane_is_approved(batch_path, driver, tmp_path):
    driver.open_batch(batch_path)
    assert "Expect an audit" in open_dialog(driver, 30).report_label.text()
    driver.click_button("Start the audit")
    driver.wait_until(lambda: driver.state.session.queue.audit_mask.any())
    driver.wait_until_idle()
    mixed_rows = np.flatnonzero(driver.state.session.queue.audit_mask)
    driver.wait_until(lambda: driver.state.current_row == driver.queue_model.rows[0])
    assert set(driver.queue_model.rows[: len(mixed_rows)]) == set(mixed_rows)
    assert driver.state.session.queue.hidden_score_mask[mixed_rows].all()
    assert f"round: {len(mixed_rows) // 2}." in open_dialog(driver).report_label.text()
    driver.get_dialog().limit_spin_box.setValue(45)
    driver.wait_until(lambda: driver.get_dialog().default_button.text() == "Use this limit")
    driver.click_button("Close")
    assert open_dialog(driver).limit_spin_box.value() == 30
    driver.click_button("Close")

    assert driver.window.close()
    driver.start_window()
    initial_masks = []
    driver.state.session_changed.connect(
        lambda session: session and initial_masks.append(session.queue.hidden_score_mask)
    )
    driver.open_batch(batch_path)
    wait_for_audit_update(driver)
    assert np.flatnonzero(initial_masks[0]).tolist() == mixed_rows.tolist()
    queue, review_service = driver.state.session.queue, driver.state.require_review_service()
    assert np.flatnonzero(queue.audit_mask).tolist() == mixed_rows.tolist()
    session = driver.state.session
    session.record_decision(mixed_rows[0], Verdict.APPROVED, [], "", was_score_hidden=True)
    assert not review_service.get_decision(mixed_rows[0]).is_blind
    while len(rows := np.flatnonzero(queue.audit_mask)):
        review_service.decide_each(rows, Verdict.APPROVED)
        driver.state.notify_decisions_changed(DecisionEvent(rows.tolist()))
        driver.wait_until_idle()
    assert "audit has ended" in driver.get_label_text(driver.window.message_banner)
    lane_rows = [row for row in range(len(ROWS)) if queue.get_lane(row) is Lane.FAST_TRACK]
    tabs = driver.queue.lane_tabs
    assert tabs.tabText(tabs.count() - 1).split()[-1] == str(len(lane_rows))
    driver.wait_until(lambda: tabs.height() > 2 * tabs.fontMetrics().height())
    assert tabs.sizeHint().width() <= tabs.width()

    open_dialog(driver)
    driver.click_button(f"Approve {len(lane_rows)} applications unread")
    driver.wait_until_idle()
    assert all(review_service.get_decision(row).is_bulk for row in lane_rows)
    open_dialog(driver)
    driver.click_button("Save the certificate…")
    driver.choose_file(tmp_path / "certificate.html")
    driver.wait_until((tmp_path / "certificate.html").exists)
    options = ExportOptions(include_reasons=False)
    driver.window.export_controller.export_rows(tmp_path / "export.csv", None, options)
    driver.wait_until_idle()
    assert pd.read_csv(tmp_path / "export.csv")["lane"].eq("fast-track").sum() == len(lane_rows)
    driver.trigger_action("Undo")
    assert (review_service.statuses[lane_rows] == ReviewStatus.TO_REVIEW).all()


@pytest.mark.slow
def test_unrelated_batch_is_not_hashed(batch_path, driver, monkeypatch):
    driver.open_batch(batch_path)
    open_dialog(driver, 30)
    driver.click_button("Start the audit")
    driver.wait_until(lambda: driver.state.session.queue.audit_mask.any())
    hashed_batches = []
    monkeypatch.setattr(row_hashes, "hash_applications", hashed_batches.append)
    (other_path := batch_path.with_name("other.csv")).write_text(HEADER + "q1,u1,Clay,We sculpt.\n")
    driver.open_batch(other_path)
    wait_for_audit_update(driver)
    assert len(driver.state.scored_batch.batch) == 1 and not hashed_batches


@pytest.mark.slow
def test_small_batch_offers_no_audit(sample_window):
    dialog = open_dialog(sample_window)
    assert "too small to gain" in dialog.report_label.text()
    assert not dialog.default_button.isVisible()
