"""Training a model on a labelled file."""

import os
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from triage_app.core.readers import LoadedBatch
from triage_app.core.readers.columns import normalize_header
from triage_model.array_types import FloatArray
from triage_model.config import TrainingConfig
from triage_model.data.batch import EXTRA_PREFIX
from triage_model.data.schema import QUESTION_PREFIX
from triage_model.ensemble.model import Model
from triage_model.errors import TriageError
from triage_model.persistence.archive import save_model
from triage_model.progress import NULL_PROGRESS, Progress
from triage_model.training.leakage import sample_undecided, screen_inputs
from triage_model.training.train import train_model


def train_to_file(
    loaded_batch: LoadedBatch,
    labels: FloatArray,
    config: TrainingConfig,
    output_path: Path,
    progress: Progress = NULL_PROGRESS,
) -> Model:
    """Train on `labels`, one per row, and save to `output_path`."""
    _check_output_path(output_path, loaded_batch)
    model = train_model(
        loaded_batch.batch,
        labels,
        config,
        loaded_batch.path.name,
        progress,
    )
    save_model(model, output_path)
    return model


def find_leaking_guesses(
    loaded_batch: LoadedBatch, labels: FloatArray, mapped_headers: Iterable[str]
) -> dict[str, str]:
    """Return a warning for each unsafe input that is not in `mapped_headers`, by header."""
    mapped_keys = set(map(normalize_header, mapped_headers))
    guessed_headers = {
        key: header
        for key, header in loaded_batch.headers_by_column.items()
        if key.startswith((QUESTION_PREFIX, EXTRA_PREFIX))
        and not header.lower().startswith(EXTRA_PREFIX)
        and normalize_header(header) not in mapped_keys
    }
    if not guessed_headers:
        return {}
    batch, rows = loaded_batch.batch, np.flatnonzero(~np.isnan(labels))
    undecided_batch = sample_undecided(batch, np.isnan(labels))
    return {
        guessed_headers[screened.input.key]: screened.warning
        for screened in screen_inputs(batch.take_rows(rows), labels[rows], [undecided_batch])
        if screened.is_unsafe and screened.warning and screened.input.key in guessed_headers
    }


def _check_output_path(output_path: Path, loaded_batch: LoadedBatch) -> None:
    """Reject an unusable `output_path` before training, which takes minutes."""
    loaded_batch.check_not_source(output_path)
    if output_path.is_dir():
        raise TriageError(f"{output_path} is a folder: give the model a file name.")
    if not os.access(output_path.parent, os.W_OK):
        raise TriageError(f"{output_path} cannot be written: its folder is missing or read-only.")
