"""Console output and the progress bar. Results go to stdout, messages to stderr."""

import os
import re
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from triage_app.core.formatting import CONTROL_PATTERN
from triage_model.errors import TriageError
from triage_model.progress import Progress

_CONTROL_CHARACTER_PATTERN = re.compile(rf"\t|{CONTROL_PATTERN}")


def print_result(text: str) -> None:
    """Print `text` to stdout, with control characters replaced."""
    with handle_stdout_errors():
        print(_replace_control_characters(text))


def print_message(text: str) -> None:
    """Print `text` to stderr, with control characters replaced."""
    print(_replace_control_characters(text), file=sys.stderr)


def is_stdout_regular_file() -> bool:
    """Return whether stdout is a file. A pipe is not, as it may end at a terminal."""
    try:
        return stat.S_ISREG(os.fstat(sys.stdout.fileno()).st_mode)
    except OSError:  # an in-memory stream has no descriptor
        return False


@contextmanager
def handle_stdout_errors() -> Iterator[None]:
    """Flush stdout and convert a write error to `TriageError`. Typer handles a broken pipe."""
    try:
        yield
        sys.stdout.flush()
    except BrokenPipeError:
        raise
    except OSError as error:
        # Otherwise Python would retry the unflushed output at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise TriageError(f"The output could not be written: {error.strerror}.") from error


@contextmanager
def show_progress_bar() -> Iterator[Progress]:
    """Yield a `Progress` that draws a bar if stderr is a terminal."""
    if not sys.stderr.isatty():
        yield Progress()
        return
    from rich import progress as rich_progress
    from rich.console import Console

    columns = (
        rich_progress.TextColumn("{task.description}", markup=False),
        rich_progress.BarColumn(),
        rich_progress.TaskProgressColumn(),
        rich_progress.TimeRemainingColumn(),
    )
    with rich_progress.Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Starting", total=1)
        yield Progress(
            lambda stage, fraction: bar.update(
                task, description=_replace_control_characters(stage), completed=fraction
            )
        )


def format_numeric_table(rows: list[list[str]]) -> str:
    """Format an indented table: the first column left-aligned, the others right-aligned."""
    widths = _compute_column_widths(rows)
    lines = ([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])] for row in rows)
    return "\n".join("  " + "  ".join(cells).rstrip() for cells in lines)


def format_text_table(rows: list[list[str]]) -> str:
    """Format a table with left-aligned columns."""
    widths = _compute_column_widths(rows)
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _compute_column_widths(rows: list[list[str]]) -> list[int]:
    return [max(map(len, column)) for column in zip(*rows, strict=True)]


def _replace_control_characters(text: str) -> str:
    """Replace control characters, so that applicants' text cannot inject terminal escapes."""
    return _CONTROL_CHARACTER_PATTERN.sub(" ", text)
