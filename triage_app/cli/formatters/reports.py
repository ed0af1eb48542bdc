"""Training reports and evaluations, as text and as JSON."""

import json

from triage_app.cli.formatters.console import format_numeric_table
from triage_app.core.formatting import to_single_line
from triage_model.data.schema import FormSchema
from triage_model.ensemble.model import Model
from triage_model.evaluation.comparison import ModelComparison
from triage_model.evaluation.evaluate import Evaluation
from triage_model.evaluation.metrics import CalibrationPoint
from triage_model.evaluation.report import StackReport, TrainingReport, describe_variant
from triage_model.training.leakage import ScreenedInput

_SIMULATED_DATA_WARNING = "These applications are simulated, so the figures below are not accuracy."
_MAX_IMPORTANCE_GROUPS = 10


def format_training_report(model: Model) -> str:
    """Return the training report of `model` as plain text."""
    report = model.report
    parts = [
        f"Training report of “{model.card.name}”:"
        f" {_format_row_counts(report.row_count, report.unlabelled_count)},"
        f" {report.approval_rate:.1%} approved.",
        *([_SIMULATED_DATA_WARNING] if report.is_simulated else []),
        *(_format_stack_report(stack, report, model.schema) for stack in report.stacks),
        _format_temporal_validation(report),
        *(["\n".join(report.behavior.text_lines)] if report.behavior else []),
        *(f"Warning: {warning}" for warning in report.warnings),
    ]
    return "\n\n".join(parts)


def format_training_json(model: Model) -> str:
    return json.dumps({"training": model.report.model_dump(mode="json")}, indent=2)


def format_input_list(inputs: list[ScreenedInput], excluded_keys: frozenset[str]) -> str:
    """Return the inputs that a model will learn from, and a warning for each suspect one."""
    labels = (item.input.label for item in inputs if item.input.key not in excluded_keys)
    lines = [f"It will learn from: {'; '.join(map(to_single_line, labels))}."]
    for screened in inputs:
        if screened.warning:
            is_excluded = screened.input.key in excluded_keys
            hint = " It is left out, unless you name it with --use-input." if is_excluded else ""
            lines.append(f"Warning: {screened.warning}{hint}")
    return "\n".join(lines)


def format_retraining_text(model: Model, comparison: ModelComparison) -> str:
    behavior_lines = model.report.behavior.text_lines if model.report.behavior else []
    warnings = (f"Warning: {warning}" for warning in model.report.warnings)
    return "\n".join([*warnings, *comparison.summary_lines, *behavior_lines])


def format_retraining_json(model: Model, comparison: ModelComparison) -> str:
    estimates = {
        "new_auc": comparison.candidate_auc,
        "active_auc": comparison.active_auc,
        "auc_difference": comparison.auc_difference,
    }
    document = {
        "outcome": comparison.outcome,
        **{key: value and value.model_dump(mode="json") for key, value in estimates.items()},
        "training": model.report.model_dump(mode="json"),
    }
    return json.dumps(document, indent=2)


def format_evaluation_text(evaluation: Evaluation, model: Model) -> str:
    """Return `evaluation` as plain text."""
    lines = [
        *([_SIMULATED_DATA_WARNING] if evaluation.is_simulated else []),
        f"{evaluation.metric_name} {evaluation.ranking_metric} on"
        f" {_format_row_counts(evaluation.row_count, evaluation.unlabelled_count)},"
        " with its 95% interval.",
    ]
    if evaluation.training_overlap_count:
        lines.append(
            f"The model was trained on {evaluation.training_overlap_count:,} of them,"
            " so those count with their out-of-fold scores."
        )
    lines.append(
        f"Approval rate: {evaluation.predicted_rate:.1%} predicted,"
        f" {evaluation.observed_rate:.1%} observed."
        f" Brier score: {evaluation.brier_score:.4f}."
    )
    return "\n".join(
        [
            *lines,
            _format_calibration_table(evaluation.calibration),
            "",
            format_training_report(model),
        ]
    )


def format_evaluation_json(evaluation: Evaluation, model: Model) -> str:
    """Return `evaluation` as JSON. The keys are part of the public interface."""
    name, ranking = evaluation.metric_name.lower(), evaluation.ranking_metric
    document = {"auc": None, name: ranking.value, f"{name}_interval": ranking.interval}
    document |= evaluation.model_dump(mode="json")
    del document["measure"], document["ranking"]
    return json.dumps(document | {"training": model.report.model_dump(mode="json")}, indent=2)


def _format_row_counts(row_count: int, unlabelled_count: int) -> str:
    suffix = f" ({unlabelled_count:,} with no label skipped)" if unlabelled_count else ""
    return f"{row_count:,} applications{suffix}"


def _format_stack_report(stack: StackReport, report: TrainingReport, schema: FormSchema) -> str:
    numbers = [str(number) for number in range(1, len(stack.learners) + 1)]
    learner_rows = [
        [
            "",
            f"{report.metric_name} (95% interval)",
            "Weight",
            *(f"r with {number}" for number in numbers),
        ],
        *(
            [
                f"{number} {learner.title}",
                str(learner.ranking_metric),
                f"{learner.weight:.2f}" if learner.weight else "dropped",
                *(f"{correlation:.2f}" for correlation in learner.correlations),
            ]
            for number, learner in zip(numbers, stack.learners, strict=True)
        ),
        [f"Stack: {stack.meta_learner}", str(stack.ranking_metric), "", *[""] * len(numbers)],
    ]
    importance_rows = [
        [group, f"{importance:.3f}"] for group, importance in stack.importance.items()
    ]
    return "\n".join(
        [
            f"{describe_variant(stack.has_cart, schema).capitalize()}, out of fold",
            format_numeric_table(learner_rows),
            *filter(None, (learner.scoring_cost_text for learner in stack.learners)),
            "",
            _format_calibration_table(stack.calibration),
            "",
            format_numeric_table(
                [["Importance", "Mean size in log-odds"], *importance_rows[:_MAX_IMPORTANCE_GROUPS]]
            ),
        ]
    )


def _format_calibration_table(calibration_bins: list[CalibrationPoint]) -> str:
    return format_numeric_table(
        [
            [
                "Predicted, by tenths",
                *(f"{point.predicted_rate:.0%}" for point in calibration_bins),
            ],
            ["Observed", *(f"{point.observed_rate:.0%}" for point in calibration_bins)],
        ]
    )


def _format_temporal_validation(report: TrainingReport) -> str:
    if not (validation := report.temporal_validation):
        return "Check by time: none, as it needs enough dated applications and no ancestor."
    return (
        f"Check by time: trained on the earlier ones alone,"
        f" {report.metric_name} {validation.ranking_metric} on the"
        f" {validation.row_count:,} applications since {validation.cutoff:%Y-%m-%d}"
        f" ({validation.predicted_rate:.1%} predicted, {validation.observed_rate:.1%} approved)."
    )
