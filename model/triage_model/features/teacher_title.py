"""The teacher's title and the gender that it implies.

No preset includes this family, because a funding queue should not rank by either.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from triage_model.data.batch import Batch
from triage_model.features.categories import CategoryEncoder

_GENDER_BY_PREFIX = {"mr": "male", "mrs": "female", "ms": "female", "miss": "female"}


@dataclass(frozen=True)
class TeacherTitleEncoder(CategoryEncoder):
    """One-hot encodes the `prefix` column."""

    @classmethod
    def get_input_columns(cls, batch: Batch) -> list[str]:
        return ["prefix"]

    @classmethod
    def parse_categories(cls, column_name: str, cell: str) -> Iterable[str]:
        prefix = cell.strip(". ")
        return filter(None, [prefix, _GENDER_BY_PREFIX.get(prefix.casefold())])
