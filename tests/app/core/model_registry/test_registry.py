import errno
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from triage_app.core.model_registry import (
    STARTER_KEY,
    ActiveModelError,
    ModelRegistry,
    RegistryEntry,
)
from triage_app.core.scoring.batch_scoring import load_and_score_batch
from triage_model.errors import TriageError
from triage_model.persistence.archive import save_model
from triage_resources import SAMPLE_APPLICATIONS_PATH, STARTER_MODEL_PATH


@pytest.fixture
def registry():
    return ModelRegistry()


def install_starter_copy(registry, key):
    """Install a copy of the starter under `key`, which is faster than `add_model`."""
    registry.directory.mkdir(parents=True, exist_ok=True)
    return shutil.copy(STARTER_MODEL_PATH, registry.directory / f"{key}.triage")


def get_active_keys(registry):
    return [entry.key for entry in registry.list_entries() if entry.is_active]


def test_starter_cannot_be_renamed_or_deleted(registry, triage_home):
    (entry,) = registry.list_entries()
    assert (entry.name, entry.is_active, registry.get_rollback_target()) == ("Starter", True, None)
    assert not triage_home.exists()
    for change in (
        lambda: registry.delete_model(STARTER_KEY),
        lambda: registry.rename_model(STARTER_KEY, "Mine"),
    ):
        with pytest.raises(TriageError, match="starter model cannot be"):
            change()


def test_accuracy_text_requires_real_decisions(trained_model, starter_model):
    real = trained_model.report.model_copy(update={"is_simulated": False})
    assert RegistryEntry("k", False, trained_model.card, real).accuracy_text.startswith("AUC 0.")
    for model in (trained_model, starter_model):
        assert RegistryEntry("k", False, model.card, model.report).accuracy_text.startswith(
            "Unknown"
        )


@pytest.mark.slow
def test_import_rename_and_activate(registry, trained_model, tmp_path):
    save_model(trained_model, tmp_path / "sent.triage")
    key = registry.import_file(tmp_path / "sent.triage", "STARTER").key
    assert [entry.name for entry in registry.list_entries()] == ["Starter", "STARTER (2)"]
    assert get_active_keys(registry) == [STARTER_KEY]
    with pytest.raises(TriageError, match="already"):
        registry.rename_model(key, " starter ")
    registry.rename_model(key, "Spring")
    registry.activate_model(key)
    scored_batch = load_and_score_batch(SAMPLE_APPLICATIONS_PATH)
    assert scored_batch.model.card.name == "Spring"
    assert np.array_equal(
        scored_batch.probabilities, trained_model.predict_probability(scored_batch.batch)
    )


def test_roll_back_skips_deleted_and_damaged_models(registry):
    for key in "abdc":
        install_starter_copy(registry, key)
        registry.activate_model(key)
    with pytest.raises(TriageError, match="active model cannot be deleted"):
        registry.delete_model("c")
    registry.delete_model("b")
    (registry.directory / "d.triage").write_bytes(b"damaged")
    for expected in ("a", STARTER_KEY):
        assert registry.get_rollback_target().key == expected
        registry.roll_back()
        assert get_active_keys(registry) == [expected]
    with pytest.raises(TriageError, match="No earlier model"):
        registry.roll_back()


@pytest.mark.slow
@pytest.mark.parametrize("damage", ["truncated", "missing", "history"])
def test_damaged_active_model_raises_until_starter_activated(registry, damage):
    path = install_starter_copy(registry, "a")
    registry.activate_model("a")
    if damage == "missing":
        path.unlink()
    else:
        os.truncate(path if damage == "truncated" else registry.directory / "active.json", 5)
    with pytest.raises(ActiveModelError, match="damaged"):
        load_and_score_batch(SAMPLE_APPLICATIONS_PATH)
    assert STARTER_KEY not in get_active_keys(registry)
    registry.activate_model(STARTER_KEY)
    assert registry.load_active().card.name == "Starter"


def test_invalid_file_not_imported_or_activated(registry, starter_model, tmp_path):
    meta_learner = replace(starter_model.stack_with_cart.meta_learner, weights=np.ones(7))
    invalid_model = replace(
        starter_model,
        stack_with_cart=replace(starter_model.stack_with_cart, meta_learner=meta_learner),
        probes=None,  # as in format 1, so that loading succeeds
    )
    save_model(invalid_model, tmp_path / "unfit.triage")
    with pytest.raises(TriageError, match="cannot score"):
        registry.import_file(tmp_path / "unfit.triage")
    os.truncate(path := install_starter_copy(registry, "a"), 1000)
    for operation in (lambda: registry.import_file(path), lambda: registry.activate_model("a")):
        with pytest.raises(TriageError, match="damaged"):
            operation()
    assert [entry.name for entry in registry.list_entries()] == ["Starter", "Damaged model a"]
    assert get_active_keys(registry) == [STARTER_KEY]


@pytest.mark.slow
@pytest.mark.parametrize("successful_write_count", [0, 1])
def test_add_model_disk_full_changes_nothing(
    registry, starter_model, monkeypatch, successful_write_count
):
    remaining_writes = iter(range(successful_write_count))

    def fsync(_):
        if next(remaining_writes, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises(TriageError, match="No space left"):
        registry.add_model(starter_model, "New", activate=True)
    assert {path.name for path in registry.directory.iterdir()} <= {".lock"}


@pytest.mark.slow
def test_concurrent_add_model(starter_model):
    with ThreadPoolExecutor(2) as pool:
        added = list(
            pool.map(
                lambda _: ModelRegistry().add_model(starter_model, "New", activate=True), range(2)
            )
        )
    assert {entry.name for entry in added} == {"New", "New (2)"}
    assert {*get_active_keys(ModelRegistry()), ModelRegistry().get_rollback_target().key} == {
        entry.key for entry in added
    }
