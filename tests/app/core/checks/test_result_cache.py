import numpy as np
import pytest

from triage_app.core.checks.checker import BatchChecker
from triage_app.core.checks.duplicates import build_duplicate_index
from triage_app.core.checks.flags import CheckFlag
from triage_app.core.checks.rules import DEFAULT_RULES
from triage_app.core.config.paths import get_data_directory
from triage_app.core.review import batch_analyzer
from triage_app.core.review.batch_analyzer import BatchAnalyzer
from triage_model.progress import NULL_PROGRESS


@pytest.fixture
def batch(sample_batch, monkeypatch):
    """Sample rows, of which the last is a copy of the first."""
    monkeypatch.setattr(batch_analyzer, "MIN_CACHED_ROWS", 1)
    return sample_batch.take_rows(np.array([*range(30), 0]))


@pytest.fixture
def checked_batches(monkeypatch):
    """One entry per pass of the built-in checks."""
    calls, compute_flags = [], BatchChecker.compute_flags
    monkeypatch.setattr(
        BatchChecker, "compute_flags", lambda *args: calls.append(args) or compute_flags(*args)
    )
    return calls


def run_checks(batch, threshold=100, cache_key="batch"):
    analyzer = BatchAnalyzer(batch, None, threshold, DEFAULT_RULES, cache_key)
    masks = analyzer.compute_built_in_masks(NULL_PROGRESS)
    return masks.tolist(), analyzer.get_duplicate_finding(0)


def test_cached_results_equal_computed_results(batch, checked_batches):
    expected = run_checks(batch)
    assert expected[0][0] & CheckFlag.DUPLICATE
    assert expected[1] == build_duplicate_index(batch).build_finding(0)
    assert run_checks(batch) == expected
    (signature_path,) = (get_data_directory() / "cache").glob("*.signatures")
    signature_path.write_bytes(b"damaged")
    assert run_checks(batch) == expected
    assert len(checked_batches) == 1


def test_other_threshold_or_batch_key_is_a_cache_miss(batch, checked_batches):
    run_checks(batch)
    run_checks(batch, threshold=1)
    run_checks(batch, cache_key="other")
    assert len(checked_batches) == 3


@pytest.mark.slow
def test_known_mask_does_not_change_findings(sample_batch):
    checker = BatchChecker(sample_batch)
    masks, rows = np.unique(checker.compute_flags(), return_index=True)
    assert len(masks) > 3
    for mask, row in zip(masks.tolist()[:12], rows.tolist(), strict=False):
        assert checker.check_application(row, mask) == checker.check_application(row)
