"""Assembly of labelled files, recorded decisions and simulated rows into one labelled batch."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from triage_app.core.readers import (
    DEFAULT_READ_OPTIONS,
    ColumnMapping,
    LabelColumn,
    LabelValues,
    LoadedBatch,
    NoTextColumnError,
    ReadOptions,
    describe_labels,
    list_label_candidates,
    read_batch,
    read_labels,
)
from triage_app.core.readers.columns import is_export
from triage_app.core.retraining.decisions import load_training_decisions
from triage_app.core.retraining.deduplication import find_duplicate_rows
from triage_app.core.retraining.simulation import write_simulation
from triage_app.core.storage import ReviewStore
from triage_app.core.team import Membership, open_team_client
from triage_app.core.verdicts import Verdict
from triage_model.array_types import BoolArray, FloatArray
from triage_model.data.adaptation import concatenate_batches
from triage_model.data.batch import SIMULATED_PREFIX, Batch
from triage_model.data.hashing import normalize_spacing
from triage_model.data.inputs import clear_inputs
from triage_model.errors import TriageError
from triage_model.evaluation.metrics import has_soft_labels
from triage_model.progress import Progress
from triage_model.training.leakage import sample_undecided
from triage_resources import SAMPLE_APPLICATIONS_PATH

# If more labels are missing, a score may have determined which applications were reviewed.
_MIN_LABELLED_FRACTION = 0.95


@dataclass(frozen=True)
class LabelledFile:
    """A training file. Fields that are None are resolved as in `triage train`."""

    path: Path
    resources_path: Path | None = None
    label_column: str | None = None
    mapping: ColumnMapping | None = None
    label_values: LabelValues = field(default_factory=LabelValues)
    options: ReadOptions = DEFAULT_READ_OPTIONS
    requires_questions: bool = False  # see `LoadedBatch.check_questions_are_mapped`

    def read_batch(self, progress: Progress) -> LoadedBatch:
        options = replace(self.options, label_header=self.label_column)
        try:
            loaded_batch = read_batch(
                self.path,
                self.resources_path,
                mapping=self.mapping,
                options=options,
                progress=progress,
            )
            if self.requires_questions:
                loaded_batch.check_questions_are_mapped()
        except NoTextColumnError as error:
            error.path = self.path
            raise
        return loaded_batch

    def list_label_columns(self, progress: Progress) -> list[LabelColumn]:
        """Return the candidates for `label_column`. Raises `TriageError` if there is none."""
        if columns := list_label_candidates(self.read_batch(progress)):
            return columns
        raise TriageError(f"{self.path.name} has no column of decisions, such as yes and no.")


@dataclass(frozen=True)
class TrainingSources:
    """Any combination of labelled files, recorded decisions and simulated rows.

    Decisions on sample or simulated applications are used only with `include_practice_decisions`.
    Any such row marks the model as simulated. For an application in several sources, the store's
    decision takes precedence, then the later file's label. `excluded_inputs` are keys of inputs
    that are cleared before training.
    """

    files: tuple[LabelledFile, ...] = ()
    include_decisions: bool = False
    simulated_row_count: int = 0
    include_practice_decisions: bool = False
    excluded_inputs: frozenset[str] = frozenset()


class LabelledBatch(NamedTuple):
    """A batch and its labels.

    `is_unbiased` marks labels that no score influenced: blind decisions, and those of a completely
    labelled file.
    """

    name: str
    batch: Batch
    labels: FloatArray
    is_unbiased: BoolArray


@dataclass(frozen=True)
class FileDetails:
    """The labelled files' parse warnings, label descriptions and samples of unlabelled rows."""

    warnings: list[str] = field(default_factory=list)
    label_descriptions: list[str] = field(default_factory=list)
    undecided_batches: list[Batch] = field(default_factory=list)


@dataclass(frozen=True)
class AssembledDataset:
    """The training data, row counts by source and by reason for exclusion, and file details."""

    labelled_batch: LabelledBatch
    source_counts: list[tuple[str, int]]
    excluded_counts: dict[str, int]
    file_details: FileDetails


@contextmanager
def create_scratch_directory(sources: TrainingSources) -> Iterator[Path | None]:
    """Yield a temporary directory for simulated rows, or None if `sources` has none.

    The parent process owns it, because the training subprocess may be killed.
    """
    if not sources.simulated_row_count:
        yield None
        return
    try:
        directory = TemporaryDirectory(prefix="triage-")
    except OSError as error:
        raise TriageError(
            f"The simulated history could not be written: {error.strerror}."
        ) from error
    with directory as name:
        yield Path(name)


