"""Starts the GUI. Qt is imported inside functions, so that a failure can be explained."""

from __future__ import annotations

import ctypes
import gc
import os
import signal
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from triage_model.errors import TriageError

if TYPE_CHECKING:
    from PySide6.QtWidgets import QApplication

DEBIAN_PACKAGES = (
    "libegl1 libgl1 libglib2.0-0 libdbus-1-3 libfontconfig1 libxkbcommon-x11-0 libxcb-cursor0"
    " libxcb-icccm4 libxcb-keysyms1 libxcb-shape0"
)
# Each call from Qt into Python can wait this long for a worker to release the GIL, and one repaint
# makes hundreds of calls. The default is 5 ms.
GIL_SWITCH_INTERVAL_SECONDS = 0.0001
GC_GEN2_THRESHOLD = 500


def run_gui(path: Path | None = None, resources_path: Path | None = None) -> int:
    """Show the window, open `path` if given, and return the exit status."""
    # Read when NumPy loads. Jobs have their own threads, and OpenBLAS's would busy-wait on the core
    # that background jobs leave to the GUI thread.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    application = create_qt_application()
    from PySide6.QtCore import Qt

    from triage_app.core.config.preferences import BatchFiles, Preferences
    from triage_app.core.startup import preload_libraries_and_model
    from triage_app.gui.main_window import MainWindow

    sys.setswitchinterval(GIL_SWITCH_INTERVAL_SECONDS)
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Python's handler cannot run in Qt's event loop
    # Generation 2 collections block the GUI thread, and imports and bulk decisions trigger many.
    gc.set_threshold(*gc.get_threshold()[:2], GC_GEN2_THRESHOLD)
    window = MainWindow(Preferences.load_from_disk())
    # Every library is loaded by the first analysis. Freezing their objects saves about 0.1 s in
    # each later collection.
    window.state.analysis_changed.connect(
        lambda: gc.freeze(), Qt.ConnectionType.SingleShotConnection
    )
    window.show()
    application.processEvents()
    if path:
        window.batch_controller.open_files(BatchFiles(path=path, resources_path=resources_path))
    else:
        # A failure is ignored: opening a batch gets the same error and reports it.
        preload_task = window.scheduler.submit_exclusive(
            preload_libraries_and_model, on_failure=lambda _: None
        )
        window.job_runner.job_started.connect(preload_task.cancel)
    with window.error_banner.install_exception_hooks():
        return application.exec()


def create_qt_application() -> QApplication:
    """Create the `QApplication`. Raises `TriageError` if Qt or a display is unavailable."""
    try:
        from PySide6.QtCore import qInstallMessageHandler
        from PySide6.QtWidgets import QApplication
    except ImportError as error:
        raise _make_missing_library_error(error) from error

    arguments = ["triage"]
    if sys.platform == "linux":
        # Qt aborts if no platform plugin loads. The "minimal" fallback lets us report the cause.
        default_platforms = "wayland;xcb" if os.environ.get("WAYLAND_DISPLAY") else "xcb"
        platforms = os.environ.get("QT_QPA_PLATFORM") or default_platforms
        arguments += ["-platform", f"{platforms};minimal"]
    previous_handler = qInstallMessageHandler(lambda *_: None)
    application = QApplication(arguments)
    qInstallMessageHandler(previous_handler)
    if application.platformName() == "minimal":
        raise _make_no_platform_error()
    application.setApplicationName("Triage")
    application.setDesktopFileName("triage")
    return application


def _make_no_platform_error() -> TriageError:
    from PySide6.QtCore import QLibraryInfo

    display = os.environ.get("WAYLAND_DISPLAY") or os.environ.get("DISPLAY")
    cause = "there is no display"
    if display:
        cause = f"the display {display} does not answer"
        plugin_directory = Path(QLibraryInfo.path(QLibraryInfo.LibraryPath.PluginsPath))
        try:
            ctypes.CDLL(str(plugin_directory / "platforms" / "libqxcb.so"))
        except OSError as error:
            return _make_missing_library_error(error)
    return TriageError(
        f"The window cannot open because {cause}: start Triage from a desktop, "
        "or rank a file without the window with `triage score FILE`."
    )


def _make_missing_library_error(error: Exception) -> TriageError:
    install_hint = "reinstall Triage"
    if sys.platform == "linux":
        install_hint = f"on Debian or Ubuntu, run `sudo apt install {DEBIAN_PACKAGES}`"
    return TriageError(f"The window needs a library that is missing ({error}): {install_hint}.")
