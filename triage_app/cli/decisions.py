"""The command that records decisions."""

from enum import StrEnum
from typing import Annotated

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
from triage_app.cli.formatters.console import print_message, show_progress_bar
from triage_app.core.verdicts import Verdict

VERDICTS = {"approved": Verdict.APPROVED, "sent-back": Verdict.SENT_BACK, "unsure": Verdict.UNSURE}
VerdictName = StrEnum("VerdictName", list(VERDICTS))  # type: ignore[misc]


def decide_applications(
    file: FileArgument,
    ids: Annotated[list[str], typer.Argument(metavar="ID...", help="The applications' ids.")],
    verdict: Annotated[VerdictName, typer.Option(help="The decision on each application.")],
    reviewer: Annotated[str, typer.Option(metavar="NAME", help="In a team, your login.")],
    reasons: Annotated[list[str] | None, typer.Option("--reason", help="May be repeated.")] = None,
    note: Annotated[str | None, typer.Option(help="A note for the record.")] = None,
    resources: ResourcesOption = None,
    mapping_pairs: MappingOption = None,
    guess: GuessOption = False,
    sheets: SheetOption = None,
    encoding: EncodingOption = None,
    model: ModelFileOption = None,
) -> None:
    """Record an individual decision on each of these applications."""
    from triage_app.core.headless.decisions import DecisionRequest, record_decisions
    from triage_app.core.readers import read_batch
    from triage_app.core.scoring.model_form import add_model_schema

    request = DecisionRequest(ids, VERDICTS[verdict], reviewer, reasons or [], note)
    with show_progress_bar() as progress:
        loaded_batch = read_batch(
            file,
            resources,
            mapping=parse_mapping(mapping_pairs),
            options=add_model_schema(create_read_options(guess, sheets, encoding), model),
            progress=progress.create_subrange(0, 0.2),
        )
        message = record_decisions(loaded_batch, request, model, progress.create_subrange(0.2, 1))
    print_load_summary(loaded_batch)
    print_message(message)
