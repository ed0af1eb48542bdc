"""Feature group labels. Each is neutral, because a group can raise or lower the score."""

from triage_model.data.batch import EXTRA_PREFIX
from triage_model.data.schema import CART_KEY, FormSchema, TextRole

# Features of inputs that the scored form does not have. They count towards the base value.
ABSENT = ""
CART_DESCRIBED = "How fully the cart is described"
CART_SIZE = "Size of the cart"
COST = "Prices and cost"
CONSISTENCY = "How well the parts agree"
DATE = "When it was submitted"
LENGTH = "Amount of detail"
NAMED_ITEMS = "How clearly items are named"
PUNCTUATION = "Punctuation and layout"
REUSE = "Whether the essay is new"
SPELLING = "Spelling and capitals"
TEACHER_TITLE = "Teacher's title"
INTERACTIONS = "Measures taken together"
TONE = "Tone"
TOPIC = "What the request is about"
VAGUENESS = "Specific or vague wording"

WORDING_BY_FIELD = {
    "title": "Wording of the title",
    "students": "Wording about the students",
    "project": "Wording about the project",
    "summary": "Wording of the summary",
    "cart": "Kind of items in the cart",
}
_GROUP_BY_INPUT = {
    "prefix": TEACHER_TITLE,
    "subjects": "Subject",
    "subcategories": "Subject",
}
# Built-in labels that an extra column's name could collide with.
_RESERVED_NAMES = (TONE, "State", "Grade", "Subject", "Earlier projects", "Total cost")


def get_experience_group(schema: FormSchema) -> str:
    return f"{schema.applicant_noun.capitalize()}'s experience"


def get_record_group(schema: FormSchema) -> str:
    return f"{schema.applicant_noun.capitalize()}'s earlier outcomes"


def get_request_phrase(schema: FormSchema) -> str:
    """Like `schema.get_role_phrase` for the request, but shorter for the default label."""
    match schema.get_role_sources(TextRole.REQUEST):
        case [source] if source.has_default_label:
            return "project essay"
    return schema.get_role_phrase(TextRole.REQUEST)


def get_wording_group(key: str, schema: FormSchema) -> str:
    """Return the group label of the words in the text field `key`."""
    if key == CART_KEY:
        return WORDING_BY_FIELD[key]
    match schema.get_question(key).sources:
        case [source] if source.has_default_label:
            return WORDING_BY_FIELD[source.key]
    return f"Wording of the {schema.get_phrase(key)}"


def get_input_group(column: str, schema: FormSchema) -> str:
    """Return the group label of the input `column`."""
    if column in ("teacher", "previous_projects"):
        return get_experience_group(schema)
    name = (
        get_heading(column, schema)
        or _GROUP_BY_INPUT.get(column)
        or format_input_name(column).capitalize()
    )
    return (
        f"{name} (extra)" if column.startswith(EXTRA_PREFIX) and name in _RESERVED_NAMES else name
    )


def get_heading(column: str, schema: FormSchema) -> str | None:
    """Return the form's own heading of `column`, or None if the built-in name describes it."""
    heading = schema.get_label(column)
    is_classroom_input = schema.has_teachers and not column.startswith(EXTRA_PREFIX)
    if not heading or is_classroom_input or heading.casefold().startswith(EXTRA_PREFIX):
        return None
    return " ".join(heading.split())


def format_input_name(column: str) -> str:
    """Return `column` without `EXTRA_PREFIX`, and with spaces for underscores."""
    return column.removeprefix(EXTRA_PREFIX).replace("_", " ")
