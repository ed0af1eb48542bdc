"""Full garbage collections are rare in the GUI, so reference counting must free a batch."""

import gc
import weakref

import pytest

from triage_app.core import arrow_utils
from triage_app.core.config.preferences import ExportOptions
from triage_model.ensemble.model import Model


@pytest.fixture(autouse=True)
def disabled_gc():
    gc.disable()
    yield
    gc.enable()


def create_weak_references(driver):
    loaded_batch = driver.state.session.scored_batch.loaded_batch
    tables = (loaded_batch.source_table, loaded_batch.batch.applications, loaded_batch.batch.lines)
    return [weakref.ref(table) for table in tables]


@pytest.mark.slow
def test_closed_batch_is_freed(two_application_window, tmp_path):
    references = create_weak_references(two_application_window)
    two_application_window.wait_for_flags()
    two_application_window.search_queue("microscopes")
    two_application_window.press_keys("Esc", "N")
    two_application_window.type_text("a note")
    two_application_window.press_keys("Return", "R", "2", "Return", "A", "Ctrl+Z")
    for dialog in ("History", "Dashboard", "Export", "Every exact value", "What was read"):
        two_application_window.trigger_action(dialog)
        two_application_window.wait_until(two_application_window.get_dialog)
        two_application_window.press_keys("Esc")
    two_application_window.window.export_controller.export_rows(
        tmp_path / "list.csv", None, ExportOptions()
    )
    two_application_window.wait_until_idle()
    two_application_window.trigger_action("Close batch")
    two_application_window.wait_until(lambda: all(reference() is None for reference in references))


@pytest.mark.slow
def test_replaced_batch_is_freed_during_checks(two_application_window):
    references = create_weak_references(two_application_window)
    two_application_window.state.reset_analyzer()
    two_application_window.trigger_action("Try the sample")
    two_application_window.wait_until(lambda: all(reference() is None for reference in references))


def test_batch_is_freed_after_cancelled_load(driver, two_application_file, monkeypatch):
    references, predict_probability = [], Model.predict_probability

    def cancel_and_predict(model, batch, progress):
        references.append(weakref.ref(batch))
        progress.cancel()
        return predict_probability(model, batch, progress)

    monkeypatch.setattr(Model, "predict_probability", cancel_and_predict)
    driver.open_batch(two_application_file)
    driver.wait_until(lambda: references[0]() is None)


def test_memory_is_released_after_batch_is_freed(two_application_window, monkeypatch):
    references, alive = create_weak_references(two_application_window), []
    monkeypatch.setattr(
        arrow_utils, "release_unused_memory", lambda: alive.append(references[0]() is not None)
    )
    two_application_window.wait_for_flags()
    two_application_window.trigger_action("Close batch")
    two_application_window.wait_until(lambda: alive)
    assert alive == [False]
