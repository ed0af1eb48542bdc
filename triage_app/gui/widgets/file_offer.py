"""Offers to open a file that Triage has written."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import QUrl
from PySide6.QtGui import QDesktopServices

from triage_app.gui.widgets.banners import Banner


def offer_to_open_file(banner: Banner, message: str, path: Path) -> None:
    """Show `message` in `banner`, with links that open `path` and its directory."""

    def open_path(target_path: Path) -> None:
        if not target_path.exists():
            banner.show_message(f"{target_path} has been moved or deleted.")
        elif not QDesktopServices.openUrl(QUrl.fromLocalFile(target_path.absolute())):
            banner.show_message(f"No program on this computer opens {target_path}.")

    banner.show_message(message, "Open the file", partial(open_path, path))
    banner.show_second_action("Open its directory", partial(open_path, path.parent))
