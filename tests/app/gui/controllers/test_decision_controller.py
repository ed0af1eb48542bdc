from threading import Event

import pytest
from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QApplication, QPlainTextEdit, QPushButton

from tests.support.window_driver import get_visible_text
from triage_app.core.config.preferences import BatchFiles, Preferences
from triage_app.core.review import ReviewService
from triage_app.core.storage import DEFAULT_SEND_BACK_REASONS, ReviewStore
from triage_app.core.verdicts import Verdict
from triage_app.gui.actions.spec import VERDICT_ACTION_IDS
from triage_app.gui.formatting import VERDICT_BUTTONS
from triage_model.errors import TriageError


def get_normalized_text(label):
    return " ".join(get_visible_text(label).split())


def load_verdicts(driver):
    return [
        (decision.source_id, decision.verdict)
        for decision in reversed(driver.load_stored_decisions())
    ]


def click_dialog_button(driver, text):
    next(
        button for button in driver.get_dialog().findChildren(QPushButton) if button.text() == text
    ).click()
    driver.wait_until_idle()


@pytest.fixture
def full_disk(monkeypatch):
    """Decisions fail until the event is set."""
    disk_recovered, original = Event(), ReviewService.record_decision

    def record_or_fail(*arguments, **options):
        if not disk_recovered.is_set():
            raise TriageError("The disk is full.")
        original(*arguments, **options)

    monkeypatch.setattr(ReviewService, "record_decision", record_or_fail)
    return disk_recovered


@pytest.mark.slow
def test_decision_keys_advance_and_undo(sample_window, triage_home):
    decided_ids = []
    for keys in ("A", "U"):
        decided_ids.append(sample_window.state.current_application.id)
        sample_window.press_keys(keys)
    decided_ids.append(sample_window.state.current_application.id)
    sample_window.open_blank_send_back()
    sample_window.press_keys("3", "1", "Return")
    assert load_verdicts(sample_window) == list(
        zip(decided_ids, ["approved", "unsure", "sent back"], strict=True)
    )
    latest = sample_window.load_stored_decisions()[0]
    assert (latest.reasons, latest.reviewer) == (
        (DEFAULT_SEND_BACK_REASONS[0].name, DEFAULT_SEND_BACK_REASONS[2].name),
        "Sam",
    )
    assert not latest.is_blind
    assert sample_window.state.current_application.rank == 4
    assert (
        get_normalized_text(sample_window.window.review_status_bar.progress_label)
        == "3 of 64 reviewed · saved"
    )
    assert sample_window.queue_model.index(2, 0).data().startswith("Sent back")

    sample_window.press_keys("Ctrl+Z", "Ctrl+Z")
    assert (
        sample_window.state.current_application.id,
        len(sample_window.load_stored_decisions()),
    ) == (decided_ids[1], 1)
    sample_window.press_keys("Ctrl+Shift+Z")
    assert get_visible_text(sample_window.decision_bar.state_label).startswith(
        "Marked unsure by Sam"
    )
    sample_window.press_keys("Home", "A")
    assert sample_window.state.current_application.id == decided_ids[2]
    with ReviewStore() as main_store:
        assert main_store.get_history_page() == []


def test_reviewer_name_is_prompted_once(two_application_window):
    two_application_window.window.preferences.reviewer = ""
    two_application_window.press_keys("A", "Return")
    assert not two_application_window.load_stored_decisions()
    two_application_window.type_text("Ana Ruiz")
    two_application_window.press_keys("Return", "A")
    assert [decision.reviewer for decision in two_application_window.load_stored_decisions()] == [
        "Ana Ruiz"
    ] * 2
    two_application_window.wait_until(lambda: Preferences.load_from_disk().reviewer == "Ana Ruiz")


