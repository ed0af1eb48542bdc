"""Bundles Arrow's modules and their shared libraries, without headers or duplicate libraries."""

from PyInstaller.utils.hooks import collect_delvewheel_libs_directory, collect_submodules

_EXCLUDED_PREFIXES = ("pyarrow.tests", "pyarrow.conftest", "pyarrow.libarrow")

hiddenimports = collect_submodules(
    "pyarrow", filter=lambda name: not name.startswith(_EXCLUDED_PREFIXES)
)
datas, binaries = collect_delvewheel_libs_directory("pyarrow")  # Exists only on Windows.
