import tempfile

import pytest

from triage_app.core.model_registry import ModelRegistry
from triage_app.core.retraining import LabelledFile, LabelSource, TrainingSources, train_candidate
from triage_model.config import Preset
from triage_model.progress import JobCancelledError, Progress
from triage_model.simulation import simulate_applications


@pytest.mark.slow
def test_candidate_not_stored_until_registered(trained_model, tmp_path):
    registry = ModelRegistry()
    stages = []
    registry.add_model(trained_model, "Practice", activate=True)
    table, _ = simulate_applications(420, seed=3)
    table.assign(id=table.index).to_csv(tmp_path / "past.csv", index=False)
    sources = TrainingSources((LabelledFile(tmp_path / "past.csv"),))
    candidate = train_candidate(
        sources, Preset.QUICK, Progress(lambda stage, _: stages.append(stage))
    )

    assert "LightGBM, fold 2 of 5" in stages
    model, comparison = candidate.model, candidate.comparison
    assert (comparison.active_name, comparison.label_source) == ("Practice", LabelSource.UNBIASED)
    assert model.card.row_count == comparison.training_row_count + comparison.row_count == 420
    assert f"trial model of {comparison.training_row_count} " in comparison.holdout_text
    assert (
        comparison.auc_difference.value
        == comparison.candidate_auc.value - comparison.active_auc.value
    )
    # The active model is simulated, so it must not become part of a real one.
    assert (model.parent.name, model.report.is_simulated) == ("Starter", False)
    assert len(registry.list_entries()) == 2

    candidate.add_to_registry("Spring", activate=True)
    assert registry.load_active().card.name == "Spring"
    assert registry.get_rollback_target().name == "Practice"


@pytest.mark.slow
def test_cancel_leaves_no_temp_files(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    progress = Progress(lambda stage, _: stage == "Looking for repeats" and progress.cancel())
    with pytest.raises(JobCancelledError):
        train_candidate(TrainingSources(simulated_row_count=200), Preset.QUICK, progress)
    assert not list(tmp_path.iterdir())
