"""`FormSchema`: the questions and other columns of an application form."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from hashlib import blake2b

# The text that is assembled from the cart lines. It is a text field but not a question.
CART_KEY = "cart"
QUESTION_PREFIX = "text_"
_MAX_KEY_CHARACTERS = 48
_MAX_QUOTED_CHARACTERS = 60
_NUMBERING_PATTERN = re.compile(r"^\s*(?:q(?:uestion)?\s*)?\d+[a-z]?(?:\.\d+)*\s*[.):-]\s+")


class TextRole(StrEnum):
    """What a question asks for. Code selects questions by role, never by key."""

    TITLE = "title"
    REQUEST = "request"
    BACKGROUND = "background"
    SUMMARY = "summary"


ESSAY_ROLES = (TextRole.BACKGROUND, TextRole.REQUEST)


class ColumnKind(StrEnum):
    """How a column other than a question is used. Models never read a carried column."""

    STANDARD = "standard"
    NUMBER = "number"
    CATEGORY = "category"
    CARRIED = "carried"


@dataclass(frozen=True)
class TextField:
    """A question. Its answers are in `Batch.applications[key]`, and `label` is its heading."""

    key: str
    label: str
    role: TextRole

    @property
    def sources(self) -> tuple["TextField", ...]:
        """The questions that the applicant answered to give this field's text."""
        return (self,)

    @property
    def has_default_label(self) -> bool:
        return self.label == _DEFAULT_LABELS.get(self.key)

    @property
    def phrase(self) -> str:
        """The singular noun phrase that names this field after "the" in a sentence."""
        return _format_phrase(self.sources, self.role)


@dataclass(frozen=True)
class JoinedField(TextField):
    """A model's question, filled with the answers to `parts`, the questions of another form."""

    parts: tuple[TextField, ...]

    @property
    def sources(self) -> tuple[TextField, ...]:
        return self.parts


@dataclass(frozen=True)
class FormColumn:
    """A column other than a question, with the heading `label`.

    The `key` of a `STANDARD` column is one of `Batch`'s own, such as `id` or `total_cost`. That of
    a number or category starts with `extra_`.
    """

    key: str
    label: str
    kind: ColumnKind


@dataclass(frozen=True)
class FormSchema:
    """The questions of a form, in display order, its other columns, and its subject matter."""

    questions: tuple[TextField, ...]
    columns: tuple[FormColumn, ...] = ()
    has_teachers: bool = False
    has_students: bool = False
    has_carts: bool = False

    def __post_init__(self) -> None:
        keys = [*self.question_keys, *(column.key for column in self.columns)]
        if len(set(keys)) < len(keys) or CART_KEY in self.question_keys:
            raise ValueError(f"Keys must be unique, and no question's may be 'cart'; got {keys}.")

    @property
    def question_keys(self) -> tuple[str, ...]:
        return tuple(question.key for question in self.questions)

    @property
    def text_keys(self) -> tuple[str, ...]:
        """`question_keys` and `cart`, which is empty in a form without carts."""
        return (*self.question_keys, CART_KEY)

    @property
    def essay_keys(self) -> tuple[str, ...]:
        return self.get_keys(*ESSAY_ROLES)

    @property
    def topic_keys(self) -> tuple[str, ...]:
        """The questions that say what is asked for. Only the default background does not."""
        if not self.has_default_questions:
            return self.question_keys
        return self.get_keys(TextRole.TITLE, TextRole.REQUEST, TextRole.SUMMARY)

    @property
    def main_key(self) -> str:
        """The field to which features of all `topic_keys` together are attributed."""
        return self.get_first_key(TextRole.REQUEST) or next(iter(self.question_keys), "")

    @property
    def has_default_questions(self) -> bool:
        """Whether the questions have the keys, roles and order of `DEFAULT_SCHEMA`."""
        return self.layout == DEFAULT_SCHEMA.layout

    @property
    def layout(self) -> tuple[tuple[str, TextRole], ...]:
        """The key and role of each question. Feature columns depend on nothing else here."""
        return tuple((question.key, question.role) for question in self.questions)

    @property
    def applicant_noun(self) -> str:
        return "teacher" if self.has_teachers else "applicant"

    def get_keys(self, *roles: TextRole) -> tuple[str, ...]:
        """Return the keys of the questions that have one of `roles`, in display order."""
        return tuple(question.key for question in self.questions if question.role in roles)

    def get_first_key(self, role: TextRole) -> str:
        """Return the key that stands for all the questions of `role`, or "" if there is none."""
        return next(iter(self.get_keys(role)), "")

    def get_question(self, key: str) -> TextField:
        return {question.key: question for question in self.questions}[key]

    def get_columns(self, *kinds: ColumnKind) -> tuple[FormColumn, ...]:
        return tuple(column for column in self.columns if column.kind in kinds)

    def get_label(self, key: str) -> str | None:
        """Return the heading of the question or column `key`, or None if the form has none."""
        labels = {question.key: question.label for question in self.questions}
        return (labels | {column.key: column.label for column in self.columns}).get(key)

    def get_phrase(self, key: str) -> str:
        """Return `TextField.phrase` for one of `text_keys`."""
        return CART_KEY if key == CART_KEY else self.get_question(key).phrase

    def get_role_phrase(self, role: TextRole) -> str:
        """Like `get_phrase`, for all the questions of `role` together."""
        return _format_phrase(self.get_role_sources(role), role)

    def get_default_key(self, key: str) -> str:
        """Return the default key with the role of `key`, by which limits and priors are listed."""
        if key == CART_KEY:
            return key
        role = self.get_question(key).role
        # The default background is discounted as boilerplate. Another form's may decide.
        is_request = role == TextRole.BACKGROUND and not self.has_default_questions
        return _DEFAULT_KEY_BY_ROLE[TextRole.REQUEST if is_request else role]

    def count_same_role(self, key: str) -> int:
        """Count the fields that have the role of `key`, and so share its limits."""
        return 1 if key == CART_KEY else len(self.get_keys(self.get_question(key).role))

    def get_role_sources(self, role: TextRole) -> list[TextField]:
        return [source for q in self.questions if q.role == role for source in q.sources]

    def get_source_keys(self, key: str) -> tuple[str, ...]:
        """Return the keys of `TextField.sources` for one of `text_keys`."""
        if key == CART_KEY:
            return (key,)
        return tuple(source.key for source in self.get_question(key).sources)


