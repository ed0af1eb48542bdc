"""Commands that write the ranked list."""

import sys
from enum import StrEnum
from math import inf
from pathlib import Path
from typing import Annotated

import typer

from triage_app.cli.common import (
    AllowUnencryptedOption,
    EncodingOption,
    GuessOption,
    MappingOption,
    ModelFileOption,
    OptionalFileArgument,
    ResourcesOption,
    SampleOption,
    SchedulerOption,
    SheetOption,
    create_read_options,
    parse_mapping,
    print_load_summary,
    resolve_input_path,
    warn_if_no_skill,
)
from triage_app.cli.formatters.console import (
    handle_stdout_errors,
    is_stdout_regular_file,
    print_message,
    show_progress_bar,
)
from triage_app.core.checks.findings import Lane
from triage_app.core.checks.flags import FLAG_NAMES, NO_FLAGS
from triage_app.core.verdicts import PENDING_STATUSES, ReviewStatus
from triage_model.errors import TriageError

SORT_ORDERS_BY_NAME = {
    "likeliest": ("rank", False),
    "least-likely": ("rank", True),
    "least-certain": ("certainty", False),
    "oldest": ("submitted", False),
}
STATUSES_BY_NAME = {
    "to-review": PENDING_STATUSES,
    "approved": (ReviewStatus.APPROVED,),
    "sent-back": (ReviewStatus.SENT_BACK,),
    "unsure": (ReviewStatus.UNSURE,),
    "changed": (ReviewStatus.CHANGED,),
    "disputed": (ReviewStatus.DISPUTED,),
}
FLAGS_BY_NAME = {name: flag for flag, name in FLAG_NAMES.items()} | {"none": NO_FLAGS}
OrderName = StrEnum("OrderName", list(SORT_ORDERS_BY_NAME))  # type: ignore[misc]
StatusName = StrEnum("StatusName", list(STATUSES_BY_NAME))  # type: ignore[misc]
FlagName = StrEnum("FlagName", list(FLAGS_BY_NAME))  # type: ignore[misc]


class OutputFormat(StrEnum):
    """The output's columns: the full ranked list, or a Kaggle submission."""

    RANKED = "ranked"
    KAGGLE = "kaggle"


OUTPUT_OPTION = typer.Option("--output", "-o", help="Write to a .csv, .tsv or .xlsx file.")
FormatOption = Annotated[OutputFormat, typer.Option("--format", help="The columns.")]
TopOption = Annotated[int | None, typer.Option(min=1, metavar="N", help="Only the first N.")]
FilterValuesOption = Annotated[list[str] | None, typer.Option(help="Only these; may be repeated.")]
PercentOption = Annotated[float | None, typer.Option(min=0, max=100, help="In percent.")]
DollarsOption = Annotated[float | None, typer.Option(min=0, help="In dollars.")]


def score_applications(
    file: OptionalFileArgument = None,
    resources: ResourcesOption = None,
    mapping_pairs: MappingOption = None,
    guess: GuessOption = False,
    sheets: SheetOption = None,
    encoding: EncodingOption = None,
    model: ModelFileOption = None,
    output: Annotated[Path | None, OUTPUT_OPTION] = None,
    reasons: Annotated[bool, typer.Option("--reasons", help="Add the main reasons.")] = False,
    with_flags: Annotated[bool, typer.Option("--flags", help="Add the flags and lanes.")] = False,
    sample: SampleOption = False,
    output_format: FormatOption = OutputFormat.RANKED,
    top: TopOption = None,
    scheduler: SchedulerOption = None,
    allow_unencrypted: AllowUnencryptedOption = False,
) -> None:
    """Print the applications as CSV, likeliest first."""
    from triage_app.cli.formatters.import_hint import print_import_hint
    from triage_app.core import export
    from triage_app.core.arrow_utils import release_unused_memory
    from triage_app.core.exposures import record_exposures
    from triage_app.core.scoring.batch_scoring import load_and_score_batch
    from triage_model.parallel.execution import connect_cluster

    with (
        show_progress_bar() as progress_bar,
        connect_cluster(scheduler, progress_bar, allow_unencrypted=allow_unencrypted) as progress,
    ):
        scoring_fraction = 0.2 if reasons or with_flags else 0.9
        scored_batch = load_and_score_batch(
            resolve_input_path(file, sample),
            resources,
            model,
            progress.create_subrange(0, scoring_fraction),
            mapping=parse_mapping(mapping_pairs),
            options=create_read_options(guess, sheets, encoding),
            use_cache=False,  # a one-off run must not leave scores in the data directory
        )
        if output:
            export.check_output_path(output, scored_batch.loaded_batch)
        rows = scored_batch.ranked_rows[:top] if top else None
        record_exposures(scored_batch.loaded_batch, rows)
        if output_format == OutputFormat.KAGGLE:
            table = export.build_kaggle_table(scored_batch, rows)
        else:
            flags = None
            if with_flags:
                from triage_app.core.headless.checks import create_analyzer

                flags = create_analyzer(scored_batch.batch).compute_batch_flags(
                    progress.create_subrange(scoring_fraction, 0.6), in_foreground=True
                )
            table = export.build_ranked_table(
                scored_batch,
                rows,
                include_reasons=reasons,
                flags=flags,
                progress=progress.create_subrange(0.6 if flags else scoring_fraction, 1),
            )
    print_load_summary(scored_batch.loaded_batch)
    warn_if_no_skill(scored_batch.model, scored_batch.batch)
    print_import_hint(scored_batch.loaded_batch)
    # Imported late: the model's libraries were imported while the file was being read.
    from triage_model.evaluation.drift import detect_drift

    if warning := detect_drift(scored_batch.model, scored_batch.batch):
        print_message(warning)
    release_unused_memory()  # the writer's threads cannot reuse what the scoring threads freed
    if output:
        with show_progress_bar() as progress:
            export.write_export_file(table, output, scored_batch.loaded_batch, progress)
    else:
        with handle_stdout_errors():
            export.write_delimited(
                table, sys.stdout.buffer, replace_controls=not is_stdout_regular_file()
            )


