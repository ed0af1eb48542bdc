"""Finding the installed models that were trained on an applicant, by their stored hashes."""

import numpy as np

from triage_app.core.model_registry.registry import ModelRegistry
from triage_model.data.batch import Batch
from triage_model.ensemble.model import Model
from triage_model.errors import TriageError
from triage_model.features.history import HistoryFeatures, hash_teacher_ids
from triage_model.text.hashing import hash_essays
from triage_model.text.repetition import deduplicate_chunk
from triage_model.text.tokenization import AnalyzedChunk, tokenize_batch


def find_models_trained_on(batch: Batch, *, match_teacher: bool) -> list[str]:
    """Return the names of models with a hash of any row, essay or teacher of `batch`."""
    registry = ModelRegistry()
    names = []
    for entry in registry.list_entries():
        try:
            model = registry.load_active() if entry.is_active else registry.load_by_key(entry.key)
        except TriageError:
            names.append(f"{entry.name} (unreadable, so not checked)")
            continue
        if has_learned_from(model, batch, match_teacher):
            names.append(entry.name)
    return names


def has_learned_from(model: Model, batch: Batch, match_teacher: bool) -> bool:
    """Return whether `model` or its parent stores a hash from `batch`.

    Teacher ids count only with `match_teacher`.
    """
    predictors = [model, model.parent.predictor] if model.parent else [model]
    extractors = (
        extractor for predictor in predictors for extractor in predictor.features.dense_extractors
    )
    return bool(model.has_trained_on(batch).any()) or any(
        _holds_hashes(extractor, batch, match_teacher)
        for extractor in extractors
        if isinstance(extractor, HistoryFeatures)
    )


def _holds_hashes(history: HistoryFeatures, batch: Batch, match_teacher: bool) -> bool:
    if match_teacher and np.isin(hash_teacher_ids(batch), history.teacher_timeline.keys).any():
        return True
    # Models of release 0.1.0 hash essays as written, and later ones without their repeats.
    return any(
        np.isin(hash_essays(chunk, field), timeline.keys).any()
        for written_chunk in map(AnalyzedChunk, tokenize_batch(batch))
        for chunk in (written_chunk, deduplicate_chunk(written_chunk))
        for field, timeline in history.essay_timelines.items()
    )
