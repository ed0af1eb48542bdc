"""Commands for a team's server, members and published batches."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from triage_app.cli.common import (
    EncodingOption,
    FileArgument,
    GuessOption,
    MappingOption,
    ResourcesOption,
    SheetOption,
    create_read_options,
    parse_mapping,
    print_load_summary,
    warn_if_no_skill,
)
from triage_app.cli.formatters.console import (
    format_numeric_table,
    print_message,
    print_result,
    show_progress_bar,
)
from triage_app.cli.store import format_erasure_plan
from triage_app.core.team import open_team_client, require_team_extra
from triage_model.errors import TriageError

app = typer.Typer(help="Review as a team, with a server or without.", rich_markup_mode=None)

UrlArgument = Annotated[str, typer.Argument(metavar="URL", help="postgresql://LOGIN@HOST/DATABASE")]
LoginArgument = Annotated[
    str, typer.Argument(metavar="LOGIN", help="A login on the team's server.")
]
BatchNameArgument = Annotated[
    str | None, typer.Argument(metavar="[BATCH]", help="As `triage team status` names it.")
]


@app.command("init")
def initialize_team(url: UrlArgument) -> None:
    """Prepare a PostgreSQL database for a team as its first admin, or upgrade an older one."""
    _connect_to_team(url, initialize=True)


@app.command("connect")
def connect_team(url: UrlArgument) -> None:
    """Join a team's server."""
    _connect_to_team(url, initialize=False)


@app.command("disconnect")
def disconnect_team() -> None:
    """Forget the server's address and password."""
    with open_team_client() as client:
        if unsent_count := client.store.count_unsent_operations():
            print_message(
                f"Unsent steps: {unsent_count:,}. They are kept, and sent when you connect again."
            )
        client.disconnect_from_team()
    print_message(
        "Disconnected. This computer's copy of the team's data is in "
        f"{client.membership.directory}."
    )


@app.command("add")
def add_member(
    login: LoginArgument,
    admin: Annotated[bool, typer.Option("--admin", help="Let them run the team too.")] = False,
    new: Annotated[bool, typer.Option("--new", help="Create the login, with a password.")] = False,
) -> None:
    """Add a reviewer or an admin, or turn one into the other."""
    with open_team_client() as client:
        client.refresh_team_config()
        client.require_admin()
        password = (
            _prompt_password(f"Password for {login}", require_confirmation=True) if new else None
        )
        client.server.add_member(login, is_admin=admin, password=password)
    print_message(f"{login} is now {_describe_role(admin)}.")


@app.command("remove")
def remove_member(login: LoginArgument) -> None:
    """Take someone off the team. Their decisions stay."""
    with open_team_client() as client:
        client.refresh_team_config()
        client.server.remove_member(login)
    print_message(f"{login} is no longer a member.")


@app.command("publish")
def publish_file(
    file: FileArgument,
    resources: ResourcesOption = None,
    mapping_pairs: MappingOption = None,
    guess: GuessOption = False,
    sheets: SheetOption = None,
    encoding: EncodingOption = None,
    twice: Annotated[
        float, typer.Option(min=0, max=100, metavar="PERCENT", help="The share for two reviewers.")
    ] = 10,
) -> None:
    """Rank a batch with the team's model, and put it in the shared queue."""
    with open_team_client() as client, show_progress_bar() as progress:
        from triage_app.core.readers import read_batch
        from triage_app.core.scoring.model_form import add_model_schema
        from triage_app.core.team.publishing import publish_batch

        mapping = parse_mapping(mapping_pairs)
        loaded_batch = read_batch(
            file,
            resources,
            mapping=mapping,
            options=add_model_schema(create_read_options(guess, sheets, encoding)),
            progress=progress.create_subrange(0, 0.1),
        )
        publication = publish_batch(
            client, loaded_batch, twice / 100, progress.create_subrange(0.1, 1)
        )
        model = client.load_model(publication.model_blob_id)
    print_load_summary(loaded_batch)
    warn_if_no_skill(model, loaded_batch.batch)
    print_message(f"Published “{publication.name}”, with {twice:g}% for two reviewers.")
    if erased_count := len(loaded_batch.batch) - publication.application_count:
        print_message(f"Erased applications left out: {erased_count:,}.")


@app.command()
def publish_model() -> None:
    """Make your active model the team's, and rank every published batch with it."""
    with open_team_client() as client, show_progress_bar() as progress:
        from triage_app.core.model_registry import ModelRegistry
        from triage_app.core.team import publishing

        model = ModelRegistry().load_active()
        publishing.publish_model(client, model, progress)
    warn_if_no_skill(model)
    print_message(f"The team's model is now “{model.card.name}”.")


@app.command("withdraw")
def withdraw_batch(name: BatchNameArgument = None) -> None:
    """Take a batch out of the shared queue. Its decisions stay."""
    with open_team_client() as client:
        from triage_app.core.team import publishing

        client.refresh_team_config()
        publishing.withdraw_batch(client, publication := client.find_publication(name))
    print_message(f"Withdrew “{publication.name}”.")