def export_applications(
    output: Annotated[Path, OUTPUT_OPTION],
    file: OptionalFileArgument = None,
    resources: ResourcesOption = None,
    mapping_pairs: MappingOption = None,
    guess: GuessOption = False,
    sheets: SheetOption = None,
    encoding: EncodingOption = None,
    model: ModelFileOption = None,
    sample: SampleOption = False,
    output_format: FormatOption = OutputFormat.RANKED,
    top: TopOption = None,
    order: Annotated[OrderName | None, typer.Option(help="[default: likeliest]")] = None,
    deadline: Annotated[
        int | None, typer.Option(min=0, metavar="DAYS", help="Put those waiting longer first.")
    ] = None,
    search: Annotated[str, typer.Option(help='Only those with every word or "phrase".')] = "",
    status: Annotated[list[StatusName] | None, typer.Option(help="May be repeated.")] = None,
    flag: Annotated[list[FlagName] | None, typer.Option(help="May be repeated.")] = None,
    lane: Annotated[list[Lane] | None, typer.Option(help="May be repeated.")] = None,
    subject: FilterValuesOption = None,
    grade: FilterValuesOption = None,
    state: FilterValuesOption = None,
    min_chance: PercentOption = None,
    max_chance: PercentOption = None,
    min_cost: DollarsOption = None,
    max_cost: DollarsOption = None,
    no_decisions: Annotated[
        bool, typer.Option("--no-decisions", help="Leave out decisions, reviewers and notes.")
    ] = False,
) -> None:
    """Write the list with main reasons, flags, lanes and your decisions."""
    from triage_app.cli.formatters.import_hint import print_import_hint
    from triage_app.core.config.preferences import SortOrder
    from triage_app.core.export import check_output_path, export_batch
    from triage_app.core.headless.loading import load_queue_and_decisions, resolve_filter_values
    from triage_app.core.queue.filters import QueueFilter, ValueRange
    from triage_app.core.scoring.batch_scoring import load_and_score_batch

    requested_filter = QueueFilter(
        search,
        probability_range=ValueRange(
            *_parse_range_options("chance", min_chance, max_chance, divisor=100)
        ),
        cost_range=ValueRange(*_parse_range_options("cost", min_cost, max_cost)),
        statuses=[value for name in status or () for value in STATUSES_BY_NAME[name]],
        flags=[FLAGS_BY_NAME[name] for name in flag or ()],
        lanes=lane or (),
        subjects=subject or (),
        grades=grade or (),
        states=state or (),
    )
    key, descending = SORT_ORDERS_BY_NAME[order or "likeliest"]
    use_kaggle_format = output_format == OutputFormat.KAGGLE
    with show_progress_bar() as progress:
        scored_batch = load_and_score_batch(
            resolve_input_path(file, sample),
            resources,
            model,
            progress.create_subrange(0, 0.2),
            mapping=parse_mapping(mapping_pairs),
            options=create_read_options(guess, sheets, encoding),
        )
        check_output_path(output, scored_batch.loaded_batch)
        queue, decisions, late_cart_message = load_queue_and_decisions(
            scored_batch,
            bool(flag or lane) or not use_kaggle_format,
            progress.create_subrange(0.2, 0.5),
        )
        queue.deadline_days = deadline
        queue_filter = resolve_filter_values(requested_filter, queue.query_rows().facet_counts)
        rows = queue.query_rows(SortOrder(key=key, descending=descending), queue_filter).rows[:top]
        if use_kaggle_format and not (order or top or deadline is not None):
            rows.sort()  # a submission keeps the input's order
        export_batch(
            scored_batch,
            output,
            rows,
            include_reasons=True,
            flags=queue.flags,
            decision_table=None if no_decisions else decisions,
            use_kaggle_format=use_kaggle_format,
            progress=progress.create_subrange(0.5, 1),
        )
    print_load_summary(scored_batch.loaded_batch)
    warn_if_no_skill(scored_batch.model, scored_batch.batch)
    print_import_hint(scored_batch.loaded_batch, queue.statuses)
    if late_cart_message:
        print_message(late_cart_message)
    print_message(f"Wrote {len(rows):,} of {len(scored_batch.batch):,} to {output}.")


def _parse_range_options(
    option_name: str, low: float | None, high: float | None, divisor: int = 1
) -> tuple[float, float]:
    minimum = -inf if low is None else low
    maximum = inf if high is None else high
    if not minimum <= maximum:
        raise TriageError(f"--min-{option_name} must not be above --max-{option_name}.")
    return minimum / divisor, maximum / divisor
