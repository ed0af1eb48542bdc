"""Keeps the open queue's entry in the recent batches up to date."""

from __future__ import annotations

import time
from collections.abc import Sequence

from triage_app.core.config.preferences import BatchFiles, Preferences, QueueFiles
from triage_app.gui.review_state import ReviewState


class RecentBatchRecorder:
    """`entry` is the open queue's, or None for the sample, a team's batch or a partial queue."""

    def __init__(self, state: ReviewState, preferences: Preferences) -> None:
        self._state = state
        self._preferences = preferences
        self.entry: QueueFiles | None = None

    def record_queue(self, files: Sequence[BatchFiles], replaced: QueueFiles | None) -> None:
        """List `files` as opened now, in place of `replaced`."""
        if len(files) == 1:  # an unsaved mapping of a single file applies once
            files = [files[0].model_copy(update={"mapping": {}})]
        self.entry = QueueFiles.from_files(files).model_copy(update={"opened_at": time.time()})
        self._preferences.add_recent_batch(self.entry, replaced)

    def record_progress(self) -> None:
        if self.entry and (session := self._state.session):
            row_count, decided_count = len(session.scored_batch.batch), 0
            if session.review_service:
                decided_count = (
                    row_count - session.review_service.compute_statistics().pending_count
                )
            counts = {"application_count": row_count, "decided_count": decided_count}
            self.entry = self.entry.model_copy(update=counts)
            self._preferences.add_recent_batch(self.entry)
