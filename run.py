"""Run Triage from a clone, in its own virtual environment.

python run.py --sample    open the window; accepts any `triage` arguments
python run.py test        run the quick tests; further arguments, such as `-m slow`, go to pytest
"""

# This file must run on Python 3.6, to report that the version is unsupported.

import hashlib
import platform
import re
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent
VENV_DIRECTORY = ROOT / ".venv"
VENV_PYTHON = VENV_DIRECTORY / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
SOURCE_DIRECTORIES = ("triage_app", "model")
DEPENDENCY_FILES = (ROOT / "pyproject.toml", ROOT / "constraints.txt")
XDIST_OPTIONS = ["--numprocesses=logical", "--maxprocesses=4", "--dist=worksteal"]
IDENTITY_CODE = (
    "import os, platform, sys;"
    "print(ascii([sys.version, os.path.realpath(sys.base_prefix), platform.machine()]))"
)


class Target(NamedTuple):
    """An operating system and its version (glibc's on Linux), a CPU type and a Python version."""

    system: str
    machine: str
    system_version: str
    python_version: str


MIN_PYTHON_VERSION = "3.11"
# Where the pinned dependencies have wheels: the oldest system version, and the newest Python.
SUPPORTED_TARGETS = (
    Target("Windows", "amd64", "10", "3.14"),
    Target("macOS", "arm64", "14", "3.14"),
    Target("macOS", "arm64", "13", "3.13"),
    Target("macOS", "x86_64", "13", "3.13"),
    Target("Linux with glibc", "x86_64", "2.34", "3.14"),
    Target("Linux with glibc", "aarch64", "2.39", "3.14"),
)


def detect_target() -> Target:
    system, machine, version = platform.system(), platform.machine(), ""
    if system == "Windows":
        # `platform.machine` may name the hardware, where an Arm PC emulates an x64 Python.
        machine, version = sysconfig.get_platform().replace("win-", ""), platform.version()
    elif system == "Darwin":
        # `platform.mac_ver` returns 10.16 in a Python that was built with an old SDK.
        command = ["/usr/bin/sw_vers", "-productVersion"]
        system, version = "macOS", subprocess.check_output(command).decode().strip()
    elif system == "Linux":
        library, version = platform.libc_ver()
        system = f"Linux with {library or 'an unknown C library'}"
    return Target(system, machine, version, platform.python_version())


def parse_version(version: str) -> "list[int]":
    """Return the major and minor numbers of `version`."""
    return [int(number) for number in re.findall(r"\d+", version)[:2]]


def check_target(target: Target) -> None:
    """Exit with the list of `SUPPORTED_TARGETS`, unless one of them covers `target`."""
    python_version = parse_version(target.python_version)
    if python_version >= parse_version(MIN_PYTHON_VERSION) and any(
        (target.system, target.machine) == (limit.system, limit.machine)
        and parse_version(target.system_version) >= parse_version(limit.system_version)
        and python_version <= parse_version(limit.python_version)
        for limit in SUPPORTED_TARGETS
    ):
        return
    lines = [
        f"Triage cannot be installed with Python {target.python_version} on {target.system} "
        f"{target.system_version} ({target.machine}). It supports:"
    ]
    lines += (
        f"  Python {MIN_PYTHON_VERSION} to {limit.python_version} on {limit.system} "
        f"{limit.system_version} or newer ({limit.machine})"
        for limit in SUPPORTED_TARGETS
    )
    if target.system == "Windows" and target.machine != "amd64":
        lines.append("Install the 64-bit (x64) build of Python, also on an Arm PC.")
    sys.exit("\n".join(lines))


def get_interpreter_identity(executable: Path) -> bytes:
    """Identify the base installation of `executable`. The result is empty if it cannot run."""
    command = [str(executable), "-I", "-S", "-c", IDENTITY_CODE]
    try:
        return subprocess.check_output(command, stderr=subprocess.DEVNULL)
    except (OSError, subprocess.CalledProcessError):
        return b""


def prepare_venv() -> None:
    """Create `VENV_DIRECTORY`, or rebuild it if another interpreter created it."""
    is_venv = (VENV_DIRECTORY / "pyvenv.cfg").is_file()
    if is_venv and (
        get_interpreter_identity(VENV_PYTHON) == get_interpreter_identity(Path(sys.executable))
    ):
        return
    is_empty_directory = VENV_DIRECTORY.is_dir() and not any(VENV_DIRECTORY.iterdir())
    if VENV_DIRECTORY.is_symlink() or (
        VENV_DIRECTORY.exists() and not (is_venv or is_empty_directory)
    ):
        sys.exit(f"{VENV_DIRECTORY} is not a virtual environment of this Python: move it away.")
    if is_venv:
        print("Rebuilding .venv, which another Python created.", file=sys.stderr)
    try:
        venv.create(VENV_DIRECTORY, clear=is_venv, symlinks=sys.platform != "win32")
    except OSError as error:
        sys.exit(f"{VENV_DIRECTORY} could not be created: {error}.")


def install_project(extras: str) -> None:
    """Install the project with `extras`, unless already done for the current `DEPENDENCY_FILES`."""
    # An editable installation refers to `ROOT`, so a moved clone needs a new one.
    inputs = [*map(Path.read_bytes, DEPENDENCY_FILES), bytes(ROOT), extras.encode()]
    stamp_path = VENV_DIRECTORY / f"installed-{hashlib.sha256(b''.join(inputs)).hexdigest()[:12]}"
    if stamp_path.exists():
        return
    print("Installing Triage in .venv, which takes a few minutes.", file=sys.stderr)
    pip_command = [VENV_PYTHON, "-m", "pip", "--disable-pip-version-check"]
    has_pip = not subprocess.run([*pip_command, "--version"], capture_output=True).returncode
    if not has_pip and subprocess.call([VENV_PYTHON, "-m", "ensurepip"], stdout=sys.stderr):
        sys.exit("pip could not be installed. On Debian or Ubuntu, install python3-venv.")
    options = ["--only-binary=:all:", "--constraint=constraints.txt", f"--editable=.{extras}"]
    if subprocess.call([*pip_command, "install", *options], cwd=ROOT, stdout=sys.stderr):
        sys.exit("The installation failed. See pip's output above.")
    # pip compiles no editable source, and PYTHONDONTWRITEBYTECODE would then slow every start.
    subprocess.call([VENV_PYTHON, "-m", "compileall", "-q", *SOURCE_DIRECTORIES], cwd=ROOT)
    stamp_path.touch()


def main() -> int:
    check_target(detect_target())
    prepare_venv()
    arguments = sys.argv[1:]
    if arguments[:1] == ["test"]:
        install_project("[dev]")
        # pytest uses the last `-m`, so an argument overrides this one.
        options = [*XDIST_OPTIONS, "-m", "not slow", *arguments[1:]]
        return subprocess.call([VENV_PYTHON, "-m", "pytest", *options], cwd=ROOT)
    install_project("")
    return subprocess.call([VENV_PYTHON, "-m", "triage_app", *arguments])


if __name__ == "__main__":
    sys.exit(main())
