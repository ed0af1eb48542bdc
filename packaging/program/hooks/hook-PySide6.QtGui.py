"""Bundles only Qt's desktop plugins. The others depend on GTK, QML or embedded display drivers."""

import re
from pathlib import Path

from PyInstaller.utils.hooks.qt import add_qt6_dependencies

_UNUSED_PLUGINS = re.compile(
    "gtk3|virtualkeyboard|eglfs|minimalegl|linuxfb|vkkhr|vnc|/generic/|xcbglintegrations"
    "|wayland-graphics|/imageformats/(?!(lib)?qsvg)|opengl32sw"
)

hiddenimports, _binaries, datas = add_qt6_dependencies(__file__)
binaries = [
    binary for binary in _binaries if not _UNUSED_PLUGINS.search(Path(binary[0]).as_posix())
]
