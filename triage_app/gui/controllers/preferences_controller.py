"""Edits, applies and saves the user's preferences."""

from contextlib import suppress
from functools import partial

from PySide6.QtCore import QObject, Signal

from triage_app.core.config.preferences import Preferences, Theme
from triage_app.gui.actions.spec import (
    FILE_MENU,
    REVIEW_MENU,
    THEME_MENU,
    VIEW_MENU,
    ActionId,
    ActionSpec,
)
from triage_app.gui.controllers.decision_writer import DecisionWriter
from triage_app.gui.controllers.prompter import Prompter
from triage_app.gui.review_state import ReviewState
from triage_app.gui.tasks.scheduler import TaskScheduler
from triage_model.errors import TriageError
from triage_model.progress import Progress

THEME_LABELS: dict[Theme, str] = {
    "system": "Follow the &system",
    "light": "&Light",
    "dark": "&Dark",
}


class PreferencesController(QObject):
    """Handles the preferences dialog and the menu items that change a preference."""

    theme_changed = Signal()

    def __init__(
        self,
        state: ReviewState,
        scheduler: TaskScheduler,
        prompter: Prompter,
        writer: DecisionWriter,
        preferences: Preferences,
    ) -> None:
        super().__init__(state)
        self._state = state
        self._scheduler = scheduler
        self._prompter = prompter
        self._writer = writer
        self._preferences = preferences
        state.preferences_changed.connect(self.save_preferences)
        state.session_changed.connect(lambda session: self.save_preferences() if session else None)
        writer.reviewer_name_changed.connect(self.save_preferences)

    def build_action_specs(self) -> list[ActionSpec]:
        def is_current_theme(theme: Theme) -> bool:
            return self._preferences.theme == theme

        return [
            ActionSpec(
                ActionId.EDIT_PREFERENCES,
                FILE_MENU,
                "&Preferences…",
                self._edit_preferences,
                ("Ctrl+,",),
                starts_group=True,
            ),
            ActionSpec(
                ActionId.TOGGLE_BLIND_MODE,
                REVIEW_MENU,
                "&Blind mode",
                self._toggle_blind_mode,
                ("Ctrl+B",),
                is_checked=lambda: self._preferences.blind_mode,
                starts_group=True,
                has_auto_repeat=False,
            ),
            ActionSpec(
                ActionId.TOGGLE_TERM_HIGHLIGHTS,
                VIEW_MENU,
                "Tint the words that &moved the score",
                self._toggle_term_highlights,
                ("T",),
                self._state.has_session,
                lambda: self._preferences.highlight_terms,
                starts_group=True,
            ),
            *(
                ActionSpec(
                    ActionId.SET_THEME,
                    THEME_MENU,
                    title,
                    partial(self.set_theme, theme),
                    is_checked=partial(is_current_theme, theme),
                )
                for theme, title in THEME_LABELS.items()
            ),
        ]

    def set_theme(self, theme: Theme) -> None:
        self._preferences.theme = theme
        self.theme_changed.emit()

    def save_preferences(self) -> None:
        def write_preferences(_progress: Progress) -> None:
            with suppress(TriageError):  # a read-only data directory must not interrupt the review
                self._preferences.save_to_disk()

        self._scheduler.submit_serial("preferences", write_preferences)

    def _toggle_blind_mode(self) -> None:
        self._preferences.blind_mode = not self._preferences.blind_mode
        self._state.apply_preferences()

    def _toggle_term_highlights(self) -> None:
        self._preferences.highlight_terms = not self._preferences.highlight_terms
        self._state.refresh_application()

    def _edit_preferences(self) -> None:
        self._prompter.edit_preferences(partial(self._apply_edits, self._preferences.model_copy()))

    def _apply_edits(self, previous: Preferences) -> None:
        if previous.costly_line_threshold != self._preferences.costly_line_threshold:
            self._state.reset_analyzer()
        blind_percent = self._preferences.blind_percent
        if (session := self._state.session) and previous.blind_percent != blind_percent:
            self._writer.submit_write(
                lambda _: session.sample_blind_rows(blind_percent),
                lambda _: self._state.apply_preferences(),
            )
        else:
            self._state.apply_preferences()
