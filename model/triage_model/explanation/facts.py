"""The finding behind each feature group's contribution, chosen by the measured values."""

from math import isnan
from typing import NamedTuple

from triage_model.data.schema import FormSchema, TextRole
from triage_model.explanation.evidence import Evidence
from triage_model.features.groups import get_request_phrase

_MIN_MISSPELT_FRACTION = 0.03
_MIN_CAPITALS_FRACTION = 0.1
_FEW_ITEM_MENTIONS = 4
_LOW_CART_COVERAGE = 0.6
_NEUTRAL_POLARITY = 0.05


class Fact(NamedTuple):
    """`direction` is 1 if a reader would take `text` as good, -1 if as bad, and otherwise 0.

    `caveat` is a measured weakness of a good fact, for a group that lowers the score.
    """

    text: str
    direction: int = 0
    caveat: str = ""


class FactContext(NamedTuple):
    """`schema` is the batch's form under the model's questions.

    `ranges` maps a key of `ReferenceProfile.reference_ranges` to its 10th and 90th percentiles.
    `essay` and `summary` name the questions of those roles, or are "" if the form has none.
    """

    schema: FormSchema
    ranges: dict[str, tuple[float, float]]
    essay: str
    summary: str

    @classmethod
    def from_schema(
        cls, schema: FormSchema, ranges: dict[str, tuple[float, float]]
    ) -> "FactContext":
        has_request, has_summary = map(
            schema.get_role_sources, (TextRole.REQUEST, TextRole.SUMMARY)
        )
        essay = get_request_phrase(schema) if has_request else ""
        summary = schema.get_role_phrase(TextRole.SUMMARY) if has_summary else ""
        return cls(schema, ranges, essay, summary)


def _format_count(count: float, noun: str) -> str:
    return f"{count:,.0f} {noun}{'' if count == 1 else 's'}"


def _format_share(count: float, total: float, noun: str) -> str:
    """Return text such as "none of the 4 cart lines". If `total` is 1, so must `count` be."""
    if total == 1:
        return f"the only {noun}"
    if count == total:
        return f"both {noun}s" if total == 2 else f"all {total:,.0f} {noun}s"
    return f"{f'{count:,.0f}' if count else 'none'} of the {total:,.0f} {noun}s"


def _compare_with_range(
    text: str, value: float, bounds: tuple[float, float] | None, low_word: str, high_direction: int
) -> Fact:
    """Append a comparison to `text` if `value` is outside `bounds`, the training percentiles."""
    if bounds and value > bounds[1]:
        return Fact(f"{text}, more than 9 in 10 past requests", high_direction)
    if bounds and value < bounds[0]:
        return Fact(f"{text}, {low_word} than 9 in 10 past requests", -high_direction)
    return Fact(text)


def describe_cost(evidence: Evidence, context: FactContext) -> Fact:
    has_carts = context.schema.has_carts
    if isnan(cost := evidence.total_cost):
        return Fact("The cart's cost is not known" if has_carts else "The amount is not known")
    amount = f"{cost:,.{0 if cost >= 10 else 2}f}"
    text = f"The cart costs ${amount}" if has_carts else f"The amount requested is {amount}"
    return _compare_with_range(text, cost, context.ranges.get("total_cost"), "less", -1)


def describe_cart_size(evidence: Evidence, context: FactContext) -> Fact:
    line_count, quantity = evidence.cart_line_count, evidence.cart_quantity
    if isnan(line_count):
        return Fact("The number of cart lines is not known")
    text = f"The cart has {_format_count(line_count, 'line')}"
    fact = _compare_with_range(text, line_count, context.ranges.get("cart_lines"), "fewer", -1)
    if fact.direction or not quantity > line_count:
        return fact
    return Fact(f"{text}, for {_format_count(quantity, 'unit')} in all")


def describe_experience(evidence: Evidence, context: FactContext) -> Fact | None:
    if isnan(count := evidence.previous_project_count):
        if not context.schema.has_teachers:
            return None
        return Fact(
            f"The {context.schema.applicant_noun}'s number of earlier projects is not known"
        )
    if not count:
        return Fact(f"This is the {context.schema.applicant_noun}'s first project", -1)
    text = (
        f"The {context.schema.applicant_noun} has posted {_format_count(count, 'earlier project')}"
    )
    return _compare_with_range(text, count, context.ranges.get("previous_projects"), "fewer", 1)


