"""Drives a real main window with keys, menus and dialogs."""

import inspect
import time

from PySide6.QtCore import QEvent
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QApplication, QDialog, QLabel, QLineEdit, QPushButton, QSpinBox

from tests.support.accessibility import find_accessibility_violations
from triage_app.core.config.preferences import BatchFiles, Preferences
from triage_app.core.storage import ReviewStore
from triage_app.gui.controllers.decision_writer import WRITE_QUEUE
from triage_app.gui.controllers.dialog_controller import DIALOG_DATA_KEY
from triage_app.gui.controllers.job_runner import FOREGROUND_KEY
from triage_app.gui.controllers.mapping_controller import PREVIEW_KEY
from triage_app.gui.controllers.policy_controller import POLICY_KEY
from triage_app.gui.dialogs.base import BaseDialog
from triage_app.gui.main_window import MainWindow
from triage_app.gui.model_management.retrain_wizard import TRAINING_TASK
from triage_app.gui.queue.filter_bar import FilterBar
from triage_app.gui.queue.table_view import QueueTableView
from triage_app.gui.review.application_pane import ApplicationPane
from triage_app.gui.review.decision_bar import DecisionBar
from triage_app.gui.review.empty_state import EmptyStatePanel
from triage_app.gui.review.prediction_panel import PredictionPanel
from triage_app.gui.widgets.theme import get_theme_colours

TIMEOUT_SECONDS = 120  # a real retraining runs at low priority, beside other tests
USER_REQUEST_KEYS = (FOREGROUND_KEY, WRITE_QUEUE, DIALOG_DATA_KEY, POLICY_KEY, PREVIEW_KEY)
# Each dialog that a test opens is checked for accessibility, once per theme.
_checked_dialogs = set()


def get_visible_text(label):
    """Return the label's text, or "" while the label is hidden."""
    return label.text() if label.isVisible() else ""


def _describe_condition(condition):
    try:
        return inspect.getsource(condition).strip()
    except (OSError, TypeError):  # a built-in or a partial
        return repr(condition)


