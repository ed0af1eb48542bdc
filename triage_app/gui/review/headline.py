"""The top of the side panel: the most important finding if there is one, or else the chance."""

from collections.abc import Sequence
from dataclasses import dataclass

from PySide6.QtWidgets import QWidget

from triage_app.core.checks.findings import LANE_LABELS, Finding, Lane
from triage_app.core.scoring.application import Application
from triage_app.gui import formatting
from triage_app.gui.widgets.factories import make_column, make_frame, make_label, make_row

MARGINS = (16, 6, 10, 2)
MAX_MESSAGE_LENGTH = 220


@dataclass(frozen=True)
class CheckStatus:
    """`lane` is None while the checks run. `findings` are by priority, and empty until loaded."""

    lane: Lane | None = None
    findings: Sequence[Finding] = ()


class Headline(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.lane_label = make_label(variant="warning", font_scale=0.9)
        self.finding_label = make_label(variant="heading", font_scale=1.35, wrap=True)
        self.evidence_label = make_label(wrap=True)
        self._finding_frame = make_frame(
            "alert",
            make_column(
                self.lane_label,
                self.finding_label,
                self.evidence_label,
                spacing=1,
                margins=(16, 7, 10, 8),
            ),
        )
        self.secondary_score_label = make_label(variant="muted", wrap=True)
        self.secondary_score_label.setContentsMargins(*MARGINS)
        for label in (self.finding_label, self.evidence_label):
            label.setMinimumWidth(1)  # a long word must not widen the panel

        self.probability_label = make_label(variant="heading", font_scale=2.4)
        self.rank_label = make_label(variant="muted")
        self.caption_label = make_label("Chance of approval", "heading")
        caption = make_column(None, self.caption_label, self.rank_label, None, spacing=0)
        self._score_frame = make_frame(
            "bare", make_row(self.probability_label, caption, None, spacing=12, margins=MARGINS)
        )
        self.blind_reason_label = make_label(variant="muted", wrap=True)
        blind_title = make_label("Score hidden", "heading", font_scale=1.25)
        self._blind_frame = make_frame(
            "bare",
            make_column(6, blind_title, self.blind_reason_label, 6, spacing=2, margins=MARGINS),
        )
        sections = (self._finding_frame, self.secondary_score_label, self._score_frame)
        self.setLayout(make_column(*sections, self._blind_frame, spacing=0))

    def show_score(self, application: Application | None, status: CheckStatus) -> None:
        """Show the chance of `application`: below the finding if there is one, or else alone."""
        needs_attention = status.lane is Lane.ATTENTION
        probability = rank = secondary_text = ""
        if application:
            probability = formatting.format_probability(application.probability)
            lane_text = LANE_LABELS[status.lane] if status.lane else "Checking…"
            rank = f"Number {application.rank:,}{formatting.DOT_SEPARATOR}{lane_text}"
            secondary_text = f"Model's estimate: {probability}, number {application.rank:,}"
            self.caption_label.setText("Chance of approval")
            if application.is_provisional:
                self.caption_label.setText("In a provisional order")
                probability, rank = f"#{application.rank:,}", lane_text
                secondary_text = f"Number {application.rank:,} in a provisional order"
        self.probability_label.setText(probability)
        self.rank_label.setText(rank)
        self.secondary_score_label.setText(secondary_text)
        self._blind_frame.hide()
        self._score_frame.setVisible(not needs_attention)
        self.secondary_score_label.setVisible(needs_attention)
        self._show_finding(status)

    def show_blind_state(self, reason: str, status: CheckStatus) -> None:
        """Show the finding and `reason`, and clear the previous score from the hidden labels."""
        self.show_score(None, status)
        self._score_frame.hide()
        self.secondary_score_label.hide()
        self.blind_reason_label.setText(reason)
        self._blind_frame.show()

    def _show_finding(self, status: CheckStatus) -> None:
        lane_text, title, message = LANE_LABELS[Lane.ATTENTION], "Checking…", ""
        if status.findings:
            title, message = status.findings[0].label, status.findings[0].message
        if len(status.findings) > 1:
            lane_text += f"{formatting.DOT_SEPARATOR}1 of {len(status.findings):,} findings"
        self.lane_label.setText(lane_text)
        self.finding_label.setText(title)
        self.evidence_label.setText(formatting.truncate_text(message, MAX_MESSAGE_LENGTH))
        self._finding_frame.setVisible(status.lane is Lane.ATTENTION)
