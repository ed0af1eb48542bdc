"""The stored model card and training report."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field

from triage_model.data.schema import FormSchema
from triage_model.evaluation.behavior_report import BehaviorReport
from triage_model.evaluation.metrics import CalibrationPoint, Estimate
from triage_model.evaluation.threshold_metrics import Assessment
from triage_model.serialization import AliasedModel


def describe_variant(has_cart: bool, schema: FormSchema) -> str:
    """Name the applications that a stack scores. Without carts, the cart stack reads the amount."""
    return f"{'with' if has_cart else 'without'} {'carts' if schema.has_carts else 'amounts'}"


class ModelCard(AliasedModel, frozen=True):
    """A model's name, and a description of its training data."""

    name: str
    description: str
    training_source: Annotated[str, Field(alias="trained_on")]
    trained_at: datetime
    row_count: Annotated[int, Field(alias="rows")]


class LearnerReport(AliasedModel, frozen=True):
    """One base learner's out-of-fold metric, weight and correlations with the others.

    `scoring_seconds` is an expensive learner's processor time per 1,000 applications.
    """

    title: str
    ranking_metric: Annotated[Estimate, Field(alias="ranking")]
    weight: float
    correlations: list[float]
    scoring_seconds: float | None = None

    @property
    def scoring_cost_text(self) -> str | None:
        if self.scoring_seconds is None:
            return None
        cost = f"about {self.scoring_seconds:,.0f} processor seconds per 1,000 applications"
        if self.weight:
            return f"The {self.title.lower()} adds {cost} to scoring."
        return f"The {self.title.lower()} gave no clear gain and was dropped; it would add {cost}."


class StackReport(AliasedModel, frozen=True):
    """Out-of-fold metrics of a stack. `importance` is each group's mean absolute SHAP value."""

    has_cart: Annotated[bool, Field(alias="with_cart")]
    meta_learner: Annotated[str, Field(alias="combiner")]
    ranking_metric: Annotated[Estimate, Field(alias="ranking")]
    has_skill: bool
    learners: Annotated[list[LearnerReport], Field(alias="members")]
    calibration: list[CalibrationPoint]
    importance: dict[str, float]


class TemporalValidation(AliasedModel, frozen=True):
    """Metrics on the rows from `cutoff` onwards, of a model fitted only on earlier rows."""

    cutoff: Annotated[datetime, Field(alias="since")]
    row_count: Annotated[int, Field(alias="rows")]
    ranking_metric: Annotated[Estimate, Field(alias="ranking")]
    predicted_rate: Annotated[float, Field(alias="predicted")]
    observed_rate: Annotated[float, Field(alias="observed")]


class TrainingReport(AliasedModel, frozen=True):
    """The metrics and warnings of a training run, stored in the model file."""

    metric_name: Annotated[Literal["AUC", "Spearman"], Field(alias="measure")]
    is_simulated: Annotated[bool, Field(alias="simulated")]
    row_count: Annotated[int, Field(alias="rows")]
    unlabelled_count: Annotated[int, Field(alias="unlabelled")]
    approval_rate: float
    stacks: list[StackReport]
    temporal_validation: Annotated[TemporalValidation | None, Field(alias="time_check")]
    warnings: list[str]
    assessment: Assessment | None = None
    behavior: BehaviorReport | None = None