class WindowDriver:
    def __init__(self, qtbot):
        self.qtbot = qtbot
        self.start_window()

    def start_window(self):
        self.window = window = MainWindow(Preferences.load_from_disk())
        self.state = window.state
        self.decision_writer = window.decision_writer
        self.review_page = window.review_page
        self.queue = window.queue_panel
        self.queue_table = window.findChild(QueueTableView)
        self.queue_model = self.queue_table.model()
        self.filter_bar = window.findChild(FilterBar)
        self.application_pane = window.findChild(ApplicationPane)
        self.application_view = self.application_pane.essay_view
        self.cart_view = self.application_pane.cart_view
        self.decision_bar = window.findChild(DecisionBar)
        self.empty_state_panel = window.findChild(EmptyStatePanel)
        self.prediction_panel = window.findChild(PredictionPanel)
        self.qtbot.addWidget(window, before_close_func=self.discard_unsaved_work)
        window.showNormal()
        window.resize(1366, 740)
        self.activate_top_window()

    def discard_unsaved_work(self, window):
        """Remove everything that would make the window prompt on closing."""
        self.wait_until(
            lambda: not (window.decision_writer.is_busy or window.registry_writer.is_busy)
        )
        if window.model_controller.has_unsaved_work:
            window.scheduler.cancel_task(TRAINING_TASK)
            window.model_windows.retrain_wizard.candidate = None
        for dialog in window.findChildren(QDialog):
            dialog.reject()
        if window.state.session:
            window.state.session.discard_draft_notes()
        window.team_controller.shut_down()

    def restart_window(self, path):
        assert self.window.close()
        self.start_window()
        self.open_batch(path)

    def activate_top_window(self):
        """Focus the top modal dialog, or else the main window, as a window manager would."""
        top_window = QApplication.activeModalWidget() or self.window
        top_window.activateWindow()
        self.wait_until(lambda: QApplication.activeWindow() is top_window)
        key = (top_window.windowTitle(), get_theme_colours())
        if isinstance(top_window, BaseDialog) and key not in _checked_dialogs:
            _checked_dialogs.add(key)
            assert find_accessibility_violations(top_window) == []

    def wait_until(self, condition):
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not condition():
            if time.monotonic() > deadline:
                raise TimeoutError(
                    f"Still false after {TIMEOUT_SECONDS} s: {_describe_condition(condition)}"
                )
            time.sleep(0.002)  # Qt's own wait would hold the GIL and starve the workers
            QApplication.processEvents()
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)

    def wait_until_idle(self):
        scheduler = self.window.scheduler
        self.wait_until(
            lambda: not scheduler.is_busy(*USER_REQUEST_KEYS) and self.queue.is_up_to_date
        )
        self.wait_until(lambda: not self.state.current_application or self.state.analysis)
        if self.window.isVisible():
            self.activate_top_window()

    def wait_for_flags(self):
        self.wait_until(lambda: self.filter_bar.flag_menu.counts is not None)

    def wait_for_model(self, name):
        """Wait until the open batch is listed and explained by the model called `name`."""
        self.wait_until(lambda: self.state.scored_batch.model.card.name == name)
        self.wait_until_idle()

    def open_batch(self, path):
        self.window.batch_controller.open_files(BatchFiles(path=path))
        self.wait_until_idle()

    def get_action(self, label):
        """Return the menu item with this label, without its mnemonic and ellipsis."""
        (action,) = (
            action
            for action in self.window.children()
            if isinstance(action, QAction)
            and action.text().partition("\t")[0].replace("&", "").removesuffix("…") == label
        )
        return action

    def trigger_action(self, label):
        self.get_action(label).trigger()
        self.wait_until_idle()

    def press_keys(self, *keys):
        for key in keys:
            self.qtbot.keySequence(QApplication.focusWidget(), key)
            self.wait_until_idle()

    def open_blank_send_back(self):
        """Open Send back, and clear the reasons that the findings preselected."""
        self.press_keys("R")
        for checkbox in self.get_dialog().reason_checkboxes.values():
            checkbox.setChecked(False)

    def type_text(self, text):
        self.qtbot.keyClicks(QApplication.focusWidget(), text)

    def choose_file(self, path):
        dialog = self.get_dialog()
        dialog.findChild(QLineEdit, "fileNameEdit").setText(str(path))
        dialog.accept()
        self.wait_until_idle()

    def select_title(self, title):
        """Select the first application with this title."""
        titles = self.state.scored_batch.batch.applications["title"].tolist()
        self.queue.select_row(titles.index(title))
        self.wait_until_idle()

    def choose_menu_entry(self, menu, prefix):
        menu.aboutToShow.emit()
        next(action for action in menu.actions() if action.text().startswith(prefix)).trigger()
        self.wait_until_idle()

    def set_preferences(self, **values):
        self.trigger_action("Preferences")
        for spin_box in self.get_dialog().findChildren(QSpinBox):
            name = spin_box.accessibleName().lower().replace(" ", "_")
            spin_box.setValue(values.pop(name, spin_box.value()))
        assert not values
        self.press_keys("Return")

    def load_stored_decisions(self):
        """Return the current decisions on disk, newest first."""
        with ReviewStore(self.state.require_review_service().store.path) as store:
            return store.get_history_page()

    def get_application_text(self):
        views = (self.application_view, self.cart_view)
        return "\n".join(view.toPlainText() for view in views if view.isVisible())

    def search_queue(self, text):
        self.press_keys("/")
        self.type_text(text)
        self.wait_until_idle()

    def get_dialog(self):
        return QApplication.activeModalWidget()

    def get_label_text(self, parent=None):
        """Return the text of the visible labels in `parent`, by default the modal dialog."""
        labels = (parent or self.get_dialog()).findChildren(QLabel)
        return "\n".join(label.text() for label in labels if label.isVisible())

    def click_button(self, text, parent=None):
        """Click a button in `parent`, by default the modal dialog, as soon as it is enabled."""

        def find_buttons():
            container = parent or self.get_dialog()
            return [
                button
                for button in (container.findChildren(QPushButton) if container else ())
                if button.text() == text and button.isVisible() and button.isEnabled()
            ]

        try:
            self.wait_until(find_buttons)
        except TimeoutError:
            raise TimeoutError(f"No enabled button {text!r} after {TIMEOUT_SECONDS} s") from None
        find_buttons()[0].click()

    def get_highlighted_text(self, colour="mark"):
        expected_colour = getattr(get_theme_colours(), colour)
        return sorted(
            selection.cursor.selectedText()
            for view in (self.application_view, self.cart_view)
            for selection in view.extraSelections()
            if selection.format.background().color().name() == expected_colour
        )
