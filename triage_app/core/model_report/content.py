"""The content of the model report, as plain text and charts."""

from dataclasses import dataclass

import numpy as np

from triage_app.core.model_report import charts, fairness_charts
from triage_app.core.model_report.observed_accuracy import ObservedAccuracy
from triage_app.core.model_report.rendering import ReportChart
from triage_model.array_types import FloatArray
from triage_model.data.batch import Batch
from triage_model.ensemble.model import Model
from triage_model.errors import TriageError
from triage_model.evaluation.drift import detect_drift
from triage_model.evaluation.evaluate import (
    group_by_teacher,
    predict_out_of_sample,
    select_labelled_rows,
)
from triage_model.evaluation.fairness import MIN_GROUP_ROWS
from triage_model.evaluation.report import TrainingReport
from triage_model.evaluation.threshold_metrics import Assessment, assess_predictions
from triage_model.features.groups import ABSENT
from triage_model.progress import NULL_PROGRESS, Progress

_IMPORTANCE_SAMPLE_ROWS = 200
_PROBABILISTIC_LABELS_WARNING = (
    "The labels are probabilities, not decisions. The figures show how closely the model follows"
    " those probabilities; they are not accuracy."
)
_SIMULATED_DATA_WARNING = "These applications are simulated, so the figures are not accuracy."
_SMALL_SAMPLE_WARNING = (
    f"Fewer than {MIN_GROUP_ROWS} applications had the rarer outcome, so every figure is rough."
)


@dataclass(frozen=True)
class ReportSection:
    """A titled group of paragraphs and charts."""

    title: str
    paragraphs: list[str]
    charts: list[ReportChart]


@dataclass(frozen=True)
class ModelReport:
    """A report whose strings are all plain text. `warnings` are displayed first.

    The first section contains only the fast-track chart, which plots
    `assessment.threshold_results`.
    """

    title: str
    warnings: list[str]
    headline: str
    data_description: str
    observed_accuracy: ObservedAccuracy | None
    sections: list[ReportSection]
    assessment: Assessment

    @property
    def summary(self) -> list[str]:
        """The opening paragraphs of the report."""
        observed = [self.observed_accuracy.summary] if self.observed_accuracy else []
        return [self.headline, self.data_description, *observed]

    def build_fast_track_chart(self, percent: int) -> ReportChart:
        """Return the chart for `percent`, from 1 to 100. Its caption needs no rendering."""
        return charts.build_fast_track_chart(self.assessment, percent)


def build_model_report(
    model: Model,
    labelled_data: tuple[Batch, FloatArray, str] | None = None,
    observed_accuracy: ObservedAccuracy | None = None,
    progress: Progress = NULL_PROGRESS,
) -> ModelReport:
    """Report on `labelled_data` (batch, labels, source name), or else on the training rows."""
    if labelled_data:
        return _build_report_from_labels(model, *labelled_data, observed_accuracy, progress)
    if not (assessment := model.report.assessment):
        raise TriageError(
            f"“{model.card.name}” holds no figures for a report: give a labelled file."
        )
    data_description = (
        f"The figures are from the {assessment.row_count:,} applications that the model learned "
        "from, each"
        " scored by a version of it that had not seen that one."
    )
    if validation := model.report.temporal_validation:
        data_description += (
            " As a check, a version that knew only the earlier ones reached "
            f"{model.report.metric_name}"
            f" {validation.ranking_metric} on the latest {validation.row_count:,}."
        )
    warnings = [_SIMULATED_DATA_WARNING] if model.report.is_simulated else []
    return _assemble_report(
        model,
        assessment,
        data_description,
        warnings,
        model.report.stacks[0].importance,
        observed_accuracy,
    )


