import csv
import subprocess
import sys
from contextlib import suppress
from threading import Event

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QAbstractButton, QApplication, QLineEdit, QTreeWidget

from tests.support.loaded_batches import make_loaded_batch
from tests.support.postgres import find_free_port, get_password
from tests.support.team_erasure import SECRET, count_server_copies, make_erasure_batch
from tests.support.window_driver import get_visible_text
from triage_app.core.checks.flags import FLAG_NAMES
from triage_app.core.checks.rules import CustomRule, RuleSet
from triage_app.core.config.preferences import Preferences, QueueFiles
from triage_app.core.fast_track import planning
from triage_app.core.fast_track.service import FastTrackService
from triage_app.core.team import Membership, membership
from triage_app.core.verdicts import ReviewStatus, Verdict
from triage_app.gui.fast_track.controller import FastTrackController


@pytest.fixture
def team(team_fixture, driver, monkeypatch, tmp_path):
    """`team_fixture`, with its clients in a different data directory from the window's."""
    from triage_app.core.team import sync_worker
    from triage_app.gui.team import sync_monitor

    monkeypatch.setattr(sync_worker, "SYNC_INTERVAL_SECONDS", 0.1)
    monkeypatch.setattr(sync_monitor, "SYNC_TIMEOUT_MS", 30_000)
    connect_client = team_fixture.connect_client

    def connect_in_other_directory(login):
        with monkeypatch.context() as patch:
            patch.setenv("TRIAGE_HOME", str(tmp_path / "elsewhere"))
            return connect_client(login)

    team_fixture.connect_client = connect_in_other_directory
    driver.window.preferences.reviewer = ""
    return team_fixture


def submit_connect_dialog(driver, address, login, password):
    dialog = driver.get_dialog()
    for field, text in zip(dialog.findChildren(QLineEdit), (address, login, password), strict=True):
        field.setText(text)
    dialog.default_button.click()
    return dialog


def connect_to_team(driver, team, login):
    driver.trigger_action("Connect")
    submit_connect_dialog(driver, team.get_url(login).partition("@")[2], login, get_password(login))
    driver.wait_until(lambda: driver.window.team_controller.team_session)
    driver.wait_until_idle()


def open_team_batch(driver, team, login):
    """Connect and open the only team batch. Return its row indices in rank order."""
    connect_to_team(driver, team, login)
    driver.click_button("Review batch.csv", driver.window.welcome_page)
    driver.wait_until(lambda: driver.state.current_row is not None)
    wait_for_next_lease(driver)
    return driver.state.session.scored_batch.ranked_rows.tolist()


def wait_for_next_lease(driver):
    lease_manager = driver.window.team_controller.team_session.navigator.lease_manager
    driver.wait_until(lambda: lease_manager.next_row is not None or lease_manager.is_exhausted)
    driver.wait_until_idle()


def press_keys(driver, *keys):
    for key in keys:
        driver.press_keys(key)
        wait_for_next_lease(driver)


def wait_for_text(driver, text):
    connection_button = driver.window.team_widgets.connection_button
    driver.wait_until(
        lambda: (
            text in driver.get_label_text(driver.window)
            or text in get_visible_text(connection_button)
        )
    )


def wait_until_sent(driver):
    driver.wait_until(
        lambda: (
            not driver.window.team_controller.team_session.client.store.count_unsent_operations()
        )
    )


def list_team_actions(driver):
    menu = driver.window.action_registry.get_menu("&Team")
    menu.aboutToShow.emit()
    return [
        action.text().replace("&", "").split()[0]
        for action in menu.actions()
        if action.text() and action.isVisible()
    ]


def export_filtered_rows(driver, path):
    driver.trigger_action("Export")
    driver.get_dialog().filtered_rows_button.setChecked(True)
    driver.press_keys("Return")
    driver.choose_file(path)
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_disconnected_window_hides_and_does_not_import_team_code(driver, monkeypatch):
    assert list_team_actions(driver) == ["Connect…", "Agreement", "Split", "Import", "Undo"]
    assert "team" not in driver.get_label_text(driver.window)
    monkeypatch.setattr(membership, "find_spec", lambda _: None)
    driver.trigger_action("Connect")
    assert 'pip install ".[team]"' in get_visible_text(driver.window.error_banner.message_label)
    script = "import sys, triage_app.gui.main_window; print(*sys.modules)"
    loaded_modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"psycopg", "keyring", "triage_app.gui.team.session"} & set(loaded_modules)


