"""Team > Import decisions: a preview of the changes, shown before any is saved."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QTreeWidgetItem, QWidget

from triage_app.gui.dialogs.base import BaseDialog, make_table
from triage_app.gui.widgets.factories import LayoutItem, make_button, make_label

if TYPE_CHECKING:
    from triage_app.core.agreement import ImportResult

MAX_LISTED_CHANGES = 500


class ImportPreviewDialog(BaseDialog):
    """`on_match_by_name` repeats the preview, treating same-named reviewers as one person."""

    def __init__(
        self,
        parent: QWidget,
        preview: ImportResult,
        on_confirmed: Callable[[], object],
        on_match_by_name: Callable[[], object],
    ) -> None:
        super().__init__(parent, "Import these decisions?", "Import")
        self.accepted.connect(on_confirmed)
        self.changes_table = make_table(
            "Changes", ["Application", "Reviewer", "Change"], 2, {0: 160, 1: 160}
        )
        rows = preview.format_changes(MAX_LISTED_CHANGES)
        self.changes_table.addTopLevelItems([QTreeWidgetItem(row) for row in rows])
        footnote = "Team > Undo the last import takes it back."
        if len(rows) < len(preview.changes):
            footnote = f"The first {len(rows):,} changes are listed. {footnote}"

        buttons: list[LayoutItem] = [self.make_cancel_button()]
        if preview.renamed_reviewers:
            same_person_button = make_button("They are the same person", self.reject)
            same_person_button.clicked.connect(lambda: on_match_by_name())
            buttons = [same_person_button, None, *buttons]
        self.open_with_content(
            make_label(preview.summary, wrap=True),
            self.changes_table,
            make_label(footnote, "muted", wrap=True),
            size=(640, 460),
            buttons=buttons,
        )
        self.default_button.setFocus()
