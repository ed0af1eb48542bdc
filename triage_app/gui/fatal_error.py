"""Shows a fatal error in a message box, for a launch without a terminal."""

from contextlib import suppress

from triage_app.gui.startup import create_qt_application
from triage_model.errors import TriageError


def show_fatal_error(message: str) -> None:
    """Show `message` in a blocking message box. No effect if Qt or a display is unavailable."""
    with suppress(ImportError, TriageError):  # Qt or the display may be what failed
        from PySide6.QtCore import Qt
        from PySide6.QtGui import QGuiApplication
        from PySide6.QtWidgets import QMessageBox

        if not QGuiApplication.instance():
            create_qt_application()
        if QGuiApplication.platformName() != "minimal":
            message_box = QMessageBox(QMessageBox.Icon.Critical, "Triage cannot go on", message)
            message_box.setTextFormat(Qt.TextFormat.PlainText)
            message_box.exec()