def test_connect_reports_errors_and_stores_no_password(driver, team, triage_home):
    driver.trigger_action("Connect")
    names = []
    for _ in range(4):
        widget = QApplication.focusWidget()
        names.append(
            widget.text() if isinstance(widget, QAbstractButton) else widget.accessibleName()
        )
        driver.qtbot.keyClick(widget, Qt.Key.Key_Tab)
    assert names == ["Address", "Login", "Password", "Cancel"]
    address = team.get_url("ann").partition("@")[2]
    for *field_values, cause in (
        ("127.0.0.1", "ann", get_password("ann"), "looks like"),
        (f"127.0.0.1:{find_free_port()}/d", "ann", get_password("ann"), "cannot be reached"),
        (address, "ann", "wrong-s3cret", "did not accept the password"),
        (address, "zed", get_password("zed"), "not a member"),
    ):
        dialog = submit_connect_dialog(driver, *field_values)
        driver.wait_until(dialog.default_button.isEnabled)
        assert cause in driver.get_label_text()
        assert "s3cret" not in driver.get_label_text()
    assert Membership.load_from_disk() is None
    submit_connect_dialog(driver, address, "ann", get_password("ann"))
    wait_for_text(driver, "No batch is published")
    assert list_team_actions(driver) == ["Open", "Disconnect…", "Split", "Import", "Undo"]
    for path in triage_home.rglob("*"):
        with suppress(IsADirectoryError, FileNotFoundError):
            assert b"s3cret" not in path.read_bytes()


def test_next_selects_best_unleased_row(driver, team):
    team.publish_batch(make_loaded_batch(5))
    bo = team.open_driver("bo")
    leased_row = bo.claim_next_row()
    ranked_rows = open_team_batch(driver, team, "ann")
    assert (leased_row, driver.state.current_row) == (ranked_rows[0], ranked_rows[1])
    press_keys(driver, "A", "J")
    assert driver.load_stored_decisions()[0].reviewer == "ann"
    assert driver.state.current_row == ranked_rows[3]
    press_keys(driver, "K")
    assert driver.state.current_row == ranked_rows[2]
    for _ in range(3):
        press_keys(driver, "J")
        driver.wait_until(lambda: driver.state.current_row is not None)
        assert driver.state.current_row != leased_row
    for _ in range(3):
        driver.wait_until(lambda: driver.state.current_row is not None)
        driver.press_keys("U")
    wait_for_text(driver, "The rest are with other reviewers")
    bo.review.record_decision(leased_row, Verdict.SENT_BACK)
    bo.sync_decisions()
    wait_for_text(driver, "Every application is reviewed")
    driver.queue.select_row(leased_row)
    for name in ("Approve", "Edit the reasons", "Erase this applicant's text", "Match the columns"):
        assert not driver.get_action(name).isEnabled()


def test_selecting_leased_row_shows_conflict(driver, team):
    team.publish_batch()
    bo = team.open_driver("bo")
    bo.claim_next_row()
    bo.renew_leases()
    for row in open_team_batch(driver, team, "ann")[:2]:
        driver.queue.select_row(row)
        wait_for_text(driver, "Another reviewer has this one open")


def test_second_reviewer_cannot_see_first_decision(driver, team, tmp_path):
    team.publish_batch(make_loaded_batch(2), double_review_fraction=1)
    bo = team.open_driver("bo")
    bo.review.record_bulk_decision([0, 1], Verdict.SENT_BACK, ["Other"], "tell-tale")
    bo.sync_decisions()
    ranked_rows = open_team_batch(driver, team, "ann")
    assert driver.state.current_row == ranked_rows[0]
    assert "0 of 2 reviewed" in driver.get_label_text(driver.window)
    press_keys(driver, "A")
    wait_until_sent(driver)
    driver.window.team_controller.team_session.client.sync_with_server()
    assert driver.state.session.review_service.statuses[ranked_rows].tolist() == [
        ReviewStatus.APPROVED,
        ReviewStatus.TO_REVIEW,
    ]
    assert [decision.reviewer for decision in driver.load_stored_decisions()] == ["ann"]
    assert "tell-tale" not in str(export_filtered_rows(driver, tmp_path / "list.csv"))


