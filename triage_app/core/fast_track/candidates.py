"""Locates an audit's candidates in the open batch, and draws rounds from them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from triage_app.core.fast_track import planning
from triage_app.core.fast_track.records import DrawnHashes, DrawnRound, Population
from triage_app.core.fast_track.row_hashes import RowHashes
from triage_model.array_types import BoolArray, IntArray
from triage_model.data.hashing import UNKNOWN_HASH


@dataclass(frozen=True, eq=False)
class Candidates:
    """`rows` is -1 for a candidate that is absent, or is drawn and was edited."""

    population: Population
    drawn_hashes: DrawnHashes
    rows: IntArray
    edited_count: int

    @classmethod
    def from_hashes(
        cls, population: Population, drawn_hashes: DrawnHashes, row_hashes: RowHashes
    ) -> Self:
        rows = row_hashes.find_rows(population.identities)
        drawn_rows = rows[: len(drawn_hashes.versions)]
        versions, _ = row_hashes.hash_contents(drawn_rows)
        is_edited = versions != drawn_hashes.versions
        had_version = drawn_hashes.versions != UNKNOWN_HASH
        edited_count = int(np.sum(is_edited & had_version & (drawn_rows >= 0)))
        drawn_rows[is_edited] = -1
        return cls(population, drawn_hashes, rows, edited_count)

    def find_round_rows(self, planned: planning.Round, row_hashes: RowHashes) -> IntArray:
        """Return the next round's rows; -1 if absent, or edited since the audit began."""
        start = len(self.drawn_hashes.versions)
        indices = slice(start, start + planned.length)
        rows = self.rows[indices]
        is_unchanged = row_hashes.compute_checksums(rows) == self.population.checksums[indices]
        return np.where(is_unchanged, rows, -1)

    def can_draw(self, planned: planning.Round, row_hashes: RowHashes) -> bool:
        """Return whether the batch has most of the round, and is the batch drawn from so far."""
        absent_share = np.mean(self.find_round_rows(planned, row_hashes) < 0)
        drawn_count = len(self.drawn_hashes.versions)
        return bool(absent_share <= 0.5 and self.edited_count <= drawn_count / 2)

    def draw_round(
        self, planned: planning.Round, row_hashes: RowHashes
    ) -> tuple[DrawnRound, DrawnHashes]:
        """Fix the versions of the next candidates, then sample them with the system's entropy.

        An absent or edited candidate has no version, so it is neither sampled nor ever approved.
        """
        start = len(self.drawn_hashes.versions)
        rows = self.find_round_rows(planned, row_hashes)
        versions, texts = row_hashes.hash_contents(rows)
        is_sampled = np.random.default_rng().random(planned.length) < planned.sampling_rate
        drawn_round = DrawnRound(
            length=planned.length,
            sampling_rate=planned.sampling_rate,
            sampled_indices=(start + np.flatnonzero(is_sampled & (rows >= 0))).tolist(),
        )
        return drawn_round, DrawnHashes(
            np.append(self.drawn_hashes.versions, versions),
            np.append(self.drawn_hashes.texts, texts),
        )


def match_covered_rows(
    population: Population, drawn_hashes: DrawnHashes, row_hashes: RowHashes
) -> BoolArray:
    """Return a mask of the rows that belong to the audit, and so may join no other.

    A drawn candidate is also recognised by its text, so new ids do not restart an audit. If most
    have new ids, the file was renumbered, and the other candidates are recognised by their titles.
    """
    is_covered = np.asarray(pd.Index(row_hashes.identities).isin(population.coverage_hashes))
    if is_covered.all():
        return is_covered
    titles, drawn_count = pd.Index(row_hashes.titles), len(drawn_hashes.texts)
    rows = np.flatnonzero(~is_covered & titles.isin(population.titles[:drawn_count]))
    _, texts = row_hashes.hash_contents(rows)
    copied_rows = rows[np.isin(texts, drawn_hashes.texts) & (texts != UNKNOWN_HASH)]
    is_covered[copied_rows] = True
    if len(copied_rows) > drawn_count / 2:
        is_covered |= titles.isin(population.titles)
    return is_covered
