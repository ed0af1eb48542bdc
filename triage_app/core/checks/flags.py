"""The kinds of finding, with their labels and stored names."""

from enum import IntFlag, auto

from triage_app.core.programme import Programme


class CheckFlag(IntFlag):
    """A kind of finding and its bit in a row's mask, in descending priority."""

    NO_TEXT = auto()
    PERSONAL_GAIN = auto()
    DANGEROUS_ITEM = auto()
    CASH = auto()
    STUDENT_IDENTITY = auto()
    DEMEANING = auto()
    PROSELYTISING = auto()
    CAMPAIGNING = auto()
    PROMOTION = auto()
    TEMPLATE = auto()
    CUSTOM_RULE = auto()
    NOT_ENGLISH = auto()
    PADDING = auto()
    UNMENTIONED_ITEMS = auto()
    IMPLAUSIBLE_PRICE = auto()
    IMPLAUSIBLE_QUANTITY = auto()
    PERSONAL_DATA = auto()
    DUPLICATE = auto()
    SHORT_ESSAY = auto()
    WORD_ORDER = auto()
    SPELLING = auto()
    CAPITALS = auto()


# As a filter option, it matches the rows that passed every check.
NO_FLAGS = CheckFlag(0)

# Each flag's label in the window and the export, and its name in `--flag` and in stored rules.
_LABELS_AND_NAMES = {
    CheckFlag.NO_TEXT: ("No text", "no-text"),
    CheckFlag.PERSONAL_GAIN: ("Personal gain", "personal-gain"),
    CheckFlag.DANGEROUS_ITEM: ("Dangerous item", "dangerous"),
    CheckFlag.CASH: ("Cash or gift cards", "cash"),
    CheckFlag.STUDENT_IDENTITY: ("Identifies a student", "student"),
    CheckFlag.DEMEANING: ("Demeaning language", "demeaning"),
    CheckFlag.PROSELYTISING: ("Promotes a religion", "religion"),
    CheckFlag.CAMPAIGNING: ("Political campaigning", "campaigning"),
    CheckFlag.PROMOTION: ("Donor rewards or promotion", "promotion"),
    CheckFlag.TEMPLATE: ("Template or chatbot text", "template"),
    CheckFlag.CUSTOM_RULE: ("Custom rule", "custom"),
    CheckFlag.NOT_ENGLISH: ("Not in English", "not-english"),
    CheckFlag.PADDING: ("Padding", "padding"),
    CheckFlag.UNMENTIONED_ITEMS: ("Items never mentioned", "unmentioned"),
    CheckFlag.IMPLAUSIBLE_PRICE: ("Implausible price", "price"),
    CheckFlag.IMPLAUSIBLE_QUANTITY: ("Implausible quantity", "quantity"),
    CheckFlag.PERSONAL_DATA: ("Identifying details", "identifying"),
    CheckFlag.DUPLICATE: ("Copy", "copy"),
    CheckFlag.SHORT_ESSAY: ("Short essay", "short"),
    CheckFlag.WORD_ORDER: ("Scrambled words", "scrambled"),
    CheckFlag.SPELLING: ("Spelling", "spelling"),
    CheckFlag.CAPITALS: ("Capitals", "capitals"),
}
FLAG_LABELS = {flag: label for flag, (label, _) in _LABELS_AND_NAMES.items()}
FLAG_NAMES = {flag: name for flag, (_, name) in _LABELS_AND_NAMES.items()}

# Elsewhere an applicant may rightly ask for money, benefit personally or describe their own life.
_CLASSROOM_FLAGS = (
    CheckFlag.PERSONAL_GAIN
    | CheckFlag.CASH
    | CheckFlag.STUDENT_IDENTITY
    | CheckFlag.DANGEROUS_ITEM
    | CheckFlag.PROSELYTISING
    | CheckFlag.CAMPAIGNING
    | CheckFlag.PROMOTION
    | CheckFlag.IMPLAUSIBLE_QUANTITY
)
_CART_FLAGS = (
    CheckFlag.UNMENTIONED_ITEMS | CheckFlag.IMPLAUSIBLE_PRICE | CheckFlag.IMPLAUSIBLE_QUANTITY
)


def get_applicable_flags(programme: Programme) -> CheckFlag:
    """Return the flags that can be raised in `programme`."""
    excluded = NO_FLAGS if programme.is_classroom else _CLASSROOM_FLAGS
    return ~(excluded if programme.has_carts else excluded | _CART_FLAGS)
