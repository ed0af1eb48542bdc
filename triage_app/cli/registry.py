"""Commands for retraining and for managing the model registry."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from triage_app.cli.common import (
    EncoderOption,
    EncodingOption,
    GuessOption,
    MappingOption,
    NegativeOption,
    PositiveOption,
    ReplaceOption,
    ResourcesOption,
    SheetOption,
    check_overwrite_allowed,
    create_read_options,
    parse_label_values,
    parse_mapping,
)
from triage_app.cli.formatters.console import (
    format_text_table,
    print_message,
    print_result,
    show_progress_bar,
)
from triage_app.cli.models import JsonOption
from triage_model.config import Preset, parse_encoder_source
from triage_model.errors import TriageError

if TYPE_CHECKING:
    from triage_app.core.model_registry import ModelRegistry

app = typer.Typer(help="List, activate and share models.", rich_markup_mode=None)

ModelNameArgument = Annotated[
    str, typer.Argument(metavar="NAME", help="As `triage models list` shows it.")
]
NewNameOption = Annotated[str | None, typer.Option(help="Its name in the library.")]
ModelPathArgument = Annotated[Path, typer.Argument(metavar="FILE", help="A model file.")]


def retrain_model(
    files: Annotated[
        list[Path] | None, typer.Argument(metavar="FILE", help="Labelled applications.")
    ] = None,
    resources: ResourcesOption = None,
    label: Annotated[str | None, typer.Option(help="The files' column of labels.")] = None,
    positive: PositiveOption = None,
    negative: NegativeOption = None,
    mapping_pairs: MappingOption = None,
    guess: GuessOption = False,
    sheets: SheetOption = None,
    encoding: EncodingOption = None,
    decisions: Annotated[
        bool, typer.Option("--decisions", help="Learn from the recorded decisions.")
    ] = False,
    practice: Annotated[
        bool, typer.Option("--practice", help="Also from decisions on invented applications.")
    ] = False,
    simulated: Annotated[
        int, typer.Option(min=0, metavar="ROWS", help="Learn from a simulated history.")
    ] = 0,
    use_input: Annotated[
        list[str] | None,
        typer.Option(metavar="HEADER", help="Learn from an input that seems to leak the label."),
    ] = None,
    preset: Annotated[Preset, typer.Option(help="How much to train.")] = Preset.STANDARD,
    encoder: EncoderOption = None,
    name: NewNameOption = None,
    activate: Annotated[bool, typer.Option("--activate", help="Keep it and use it.")] = False,
    keep: Annotated[bool, typer.Option("--keep", help="Keep it without using it.")] = False,
    discard: Annotated[bool, typer.Option("--discard", help="Only compare.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Train a model, compare it with the active one, and ask what to do with it."""
    from triage_app.cli.formatters.reports import (
        format_input_list,
        format_retraining_json,
        format_retraining_text,
    )
    from triage_app.core import retraining
    from triage_app.core.model_registry import validate_model_name

    if activate + keep + discard > 1:
        raise TriageError("Give only one of --activate, --keep and --discard.")
    if not (activate or keep or discard or sys.stdin.isatty()):
        raise TriageError("Nobody can be asked here, so add --activate, --keep or --discard.")
    name = None if name is None else validate_model_name(name)
    mapping = parse_mapping(mapping_pairs)
    label_values = parse_label_values(positive, negative)
    labelled_files = tuple(
        retraining.LabelledFile(
            file,
            resources,
            label,
            mapping,
            label_values,
            create_read_options(guess, sheets, encoding),
        )
        for file in files or ()
    )
    sources = retraining.TrainingSources(labelled_files, decisions or practice, simulated, practice)
    with show_progress_bar() as progress:
        summary = retraining.summarize_dataset(sources, progress)
    print_message("\n".join(summary.lines))
    if summary.warnings:
        print_message("The files have problems, which `triage check FILE` lists.")
    if summary.blocking_error:
        raise TriageError(summary.blocking_error)
    excluded_keys = summary.select_excluded_inputs(use_input or ())
    sources = replace(sources, excluded_inputs=excluded_keys)
    print_message(format_input_list(summary.inputs, excluded_keys))
    if seconds := summary.estimated_seconds.get(preset):
        seconds += summary.encoder_seconds if encoder else 0
        print_message(f"Training takes roughly {seconds:,.0f} seconds.")
    with show_progress_bar() as progress:
        candidate = retraining.train_candidate(
            sources, preset, progress, encoder=parse_encoder_source(encoder) if encoder else None
        )
    format_result = format_retraining_json if as_json else format_retraining_text
    print_result(format_result(candidate.model, candidate.comparison))

    if not (activate or keep or discard):
        activate = typer.confirm("Activate the new model?", err=True)
        keep = activate or typer.confirm("Keep it in the library?", default=True, err=True)
    if not (activate or keep):
        print_message("Discarded the new model.")
        return
    try:
        entry = candidate.add_to_registry(name, activate=activate)
    except TriageError as error:
        print_message(str(error))
        raise TriageError(
            f"The new model is in {candidate.save_to_temp_directory()}, to import later."
        ) from error
    print_message(
        f"“{entry.name}” is {'now active' if activate else 'in the library, and not active'}."
    )


