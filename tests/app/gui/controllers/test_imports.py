import re
import subprocess
import sys
from pathlib import Path

import pytest

from triage_app import gui

GUI_DIRECTORY = Path(gui.__file__).parent


def find_controller_modules():
    """Return the modules in gui/controllers, and any other that defines a controller or session."""
    return [
        ".".join([gui.__name__, *path.relative_to(GUI_DIRECTORY).with_suffix("").parts])
        for path in GUI_DIRECTORY.rglob("[!_]*.py")
        if path.parent.name == "controllers"
        or re.search(r"(?m)^class \w+(Controller|Session)\b", path.read_text("utf-8"))
    ]


@pytest.mark.slow
def test_controllers_import_no_widgets():
    script = f"import sys, {', '.join(find_controller_modules())}; print(*sys.modules)"
    loaded_modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "triage_app.gui.controllers.decision_controller" in loaded_modules
    assert "triage_app.gui.team.session" in loaded_modules
    assert "PySide6.QtWidgets" not in loaded_modules
