"""A summary of the training data, for display before training starts."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from importlib.util import find_spec
from math import ceil

from joblib import cpu_count

from triage_app.core.formatting import format_count, quote_excerpt
from triage_app.core.readers.columns import normalize_header
from triage_app.core.retraining.dataset import (
    TrainingSources,
    assemble_dataset,
    create_scratch_directory,
)
from triage_model.array_types import BoolArray
from triage_model.config import PRESETS, Preset
from triage_model.data.batch import Batch
from triage_model.errors import TriageError
from triage_model.features.sequences import get_sequence_length
from triage_model.parallel.execution import MAX_THREAD_COUNT
from triage_model.progress import NULL_PROGRESS, Progress
from triage_model.training.input_validation import validate_labels
from triage_model.training.leakage import ScreenedInput, sample_undecided, screen_inputs

# Single-core seconds: a fixed cost, and a cost per 1,000 applications of typical length.
_COST_SECONDS_BY_PRESET = {
    Preset.QUICK: (4, 3.5),
    Preset.STANDARD: (6, 4.5),
    Preset.FULL: (50, 170),
}
_STARTUP_SECONDS = 3
# A trial model is trained first, for the comparison.
_REFIT_COST_FACTOR = 1.7
_TYPICAL_APPLICATION_CHARS = 2000
_CHARS_PER_SUBWORD = 4.5
# Single-core seconds of one fold's fit and its predictions, per subword of the whole data set.
_ENCODER_SECONDS_PER_SUBWORD = 0.0037


@dataclass(frozen=True)
class DatasetSummary:
    """Statistics of the assembled training data.

    `blocking_error`, if set, says why training cannot start. `estimated_seconds` has an entry for
    each installed preset. `source_counts` and `excluded_counts` count rows by source and by reason
    for exclusion. `warnings` come from parsing the files, and `label_descriptions` say how chosen
    label values were applied. `encoder_seconds` is the time that the text encoder adds without
    a GPU.
    """

    row_count: int
    approved_count: int
    with_cart_count: int
    date_range: tuple[date, date] | None
    is_simulated: bool
    source_counts: list[tuple[str, int]]
    excluded_counts: dict[str, int]
    warnings: list[str]
    label_descriptions: list[str]
    inputs: list[ScreenedInput]
    blocking_error: str | None
    estimated_seconds: dict[Preset, float]
    encoder_seconds: float

    @property
    def sources_text(self) -> str:
        return f"From: {', '.join(f'{name} ({count:,})' for name, count in self.source_counts)}."

    @property
    def date_range_text(self) -> str:
        if self.date_range is None:
            return "None has a date."
        return "Submitted from {} to {}.".format(*self.date_range)

    @property
    def notes(self) -> list[str]:
        """Sentences about label values, excluded rows and simulated data, where they apply."""
        notes = list(self.label_descriptions)
        if self.excluded_counts:
            reasons = (f"{count:,} {reason}" for reason, count in self.excluded_counts.items())
            notes.append(f"Left out: {', '.join(reasons)}.")
        if self.is_simulated:
            notes.append("Invented applications are included, so the model is only for practice.")
        return notes

    def select_excluded_inputs(self, required_labels: Sequence[str]) -> frozenset[str]:
        """Return the keys of the unsafe inputs, except those whose heading is required."""
        keys_by_label = {normalize_header(item.input.label): item.input.key for item in self.inputs}
        excluded_keys = {screened.input.key for screened in self.inputs if screened.is_unsafe}
        for label in required_labels:
            if normalize_header(label) not in keys_by_label:
                raise TriageError(f"The data has no input named {quote_excerpt(label)}.")
            excluded_keys.discard(keys_by_label[normalize_header(label)])
        return frozenset(excluded_keys)

    def list_leak_warnings(self, excluded_keys: frozenset[str]) -> list[str]:
        """Return the warnings about the inputs that the model will still learn from."""
        return [
            screened.warning
            for screened in self.inputs
            if screened.warning and screened.input.key not in excluded_keys
        ]

    @property
    def lines(self) -> list[str]:
        """The whole summary as text, one sentence per line."""
        return [
            f"{format_count(self.row_count, 'labelled application')}: {self.approved_count:,} "
            f"approved and {self.row_count - self.approved_count:,} sent back.",
            self.sources_text,
            self.date_range_text,
            *([f"With a cart: {self.with_cart_count:,}."] if self.with_cart_count else []),
            *self.notes,
        ]


def summarize_dataset(
    sources: TrainingSources,
    progress: Progress = NULL_PROGRESS,
    queue: tuple[Batch, BoolArray] | None = None,
) -> DatasetSummary:
    """Load and summarise `sources`. Raises `TriageError` for an unreadable or unlabelled file.

    `queue` is the open batch and a mask of its undecided rows. If it is of the same form, an input
    that they lack is reported.
    """
    with create_scratch_directory(sources) as scratch_directory:
        dataset = assemble_dataset(sources, scratch_directory, progress)
    name, batch, labels, _ = dataset.labelled_batch
    blocking_error = None
    try:
        validate_labels(labels, 0, f"The data from {name}")
    except TriageError as error:
        blocking_error = str(error)
    undecided_batches = list(dataset.file_details.undecided_batches)
    if queue and set(queue[0].schema.essay_keys) & set(batch.schema.essay_keys):
        undecided_batches.append(sample_undecided(*queue))
    times = batch.applications["submitted"].dropna()
    return DatasetSummary(
        row_count=len(batch),
        approved_count=int(labels.sum()),
        with_cart_count=int(batch.has_cart.sum()),
        date_range=(times.min().date(), times.max().date()) if len(times) else None,
        is_simulated=batch.is_simulated,
        source_counts=dataset.source_counts,
        excluded_counts=dataset.excluded_counts,
        warnings=dataset.file_details.warnings,
        label_descriptions=dataset.file_details.label_descriptions,
        inputs=[] if blocking_error else screen_inputs(batch, labels, undecided_batches),
        blocking_error=blocking_error,
        estimated_seconds=_estimate_training_seconds(batch),
        encoder_seconds=_estimate_encoder_seconds(batch),
    )


def _estimate_training_seconds(batch: Batch) -> dict[Preset, float]:
    char_count = sum(
        int(batch.applications[field].str.len().sum()) for field in batch.schema.text_keys
    )
    # Half of the cost scales with rows and half with text length. Carts need a second stack.
    workload = (len(batch) + char_count / _TYPICAL_APPLICATION_CHARS) / 2000
    cost_factor = (1 if batch.has_cart.any() else 0.6) / min(cpu_count(), MAX_THREAD_COUNT)
    # `find_spec`, because importing PyTorch takes seconds.
    has_neural = all(map(find_spec, ("torch", "onnx")))
    return {
        preset: _STARTUP_SECONDS
        + (fixed + per_thousand * workload) * cost_factor * _REFIT_COST_FACTOR
        for preset, (fixed, per_thousand) in _COST_SECONDS_BY_PRESET.items()
        if preset is not Preset.FULL or has_neural
    }


def _estimate_encoder_seconds(batch: Batch) -> float:
    subword_count = sum(
        float(
            (batch.applications[key].str.len() / _CHARS_PER_SUBWORD)
            .clip(upper=get_sequence_length(batch.schema, key))
            .sum()
        )
        for key in batch.schema.question_keys
    )
    # Each fit uses one core. The temporal validation adds one fit, which runs alone.
    round_count: float = (
        ceil(PRESETS[Preset.FULL].fold_count / cpu_count()) * _REFIT_COST_FACTOR + 1
    )
    return subword_count * _ENCODER_SECONDS_PER_SUBWORD * round_count
