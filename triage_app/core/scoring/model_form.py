"""Reading a file as its scoring model does, for callers that have not loaded that model."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from triage_app.core.config.paths import get_data_directory
from triage_app.core.readers import DEFAULT_READ_OPTIONS, ReadOptions
from triage_model.errors import TriageError


def add_model_schema(
    options: ReadOptions = DEFAULT_READ_OPTIONS, model_path: Path | None = None
) -> ReadOptions:
    """Return `options` with the schema of the model at `model_path`, or else the active model.

    An unreadable model is ignored, because not every caller needs one.
    """
    # The starter has the default schema, and loading a model takes a second.
    if model_path or (get_data_directory() / "models").is_dir():
        from triage_app.core.scoring.batch_scoring import load_scoring_model

        with suppress(TriageError):
            return replace(options, model_schema=load_scoring_model(model_path).schema)
    return options
