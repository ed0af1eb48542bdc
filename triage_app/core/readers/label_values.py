"""The meaning of a label column's values: approved, declined or skipped."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from triage_app.core.formatting import quote_excerpt, to_single_line
from triage_app.core.verdicts import DISPUTED_LABEL, Verdict
from triage_model.errors import TriageError

APPROVED, DECLINED, SKIPPED = 1.0, 0.0, math.nan
# A column with more distinct values than this does not hold outcomes.
MAX_LABEL_VALUES = 20
_LABELS_BY_STANDARD_VALUE = {
    **dict.fromkeys(("1", "1.0", "yes", "true", Verdict.APPROVED.value), APPROVED),
    **dict.fromkeys(("0", "0.0", "no", "false", "rejected", Verdict.SENT_BACK.value), DECLINED),
    **dict.fromkeys(("", Verdict.UNSURE.value, DISPUTED_LABEL), SKIPPED),
}


class AmbiguousLabelsError(TriageError):
    """The user must choose the label column of the file at `path`, or what its values mean."""

    def __init__(self, message: str, path: Path | None = None) -> None:
        super().__init__(message)
        self.path = path


@dataclass(frozen=True)
class LabelValues:
    """The values that mean approved and declined, in any letter case. "" is an empty cell.

    If only one outcome is given, the column's one other value is the other outcome, unless it is
    in `skipped`. If both are given, all other values are skipped.
    """

    positive: tuple[str, ...] = ()
    negative: tuple[str, ...] = ()
    skipped: tuple[str, ...] = ()

    @classmethod
    def from_standard_values(cls, values: Iterable[str]) -> "LabelValues":
        """Group those of `values` that need no question, such as "yes"."""
        labels = {value: get_standard_label(value) for value in values}
        return cls(
            tuple(value for value, label in labels.items() if label == APPROVED),
            tuple(value for value, label in labels.items() if label == DECLINED),
            # In a checkbox column, the empty cell is the other outcome.
            tuple(value for value, label in labels.items() if label is SKIPPED and len(labels) > 2),
        )

    @property
    def groups(self) -> tuple[tuple[str, ...], ...]:
        return self.positive, self.negative, self.skipped

    def __bool__(self) -> bool:
        return bool(self.positive or self.negative)

    def assign_labels(self, counts_by_value: Mapping[str, int]) -> dict[str, float]:
        """Return the label of each value. Raises `ValueError`, with a clause, if it is unclear."""
        positive, negative, skipped = (
            {normalize_label_value(value) for value in values} for values in self.groups
        )
        if contradictory := positive & negative:
            raise ValueError(
                f"{format_label_value(min(contradictory))} is both positive and negative"
            )
        keys = {value: normalize_label_value(value) for value in counts_by_value}
        for named_keys in (positive, negative):
            if named_keys and named_keys.isdisjoint(keys.values()):
                raise ValueError(f"no label is {format_label_value(min(named_keys))}")
        other_keys = set(keys.values()) - positive - negative - skipped
        if not (positive and negative):
            # An empty cell is undecided, except in a checkbox column, which has no other value.
            other_keys = other_keys - {""} or other_keys
            if len(other_keys) > 1:
                raise ValueError("several other values could be the other outcome")
            (negative if positive else positive).update(other_keys)
        labels_by_key = dict.fromkeys(positive, APPROVED) | dict.fromkeys(negative, DECLINED)
        return {value: labels_by_key.get(key, SKIPPED) for value, key in keys.items()}


def normalize_label_value(value: str) -> str:
    """Return `value` without differences of case and spacing."""
    return to_single_line(value).casefold()


def get_standard_label(value: str) -> float | None:
    """Return the label of a value that needs no question, such as "yes"; otherwise None."""
    return _LABELS_BY_STANDARD_VALUE.get(normalize_label_value(value))


def format_label_value(value: str) -> str:
    """Return `value` quoted, or a word for an empty cell."""
    return quote_excerpt(value) if value else "empty"


def format_value_counts(counts_by_value: Mapping[str, int]) -> str:
    """Return a list such as `"Funded" (12), empty (3)`, of at most `MAX_LABEL_VALUES` values."""
    entries = list(counts_by_value.items())
    text = ", ".join(
        f"{format_label_value(value)} ({count:,})" for value, count in entries[:MAX_LABEL_VALUES]
    )
    omitted_count = len(entries) - MAX_LABEL_VALUES
    return text + (f" and {omitted_count:,} more" if omitted_count > 0 else "")
