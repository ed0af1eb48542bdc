"""A file's headers and their column mapping, as text."""

from triage_app.cli.formatters.console import format_text_table
from triage_app.core.formatting import quote_excerpt
from triage_app.core.readers import FilePreview
from triage_app.core.readers.preview import TableSource


def format_file_preview(file_preview: FilePreview) -> str:
    """Return a table of each header's mapping target, guessed target and first value."""
    rows = [["Header", "Read as", "Guess", "First value"]]
    for index, header in enumerate(file_preview.headers):
        current = file_preview.effective_mapping[header]
        suggested = file_preview.suggested_mapping[header]
        first_value = next(
            (quote_excerpt(row[index]) for row in file_preview.sample_rows if row[index].strip()),
            "",
        )
        rows.append([header, current, "" if suggested == current else suggested, first_value])
    rows += [
        [header, name, "", "(not here; looked for in the resources file)"]
        for header, name in file_preview.explicit_mapping.items()
        if header not in file_preview.headers
    ]
    return format_text_table(rows)


def describe_table_source(source: TableSource) -> str:
    """Return which of several sheets were read, or which encoding was guessed, or ""."""
    if source.guessed_encoding:
        return f"The encoding was guessed: {source.guessed_encoding}. --encoding sets another."
    if other_sheets := [name for name in source.sheet_names if name not in source.read_sheets]:
        return (
            f"Sheets read: {', '.join(map(quote_excerpt, source.read_sheets))}. "
            f"--sheet chooses others: {', '.join(map(quote_excerpt, other_sheets))}."
        )
    return ""