def test_typing_and_auto_repeat_record_no_decision(two_application_window):
    two_application_window.search_queue("a")
    two_application_window.press_keys("Esc", "N")
    two_application_window.type_text("a rude u-turn")
    two_application_window.press_keys("Return")
    repeat = QKeyEvent(QEvent.Type.KeyPress, Qt.Key.Key_A, Qt.KeyboardModifier(0), "a", True)
    QApplication.sendEvent(two_application_window.queue_table, repeat)
    two_application_window.wait_until_idle()
    assert not two_application_window.load_stored_decisions()
    two_application_window.press_keys("J", "K", "A")
    assert [decision.note for decision in two_application_window.load_stored_decisions()] == [
        "a rude u-turn"
    ]
    assert two_application_window.decision_bar.note_edit.text() == ""


def test_verdict_actions_show_their_key_but_have_no_shortcut(driver):
    # macOS would run a menu item's shortcut natively, and repeat it while the key is held.
    for verdict, (_, key) in VERDICT_BUTTONS.items():
        action = driver.window.action_registry[VERDICT_ACTION_IDS[verdict]]
        assert not action.shortcuts()
        assert action.text().endswith(f"\t{key}")


@pytest.mark.parametrize(("gap_ms", "ignored"), [(0, True), (60, False)])
def test_auto_repeat_filter_detects_unflagged_repeat(driver, gap_ms, ignored):
    for event_type, timestamp in (
        (QEvent.Type.KeyRelease, 500),
        (QEvent.Type.ShortcutOverride, 500 + gap_ms),
    ):
        event = QKeyEvent(event_type, Qt.Key.Key_A, Qt.KeyboardModifier(0), "a")
        event.setTimestamp(timestamp)
        QApplication.sendEvent(driver.window.windowHandle(), event)
    assert event.isAccepted() == ignored


def test_queue_advances_only_after_commit(two_application_window, monkeypatch):
    release, original = Event(), ReviewService.record_decision
    monkeypatch.setattr(
        ReviewService, "record_decision", lambda *a, **k: release.wait(30) and original(*a, **k)
    )
    for key in "AU":
        two_application_window.qtbot.keySequence(two_application_window.queue_table, key)
    current_id, progress = (
        two_application_window.state.current_application.id,
        get_visible_text(two_application_window.window.review_status_bar.progress_label),
    )
    is_closed = two_application_window.window.close()
    release.set()
    assert (current_id, is_closed) == ("p1", False)
    assert progress.endswith("saving")
    two_application_window.wait_until(lambda: not two_application_window.window.isVisible())
    with ReviewStore() as store:
        assert [
            (decision.source_id, decision.verdict) for decision in store.get_history_page()
        ] == [("p1", "approved")]


def test_failed_write_reports_cause_and_retries(two_application_window, full_disk):
    two_application_window.open_blank_send_back()
    two_application_window.press_keys("2", "N")
    two_application_window.type_text("See line 1")
    two_application_window.press_keys("Return")
    error_banner = two_application_window.window.error_banner
    assert (
        two_application_window.state.current_application.id,
        two_application_window.load_stored_decisions(),
    ) == ("p1", [])
    assert get_visible_text(error_banner.message_label) == "That was not saved. The disk is full."
    assert two_application_window.decision_bar.note_edit.text() == "See line 1"
    full_disk.set()
    error_banner.action_button.click()
    two_application_window.wait_until_idle()
    (saved,) = two_application_window.load_stored_decisions()
    assert (saved.reasons, saved.note) == ((DEFAULT_SEND_BACK_REASONS[1].name,), "See line 1")
    assert (two_application_window.state.current_application.id, error_banner.isVisible()) == (
        "p2",
        False,
    )


def test_failed_write_cancels_quit(two_application_window, full_disk):
    two_application_window.qtbot.keySequence(two_application_window.queue_table, "A")
    two_application_window.window.close()
    two_application_window.wait_until_idle()
    two_application_window.qtbot.wait(20)
    assert two_application_window.window.error_banner.isVisible()


