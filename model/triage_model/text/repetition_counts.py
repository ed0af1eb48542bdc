"""The counts of repeated and echoed words that deduplication records."""

from dataclasses import dataclass

import numpy as np

from triage_model.array_types import FloatArray, IntArray


@dataclass(frozen=True)
class Repetition:
    """Counts of content words for each row, keyed by field.

    `word_counts` and `repeated_counts` cover every question. For each
    essay, `echo_counts` are the words that the summary or cart also has, and `original_counts` the
    distinct other words that remain once repeats are removed. `copied_essay_fractions` is the
    fraction of the essay questions whose whole answer is a repeat; 0 for the default questions.
    """

    word_counts: dict[str, IntArray]
    repeated_counts: dict[str, IntArray]
    echo_counts: dict[str, IntArray]
    original_counts: dict[str, IntArray]
    copied_essay_fractions: FloatArray

    @property
    def total_repeated_counts(self) -> IntArray:
        zeros = np.zeros_like(self.copied_essay_fractions, np.int64)
        return sum(self.repeated_counts.values(), zeros)

    @property
    def repeated_fractions(self) -> FloatArray:
        """The fraction of all written content words that are repeats; 0 without words."""
        return np.asarray(
            self.total_repeated_counts / np.maximum(sum(self.word_counts.values()), 1)
        )

    def compute_echo_fractions(self, field: str) -> FloatArray:
        """Return the fraction of an essay that the summary or cart also has."""
        return np.asarray(self.echo_counts[field] / np.maximum(self.word_counts[field], 1))
