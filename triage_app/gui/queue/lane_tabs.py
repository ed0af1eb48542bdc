"""The tabs above the queue: every application, then one tab per lane."""

from collections.abc import Mapping

from PySide6.QtCore import QSize, Qt
from PySide6.QtWidgets import QTabBar

from triage_app.core.checks.findings import LANE_LABELS, Lane

TAB_LANES = (None, *Lane)
# Larger counts are abbreviated, so that the tabs fit the queue's default width.
MAX_EXACT_COUNT = 9_999


class LaneTabBar(QTabBar):
    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Lanes")
        self.setDrawBase(False)
        self.setExpanding(False)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setUsesScrollButtons(False)
        for _ in TAB_LANES:
            self.addTab("")
        self.show_counts(None)

    @property
    def selected_lanes(self) -> list[Lane]:
        """The value for `QueueFilter.lanes`, which is empty on the first tab."""
        lane = TAB_LANES[self.currentIndex()]
        return [lane] if lane else []

    def tabSizeHint(self, index: int) -> QSize:
        """Add the height of a label's second line, which `QTabBar` ignores."""
        extra_height = self.tabText(index).count("\n") * self.fontMetrics().lineSpacing()
        return super().tabSizeHint(index) + QSize(0, extra_height)

    def select_next_tab(self) -> None:
        later_indices = range(self.currentIndex() + 1, self.count())
        self.setCurrentIndex(next(filter(self.isTabVisible, later_indices), 0))

    def show_counts(self, counts: Mapping[Lane, int] | None) -> None:
        """Show each lane's row count. `counts` is None until the checks finish."""
        has_fast_track = bool(counts and counts[Lane.FAST_TRACK])
        has_fast_track |= Lane.FAST_TRACK in self.selected_lanes
        self.setTabVisible(TAB_LANES.index(Lane.FAST_TRACK), has_fast_track)
        # Four tabs fit the queue's default width only with their counts on a second line.
        # Qt measures a label as one line when it elides, so those labels are not elided.
        separator = "\n" if has_fast_track else " "
        self.setElideMode(
            Qt.TextElideMode.ElideNone if has_fast_track else Qt.TextElideMode.ElideMiddle
        )
        for index, lane in enumerate(TAB_LANES):
            title = LANE_LABELS[lane] if lane else "All"
            if counts is None:
                self.setTabText(index, f"{title} …" if lane else title)
                self.setTabToolTip(index, "Still checking")
                continue
            count = counts[lane] if lane else sum(counts.values())
            count_text = f"{count:,}" if count <= MAX_EXACT_COUNT else f"{count / 1000:,.0f}k"
            self.setTabText(index, f"{title}{separator}{count_text}")
            self.setTabToolTip(index, f"{title}: {count:,}")
