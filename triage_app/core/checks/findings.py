"""Result types of the checks."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING

from triage_app.core.checks.flags import FLAG_LABELS, CheckFlag
from triage_model.explanation.types import Span

if TYPE_CHECKING:
    from triage_app.core.checks.rules import CustomRule
    from triage_model.array_types import BoolArray


class Lane(StrEnum):
    """How closely an application must be read. The values are exported."""

    ATTENTION = "attention"
    STANDARD = "standard"
    FAST_TRACK = "fast-track"


LANE_LABELS = {
    Lane.ATTENTION: "Needs attention",
    Lane.STANDARD: "Standard",
    Lane.FAST_TRACK: "Fast track",
}
# The whole mask of an unflagged row in the fast-track lane. It is not a `CheckFlag`.
FAST_TRACK_MASK = 1 << 31


def assign_lane(mask: int) -> Lane:
    """Return the lane of an application whose finished checks gave the flags in `mask`."""
    if mask == FAST_TRACK_MASK:
        return Lane.FAST_TRACK
    return Lane.ATTENTION if mask else Lane.STANDARD


@dataclass(frozen=True)
class Finding:
    """One result of a check, with the text spans or zero-based cart lines that caused it.

    `message` may quote the applicant, so it must be displayed as plain text. `rule` is set for
    `CheckFlag.CUSTOM_RULE`.
    """

    flag: CheckFlag
    message: str
    spans: tuple[Span, ...] = ()
    line_indices: tuple[int, ...] = ()
    rule: "CustomRule | None" = None

    @property
    def label(self) -> str:
        return self.rule.name if self.rule else FLAG_LABELS[self.flag]


@dataclass(frozen=True)
class LineMention:
    """Whether and where the text mentions a cart line. `is_mentioned` is None if unknown."""

    is_mentioned: bool | None
    spans: tuple[Span, ...]


@dataclass(frozen=True)
class ApplicationFindings:
    """The results of all checks on one application.

    `line_mentions` has one entry per cart line. `unmentioned_items` names every unmentioned line by
    descending cost, including those below the threshold for a finding.
    """

    findings: tuple[Finding, ...]
    line_mentions: tuple[LineMention, ...]
    unmentioned_items: tuple[str, ...]


@dataclass(frozen=True)
class CheckResult:
    """One check's result on a chunk. Call `build_findings` only for a flagged single-row chunk."""

    is_flagged: "BoolArray"
    build_findings: Callable[[], Iterable[Finding]]