@pytest.mark.slow
def test_feedback_follows_reasons_until_edited(two_application_window):
    two_application_window.open_blank_send_back()
    two_application_window.press_keys("3", "C")
    copied = QApplication.clipboard().text()
    assert DEFAULT_SEND_BACK_REASONS[2].feedback_text in copied
    assert "Trampoline" in copied
    two_application_window.get_dialog().feedback_edit.insertPlainText("Dear Ms Lee, ")
    two_application_window.press_keys("4", "Return")
    assert QApplication.clipboard().text() == "Dear Ms Lee, " + copied
    assert len(two_application_window.load_stored_decisions()[0].reasons) == 2
    assert two_application_window.load_stored_decisions()[0].letter == "Dear Ms Lee, " + copied
    for keys in (("K", "R"), ("Esc", "Ctrl+Z", "R")):
        two_application_window.press_keys(*keys)
        letter = two_application_window.get_dialog().feedback_edit.toPlainText()
        assert letter == "Dear Ms Lee, " + copied
    two_application_window.press_keys("Esc")


def test_letter_form_previews_and_applies_to_bulk_send_backs(two_application_window):
    window = two_application_window
    window.trigger_action("Edit the letters")
    form = window.get_dialog()
    form.greeting_edit.setPlainText("Hi {name}:")
    form.closing_edit.setPlainText("Bye")
    form.sentence_edits[DEFAULT_SEND_BACK_REASONS[0].name].setPlainText("Say\nmore.")
    expected = "Hi {name}:\n\n• Say more.\n\nBye"
    assert form.preview_view.toPlainText() == expected
    window.press_keys("Ctrl+Return")
    window.wait_until(lambda: window.state.session.letter_wording.closing == "Bye")
    window.press_keys("Ctrl+A", "R", "1", "Return")
    assert [decision.letter for decision in window.load_stored_decisions()] == [expected] * 2


@pytest.mark.slow
def test_send_back_draft_survives_cancel_and_crash(
    two_application_window, two_application_file, triage_home
):
    draft_path, review_service = (
        triage_home / "unsent-note.json",
        two_application_window.state.require_review_service(),
    )
    two_application_window.open_blank_send_back()
    two_application_window.press_keys("3", "N")
    two_application_window.type_text("Ask Jo")
    two_application_window.get_dialog().feedback_edit.insertPlainText("Dear Ms Lee, ")
    feedback = two_application_window.get_dialog().feedback_edit.toPlainText()
    two_application_window.wait_until(
        lambda: draft_path.exists() and review_service.get_note(0) == "Ask Jo"
    )
    crash_file_contents = draft_path.read_bytes()
    two_application_window.press_keys("Esc", "J", "R")
    assert not draft_path.exists()
    assert "Dear Ms Lee" not in two_application_window.get_dialog().feedback_edit.toPlainText()
    two_application_window.press_keys("Esc", "K")
    assert two_application_window.decision_bar.note_edit.text() == "Ask Jo"
    two_application_window.press_keys("R")
    assert two_application_window.get_dialog().feedback_edit.toPlainText() == feedback
    two_application_window.press_keys("Esc")

    draft_path.write_bytes(crash_file_contents)
    two_application_window.restart_window(two_application_file)
    two_application_window.press_keys("R", "Return")
    (saved,) = two_application_window.load_stored_decisions()
    assert (saved.reasons, saved.note) == ((DEFAULT_SEND_BACK_REASONS[2].name,), "Ask Jo")
    assert QApplication.clipboard().text() == feedback
    assert not draft_path.exists()


@pytest.mark.slow
def test_note_autosaves_after_delay_and_on_quit(two_application_window, two_application_file):
    two_application_window.press_keys("A", "K", "N")
    two_application_window.type_text("Lovely")
    two_application_window.press_keys("Return", "J", "N")
    two_application_window.type_text("Ask")
    review_service = two_application_window.state.require_review_service()
    two_application_window.wait_until(
        lambda: (
            ReviewService(review_service.store, review_service.loaded_batch).get_note(1) == "Ask"
        )
    )
    two_application_window.type_text(" Jo")
    two_application_window.window.close()
    two_application_window.wait_until(lambda: not two_application_window.window.isVisible())
    two_application_window.start_window()
    two_application_window.open_batch(two_application_file)
    assert [
        (decision.source_id, decision.note)
        for decision in two_application_window.load_stored_decisions()
    ] == [("p1", "Lovely")]
    assert two_application_window.decision_bar.note_edit.text() == "Ask Jo"


