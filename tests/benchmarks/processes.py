"""Time subprocesses: Triage's commands, peer commands and the window benchmark."""

import csv
import json
import os
import shlex
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

from tests.benchmarks.results import Result, get_peak_bytes

PROJECT_ROOT = Path(__file__).parents[2]
TRIAGE_COMMAND = [sys.executable, "-m", "triage_app"]
# Each feature's commands, which share a data directory that starts empty.
COMMANDS = {
    "check": ["check {applications}"],
    "score": ["score {applications} -o {output}.csv"],
    "score-xlsx": ["score {applications} -o {output}.xlsx"],
    "score-reasons": ["score {applications} --reasons --top 10000 -o {output}.csv"],
    "explain": ["explain {applications} {id}"],
    "export": ["export {applications} --top 10000 -o {output}.csv"] * 2,
    "evaluate": ["evaluate {applications}"],
    "report": ["report {applications} -o {output}.html"],
    "train": ["train {applications} --preset standard -o {output}.triage"],
    "retrain": ["retrain {applications} --preset quick --discard"],
}


class ProcessFailedError(Exception):
    """A timed process exited with a nonzero status."""


@dataclass(frozen=True)
class BatchBenchmark:
    """Benchmarks on one batch.

    `directory` contains applications.csv and, optionally, resources.csv. `model`, if set, is
    activated before each run.
    """

    directory: Path
    model: Path | None

    @property
    def applications(self) -> Path:
        return self.directory / "applications.csv"

    def time_command(self, feature: str, peer_template: str | None) -> Iterator[Result]:
        with TemporaryDirectory() as temp_directory:
            self._activate_model(temp_directory)
            for run_index, template in enumerate(COMMANDS[feature]):
                words = (word for word in template.split() if "{" not in word and word != "-o")
                name = "`triage " + " ".join(words) + "`"
                name += ", to XLSX" * ("xlsx" in template) + ", again" * run_index
                result = time_process(
                    name,
                    [*TRIAGE_COMMAND, *self._expand_template(template, temp_directory)],
                    temp_directory,
                )
                yield result
                if peer_template and not run_index:
                    peer_result = time_process(
                        "The peer",
                        self._expand_template(peer_template, temp_directory),
                        temp_directory,
                    )
                    ratio = peer_result.seconds / result.seconds
                    yield replace(
                        peer_result, label=f"The peer's {feature}: {ratio:.1f} times as long"
                    )

    def time_window(self, steps: list[str]) -> Iterator[Result]:
        with TemporaryDirectory() as temp_directory:
            self._activate_model(temp_directory)
            log = Path(temp_directory) / "results.jsonl"
            log.touch()
            driver_command = [
                sys.executable,
                "-m",
                "tests.benchmarks.window",
                str(log),
                str(time.time()),
            ]
            try:
                time_process(
                    "The window",
                    [*driver_command, str(self.applications), *steps],
                    temp_directory,
                    PROJECT_ROOT,
                )
            finally:
                yield from (Result(**json.loads(line)) for line in log.read_text().splitlines())

    def _activate_model(self, temp_directory: str) -> None:
        if self.model:
            import_arguments = ["models", "import", str(self.model), "--name", "Timed"]
            for words in (import_arguments, ["models", "activate", "Timed"]):
                time_process("Activating the model", [*TRIAGE_COMMAND, *words], temp_directory)

    def _expand_template(self, template: str, temp_directory: str) -> list[str]:
        with self.applications.open(encoding="utf-8-sig", newline="") as file:
            values = {
                "id": next(csv.DictReader(file)).get("id", "2"),  # default: the row number
                "applications": self.applications,
                "resources": self.directory / "resources.csv",
                "output": Path(temp_directory) / "output",
            }
        return [word.format(**values) for word in shlex.split(template)]


def time_process(
    label: str, command: list[str], temp_directory: str, cwd: Path | None = None
) -> Result:
    """Time `command` from start to exit, and measure the peak memory of its largest process."""
    environment = os.environ | {"TRIAGE_HOME": str(Path(temp_directory) / "home")}
    with TemporaryFile("w+", errors="replace") as output_file:
        start = time.perf_counter()
        process = subprocess.Popen(
            command, stdout=output_file, stderr=output_file, env=environment, cwd=cwd
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            output_file.seek(0)
            raise ProcessFailedError(
                f"{label} ended with status {process.returncode}:\n{output_file.read()[-2000:]}"
            )
    return Result(label, seconds, get_peak_bytes(usage))
