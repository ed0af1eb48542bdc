import os
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from triage_app.core.model_registry import ActiveModelError, ModelRegistry
from triage_app.core.scoring import top_reasons
from triage_app.core.scoring.batch_scoring import load_and_score_batch, load_scoring_model
from triage_app.core.scoring.cache import ArrayCacheEntry, array_cache, compute_cache_key, keys
from triage_model.ensemble.model import Predictor
from triage_model.explanation.explain import compute_top_reasons
from triage_model.progress import JobCancelledError, Progress
from triage_resources import SAMPLE_APPLICATIONS_PATH

VALUES = pa.array([0.25, 0.5])
TEXTS = st.lists(st.text("ab\0é", max_size=3), max_size=4)


@pytest.fixture
def path(tmp_path):
    directory = shutil.copytree(SAMPLE_APPLICATIONS_PATH.parent, tmp_path / "batch")
    return directory / SAMPLE_APPLICATIONS_PATH.name


@pytest.fixture
def processed_sizes(monkeypatch):
    """The number of rows in each batch that a model has scored or explained."""
    load_scoring_model()  # its first loading scores the probes
    sizes, map_chunks = [], Predictor.map_chunks

    def record_size(model, batch, *rest):
        sizes.append(len(batch))
        return map_chunks(model, batch, *rest)

    monkeypatch.setattr(Predictor, "map_chunks", record_size)
    return sizes


def test_scores_cached_without_text(path, processed_sizes, triage_home):
    first, second = (
        load_and_score_batch(path),
        load_and_score_batch(path.rename(path.with_name("renamed.csv"))),
    )
    assert processed_sizes == [len(first.batch)]
    assert second.model is first.model
    assert second.probabilities.tolist() == first.probabilities.tolist()
    (cache_path,) = (triage_home / "cache").iterdir()
    assert cache_path.name == f"{first.cache_key}.scores"
    assert ArrayCacheEntry(first.cache_key, "scores").load_array().type == pa.float64()


@pytest.mark.parametrize(
    ("name", "old", "new"), [("applications", b"love", b"hate"), ("resources", b"9", b"1")]
)
def test_cache_detects_edit_with_same_size_and_mtime(path, name, old, new):
    before, edited = load_and_score_batch(path), path.with_stem(name)
    times = edited.stat()
    edited.write_bytes(edited.read_bytes().replace(old, new))
    os.utime(edited, ns=(times.st_atime_ns, times.st_mtime_ns))
    after = load_and_score_batch(path).probabilities.tolist()
    assert (
        after
        == load_and_score_batch(path, use_cache=False).probabilities.tolist()
        != before.probabilities.tolist()
    )


def test_cache_key_depends_on_mapping_model_and_program(path, monkeypatch):
    scored_batch = load_and_score_batch(path)
    batch, model = compute_cache_key(scored_batch.batch), scored_batch.model
    assert compute_cache_key(batch, model) == scored_batch.cache_key
    assert (
        load_and_score_batch(path, mapping={"project_title": "carried"}).cache_key
        != scored_batch.cache_key
    )
    assert compute_cache_key(batch, replace(model, stack_with_cart=None)) != scored_batch.cache_key
    monkeypatch.setattr(keys, "_PROGRAM_DIGEST", "a later one")
    assert compute_cache_key(batch, model) != scored_batch.cache_key


@given(TEXTS, TEXTS, st.integers(0, 4))
def test_cache_key_independent_of_chunking(left_texts, right_texts, split_index):
    column = pd.Series(right_texts, dtype="str")
    chunked = pd.concat([column[:split_index], column[split_index:]])
    assert compute_cache_key(chunked) == compute_cache_key(column)
    assert (
        compute_cache_key(pd.Series(left_texts, dtype="str")) == compute_cache_key(chunked)
    ) == (left_texts == right_texts)


def test_active_model_reloaded_when_file_changes(starter_model):
    registry = ModelRegistry()
    key = registry.add_model(starter_model, "First", activate=True).key
    assert registry.load_active().card.name == "First"
    (registry.directory / f"{key}.triage").write_bytes(b"no model")
    with pytest.raises(ActiveModelError):
        registry.load_active()


def test_damaged_or_renamed_entry_is_miss(triage_home):
    entry, file = ArrayCacheEntry("a", "scores"), triage_home / "cache" / "a.scores"
    entry.save_array(VALUES)
    assert entry.load_array() == VALUES
    content = file.read_bytes()
    file.with_stem("b").write_bytes(content)
    assert ArrayCacheEntry("b", "scores").load_array() is None
    for offset in range(0, len(content), 7):
        for damaged in (
            content[:offset],
            content[:offset] + bytes([content[offset] ^ 1]) + content[offset + 1 :],
        ):
            file.write_bytes(damaged)
            assert entry.load_array() is None


def test_cache_write_failure_is_ignored(path, triage_home, monkeypatch):
    def raise_disk_full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", raise_disk_full)
    probabilities = load_and_score_batch(path).probabilities.tolist()
    (triage_home / "cache").rmdir()  # fails if a temporary file remains
    (triage_home / "cache").touch()
    assert load_and_score_batch(path).probabilities.tolist() == probabilities


@pytest.mark.parametrize("limit", ["MAX_CACHE_FILES", "MAX_CACHE_BYTES"])
def test_cache_evicts_least_recently_used(triage_home, monkeypatch, limit):
    for second, key in enumerate("ab"):
        ArrayCacheEntry(key, "scores").save_array(VALUES)
        os.utime(file := triage_home / "cache" / f"{key}.scores", (second, second))
    monkeypatch.setattr(
        array_cache, limit, 2 * (file.stat().st_size if limit == "MAX_CACHE_BYTES" else 1)
    )
    ArrayCacheEntry("a", "scores").load_array()
    ArrayCacheEntry("c", "scores").save_array(VALUES)
    assert sorted(cache_file.stem for cache_file in file.parent.iterdir()) == ["a", "c"]


def test_top_reasons_computed_once(path, processed_sizes, monkeypatch):
    scored_batch = load_and_score_batch(path)
    all_rows = np.arange(len(scored_batch.batch))
    monkeypatch.setattr(top_reasons, "PREFETCH_CHUNK_ROWS", len(all_rows) // 2)
    scored_batch.top_reasons.get_reasons(scored_batch.ranked_rows[:5])
    assert scored_batch.top_reasons.prefetch_next_chunk()
    assert not load_and_score_batch(path).top_reasons.prefetch_next_chunk()
    lines = load_and_score_batch(path).top_reasons.get_reasons(all_rows).to_pylist()
    assert sum(processed_sizes[1:]) == len(all_rows)
    assert lines == compute_top_reasons(scored_batch.model, scored_batch.batch)


def test_cancelled_top_reasons_keep_finished_chunks(path, monkeypatch):
    monkeypatch.setattr(top_reasons, "CHUNK_ROWS_PER_THREAD", 2)
    progress = Progress(lambda _, fraction: fraction >= 0.5 and progress.cancel())
    with pytest.raises(JobCancelledError):
        load_and_score_batch(path).top_reasons.get_reasons(np.arange(4), progress)
    assert len(load_and_score_batch(path).top_reasons.get_reasons(np.arange(0)).drop_null()) == 2


def test_prefetch_skips_large_batch(path, processed_sizes, monkeypatch):
    monkeypatch.setattr(top_reasons, "MAX_PREFETCH_ROWS", 10)
    assert not load_and_score_batch(path).top_reasons.prefetch_next_chunk()
    assert len(processed_sizes) == 1