def describe_length(evidence: Evidence, context: FactContext) -> Fact:
    if context.essay and not evidence.essay_word_count:
        return Fact(f"There is no {context.essay}", -1)
    text = f"The {context.essay} has {_format_count(evidence.essay_word_count, 'word')}"
    request_keys = context.schema.get_keys(TextRole.REQUEST)
    if context.essay and len(request_keys) == 1:
        bounds = context.ranges.get(request_keys[0])
        fact = _compare_with_range(text, evidence.essay_content_word_count, bounds, "less", 1)
        if fact.direction:  # the percentiles are of content words, not of all words
            return Fact(fact.text.replace(" than 9", " detail than 9"), fact.direction)
    match context.schema.get_role_sources(TextRole.BACKGROUND):
        case [background] if background.has_default_label:
            return Fact(f"{text}, and the one on the students {evidence.students_word_count:,.0f}")
    return Fact(
        f"The answers have {_format_count(sum(evidence.answer_word_counts), 'word')} in all"
    )


def _describe_overlap(
    evidence: Evidence, context: FactContext, count: float, total: float, noun: str
) -> Fact:
    if not evidence.essay_word_count:
        return Fact(f"There is no {context.essay}", -1)
    if total == 1 and not count:
        return Fact(f"The {context.essay} leaves out the {context.summary}'s only {noun}", -1)
    direction = 1 if count >= 0.75 * total else -1 if count <= total / 3 else 0
    share = _format_share(count, total, noun)
    return Fact(f"The {context.essay} uses {share} of the {context.summary}", direction)


def describe_items(evidence: Evidence, context: FactContext) -> Fact | None:
    if not (context.essay and context.summary):
        return None
    if not evidence.summary_word_count:
        return Fact(f"There is no {context.summary} that names the items", -1)
    if isnan(total := evidence.summary_item_count):
        return None
    mention_count = evidence.item_mention_count
    if not total:
        essay_text = f" or the {context.essay}"
        if mention_count:
            essay_text = f", and {_format_count(mention_count, 'item word')} in the {context.essay}"
        return Fact(f"The model recognises no item in the {context.summary}{essay_text}")
    fact = _describe_overlap(evidence, context, evidence.discussed_item_count, total, "item word")
    if mention_count <= _FEW_ITEM_MENTIONS:
        return fact._replace(caveat=f"has only {_format_count(mention_count, 'item word')} in all")
    return fact


def describe_consistency(evidence: Evidence, context: FactContext) -> Fact | None:
    if not (context.essay and context.summary):
        return None
    if not evidence.summary_word_count:
        return Fact(f"There is no {context.summary} to compare with the essay", -1)
    if not evidence.summary_key_word_count:
        return Fact(f"The {context.summary} has no specific word", -1)
    return _describe_overlap(
        evidence,
        context,
        evidence.shared_key_word_count,
        evidence.summary_key_word_count,
        "key word",
    )


def describe_cart_mentions(evidence: Evidence, context: FactContext) -> Fact | None:
    total, mentioned_count = evidence.listed_line_count, evidence.mentioned_line_count
    unmentioned_count = evidence.unmentioned_line_count
    if not evidence.cart_word_count:
        return Fact("No cart items are listed")
    if not (mentioned_count > 0 or unmentioned_count > 0):
        return None
    coverage = evidence.covered_cart_word_fraction
    caveat = f"only {coverage:.0%} of the cart's words" if coverage < _LOW_CART_COVERAGE else ""
    if total <= 1:  # 0 for a cart that came summarised, which is judged as a whole
        noun = "the cart's only line" if total else "the cart"
        if unmentioned_count:
            return Fact(f"The text never mentions {noun}", -1)
        return Fact(f"The text mentions {noun if total else 'items in the cart'}", 1, caveat)
    if unmentioned_count == total:
        return Fact(f"The text mentions none of the {total:,.0f} cart lines", -1)
    if unmentioned_count and unmentioned_count * 4 > mentioned_count:
        share = _format_share(unmentioned_count, total, "cart line")
        return Fact(f"The text never mentions {share}", -1)
    share = _format_share(mentioned_count, total, "cart line")
    return Fact(f"The text mentions {share}", int(mentioned_count >= 0.75 * total), caveat)


