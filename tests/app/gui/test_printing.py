from dataclasses import replace
from unittest import mock

import numpy as np
import pytest
from PySide6.QtGui import QDesktopServices

from tests.support.loaded_batches import make_loaded_batch
from triage_app.core.config.preferences import Preferences
from triage_app.core.review import ReviewService
from triage_app.core.review.session import ReviewSession
from triage_app.core.scoring.batch_scoring import ScoredBatch
from triage_app.core.storage import ReviewStore
from triage_app.core.verdicts import Verdict
from triage_app.gui.printing import controller
from triage_app.gui.printing.application_pages import write_pdf
from triage_app.gui.printing.items import capture_print_items
from triage_app.gui.printing.page_writer import PageWriter
from triage_model.data.batch import Batch
from triage_model.data.schema import FormSchema, TextField, TextRole
from triage_model.progress import NULL_PROGRESS, JobCancelledError


@pytest.fixture
def open_session(qapp):
    def open_blind_session(loaded_batch):
        model = mock.Mock(**{"is_provisional.return_value": False})
        scored_batch = ScoredBatch(loaded_batch, model, np.array([0.83, 0.41]), np.array([1, 2]))
        review = ReviewService(store, loaded_batch, "Sam")
        return ReviewSession(
            scored_batch, Preferences(reviewer="Sam", blind_mode=True), store, review
        )

    with ReviewStore() as store:
        yield open_blind_session


def list_printed_paragraphs(session, rows, path):
    with mock.patch.object(
        PageWriter, "write_row", autospec=True, side_effect=PageWriter.write_row
    ) as spy:
        write_pdf(path, session, capture_print_items(session, rows), NULL_PROGRESS)
    return [
        " | ".join([text, *cells]) for _, text, cells, _ in (call.args for call in spy.mock_calls)
    ]


def count_pages(path):
    return path.read_bytes().count(b"/Type /Page\n")


def test_pdf_has_cart_and_decision_but_no_hidden_score(open_session, tmp_path):
    session = open_session(make_loaded_batch(2, [(0, "<b>Globe</b>", 2, 9.5)]))
    session.review_service.record_decision(0, Verdict.SENT_BACK, ["Vague"], "Ask why")
    paragraphs = list_printed_paragraphs(session, [0, 1], tmp_path / "out.pdf")
    assert {"<b>Globe</b> | 2 | $9.50 | $19.00", "Reasons: Vague", "Note: Ask why"} < {*paragraphs}
    assert [text for text in paragraphs if "%" in text] == ["Chance of approval: 83%, rank 1 of 2"]
    assert [session.exposures.is_exposed(row) for row in (0, 1)] == [True, False]
    assert count_pages(tmp_path / "out.pdf") == 2


def test_pdf_has_every_answer_of_any_form_in_full(open_session, tmp_path):
    answers = {"text_aim": "word " * 2000 + "x" * 9000, "text_team": ""}
    loaded_batch = make_loaded_batch(2, **answers)
    schema = FormSchema(
        (
            TextField("text_aim", "Your aim?", TextRole.REQUEST),
            TextField("text_team", "Your team?", TextRole.BACKGROUND),
        )
    )
    batch = Batch.from_frames(loaded_batch.source_table, schema=schema)
    paragraphs = list_printed_paragraphs(
        open_session(replace(loaded_batch, batch=batch)), [0], tmp_path / "out.pdf"
    )
    start, end = paragraphs.index("Your aim?"), paragraphs.index("Your team?")
    assert "".join(paragraphs[start + 1 : end]) == answers["text_aim"]
    assert paragraphs[end + 1] == "No answer"
    assert count_pages(tmp_path / "out.pdf") > 2


def test_cancelled_pdf_keeps_existing_file(open_session, tmp_path):
    session, path = open_session(make_loaded_batch(2)), tmp_path / "out.pdf"
    path.write_text("earlier")
    progress = mock.Mock(**{"raise_if_cancelled.side_effect": [None, JobCancelledError()]})
    with pytest.raises(JobCancelledError):
        write_pdf(path, session, capture_print_items(session, [0, 1]), progress)
    assert path.read_text() == "earlier"


def test_selection_is_saved_and_offered_for_opening(two_application_window, tmp_path):
    driver, path = two_application_window, tmp_path / "two #1.pdf"
    driver.press_keys("Ctrl+A")
    with mock.patch.object(controller, "MAX_PRINTED_COUNT", 1):
        driver.trigger_action("Save as PDF")
    assert "Select fewer" in driver.get_label_text(driver.window.error_banner)
    driver.trigger_action("Save as PDF")
    driver.choose_file(path)
    assert count_pages(path) == 2
    with mock.patch.object(QDesktopServices, "openUrl") as open_url:
        for text in ("Open the file", "Open its directory"):
            driver.click_button(text, driver.window.message_banner)
    opened_paths = [call.args[0].toLocalFile() for call in open_url.call_args_list]
    assert opened_paths == [path.as_posix(), tmp_path.as_posix()]


def test_current_application_is_printed_to_chosen_printer(two_application_window, tmp_path):
    driver, path = two_application_window, tmp_path / "printer.pdf"
    driver.press_keys("Ctrl+P")
    dialog = driver.get_dialog()
    dialog.printer().setOutputFileName(str(path))
    dialog.done(dialog.DialogCode.Accepted)
    driver.wait_until_idle()
    assert count_pages(path) == 1