def test_completion_waits_for_second_reviews(driver, team):
    team.publish_batch(make_loaded_batch(2), double_review_fraction=1)
    ann, bo = team.open_driver("ann"), team.open_driver("bo")
    ann.review.record_bulk_decision([0, 1], Verdict.APPROVED)
    ann.sync_decisions()
    connect_to_team(driver, team, "ada")
    driver.click_button("Review batch.csv", driver.window.welcome_page)
    wait_for_text(driver, "Waiting for a second reviewer: 2 applications.")
    bo.review.record_bulk_decision([0, 1], Verdict.APPROVED)
    bo.sync_decisions()
    wait_for_text(driver, "Every application is reviewed")


def test_leased_row_is_not_recorded_as_blind(driver, team):
    team.publish_batch(make_loaded_batch(6), double_review_fraction=0)
    driver.window.preferences.blind_mode = True
    ranked_rows = open_team_batch(driver, team, "ann")
    assert driver.state.is_score_hidden
    press_keys(driver, "A")
    driver.queue.select_row(ranked_rows[-1])
    press_keys(driver, "A")
    assert [
        driver.state.session.review_service.get_decision(ranked_rows[rank]).is_blind
        for rank in (0, -1)
    ] == [False, True]


def test_disputed_row_is_not_approved_until_resolved(driver, team, tmp_path):
    team.publish_batch(make_loaded_batch(3), double_review_fraction=1)
    for login, verdicts in (
        ("ann", (Verdict.SENT_BACK, Verdict.APPROVED)),
        ("bo", (Verdict.APPROVED, Verdict.APPROVED)),
    ):
        member = team.open_driver(login)
        for row, verdict in enumerate(verdicts):
            member.review.record_decision(row, verdict)
        member.sync_decisions()
    open_team_batch(driver, team, "ada")
    status = driver.state.session.review_service.statuses
    driver.wait_until(
        lambda: (
            status.tolist()
            == [ReviewStatus.DISPUTED, ReviewStatus.APPROVED, ReviewStatus.TO_REVIEW]
        )
    )
    driver.filter_bar.status_menu.select_values(ReviewStatus.APPROVED)
    assert [record["id"] for record in export_filtered_rows(driver, tmp_path / "approved.csv")] == [
        "p1"
    ]
    driver.get_action("Agreement and disagreements").trigger()
    driver.click_button("Approve", driver.window.team_prompter.agreement_window)
    driver.wait_until(lambda: status[0] == ReviewStatus.APPROVED)
    wait_until_sent(driver)
    assert member.get_visible_decision(0) == ("ada", Verdict.APPROVED)


def test_admin_publishes_and_withdraws_batch(driver, team, two_application_file):
    connect_to_team(driver, team, "ada")
    driver.open_batch(two_application_file)
    driver.trigger_action("Publish this batch")
    driver.type_text("50")
    driver.click_button("Publish")
    driver.wait_until(
        lambda: (
            driver.window.team_controller.team_session.navigator
            and driver.state.current_row is not None
        )
    )
    driver.wait_until_idle()
    driver.press_keys("A")
    wait_until_sent(driver)
    assert team.execute_sql("SELECT name, share FROM publications") == [("applications.csv", 0.5)]
    assert team.execute_sql("SELECT reviewer FROM decisions") == [("ada",)]
    driver.trigger_action("Edit the checklist")
    driver.type_text("First. ")
    driver.press_keys("Ctrl+Return")
    assert team.connect_client("bo").store.get_checklist()[0].startswith("First. ")
    driver.trigger_action("Withdraw a batch")
    driver.click_button("Withdraw")
    wait_for_text(driver, "An admin has withdrawn this batch")


def test_member_window_follows_rules_and_cannot_edit_them(driver, team):
    team.publish_batch()
    open_team_batch(driver, team, "ann")
    assert not driver.get_action("Edit the policy rules").isEnabled()
    rule = CustomRule(name="Any title", phrases=("title",))
    team.connect_client("ada").store.set_rules(RuleSet(custom=(rule,)))
    queue = driver.state.session.queue
    driver.wait_until(lambda: queue.flags and "Any title" in queue.flags.format_labels(0))


