"""The trained model and its predictions."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import NamedTuple, TypeVar

import numpy as np
from scipy.sparse import csr_array
from scipy.special import expit

from triage_model.array_types import BoolArray, FloatArray, IntArray
from triage_model.config import TrainingConfig
from triage_model.data import hashing
from triage_model.data.adaptation import adapt_batch
from triage_model.data.batch import Batch
from triage_model.data.feature_matrix import FeatureMatrix
from triage_model.data.schema import FormSchema
from triage_model.ensemble.meta_learners import MetaLearner
from triage_model.ensemble.penalties import Penalties
from triage_model.ensemble.stack import Stack
from triage_model.evaluation.reference_profile import ReferenceProfile
from triage_model.evaluation.report import ModelCard, TrainingReport, describe_variant
from triage_model.evaluation.similarity import is_unlike_training_data
from triage_model.features.feature_set import FeatureSet
from triage_model.features.policy import POLICY_SPECS, UNMENTIONED_COLUMN
from triage_model.parallel.context import get_executor
from triage_model.parallel.execution import map_in_threads, map_parallel
from triage_model.persistence.probes import ProbeSet
from triage_model.progress import NULL_PROGRESS, Progress
from triage_model.text.tokenization import (
    BLOCK_ROWS,
    CHUNK_ROWS,
    AnalyzedChunk,
    TokenizedChunk,
    tokenize_batch,
)

T = TypeVar("T")
ChunkFunction = Callable[["Predictor", bool, list[FeatureMatrix]], FloatArray]
MeasureFunction = Callable[["Predictor", AnalyzedChunk, list[FeatureMatrix]], FloatArray]
# Minimum and maximum chunks per cluster task. Each task builds its own lexicon.
_CHUNKS_PER_TASK_RANGE = (2, 8)
# Progress, cancellation and threads work by chunk, so slow models use small chunks.
_EXPENSIVE_CHUNK_ROWS = 32


class WeightedStack(NamedTuple):
    """A stack, the features that it reads, and its weight in the model's log-odds."""

    features: FeatureSet
    stack: Stack
    weight: float


