"""The main window, which constructs the state, controllers and views, and connects them."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QByteArray, QSize, Qt
from PySide6.QtGui import (
    QCloseEvent,
    QDragEnterEvent,
    QDragLeaveEvent,
    QDropEvent,
    QIcon,
    QShowEvent,
)
from PySide6.QtWidgets import QApplication, QMainWindow, QStackedWidget

from triage_app.core.after_commit import AfterCommitError
from triage_app.core.config.preferences import Preferences
from triage_app.core.verdicts import ReviewStatus
from triage_app.gui.actions.registry import ActionRegistry
from triage_app.gui.actions.spec import FILE_MENU, HELP_MENU, ActionId, ActionSpec
from triage_app.gui.controllers.added_file_controller import AddedFileController
from triage_app.gui.controllers.batch_checks import BatchCheckRunner
from triage_app.gui.controllers.batch_controller import BatchController
from triage_app.gui.controllers.decision_controller import DecisionController
from triage_app.gui.controllers.decision_writer import DecisionWriter
from triage_app.gui.controllers.dialog_controller import DialogController
from triage_app.gui.controllers.erasure_controller import ErasureController
from triage_app.gui.controllers.explanation_loader import ExplanationLoader
from triage_app.gui.controllers.export_controller import ExportController
from triage_app.gui.controllers.exposure_writer import ExposureWriter
from triage_app.gui.controllers.job_runner import JobRunner
from triage_app.gui.controllers.mapping_controller import ColumnMappingController
from triage_app.gui.controllers.note_autosave import NoteAutosaver
from triage_app.gui.controllers.policy_controller import PolicyController
from triage_app.gui.controllers.preferences_controller import PreferencesController
from triage_app.gui.controllers.reason_prefetcher import ReasonPrefetcher
from triage_app.gui.controllers.shutdown import ShutdownCoordinator
from triage_app.gui.controllers.similar_case_loader import SimilarCaseLoader
from triage_app.gui.controllers.store_provider import StoreProvider
from triage_app.gui.dialog_prompter import DialogPrompter
from triage_app.gui.dialogs.file_dialogs import parse_dropped_files
from triage_app.gui.dialogs.info_dialogs import show_shortcuts
from triage_app.gui.dialogs.mapping import prompt_column_mapping
from triage_app.gui.dialogs.missing_file import prompt_missing_file
from triage_app.gui.error_reporting import ErrorBanner
from triage_app.gui.fast_track.controller import FastTrackController
from triage_app.gui.fast_track.dialog import open_fast_track_dialog
from triage_app.gui.lazy_modules import late_carts
from triage_app.gui.model_management.controller import ModelManagementController
from triage_app.gui.model_management.registry_writer import ModelRegistryWriter
from triage_app.gui.model_management.rescore_controller import RescoreController
from triage_app.gui.model_management.windows import ModelWindows
from triage_app.gui.printing.controller import PrintController
from triage_app.gui.printing.dialog_prompter import PrintDialogPrompter
from triage_app.gui.queue.panel import QueuePanel
from triage_app.gui.review.review_page import ReviewPage
from triage_app.gui.review.status_bar import ReviewStatusBar
from triage_app.gui.review_state import ReviewState
from triage_app.gui.tasks.scheduler import Callback, Task, TaskScheduler
from triage_app.gui.team.controller import TeamController
from triage_app.gui.team.dialog_prompter import TeamDialogPrompter
from triage_app.gui.team.status_widgets import TeamStatusWidgets
from triage_app.gui.toolbar import BatchNoticeBanner, MainToolBar, get_batch_name
from triage_app.gui.welcome_page import WelcomePage
from triage_app.gui.widgets.banners import Banner, BannerArea
from triage_app.gui.widgets.factories import Stretch, make_column, make_frame
from triage_app.gui.widgets.file_offer import offer_to_open_file
from triage_app.gui.widgets.layout_flush import LayoutFlushFilter
from triage_app.gui.widgets.progress import ProgressBanner
from triage_app.gui.widgets.theme import apply_theme, init_application_style
from triage_model.errors import TriageError
from triage_resources import ICON_PATH

if TYPE_CHECKING:
    from triage_app.core.review.session import ReviewSession

DEFAULT_WINDOW_SIZE = QSize(1440, 900)


class MainWindow(QMainWindow):
    def __init__(self, preferences: Preferences) -> None:
        init_application_style()
        super().__init__()
        self.setAcceptDrops(True)
        self.setWindowIcon(QIcon(str(ICON_PATH)))
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.NoContextMenu)  # it could hide the toolbar
        self.preferences = preferences
        self._apply_theme()
        self.state = ReviewState(preferences, self)
        self.scheduler = TaskScheduler(self)
        self.error_banner = ErrorBanner()
        self.message_banner = Banner("notice")
        # Separate, so that "is now active" never masks a warning that rescoring failed.
        self.model_message_banner = Banner("notice")
        self.progress_banner = ProgressBanner()
        self.queue_panel = QueuePanel(self.state, self.scheduler, preferences)
        self.review_page = ReviewPage(self.state, self.queue_panel, preferences)
        self._create_controllers()
        self.action_registry = ActionRegistry(self, self._build_action_specs())
        self._create_layout()
        self.installEventFilter(LayoutFlushFilter(self))
        self._connect_signals()
        self._start_loaders()
        self.state.set_session(None)
        if not self.restoreGeometry(QByteArray.fromBase64(preferences.window_geometry.encode())):
            self.resize(DEFAULT_WINDOW_SIZE.boundedTo(self.screen().availableSize()))
            if self.size() != DEFAULT_WINDOW_SIZE:
                self.setWindowState(Qt.WindowState.WindowMaximized)

    def _create_controllers(self) -> None:
        state = self.state
        scheduler = self.scheduler
        preferences = self.preferences
        queue = self.queue_panel
        prompter = DialogPrompter(self, state, scheduler, preferences, self.review_page.dock_dialog)
        self._stores = StoreProvider()
        self._shutdown = ShutdownCoordinator(self)
        self.job_runner = JobRunner(scheduler)
        self.decision_writer = writer = DecisionWriter(state, scheduler, prompter, preferences)
        self._note_autosaver = NoteAutosaver(state, writer)
        self.batch_controller = BatchController(
            state,
            scheduler,
            prompter,
            self.job_runner,
            ColumnMappingController(
                scheduler, partial(prompt_column_mapping, self), self.error_banner
            ),
            partial(prompt_missing_file, self),
            self._stores,
            self._shutdown,
            preferences,
        )
        self.added_file_controller = AddedFileController(
            state, prompter, self.job_runner, self.batch_controller, writer, preferences
        )
        self.decision_controller = DecisionController(
            state, prompter, queue, writer, self._note_autosaver
        )
        self.dialog_controller = DialogController(state, scheduler, prompter, queue, writer)
        self.export_controller = ExportController(
            state, scheduler, prompter, queue, self.job_runner, self._stores, writer
        )
        self.print_controller = PrintController(
            state,
            PrintDialogPrompter(self),
            queue,
            self.job_runner,
            writer,
            self.error_banner.report_error,
        )
        self.preferences_controller = PreferencesController(
            state, scheduler, prompter, writer, preferences
        )
        self._policy_controller = PolicyController(state, scheduler, prompter, writer)
        self._erasure_controller = ErasureController(state, scheduler, prompter, writer)
        self.registry_writer = ModelRegistryWriter(self, scheduler)
        self.rescore_controller = RescoreController(state, scheduler, writer)
        self.model_windows = ModelWindows(
            self, scheduler, self.registry_writer, self.rescore_controller, state, preferences
        )
        self._fast_track_controller = FastTrackController(state, scheduler, writer)
        self.model_controller = ModelManagementController(scheduler, self.model_windows)
        self.team_widgets = TeamStatusWidgets(self)
        self.team_prompter = TeamDialogPrompter(self, scheduler, writer, preferences)
        self.team_controller = TeamController(
            state,
            scheduler,
            queue,
            self.job_runner,
            self.batch_controller,
            writer,
            self._shutdown,
            self.team_prompter,
            self.team_widgets,
            self.error_banner,
            preferences,
        )
        self._shutdown.add_quit_guard(self.job_runner)
        self._shutdown.add_batch_guard(writer)
        self._shutdown.add_quit_guard(self.model_controller)
        self._shutdown.add_quit_guard(self.team_controller)

    def _build_action_specs(self) -> list[ActionSpec]:
        providers = (
            self.queue_panel,
            self.review_page,
            self.batch_controller,
            self.added_file_controller,
            self.decision_controller,
            self.dialog_controller,
            self.export_controller,
            self.print_controller,
            self.preferences_controller,
            self._policy_controller,
            self._fast_track_controller,
            self._erasure_controller,
            self.model_controller,
            self.team_controller,
        )
        return [
            *(spec for provider in providers for spec in provider.build_action_specs()),
            ActionSpec(ActionId.QUIT, FILE_MENU, "&Quit", self.close, ("Ctrl+Q",)),
            ActionSpec(
                ActionId.SHOW_SHORTCUTS,
                HELP_MENU,
                "&Keys",
                lambda: show_shortcuts(self, self.action_registry.specs),
                ("?", "F1"),
            ),
        ]

    def _create_layout(self) -> None:
        actions = self.action_registry
        team_widgets = self.team_widgets
        self.review_page.bind_actions(actions)
        self.welcome_page = WelcomePage(
            actions.create_button(ActionId.OPEN_BATCH, "Open a file…", "primary"),
            actions.create_button(ActionId.OPEN_SAMPLE, "Try the sample"),
            team_widgets.team_queue_card,
        )
        team_widgets.privacy_notice_changed.connect(self.welcome_page.privacy_label.setText)
        self.notice_banner = BatchNoticeBanner(self.state, actions)
        self.review_status_bar = ReviewStatusBar(
            self.state, self.decision_writer, actions, team_widgets.connection_button
        )
        self._pages = QStackedWidget()
        self._pages.addWidget(self.welcome_page)
        self._pages.addWidget(self.review_page)
        # The tab order is the order in which the widgets are added to the window.
        self.addToolBar(MainToolBar(self.state, actions, self.queue_panel.toolbar_controls))
        banners_by_priority = (
            self.error_banner,
            self.progress_banner,
            *team_widgets.alert_banners,
            self.model_windows.rescore_banner,
            team_widgets.notice_banner,
            self.message_banner,
            self.model_windows.training_banner,
            self.model_windows.warning_banner,
            self.model_message_banner,
            self.model_windows.training_progress_banner,
            self.notice_banner,
        )
        layout = make_column(BannerArea(banners_by_priority), Stretch(self._pages), spacing=0)
        self.setCentralWidget(make_frame("bare", layout))
        self.setStatusBar(self.review_status_bar)

    def _connect_signals(self) -> None:
        actions = self.action_registry
        for signal in (
            self.state.status_changed,
            self.job_runner.busy_changed,
            self.team_controller.state_changed,
        ):
            signal.connect(actions.refresh_actions)
        for signal in (
            self.job_runner.write_finished,
            self.added_file_controller.message_posted,
            self._erasure_controller.message_posted,
            self._fast_track_controller.message_posted,
            self.team_controller.message_posted,
            self.team_controller.notice_posted,
        ):
            signal.connect(self.message_banner.show_message)
        self.model_windows.message_posted.connect(self.model_message_banner.show_message)
        self.state.session_changed.connect(self._on_session_changed)
        self.state.decisions_changed.connect(
            lambda event: self.error_banner.hide() if event.message else None
        )
        self.scheduler.unhandled_failure.connect(self.error_banner.report_error)
        self.job_runner.file_written.connect(partial(offer_to_open_file, self.message_banner))
        self.job_runner.job_started.connect(self._on_job_started)
        self.job_runner.quit_deferred.connect(
            lambda: self.progress_banner.title_label.setText(
                "Triage will close when the file is written"
            )
        )
        self.registry_writer.registry_changed.connect(self.rescore_controller.check_active_model)
        self._fast_track_controller.dialog_requested.connect(
            partial(open_fast_track_dialog, self, self._fast_track_controller)
        )
        self._fast_track_controller.round_started.connect(
            lambda: self.queue_panel.set_sort_order(self.preferences.sort_order)
        )
        self._shutdown.quit_requested.connect(self.close)
        self.batch_controller.load_failed.connect(
            partial(self.registry_writer.report_error, self.error_banner)
        )
        self.batch_controller.mapping_required.connect(
            lambda error, prompt: self.error_banner.report_error(error, "Match the columns", prompt)
        )
        self.decision_writer.write_failed.connect(self._on_write_failed)
        self._note_autosaver.note_saved.connect(self.review_status_bar.show_operation)
        self._note_autosaver.note_saved.connect(self.error_banner.hide)
        self.preferences_controller.theme_changed.connect(self._apply_theme)
        self.welcome_page.open_requested.connect(self.batch_controller.open_files)
        self.review_page.action_requested.connect(lambda action_id: actions[action_id].trigger())
        self.review_page.comparison_requested.connect(self.dialog_controller.show_similar_case)
        self.review_page.note_edited.connect(self._note_autosaver.set_draft)
        self.review_page.note_save_requested.connect(self._note_autosaver.save_drafts)
        actions[ActionId.FOCUS_QUEUE].triggered.connect(self._dismiss_displayed_message)
        QApplication.styleHints().colorSchemeChanged.connect(self._apply_theme)
        if isinstance(application := QApplication.instance(), QApplication):
            application.applicationStateChanged.connect(self._on_application_state_changed)

    def _start_loaders(self) -> None:
        """Create the background workers that follow the state, which is also their Qt parent."""
        ExposureWriter(self.state, self.scheduler)
        self.reason_prefetcher = ReasonPrefetcher(self.state, self.scheduler)
        check_runner = BatchCheckRunner(self.state, self.scheduler)
        check_runner.mean_key_counts_loaded.connect(self.review_page.show_mean_key_counts)
        explanation_loader = ExplanationLoader(self.state, self.scheduler)
        explanation_loader.analysis_failed.connect(self.error_banner.report_error)
        explanation_loader.analysis_failed.connect(check_runner.schedule_checks)
        similar_case_loader = SimilarCaseLoader(self.state, self.scheduler)
        similar_case_loader.cases_loaded.connect(self.review_page.show_similar_cases)

    def showEvent(self, event: QShowEvent) -> None:
        self.windowHandle().installEventFilter(self.action_registry.auto_repeat_filter)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        can_open = self.action_registry[ActionId.OPEN_BATCH].isEnabled()
        if can_open and parse_dropped_files(event.mimeData()):
            event.acceptProposedAction()
            self.welcome_page.highlight_drop_target(True)

    def dragLeaveEvent(self, event: QDragLeaveEvent) -> None:
        self.welcome_page.highlight_drop_target(False)

    def dropEvent(self, event: QDropEvent) -> None:
        self.welcome_page.highlight_drop_target(False)
        if files := parse_dropped_files(event.mimeData()):
            self.batch_controller.open_files(files)

    def closeEvent(self, event: QCloseEvent) -> None:
        if self._shutdown.try_defer_quit():
            event.ignore()
            return
        self.preferences.window_geometry = self.saveGeometry().toBase64().toStdString()
        self.preferences_controller.save_preferences()
        self.hide()  # cancelled jobs may take a moment to return
        self.model_windows.hide_windows()
        self.rescore_controller.cancel_tasks()
        # The session's last writes must complete before the team's replica store closes.
        self.state.session_about_to_change.emit()
        self.scheduler.stop_all_tasks()
        self.team_controller.shut_down()
        self.scheduler.shut_down()
        self.state.set_session(None)
        self._stores.close_stores()

    def _on_session_changed(self, session: ReviewSession | None) -> None:
        self.error_banner.hide()
        self.message_banner.hide()
        self.model_message_banner.hide()
        if session is None:
            self.setWindowTitle("Triage")
            self.welcome_page.show_recent_batches(self.preferences.recent_batches)
            self._pages.setCurrentWidget(self.welcome_page)
            self.welcome_page.open_button.setFocus()
            return
        self.setWindowTitle(f"{get_batch_name(session.scored_batch)} \N{EN DASH} Triage")
        self._pages.setCurrentWidget(self.review_page)
        self.queue_panel.focus_table()
        if session.read_only_reason:
            self.error_banner.show_message(
                f"{session.read_only_reason} You can read and export, but not decide."
            )
        if session.late_cart_rows:
            self.message_banner.show_message(
                late_carts.describe_late_carts(session.late_cart_rows),
                "Show them",
                partial(self.queue_panel.filter_by_status, ReviewStatus.CHANGED),
            )

    def _dismiss_displayed_message(self) -> None:
        for banner in (self.model_message_banner, self.message_banner):
            if banner.isVisible():
                banner.hide()

    def _on_write_failed(self, error: Exception, retry: Callback | None) -> None:
        if isinstance(error, AfterCommitError):
            self.error_banner.show_message(
                str(error), "Reload", self.decision_writer.load_external_changes
            )
        elif isinstance(error, TriageError):
            self.error_banner.show_message(f"That was not saved. {error}", "Try again", retry)
        else:
            self.error_banner.report_error(error)

    def _on_job_started(self, title: str, task: Task) -> None:
        self.error_banner.hide()
        self.message_banner.hide()
        self.progress_banner.track_task(title, task)

    def _on_application_state_changed(self, application_state: Qt.ApplicationState) -> None:
        if application_state == Qt.ApplicationState.ApplicationActive:
            self.decision_writer.load_external_changes()

    def _apply_theme(self) -> None:
        apply_theme(self, self.preferences.theme)
