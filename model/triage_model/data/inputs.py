"""The inputs of a batch that a model learns from."""

from collections.abc import Collection
from dataclasses import dataclass
from enum import StrEnum

import pandas as pd

from triage_model.data.batch import EXTRA_PREFIX, Batch
from triage_model.data.schema import CART_KEY

_MIN_NUMERIC_FRACTION = 0.9
_CART_COLUMNS = (CART_KEY, "cart_lines", "cart_quantity", "mean_price", "total_cost")


class InputKind(StrEnum):
    """The values are shown to users."""

    QUESTION = "question"
    NUMBER = "number"
    CATEGORY = "category"
    TIME = "time"
    APPLICANT = "applicant"
    CART = "cart"


_STANDARD_INPUTS = {
    "teacher": ("Applicant id", InputKind.APPLICANT),
    "state": ("State", InputKind.CATEGORY),
    "grade": ("Grade", InputKind.CATEGORY),
    "subjects": ("Subjects", InputKind.CATEGORY),
    "subcategories": ("Subcategories", InputKind.CATEGORY),
    "previous_projects": ("Previous projects", InputKind.NUMBER),
    "submitted": ("Time submitted", InputKind.TIME),
}


@dataclass(frozen=True)
class ModelInput:
    """A column of `Batch.applications`, with its heading. `total_cost` stands for the cart."""

    key: str
    label: str
    kind: InputKind

    def get_values(self, batch: Batch) -> pd.Series:
        """Return floats for a number, time or cart, and otherwise text. `batch` may lack `key`."""
        if self.kind in (InputKind.QUESTION, InputKind.CATEGORY, InputKind.APPLICANT):
            return batch.applications.reindex(columns=[self.key], fill_value="")[self.key]
        if self.kind is InputKind.TIME:
            return (batch.applications[self.key] - pd.Timestamp(0)).dt.total_seconds()
        table = batch.extra_numbers if self.key.startswith(EXTRA_PREFIX) else batch.applications
        return table.reindex(columns=[self.key])[self.key]


def list_inputs(batch: Batch) -> list[ModelInput]:
    """Return the inputs for which some application of `batch` has a value."""
    schema = batch.schema
    numeric_extras = find_numeric_extras(batch)
    has_cart_text = (batch.applications[CART_KEY] != "").any()
    defaults = _STANDARD_INPUTS | {
        "total_cost": ("Cart", InputKind.CART) if has_cart_text else ("Cost", InputKind.NUMBER)
    }
    for key in batch.extra_columns:
        defaults[key] = key, InputKind.NUMBER if key in numeric_extras else InputKind.CATEGORY
    inputs = [
        ModelInput(field.key, field.label[:1].upper() + field.label[1:], InputKind.QUESTION)
        for field in schema.questions
    ]
    for key, (label, kind) in defaults.items():
        heading = None if kind is InputKind.CART else schema.get_label(key)
        inputs.append(ModelInput(key, heading or label, kind))
    return [
        model_input
        for model_input in inputs
        if model_input.kind is InputKind.CART or mask_filled(model_input.get_values(batch)).any()
    ]


def mask_filled(values: pd.Series) -> pd.Series:
    """Return a mask of the results of `ModelInput.get_values` that are not missing."""
    return values.notna() if values.dtype == float else values != ""


def find_numeric_extras(batch: Batch) -> list[str]:
    """Return the extra columns whose values are nearly all numbers, sorted by name."""
    return sorted(
        extra
        for extra, numbers in batch.extra_numbers.items()
        if isinstance(extra, str)
        and numbers.count() > _MIN_NUMERIC_FRACTION * (batch.applications[extra] != "").sum()
    )


def clear_inputs(batch: Batch, keys: Collection[str]) -> Batch:
    """Return `batch` with the inputs `keys` missing, so that no model uses or stores them."""
    if not keys:
        return batch
    clears_cart = "total_cost" in keys
    columns = [*keys, *(_CART_COLUMNS if clears_cart else ())]
    applications, extras = (
        table.drop(columns=columns, errors="ignore")
        for table in (batch.applications, batch.extra_numbers)
    )
    return Batch.from_frames(
        applications, None if clears_cart else batch.lines, extras, batch.schema
    )
