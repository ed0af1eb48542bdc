"""Options and helpers shared by the commands."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from triage_app.cli.formatters.console import print_message
from triage_app.core.provisional import PROVISIONAL_WARNING
from triage_model.errors import TriageError
from triage_resources import SAMPLE_APPLICATIONS_PATH

if TYPE_CHECKING:
    from triage_app.core.readers import LabelValues, LoadedBatch, ReadOptions
    from triage_model.array_types import FloatArray
    from triage_model.data.batch import Batch
    from triage_model.ensemble.model import Model

_MAX_PRINTED_WARNINGS = 20

FileArgument = Annotated[Path, typer.Argument(metavar="FILE", help="The applications.")]
OptionalFileArgument = Annotated[
    Path | None, typer.Argument(metavar="FILE", help="The applications.")
]
ResourcesOption = Annotated[Path | None, typer.Option(help="The carts, if not found beside FILE.")]
ModelFileOption = Annotated[
    Path | None, typer.Option("--model", help="A model, if not the active one.")
]
LabelOption = Annotated[
    str | None, typer.Option(help="The label's column; it may hold probabilities.")
]
PositiveOption = Annotated[
    list[str] | None,
    typer.Option(metavar="VALUE", help="A label that means approved; may be repeated."),
]
NegativeOption = Annotated[
    list[str] | None,
    typer.Option(metavar="VALUE", help="A label that means declined; may be repeated."),
]
ReplaceOption = Annotated[bool, typer.Option("--replace", help="Write over FILE.")]
SampleOption = Annotated[
    bool, typer.Option("--sample", help="Use the invented sample in place of FILE.")
]
SchedulerOption = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Run on this Dask cluster, to which the data is sent."),
]
EncoderOption = Annotated[
    str | None,
    typer.Option(
        metavar="download|DIRECTORY",
        help="Also fine-tune a text encoder: all-MiniLM-L6-v2 from huggingface.co, or a local one.",
    ),
]
AllowUnencryptedOption = Annotated[
    bool, typer.Option("--allow-unencrypted", help="Allow a tcp:// scheduler beyond loopback.")
]
MappingOption = Annotated[
    list[str] | None,
    typer.Option(
        "--map",
        metavar="HEADER=COLUMN",
        help="Read a header as text (a question), number, category, carried or a standard "
        "column; may be repeated.",
    ),
]
GuessOption = Annotated[
    bool, typer.Option("--guess", help="Read unmapped columns as `triage columns` guesses.")
]
SheetOption = Annotated[
    list[str] | None,
    typer.Option("--sheet", metavar="NAME", help="The sheet to read; repeat it to read several."),
]
EncodingOption = Annotated[
    str | None, typer.Option(metavar="NAME", help="A text file's encoding, such as mac-roman.")
]


def create_read_options(
    guess: bool, sheets: list[str] | None, encoding: str | None, label: str | None = None
) -> "ReadOptions":
    """Return the reader's options for `--guess`, `--sheet`, `--encoding` and `--label`."""
    from triage_app.core.config.file_options import FileOptions
    from triage_app.core.readers import ReadOptions

    file_options = FileOptions(tuple(sheets or ()), encoding) if sheets or encoding else None
    return ReadOptions(accept_guesses=guess, label_header=label, file_options=file_options)


def parse_mapping(pairs: list[str] | None) -> dict[str, str]:
    """Parse `--map` values of the form HEADER=COLUMN into a mapping from header to column."""
    mapping: dict[str, str] = {}
    for pair in pairs or ():
        header, _, column = map(str.strip, pair.rpartition("="))
        if not (header and column):
            raise TriageError(f'--map takes "HEADER=COLUMN", as in "Your idea=text", not “{pair}”.')
        if mapping.setdefault(header, column) != column:
            raise TriageError(f"--map names “{header}” twice.")
    return mapping


def parse_label_values(positive: list[str] | None, negative: list[str] | None) -> "LabelValues":
    """Combine the `--positive` and `--negative` values."""
    from triage_app.core.readers import LabelValues

    return LabelValues(tuple(positive or ()), tuple(negative or ()))


def read_and_print_labels(
    loaded_batch: "LoadedBatch", column: str | None, values: "LabelValues"
) -> "FloatArray":
    """Return the labels, and print to stderr how any given `values` were applied."""
    from triage_app.core.readers import describe_labels, read_labels

    labels = read_labels(loaded_batch, column, values)
    if values:
        print_message(describe_labels(loaded_batch, column, labels))
    return labels


def resolve_input_path(path: Path | None, use_sample: bool) -> Path:
    """Return `path` or the sample's path. Raises `TriageError` unless exactly one is given."""
    if bool(path) == use_sample:
        raise TriageError("Give either a FILE of applications or --sample.")
    return path or SAMPLE_APPLICATIONS_PATH


def check_overwrite_allowed(path: Path, allow_overwrite: bool) -> None:
    """Raise `TriageError` if `path` exists and `allow_overwrite` is false."""
    if not allow_overwrite and os.path.lexists(path):
        raise TriageError(f"{path} exists already: choose another name, or add --replace.")


def warn_if_no_skill(model: "Model", batch: "Batch | None" = None) -> None:
    """Print the model's no-skill and provisional warnings for `batch` to stderr."""
    if warning := model.get_no_skill_warning(batch):
        print_message(f"Warning: {warning}")
    if batch is not None and model.is_provisional(batch):
        print_message(
            f"Warning: {PROVISIONAL_WARNING} Train one on past decisions: `triage train`."
        )


def print_load_summary(loaded_batch: "LoadedBatch") -> None:
    """Print the batch's summary and its first parse warnings to stderr."""
    print_message(loaded_batch.summary)
    for warning in loaded_batch.warnings[:_MAX_PRINTED_WARNINGS]:
        print_message(f"  {warning}")
    if len(loaded_batch.warnings) > _MAX_PRINTED_WARNINGS:
        print_message("  `triage check FILE` lists the rest.")