# The order of the questions determines feature columns, hashes and digests in stored files.
DEFAULT_SCHEMA = FormSchema(
    (
        TextField("title", "title", TextRole.TITLE),
        TextField("students", "essay about the students", TextRole.BACKGROUND),
        TextField("project", "essay about the project", TextRole.REQUEST),
        TextField("summary", "summary", TextRole.SUMMARY),
    ),
    has_teachers=True,
    has_students=True,
    has_carts=True,
)
_DEFAULT_LABELS = {question.key: question.label for question in DEFAULT_SCHEMA.questions}
_DEFAULT_KEY_BY_ROLE = {question.role: question.key for question in DEFAULT_SCHEMA.questions}


def derive_key(heading: str, prefix: str = QUESTION_PREFIX) -> str:
    """Return `prefix` and a slug of `heading` that ignores case, punctuation and numbering."""
    return prefix + _build_slug(_NUMBERING_PATTERN.sub("", heading.casefold()))


def derive_unique_keys(headings: Sequence[str], prefix: str = QUESTION_PREFIX) -> list[str]:
    """Return `derive_key` of each heading. Keys that would collide keep their numbering, and
    equal headings are numbered in order of appearance.
    """
    key_counts = Counter(derive_key(heading, prefix) for heading in headings)
    keys: list[str] = []
    for heading in headings:
        key = derive_key(heading, prefix)
        key = base_key = key if key_counts[key] == 1 else prefix + _build_slug(heading)
        suffix = 1
        while key in keys:
            key = f"{base_key}__{(suffix := suffix + 1)}"
        keys.append(key)
    return keys


def _format_phrase(questions: Sequence[TextField], role: TextRole) -> str:
    match questions:
        case []:
            return role.value
        case [question]:
            return (
                question.label
                if question.has_default_label
                else f"answer to {_format_heading(question)}"
            )
        case [first, second]:
            return f"text under {_format_heading(first)} and {_format_heading(second)}"
    return f"text under {_format_heading(questions[0])} and {len(questions) - 1} other headings"


def _format_heading(question: TextField) -> str:
    heading = " ".join(question.label.split())
    if len(heading) > _MAX_QUOTED_CHARACTERS:
        # Both ends, because the questions of one form often start alike.
        half_length = _MAX_QUOTED_CHARACTERS // 2
        heading = f"{heading[:half_length].rstrip()}…{heading[-half_length:].lstrip()}"
    return f"“{heading}”"


def _build_slug(heading: str) -> str:
    slug = "_".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", heading).casefold()))
    if len(slug) <= _MAX_KEY_CHARACTERS:
        return slug
    return f"{slug[:_MAX_KEY_CHARACTERS]}_{blake2b(slug.encode(), digest_size=4).hexdigest()}"
