"""Time Triage's features, through the command line and the window, and print a Markdown table.

Run `python -m tests.benchmarks` from the project root, on Linux or macOS. A BATCH is a number
of applications to simulate, or a directory with applications.csv and, optionally, resources.csv.
Every feature starts with an empty data directory, so nothing is cached unless its row says so.
The window is drawn off screen, unless QT_QPA_PLATFORM names another platform.
"""

import argparse
import os
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.benchmarks.oversized import CASES, write_case
from tests.benchmarks.processes import (
    COMMANDS,
    TRIAGE_COMMAND,
    BatchBenchmark,
    ProcessFailedError,
    time_process,
)
from tests.benchmarks.results import Result, format_header, format_row

# Each list is one run of the window. Keys are pressed while background jobs are still running.
WINDOW_RUNS = [
    ["open", "checks", "reasons", "find", "csv", "xlsx", "reopen"],
    ["keys"],
    ["dashboard"],
    ["add"],
    ["decided"],
]
TRAINING_FEATURES = ["train", "retrain"]
FEATURES = [
    *(name for name in COMMANDS if name not in TRAINING_FEATURES),
    *(step for window_run in WINDOW_RUNS for step in window_run),
]
FEATURE_GROUPS = {"commands": set(COMMANDS), "window": set(FEATURES) - set(COMMANDS)}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "python -m tests.benchmarks",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    for option, default, purpose in (
        ("--batches", ["100", "10000", "500000"], "to time the features on"),
        ("--train", [], "to train `standard` on"),
        ("--retrain", ["5000"], "to retrain `quick` on, by command and by menu"),
    ):
        help_text = f"{purpose} (default: {' '.join(default) or 'none'})"
        parser.add_argument(option, nargs="*", default=default, metavar="BATCH", help=help_text)
    parser.add_argument(
        "--features",
        nargs="+",
        default=list(FEATURE_GROUPS),
        choices=[*FEATURE_GROUPS, *FEATURES],
        metavar="NAME",
        help=f"of {', '.join([*FEATURE_GROUPS, *FEATURES])} (default: all)",
    )
    parser.add_argument(
        "--oversized",
        nargs="*",
        default=[],
        choices=[*CASES, "all"],
        metavar="CASE",
        help=f"applications near the limits to read in the window: all, {', '.join(CASES)}",
    )
    parser.add_argument("--model", type=Path, help="a model file (default: the starter)")
    parser.add_argument("--seed", default="2024", help="for the simulated batches")
    parser.add_argument(
        "--peer",
        nargs=2,
        action="append",
        default=[],
        metavar=("FEATURE", "COMMAND"),
        help="time this after our command; {applications}, {resources} and {output} are filled in",
    )
    options = parser.parse_args()
    if unknown_features := dict(options.peer).keys() - COMMANDS.keys():
        parser.error(f"--peer takes one of {', '.join(COMMANDS)}, not {unknown_features.pop()}")
    for batch in (*options.batches, *options.train, *options.retrain):
        if not (batch.isdigit() or (Path(batch) / "applications.csv").is_file()):
            parser.error(f"{batch} is neither a number nor a directory with applications.csv")
    return options


def iter_benchmarks(
    options: argparse.Namespace, temp_directory: str
) -> Iterator[tuple[str, Iterator[Result]]]:
    """Yield (batch, results) pairs. Each benchmark runs lazily, as its results are consumed."""
    peers = dict(options.peer)
    selected_features = {
        name
        for feature_or_group in options.features
        for name in FEATURE_GROUPS.get(feature_or_group, {feature_or_group})
    }

    @cache
    def prepare_benchmark(batch: str) -> BatchBenchmark:
        directory = Path(temp_directory, batch) if batch.isdigit() else Path(batch).resolve()
        if batch.isdigit():
            simulate_arguments = ["simulate", batch, str(directory), "--seed", options.seed]
            time_process("Simulating", [*TRIAGE_COMMAND, *simulate_arguments], temp_directory)
        return BatchBenchmark(directory, options.model)

    for batch in options.batches:
        for feature in FEATURES:
            if feature in selected_features and feature in COMMANDS:
                yield batch, prepare_benchmark(batch).time_command(feature, peers.get(feature))
        for window_run in WINDOW_RUNS:
            if steps := [step for step in window_run if step in selected_features]:
                yield batch, prepare_benchmark(batch).time_window(steps)
    for case in CASES if "all" in options.oversized else options.oversized:
        case_directory = str(write_case(case, Path(temp_directory)))
        yield (
            case_directory,
            prepare_benchmark(case_directory).time_window(["open", "read_oversized"]),
        )
    for batch in options.retrain:
        yield batch, prepare_benchmark(batch).time_command("retrain", peers.get("retrain"))
        yield batch, prepare_benchmark(batch).time_window(["retrain"])
    for batch in options.train:
        yield batch, prepare_benchmark(batch).time_command("train", peers.get("train"))


def main() -> int:
    options, status = parse_arguments(), 0
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    print(
        *format_header(options.model.name if options.model else "the starter"), sep="\n", flush=True
    )
    with TemporaryDirectory() as temp_directory:
        for batch, results in iter_benchmarks(options, temp_directory):
            name = f"{int(batch):,} simulated" if batch.isdigit() else Path(batch).resolve().name
            try:
                for result in results:
                    print(format_row(name, result), flush=True)
            except ProcessFailedError as error:
                print(f"{name}: {error}", file=sys.stderr)
                status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
