"""The command that writes the model report."""

from pathlib import Path
from typing import Annotated

import typer

from triage_app.cli.common import (
    EncodingOption,
    GuessOption,
    LabelOption,
    MappingOption,
    ModelFileOption,
    NegativeOption,
    PositiveOption,
    ResourcesOption,
    SheetOption,
    create_read_options,
    parse_label_values,
    parse_mapping,
    print_load_summary,
    read_and_print_labels,
    warn_if_no_skill,
)
from triage_app.cli.formatters.console import print_message, show_progress_bar
from triage_model.errors import TriageError


def write_report(
    output: Annotated[Path, typer.Option("--output", "-o", help="The .html file to write.")],
    file: Annotated[
        Path | None, typer.Argument(metavar="FILE", help="Labelled applications to report on.")
    ] = None,
    resources: ResourcesOption = None,
    mapping_pairs: MappingOption = None,
    guess: GuessOption = False,
    sheets: SheetOption = None,
    encoding: EncodingOption = None,
    model: ModelFileOption = None,
    label: LabelOption = None,
    positive: PositiveOption = None,
    negative: NegativeOption = None,
) -> None:
    """Write the model report: planning, ranking, calibration, importance and fairness."""
    from triage_app.core.model_registry import ModelRegistry
    from triage_app.core.model_report import (
        build_model_report,
        compute_observed_accuracy,
        write_html,
    )
    from triage_app.core.scoring.batch_scoring import load_batch_and_model
    from triage_model.persistence.archive import load_model

    # This also prevents a mistyped name from overwriting a model or an input file.
    if output.suffix.lower() not in (".html", ".htm"):
        raise TriageError(f"{output.name} cannot hold the report: give a name that ends in .html.")
    if not file and (
        resources or mapping_pairs or guess or sheets or encoding or label or positive or negative
    ):
        raise TriageError("The options that read a file need a FILE of labelled applications.")
    with show_progress_bar() as progress:
        labelled_data = observed_accuracy = None
        if file:
            loaded_batch, loaded_model = load_batch_and_model(
                file,
                resources,
                model,
                progress.create_subrange(0, 0.1),
                mapping=parse_mapping(mapping_pairs),
                options=create_read_options(guess, sheets, encoding, label),
            )
            loaded_batch.check_not_source(output)
            values = parse_label_values(positive, negative)
            labels = read_and_print_labels(loaded_batch, label, values)
            labelled_data = loaded_batch.batch, labels, file.name
        else:
            loaded_model = load_model(model) if model else ModelRegistry().load_active()
            observed_accuracy = compute_observed_accuracy(
                loaded_model, progress.create_subrange(0, 0.1)
            )
        model_report = build_model_report(
            loaded_model, labelled_data, observed_accuracy, progress.create_subrange(0.1, 0.6)
        )
        write_html(model_report, output, progress.create_subrange(0.6, 1))
    if file:
        print_load_summary(loaded_batch)
    warn_if_no_skill(loaded_model)
    print_message(f"Wrote {output}.")