@app.command("erase")
def erase_applicant(
    applicant: Annotated[
        str, typer.Argument(metavar="ID", help="A teacher_id, or with --batch an application's id.")
    ],
    batch_name: Annotated[
        str | None, typer.Option("--batch", metavar="BATCH", help="The batch that has that id.")
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False,
) -> None:
    """Destroy an applicant's text and notes on the server and on every member's computer."""
    with open_team_client() as client:
        from triage_app.core.formatting import format_count
        from triage_app.core.team import erasure
        from triage_app.core.team.batch_serialization import deserialize_batch

        with show_progress_bar() as progress:
            if batch_name:
                client.refresh_team_config()
                publication = client.find_publication(batch_name)
                loaded_batch, _ = deserialize_batch(
                    client.blob_cache.read_blob(publication.batch_blob_id)
                )
                row = loaded_batch.find_row(applicant)
                plan = erasure.plan_row_erasure(client, publication, row, progress)
            else:
                plan = erasure.plan_teacher_erasure(client, applicant, progress)
        if plan.is_empty:
            raise TriageError(
                f"The team has nothing by the applicant “{applicant}”; for an application's id, "
                f"name its batch with --batch. {plan.model_warning}".strip()
            )
        print_message(format_erasure_plan(plan))
        print_message(erasure.ERASURE_SCOPE)
        summary = f"the text and notes of {format_count(len(plan.applications), 'application')}"
        if not yes:
            typer.confirm(f"Erase {summary}? This cannot be undone", abort=True, err=True)
        with show_progress_bar() as progress:
            erasure.execute_erasure(client, plan, progress)
    print_message(f"Erased {summary}. {plan.model_warning}".strip())


@app.command("status")
def show_status() -> None:
    """Send what is unsent, and show the team's people, model and batches."""
    with open_team_client() as client:
        try:
            with show_progress_bar() as progress:
                client.sync_with_server(progress)
        finally:
            print_result(f"Unsent steps: {client.store.count_unsent_operations():,}")
            for rejection in client.store.list_rejections():
                print_result(f"Refused: {rejection.description}. {rejection.reason}")
        config = client.team_config
        pending_counts = {
            publication.id: client.server.count_pending_applications(publication.id)
            for publication in config.publications
        }
    print_result(f"{client.server.display_name}; you are {client.login}.")
    print_result(f"Model: {config.model.name if config.model else 'none yet'}")
    print_result(
        "Members: "
        + ", ".join(
            f"{login} ({_describe_role(is_admin)})"
            for login, is_admin in config.is_admin_by_login.items()
        )
    )
    rows = [
        [
            publication.name,
            f"{publication.application_count:,}",
            f"{pending_counts[publication.id]:,}",
            f"{publication.double_review_fraction * 100:g}%",
        ]
        for publication in config.publications
    ]
    headings = ["Batch", "Applications", "Waiting", "For two"]
    print_result(format_numeric_table([headings, *rows]) if rows else "No batch is published.")


@app.command("export")
def export_publication(
    output: Annotated[Path, typer.Option("--output", "-o", help="A .csv, .tsv or .xlsx file.")],
    name: BatchNameArgument = None,
) -> None:
    """Write a published batch's list, with main reasons, flags and the team's decisions."""
    with open_team_client() as client, show_progress_bar() as progress:
        from triage_app.core.export import export_batch
        from triage_app.core.fast_track.service import add_fast_track_lane
        from triage_app.core.headless.checks import create_analyzer

        client.sync_with_server(progress.create_subrange(0, 0))
        shared_batch = client.open_publication(
            client.find_publication(name), progress.create_subrange(0, 0.2)
        )
        decisions = shared_batch.review_service.build_export_table()
        analyzer = create_analyzer(
            shared_batch.scored_batch.batch, shared_batch.review_service, client.store.get_rules()
        )
        flags = analyzer.compute_batch_flags(progress.create_subrange(0.2, 0.5), in_foreground=True)
        export_batch(
            shared_batch.scored_batch,
            output,
            include_reasons=True,
            flags=add_fast_track_lane(flags, shared_batch.review_service),
            decision_table=decisions,
            progress=progress.create_subrange(0.5, 1),
        )
    print_message(f"Wrote “{shared_batch.publication.name}” to {output}.")


def _connect_to_team(url: str, *, initialize: bool) -> None:
    require_team_extra()
    from triage_app.core.team.client import TeamClient
    from triage_app.core.team.connection import AuthenticationError

    try:
        client = TeamClient.join_team(url, initialize=initialize)
    except AuthenticationError as error:
        if not sys.stdin.isatty():
            raise
        print_message(str(error))
        client = TeamClient.join_team(url, _prompt_password("Password"), initialize=initialize)
    with client:
        print_message(
            f"{client.server.display_name} has {client.login} as "
            f"{_describe_role(client.is_admin)}. "
            "You are connected."
        )


def _prompt_password(prompt: str, *, require_confirmation: bool = False) -> str:
    if not sys.stdin.isatty():
        raise TriageError("A password can only be asked for in a terminal.")
    return str(
        typer.prompt(prompt, hide_input=True, confirmation_prompt=require_confirmation, err=True)
    )


def _describe_role(is_admin: bool) -> str:
    return "an admin" if is_admin else "a reviewer"
