"""Benchmark results and their Markdown table."""

import os
import platform
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from resource import struct_rusage


@dataclass(frozen=True)
class Result:
    """One measurement.

    `stall_seconds` is the longest time that the window's event loop was blocked.
    `cpu_stall_seconds` is the maximum CPU time of the GUI thread in one event loop iteration, which
    depends less on system load.
    """

    label: str
    seconds: float
    peak_bytes: int
    stall_seconds: float | None = None
    cpu_stall_seconds: float | None = None


def get_peak_bytes(usage: struct_rusage) -> int:
    """Return the peak resident set size. macOS reports it in bytes, and Linux in KiB."""
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def format_header(model_name: str) -> Iterator[str]:
    """Yield a description of the machine, then the table's header lines."""
    core_count = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
    memory_gb = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 1e9
    qt_platform = os.environ["QT_QPA_PLATFORM"]
    yield (
        f"{_get_processor_name()}, {core_count} cores, {memory_gb:.0f} GB; {platform.system()}, "
        f"Python {platform.python_version()}, Qt on {qt_platform}; "
        f"model: {model_name}. Load at the start: {os.getloadavg()[0]:.1f}.\n"
    )
    yield "| Batch | Work | Time | Longest stall | In CPU time | Peak memory |"
    yield "| --- | --- | ---: | ---: | ---: | ---: |"


def format_row(batch_name: str, result: Result) -> str:
    stall_cells = " | ".join(
        "" if seconds is None else _format_duration(seconds)
        for seconds in (result.stall_seconds, result.cpu_stall_seconds)
    )
    memory = f"{result.peak_bytes / 1e9:.2f} GB"
    duration = _format_duration(result.seconds)
    return f"| {batch_name} | {result.label} | {duration} | {stall_cells} | {memory} |"


def _format_duration(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    return f"{seconds:,.{2 if seconds < 10 else 1}f} s"


def _get_processor_name() -> str:
    with suppress(OSError):
        for line in Path("/proc/cpuinfo").read_text().splitlines():
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.machine()
