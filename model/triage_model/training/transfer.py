"""Transfer learning: blending an earlier model into a new one that has few labels."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from triage_model.array_types import FloatArray, IntArray
from triage_model.data.batch import Batch
from triage_model.data.feature_matrix import FeatureMatrix
from triage_model.ensemble import meta_learners
from triage_model.ensemble.meta_learners import MetaLearner
from triage_model.ensemble.model import Model, OutOfFoldPredictions, ParentModel, Predictor
from triage_model.progress import Progress
from triage_model.training.blending import fit_parent_blend
from triage_model.training.cross_validation import (
    CrossValidationResult,
    ValidationsByVariant,
    has_significant_skill,
)
from triage_model.training.training_data import StackVariant, TrainingData, get_for_variant

# On fewer rows, the learners' mean ranks better than a fitted meta-learner.
_MIN_META_LEARNER_ROWS = 1000
# A parent doubles the scoring time, so it must add training rows and have enough weight.
_MIN_DISJOINT_FRACTION = 0.1
_MIN_PARENT_WEIGHT = 0.05
# At or above this parent weight, the blend is assumed to inherit the parent's skill.
_TRUSTED_PARENT_WEIGHT = 0.5


@dataclass(frozen=True)
class ParentCandidate:
    """An earlier model that may become the parent of a new one.

    `log_odds` has the shape (2, new rows): without carts, then with. They are out of fold for rows
    that it was trained on. `disjoint_row_count` is the number of its other training rows.
    """

    name: str
    predictor: Predictor
    out_of_fold: OutOfFoldPredictions
    log_odds: FloatArray
    disjoint_row_count: int

    @classmethod
    def from_model(
        cls, parent: Model, batch: Batch, progress: Progress
    ) -> "ParentCandidate | None":
        """Score `batch` with `parent`.

        Return None if it has no skill or too few other training rows.
        """
        name, predictor, out_of_fold = _select_generation(parent, batch)
        hashes = predictor.hash_applications(batch)
        disjoint_fraction = _compute_disjoint_fraction(out_of_fold, hashes)
        if disjoint_fraction < _MIN_DISJOINT_FRACTION or not any(
            stack.has_skill for stack in parent.report.stacks
        ):
            return None

        log_odds = out_of_fold.get_by_hashes(hashes)
        log_odds[1] = np.where(predictor.should_use_cart(batch), log_odds[1], log_odds[0])
        if len(unseen_rows := np.flatnonzero(np.isnan(log_odds[0]))):
            stage = f"Scoring with “{name}”"
            log_odds[:, unseen_rows] = predictor.map_chunks(
                batch.take_rows(unseen_rows), _predict_both_variants, progress, stage
            ).T
        return cls(
            name,
            predictor,
            out_of_fold,
            log_odds,
            round(disjoint_fraction * len(out_of_fold.application_hashes)),
        )

    def drop_cart_text_stack(self) -> "ParentCandidate":
        """Remove a cart stack that needs cart text, which would stop the new model from using
        totals.
        """
        if not self.predictor.needs_cart_text:
            return self
        out_of_fold = self.out_of_fold
        return replace(
            self,
            predictor=replace(self.predictor, stack_with_cart=None),
            out_of_fold=replace(out_of_fold, log_odds_with_cart=out_of_fold.log_odds_without_cart),
            log_odds=self.log_odds[[0, 0]],
        )

    def blend_with_stacks(
        self,
        training_data: TrainingData,
        validations: ValidationsByVariant,
        child_out_of_fold: OutOfFoldPredictions,
    ) -> tuple[ParentModel, ValidationsByVariant] | None:
        """Return the parent, and each variant's validation with the parent as its last learner.

        Return None if the parent does not improve the new stacks.
        """
        blends, blended_validations = {}, {}
        for variant in StackVariant:
            validation = get_for_variant(validations, variant)
            blends[variant], blended_validations[variant] = self._blend_with_stack(
                training_data, validation, variant
            )
        has_weak_stack = any(_is_weak(validation) for validation in validations.values())
        if not has_weak_stack and all(
            blend.weights[1] < _MIN_PARENT_WEIGHT for blend in blends.values()
        ):
            return None
        parent = ParentModel(
            self.name,
            self.predictor,
            self.out_of_fold,
            child_out_of_fold,
            blends[StackVariant.WITHOUT_CART],
            blends[StackVariant.WITH_CART],
        )
        # If few new rows have carts, only the parent may have a cart stack.
        has_cart_stack = StackVariant.WITH_CART in validations or not np.array_equal(*self.log_odds)
        return parent, blended_validations if has_cart_stack else {
            StackVariant.WITHOUT_CART: blended_validations[StackVariant.WITHOUT_CART]
        }

    def _blend_with_stack(
        self, training_data: TrainingData, validation: CrossValidationResult, variant: StackVariant
    ) -> tuple[MetaLearner, CrossValidationResult]:
        labels, parent_log_odds = (
            training_data.full_context.labels,
            self.log_odds[int(variant.has_cart)],
        )
        blend_inputs = np.column_stack([validation.stack_log_odds, parent_log_odds])
        fit = partial(fit_parent_blend, parent_row_count=self.disjoint_row_count)
        blend = fit(blend_inputs, labels)
        blended_log_odds = meta_learners.predict_out_of_fold(
            fit, blend_inputs, labels, training_data.folds
        )
        has_skill = blend.weights[1] >= _TRUSTED_PARENT_WEIGHT or has_significant_skill(
            training_data, variant, blended_log_odds
        )
        if not has_skill:
            blend = blend.shrink_to_base_rate(blend_inputs, float(labels.mean()))
        child_weight, parent_weight = blend.weights
        flattened = MetaLearner(
            f"{validation.meta_learner.title}, blended with the ancestor",
            blend.intercept + child_weight * validation.meta_learner.intercept,
            np.append(child_weight * validation.meta_learner.weights, parent_weight),
        )
        learner_log_odds = np.column_stack([validation.learner_log_odds, parent_log_odds])
        return blend, replace(
            validation,
            learner_log_odds=learner_log_odds,
            stack_log_odds=blended_log_odds,
            meta_learner=flattened,
            has_skill=bool(has_skill),
        )


def replace_weak_meta_learner(validation: CrossValidationResult) -> CrossValidationResult:
    """Replace a weak stack's meta-learner with its learners' unshrunk mean, before blending."""
    if not _is_weak(validation):
        return validation
    # An expensive learner that cross-validation dropped stays dropped.
    is_inexpensive = [not models[0].is_expensive for models in validation.fold_models]
    is_included = (validation.meta_learner.weights > 0) | is_inexpensive
    mean = MetaLearner("mean of the members", 0, is_included / max(1, is_included.sum()))
    return replace(validation, meta_learner=mean, stack_log_odds=mean(validation.learner_log_odds))


def _predict_both_variants(
    predictor: Predictor, has_cart: bool, matrices: list[FeatureMatrix]
) -> FloatArray:
    return np.column_stack(
        [predictor.predict_log_odds(uses_cart, matrices) for uses_cart in (False, has_cart)]
    )


def _is_weak(validation: CrossValidationResult) -> bool:
    return not validation.has_skill or len(validation.learner_log_odds) < _MIN_META_LEARNER_ROWS


def _select_generation(parent: Model, batch: Batch) -> tuple[str, Predictor, OutOfFoldPredictions]:
    """Choose `parent` or its own parent, by blend weight times the fraction of disjoint rows."""
    predictor = Predictor(parent.features, parent.stack_without_cart, parent.stack_with_cart)
    if not (grandparent := parent.parent):
        return parent.card.name, predictor, parent.unpenalized_out_of_fold or parent.out_of_fold
    generations = [
        (parent.card.name, predictor, grandparent.child_out_of_fold),
        (grandparent.name, grandparent.predictor, grandparent.out_of_fold),
    ]
    utilities = grandparent.blend_with_cart.weights * [
        _compute_disjoint_fraction(out_of_fold, generation.hash_applications(batch))
        for _, generation, out_of_fold in generations
    ]
    return generations[int(np.argmax(utilities))]


def _compute_disjoint_fraction(
    out_of_fold: OutOfFoldPredictions, application_hashes: IntArray
) -> float:
    return 1 - float(np.isin(out_of_fold.application_hashes, application_hashes).mean())
