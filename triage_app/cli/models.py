"""Commands that explain, train and evaluate a model."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from triage_app.cli.common import (
    AllowUnencryptedOption,
    EncoderOption,
    EncodingOption,
    FileArgument,
    GuessOption,
    LabelOption,
    MappingOption,
    ModelFileOption,
    NegativeOption,
    PositiveOption,
    ResourcesOption,
    SchedulerOption,
    SheetOption,
    create_read_options,
    parse_label_values,
    parse_mapping,
    print_load_summary,
    read_and_print_labels,
    warn_if_no_skill,
)
from triage_app.cli.formatters.console import print_message, print_result, show_progress_bar
from triage_model.config import PRESETS, Preset, parse_encoder_source, read_training_config

JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def explain_score(
    file: FileArgument,
    application: Annotated[str, typer.Argument(metavar="ID", help="The application's id.")],
    resources: ResourcesOption = None,
    mapping_pairs: MappingOption = None,
    guess: GuessOption = False,
    sheets: SheetOption = None,
    encoding: EncodingOption = None,
    model: ModelFileOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show why one application got its score, and what the checks found."""
    from triage_app.cli.formatters import explanations
    from triage_app.core.exposures import record_exposures
    from triage_app.core.headless.checks import create_analyzer, list_findings
    from triage_app.core.scoring.batch_scoring import load_batch_and_model
    from triage_model.explanation.explain import explain_application

    with show_progress_bar() as progress:
        loaded_batch, loaded_model = load_batch_and_model(
            file,
            resources,
            model,
            progress.create_subrange(0, 0.6),
            mapping=parse_mapping(mapping_pairs),
            options=create_read_options(guess, sheets, encoding),
        )
        row = loaded_batch.find_row(application)
        explanation = explain_application(loaded_model, loaded_batch.batch, row)
        findings = list_findings(
            create_analyzer(loaded_batch.batch), row, progress.create_subrange(0.6, 1)
        )
        record_exposures(loaded_batch, [row])
    print_load_summary(loaded_batch)
    warn_if_no_skill(loaded_model, loaded_batch.batch)
    schema = loaded_batch.batch.schema
    is_provisional = loaded_model.is_provisional(loaded_batch.batch)
    print_result(
        explanations.format_explanation_json(explanation, findings, schema, is_provisional)
        if as_json
        else explanations.format_explanation_text(explanation, findings, schema, is_provisional)
    )


def train_model(
    file: FileArgument,
    output: Annotated[Path, typer.Option("--output", "-o", help="The model file to write.")],
    resources: ResourcesOption = None,
    mapping_pairs: MappingOption = None,
    guess: GuessOption = False,
    sheets: SheetOption = None,
    encoding: EncodingOption = None,
    preset: Annotated[Preset | None, typer.Option(help="[default: standard]")] = None,
    encoder: EncoderOption = None,
    label: LabelOption = None,
    positive: PositiveOption = None,
    negative: NegativeOption = None,
    settings: Annotated[Path | None, typer.Option(help="A TOML file of training settings.")] = None,
    scheduler: SchedulerOption = None,
    allow_unencrypted: AllowUnencryptedOption = False,
    as_json: JsonOption = False,
) -> None:
    """Train a model on labelled applications. The active model does not change."""
    from triage_app.cli.formatters.reports import format_training_json, format_training_report
    from triage_app.core.readers import PASSTHROUGH_TARGET, read_batch
    from triage_app.core.retraining.file_training import find_leaking_guesses, train_to_file
    from triage_model.parallel.execution import connect_cluster

    config = (
        read_training_config(settings, preset) if settings else PRESETS[preset or Preset.STANDARD]
    )
    if encoder:
        config = config.model_copy(update={"encoder": parse_encoder_source(encoder)})
    elif config.preset is Preset.FULL and not config.encoder:
        print_message("Training without the text encoder, which --encoder download would add.")
    with (
        show_progress_bar() as progress_bar,
        connect_cluster(scheduler, progress_bar, allow_unencrypted=allow_unencrypted) as progress,
    ):
        mapping = parse_mapping(mapping_pairs)
        options = create_read_options(guess, sheets, encoding, label)
        read_file = partial(read_batch, file, resources, options=options)
        loaded_batch = read_file(mapping=mapping, progress=progress.create_subrange(0, 0.02))
        labels = read_and_print_labels(loaded_batch, label, parse_label_values(positive, negative))
        if guess and (warnings_by_header := find_leaking_guesses(loaded_batch, labels, mapping)):
            for warning in warnings_by_header.values():
                print_message(f"Warning: {warning} It is left out, unless --map names it.")
            # Carried, so that the model's form does not make inputs of them in later files.
            carried_mapping = dict.fromkeys(warnings_by_header, PASSTHROUGH_TARGET)
            loaded_batch = read_file(mapping=mapping | carried_mapping)
        model = train_to_file(
            loaded_batch, labels, config, output, progress.create_subrange(0.02, 1)
        )
    print_load_summary(loaded_batch)
    print_result((format_training_json if as_json else format_training_report)(model))
    print_message(f"Wrote {output}.")


def evaluate_model(
    file: FileArgument,
    resources: ResourcesOption = None,
    mapping_pairs: MappingOption = None,
    guess: GuessOption = False,
    sheets: SheetOption = None,
    encoding: EncodingOption = None,
    model: ModelFileOption = None,
    label: LabelOption = None,
    positive: PositiveOption = None,
    negative: NegativeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Measure a model on labelled applications, and show its training report."""
    from triage_app.cli.formatters import reports
    from triage_app.core.scoring.batch_scoring import load_batch_and_model
    from triage_model.evaluation import evaluate

    with show_progress_bar() as progress:
        loaded_batch, loaded_model = load_batch_and_model(
            file,
            resources,
            model,
            progress.create_subrange(0, 0.2),
            mapping=parse_mapping(mapping_pairs),
            options=create_read_options(guess, sheets, encoding, label),
        )
        labels = read_and_print_labels(loaded_batch, label, parse_label_values(positive, negative))
        evaluation = evaluate.evaluate_model(
            loaded_model, loaded_batch.batch, labels, file.name, progress.create_subrange(0.2, 1)
        )
    print_load_summary(loaded_batch)
    warn_if_no_skill(loaded_model, loaded_batch.batch)
    print_result(
        (reports.format_evaluation_json if as_json else reports.format_evaluation_text)(
            evaluation, loaded_model
        )
    )


def simulate_applications(
    rows: Annotated[int, typer.Argument(help="How many applications.")],
    output_directory: Annotated[
        Path, typer.Argument(metavar="DIRECTORY", help="Where to write the two files.")
    ],
    seed: Annotated[int, typer.Option(help="The same seed gives the same files.")] = 0,
) -> None:
    """Write invented, labelled applications.csv and resources.csv."""
    from triage_app.core.retraining.simulation import write_simulation

    with show_progress_bar() as progress:
        write_simulation(rows, output_directory, seed, progress)
    print_message(f"Wrote {rows:,} invented applications to {output_directory}.")
