"""The changes that an import made or, in a preview, would make."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from triage_app.core.formatting import format_count
from triage_app.core.review.decision_history import DecisionKind, ReviewerDecision


class DecisionChange(NamedTuple):
    """`before` is None for a new decision, and `after` has no verdict for a withdrawn one."""

    source_id: str
    before: ReviewerDecision | None
    after: ReviewerDecision

    @property
    def description(self) -> str:
        before, after = self.before, self.after
        if not before:
            text = f"new: {after.verdict}"
        elif not after.verdict:
            text = f"withdrawn: {before.verdict}"
        else:
            is_same = before.verdict is after.verdict
            text = f"still {after.verdict}" if is_same else f"{before.verdict} -> {after.verdict}"
            if is_same and before.reasons != after.reasons:
                text += ", other reasons"
            if before.note != after.note:
                text += ", note replaced" if before.note else ", note added"
            if is_same and before.letter != after.letter:
                text += ", letter replaced" if before.letter else ", letter added"
        return f"{text} (resolution)" if after.kind is DecisionKind.RESOLUTION else text


@dataclass
class ImportResult:
    """The outcome of an import. If `is_preview`, nothing was saved.

    new_counts_by_reviewer  decisions that this store did not have
    updated_count           decisions that replace or withdraw the same reviewer's
    already_known_count     decisions that were already stored, or are older than the stored ones
    unmatched_locations     the rows whose application is absent from the batch, or differs
    resolved_count          affected applications that keep their resolution
    disputed_count          affected applications that need a resolution
    withheld_count          applications skipped until the importer has reviewed them too
    local_replaced_count    updated decisions that were made in this store
    renamed_reviewers       reviewers' names in the lists, by the numbered name assigned to them
    """

    new_counts_by_reviewer: Counter[str] = field(default_factory=Counter)
    updated_count: int = 0
    already_known_count: int = 0
    unmatched_locations: list[str] = field(default_factory=list)
    resolved_count: int = 0
    disputed_count: int = 0
    withheld_count: int = 0
    local_replaced_count: int = 0
    renamed_reviewers: dict[str, str] = field(default_factory=dict)
    changes: list[DecisionChange] = field(default_factory=list)
    is_preview: bool = False

    def format_changes(self, limit: int | None = None) -> list[list[str]]:
        """Return the id, reviewer and description of up to `limit` changes, replacements first."""
        ordered = sorted(self.changes, key=lambda change: change.before is None)[:limit]
        return [[change.source_id, change.after.reviewer, change.description] for change in ordered]

    @property
    def summary(self) -> str:
        names = ", ".join(
            f"{name} {count:,}" for name, count in sorted(self.new_counts_by_reviewer.items())
        )
        verb = "Would import" if self.is_preview else "Imported"
        new_count = self.new_counts_by_reviewer.total()
        sentences = [
            f"{verb} {format_count(new_count, 'new decision')}{names and f' ({names})'}; "
            f"{self.updated_count:,} updated, {self.already_known_count:,} already known, "
            f"{len(self.unmatched_locations):,} unmatched."
        ]
        if self.local_replaced_count:
            sentences.append(
                "The updates replace "
                f"{format_count(self.local_replaced_count, 'decision')} made here."
            )
        sentences += (
            f"Another reviewer is called “{listed_name}” here, so this one is “{name}”."
            for name, listed_name in sorted(self.renamed_reviewers.items())
        )
        if self.unmatched_locations:
            sentences.append(
                f"The first that is not in this batch, or differs, "
                f"is {self.unmatched_locations[0]}."
            )
        if self.resolved_count:
            sentences.append(
                f"The resolution stands on {format_count(self.resolved_count, 'application')}."
            )
        if self.disputed_count:
            sentences.append(f"Reviewers disagree on {self.disputed_count:,}.")
        if self.withheld_count:
            sentences.append(
                f"Left out {format_count(self.withheld_count, 'application')} that you review too: "
                "finish your own part, and import again."
            )
        return " ".join(sentences)
