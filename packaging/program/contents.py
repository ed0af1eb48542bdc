"""The program's contents, derived from pyproject.toml so that new files need no edit here."""

import tomllib
from collections.abc import Iterable, Iterator
from importlib.metadata import Distribution, distribution, packages_distributions
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).resolve().parents[2]
PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
PACKAGES = [
    ROOT / path for path in PYPROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
]


def list_project_files() -> dict[Path, Path]:
    """Map each package file's installed path, relative to site-packages, to its source path."""
    return {
        file.relative_to(package.parent): file
        for package in PACKAGES
        for file in sorted(package.rglob("[!.]*"))
        if file.is_file() and file.suffix != ".pyc"
    }


def list_project_modules() -> list[str]:
    """Return every module name, including those imported by name, which PyInstaller cannot find."""
    modules = (file.with_suffix("") for file in list_project_files() if file.suffix == ".py")
    return [".".join(module.parts).removesuffix(".__init__") for module in modules]


def resolve_dependencies(*extras: str) -> dict[str, Distribution]:
    """Return Triage's installed direct and transitive dependencies, by canonical name."""
    project = PYPROJECT["project"]
    lines = [line for extra in extras for line in project["optional-dependencies"][extra]]
    pending = list(_filter_requirements(project["dependencies"] + lines, ""))
    visited: set[tuple[str, str]] = set()
    distributions: dict[str, Distribution] = {}
    while pending:
        requirement = pending.pop()
        name = canonicalize_name(requirement.name)
        for extra in {"", *requirement.extras}:
            if (name, extra) not in visited:
                visited.add((name, extra))
                distributions[name] = distribution(name)
                pending += _filter_requirements(distributions[name].requires or [], extra)
    return distributions


def list_excluded_modules(libraries: Iterable[str]) -> list[str]:
    """Return the installed top-level modules that belong to none of `libraries`.

    Dependencies import many of them optionally, such as PyTorch, so PyInstaller would bundle them.
    """
    included = {*libraries, PYPROJECT["project"]["name"]}
    return [
        module
        for module, owners in packages_distributions().items()
        if module.isidentifier()
        and not module.startswith("_pyi")
        and included.isdisjoint(map(canonicalize_name, owners))
    ]


def _filter_requirements(lines: list[str], extra: str) -> Iterator[Requirement]:
    """Yield the requirements whose marker matches this platform and `extra`."""
    for requirement in map(Requirement, lines):
        if not requirement.marker or requirement.marker.evaluate({"extra": extra}):
            yield requirement
