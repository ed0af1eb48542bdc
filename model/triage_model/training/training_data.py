"""Features, folds and column masks for a labelled batch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum
from typing import TypeVar

import numpy as np
import pyarrow as pa

from triage_model.array_types import BoolArray, FloatArray, IntArray
from triage_model.config import TrainingConfig
from triage_model.data.batch import Batch
from triage_model.data.feature_matrix import FeatureMatrix, split_into_slices
from triage_model.data.inputs import clear_inputs
from triage_model.errors import InputError
from triage_model.evaluation import metrics
from triage_model.features import interactions
from triage_model.features.base import ExtractorFitContext, FeatureKind
from triage_model.features.feature_set import FeatureSet
from triage_model.features.interactions import PairwiseInteractions
from triage_model.features.policy import POLICY_SPECS
from triage_model.learners.base import BaseLearner, FitContext
from triage_model.parallel.execution import map_in_threads
from triage_model.progress import Progress
from triage_model.text.applicants import ApplicantIndex
from triage_model.text.embeddings import WordVectors
from triage_model.text.pretrained_encoder import load_pretrained_encoder
from triage_model.text.repetition import deduplicate_tokens
from triage_model.text.tokenization import tokenize_batch
from triage_model.training import folds
from triage_model.training.grouping import (
    group_applications,
    has_enough_mixed_folds,
    validate_fold_outcomes,
)
from triage_model.training.input_validation import MIN_TRAINING_ROWS, has_enough_labels
from triage_model.training.temporal_split import TemporalSplit

# The fold index of a fit on all rows.
FULL_FIT_FOLD = -1
_SUMMARISED_CART_FRACTION = 0.1
_MAX_INTERACTION_SAMPLE_ROWS = 40_000


T = TypeVar("T")


class StackVariant(Enum):
    """Whether a stack reads the cart."""

    WITH_CART = "with carts"
    WITHOUT_CART = "without carts"

    @property
    def has_cart(self) -> bool:
        return self is StackVariant.WITH_CART


def get_for_variant(values: Mapping[StackVariant, T], variant: StackVariant) -> T:
    """Return the entry for `variant`, or for `WITHOUT_CART` if no cart stack was trained."""
    return values.get(variant, values[StackVariant.WITHOUT_CART])


@dataclass(frozen=True)
class TrainingData:
    """The inputs of every fit in a training run.

    `fit_contexts` is keyed by stack variant and held-out fold. `evaluation_rows` has the rows that
    each variant would score, on which it is calibrated and evaluated. `has_cart_totals_only` means
    that too few carts had text, so the cart stack reads only totals.
    """

    features: FeatureSet
    folds: IntArray
    fit_contexts: dict[tuple[StackVariant, int], FitContext]
    evaluation_rows: dict[StackVariant, IntArray]
    has_cart_totals_only: bool
    temporal_split: TemporalSplit | None

    @classmethod
    def from_batch(
        cls,
        batch: Batch,
        labels: FloatArray,
        config: TrainingConfig,
        vectors: WordVectors,
        progress: Progress,
    ) -> "TrainingData":
        encoder = None
        if config.encoder:
            progress.report_stage("Loading the text encoder", 0)
            encoder = load_pretrained_encoder(config.encoder)
        masked_batch = _summarize_random_carts(
            clear_inputs(batch, config.ignored_inputs), config.seed
        )
        tokenized_chunks = tokenize_batch(masked_batch, progress.create_subrange(0, 0.2))
        groups = group_applications(
            batch, tokenized_chunks, config.fold_count, progress.create_subrange(0.2, 0.23)
        )
        # Use `batch`: a teacher id identifies the applicant even if it is an ignored input.
        applicants = ApplicantIndex.from_chunks(
            batch, tokenized_chunks, progress.create_subrange(0.23, 0.25)
        )
        tokenized_chunks = map_in_threads(
            deduplicate_tokens,
            tokenized_chunks,
            progress.create_subrange(0.25, 0.27),
            "Finding repeated text",
        )
        extractor_context = ExtractorFitContext(
            masked_batch,
            labels,
            tokenized_chunks,
            config,
            vectors,
            progress.create_subrange(0.27, 0.3),
            applicants,
            encoder,
        )
        fold_ids = folds.assign_folds(labels, groups, config.fold_count, config.seed)
        validate_fold_outcomes(labels, fold_ids)
        features, matrix = FeatureSet.fit(extractor_context, progress.create_subrange(0.3, 0.92))
        temporal_split = TemporalSplit.from_batch(
            batch,
            features,
            replace(extractor_context, progress=progress.create_subrange(0.92, 0.95)),
        )
        del tokenized_chunks, extractor_context, masked_batch, applicants
        pa.default_memory_pool().release_unused()

        has_cart_text = (batch.applications["cart"] != "").to_numpy()
        lacks_cart_text = bool(has_cart_text.sum() < MIN_TRAINING_ROWS)
        cart_rows = np.flatnonzero(batch.has_cart if lacks_cart_text else has_cart_text)
        evaluation_rows: dict[StackVariant, IntArray] = {
            StackVariant.WITHOUT_CART: np.arange(len(batch))
        }
        if has_enough_labels(labels[cart_rows]) and has_enough_mixed_folds(
            labels[cart_rows], fold_ids[cart_rows]
        ):
            evaluation_rows[StackVariant.WITH_CART] = cart_rows
        rows_by_fold = {
            fold: np.flatnonzero(fold_ids != fold)
            for fold in range(FULL_FIT_FOLD, config.fold_count)
        }
        is_usable = _mask_usable_columns(features, matrix, config)
        if lacks_cart_text:  # A stack that read cart text would not score the other carts.
            is_usable &= np.array([spec.field != "cart" for spec in features.specs], bool)
        needs_cart = np.array([spec.needs_cart for spec in features.specs], bool)
        if not (is_usable & ~needs_cart).any():
            raise InputError(
                "None of the chosen features, apart from the cart's, differs between applications."
            )
        column_masks = {
            (variant, fold): _sample_columns(
                is_usable & (variant.has_cart | ~needs_cart), fold, config
            )
            for variant in evaluation_rows
            for fold in rows_by_fold
        }
        if interactions.FAMILY_NAME in config.families:
            features, matrix, column_masks = _add_interactions(
                features,
                matrix,
                labels,
                rows_by_fold,
                column_masks,
                progress.create_subrange(0.95, 1),
            )

        constraints = np.array([config.monotone.get(spec.name, 0) for spec in features.specs])
        fit_contexts = {
            (variant, fold): FitContext(
                matrix=matrix,
                labels=labels,
                groups=groups,
                rows=rows_by_fold[fold],
                specs=features.specs,
                kinds=features.kinds,
                column_mask=column_mask,
                monotone_constraints=constraints,
                vectors=vectors,
                parameters={},
                seed=config.seed,
                progress=progress,
                schema=batch.schema,
                encoder=encoder,
            )
            for (variant, fold), column_mask in column_masks.items()
        }
        return cls(
            features,
            fold_ids,
            fit_contexts,
            evaluation_rows,
            has_cart_totals_only=lacks_cart_text and StackVariant.WITH_CART in evaluation_rows,
            temporal_split=temporal_split,
        )

    def predict_rows(self, learners: Sequence[BaseLearner], rows: IntArray) -> FloatArray:
        """Return log-odds of shape (rows, learners), copying one block of the matrix at a time."""
        log_odds = np.empty((len(rows), len(learners)))
        for block in split_into_slices(len(rows)):
            matrix = self.full_context.matrix.take_rows(rows[block])
            for index, learner in enumerate(learners):
                log_odds[block, index] = learner.predict_log_odds(matrix)
        return log_odds

    @property
    def stack_variants(self) -> list[StackVariant]:
        """The variants to train, `WITH_CART` first."""
        return [variant for variant in StackVariant if variant in self.evaluation_rows]

    def compute_ranking_metric(
        self, variant: StackVariant, out_of_fold: FloatArray
    ) -> metrics.Estimate:
        rows = get_for_variant(self.evaluation_rows, variant)
        return metrics.compute_ranking_metric(
            self.full_context.labels[rows], out_of_fold[rows], self.full_context.groups[rows]
        )

    @property
    def full_context(self) -> FitContext:
        """The context of the first variant's fit on all rows."""
        return self.fit_contexts[self.stack_variants[0], FULL_FIT_FOLD]


