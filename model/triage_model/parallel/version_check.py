"""Package versions that must match between this machine and a cluster for identical results."""

import sys
from collections.abc import Iterable
from hashlib import sha256
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

PackageVersions = dict[str, str | None]

_REQUIRED_LIBRARIES = (
    "cloudpickle",
    "distributed",
    "joblib",
    "lightgbm",
    "numpy",
    "onnxruntime",
    "pandas",
    "pyarrow",
    "pydantic",
    "PyStemmer",
    "scikit-learn",
    "scipy",
    "shap",
    "textblob",
    "tokenizers",
    "xgboost",
)


def get_package_versions(extra_libraries: Iterable[str] = ()) -> PackageVersions:
    """Return the versions of Python, Triage, the required libraries and `extra_libraries`."""
    base_versions = {"Python": "{}.{}".format(*sys.version_info), "Triage": _BUILD_ID}
    return base_versions | {
        name: _get_installed_version(name) or _get_installed_version(f"{name}-cpu")
        for name in (*_REQUIRED_LIBRARIES, *extra_libraries)
    }


def describe_version_mismatch(
    local_versions: PackageVersions, remote_versions: PackageVersions | Exception
) -> str | None:
    """Describe the first mismatch as a predicate ("has numpy 2.1 where ..."), or return None."""
    if isinstance(remote_versions, OSError):
        return "does not answer, so check that it is running and that its port is open"
    if isinstance(remote_versions, Exception):
        return "does not have this release of Triage, so install it there with its cluster extra"
    for name, local_version in local_versions.items():
        if (remote_version := remote_versions.get(name)) != local_version:
            description = f"{name} {remote_version}" if remote_version else f"no {name}"
            return (
                f"has {description} where this machine has {local_version or 'none'}, "
                "so install the same there and restart it"
            )
    return None


def _get_installed_version(library: str) -> str | None:
    try:
        return version(library)
    except PackageNotFoundError:
        return None


def _compute_build_id() -> str:
    """Hash the source code, because all commits between two releases share a version number."""
    files = sorted(Path(__file__).parents[1].rglob("[!.]*.py"), key=Path.as_posix)
    code = "\0".join(file.read_text("utf-8") for file in files)
    return f"build {sha256(code.encode()).hexdigest()[:8]}"


# Computed at import: a worker keeps running the code that it loaded before an update.
_BUILD_ID = _compute_build_id()
