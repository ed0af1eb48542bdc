"""The features of a model that read an input which the scored form does not have."""

from triage_model.data.schema import CART_KEY, FormSchema
from triage_model.features import groups
from triage_model.features.base import CART_TOTALS_FIELD, FeatureSpec
from triage_model.features.policy import POLICY_SPECS

_CLASSROOM_INPUTS = (
    "teacher",
    "prefix",
    "state",
    "grade",
    "subjects",
    "subcategories",
    "previous_projects",
    "submitted",
)
_POLICY_GROUPS = {spec.group for spec in POLICY_SPECS}


def mark_absent_inputs(specs: list[FeatureSpec], schema: FormSchema) -> list[FeatureSpec]:
    """Move them to `groups.ABSENT`: they are no reason that an applicant could act on.

    `schema` is a result of `match_questions`, so it has the model's layout.
    Policy features keep their groups.
    """
    absent_fields = {question.key for question in schema.questions if not question.sources}
    # A model of another form uses only those of these inputs that its form had.
    if schema.has_default_questions and not schema.has_teachers:
        absent_fields |= {key for key in _CLASSROOM_INPUTS if schema.get_label(key) is None}
    absent_groups = set()
    if not schema.has_carts:
        absent_fields.add(CART_KEY)
        absent_groups.add(groups.CART_SIZE)
        if schema.get_label("total_cost") is None:
            absent_fields.add(CART_TOTALS_FIELD)
    if not absent_fields:
        return specs
    return [
        spec._replace(group=groups.ABSENT)
        if (spec.field in absent_fields or spec.group in absent_groups)
        and spec.group not in _POLICY_GROUPS
        else spec
        for spec in specs
    ]
