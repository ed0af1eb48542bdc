"""States each reason as a finding with its evidence.

A finding is chosen by the measured values, and has a direction of its own. If that is opposite to
the group's contribution, other features of the group outweighed it, and the statement says so.
No statement quotes the applicant, because statements are cached on disk, or has a semicolon,
which separates them in the export.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Self

from triage_model.data.adaptation import match_questions
from triage_model.data.schema import CART_KEY, FormSchema
from triage_model.ensemble.model import Model
from triage_model.explanation import facts
from triage_model.explanation.evidence import Evidence
from triage_model.explanation.facts import Fact, FactContext
from triage_model.features import groups
from triage_model.features.policy import POLICY_SPECS

# The function that finds a group's fact, and a noun phrase for the whole group.
_Describer = tuple[Callable[[Evidence, FactContext], Fact | None], str]

_REPEATED, _ECHO, _NO_ESSAYS, _UNMENTIONED, _NO_TEXT = (spec.group for spec in POLICY_SPECS)
_WORDING = groups.WORDING_BY_FIELD
# Groups whose facts are measured after repeats are removed, so they may not hold as written.
_DEDUPLICATED_TEXT_GROUPS = {
    groups.LENGTH,
    groups.NAMED_ITEMS,
    groups.CONSISTENCY,
    groups.CART_DESCRIBED,
    groups.VAGUENESS,
}
# Groups of learned weights. Their only measurement is the resemblance that the weights express.
_COMPARISONS = {
    _WORDING["students"]: "The students are described as in",
    _WORDING["cart"]: "The cart's items are like those in",
    groups.TOPIC: "The topic is like that of",
    groups.PUNCTUATION: "The punctuation and layout are like those of",
    groups.DATE: "The submission time is like that of",
    groups.INTERACTIONS: "Its measures, taken in pairs, are like those of",
}


class StatementWriter:
    """Words the reasons of a batch of the form `batch_schema`.

    `model_schemas` has the model's form, then its parent's. `ranges` is as in `FactContext`.
    """

    def __init__(
        self,
        batch_schema: FormSchema,
        model_schemas: Sequence[FormSchema],
        ranges: dict[str, tuple[float, float]],
    ) -> None:
        schemas = [match_questions(batch_schema, schema) for schema in model_schemas]
        self._context = FactContext.from_schema(schemas[0], ranges)
        self._describers = _build_describers(batch_schema)
        self._comparisons = {
            groups.get_input_group(column.key, batch_schema): f"Its “{heading}” is like that of"
            for column in batch_schema.columns
            if (heading := groups.get_heading(column.key, batch_schema))
        }
        self._deduplicated_groups = set(_DEDUPLICATED_TEXT_GROUPS)
        for schema in schemas:
            for question in schema.questions:
                group = groups.get_wording_group(question.key, schema)
                keys = schema.get_source_keys(question.key)
                indices = [batch_schema.question_keys.index(key) for key in keys]
                phrase = (
                    groups.get_request_phrase(schema)
                    if group == _WORDING["project"]
                    else question.phrase
                )
                self._describers[group] = (
                    partial(facts.describe_missing_answers, indices, phrase),
                    "",
                )
                self._comparisons[group] = f"The {phrase} is worded like"
                self._deduplicated_groups.add(group)
        self._comparisons |= _COMPARISONS

    @classmethod
    def from_model(cls, model: Model, batch_schema: FormSchema) -> Self:
        ranges = model.profile.reference_ranges if model.profile else {}
        return cls(
            batch_schema,
            [stack.features.schema for stack in model.get_weighted_stacks(False)[1]],
            {key: (float(row[0]), float(row[1])) for key, row in ranges.items()},
        )

    def describe_reason(self, group: str, log_odds: float, evidence: Evidence) -> str:
        """Return one sentence, without a full stop, for a `group` that adds `log_odds`."""
        return self._build_sentence(group, log_odds, evidence).replace(";", ",")

    def _build_sentence(self, group: str, log_odds: float, evidence: Evidence) -> str:
        is_positive = log_odds > 0
        rating = "above average" if is_positive else "below average"
        describe, subject = self._describers.get(group, (None, ""))
        fact = describe(evidence, self._context) if describe else None
        if fact is None:
            outcome = "approved" if is_positive else "sent back"
            if group in self._comparisons:
                return f"{self._comparisons[group]} requests that were {outcome}"
            return f"The model rates {subject or f'its {group.lower()}'} {rating}"
        if evidence.repeated_word_count > 0 and group in self._deduplicated_groups:
            text = f"Apart from repeated passages, {fact.text[0].lower()}{fact.text[1:]}"
            fact = fact._replace(text=text)
        if fact.direction * log_odds >= 0:
            return fact.text
        if fact.caveat and not is_positive:
            return f"{fact.text}, but {fact.caveat}"
        return f"{fact.text}, but the model rates {subject} {rating}"


def _build_describers(schema: FormSchema) -> dict[str, _Describer]:
    has_two_essays = schema.has_students and len(schema.essay_keys) == 2
    essays = "both essays" if has_two_essays else "the answers"
    no_essays = (
        "Both essays are empty or placeholders"
        if has_two_essays
        else "Every long answer is empty or a placeholder"
    )
    echo = (
        f"An essay adds few words to those of the summary{' or cart' if schema.has_carts else ''}"
    )
    if not schema.has_default_questions:
        echo = "An answer adds few words to the rest of the application"
    return {
        groups.COST: (facts.describe_cost, "its pricing"),
        groups.CART_SIZE: (facts.describe_cart_size, "its make-up"),
        groups.get_experience_group(schema): (
            facts.describe_experience,
            f"the {schema.applicant_noun}'s history",
        ),
        groups.LENGTH: (facts.describe_length, "the length of the texts"),
        groups.NAMED_ITEMS: (facts.describe_items, "the discussion of items"),
        groups.CONSISTENCY: (facts.describe_consistency, "the match between the texts"),
        groups.CART_DESCRIBED: (facts.describe_cart_mentions, "the detail on the cart"),
        groups.VAGUENESS: (facts.describe_vagueness, "the wording"),
        groups.SPELLING: (facts.describe_spelling, "the spelling and use of capitals"),
        groups.TONE: (facts.describe_tone, "the tone"),
        groups.get_record_group(schema): (facts.describe_record, "the record"),
        groups.REUSE: (facts.describe_reuse, f"the originality of {essays}"),
        _WORDING[CART_KEY]: (facts.describe_missing_cart, ""),
        # A policy group contributes only if its own measure has found the fault.
        _REPEATED: (facts.describe_repetition, ""),
        _UNMENTIONED: (facts.describe_unmentioned_cost, ""),
        _ECHO: (lambda *_: Fact(echo, -1), ""),
        _NO_ESSAYS: (lambda *_: Fact(no_essays, -1), ""),
        _NO_TEXT: (lambda *_: Fact("Every text is empty or a placeholder", -1), ""),
    }