@dataclass(frozen=True)
class Predictor:
    """Fitted features and stacks, optionally blended with a parent model.

    A missing cart differs from an empty one, so applications without carts have a separate stack.
    `penalties` is None in a parent, whose child applies its own, and in models of release 0.1.0.
    """

    features: FeatureSet
    stack_without_cart: Stack = field(metadata={"key": "without_cart"})
    stack_with_cart: Stack | None = field(metadata={"key": "with_cart"})
    parent: "ParentModel | None" = field(default=None, kw_only=True, metadata={"key": "ancestor"})
    penalties: Penalties | None = field(default=None, kw_only=True)

    @property
    def schema(self) -> FormSchema:
        """The form of the training data. Every method accepts a batch of any form."""
        return self.features.schema

    def hash_applications(self, batch: Batch) -> IntArray:
        """Hash the rows of `batch` as this predictor's training rows were hashed."""
        return hashing.hash_applications(adapt_batch(batch, self.schema))

    def get_stack(self, has_cart: bool) -> Stack:
        return (
            self.stack_with_cart if has_cart and self.stack_with_cart else self.stack_without_cart
        )

    def should_use_cart(self, batch: Batch) -> BoolArray:
        """Return a mask of the rows to score with the cart stack.

        If that stack reads cart text, rows that have only cart totals are excluded.
        """
        if self.needs_cart_text:
            return (batch.applications["cart"] != "").to_numpy()
        return batch.has_cart

    @cached_property
    def needs_cart_text(self) -> bool:
        return any(
            weighted_stack.features.has_cart_text_columns(weighted_stack.stack.columns)
            for weighted_stack in self.get_weighted_stacks(True)[1]
        )

    @property
    def is_expensive(self) -> bool:
        """Whether any stack has a learner that scores slowly."""
        return any(
            weighted_stack.stack.is_expensive
            for has_cart in (False, True)
            for weighted_stack in self.get_weighted_stacks(has_cart)[1]
        )

    def get_weighted_stacks(self, has_cart: bool) -> tuple[float, list[WeightedStack]]:
        """Return the intercept and the weighted stacks: this model's, then its parent's if any."""
        if self.parent is None:
            return 0, [WeightedStack(self.features, self.get_stack(has_cart), 1)]
        blend = self.parent.get_blend(has_cart)
        parent_predictor = self.parent.predictor
        child_weight, parent_weight = blend.weights.tolist()
        return blend.intercept, [
            WeightedStack(self.features, self.get_stack(has_cart), child_weight),
            WeightedStack(
                parent_predictor.features, parent_predictor.get_stack(has_cart), parent_weight
            ),
        ]

    def predict_probability(self, batch: Batch, progress: Progress = NULL_PROGRESS) -> FloatArray:
        """Return each application's probability of approval."""
        probabilities: FloatArray = expit(
            self.map_chunks(batch, Predictor.predict_log_odds, progress, "Scoring")
        )
        return probabilities

    def compute_group_contributions(
        self, batch: Batch, progress: Progress = NULL_PROGRESS
    ) -> FloatArray:
        """Return SHAP values of shape (rows, groups), in the order of `feature_groups`."""
        return self.map_chunks(
            batch, Predictor.compute_group_shap_values, progress, "Finding the main reasons"
        )

    def predict_log_odds(self, has_cart: bool, matrices: list[FeatureMatrix]) -> FloatArray:
        """Return each row's log-odds. `matrices` has one matrix per weighted stack."""
        log_odds = self._predict_stack_log_odds(has_cart, matrices)
        log_odds += self.compute_penalties(has_cart, matrices, log_odds).sum(axis=1)
        return log_odds

    def compute_penalties(
        self,
        has_cart: bool,
        matrices: list[FeatureMatrix],
        stack_log_odds: FloatArray | None = None,
    ) -> FloatArray:
        """Return the log-odds that policy adds, for each row and each of the first matrix's
        leading policy columns. Pass `stack_log_odds` if they are known already.
        """
        if not self.penalties:
            return np.zeros((len(matrices[0]), 0))
        severities = self.penalties.compute_severities(matrices[0].dense)
        contributions = np.zeros((len(severities), len(POLICY_SPECS)))
        if len(rows := np.flatnonzero(severities.any(axis=1))):
            matrices = [matrix.take_rows(rows) for matrix in matrices]
            log_odds = (
                self._predict_stack_log_odds(has_cart, matrices)
                if stack_log_odds is None
                else stack_log_odds[rows]
            )
            without_cart = None
            if has_cart and severities[:, UNMENTIONED_COLUMN].any():
                without_cart = self._predict_stack_log_odds(False, matrices)
            contributions[rows] = self.penalties.compute_contributions(
                severities[rows], log_odds, without_cart
            )
        return contributions

    def _predict_stack_log_odds(self, has_cart: bool, matrices: list[FeatureMatrix]) -> FloatArray:
        intercept, weighted_stacks = self.get_weighted_stacks(has_cart)
        total = np.full(len(matrices[0]), float(intercept))
        for weighted_stack, matrix in zip(weighted_stacks, matrices, strict=True):
            total += weighted_stack.weight * weighted_stack.stack.predict_log_odds(matrix)
        return total

    def compute_group_shap_values(
        self, has_cart: bool, matrices: list[FeatureMatrix], schema: FormSchema | None = None
    ) -> FloatArray:
        """Return SHAP values of shape (rows, groups), in the groups of `schema` or the model's.

        `matrices` has one matrix per weighted stack.
        """
        names, groups = self.get_feature_groups(schema or self.schema)
        start = 0
        total = np.zeros((len(matrices[0]), len(names)))
        for weighted_stack, matrix in zip(
            self.get_weighted_stacks(has_cart)[1], matrices, strict=True
        ):
            stack_groups = groups[start : start + matrix.column_count]
            total += (
                weighted_stack.weight
                * weighted_stack.stack.compute_shap_values(matrix, stack_groups).values
            )
            start += matrix.column_count
        penalties = self.compute_penalties(has_cart, matrices)
        return np.asarray(total + penalties @ groups[: penalties.shape[1]])

    @property
    def feature_groups(self) -> tuple[list[str], csr_array]:
        """The group names, and the aggregation matrix from all stacks' columns to the groups."""
        return self.get_feature_groups(self.schema)

    def get_feature_groups(self, batch_schema: FormSchema) -> tuple[list[str], csr_array]:
        """Like `feature_groups`, under the questions of a batch of the form `batch_schema`."""
        if batch_schema not in self._groups_by_schema:
            self._groups_by_schema[batch_schema] = build_aggregation_matrix(
                [
                    spec.group
                    for weighted_stack in self.get_weighted_stacks(False)[1]
                    for spec in weighted_stack.features.get_specs(batch_schema)
                ]
            )
        return self._groups_by_schema[batch_schema]

    @cached_property
    def _groups_by_schema(self) -> dict[FormSchema, tuple[list[str], csr_array]]:
        return {}

    def map_chunks(
        self,
        batch: Batch,
        function: ChunkFunction,
        progress: Progress,
        stage: str,
        measure: MeasureFunction | None = None,
    ) -> FloatArray:
        """Apply `function` to each chunk's rows with and without carts.

        Return results in row order. The columns that `measure` returns for a chunk are appended.
        """
        if (executor := get_executor(progress)) and len(batch):
            # Send whole chunks, so that chunk boundaries are the same as in a local run.
            chunks_per_thread = -(-len(batch) // (CHUNK_ROWS * executor.thread_count))
            blocks = list(
                batch.iter_chunks(
                    CHUNK_ROWS * int(np.clip(chunks_per_thread, *_CHUNKS_PER_TASK_RANGE))
                )
            )
            process_block = partial(_process_block, function, measure)
            return np.concatenate(
                map_parallel(process_block, self, blocks, progress, [stage] * len(blocks))
            )

        def process_chunk(tokenized_chunk: TokenizedChunk) -> FloatArray:
            # A parent reads the same text, so an old one gives repeats no credit either.
            chunk = self.features.prepare_chunk(AnalyzedChunk(tokenized_chunk))
            uses_cart = self.should_use_cart(tokenized_chunk.batch)
            matrices = [
                weighted_stack.features.build_matrix(chunk)
                for weighted_stack in self.get_weighted_stacks(False)[1]
            ]
            row_indices, results = [], []
            for has_cart in np.unique(uses_cart).tolist():
                progress.raise_if_cancelled()
                row_indices.append(rows := np.flatnonzero(uses_cart == has_cart))
                results.append(
                    function(self, has_cart, [matrix.take_rows(rows) for matrix in matrices])
                )
            values = np.concatenate(results)[np.argsort(np.concatenate(row_indices))]
            return np.hstack([values, measure(self, chunk, matrices)]) if measure else values

        chunk_rows = _EXPENSIVE_CHUNK_ROWS if self.is_expensive else None
        chunk_results = []
        for block_index, block in enumerate(batch.iter_chunks(BLOCK_ROWS)):
            start = block_index * BLOCK_ROWS
            subrange = progress.create_subrange(
                start / len(batch), (start + len(block)) / len(batch)
            )
            tokenized_chunks = tokenize_batch(block, subrange.create_subrange(0, 0.25), chunk_rows)
            chunk_results += map_in_threads(
                process_chunk, tokenized_chunks, subrange.create_subrange(0.25, 1), stage
            )
        return np.concatenate(chunk_results) if chunk_results else np.zeros(0)


@dataclass(frozen=True)
class OutOfFoldPredictions:
    """The sorted hashes of the training rows, and their out-of-fold log-odds from each stack."""

    application_hashes: IntArray = field(metadata={"key": "fingerprints"})
    log_odds_without_cart: FloatArray = field(metadata={"key": "without_cart"})
    log_odds_with_cart: FloatArray = field(metadata={"key": "with_cart"})

    def get_log_odds(self, batch: Batch, predictor: Predictor) -> FloatArray:
        """Return each row's out-of-fold log-odds, or NaN if `predictor` did not train on it."""
        without_cart, with_cart = self.get_by_hashes(predictor.hash_applications(batch))
        log_odds: FloatArray = np.where(predictor.should_use_cart(batch), with_cart, without_cart)
        return log_odds

    def get_by_hashes(self, hashes: IntArray) -> FloatArray:
        """Return log-odds of shape (2, hashes): without carts, then with.

        Unknown hashes give NaN.
        """
        indices = np.searchsorted(self.application_hashes, hashes).clip(
            max=len(self.application_hashes) - 1
        )
        log_odds = np.array(
            [self.log_odds_without_cart[indices], self.log_odds_with_cart[indices]], float
        )
        return np.where(self.application_hashes[indices] == hashes, log_odds, np.nan)


@dataclass(frozen=True)
class ParentModel:
    """A frozen earlier model that is blended into a later one. Its `predictor` has no parent.

    `out_of_fold` belongs to the earlier model, and `child_out_of_fold` to the later one before
    blending. Each blend has two weights: the later model's stack, then the earlier model's.
    """

    name: str
    predictor: Predictor = field(metadata={"key": "scorer"})
    out_of_fold: OutOfFoldPredictions = field(metadata={"key": "training_rows"})
    child_out_of_fold: OutOfFoldPredictions = field(metadata={"key": "own_rows"})
    blend_without_cart: MetaLearner = field(metadata={"key": "without_cart"})
    blend_with_cart: MetaLearner = field(metadata={"key": "with_cart"})

    def get_blend(self, has_cart: bool) -> MetaLearner:
        return self.blend_with_cart if has_cart else self.blend_without_cart


@dataclass(frozen=True)
class Model(Predictor):
    """A `Predictor` with its training metadata: the contents of a model file.

    `out_of_fold` includes the penalties. A child model blends `unpenalized_out_of_fold`, which is
    None if there are no penalties.
    """

    out_of_fold: OutOfFoldPredictions = field(metadata={"key": "training_rows"})
    card: ModelCard
    config: TrainingConfig = field(metadata={"key": "settings"})
    report: TrainingReport
    profile: ReferenceProfile | None = None
    probes: ProbeSet | None = None
    unpenalized_out_of_fold: OutOfFoldPredictions | None = None

    def copy_with_name(self, name: str) -> "Model":
        return replace(self, card=self.card.model_copy(update={"name": name}))

    def get_no_skill_warning(self, batch: Batch | None = None) -> str | None:
        """Return a warning if a stack without skill scores a row of `batch`, or else None.

        If `batch` is None, any stack without skill gives the warning.
        """
        unskilled = {stack.has_cart for stack in self.report.stacks if not stack.has_skill}
        if not unskilled:
            return None
        scope = ""
        if len(unskilled) < len(self.report.stacks):
            (with_cart,) = unskilled
            if batch is not None and not (self.should_use_cart(batch) == with_cart).any():
                return None
            scope = f" on applications {describe_variant(with_cart, self.schema)}"
        return (
            f"The model “{self.card.name}” has no skill{scope}: in training it ranked no better "
            "than chance, so do not rely on the order."
        )

    def is_provisional(self, batch: Batch) -> bool:
        """Return whether `batch` is so unlike the training data that scores are only an order."""
        return bool(self.profile and is_unlike_training_data(self.profile, self.schema, batch))

    def has_trained_on(self, batch: Batch) -> BoolArray:
        """Return a mask of the rows that this model or its parent was trained on."""
        hashes = self.hash_applications(batch)
        is_trained_on = np.isin(hashes, self.out_of_fold.application_hashes)
        if self.parent:
            if self.parent.predictor.schema.layout != self.schema.layout:
                hashes = self.parent.predictor.hash_applications(batch)
            is_trained_on |= np.isin(hashes, self.parent.out_of_fold.application_hashes)
        return is_trained_on


def _process_block(
    function: ChunkFunction,
    measure: MeasureFunction | None,
    predictor: Predictor,
    block: Batch,
    progress: Progress,
) -> FloatArray:
    return predictor.map_chunks(block, function, progress, "", measure)


def build_aggregation_matrix(keys: list[T]) -> tuple[list[T], csr_array]:
    """Return the distinct `keys`, and a matrix that sums the columns with equal keys."""
    index_by_key: dict[T, int] = {}
    indices = np.array([index_by_key.setdefault(key, len(index_by_key)) for key in keys], np.int32)
    layout = np.ones(len(keys)), indices, np.arange(len(keys) + 1, dtype=np.int32)
    return list(index_by_key), csr_array(layout, shape=(len(keys), len(index_by_key)))