def test_admin_window_draws_the_next_audit_round(driver, team, monkeypatch):
    monkeypatch.setattr(planning, "MAX_ROUND_LENGTH", 120)
    generator = np.random.default_rng(0)
    monkeypatch.setattr(np.random, "default_rng", lambda *_: generator)
    team.publish_batch(make_loaded_batch(240))
    ada, ann = map(team.open_driver, ("ada", "ann"))
    ada.team.store.set_rules(RuleSet(disabled=tuple(FLAG_NAMES.values())))
    service, is_flagged = FastTrackService(ada.sync_decisions().review), np.zeros(240, bool)
    first = service.update_audit(is_flagged, 0.4, may_start=True)
    open_team_batch(driver, team, "ada")
    reports = []
    driver.window.findChild(FastTrackController).report_changed.connect(reports.append)
    driver.trigger_action("Fast track")
    driver.wait_until(lambda: reports)
    ann.review.decide_each(first.audit_rows, Verdict.APPROVED)
    ann.sync_decisions()
    driver.wait_until(lambda: reports[-1].round_count == 2)


def test_published_model_keeps_current_row_and_note(driver, team, starter_model):
    from triage_app.core.team.publishing import publish_model

    team.publish_batch()
    open_team_batch(driver, team, "ann")
    current_row = driver.state.current_row
    driver.press_keys("N")
    driver.type_text("Half a tho")
    publish_model(team.connect_client("ada"), starter_model)
    driver.wait_for_model(starter_model.card.name)
    driver.type_text("ught")
    assert driver.state.current_row == current_row
    press_keys(driver, "Return", "A")
    (decision,) = driver.load_stored_decisions()
    assert (decision.note, decision.model_name) == ("Half a thought", starter_model.card.name)
    ranked_rows = driver.state.session.scored_batch.ranked_rows.tolist()
    assert driver.state.current_row == next(row for row in ranked_rows if row != current_row)


def test_select_batch_and_reopen_after_republishing(driver, team, tmp_path):
    for size in (3, 4, 5):
        team.publish_batch(make_loaded_batch(size, name=f"b{size}.csv"))
    driver.window.preferences.recent_batches = [
        QueueFiles(path=tmp_path / name) for name in "abcde"
    ]
    connect_to_team(driver, team, "ann")
    height = driver.window.height()
    driver.trigger_action("Open a team batch")
    driver.press_keys("Down", "Return")
    driver.wait_until(lambda: driver.state.current_row is not None)
    assert driver.window.windowTitle().startswith("b4.csv")
    assert driver.window.minimumSizeHint().height() < height
    team.publish_batch(make_loaded_batch(4, name="b4.csv", project=["Rewritten."] * 4))
    wait_for_text(driver, "published this batch anew")
    assert "Rewritten." not in driver.get_application_text()
    driver.click_button("Open it again", driver.window)
    driver.wait_until(lambda: "Rewritten." in driver.get_application_text())


@pytest.mark.parametrize("outage", ["simulate_outage", "simulate_hang"])
def test_decisions_survive_outage_and_quit(driver, team, monkeypatch, outage):
    team.publish_batch()
    open_team_batch(driver, team, "ann")
    monkeypatch.setattr("triage_app.gui.team.sync_monitor.SYNC_TIMEOUT_MS", 200)
    with getattr(team.server, outage)():
        for _ in range(3):
            driver.wait_until(lambda: driver.state.current_row is not None)
            driver.press_keys("A")
        wait_for_text(driver, "3 unsent")
        assert not driver.window.close()
        driver.wait_until(driver.get_dialog)
        assert "will be sent the next time" in driver.get_label_text()
        driver.click_button("Quit")
        driver.wait_until(driver.window.isHidden)
    driver.start_window()
    driver.wait_until(lambda: driver.window.team_controller.team_session)
    wait_until_sent(driver)
    assert team.execute_sql("SELECT count(*), count(DISTINCT application) FROM entries") == [(3, 3)]
    assert Preferences.load_from_disk().reviewer == ""


