"""Commands that show how an input file is parsed."""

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
)
from triage_app.cli.formatters.console import print_message, print_result, show_progress_bar
from triage_model.errors import TriageError


def check_file(
    file: FileArgument,
    resources: ResourcesOption = None,
    mapping_pairs: MappingOption = None,
    guess: GuessOption = False,
    sheets: SheetOption = None,
    encoding: EncodingOption = None,
    with_flags: Annotated[
        bool, typer.Option("--flags", help="Also list the applications that need attention.")
    ] = False,
) -> None:
    """Read a file without scoring it, and list its problems."""
    from triage_app.cli.formatters.import_hint import print_import_hint
    from triage_app.core.readers import read_batch
    from triage_app.core.scoring.model_form import add_model_schema

    with show_progress_bar() as progress:
        loaded_batch = read_batch(
            file,
            resources,
            mapping=parse_mapping(mapping_pairs),
            options=add_model_schema(create_read_options(guess, sheets, encoding)),
            progress=progress,
        )
    print_result("\n".join([loaded_batch.summary, *map(str, loaded_batch.warnings)]))
    if with_flags:
        from triage_app.cli.formatters.findings import format_flagged_rows
        from triage_app.core.headless.checks import create_analyzer

        analyzer = create_analyzer(loaded_batch.batch)
        with show_progress_bar() as progress:
            flags = analyzer.compute_batch_flags(progress, in_foreground=True)
        print_result(format_flagged_rows(loaded_batch.batch, flags))
    print_import_hint(loaded_batch)


def map_columns(
    file: FileArgument,
    mapping_pairs: MappingOption = None,
    guess: GuessOption = False,
    sheets: SheetOption = None,
    encoding: EncodingOption = None,
    remember: Annotated[
        bool, typer.Option("--remember", help="Use this mapping for all files of this form.")
    ] = False,
    forget: Annotated[bool, typer.Option("--forget", help="Drop the remembered mapping.")] = False,
) -> None:
    """Show how each column is understood, and map other names."""
    from triage_app.cli.formatters.columns import describe_table_source, format_file_preview
    from triage_app.core.config import column_mappings
    from triage_app.core.config.file_options import FileOptions, save_file_options
    from triage_app.core.readers import read_file_preview
    from triage_app.core.scoring.model_form import add_model_schema

    if forget:
        save_file_options(file, FileOptions())
    options = add_model_schema(create_read_options(guess, sheets, encoding))
    preview = read_file_preview(
        file, parse_mapping(mapping_pairs), options, use_saved_mapping=not forget
    )
    if remember and not (preview.explicit_mapping or options.file_options):
        raise TriageError("There is no mapping to remember: add --map or --guess.")
    print_result(format_file_preview(preview))
    if source_description := describe_table_source(preview.source):
        print_message(source_description)
    was_remembered = forget and preview.delete_saved_mappings()
    if remember:
        save_file_options(file, preview.source.options)
        if preview.explicit_mapping:
            column_mappings.save_mapping(
                preview.header_digest, preview.complete_mapping(preview.effective_mapping)
            )
        scope = "every file of this form" if preview.explicit_mapping else "this file"
        print_message(f"Remembered for {scope}.")
    elif forget:
        print_message("Forgot the mapping." if was_remembered else "No mapping was remembered.")
    elif mapping_pairs or guess:
        print_message("Add --remember to keep this mapping.")
    elif preview.suggested_mapping != preview.effective_mapping:
        print_message(
            'To accept the guesses, add --guess --remember; to choose, --map "HEADER=COLUMN".'
        )
    elif preview.saved_digests:
        print_message("This mapping is remembered; --forget drops it.")
