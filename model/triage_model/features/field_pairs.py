"""The pairs of text fields whose overlap and similarity are features."""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

from triage_model.data.schema import CART_KEY, FormSchema, TextRole
from triage_model.features import groups
from triage_model.features.base import FeatureSpec

# The number of pairs is quadratic in this, so a longer form is compared by role.
_MAX_PAIRED_QUESTIONS = 6


class FieldPair(NamedTuple):
    """Each side is the keys of one or more fields, which are read as one text."""

    spec: FeatureSpec
    first_keys: tuple[str, ...]
    second_keys: tuple[str, ...]


def iter_field_pairs(schema: FormSchema, name_prefix: str) -> Iterator[FieldPair]:
    """Yield each pair, named `name_prefix` followed by the phrases of its sides."""
    phrases: dict[tuple[str, ...], str]
    if len(schema.questions) <= _MAX_PAIRED_QUESTIONS:
        phrases = {(question.key,): question.phrase for question in schema.questions}
    else:
        roles = filter(schema.get_keys, TextRole)
        phrases = {schema.get_keys(role): schema.get_role_phrase(role) for role in roles}
    phrases[(CART_KEY,)] = CART_KEY
    for first, second in combinations(phrases, 2):
        name = f"{name_prefix} the {phrases[first]} and the {phrases[second]}"
        group = groups.CART_DESCRIBED if CART_KEY in second else groups.CONSISTENCY
        yield FieldPair(FeatureSpec(name, group, second[0]), first, second)
