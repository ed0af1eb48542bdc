"""The PyInstaller spec file, run by `packaging/build_program.py`."""

import sys
from importlib.metadata import distribution
from pathlib import Path

from PyInstaller.utils.hooks import collect_data_files, collect_dynamic_libs

from program import contents, notices
from program.icons import write_icon

UNUSED_MODULES = [
    *("readline", "curses", "tkinter", "pydoc_data", "PySide6.QtNetwork"),
    *("numba", "llvmlite"),  # see without_numba.py
    *("PIL._avif", "PIL._webp", "PIL._imagingcms", "PIL._imagingft"),
    *(f"pyarrow.{name}" for name in ("flight", "_flight", "_azurefs", "_gcsfs", "_s3fs")),
]
# ONNX Runtime's extension module includes this library, and Triage has no translations.
UNUSED_FILES = ("libonnxruntime.*", "*.qm")
# At every start, these would import NLTK and discard Matplotlib's font cache, respectively.
UNUSED_RUNTIME_HOOKS = ("pyi_rth_nltk", "pyi_rth_mplconfig")

work_directory = Path(workpath)
libraries = contents.resolve_dependencies("team")
analysis = Analysis(
    [contents.ROOT / "triage_app" / "__main__.py"],
    pathex=[str(package.parent) for package in contents.PACKAGES],
    hiddenimports=contents.list_project_modules(),
    datas=[
        # Data files, such as SQL scripts, and the source: Alembic loads migrations from source
        # files, and the cache key includes their hash.
        *((source, target.parent) for target, source in contents.list_project_files().items()),
        *collect_data_files("textblob", includes=["en/en-sentiment.xml"]),
        *collect_data_files("xgboost", includes=["VERSION"]),
    ],
    binaries=collect_dynamic_libs("xgboost"),
    excludes=[*contents.list_excluded_modules(libraries), *UNUSED_MODULES],
    hookspath=[str(Path(SPECPATH, "hooks"))],
    runtime_hooks=[str(Path(SPECPATH, "without_numba.py"))],
    hooksconfig={"matplotlib": {"backends": ["Agg", "SVG"]}},
    # The LGPL requires that users can replace psycopg, so it is not embedded in the executables.
    module_collection_mode={"psycopg": "py"},
)
scripts = [script for script in analysis.scripts if script[0] not in UNUSED_RUNTIME_HOOKS]
files = [
    file
    for file in analysis.binaries + analysis.datas
    if not any(map(Path(file[0]).match, UNUSED_FILES))
]

sources = [source for _, source, _ in analysis.pure + files if source]
bundled_libraries = notices.select_bundled_libraries(libraries.values(), sources)
shared_library_paths = [source for _, source, kind in files if kind == "BINARY"]
(work_directory / notices.FILE_NAME).write_text(
    notices.build_notices(bundled_libraries, shared_library_paths), "utf-8"
)
# `--version` and the cache key read the package metadata.
for library in [*bundled_libraries, distribution("triage")]:
    metadata = next(file for file in library.files if file.match("*.dist-info/METADATA"))
    files.append((str(metadata), str(metadata.locate()), "DATA"))

suffix = {"win32": ".ico", "darwin": ".icns"}.get(sys.platform)
icon = suffix and str(write_icon(work_directory / f"triage{suffix}"))
module_archive = PYZ(analysis.pure)
# "Triage" and "triage" would collide on the case-insensitive file systems of Windows and macOS.
has_console = {"triage": True, "triage-gui": False}
if sys.platform == "linux":  # The launchers are identical there, so one is a symlink.
    del has_console["triage-gui"]
launchers = [
    EXE(
        module_archive,
        scripts,
        name=name,
        console=console,
        icon=icon,
        exclude_binaries=True,
        upx=False,
    )
    for name, console in has_console.items()
]
if sys.platform == "darwin":
    BUNDLE(
        COLLECT(*launchers, files, name="parts", upx=False),
        [(notices.FILE_NAME, str(work_directory / notices.FILE_NAME), "DATA")],
        name="Triage.app",
        icon=icon,
        version=distribution("triage").version,
        bundle_identifier="org.triage.Triage",
        info_plist={"CFBundleExecutable": "triage-gui", "LSBackgroundOnly": False},
    )
else:
    COLLECT(*launchers, files, name="Triage", upx=False)
