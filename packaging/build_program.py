"""Build the standalone program: `python packaging/build_program.py`.

The program and its archive are written to dist/, for the current platform only. Needs the `package`
and `team` extras.
"""

import platform
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import triage_model  # noqa: F401  Disables ONNX Runtime's telemetry before PyInstaller imports it.
from program import notices
from program.contents import ROOT
from triage_resources import ICON_PATH

SPEC_DIRECTORY = Path(__file__).resolve().parent / "program"
BUILD_DIRECTORY = ROOT / "build"
DIST_DIRECTORY = ROOT / "dist"
PLATFORM_NAME, ARCHIVE_SUFFIX = {"win32": ("windows", "zip"), "darwin": ("macos", "zip")}.get(
    sys.platform, ("linux", "tar.xz")
)
ARCHIVE_PATH = (
    DIST_DIRECTORY
    / f"Triage-{version('triage')}-{PLATFORM_NAME}-{platform.machine().lower()}.{ARCHIVE_SUFFIX}"
)


def main() -> None:
    import PyInstaller.__main__

    program_directory = DIST_DIRECTORY / "Triage"
    shutil.rmtree(program_directory, ignore_errors=True)
    options = ["--noconfirm", "--clean", "--log-level=WARN", f"--workpath={BUILD_DIRECTORY}"]
    PyInstaller.__main__.run(
        [*options, f"--distpath={DIST_DIRECTORY}", str(SPEC_DIRECTORY / "triage.spec")]
    )
    if PLATFORM_NAME == "macos":
        shutil.rmtree(DIST_DIRECTORY / "parts")
        program_directory.mkdir()
        (DIST_DIRECTORY / "Triage.app").rename(program_directory / "Triage.app")
    shutil.copy(ROOT / "LICENSE", program_directory / "LICENSE.txt")
    shutil.copy(BUILD_DIRECTORY / "triage" / notices.FILE_NAME, program_directory)
    if PLATFORM_NAME == "linux":
        (program_directory / "triage-gui").symlink_to("triage")
        shutil.copytree(SPEC_DIRECTORY / "linux", program_directory, dirs_exist_ok=True)
        shutil.copy(ICON_PATH, program_directory / "triage.svg")

    _write_archive(program_directory)
    print(f"{ARCHIVE_PATH}: {ARCHIVE_PATH.stat().st_size / 1e6:.0f} MB")


def _write_archive(program_directory: Path) -> None:
    if PLATFORM_NAME == "linux":
        # xz is 20% smaller than gzip. Python's lzma module would use only one core.
        options = ["-I", "xz --threads=0 --x86 --lzma2=preset=1", "--owner=0", "--group=0"]
        subprocess.run(
            ["tar", *options, "-cf", ARCHIVE_PATH, "-C", DIST_DIRECTORY, program_directory.name],
            check=True,
        )
    elif PLATFORM_NAME == "macos":  # zipfile would not preserve the bundle's symlinks.
        subprocess.run(
            ["ditto", "-c", "-k", "--keepParent", program_directory, ARCHIVE_PATH], check=True
        )
    else:
        shutil.make_archive(
            str(ARCHIVE_PATH.with_suffix("")),
            "zip",
            program_directory.parent,
            program_directory.name,
        )


if __name__ == "__main__":
    main()