def assemble_dataset(
    sources: TrainingSources, scratch_directory: Path | None, progress: Progress
) -> AssembledDataset:
    """Load and deduplicate `sources`. `scratch_directory` is from `create_scratch_directory`."""
    if not (sources.files or sources.include_decisions or sources.simulated_row_count):
        raise TriageError("Choose a labelled file, the recorded decisions or a simulated history.")
    excluded_counts: Counter[str] = Counter()
    file_details = FileDetails()
    parts = []
    if scratch_directory:
        parts.append(
            _generate_simulated_batch(
                sources.simulated_row_count, scratch_directory, progress.create_subrange(0, 0.2)
            )
        )
    for index, file in enumerate(sources.files):
        width = 0.5 / len(sources.files)
        file_progress = progress.create_subrange(0.2 + index * width, 0.2 + (index + 1) * width)
        parts.append(_load_labelled_file(file, excluded_counts, file_details, file_progress))
    if sources.include_decisions:
        progress.report_stage("Reading the decisions", 0.7)
        for name, store in _iter_stores():
            parts.append(
                _load_store_decisions(
                    name, store, sources.include_practice_decisions, excluded_counts
                )
            )

    source_indices = np.repeat(np.arange(len(parts)), [len(part.labels) for part in parts])
    batch = concatenate_batches([part.batch for part in parts])
    progress.report_stage("Looking for repeats", 0.8)
    kept_rows = np.flatnonzero(
        ~find_duplicate_rows(batch, source_indices, progress.create_subrange(0.8, 1))
    )
    excluded_counts["given more than once"] += len(batch) - len(kept_rows)
    counts = np.bincount(source_indices[kept_rows], minlength=len(parts)).tolist()
    source_counts = [(part.name, count) for part, count in zip(parts, counts, strict=True)]
    labelled_batch = LabelledBatch(
        " and ".join(
            [name for name, count in source_counts if count] or [name for name, _ in source_counts]
        ),
        clear_inputs(batch.take_rows(kept_rows), sources.excluded_inputs),
        np.concatenate([part.labels for part in parts])[kept_rows],
        np.concatenate([part.is_unbiased for part in parts])[kept_rows],
    )
    return AssembledDataset(labelled_batch, source_counts, dict(+excluded_counts), file_details)


def _load_labelled_file(
    labelled_file: LabelledFile,
    excluded_counts: Counter[str],
    file_details: FileDetails,
    progress: Progress,
) -> LabelledBatch:
    loaded_batch = labelled_file.read_batch(progress)
    labels = read_labels(loaded_batch, labelled_file.label_column, labelled_file.label_values)
    name = labelled_file.path.name
    if has_soft_labels(labels):
        raise TriageError(
            f"{name}, column {labelled_file.label_column}: retraining needs decisions, not chances."
        )
    rows = np.flatnonzero(~np.isnan(labels))
    excluded_counts["without a label"] += len(labels) - len(rows)
    file_details.warnings.extend(map(str, loaded_batch.warnings))
    file_details.undecided_batches.append(sample_undecided(loaded_batch.batch, np.isnan(labels)))
    if labelled_file.label_values:
        description = describe_labels(loaded_batch, labelled_file.label_column, labels)
        file_details.label_descriptions.append(description)
    is_exported = is_export(list(loaded_batch.source_table.columns))
    is_complete = len(rows) >= _MIN_LABELLED_FRACTION * len(labels) and not is_exported
    batch = _mark_sample_rows_as_simulated(loaded_batch.batch.take_rows(rows))
    return LabelledBatch(name, batch, labels[rows], np.full(len(rows), is_complete))


def _iter_stores() -> Iterator[tuple[str, ReviewStore]]:
    """Yield the local store, and the team's for an admin: only admins see all decisions."""
    with ReviewStore() as store:
        yield "recorded decisions", store
    if Membership.load_from_disk():
        with open_team_client() as client:
            if client.is_admin:
                client.sync_if_reachable()
                yield "the team's decisions", client.store


def _load_store_decisions(
    source_name: str, store: ReviewStore, include_practice: bool, excluded_counts: Counter[str]
) -> LabelledBatch:
    decided = load_training_decisions(store, excluded_counts)
    batch = _mark_sample_rows_as_simulated(decided.batch)
    is_simulated = batch.applications["id"].str.startswith(SIMULATED_PREFIX)
    rows = np.flatnonzero(include_practice | ~is_simulated)
    excluded_counts["on invented applications"] += len(batch) - len(rows)
    return LabelledBatch(
        source_name,
        batch.take_rows(rows),
        np.array([decision.verdict is Verdict.APPROVED for decision in decided.decisions], float)[
            rows
        ],
        np.array([decision.is_blind for decision in decided.decisions], bool)[rows],
    )


def _mark_sample_rows_as_simulated(batch: Batch) -> Batch:
    """Add `SIMULATED_PREFIX` to the ids of rows whose text is from the bundled sample."""
    if not {"title", "project"} <= set(batch.schema.question_keys):
        return batch
    table = batch.applications
    sample = read_batch(SAMPLE_APPLICATIONS_PATH).batch.applications
    essays = set(map(normalize_spacing, sample["project"]))
    is_sample_row = table["title"].isin(sample["title"]).to_numpy(copy=True)
    for row in np.flatnonzero(is_sample_row):
        is_sample_row[row] = normalize_spacing(table["project"].iloc[row]) in essays
    ids = table["id"].mask(is_sample_row, SIMULATED_PREFIX + table["id"])
    return replace(batch, applications=table.assign(id=ids))


def _generate_simulated_batch(
    row_count: int, output_directory: Path, progress: Progress
) -> LabelledBatch:
    write_simulation(row_count, output_directory, 0, progress)
    loaded_batch = read_batch(output_directory / "applications.csv")
    return LabelledBatch(
        "a simulated history",
        loaded_batch.batch,
        read_labels(loaded_batch),
        np.ones(row_count, bool),
    )
