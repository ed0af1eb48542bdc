"""Agreement between reviewers, as text and as JSON."""

import json
import textwrap
from datetime import UTC, datetime
from typing import Any

from triage_app.cli.formatters.console import format_numeric_table
from triage_app.core.agreement import AgreementReport, Disagreement, formatting
from triage_app.core.review.decision_history import ReviewerDecision

MAX_LISTED_DISAGREEMENTS = 20
LINE_WIDTH_CHARS = 96


def format_report_text(report: AgreementReport) -> str:
    """Return the agreement statistics, approval rates and disagreements as plain text."""
    statistic_lines = [
        f"  {value:>7}  {label}" for value, label in formatting.format_agreement_statistics(report)
    ]
    sections = [
        "\n".join(
            [
                "Agreement",
                *statistic_lines,
                _wrap_paragraph(formatting.format_agreement_notes(report)),
            ]
        )
    ]
    if rows := formatting.format_rate_rows(report):
        rates = format_numeric_table([list(formatting.RATE_HEADINGS), *rows])
        sections.append(f"Approval rates\n{rates}\n{_wrap_paragraph(formatting.RATES_HELP_TEXT)}")
    unresolved = [
        disagreement for disagreement in report.disagreements if not disagreement.resolution
    ]
    resolved_count = len(report.disagreements) - len(unresolved)
    lines = [f"Disagreements: {len(unresolved):,} to resolve, {resolved_count:,} resolved"]
    for disagreement in unresolved[:MAX_LISTED_DISAGREEMENTS]:
        lines.append("  " + " ".join(f"{disagreement.source_id} {disagreement.title}".split()))
        lines += (
            f"    {_format_reviewer_decision(decision)}"
            for decision in disagreement.reviewer_decisions
        )
    if len(unresolved) > MAX_LISTED_DISAGREEMENTS:
        lines.append("  --json lists them all.")
    return "\n\n".join([*sections, "\n".join(lines)])


def format_report_json(report: AgreementReport) -> str:
    """Return `report` as JSON. The keys are part of the public interface."""
    agreement = report.agreement
    counts = {"pairs": agreement.pair_count, "set_aside": report.excluded_pair_count}
    document = {
        "agreement": counts | agreement.model_dump(),
        "reviewers": [rate.model_dump() for rate in report.approval_rates],
        "everyone": report.overall_rate and report.overall_rate.model_dump(exclude={"reviewer"}),
        "disagreements": [
            _serialize_disagreement(disagreement) for disagreement in report.disagreements
        ],
    }
    return json.dumps(document, indent=2)


def _serialize_disagreement(disagreement: Disagreement) -> dict[str, Any]:
    return {
        "id": disagreement.source_id,
        "key": disagreement.version_id,
        "title": disagreement.title,
        "opinions": [
            _serialize_reviewer_decision(decision) for decision in disagreement.reviewer_decisions
        ],
        "resolution": disagreement.resolution
        and _serialize_reviewer_decision(disagreement.resolution),
    }


def _serialize_reviewer_decision(reviewer_decision: ReviewerDecision) -> dict[str, Any]:
    fields = {
        name: value
        for name, value in reviewer_decision.to_row().items()
        if name not in ("id", "since")
    }
    decided_at = datetime.fromtimestamp(reviewer_decision.decided_at, UTC)
    return fields | {"decided_at": decided_at.isoformat(timespec="seconds")}


def _format_reviewer_decision(reviewer_decision: ReviewerDecision) -> str:
    details = filter(
        None, [*reviewer_decision.reasons, reviewer_decision.note and f"“{reviewer_decision.note}”"]
    )
    return " ".join(
        "; ".join([f"{reviewer_decision.reviewer}: {reviewer_decision.verdict}", *details]).split()
    )


def _wrap_paragraph(text: str) -> str:
    return textwrap.fill(text, LINE_WIDTH_CHARS, initial_indent="  ", subsequent_indent="  ")
