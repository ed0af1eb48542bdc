"""The command line: argument parsing, calls to the core, and output.

Commands defer their imports, so that the window and `--help` start quickly.
"""

import atexit
import gc
import io
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, NoReturn

import typer

from triage_app.cli import (
    agreement,
    decisions,
    fast_track,
    inputs,
    models,
    ranking,
    registry,
    report,
    store,
    team,
)
from triage_app.cli.common import (
    OptionalFileArgument,
    ResourcesOption,
    SampleOption,
    resolve_input_path,
)
from triage_app.cli.formatters.console import print_message, print_result
from triage_app.core.config.file_permissions import restrict_data_directory
from triage_app.core.error_log import log_error
from triage_app.core.startup import check_installation
from triage_model.errors import TriageError

# Imports allocate millions of long-lived objects, and the default GC threshold is only 700.
GC_GEN0_THRESHOLD = 50_000
# While one thread imports, each Arrow call of another waits this long. The default is 5 ms.
GIL_SWITCH_INTERVAL_SECONDS = 0.0005

app = typer.Typer(
    help="Rank funding applications by chance of approval. With no command, open the window.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _show_version(is_requested: bool) -> None:
    if is_requested:
        from importlib.metadata import version

        print_result(f"Triage {version('triage')}")
        raise typer.Exit


@app.callback()
def run_startup_checks(
    _version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    check_installation()


@app.command("open")
def open_window(
    file: OptionalFileArgument = None,
    resources: ResourcesOption = None,
    sample: SampleOption = False,
) -> None:
    """Open the window. The word "open" may be left out."""
    from triage_app.gui.startup import run_gui

    raise typer.Exit(
        run_gui(
            resolve_input_path(file, sample) if file or sample or resources else None, resources
        )
    )


_COMMANDS: dict[str, Callable[..., None]] = {
    "score": ranking.score_applications,
    "export": ranking.export_applications,
    "decide": decisions.decide_applications,
    "fast-track": fast_track.run_fast_track,
    "check": inputs.check_file,
    "columns": inputs.map_columns,
    "explain": models.explain_score,
    "train": models.train_model,
    "evaluate": models.evaluate_model,
    "report": report.write_report,
    "simulate": models.simulate_applications,
    "retrain": registry.retrain_model,
}
for command_name, command in _COMMANDS.items():
    app.command(command_name)(command)
app.command("trainer", hidden=True)(registry.serve_training)
app.add_typer(registry.app, name="models")
app.add_typer(store.app, name="store")
team.app.command("agreement")(agreement.show_agreement)
team.app.command("resolve")(agreement.resolve_disagreement)
team.app.command("split")(agreement.split_applications)
team.app.command("import")(agreement.import_lists)
team.app.command("undo-import")(agreement.undo_last_import)
app.add_typer(team.app, name="team")


def main() -> None:
    """Run the command in `sys.argv`. Exit with 2 for a `TriageError` and 1 for any other error."""
    _prepare_streams()
    restrict_data_directory()
    arguments = sys.argv[1:]
    commands = typer.main.get_group(app).commands
    if not arguments or arguments[0] not in {*commands, "--help", "--version"}:
        arguments.insert(0, "open")
    if arguments[0] != "open":  # the GUI sets its own thresholds
        gc.set_threshold(GC_GEN0_THRESHOLD)
        sys.setswitchinterval(GIL_SWITCH_INTERVAL_SECONDS)
        atexit.register(gc.freeze)  # skips the slow collections of interpreter shutdown
    try:
        app(arguments, prog_name="triage")
    except TriageError as error:
        _exit_with_error(str(error), 2, arguments[0])
    except Exception as error:
        log_path = log_error(error)
        log_hint = f"the details are in {log_path}" if log_path else "its log could not be written"
        cause = "ran out of memory" if isinstance(error, MemoryError) else "met an unexpected error"
        _exit_with_error(
            f"Triage {cause} ({type(error).__name__}) and stopped; {log_hint}.", 1, arguments[0]
        )


def _prepare_streams() -> None:
    """Replace missing standard streams, as in a windowed Windows build, and set the encodings."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, Path(os.devnull).open(mode, encoding="utf-8"))  # noqa: SIM115
    # On Windows a redirected stream defaults to a legacy code page, which lacks most characters.
    encoding = "utf-8" if sys.platform == "win32" else None
    for stream, errors in ((sys.stdout, "replace"), (sys.stderr, "backslashreplace")):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=encoding, errors=errors)


def _exit_with_error(message: str, exit_status: int, command_name: str) -> NoReturn:
    print_message(message)
    if command_name == "open" and Path(sys.argv[0]).stem == "triage-gui":
        from triage_app.gui.fatal_error import show_fatal_error

        show_fatal_error(message)
    sys.exit(exit_status)
