"""The categories of policy violation, and the location of a detected violation."""

from dataclasses import dataclass
from enum import IntEnum

from triage_model.explanation.types import Span


class PolicyCategory(IntEnum):
    """The value is the category's column in masks and in the classifier's stored weights."""

    PERSONAL_GAIN = 0
    STUDENT_IDENTITY = 1
    DEMEANING = 2
    PROSELYTISING = 3
    CAMPAIGNING = 4
    PROMOTION = 5
    DANGEROUS_ITEM = 6
    CASH = 7
    TEMPLATE = 8


@dataclass(frozen=True)
class TextHit:
    """`span` is a sentence, or a run of overlapping windows in a long sentence."""

    category: PolicyCategory
    span: Span


@dataclass(frozen=True)
class CartHit:
    """`line_index` is zero-based within the application's cart."""

    category: PolicyCategory
    line_index: int