def test_disconnect_keeps_unsent_changes_and_shows_rejection(driver, team):
    team.publish_batch()
    team.connect_client("ada").server.add_member("ann", is_admin=True)
    bo = team.open_driver("bo")
    bo.review.record_decision(0, Verdict.APPROVED)
    bo.sync_decisions()
    open_team_batch(driver, team, "ann")
    driver.wait_until(lambda: driver.state.session.review_service.statuses[0])
    with team.server.simulate_outage():
        driver.press_keys("A")
        driver.queue.select_row(0)
        driver.press_keys("U")
        driver.trigger_action("Disconnect")
        assert "2 unsent changes are safe" in driver.get_label_text()
        driver.click_button("Disconnect")
        driver.wait_until(driver.get_action("Connect").isEnabled)
        assert not (Membership.load_from_disk() or driver.state.has_session())
    team.connect_client("ada").server.add_member("ann", is_admin=False)
    connect_to_team(driver, team, "ann")
    wait_for_text(driver, "The server refused 1 change")
    assert team.execute_sql("SELECT reviewer FROM decisions ORDER BY 1") == [("ann",), ("bo",)]
    driver.click_button("Show", driver.window.team_widgets.rejection_banner)
    driver.click_button("Clear this list")
    driver.wait_until(
        lambda: not driver.window.team_controller.team_session.client.store.list_rejections()
    )


def test_queued_sync_status_is_dropped_after_shutdown(driver, team):
    connect_to_team(driver, team, "ann")
    sync_monitor = driver.window.team_controller.team_session.sync_monitor
    status_emitted = Event()
    synced_rows = []
    sync_monitor._status_received.connect(
        lambda *_: status_emitted.set(), Qt.ConnectionType.DirectConnection
    )
    assert status_emitted.wait(30)
    sync_monitor.rows_synced.connect(synced_rows.append)
    driver.window.team_controller.shut_down()
    QApplication.processEvents()
    assert synced_rows == []


def test_admin_erases_current_applicant(driver, team):
    team.publish_batch(make_erasure_batch())
    ann = team.open_driver("ann")
    ann.review.record_decision(3, Verdict.APPROVED, note=SECRET)
    ann.sync_decisions()
    open_team_batch(driver, team, "ada")
    driver.queue.select_row(1)
    driver.wait_until_idle()
    driver.trigger_action("Erase this applicant")
    driver.wait_until(lambda: driver.window.findChild(QTreeWidget) and driver.get_dialog())
    table = driver.get_dialog().findChild(QTreeWidget)
    ids = [table.topLevelItem(index).text(0) for index in range(table.topLevelItemCount())]
    assert sorted(ids) == ["p1", "p3"]
    assert count_server_copies(team) == 2
    driver.click_button("Erase")
    driver.wait_until(
        lambda: not driver.window.job_runner.is_writing and not count_server_copies(team)
    )
    driver.click_button("Review batch.csv", driver.window.welcome_page)
    driver.wait_until(lambda: driver.state.current_row is not None)
    remaining_ids = driver.state.session.scored_batch.batch.applications["id"].tolist()
    assert remaining_ids == ["p0", "p2", "p4", "p5"]


def test_audit_hides_all_scores_until_it_ends(driver, team):
    from triage_app.core.fast_track.service import FastTrackService

    team.publish_batch(make_loaded_batch(240))
    ada, ann = team.open_driver("ada"), team.open_driver("ann")
    ada.team.store.set_rules(RuleSet(disabled=tuple(FLAG_NAMES.values())))
    open_team_batch(driver, team, "ada")
    driver.trigger_action("Fast track")
    driver.get_dialog().limit_spin_box.setValue(40)
    driver.wait_until(driver.get_dialog().default_button.isEnabled)
    driver.click_button("Start the audit")
    driver.wait_until(lambda: driver.state.session.queue.hidden_score_mask.all())
    service = FastTrackService(ada.review)
    while len(rows := service.update_audit(np.zeros(240, bool)).audit_rows):
        ann.review.decide_each(rows, Verdict.APPROVED)
        ann.sync_decisions()
    driver.wait_until(lambda: not driver.state.session.queue.hidden_score_mask.any())
    driver.trigger_action("Fast track")
    driver.wait_until(lambda: driver.get_dialog().default_button.text().startswith("Approve"))
    driver.press_keys("Return")
    driver.wait_until_idle()
    assert len(service.update_audit(np.zeros(240, bool)).fast_tracked_rows) > 50
