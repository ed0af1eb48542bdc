"""The command that audits a batch and approves its fast-track lane."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from triage_app.cli.common import (
    EncodingOption,
    FileArgument,
    GuessOption,
    MappingOption,
    ModelFileOption,
    ResourcesOption,
    SheetOption,
    create_read_options,
    parse_mapping,
    print_load_summary,
)
from triage_app.cli.formatters.console import print_message, print_result, show_progress_bar
from triage_app.cli.models import JsonOption
from triage_model.errors import TriageError

if TYPE_CHECKING:
    from triage_app.core.fast_track.report import FastTrackReport

MAX_ERROR_HELP = (
    "The largest acceptable share of unread approvals that a reviewer would have sent back. "
    "[default: the audit's last limit, or 0.05; --approve needs it for a limit above 0.05]"
)


def run_fast_track(
    file: FileArgument,
    resources: ResourcesOption = None,
    mapping_pairs: MappingOption = None,
    guess: GuessOption = False,
    sheets: SheetOption = None,
    encoding: EncodingOption = None,
    model: ModelFileOption = None,
    max_error: Annotated[float | None, typer.Option(metavar="SHARE", help=MAX_ERROR_HELP)] = None,
    preview: Annotated[bool, typer.Option("--preview", help="Report, and change nothing.")] = False,
    approve: Annotated[bool, typer.Option("--approve", help="Approve, once ready.")] = False,
    reviewer: Annotated[str, typer.Option(metavar="NAME", help="Who approves.")] = "",
    certificate: Annotated[
        Path | None, typer.Option(help="Write the approvals' certificate to this .html file.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Audit a random sample, to approve the likeliest applications unread."""
    from triage_app.core.fast_track.certificate import check_certificate_path, write_certificate
    from triage_app.core.fast_track.report import describe_report
    from triage_app.core.headless.fast_track import FastTrackRequest, apply_fast_track_request
    from triage_app.core.readers import read_batch
    from triage_app.core.scoring.model_form import add_model_schema

    if preview and approve:
        raise TriageError("Give either --preview or --approve.")
    may_start = not (preview or certificate)
    request = FastTrackRequest(max_error, may_start, reviewer if approve else None, preview)
    with show_progress_bar() as progress:
        loaded_batch = read_batch(
            file,
            resources,
            mapping=parse_mapping(mapping_pairs),
            options=add_model_schema(create_read_options(guess, sheets, encoding), model),
            progress=progress.create_subrange(0, 0.2),
        )
        if certificate:
            check_certificate_path(certificate, loaded_batch)
        report, audited_batch = apply_fast_track_request(
            loaded_batch, model, request, progress.create_subrange(0.2, 1)
        )
    print_load_summary(loaded_batch)
    audit_ids = audited_batch.batch.applications["id"].iloc[report.audit_rows].tolist()
    if as_json:
        print_message(describe_report(report))
        print_result(format_report_json(report, audit_ids))
    else:
        next_ids = ["Decide these next:", *audit_ids] if audit_ids else []
        print_result("\n".join([f"Status: {report.status}", describe_report(report), *next_ids]))
    if certificate:
        write_certificate(report, audited_batch, certificate)
        print_message(f"Wrote {certificate}.")


def format_report_json(report: "FastTrackReport", audit_ids: list[str]) -> str:
    document = {
        "status": report.status,
        "audit_ids": audit_ids,
        "eligible_count": len(report.eligible_rows),
        "error_upper_bound": report.error_upper_bound,
        "max_error": report.max_error,
        "audit": report.audit and report.audit.id,
        "audited_count": report.audited_count,
        "error_count": report.error_count,
        "fast_tracked_count": len(report.fast_tracked_rows),
        "expected_audit_size": report.expected_audit_size,
        "expected_saving": report.expected_saving,
    }
    return json.dumps(document, indent=2)