def _summarize_random_carts(batch: Batch, seed: int) -> Batch:
    """Drop the lines of random carts, so that learners also handle carts that have only totals."""
    keeps_lines = np.random.default_rng(seed).random(len(batch)) >= _SUMMARISED_CART_FRACTION
    return replace(batch, lines=batch.lines[keeps_lines[batch.lines["row"].to_numpy()]])


def _mask_usable_columns(
    features: FeatureSet, matrix: FeatureMatrix, config: TrainingConfig
) -> BoolArray:
    dense = matrix.dense
    missing_counts = np.isnan(dense).sum(axis=0)
    is_varying = np.fmin.reduce(dense, axis=0) < np.fmax.reduce(dense, axis=0)
    is_varying |= (missing_counts > 0) & (missing_counts < len(dense))
    is_varying[: len(POLICY_SPECS)] = False  # Only the penalties read the policy columns.
    is_present = np.ones(len(matrix), np.float32) @ matrix.weights != 0
    is_excluded = [config.reduced_text and spec.needs_raw_text for spec in features.specs]
    return np.where(is_excluded, False, np.append(is_varying, is_present))


def _sample_columns(column_mask: BoolArray, fold: int, config: TrainingConfig) -> BoolArray:
    """Return a random `config.feature_fraction` of `column_mask`, seeded by `fold`."""
    if fold == FULL_FIT_FOLD:
        return column_mask
    order = np.random.default_rng([config.seed, fold]).permutation(np.flatnonzero(column_mask))
    sampled = np.zeros_like(column_mask)
    sampled[order[: max(1, round(len(order) * config.feature_fraction))]] = True
    return sampled


