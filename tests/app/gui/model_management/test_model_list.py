from threading import Event

import pytest
from PySide6.QtCore import Qt

from tests.support.window_driver import get_visible_text
from triage_app.core.config.preferences import BatchFiles
from triage_app.core.model_registry import ModelRegistry
from triage_app.core.rolling import loading
from triage_app.core.scoring import batch_scoring
from triage_app.gui.model_management import rescore_controller
from triage_app.gui.model_management.model_list import LIST_MODELS_TASK
from triage_app.gui.model_management.registry_writer import MODEL_WRITE_QUEUE
from triage_model.errors import TriageError


@pytest.fixture
def registered_model(trained_model):
    return ModelRegistry().add_model(trained_model, "<b>Spring</b> & co")


def open_model_list(driver, name):
    driver.trigger_action("Manage")
    list_window = driver.window.model_windows.model_list_window
    select_model(driver, name)
    return list_window


def select_model(driver, name):
    driver.wait_until(
        lambda: not driver.window.scheduler.is_busy(MODEL_WRITE_QUEUE, LIST_MODELS_TASK)
    )
    table = driver.window.model_windows.model_list_window.table
    (item,) = table.findItems(name, Qt.MatchFlag.MatchExactly)
    table.setCurrentItem(item)


def list_model_names():
    return [entry.name for entry in ModelRegistry().list_entries()]


@pytest.mark.slow
def test_activate_and_roll_back_rescore_and_keep_search(sample_window, registered_model):
    sample_window.search_queue("books")
    application = sample_window.state.current_application
    visible_rows = set(sample_window.queue_model.rows)
    list_window = open_model_list(sample_window, registered_model.name)
    sample_window.click_button("Activate", list_window)
    sample_window.wait_for_model(registered_model.name)
    assert (
        sample_window.state.current_application.id,
        set(sample_window.queue_model.rows),
    ) == (application.id, visible_rows)
    assert sample_window.state.current_application.probability != application.probability
    assert "Spring" in get_visible_text(sample_window.window.review_status_bar.model_button)
    sample_window.click_button("Roll back to “Starter”", list_window)
    sample_window.wait_for_model("Starter")
    assert sample_window.state.current_application == application
    assert (
        get_visible_text(sample_window.window.model_message_banner.message_label)
        == "“Starter” is now active."
    )


@pytest.mark.slow
def test_practice_model_warns_on_real_batch(driver, registered_model, two_application_file):
    ModelRegistry().activate_model(registered_model.key)
    driver.open_batch(two_application_file)
    driver.window.rescore_controller.check_active_model()
    driver.wait_until(lambda: "from a practice model" in driver.get_label_text(driver.window))


@pytest.mark.slow
def test_external_activation_rescores_on_window_activation(sample_window, registered_model, qapp):
    sample_window.wait_until(lambda: not sample_window.window.rescore_controller.is_busy)
    ModelRegistry().activate_model(registered_model.key)
    qapp.applicationStateChanged.emit(Qt.ApplicationState.ApplicationActive)
    sample_window.wait_for_model(registered_model.name)
    assert "Spring" in get_visible_text(sample_window.window.review_status_bar.model_button)


@pytest.mark.slow
def test_rename_export_delete_and_import_round_trip(driver, registered_model, tmp_path):
    list_window = open_model_list(driver, registered_model.name)
    driver.click_button("Rename…", list_window)
    driver.activate_top_window()
    driver.press_keys("Ctrl+A")
    driver.type_text("Autumn")
    driver.press_keys("Return")
    select_model(driver, "Autumn")
    driver.click_button("Export…", list_window)
    driver.choose_file(tmp_path / "autumn")
    driver.click_button("Delete…", list_window)
    driver.click_button("Delete")
    select_model(driver, "Starter")
    assert list_model_names() == ["Starter"]

    (tmp_path / "cut.triage").write_bytes((tmp_path / "autumn.triage").read_bytes()[:-99])
    driver.click_button("Import…", list_window)
    driver.choose_file(tmp_path / "cut.triage")
    driver.wait_until(list_window.error_banner.isVisible)
    assert "cut.triage" in get_visible_text(list_window.error_banner.message_label)
    driver.click_button("Import…", list_window)
    driver.choose_file(tmp_path / "autumn.triage")
    select_model(driver, "Autumn")
    assert ModelRegistry().load_active().card.name == "Starter"


def test_activate_deleted_model_shows_error(driver, registered_model):
    list_window = open_model_list(driver, registered_model.name)
    ModelRegistry().delete_model(registered_model.key)
    driver.click_button("Activate", list_window)
    select_model(driver, "Starter")
    assert "no longer in the library" in driver.get_label_text(list_window)
    assert list_window.table.topLevelItemCount() == 1


