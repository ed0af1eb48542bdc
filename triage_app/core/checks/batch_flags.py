"""The flags and lanes of a batch under one rule set."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from triage_app.core.checks.findings import FAST_TRACK_MASK, Lane, assign_lane
from triage_app.core.checks.flags import FLAG_LABELS, CheckFlag
from triage_app.core.checks.rules import DEFAULT_RULES, CustomRule, RuleSet
from triage_model.array_types import BoolArray, IntArray

_FIRST_CUSTOM_BIT = 32


@dataclass(frozen=True, eq=False)
class BatchFlags:
    """`masks` has each row's `CheckFlag` bits and, above them, one bit per enabled custom rule."""

    masks: IntArray
    rules: RuleSet = DEFAULT_RULES

    @classmethod
    def from_rules(
        cls, built_in_masks: IntArray, rules: RuleSet, match_rule: Callable[[CustomRule], BoolArray]
    ) -> Self:
        """Clear the disabled flags of `built_in_masks`, and add the enabled custom rules."""
        masks = built_in_masks.astype(np.int64) & rules.enabled_mask
        for bit, rule in enumerate(rules.enabled_custom_rules, _FIRST_CUSTOM_BIT):
            masks[match_rule(rule)] |= 1 << bit | CheckFlag.CUSTOM_RULE.value
        return cls(masks, rules)

    def with_fast_track_lane(self, rows: IntArray) -> Self:
        """Return a copy whose fast-track lane is the unflagged ones of `rows`."""
        masks = np.where(self.attention_mask, self.masks, np.int64(0))
        masks[rows[masks[rows] == 0]] = FAST_TRACK_MASK
        return replace(self, masks=masks)

    @property
    def attention_mask(self) -> BoolArray:
        return np.asarray((self.masks != 0) & (self.masks != FAST_TRACK_MASK))

    @cached_property
    def factorized_masks(self) -> tuple[IntArray, list[int]]:
        """Each row's index into the distinct masks, and those masks."""
        codes, masks = pd.factorize(self.masks)
        return codes, masks.tolist()

    def get_lane(self, row: int) -> Lane:
        return assign_lane(int(self.masks[row]))

    def format_labels(self, row: int) -> str:
        """Return the row's flags, such as "Copy; Spelling", with custom rules by name."""
        return self.format_mask(int(self.masks[row]))

    def format_mask(self, mask: int) -> str:
        """Return the labels of one value of `masks`."""
        return "; ".join(self._list_labels(mask))

    def count_labels(self, rows: IntArray) -> list[tuple[str, int]]:
        """Return each label that `rows` have and its number of rows, most frequent first."""
        counts = Counter[str]()
        for mask, count in zip(*np.unique(self.masks[rows], return_counts=True), strict=True):
            counts.update(dict.fromkeys(self._list_labels(int(mask)), int(count)))
        return counts.most_common()

    def _list_labels(self, mask: int) -> list[str]:
        labels = []
        for flag in list_flags(mask):
            if flag is CheckFlag.CUSTOM_RULE:
                rules = enumerate(self.rules.enabled_custom_rules, _FIRST_CUSTOM_BIT)
                labels += [rule.name for bit, rule in rules if mask >> bit & 1]
            else:
                labels.append(FLAG_LABELS[flag])
        return labels


def list_flags(mask: int) -> list[CheckFlag]:
    """Return the flags of one value of `BatchFlags.masks`, in priority order."""
    return [flag for flag in CheckFlag if mask & flag.value]
