"""Generates the third-party notices from the files that are bundled in the program."""

import platform
import re
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from importlib.metadata import Distribution, distribution
from pathlib import Path

SPEC_DIRECTORY = Path(__file__).parent
FILE_NAME = "THIRD-PARTY-NOTICES.txt"
_LICENCE_FILE_PATTERN = re.compile(r"licen[cs]e|copying|notice|thirdpartynotices", re.IGNORECASE)
# A shared library that is vendored in a wheel has a hash in its file name.
_SHARED_LIBRARY_PATTERN = re.compile(r"(lib.+?)(-[0-9a-f]{8})*\.so")


def select_bundled_libraries(
    libraries: Iterable[Distribution], files: Iterable[str]
) -> list[Distribution]:
    """Return the `libraries` that own any of `files`, sorted by name."""
    bundled = set(map(Path, files))
    return [
        library
        for library in sorted(libraries, key=lambda library: library.name.lower())
        if any(Path(file.locate()) in bundled for file in library.files)
    ]


def build_notices(libraries: list[Distribution], shared_library_paths: Iterable[str]) -> str:
    """Return the text of the notices file."""
    names = sorted({Path(path).name for path in shared_library_paths})
    sections = [
        ("Third-party notices for Triage", _read_text(SPEC_DIRECTORY / "credits.txt")),
        (f"Python {platform.python_version()}", _read_python_licence()),
        *map(_build_library_section, [*libraries, distribution("pyinstaller")]),
        ("Shared libraries in this program", "\n".join(names)),
        *_build_debian_sections(names),
        *(
            (f"Licence text: {file.stem}", _read_text(file))
            for file in sorted(SPEC_DIRECTORY.glob("licences/*"))
        ),
    ]
    return "\n\n".join(f"{'=' * 79}\n{title}\n{'=' * 79}\n\n{text}" for title, text in sections)


def _build_library_section(library: Distribution) -> tuple[str, str]:
    metadata = library.metadata
    texts = [
        _read_text(Path(file.locate()))
        for file in library.files
        if file.suffix not in {".py", ".pyc", ".pyi"}
        and (_LICENCE_FILE_PATTERN.match(file.name) or "licenses" in file.parts)
    ]
    declared_licence = metadata.get("License-Expression") or metadata.get("License") or ""
    if not texts and not re.search("Apache-2.0|LGPL-3.0", declared_licence):
        sys.exit(f"{library.name} has no licence file: add one to {SPEC_DIRECTORY / 'licences'}.")
    links = metadata.get_all("Project-URL") or metadata.get_all("Home-page") or []
    parts = [declared_licence, "\n".join(links), *(texts or ["The licence's text is at the end."])]
    return f"{library.name} {library.version}", "\n\n".join(filter(None, dict.fromkeys(parts)))


def _read_python_licence() -> str:
    directory = sys.base_prefix if sys.platform == "win32" else sysconfig.get_path("stdlib")
    return _read_text(Path(directory, "LICENSE.txt"))


def _build_debian_sections(names: list[str]) -> Iterator[tuple[str, str]]:
    """Yield Debian's copyright file for each shared library, since some wheels omit theirs."""
    if not shutil.which("dpkg-query"):
        return
    stems = {name_match[1] for name in names if (name_match := _SHARED_LIBRARY_PATTERN.match(name))}
    patterns = [f"*/{stem}{release}.so.*" for stem in stems for release in ("", "-[0-9]*")]
    search_result = subprocess.run(
        ["dpkg-query", "--search", *patterns], capture_output=True, text=True
    )
    packages_by_notice: dict[str, list[str]] = {}
    for package in sorted(set(re.findall(r"^([\w.+-]+):", search_result.stdout, re.MULTILINE))):
        notice = _read_text(Path("/usr/share/doc", package, "copyright"))
        packages_by_notice.setdefault(notice, []).append(package)
    for text, packages in packages_by_notice.items():
        yield f"{', '.join(packages)} (Debian's notice)", text


def _read_text(file: Path) -> str:
    return file.read_text("utf-8", errors="replace").strip()
