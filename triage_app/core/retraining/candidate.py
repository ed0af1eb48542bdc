"""Training a candidate and comparing it with the active model."""

from dataclasses import dataclass
from datetime import date
from functools import partial
from io import BytesIO
from pathlib import Path
from tempfile import gettempdir
from uuid import uuid4

from triage_app.core.model_registry import (
    STARTER_KEY,
    ModelRegistry,
    RegistryEntry,
    validate_model_name,
)
from triage_app.core.retraining.dataset import (
    TrainingSources,
    assemble_dataset,
    create_scratch_directory,
)
from triage_app.core.retraining.process import run_in_subprocess
from triage_model.config import PRESETS, EncoderSource, Preset, TrainingConfig
from triage_model.data.inputs import InputKind, list_inputs
from triage_model.ensemble.model import Model
from triage_model.errors import TriageError
from triage_model.evaluation.comparison import ModelComparison, compare_models, split_holdout
from triage_model.io_utils import open_atomic
from triage_model.persistence.archive import read_model, write_model
from triage_model.progress import NULL_PROGRESS, Progress
from triage_model.training.input_validation import validate_config, validate_labels
from triage_model.training.train import train_model

# The trial model has a fifth fewer rows and no diagnostics.
_REFIT_START_FRACTION = 0.47


@dataclass(frozen=True, eq=False)
class CandidateModel:
    """A trained model, with a default name, that is held in memory until it is registered."""

    model: Model
    comparison: ModelComparison

    def add_to_registry(self, name: str | None = None, *, activate: bool) -> RegistryEntry:
        """Install the model. This can be retried after a `TriageError`, such as a full disk."""
        return ModelRegistry().add_model(self.model, name, activate=activate)

    def save_as(self, name: str, path: Path) -> None:
        """Write the model to `path`, outside the registry, under `name`."""
        ModelRegistry().save_to_external_path(
            self.model.copy_with_name(validate_model_name(name)), path
        )

    def save_to_temp_directory(self) -> Path:
        """Write the model to the temporary directory, as a fallback if the registry fails."""
        path = Path(gettempdir(), f"retrained-{uuid4().hex[:8]}.triage")
        with open_atomic(path, private=True) as file:
            write_model(self.model, file)
        return path


def train_candidate(
    sources: TrainingSources,
    preset: Preset,
    progress: Progress = NULL_PROGRESS,
    *,
    encoder: EncoderSource | None = None,
) -> CandidateModel:
    """Compare a trial model, then refit it on all rows, in a low-priority subprocess.

    `sources` are read again, so decisions made since the summary are included. Raises
    `JobCancelledError` or `TriageError`, which may be an `ActiveModelError`.
    """
    config = PRESETS[preset].model_copy(update={"encoder": encoder})
    with create_scratch_directory(sources) as scratch_directory:
        job = partial(_train_and_compare, sources, scratch_directory, config)
        serialized_model, comparison = run_in_subprocess(job, progress.create_subrange(0, 0.98))
    progress.report_stage("Loading the new model", 0.98)
    return CandidateModel(read_model(BytesIO(serialized_model), "The new model"), comparison)


def _train_and_compare(
    sources: TrainingSources,
    scratch_directory: Path | None,
    config: TrainingConfig,
    progress: Progress,
) -> tuple[bytes, ModelComparison]:
    registry = ModelRegistry()
    active_model = parent_model = registry.load_active()
    name, batch, labels, is_unbiased = assemble_dataset(
        sources, scratch_directory, progress.create_subrange(0, 0.06)
    ).labelled_batch
    if not any(item.kind is InputKind.QUESTION for item in list_inputs(batch)):
        raise TriageError("A model needs at least one question to learn from.")
    validate_config(config, batch)
    validate_labels(labels, 0, f"The data from {name}")
    if active_model.report.is_simulated and not batch.is_simulated:
        # A model trained on simulated data must not be the parent of a real one.
        parent_model = registry.load_by_key(STARTER_KEY)

    split = split_holdout(
        batch,
        labels,
        is_unbiased,
        [active_model, parent_model],
        progress.create_subrange(0.06, 0.1),
    )
    rows = split.training_rows
    comparison = ModelComparison(active_model.card.name, split.label_source, 0, len(rows))
    refit_start = _REFIT_START_FRACTION if len(split.holdout_rows) else 0.1
    if len(split.holdout_rows):
        trial_progress = progress.create_subrange(0.1, refit_start)
        trial_model = train_model(
            batch.take_rows(rows),
            labels[rows],
            config,
            name,
            trial_progress.create_subrange(0, 0.95),
            parent_model,
            run_diagnostics=False,
        )
        comparison = compare_models(
            trial_model, active_model, batch, labels, split, trial_progress.create_subrange(0.95, 1)
        )
        del trial_model
    model = train_model(
        batch, labels, config, name, progress.create_subrange(refit_start, 0.97), parent_model
    )
    title = f"{'Practice' if model.report.is_simulated else 'Retrained'} {date.today()}"
    model = model.copy_with_name(title)
    progress.report_stage("Packing the new model", 0.97)
    write_model(model, serialized_model := BytesIO())
    return serialized_model.getvalue(), comparison
