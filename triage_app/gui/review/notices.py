"""Notices shown above the essay: changes since a decision, and check findings."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, groupby, islice
from typing import TYPE_CHECKING

from triage_app.core.checks.findings import Finding
from triage_app.core.checks.flags import FLAG_LABELS, CheckFlag
from triage_app.core.highlights import MAX_SPANS
from triage_app.core.scoring.application import Application
from triage_app.gui import formatting
from triage_model.explanation.types import Span

if TYPE_CHECKING:
    from triage_app.core.storage import Decision

CHANGES_LINK, DUPLICATES_LINK = "changes", "duplicates"
LINK_LABELS = {CHANGES_LINK: "See what changed", DUPLICATES_LINK: "Compare"}
MAX_NOTICES_PER_KIND = 3


@dataclass(frozen=True)
class Notice:
    """A message with the `spans` it refers to. `link` is a key of `LINK_LABELS`, or empty."""

    text: str
    spans: tuple[Span, ...] = ()
    link: str = ""


def make_changed_notice(previous_decision: Decision) -> Notice:
    """Return the notice for an application edited since `previous_decision`."""
    details = formatting.format_decision_details(previous_decision)
    description = formatting.describe_decision(previous_decision)
    text = f"Changed since it was {description[0].lower()}{description[1:]}"
    return Notice(f"{text}: {details}." if details else f"{text}.", link=CHANGES_LINK)


def create_late_cart_notice(previous_decision: Decision) -> Notice:
    """Return the notice for a cart that was loaded after `previous_decision`."""
    description = formatting.describe_decision(previous_decision)
    return Notice(f"{description}, before this cart arrived.", link=CHANGES_LINK)


def iter_finding_notices(application: Application, findings: Sequence[Finding]) -> Iterator[Notice]:
    """Yield notices in flag order, which is by priority.

    At most `MAX_NOTICES_PER_KIND` are yielded per flag; the last summarises any excess findings.
    """

    def collect_spans(*source_findings: Finding) -> tuple[Span, ...]:
        text_spans = (span for finding in source_findings for span in finding.spans)
        line_spans = (
            application.lines[line_index].span
            for finding in source_findings
            for line_index in finding.line_indices
        )
        return tuple(islice(chain(text_spans, line_spans), MAX_SPANS))

    for flag, group in groupby(
        sorted(findings, key=lambda finding: finding.flag), lambda finding: finding.flag
    ):
        flag_findings = list(group)
        listed_count = (
            len(flag_findings)
            if len(flag_findings) <= MAX_NOTICES_PER_KIND
            else MAX_NOTICES_PER_KIND - 1
        )
        for finding in flag_findings[:listed_count]:
            yield Notice(
                finding.message,
                collect_spans(finding),
                DUPLICATES_LINK if flag is CheckFlag.DUPLICATE else "",
            )
        if excess := flag_findings[listed_count:]:
            excess_count = len(
                {line_index for finding in excess for line_index in finding.line_indices}
            ) or len(excess)
            yield Notice(f"{FLAG_LABELS[flag]}: {excess_count:,} more.", collect_spans(*excess))
