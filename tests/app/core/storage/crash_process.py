"""Kills writer processes at random times. Runs in its own process, where forking is safe.

Usage: python -m tests.app.core.storage.crash_process DIRECTORY KILL_COUNT
"""

import os
import random
import signal
import sys
import time
from itertools import count
from pathlib import Path

from tests.support.loaded_batches import make_loaded_batch
from triage_app.core.review import ReviewService
from triage_app.core.storage import ReviewStore
from triage_app.core.verdicts import Verdict

ROW_COUNT, BULK_ROWS, KILLS_PER_STORE = 40, 5, 10
LOADED_BATCH = make_loaded_batch(ROW_COUNT)


def get_step_rows(step):
    return [(step * 7 + n) % ROW_COUNT for n in range(1 if step % 3 else BULK_ROWS)]


def write_decisions(path, pipe, steps):
    """Write each step's number in its note, and to the pipe once it is acknowledged."""
    with ReviewStore(path) as store:
        review = ReviewService(store, LOADED_BATCH, "Ann")
        for step in steps:
            if len(rows := get_step_rows(step)) > 1:
                review.record_bulk_decision(rows, Verdict.APPROVED, note=str(step))
            else:
                review.record_decision(rows[0], Verdict.SENT_BACK, note=str(step))
            os.write(pipe, b"%d\n" % step)


def run_and_kill_writer(path, first, delay_seconds, while_opening):
    """Return the steps that a writer acknowledged before it was killed."""
    reader, writer = os.pipe()
    if not (child := os.fork()):
        try:
            write_decisions(path, writer, count(first))
        finally:
            os._exit(1)
    os.close(writer)
    with os.fdopen(reader, "rb") as pipe:
        first_line = b"" if while_opening else pipe.readline()
        time.sleep(delay_seconds)
        os.kill(child, signal.SIGKILL)
        assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL
        return [int(step) for step in (first_line + pipe.read()).split()]


def main(directory, kill_count):
    generator = random.Random(0)
    acknowledged = 0
    with ReviewStore(directory / "warm-up") as store:
        ReviewService(store, LOADED_BATCH).record_decision(0, Verdict.UNSURE)
    for kill in range(kill_count):
        if kill % KILLS_PER_STORE == 0:
            path, expected = directory / f"{kill}.sqlite", {}
        first = kill * 10_000
        steps = run_and_kill_writer(path, first, generator.uniform(0, 0.03), kill % 5 == 0)
        acknowledged += len(steps)
        for step in steps:
            expected |= {f"p{row}": str(step) for row in get_step_rows(step)}
        with ReviewStore(path) as store:
            actual = {decision.source_id: decision.note for decision in store.get_history_page()}
        if actual != expected:  # the last step may have been committed, but only atomically
            step = first + len(steps)
            expected |= {f"p{row}": str(step) for row in get_step_rows(step)}
        assert actual == expected, f"kill {kill}"
    print(kill_count, acknowledged)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
