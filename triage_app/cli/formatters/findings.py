"""The results of the checks, as text and as JSON values."""

from collections.abc import Sequence
from typing import Any

from triage_app.core.checks.batch_flags import BatchFlags
from triage_app.core.checks.findings import Finding, assign_lane
from triage_app.core.checks.flags import FLAG_NAMES
from triage_app.core.formatting import to_single_line
from triage_model.data.batch import Batch

_MAX_PRINTED_FINDINGS = 20


def format_flagged_rows(batch: Batch, flags: BatchFlags) -> str:
    """Return a count, then the id and flags of each application in the attention lane."""
    ids = batch.applications["id"][flags.attention_mask]
    lines = [
        f"  {to_single_line(id_)}: {flags.format_labels(row)}"
        for row, id_ in zip(flags.attention_mask.nonzero()[0].tolist(), ids, strict=True)
    ]
    verb = "needs" if len(lines) == 1 else "need"
    return "\n".join([f"{len(lines):,} of {len(batch):,} {verb} attention.", *lines])


def format_findings(findings: Sequence[Finding]) -> str:
    """Return one application's lane, and its findings below it."""
    lines = [f"  {finding.message}" for finding in findings[:_MAX_PRINTED_FINDINGS]]
    if omitted_count := len(findings) - len(lines):
        lines.append(f"  and {omitted_count:,} more")
    return "\n".join([f"Lane: {assign_lane(bool(findings))}", *lines])


def serialize_findings(findings: Sequence[Finding]) -> dict[str, Any]:
    """Return the `lane` and `findings` keys of `explain --json`."""
    return {
        "lane": assign_lane(bool(findings)),
        "findings": [
            {"flag": FLAG_NAMES[finding.flag], "label": finding.label, "message": finding.message}
            for finding in findings
        ],
    }
