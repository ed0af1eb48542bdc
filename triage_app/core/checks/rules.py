"""The screening rules of a store or team. The field names are stored keys."""

from collections.abc import Iterable
from typing import Annotated, Self

from pydantic import BaseModel, Field, ValidationError, field_validator, model_validator

from triage_app.core.checks.flags import FLAG_LABELS, FLAG_NAMES, CheckFlag
from triage_app.core.formatting import quote_excerpt, to_single_line
from triage_model.data.schema import DEFAULT_SCHEMA, FormSchema

# Each custom rule takes one bit of a row's 64-bit mask.
MAX_CUSTOM_RULES = 30
MAX_NAME_CHARS = 60
MAX_PHRASES = 200
MAX_PHRASE_CHARS = 100
BUILT_IN_FLAGS = tuple(flag for flag in CheckFlag if flag is not CheckFlag.CUSTOM_RULE)
# A rule's `fields` are the default form's keys. Each stands for all questions with its role.
RULE_FIELDS = DEFAULT_SCHEMA.text_keys

Limit = Annotated[float | None, Field(ge=0, allow_inf_nan=False)]


class CustomRule(BaseModel, frozen=True):
    """A rule that fires if a phrase occurs in one of `fields` and a limit is exceeded.

    A rule may have only phrases or only limits. If it searches the cart, `max_line_cost` and
    `max_quantity` apply only to the lines with a phrase. Costs are in dollars, and `reason` is the
    name of a send-back reason, or empty.
    """

    name: str
    phrases: tuple[str, ...] = ()
    fields: tuple[str, ...] = RULE_FIELDS
    max_line_cost: Limit = None
    max_total_cost: Limit = None
    max_quantity: Limit = None
    reason: str = ""
    is_enabled: bool = True

    @property
    def has_limit(self) -> bool:
        return {self.max_line_cost, self.max_total_cost, self.max_quantity} != {None}

    def list_question_keys(self, schema: FormSchema) -> tuple[str, ...]:
        """Return the keys of the questions of `schema` that the rule searches."""
        return schema.get_keys(
            *(question.role for question in DEFAULT_SCHEMA.questions if question.key in self.fields)
        )

    @field_validator("name")
    @classmethod
    def _validate_name(cls, name: str) -> str:
        if not (name := to_single_line(name)):
            raise ValueError("Give the rule a name.")
        if len(name) > MAX_NAME_CHARS:
            raise ValueError(f"A rule's name can have at most {MAX_NAME_CHARS} characters.")
        if ";" in name:
            raise ValueError("A rule's name cannot have a semicolon, which separates flags.")
        return name

    @field_validator("phrases")
    @classmethod
    def _validate_phrases(cls, phrases: tuple[str, ...]) -> tuple[str, ...]:
        phrases = tuple(dict.fromkeys(filter(None, map(to_single_line, phrases))))
        if len(phrases) > MAX_PHRASES:
            raise ValueError(f"A rule can have at most {MAX_PHRASES} words or phrases.")
        for phrase in phrases:
            if len(phrase) > MAX_PHRASE_CHARS:
                raise ValueError(f"{quote_excerpt(phrase)} is over {MAX_PHRASE_CHARS} characters.")
        return phrases

    @model_validator(mode="after")
    def _validate_conditions(self) -> Self:
        if not (self.phrases or self.has_limit):
            raise ValueError("Give the rule a word, a phrase or a limit.")
        if self.phrases and not self.fields:
            raise ValueError("Choose where to look for the words.")
        if unknown_fields := set(self.fields) - set(RULE_FIELDS):
            raise ValueError(f"fields must be in {RULE_FIELDS}; got {sorted(unknown_fields)}.")
        return self


class RuleSet(BaseModel, frozen=True):
    """`disabled` has the `FLAG_NAMES` of disabled built-in rules, so a new one starts enabled."""

    disabled: tuple[str, ...] = ()
    custom: tuple[CustomRule, ...] = ()

    def is_enabled(self, flag: CheckFlag) -> bool:
        return FLAG_NAMES[flag] not in self.disabled

    @property
    def enabled_mask(self) -> int:
        """The bits of the enabled built-in flags."""
        return sum(filter(self.is_enabled, BUILT_IN_FLAGS))

    @property
    def enabled_custom_rules(self) -> list[CustomRule]:
        return [rule for rule in self.custom if rule.is_enabled]

    @field_validator("custom")
    @classmethod
    def _validate_custom_rules(cls, rules: tuple[CustomRule, ...]) -> tuple[CustomRule, ...]:
        if len(rules) > MAX_CUSTOM_RULES:
            raise ValueError(f"There can be at most {MAX_CUSTOM_RULES} custom rules.")
        for index, rule in enumerate(rules):
            check_name_is_unused(rule.name, (other.name for other in rules[:index]))
        return rules


DEFAULT_RULES = RuleSet()


def check_name_is_unused(name: str, other_names: Iterable[str]) -> None:
    """Raise `ValueError` if `name` is in `other_names` or is a flag's label, in any case."""
    used_names = (*other_names, *FLAG_LABELS.values())
    if name.casefold() in (to_single_line(used_name).casefold() for used_name in used_names):
        raise ValueError(f"Another rule is named “{name}”.")


def describe_validation_error(error: ValueError) -> str:
    """Return the first problem in an error that this module raised."""
    if not isinstance(error, ValidationError):
        return str(error)
    return error.errors()[0]["msg"].removeprefix("Value error, ")
