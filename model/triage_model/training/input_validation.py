"""Validation of labels and settings before training starts."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches

from triage_model.array_types import FloatArray
from triage_model.config import DOWNLOAD, ENCODER_LEARNER, TrainingConfig
from triage_model.data.batch import CATEGORY_COLUMNS, Batch
from triage_model.errors import ConfigError, InputError
from triage_model.evaluation import metrics
from triage_model.features import interactions
from triage_model.features.registry import EXTRACTORS
from triage_model.learners.registry import LEARNERS

MIN_TRAINING_ROWS = 100
MIN_ROWS_PER_CLASS = 10
_MIN_SOFT_LABEL_FRACTION = 0.05
_DEFAULT_MAX_VALUE = 50_000
_MAX_VALUES = {"depth": 30, "most_examples": 1e12}
_MAX_VALUES |= dict.fromkeys(("column_share", "favour_telling", "favour_numbers", "kept_share"), 1)
_MIN_VALUES = {"rounds": 1, "leaves": 2, "depth": 1, "bins": 2}
_MIN_VALUES |= dict.fromkeys(("epochs", "most_examples", "units", "word_dimensions", "memory"), 1)
_MIN_VALUES |= dict.fromkeys(("capsules", "capsule_dimensions", "routing_rounds"), 1)
_POSITIVE_PARAMETERS = ("column_share", "learning_rate", "kept_share")


def has_enough_labels(labels: FloatArray) -> bool:
    """Return whether `labels` meet `MIN_TRAINING_ROWS` and `MIN_ROWS_PER_CLASS`."""
    return (
        len(labels) >= MIN_TRAINING_ROWS
        and metrics.count_minority_class(labels) >= MIN_ROWS_PER_CLASS
    )


def validate_labels(labels: FloatArray, unlabelled_count: int, source: str) -> None:
    """Raise `InputError` if `labels` are too few, or are binary except for a few fractions."""
    if (
        0
        < (soft_label_count := ((labels > 0) & (labels < 1)).sum())
        < _MIN_SOFT_LABEL_FRACTION * len(labels)
    ):
        raise InputError(
            f"{source} has labels of 0 and 1, except {soft_label_count:,} that lie between: "
            "make those 0, 1 or empty."
        )
    if not has_enough_labels(labels):
        skipped = f" ({unlabelled_count:,} more have no label)" if unlabelled_count else ""
        raise InputError(
            f"{source} has {metrics.describe_label_counts(labels)}{skipped}, and training needs "
            f"at least {MIN_TRAINING_ROWS} in all and {MIN_ROWS_PER_CLASS} of each outcome."
        )


def validate_config(config: TrainingConfig, batch: Batch) -> None:
    """Raise `ConfigError` for an unknown name, an out-of-range parameter or a missing library."""
    ignorable = [*CATEGORY_COLUMNS, "previous_projects", "submitted", *batch.extra_columns]
    validate_names("input to ignore", config.ignored_inputs, ignorable)
    validate_names("feature family", config.families, [*EXTRACTORS, interactions.FAMILY_NAME])
    validate_names("member", [*config.learners, *config.parameters], LEARNERS)
    if len(set(config.learners)) < len(config.learners):
        raise ConfigError(f"members must not list a name twice; got {', '.join(config.learners)}.")
    for learner_name, parameters in config.parameters.items():
        validate_names(
            f"parameter of {learner_name}", parameters, LEARNERS[learner_name].default_parameters
        )
        for name, value in parameters.items():
            low, high = _MIN_VALUES.get(name, 0), _MAX_VALUES.get(name, _DEFAULT_MAX_VALUE)
            must_be_positive = name in _POSITIVE_PARAMETERS
            if not low <= value <= high or (must_be_positive and not value):
                lower_bound = "greater than 0" if must_be_positive else f"at least {low}"
                raise ConfigError(
                    f"parameters.{learner_name}.{name} must be {lower_bound} and at most {high:g}; "
                    f"got {value:g}."
                )
    if not config.encoder and (ENCODER_LEARNER in config.learners or "subwords" in config.families):
        raise ConfigError(
            f"The member “{ENCODER_LEARNER}” and the family “subwords” need the setting encoder or "
            f'the option --encoder: give a directory, or "{DOWNLOAD}".'
        )
    for learner_name in config.learners:
        LEARNERS[learner_name].check_installed()


def validate_names(kind: str, names: Iterable[str], valid_names: Collection[str]) -> None:
    """Raise `ConfigError`, with suggestions, if any of `names` is not in `valid_names`."""
    for name in names:
        if name not in valid_names:
            choices = (
                valid_names
                if len(valid_names) < 20
                else get_close_matches(name, valid_names, cutoff=0)
            )
            raise ConfigError(
                f"“{name}” in the settings is not a valid {kind}: try {', '.join(choices)}."
            )