def test_unsaved_note_requires_confirmation_to_quit(two_application_window, monkeypatch):
    def raise_disk_full(*_):
        raise TriageError("The disk is full.")

    monkeypatch.setattr(ReviewService, "save_note", raise_disk_full)
    two_application_window.press_keys("N")
    two_application_window.type_text("Ask Jo")
    assert not two_application_window.window.close()
    two_application_window.wait_until_idle()
    assert "could not be saved" in two_application_window.get_label_text()
    two_application_window.get_dialog().default_button.click()
    two_application_window.wait_until(lambda: not two_application_window.window.isVisible())


def test_decision_during_undo_is_ignored(two_application_window):
    two_application_window.press_keys("A")
    two_application_window.window.decision_controller.undo_last_operation()
    two_application_window.window.decision_controller.decide_selection(Verdict.UNSURE)
    two_application_window.wait_until_idle()
    assert (
        two_application_window.state.current_application.id,
        two_application_window.load_stored_decisions(),
    ) == ("p1", [])


def test_window_activation_loads_external_decisions(two_application_window, qapp):
    review_service = two_application_window.state.require_review_service()
    ReviewService(review_service.store, review_service.loaded_batch, "Ann").record_decision(
        0, Verdict.SENT_BACK
    )
    qapp.applicationStateChanged.emit(Qt.ApplicationState.ApplicationActive)
    two_application_window.wait_until_idle()
    assert get_visible_text(two_application_window.decision_bar.state_label).startswith(
        "Sent back by Ann"
    )


def test_bulk_decision_exposes_scores(driver, two_application_file):
    driver.press_keys("Ctrl+B")
    driver.open_batch(two_application_file)
    driver.press_keys("Ctrl+A", "U", "Return", "Ctrl+Z", "A")
    assert [decision.is_blind for decision in driver.load_stored_decisions()] == [False]


@pytest.mark.slow
def test_loaded_batch_waits_for_modal_dialog(sample_window, two_application_file):
    current_id = sample_window.state.current_application.id
    sample_window.press_keys("R")
    sample_window.open_batch(two_application_file)
    assert sample_window.state.session.scored_batch.is_sample
    store = sample_window.state.require_review_service().store
    sample_window.press_keys("2", "Return")
    sample_window.wait_until(lambda: not sample_window.state.session.scored_batch.is_sample)
    assert [decision.source_id for decision in store.get_history_page()] == [current_id]
    assert not sample_window.load_stored_decisions()


@pytest.mark.slow
def test_bulk_decision_skips_decided_rows_and_undoes_at_once(sample_window):
    sample_window.press_keys("U", "K", "Shift+Down", "Shift+Down", "A")
    assert "Approve in bulk?" in sample_window.get_label_text()
    sample_window.wait_for_flags()
    assert "of the 2 " in sample_window.get_label_text()
    sample_window.press_keys("Esc")
    assert len(sample_window.load_stored_decisions()) == 1
    sample_window.press_keys("Ctrl+A", "R", "4", "Return")
    stored = sample_window.load_stored_decisions()
    assert [decision.verdict for decision in stored if not decision.is_bulk] == ["unsure"]
    assert {decision.reasons for decision in stored if decision.is_bulk} == {
        (DEFAULT_SEND_BACK_REASONS[3].name,)
    }
    empty_state = sample_window.empty_state_panel
    assert empty_state.isVisible()
    assert get_normalized_text(empty_state.detail_label) == "0 approved · 63 sent back · 1 unsure"
    assert not sample_window.get_action("Approve").isEnabled()
    sample_window.press_keys("Ctrl+Z")
    assert (
        len(sample_window.load_stored_decisions()),
        sample_window.state.current_application.rank,
    ) == (1, 2)


