"""The confirmation dialog for erasing an applicant's text."""

from __future__ import annotations

from typing import TYPE_CHECKING

from PySide6.QtWidgets import QTreeWidgetItem, QWidget

from triage_app.gui import formatting
from triage_app.gui.dialogs.base import confirm_destructive_action, make_table
from triage_app.gui.tasks.scheduler import Callback
from triage_app.gui.widgets.factories import make_label

if TYPE_CHECKING:
    from triage_app.core.review.erasure import ErasurePlan

TABLE_HEIGHT_PX = 150
LOCAL_SCOPE = "The file that you opened, exports and backups are not touched."


def confirm_erasing(
    parent: QWidget, title: str, plan: ErasurePlan, erase: Callback, scope_note: str = LOCAL_SCOPE
) -> None:
    """List the applications in `plan` and call `erase` on confirmation.

    `title` is the current application's title. `scope_note` states what is not erased.
    """
    if plan.teacher_id:
        teacher_id = formatting.quote_title(plan.teacher_id)
        scope_text = f"These are the stored applications of applicant {teacher_id}."
    else:
        scope_text = (
            f"{formatting.quote_title(title)} has no usable applicant id, so it is erased alone."
        )
    effect_text = (
        f"The text of {formatting.format_count(len(plan.applications), 'application')} and every "
        "note will be destroyed, which cannot be undone. The decisions and their reasons stay."
    )
    if plan.has_snapshots:
        effect_text += " Triage's own copies of the files with this applicant are deleted."
    if plan.includes_unsent_note:
        effect_text += " The unsent note to an applicant is deleted too."

    table = make_table("Applications to erase", ["Id", "Title", "Submitted", "File"], 1, {0: 110})
    table.setFixedHeight(TABLE_HEIGHT_PX)
    for application in plan.applications:
        submitted_text = (
            formatting.format_date(application.submitted) if application.submitted else ""
        )
        title_text = (
            formatting.quote_title(application.title, 80)
            if application.versions
            else "Already erased"
        )
        QTreeWidgetItem(
            table, [application.source_id, title_text, submitted_text, application.batch_name]
        )

    items = [make_label(scope_text, wrap=True), table, make_label(effect_text, wrap=True)]
    if plan.model_warning:
        items.append(make_label(plan.model_warning, wrap=True))
    items.append(make_label(scope_note, "muted", wrap=True))
    confirm_destructive_action(
        parent,
        "Erase this applicant's text?",
        *items,
        confirm_text="Erase",
        on_confirmed=erase,
        width=700,
    )