def _build_report_from_labels(
    model: Model,
    batch: Batch,
    labels: FloatArray,
    source_name: str,
    observed_accuracy: ObservedAccuracy | None,
    progress: Progress,
) -> ModelReport:
    batch, labels = select_labelled_rows(batch, labels, source_name)
    probabilities = predict_out_of_sample(model, batch, progress.create_subrange(0, 0.8))
    assessment = assess_predictions(batch, labels, probabilities, group_by_teacher(batch))
    sample = batch.take_rows(
        np.random.default_rng(0).permutation(len(batch))[:_IMPORTANCE_SAMPLE_ROWS]
    )
    mean_magnitudes = np.abs(
        model.compute_group_contributions(sample, progress.create_subrange(0.8, 1))
    ).mean(axis=0)
    importance = {
        name: importance_value
        for name, importance_value in zip(
            model.feature_groups[0], mean_magnitudes.tolist(), strict=True
        )
        if importance_value > 1e-9 and name != ABSENT
    }
    data_description = (
        f"The figures are from the {assessment.row_count:,} labelled applications in {source_name}."
    )
    if overlap_count := int(model.has_trained_on(batch).sum()):
        data_description += (
            f" It learned from {overlap_count:,} of them, which count with held-out scores."
        )
    warnings = [_SIMULATED_DATA_WARNING] if batch.is_simulated else []
    warnings += filter(None, [detect_drift(model, batch)])
    return _assemble_report(
        model, assessment, data_description, warnings, importance, observed_accuracy
    )


def _assemble_report(
    model: Model,
    assessment: Assessment,
    data_description: str,
    warnings: list[str],
    importance: dict[str, float],
    observed_accuracy: ObservedAccuracy | None,
) -> ModelReport:
    card = model.card
    training_report = model.report
    learner_charts = [
        charts.build_learner_chart(stack, training_report, model.schema)
        for stack in training_report.stacks
    ]
    importance_charts = [charts.build_importance_chart(importance)] if importance else []
    breakdown_charts = [
        fairness_charts.build_fairness_chart(breakdown, assessment)
        for breakdown in assessment.fairness
    ]
    description_paragraphs = [
        paragraph
        for paragraph in card.description.split("\n\n")
        if paragraph not in training_report.warnings
    ]
    sections = [
        ReportSection("Planning", [], [charts.build_fast_track_chart(assessment)]),
        ReportSection(
            "Scores against outcomes",
            [],
            [charts.build_roc_chart(assessment), charts.build_calibration_chart(assessment)],
        ),
        ReportSection(
            "Inside the model",
            _describe_training_limitations(training_report),
            [*importance_charts, *learner_charts],
        ),
        *(
            [ReportSection("Behaviour", behavior.text_lines, [])]
            if (behavior := training_report.behavior)
            else []
        ),
        ReportSection(
            "Fairness",
            [
                *fairness_charts.LIMITATION_PARAGRAPHS,
                fairness_charts.LEGEND_TEXT
                if breakdown_charts
                else fairness_charts.NO_GROUPS_MESSAGE,
            ],
            breakdown_charts,
        ),
        ReportSection(
            "About the model",
            [f"Trained on {card.trained_at:%Y-%m-%d}.", *description_paragraphs],
            [],
        ),
    ]
    minority_count = min(
        assessment.sent_back_counts[-1], assessment.row_count - assessment.sent_back_counts[-1]
    )
    warnings = [*warnings, _SMALL_SAMPLE_WARNING] if minority_count < MIN_GROUP_ROWS else warnings
    return ModelReport(
        f"Model report: {card.name}",
        [
            *([] if assessment.has_decisions else [_PROBABILISTIC_LABELS_WARNING]),
            *warnings,
            *training_report.warnings,
        ],
        _format_headline(assessment),
        data_description,
        observed_accuracy,
        sections,
        assessment,
    )


def _describe_training_limitations(training_report: TrainingReport) -> list[str]:
    if not training_report.is_simulated and training_report.metric_name == "AUC":
        return []
    source = (
        "simulated applications" if training_report.is_simulated else "probabilities, not decisions"
    )
    return [f"The model learned from {source}, so its members' figures are not accuracy."]


def _format_headline(assessment: Assessment) -> str:
    if assessment.has_decisions:
        sentence = (
            f"The model's AUC is {assessment.ranking_metric}, "
            "where 0.5 is guessing and 1 is a perfect ranking."
        )
    else:
        sentence = (
            f"The model's order agrees with the labels' at a Spearman correlation of"
            f" {assessment.ranking_metric}, where 0 is no agreement and 1 is the same order."
        )
    return f"{sentence} Ranges in brackets are 95% intervals."