def describe_vagueness(evidence: Evidence, context: FactContext) -> Fact | None:
    count = evidence.essay_vague_word_count + evidence.summary_vague_word_count
    if not (names := [name for name in (context.essay, context.summary) if name]) or isnan(count):
        return None
    subject = f"The {' and '.join(names)} {'has' if len(names) == 1 else 'have'}"
    if not count:
        return Fact(f"{subject} no vague words", 1)
    return Fact(f"{subject} {_format_count(count, 'vague word')}", -1 if count > 3 else 0)


def describe_spelling(evidence: Evidence, context: FactContext) -> Fact | None:
    if evidence.capitals_fraction >= _MIN_CAPITALS_FRACTION:
        return Fact(f"{evidence.capitals_fraction:.0%} of the {context.essay} is in capitals", -1)
    if isnan(evidence.misspelt_fraction):
        return None
    count = round(evidence.misspelt_fraction * evidence.essay_word_count)
    if not count:
        return Fact(f"No misspelt word was found in the {context.essay}", 1)
    direction = -1 if evidence.misspelt_fraction >= _MIN_MISSPELT_FRACTION else 0
    return Fact(f"The {context.essay} has {_format_count(count, 'misspelt word')}", direction)


def describe_tone(evidence: Evidence, context: FactContext) -> Fact | None:
    if isnan(polarity := evidence.polarity):
        return None
    tone = "positive" if polarity > 0 else "negative"
    tone = "neutral" if abs(polarity) < _NEUTRAL_POLARITY else tone
    return Fact(f"The {context.essay}'s tone is {tone} ({polarity:+.2f})")


def describe_record(evidence: Evidence, context: FactContext) -> Fact:
    sent_back_count = evidence.sent_back_count
    if not (total := sent_back_count + evidence.approved_count) > 0:
        return Fact(f"The model knows no earlier decision for this {context.schema.applicant_noun}")
    if sent_back_count:
        text = f"{sent_back_count:,.0f} of {_format_count(total, 'earlier decision')}"
        direction = -1 if sent_back_count > total / 5 else 0
        return Fact(f"The {context.schema.applicant_noun} was sent back in {text}", direction)
    share = _format_share(total, total, "earlier decision")
    return Fact(f"The {context.schema.applicant_noun} was approved in {share}", 1)


def describe_reuse(evidence: Evidence, context: FactContext) -> Fact | None:
    if isnan(count := evidence.earlier_copy_count):
        return None
    if count:
        return Fact(f"The {context.essay} was used in {_format_count(count, 'past request')}", -1)
    return Fact(f"The {context.essay} is in no earlier request that the model learned from", 1)


def describe_missing_answers(
    indices: list[int], phrase: str, evidence: Evidence, context: FactContext
) -> Fact | None:
    """`indices` are those of the questions, in `Evidence.answer_word_counts`."""
    has_answer = any(evidence.answer_word_counts[index] for index in indices)
    return None if has_answer else Fact(f"There is no {phrase}")


def describe_missing_cart(evidence: Evidence, context: FactContext) -> Fact | None:
    return None if evidence.cart_word_count else Fact("No cart items are listed")


def describe_repetition(evidence: Evidence, context: FactContext) -> Fact:
    count_text = _format_count(evidence.repeated_word_count, "word")
    return Fact(f"The text is padded with at least {count_text} of repeats", -1)


def describe_unmentioned_cost(evidence: Evidence, context: FactContext) -> Fact:
    if evidence.unmentioned_fraction >= 1:
        return Fact("Nothing that the cart pays for is mentioned", -1)
    measure = "cost" if evidence.total_cost > 0 else "lines"
    fraction = min(evidence.unmentioned_fraction, 0.99)
    return Fact(f"Unmentioned items are {fraction:.0%} of the cart's {measure}", -1)
