"""Commands for backup of and erasure from the review store."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from triage_app.cli.common import (
    EncodingOption,
    GuessOption,
    MappingOption,
    ReplaceOption,
    SheetOption,
    check_overwrite_allowed,
    create_read_options,
    parse_mapping,
)
from triage_app.cli.formatters.console import format_text_table, print_message
from triage_app.core.config.paths import get_data_directory
from triage_model.errors import TriageError

if TYPE_CHECKING:
    from triage_app.core.review.erasure import ErasurePlan

app = typer.Typer(help="Back up the review store, or erase an applicant.", rich_markup_mode=None)


@app.command("backup")
def back_up_store(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The copy to write.")],
    replace: ReplaceOption = False,
) -> None:
    """Copy the review store, even during a review."""
    from triage_app.core.storage import ReviewStore
    from triage_app.core.storage.store import STORE_FILE_NAME

    check_overwrite_allowed(file, replace)
    store_path = get_data_directory() / STORE_FILE_NAME
    is_missing = not os.path.exists(store_path)  # noqa: PTH110 (`Path.exists` may raise)
    if is_missing and replace and os.path.lexists(file):
        raise TriageError(f"There is no review store at {store_path}, so {file} was not replaced.")
    with ReviewStore() as store:
        store.back_up(file)
        print_message(f"Copied {store.path} to {file}.")
    if is_missing:
        print_message("The review store did not exist, so the copy is empty.")


@app.command("erase")
def erase_applicant(
    applicant: Annotated[str, typer.Argument(metavar="ID", help="The applicant's teacher_id.")],
    file: Annotated[
        Path | None, typer.Option(help="A batch; ID is then one of its applications.")
    ] = None,
    mapping_pairs: MappingOption = None,
    guess: GuessOption = False,
    sheets: SheetOption = None,
    encoding: EncodingOption = None,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False,
) -> None:
    """Destroy the stored text of an applicant's applications, and the notes on them."""
    from triage_app.core.formatting import format_count
    from triage_app.core.headless.loading import create_review_service
    from triage_app.core.readers import read_batch
    from triage_app.core.review.erasure import (
        execute_erasure,
        plan_row_erasure,
        plan_teacher_erasure,
    )
    from triage_app.core.scoring.model_form import add_model_schema
    from triage_app.core.storage import ReviewStore
    from triage_app.core.storage.store import NOT_ERASABLE_MESSAGE
    from triage_app.core.team import Membership

    with ReviewStore() as store:
        if file:
            loaded_batch = read_batch(
                file,
                mapping=parse_mapping(mapping_pairs),
                options=add_model_schema(create_read_options(guess, sheets, encoding)),
            )
            row = loaded_batch.find_row(applicant)
            plan = plan_row_erasure(create_review_service(store, loaded_batch), row)
        else:
            plan = plan_teacher_erasure(store, applicant)
        if plan.is_empty and Membership.load_from_disk():
            raise TriageError(NOT_ERASABLE_MESSAGE)
        if plan.is_empty:
            hint = "" if file else "; for an application's id, name its batch with --file"
            message = f"The review store has nothing by the applicant “{applicant}”{hint}."
            raise TriageError(f"{message} {plan.model_warning}".strip())
        print_message(format_erasure_plan(plan))
        summary = f"the text and notes of {format_count(len(plan.applications), 'application')}"
        if not yes:
            typer.confirm(f"Erase {summary}? This cannot be undone", abort=True, err=True)
        execute_erasure(plan, store, reviewer="")
    print_message(f"Erased {summary}. Backups, exports and the source file are not touched.")
    if plan.model_warning:
        print_message(plan.model_warning)
    if Membership.load_from_disk():
        raise TriageError(f"That was only your own store. {NOT_ERASABLE_MESSAGE}")


def format_erasure_plan(plan: "ErasurePlan") -> str:
    """Return a table of the applications that `plan` erases, followed by any caveats."""
    from triage_app.core.formatting import quote_excerpt, to_single_line

    rows = [["Id", "Title", "Submitted", "File"]]
    for application in plan.applications:
        title = quote_excerpt(application.title) if application.versions else "(already erased)"
        submitted = f"{application.submitted:%Y-%m-%d}" if application.submitted else ""
        rows.append(
            [to_single_line(application.source_id), title, submitted, application.batch_name]
        )
    lines = [format_text_table(rows)] if plan.applications else []
    if plan.teacher_id is None:
        lines.append("Its teacher_id identifies nobody, so this application is erased alone.")
    if plan.has_snapshots:
        lines.append("Triage's snapshots of the files with this applicant are deleted too.")
    if plan.includes_unsent_note:
        lines.append("The unsent letter, unsent-note.json, is deleted too.")
    return "\n".join(lines)
