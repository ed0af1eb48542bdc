"""The page shown while no batch is open."""

from collections.abc import Sequence
from datetime import datetime
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QLabel, QPushButton, QWidget

from triage_app.core.config.preferences import QueueFiles
from triage_app.core.formatting import format_file_names
from triage_app.gui.formatting import format_date, format_tooltip
from triage_app.gui.widgets.factories import (
    escape_mnemonics,
    make_button,
    make_column,
    make_frame,
    make_label,
    make_row,
    make_scroll_area,
    set_style_properties,
)
from triage_resources import ICON_PATH

CONTENT_WIDTH_PX = 560
LOCAL_PRIVACY_NOTICE = "Applications never leave this computer."


class WelcomePage(QWidget):
    """The drop target and recent batches. `open_requested` carries a `QueueFiles`."""

    open_requested = Signal(object)

    def __init__(
        self, open_button: QPushButton, sample_button: QPushButton, team_queue_card: QWidget
    ) -> None:
        super().__init__()
        self.open_button, self.sample_button = open_button, sample_button
        icon_label = make_label()
        icon_label.setPixmap(QIcon(str(ICON_PATH)).pixmap(60, 60))
        title_layout = make_column(
            make_label("Triage", "heading", font_scale=2),
            make_label("Ranks funding applications by chance of approval, and shows why.", "muted"),
            spacing=0,
        )
        self._drop_target = make_frame(
            "drop",
            make_column(
                make_row(
                    None,
                    make_label("Drop a file of applications here", "heading", font_scale=1.25),
                    None,
                ),
                make_row(
                    None, make_label("A resources file beside it adds the carts.", "muted"), None
                ),
                14,
                make_row(None, open_button, sample_button, None),
                spacing=4,
                margins=(24, 44, 24, 44),
            ),
        )
        self._recent_batches: Sequence[QueueFiles] = ()
        self._recent_heading = make_label("Recent batches", "heading")
        self.recent_buttons: list[QPushButton] = []
        self.progress_labels: list[QLabel] = []
        self._recent_layout = make_column(make_row(6, self._recent_heading), spacing=3)
        content = make_frame(
            "bare",
            make_column(
                make_row(icon_label, title_layout, None, spacing=16),
                team_queue_card,
                self._drop_target,
                self._recent_layout,
                spacing=24,
            ),
        )
        content.setFixedWidth(CONTENT_WIDTH_PX)
        self.privacy_label = make_label(LOCAL_PRIVACY_NOTICE, "muted")
        # The scroll area keeps the window's minimum height within a small screen.
        scroll_area = make_scroll_area(
            make_frame("bare", make_column(None, make_row(None, content, None), None))
        )
        self.setLayout(make_column(scroll_area, make_row(None, self.privacy_label, None), 16))

    def show_recent_batches(self, recent_batches: Sequence[QueueFiles]) -> None:
        self._recent_batches = recent_batches
        for index in range(len(self.recent_buttons), len(recent_batches)):
            button = make_button("", partial(self._on_recent_clicked, index), "link")
            label = make_label(variant="muted")
            self._recent_layout.addLayout(make_row(button, None, label))
            self.recent_buttons.append(button)
            self.progress_labels.append(label)
        self._recent_heading.setVisible(bool(recent_batches))
        for index, (button, label) in enumerate(
            zip(self.recent_buttons, self.progress_labels, strict=True)
        ):
            button.setVisible(index < len(recent_batches))
            label.setVisible(index < len(recent_batches))
            if index < len(recent_batches):
                paths = recent_batches[index].list_paths()
                name = format_file_names(paths)
                if sum(item.path.name == paths[0].name for item in recent_batches) > 1:
                    name = str(Path(paths[0].parent.name, name))
                button.setText(escape_mnemonics(self._elide_text(name)))
                button.setToolTip(format_tooltip("\n".join(map(str, paths))))
                label.setText(_describe_progress(recent_batches[index]))

    def highlight_drop_target(self, is_highlighted: bool) -> None:
        """Set the highlight that indicates a file is being dragged over the window."""
        set_style_properties(self._drop_target, highlighted=is_highlighted)

    def _elide_text(self, text: str) -> str:
        return self.fontMetrics().elidedText(
            text, Qt.TextElideMode.ElideMiddle, CONTENT_WIDTH_PX // 2 - 12
        )

    def _on_recent_clicked(self, index: int) -> None:
        self.open_requested.emit(self._recent_batches[index])


def _describe_progress(queue: QueueFiles) -> str:
    """Return the progress and the date of the last opening, which release 0.1.0 did not store."""
    if queue.opened_at is None:
        return ""
    date_text = format_date(datetime.fromtimestamp(queue.opened_at))
    return f"{queue.decided_count:,} of {queue.application_count:,} decided · {date_text}"
