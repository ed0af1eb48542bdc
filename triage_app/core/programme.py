"""The subject matter of a batch, which selects the wording, the checks and the default policy."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from triage_model.data.batch import Batch

_MAX_SAMPLE_ROWS = 200
_MIN_SAMPLE_ROWS = 20
_MAX_SAMPLE_CHARS = 2000
# Plural, because an applicant for a scholarship is "a student".
_CLASSROOM_PATTERN = r"(?i)\b(?:students|pupils|classroom)\b"
_MIN_CLASSROOM_FRACTION = 0.5


@dataclass(frozen=True)
class Programme:
    """`is_classroom` is set where teachers apply on behalf of their students."""

    is_classroom: bool
    has_carts: bool

    @property
    def applicant_noun(self) -> str:
        return "teacher" if self.is_classroom else "applicant"

    @property
    def answer_noun(self) -> str:
        return "essay" if self.is_classroom else "answer"


CLASSROOM_PROGRAMME = Programme(is_classroom=True, has_carts=True)


def detect_programme(batch: "Batch") -> Programme:
    """Classify `batch` by a sample of its text, as any form can be put in the default columns.

    The schema decides if there are too few rows, or if the batch has the whole default layout.
    """
    schema = batch.schema
    sample = batch.applications.iloc[:: len(batch) // _MAX_SAMPLE_ROWS + 1]
    has_cart_text = len(batch.lines) > 0 or bool((sample["cart"] != "").any())
    if len(sample) < _MIN_SAMPLE_ROWS or (schema.has_students and has_cart_text):
        is_classroom = schema.has_students
    else:
        matches = {
            key: sample[key].str.slice(0, _MAX_SAMPLE_CHARS).str.contains(_CLASSROOM_PATTERN)
            for key in schema.question_keys
        }
        fraction = sample[[]].assign(**matches).any(axis=1).mean()
        is_classroom = bool(fraction >= _MIN_CLASSROOM_FRACTION)
    return Programme(
        is_classroom,
        has_cart_text or (is_classroom and (schema.has_carts or schema.has_default_questions)),
    )
