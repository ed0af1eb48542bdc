"""Renders the window's SVG icon in the Windows and macOS icon formats."""

from io import BytesIO
from pathlib import Path

from PIL import Image
from PySide6.QtCore import QBuffer, QSize
from PySide6.QtGui import QImageReader

from triage_resources import ICON_PATH

_SIZE_PIXELS = 1024


def write_icon(path: Path) -> Path:
    """Write the icon to `path` (.ico or .icns), in every size that the format supports."""
    reader = QImageReader(str(ICON_PATH))
    png = QBuffer()
    reader.setScaledSize(QSize(_SIZE_PIXELS, _SIZE_PIXELS))
    reader.read().save(png, "PNG")
    Image.open(BytesIO(png.data().data())).save(path)
    return path
