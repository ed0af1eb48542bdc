"""The checks of a joined queue."""

import numpy as np

from tests.support.batches import make_batch
from triage_app.core.checks import checker
from triage_app.core.review.batch_analyzer import BatchAnalyzer
from triage_model.progress import NULL_PROGRESS


def test_only_added_rows_are_checked_although_median_length_moves(monkeypatch):
    letters = np.random.default_rng(0).choice(list("bcdfgkmprt"), (60, 50, 7))
    essays = [" ".join(map("".join, words)) + "o" * row for row, words in enumerate(letters)]
    batch = make_batch(project=[*essays, essays[0], "Too short."])
    changed_rows = np.arange(50, 62)
    earlier = BatchAnalyzer(batch.take_rows(np.arange(50)), None, 150)
    earlier.compute_built_in_masks(NULL_PROGRESS)
    expected = BatchAnalyzer(batch, None, 150).compute_built_in_masks(NULL_PROGRESS)

    row_counts, map_chunks = [], checker.map_chunks

    def record_row_count(function, rows, *rest):
        row_counts.append(len(rows))
        return map_chunks(function, rows, *rest)

    monkeypatch.setattr(checker, "map_chunks", record_row_count)
    analyzer = BatchAnalyzer(batch, None, 150)
    analyzer.inherited_checks = earlier.export_checks(changed_rows)
    assert checker.BatchChecker(batch).parameters != analyzer.inherited_checks.parameters
    assert analyzer.compute_built_in_masks(NULL_PROGRESS).tolist() == expected.tolist()
    assert analyzer.duplicate_index.has_duplicate.nonzero()[0].tolist() == [0, 60]
    assert row_counts == [len(changed_rows)]