def _add_interactions(
    features: FeatureSet,
    matrix: FeatureMatrix,
    labels: FloatArray,
    rows_by_fold: Mapping[int, IntArray],
    column_masks: dict[tuple[StackVariant, int], BoolArray],
    progress: Progress,
) -> tuple[FeatureSet, FeatureMatrix, dict[tuple[StackVariant, int], BoolArray]]:
    """Append every pair that any fold selected. Each fold's mask enables only its own pairs."""
    is_number = features.kinds == FeatureKind.NUMBER
    candidates = np.flatnonzero(is_number & np.any(list(column_masks.values()), axis=0))
    scaling = PairwiseInteractions.fit_scaling(matrix.dense, candidates)

    def select_pairs(key: tuple[StackVariant, int]) -> IntArray:
        rows = rows_by_fold[key[1]]
        sample_rows = rows[:: 1 + len(rows) // _MAX_INTERACTION_SAMPLE_ROWS]
        columns = np.flatnonzero(is_number & column_masks[key])
        return scaling.select_best_pairs(matrix.dense, labels, sample_rows, columns)

    selections = map_in_threads(select_pairs, list(column_masks), progress, "Combining features")
    pairs_by_fit = dict(zip(column_masks, selections, strict=True))
    fitted_interactions = replace(
        scaling, pairs=np.unique(np.vstack(list(pairs_by_fit.values())), axis=0)
    )
    extended_masks = {
        key: np.insert(
            column_masks[key],
            matrix.dense_column_count,
            (fitted_interactions.pairs[:, None] == pairs).all(axis=2).any(axis=1),
        )
        for key, pairs in pairs_by_fit.items()
    }
    matrix = replace(matrix, dense=fitted_interactions.append_interactions(matrix.dense))
    return replace(features, interactions=fitted_interactions), matrix, extended_masks
