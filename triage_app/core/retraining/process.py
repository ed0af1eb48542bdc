"""Running a job in a subprocess, which can be killed at once and cannot crash the parent.

This uses `subprocess` because `multiprocessing` leaves a resource tracker process running.
"""

import os
import pickle
import signal
import subprocess
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from threading import Lock, Thread
from typing import IO, Any, TypeVar

from triage_app.core.error_log import log_error
from triage_model.errors import TriageError
from triage_model.progress import Progress

T = TypeVar("T")
# A frozen executable has no interpreter, so this hidden command calls `run_child_job`.
TRAINER_COMMAND = "trainer"
_POLL_INTERVAL_SECONDS = 0.05
_NICENESS_INCREMENT, _MAX_NICENESS = 10, 19
_MODEL_UNCHANGED_MESSAGE = "The active model is unchanged."
_REDUCE_MEMORY_HINT = "close other programs, or use fewer applications or the quick preset"
_OUT_OF_MEMORY_MESSAGE = (
    f"Training ran out of memory: {_REDUCE_MEMORY_HINT}. {_MODEL_UNCHANGED_MESSAGE}"
)
# Out-of-memory messages of C++ libraries and of Python's threading.
_OUT_OF_MEMORY_SUBSTRINGS = (
    "bad_alloc",
    "bad allocation",
    "allocate memory",
    "can't start new thread",
)


def run_in_subprocess(job: Callable[[Progress], T], progress: Progress) -> T:
    """Return the result of `job`; both must be picklable. The child never outlives the call."""
    progress.report_stage("Starting", 0)
    messages: SimpleQueue[tuple[str, Any]] = SimpleQueue()
    child = _spawn_child()
    assert child.stdin and child.stdout
    reader = Thread(
        target=_read_child_messages, args=(child.stdout, messages), name="trainer-messages"
    )
    try:
        reader.start()
        with suppress(OSError):  # the reader reports a child that has already exited
            pickle.dump((os.getpid(), job), child.stdin)
            child.stdin.flush()
        while True:
            progress.raise_if_cancelled()
            with suppress(Empty):
                match messages.get(timeout=_POLL_INTERVAL_SECONDS):
                    case "progress", (stage, fraction):
                        progress.report_stage(stage, fraction)
                    case "result", result:
                        return result  # type: ignore[no-any-return]
                    case "error", error:
                        raise error
                    case _:
                        raise TriageError(_describe_exit_status(child.wait()))
    finally:
        child.kill()
        child.wait()
        reader.join()
        child.stdout.close()
        with suppress(OSError):
            child.stdin.close()


def run_child_job() -> None:
    """In the child: run the job from stdin, and write progress and the result to stdout."""
    pipe = os.fdopen(os.dup(1), "wb")
    lock = Lock()
    os.dup2(2, 1)  # keep libraries' output out of the message pipe
    with suppress(OSError):  # make Linux's OOM killer prefer this process to the GUI
        Path("/proc/self/oom_score_adj").write_text("1000")

    def send_message(kind: str, value: object) -> None:
        with lock:
            pickle.dump((kind, value), pipe)
            pipe.flush()

    try:
        parent_id, job = pickle.load(sys.stdin.buffer)
        Thread(target=_exit_with_parent, args=(parent_id,), daemon=True).start()
        send_message(
            "result",
            job(Progress(lambda stage, fraction: send_message("progress", (stage, fraction)))),
        )
    except TriageError as error:
        send_message("error", error)
    except Exception as error:
        if isinstance(error, MemoryError) or any(
            substring in str(error) for substring in _OUT_OF_MEMORY_SUBSTRINGS
        ):
            send_message("error", TriageError(_OUT_OF_MEMORY_MESSAGE))
        else:
            log_error(error)  # the traceback is only available in this process
            send_message("error", RuntimeError(f"Training failed.\n{traceback.format_exc()}"))


def _spawn_child() -> "subprocess.Popen[bytes]":
    is_frozen = getattr(sys, "frozen", False)
    arguments = (
        [TRAINER_COMMAND]
        if is_frozen
        else ["-P", "-c", f"import {__name__} as p; p.run_child_job()"]
    )
    options: dict[str, Any] = {"process_group": 0}  # Ctrl+C is for the parent to handle
    if sys.platform == "win32":
        options = {
            "creationflags": subprocess.BELOW_NORMAL_PRIORITY_CLASS | subprocess.CREATE_NO_WINDOW
        }
    try:
        child = subprocess.Popen(
            [sys.executable, *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            **options,
        )
    except OSError as error:
        raise TriageError(
            f"Training could not start: {error.strerror}. {_MODEL_UNCHANGED_MESSAGE}"
        ) from error
    if sys.platform != "win32":
        with suppress(OSError):
            os.setpriority(
                os.PRIO_PROCESS, child.pid, min(os.nice(0) + _NICENESS_INCREMENT, _MAX_NICENESS)
            )
    return child


def _read_child_messages(child_stdout: IO[bytes], messages: SimpleQueue[tuple[str, Any]]) -> None:
    try:
        with suppress(EOFError, pickle.UnpicklingError):
            while True:
                messages.put(pickle.load(child_stdout))
    except Exception as error:
        messages.put(("error", error))
    messages.put(("end", None))


def _exit_with_parent(parent_id: int) -> None:
    if sys.platform == "win32":
        import _winapi

        # A pending read of stdin would deadlock the loading of SciPy's DLLs (numpy issue 24290).
        with suppress(OSError):  # the parent has exited already
            parent = _winapi.OpenProcess(_winapi.SYNCHRONIZE, False, parent_id)
            _winapi.WaitForSingleObject(parent, _winapi.INFINITE)
    else:
        os.read(0, 1)  # The parent sends nothing more, so this returns when the pipe closes.
    os._exit(1)


def _describe_exit_status(exit_status: int) -> str:
    if sys.platform != "win32" and exit_status == -signal.SIGKILL:
        cause = f"was killed, most often by the system for lack of memory: {_REDUCE_MEMORY_HINT}"
    elif exit_status < 0:
        cause = f"was ended by the signal “{signal.strsignal(-exit_status)}”"
    else:
        cause = f"ended early, with exit status {exit_status}"
    return f"The training process {cause}. {_MODEL_UNCHANGED_MESSAGE}"
