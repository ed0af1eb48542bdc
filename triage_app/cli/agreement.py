"""Commands for reviewer agreement, and for sharing a batch without a server."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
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
    warn_if_no_skill,
)
from triage_app.cli.formatters.console import (
    format_text_table,
    print_message,
    print_result,
    show_progress_bar,
)
from triage_app.core.team import Membership, open_team_client
from triage_app.core.verdicts import Verdict
from triage_model.errors import TriageError

if TYPE_CHECKING:
    from triage_app.core.storage import ReviewStore

LocalOption = Annotated[
    bool, typer.Option("--local", help="Use your own store, not the team server's.")
]


class ResolutionChoice(StrEnum):
    """The ways to resolve a disagreement, as typed on the command line."""

    APPROVE = "approve"
    SEND_BACK = "send-back"
    REOPEN = "reopen"


def show_agreement(
    as_json: Annotated[bool, typer.Option("--json", help="Print it all as JSON.")] = False,
    local: LocalOption = False,
) -> None:
    """Show how far reviewers agree, their approval rates and their disagreements."""
    from triage_app.cli.formatters.agreement import format_report_json, format_report_text
    from triage_app.core.agreement import build_agreement_report

    with _open_store(local) as store, show_progress_bar() as progress:
        report = build_agreement_report(store, progress)
    print_result(format_report_json(report) if as_json else format_report_text(report))


def resolve_disagreement(
    application: Annotated[str, typer.Argument(metavar="ID", help="The application's id or key.")],
    ruling: Annotated[ResolutionChoice, typer.Argument(help="reopen takes a resolution back.")],
    reason: Annotated[list[str] | None, typer.Option(help="May be repeated.")] = None,
    note: Annotated[str, typer.Option(help="For the record.")] = "",
    name: Annotated[str, typer.Option("--as", help="Your name, if not the window's.")] = "",
    local: LocalOption = False,
) -> None:
    """Settle a disagreement."""
    from triage_app.core import agreement
    from triage_app.core.config.preferences import Preferences

    with _open_store(local) as store:
        if not (name := store.login or name.strip() or Preferences.load_from_disk().reviewer):
            raise TriageError("A resolution is kept in your name: give it with --as NAME.")
        disagreement = agreement.build_agreement_report(store).find_disagreement(application)
        if ruling is ResolutionChoice.REOPEN:
            agreement.reopen_disagreement(store, disagreement, name)
            print_message(f"Reopened the disagreement on {disagreement.source_id}.")
        else:
            verdict = Verdict.APPROVED if ruling is ResolutionChoice.APPROVE else Verdict.SENT_BACK
            agreement.resolve_disagreement(store, disagreement, name, verdict, reason or (), note)
            print_message(f"Resolved {disagreement.source_id} as {verdict}.")


def split_applications(
    file: FileArgument,
    reviewers: Annotated[list[str], typer.Argument(metavar="NAME...", help="The reviewers.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A folder, if not that of FILE.")
    ] = None,
    twice: Annotated[
        float, typer.Option(min=0, max=100, metavar="PERCENT", help="The share for two reviewers.")
    ] = 10,
    resources: ResourcesOption = None,
    mapping_pairs: MappingOption = None,
    guess: GuessOption = False,
    sheets: SheetOption = None,
    encoding: EncodingOption = None,
    model: ModelFileOption = None,
) -> None:
    """Deal the applications still to review into one file for each reviewer."""
    from triage_app.core.agreement import split_batch
    from triage_app.core.headless.loading import create_review_service
    from triage_app.core.scoring.batch_scoring import load_and_score_batch
    from triage_app.core.storage import ReviewStore

    with ReviewStore() as store, show_progress_bar() as progress:
        mapping = parse_mapping(mapping_pairs)
        output_directory = output or file.absolute().parent
        scored_batch = load_and_score_batch(
            file,
            resources,
            model,
            progress.create_subrange(0, 0.5),
            mapping=mapping,
            options=create_read_options(guess, sheets, encoding),
        )
        review_service = create_review_service(store, scored_batch.loaded_batch)
        split_result = split_batch(
            scored_batch,
            review_service,
            reviewers,
            twice / 100,
            output_directory,
            progress.create_subrange(0.5, 1),
        )
    print_load_summary(scored_batch.loaded_batch)
    warn_if_no_skill(scored_batch.model, scored_batch.batch)
    print_result(
        "\n".join(
            f"{path}: {row_count:,}" for path, row_count in split_result.row_counts_by_path.items()
        )
    )
    print_message(split_result.summary)


def import_lists(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The batch that was shared.")],
    lists: Annotated[list[Path], typer.Argument(metavar="LIST...", help="Reviewers' exports.")],
    resources: ResourcesOption = None,
    mapping_pairs: MappingOption = None,
    guess: GuessOption = False,
    sheets: SheetOption = None,
    encoding: EncodingOption = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="List what would change, and save nothing.")
    ] = False,
    match_by_name: Annotated[
        bool, typer.Option("--match-by-name", help="Reviewers of one name are one person.")
    ] = False,
) -> None:
    """Take in the decisions that other reviewers exported."""
    from triage_app.core.agreement import import_decisions
    from triage_app.core.config.preferences import Preferences
    from triage_app.core.headless.loading import create_review_service
    from triage_app.core.readers import read_batch
    from triage_app.core.scoring.model_form import add_model_schema
    from triage_app.core.storage import ReviewStore

    with ReviewStore() as store, show_progress_bar() as progress:
        mapping = parse_mapping(mapping_pairs)
        loaded_batch = read_batch(
            file,
            resources,
            mapping=mapping,
            options=add_model_schema(create_read_options(guess, sheets, encoding)),
            progress=progress.create_subrange(0, 0.2),
        )
        review_service = create_review_service(store, loaded_batch)
        review_service.reviewer = Preferences.load_from_disk().reviewer
        import_result = import_decisions(
            review_service,
            lists,
            progress.create_subrange(0.2, 1),
            preview=dry_run,
            match_by_name=match_by_name,
        )
    if dry_run and import_result.changes:
        print_result(
            format_text_table(
                [["Application", "Reviewer", "Change"], *import_result.format_changes()]
            )
        )
    print_result(import_result.summary)
    if import_result.changes and not dry_run:
        print_message("`triage team undo-import` takes this back.")


def undo_last_import() -> None:
    """Take back the last import. Repeat it to take back earlier ones."""
    from triage_app.core.agreement import undo_import
    from triage_app.core.config.preferences import Preferences
    from triage_app.core.storage import ReviewStore

    with ReviewStore() as store:
        print_result(undo_import(store, Preferences.load_from_disk().reviewer).summary)


@contextmanager
def _open_store(use_local_store: bool) -> Iterator["ReviewStore"]:
    """Yield the team's store, synchronised before and after, or else the local store."""
    from triage_app.core.storage import ReviewStore

    if use_local_store or not Membership.load_from_disk():
        with ReviewStore() as store:
            yield store
        return
    with open_team_client() as client:
        client.sync_with_server()
        client.require_admin()
        earlier_rejections = client.store.list_rejections()
        yield client.store
        client.sync_with_server()
        for rejection in client.store.list_rejections():
            if rejection not in earlier_rejections:
                raise TriageError(f"The server refused {rejection.description}. {rejection.reason}")
