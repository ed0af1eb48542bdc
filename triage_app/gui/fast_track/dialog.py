"""The dialog that shows the fast track's status, and offers its next step."""

from __future__ import annotations

from typing import TYPE_CHECKING

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QDoubleSpinBox, QWidget

from triage_app.core.formatting import format_count
from triage_app.gui.dialogs.base import BaseDialog
from triage_app.gui.dialogs.file_dialogs import choose_certificate_destination
from triage_app.gui.fast_track.controller import FastTrackController
from triage_app.gui.lazy_modules import fast_track_report
from triage_app.gui.widgets.factories import make_button, make_label, make_row

if TYPE_CHECKING:
    from triage_app.core.fast_track.report import FastTrackReport

INTRODUCTION = (
    "Reviewers decide a random sample of the top-ranked unflagged applications. It comes first "
    "in the queue, without scores and mixed with other work. If few enough are sent back or marked "
    "unsure, you can approve the others unread. A sample cannot be redrawn."
)
HEADINGS_BY_STATUS = {
    "not-started": "Not started",
    "auditing": "The audit is under way",
    "ready": "Certified",
    "impossible": "Nothing can be certified",
}
LIMIT_CAPTION = "Largest share of unread approvals that a reviewer would have sent back"


class FastTrackDialog(BaseDialog):
    """Emits `limit_changed` with a fraction. It offers no step until `show_report` follows."""

    limit_changed = Signal(float)
    start_requested = Signal()
    approval_requested = Signal()
    certificate_requested = Signal()

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent, "Fast track", "Start the audit")
        self._report: FastTrackReport | None = None
        self.limit_spin_box = QDoubleSpinBox(suffix="%", decimals=1, minimum=0.1, maximum=50)
        self.limit_spin_box.setButtonSymbols(QDoubleSpinBox.ButtonSymbols.NoButtons)
        self.limit_spin_box.setKeyboardTracking(False)
        self.limit_spin_box.setAccessibleName(LIMIT_CAPTION)
        self.limit_spin_box.setValue(5)
        self.limit_spin_box.valueChanged.connect(self._on_limit_changed)
        self.heading_label = make_label(variant="heading")
        self.report_label = make_label(wrap=True)
        self.certificate_button = make_button("Save the certificate…", self._request_certificate)
        self.accepted.connect(self._request_next_step)
        self.open_with_content(
            make_label(INTRODUCTION, "muted", wrap=True),
            make_row(make_label(LIMIT_CAPTION), self.limit_spin_box, None),
            6,
            self.heading_label,
            self.report_label,
            None,
            size=(640, 340),
            buttons=[self.certificate_button, None, self.make_cancel_button("Close")],
        )
        self.show_report(None)

    def show_report(self, report: FastTrackReport | None) -> None:
        """Show `report`, or a waiting message if it is None."""
        self._report = report
        eligible_count = len(report.eligible_rows) if report and report.status == "ready" else 0
        has_new_limit = bool(report and report.audit and report.audit.max_error != report.max_error)
        can_start = has_new_limit or bool(report and report.status == "not-started")
        self.default_button.setEnabled(can_start or eligible_count > 0)
        self.default_button.setVisible(not report or self.default_button.isEnabled())
        self.certificate_button.setVisible(bool(report and len(report.fast_tracked_rows)))
        if report is None:
            self.heading_label.setText("Checking the applications…")
            self.report_label.clear()
            return
        self.limit_spin_box.blockSignals(True)
        self.limit_spin_box.setValue(report.max_error * 100)
        self.limit_spin_box.blockSignals(False)
        self.heading_label.setText(HEADINGS_BY_STATUS[report.status])
        self.report_label.setText(fast_track_report.describe_report(report))
        self.default_button.setText(
            f"Approve {format_count(eligible_count, 'application')} unread"
            if eligible_count
            else ("Use this limit" if has_new_limit else "Start the audit")
        )

    def show_error(self, message: str) -> None:
        self.show_report(None)
        self.heading_label.setText("The audit is not available")
        self.report_label.setText(message)

    def _on_limit_changed(self, percent: float) -> None:
        self.show_report(None)
        self.limit_changed.emit(round(percent / 100, 3))

    def _request_next_step(self) -> None:
        if self._report:
            is_ready = self._report.status == "ready" and len(self._report.eligible_rows) > 0
            (self.approval_requested if is_ready else self.start_requested).emit()

    def _request_certificate(self) -> None:
        self.reject()
        self.certificate_requested.emit()


def open_fast_track_dialog(parent: QWidget, controller: FastTrackController) -> None:
    """Open the dialog, and connect it to `controller`."""
    dialog = FastTrackDialog(parent)
    controller.report_changed.connect(dialog.show_report)
    controller.update_failed.connect(dialog.show_error)
    dialog.finished.connect(controller.mark_dialog_closed)
    dialog.limit_changed.connect(controller.set_max_error)
    dialog.start_requested.connect(controller.start_audit)
    dialog.approval_requested.connect(controller.request_approval)
    dialog.certificate_requested.connect(
        lambda: choose_certificate_destination(parent, controller.write_certificate)
    )