def serve_training() -> None:
    """Run the training subprocess of a frozen executable."""
    from triage_app.core.retraining.process import run_child_job

    run_child_job()


@app.command("list")
def list_models() -> None:
    """Show every model. A star marks the active one."""
    rows = [
        [
            f"{'*' if entry.is_active else ' '} {entry.name}",
            entry.trained_date_text,
            entry.training_data_text,
            entry.accuracy_text,
        ]
        for entry in _create_registry().list_entries()
    ]
    print_result(format_text_table([["  Name", "Trained", "Applications", "Accuracy"], *rows]))


@app.command("activate")
def activate_model(name: ModelNameArgument) -> None:
    """Score with this model from now on."""
    registry = _create_registry()
    print_message(
        f"“{registry.activate_model(registry.find_by_name(name).key).card.name}” is now active."
    )


@app.command("rollback")
def roll_back_model() -> None:
    """Return to the model that was active before."""
    print_message(f"“{_create_registry().roll_back().card.name}” is now active.")


@app.command("rename")
def rename_model(
    name: ModelNameArgument, new_name: Annotated[str, typer.Argument(metavar="NEW_NAME")]
) -> None:
    """Give a model another name."""
    registry = _create_registry()
    registry.rename_model(registry.find_by_name(name).key, new_name)
    print_message(f"Renamed “{name}” to “{new_name}”.")


@app.command("delete")
def delete_model(
    name: ModelNameArgument, yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False
) -> None:
    """Delete a model that is not active."""
    registry = _create_registry()
    entry = registry.find_by_name(name)
    if not (yes or entry.is_active or entry.is_starter):
        typer.confirm(f"Delete “{name}”? This cannot be undone", abort=True, err=True)
    registry.delete_model(entry.key)
    print_message(f"Deleted “{entry.name}”.")


@app.command("import")
def import_model(file: ModelPathArgument, name: NewNameOption = None) -> None:
    """Check a model file and add it to the library, without activating it."""
    print_message(f"Added “{_create_registry().import_file(file, name).name}”. It is not active.")


@app.command("export")
def export_model(
    name: ModelNameArgument, file: ModelPathArgument, replace: ReplaceOption = False
) -> None:
    """Write a model to one file, for another computer or for --model."""
    check_overwrite_allowed(file, replace)
    registry = _create_registry()
    registry.export_model(registry.find_by_name(name).key, file)
    print_message(f"Wrote {file}.")


def _create_registry() -> "ModelRegistry":
    from triage_app.core.model_registry import ModelRegistry

    return ModelRegistry()