def test_empty_state_offers_unsure_filter(two_application_window):
    two_application_window.press_keys("U", "A")
    two_application_window.empty_state_panel.buttons[1].click()
    two_application_window.wait_until_idle()
    assert (
        two_application_window.state.current_application.id,
        two_application_window.queue_model.rowCount(),
    ) == ("p1", 1)
    two_application_window.press_keys("A")
    assert (
        get_visible_text(two_application_window.empty_state_panel.title_label)
        == "Every application is reviewed"
    )


def test_history_dialog_edits_decisions(two_application_window):
    two_application_window.press_keys("A", "A", "H")
    two_application_window.wait_until(two_application_window.get_dialog().table.topLevelItemCount)
    two_application_window.press_keys("Down", "R", "5", "Return", "N")
    two_application_window.type_text("Second look")
    two_application_window.press_keys("Return", "Up", "X")
    (decision,) = two_application_window.load_stored_decisions()
    assert (decision.source_id, decision.reasons, decision.note) == (
        "p1",
        (DEFAULT_SEND_BACK_REASONS[4].name,),
        "Second look",
    )
    two_application_window.press_keys("Down", "G")
    assert two_application_window.decision_bar.note_edit.text() == "Second look"
    assert get_visible_text(
        two_application_window.window.review_status_bar.progress_label
    ).startswith("1 of 2")


@pytest.mark.slow
def test_reopened_batch_resumes_at_saved_row(sample_window):
    sample_window.press_keys("A", "End", "K")
    current_id = sample_window.state.current_application.id
    sample_window.restart_window(sample_window.state.session.scored_batch.loaded_batch.path)
    table = sample_window.queue_table
    assert sample_window.state.current_application.id == current_id
    assert table.viewport().rect().intersects(table.visualRect(table.currentIndex()))
    sample_window.press_keys("Ctrl+Z")
    assert (
        sample_window.state.current_application.rank,
        sample_window.load_stored_decisions(),
    ) == (1, [])


@pytest.mark.slow
@pytest.mark.parametrize("should_resume", [True, False])
def test_newer_file_prompts_to_resume_and_shows_diff(
    two_application_window, two_application_file, should_resume
):
    two_application_window.open_blank_send_back()
    two_application_window.press_keys("4", "Return", "A")
    newer_path = two_application_file.with_name("newer.csv")
    newer_path.write_bytes(two_application_file.read_bytes().replace(b"pond water", b"river mud"))
    two_application_window.window.batch_controller.open_files(
        BatchFiles(path=newer_path, resources_path=two_application_file.with_name("resources.csv"))
    )
    two_application_window.wait_until_idle()
    click_dialog_button(
        two_application_window,
        "Yes, resume its decisions" if should_resume else "No, it is a new batch",
    )
    assert get_visible_text(
        two_application_window.window.review_status_bar.progress_label
    ).startswith(f"{should_resume:d} of 2")
    if should_resume:
        assert (
            "Changed since it was sent back by Sam" in two_application_window.get_application_text()
        )
        assert DEFAULT_SEND_BACK_REASONS[3].name in two_application_window.get_application_text()
        two_application_window.press_keys("D")
        assert (
            "pond water  river mud"
            in two_application_window.get_dialog().findChild(QPlainTextEdit).toPlainText()
        )


def test_damaged_store_allows_reading_and_export(driver, two_application_file, triage_home):
    (triage_home / "reviews.sqlite").write_text("not a database, but long enough to be judged")
    driver.open_batch(two_application_file)
    assert "is damaged" in get_visible_text(driver.window.error_banner.message_label)
    assert not driver.decision_bar.verdict_buttons["approved"].isEnabled()
    driver.press_keys("A", "J", "Ctrl+E", "Return")
    driver.choose_file(two_application_file.with_name("list.csv"))
    assert "Microscopes" in two_application_file.with_name("list.csv").read_text(encoding="utf-8")
