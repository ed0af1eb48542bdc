"""Builds a window's menus from action specifications."""

from collections.abc import Iterable, Sequence

from PySide6.QtCore import QEvent, QObject
from PySide6.QtGui import QAction, QKeyEvent, QKeySequence, QShortcut
from PySide6.QtWidgets import QMainWindow, QMenu, QPushButton

from triage_app.gui.actions.spec import ActionId, ActionSpec
from triage_app.gui.widgets.factories import format_shortcut, make_button

# A person cannot press a key again this soon after releasing it.
AUTO_REPEAT_THRESHOLD_MS = 10


class AutoRepeatFilter(QObject):
    """An event filter for a window handle that suppresses auto-repeat of `shortcuts`.

    X11 repeats a key as a release followed by a press, and under load Qt takes some of those for
    real presses. A held key would then decide a series of unread applications.
    """

    def __init__(self, parent: QObject, shortcuts: Sequence[QKeySequence]) -> None:
        super().__init__(parent)
        self._shortcuts = shortcuts
        self._last_release = (0, 0)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if isinstance(event, QKeyEvent) and event.timestamp():
            released_key, release_time_ms = self._last_release
            if event.type() == QEvent.Type.KeyRelease:
                self._last_release = event.key(), event.timestamp()
            elif (
                event.type() == QEvent.Type.ShortcutOverride
                and event.key() == released_key
                and 0 <= event.timestamp() - release_time_ms < AUTO_REPEAT_THRESHOLD_MS
                and QKeySequence(event.keyCombination()) in self._shortcuts
            ):
                event.accept()
                return True
        return False


def bind_button(button: QPushButton, action: QAction) -> QPushButton:
    """Make `button` trigger `action` and follow its enabled state."""
    button.clicked.connect(action.trigger)
    button.setEnabled(action.isEnabled())
    action.enabledChanged.connect(button.setEnabled)
    return button


class ActionRegistry:
    """Owns the window's actions, and updates their state from their specifications."""

    def __init__(self, window: QMainWindow, specs: Iterable[ActionSpec]) -> None:
        self.specs = sorted(specs, key=lambda spec: spec.id.value)
        self._window = window
        self._menus: dict[str, QMenu] = {}
        self._actions = [(spec, self._add_action(spec)) for spec in self.specs]
        self._actions_by_id = {spec.id: action for spec, action in self._actions}
        self.auto_repeat_filter = AutoRepeatFilter(
            window,
            [
                QKeySequence(shortcut)
                for spec in self.specs
                if not spec.has_auto_repeat
                for shortcut in spec.shortcuts
            ],
        )
        self.refresh_actions()

    def __getitem__(self, action_id: ActionId) -> QAction:
        return self._actions_by_id[action_id]

    def get_menu(self, path: str) -> QMenu:
        """Return the menu at `path`, creating it and its parents if necessary."""
        if path not in self._menus:
            parent_path, _, title = path.rpartition("/")
            menu = QMenu(title, self._window)
            (self.get_menu(parent_path) if parent_path else self._window.menuBar()).addMenu(menu)
            menu.aboutToShow.connect(self.refresh_actions)
            self._menus[path] = menu
        return self._menus[path]

    def create_button(self, action_id: ActionId, text: str, variant: str = "") -> QPushButton:
        return bind_button(make_button(text, variant=variant), self[action_id])

    def refresh_actions(self) -> None:
        for spec, action in self._actions:
            action.setVisible(spec.is_visible())
            action.setEnabled(spec.is_enabled())
            if spec.is_checked:
                action.setChecked(spec.is_checked())

    def _add_action(self, spec: ActionSpec) -> QAction:
        menu = self.get_menu(spec.menu_path)
        if spec.starts_group:
            menu.addSeparator()
        action = QAction(spec.title, self._window, checkable=spec.is_checked is not None)
        keys = [QKeySequence(shortcut) for shortcut in spec.shortcuts]
        if spec.has_auto_repeat:
            action.setShortcuts(keys)
        elif keys:
            # macOS runs a menu item's own shortcut natively, where Qt cannot see auto-repeat.
            action.setText(f"{spec.title}\t{format_shortcut(spec.shortcuts[0])}")
            shortcut = QShortcut(self._window)
            shortcut.setAutoRepeat(False)
            shortcut.setKeys(keys)
            shortcut.activated.connect(action.trigger)
            action.enabledChanged.connect(shortcut.setEnabled)
        action.triggered.connect(lambda: spec.callback())
        menu.addAction(action)
        return action