@pytest.mark.slow
def test_batch_loading_during_activation_is_rescored(
    driver, registered_model, two_application_file, monkeypatch
):
    load_queue = loading.load_queue
    loaded = Event()
    release = Event()

    def load_and_block(*arguments, **options):
        queue = load_queue(*arguments, **options)
        loaded.set()
        release.wait(30)
        return queue

    list_window = open_model_list(driver, registered_model.name)
    monkeypatch.setattr(loading, "load_queue", load_and_block)
    driver.window.batch_controller.open_files(BatchFiles(path=two_application_file))
    driver.wait_until(loaded.is_set)
    driver.click_button("Activate", list_window)
    select_model(driver, registered_model.name)
    release.set()
    driver.wait_until_idle()
    driver.wait_for_model(registered_model.name)


@pytest.mark.slow
def test_cancelled_rescoring_warns_of_stale_scores(
    two_application_window, registered_model, monkeypatch
):
    def wait_for_cancellation(_loaded_batch, _model, progress):
        while not Event().wait(0.01):
            progress.raise_if_cancelled()

    model_windows = two_application_window.window.model_windows
    with monkeypatch.context() as patch:
        patch.setattr(batch_scoring, "score_batch", wait_for_cancellation)
        two_application_window.click_button(
            "Activate", open_model_list(two_application_window, registered_model.name)
        )
        two_application_window.click_button("Cancel", model_windows.rescore_banner)
    assert "still those of “Starter”" in two_application_window.get_label_text(
        two_application_window.window
    )
    two_application_window.click_button("Rescore", model_windows.warning_banner)
    two_application_window.wait_for_model(registered_model.name)


@pytest.mark.slow
@pytest.mark.parametrize("job_name", ["_check_model_fit", "_rescore_batch"])
def test_rescoring_error_is_shown_and_logged(
    two_application_window, registered_model, monkeypatch, job_name
):
    monkeypatch.setattr(
        f"triage_app.gui.model_management.rescore_controller.{job_name}", lambda *_: 1 / 0
    )
    two_application_window.click_button(
        "Activate", open_model_list(two_application_window, registered_model.name)
    )
    message_label = two_application_window.window.model_windows.warning_banner.message_label
    two_application_window.wait_until(
        lambda: "Something unexpected" in get_visible_text(message_label)
    )
    assert "ZeroDivisionError" in (ModelRegistry().directory.parent / "errors.log").read_text()


@pytest.mark.slow
def test_damaged_active_model_is_kept_and_starter_offered(
    driver, registered_model, two_application_file
):
    ModelRegistry().activate_model(registered_model.key)
    (model_path,) = ModelRegistry().directory.glob("*.triage")
    model_path.write_bytes(b"damaged")
    driver.open_batch(two_application_file)
    assert "damaged" in get_visible_text(driver.window.error_banner.message_label)
    driver.click_button("Use the starter", driver.window.error_banner)
    driver.wait_until(driver.state.has_session)
    assert driver.state.scored_batch.model.card.name == "Starter"
    assert model_path.read_bytes() == b"damaged"


@pytest.mark.slow
def test_drift_warning_only_for_unusual_batch(sample_window, tmp_path):
    model_windows = sample_window.window.model_windows
    sample_window.wait_until(lambda: not sample_window.window.rescore_controller.is_busy)
    assert not model_windows.warning_banner.isVisible()
    titles = sample_window.state.scored_batch.loaded_batch.source_table[["id", "project_title"]]
    titles.to_csv(tmp_path / "titles.csv", index=False)
    sample_window.open_batch(tmp_path / "titles.csv")
    sample_window.wait_until(model_windows.warning_banner.isVisible)
    assert "lack the essay" in get_visible_text(model_windows.warning_banner.message_label)


@pytest.mark.slow
@pytest.mark.parametrize("job_name", ["_check_model_fit", "_rescore_batch"])
def test_rescoring_failure_shows_one_banner(sample_window, registered_model, monkeypatch, job_name):
    def raise_error(*_):
        raise TriageError("The job failed.")

    monkeypatch.setattr(rescore_controller, job_name, raise_error)
    ModelRegistry().activate_model(registered_model.key)
    sample_window.window.rescore_controller.check_active_model()
    sample_window.wait_until(
        lambda: "The job failed." in sample_window.get_label_text(sample_window.window)
    )
    assert sample_window.get_label_text(sample_window.window).count("The job failed.") == 1
    assert not sample_window.window.error_banner.isVisible()
