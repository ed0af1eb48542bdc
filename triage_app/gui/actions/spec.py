"""Action identifiers and specifications. Menus, buttons and the shortcut list derive from them."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto

from triage_app.core.verdicts import Verdict

FILE_MENU = "&File"
QUEUE_MENU = "&Queue"
REVIEW_MENU = "&Review"
MODEL_MENU = "&Model"
TEAM_MENU = "&Team"
VIEW_MENU = "&View"
HELP_MENU = "&Help"
FILTER_MENU = f"{QUEUE_MENU}/&Filter"
SORT_MENU = f"{QUEUE_MENU}/&Sort"
COLUMNS_MENU = f"{QUEUE_MENU}/&Columns"
THEME_MENU = f"{VIEW_MENU}/&Theme"


class ActionId(Enum):
    """Stable identifiers, in menu order. The options of one submenu share an identifier."""

    OPEN_BATCH = auto()
    ADD_FILE = auto()
    OPEN_SAMPLE = auto()
    CHOOSE_RESOURCES = auto()
    EDIT_COLUMN_MAPPING = auto()
    SHOW_LOAD_REPORT = auto()
    EXPORT = auto()
    PRINT = auto()
    SAVE_PDF = auto()
    BACK_UP_STORE = auto()
    ERASE_APPLICANT = auto()
    EDIT_PREFERENCES = auto()
    CLOSE_BATCH = auto()
    QUIT = auto()

    SELECT_NEXT = auto()
    SELECT_PREVIOUS = auto()
    SELECT_NEXT_LANE = auto()
    FOCUS_SEARCH = auto()
    CLEAR_FILTERS = auto()
    SET_SORT_ORDER = auto()
    TOGGLE_COLUMN = auto()
    SHOW_DASHBOARD = auto()

    APPROVE = auto()
    SEND_BACK = auto()
    MARK_UNSURE = auto()
    FOCUS_NOTE = auto()
    UNDO = auto()
    REDO = auto()
    SHOW_HISTORY = auto()
    TOGGLE_BLIND_MODE = auto()
    EDIT_REASONS = auto()
    EDIT_LETTERS = auto()
    EDIT_CHECKLIST = auto()
    EDIT_RULES = auto()
    FAST_TRACK = auto()

    RETRAIN = auto()
    MANAGE_MODELS = auto()
    SHOW_MODEL_REPORT = auto()
    SHOW_MODEL_CARD = auto()

    CONNECT = auto()
    OPEN_TEAM_BATCH = auto()
    DISCONNECT = auto()
    PUBLISH_BATCH = auto()
    PUBLISH_MODEL = auto()
    WITHDRAW_BATCH = auto()
    ERASE_TEAM_APPLICANT = auto()
    SHOW_AGREEMENT = auto()
    SPLIT_BATCH = auto()
    IMPORT_DECISIONS = auto()
    UNDO_IMPORT = auto()

    SHOW_EXPLANATION_TAB = auto()
    SHOW_SIMILAR_TAB = auto()
    SHOW_CHECKLIST_TAB = auto()
    SHOW_SHAP_TABLE = auto()
    HIGHLIGHT_NEXT_FINDING = auto()
    SHOW_DUPLICATES = auto()
    SHOW_CHANGES = auto()
    TOGGLE_CART = auto()
    FOCUS_QUEUE = auto()
    TOGGLE_TERM_HIGHLIGHTS = auto()
    ZOOM_IN = auto()
    ZOOM_OUT = auto()
    RESET_ZOOM = auto()
    SET_THEME = auto()

    SHOW_SHORTCUTS = auto()


VERDICT_ACTION_IDS = {
    Verdict.APPROVED: ActionId.APPROVE,
    Verdict.SENT_BACK: ActionId.SEND_BACK,
    Verdict.UNSURE: ActionId.MARK_UNSURE,
}


@dataclass(frozen=True)
class ActionSpec:
    """One menu item. `menu_path` has the form "&View/&Theme".

    `is_checked` makes it checkable, and `starts_group` puts a separator before it. Without
    `has_auto_repeat`, a held key triggers it once.
    """

    id: ActionId
    menu_path: str
    title: str
    callback: Callable[[], object]
    shortcuts: tuple[str, ...] = ()
    is_enabled: Callable[[], bool] = lambda: True
    is_checked: Callable[[], bool] | None = None
    starts_group: bool = False
    has_auto_repeat: bool = True
    is_visible: Callable[[], bool] = lambda: True

    @property
    def name(self) -> str:
        """The title without its mnemonic and ellipsis, for display."""
        return self.title.replace("&", "").removesuffix("…")
