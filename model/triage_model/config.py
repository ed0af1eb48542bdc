"""Training configuration: three presets, and TOML files that override them."""

import tomllib
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Final, Literal

from pydantic import Field, ValidationError

from triage_model.errors import ConfigError
from triage_model.serialization import AliasedModel

Hyperparameters = dict[str, float]
MetaLearnerName = Literal["linear", "boosted", "power"]
# A directory, or `DOWNLOAD` for `ENCODER_REPOSITORY` on the Hugging Face Hub.
EncoderSource = Literal["download"] | Path

DOWNLOAD: Final = "download"
ENCODER_REPOSITORY = "sentence-transformers/all-MiniLM-L6-v2"
ENCODER_LEARNER = "encoder"

_DEFAULT_FAMILIES = (
    "cart",
    "numbers",
    "coverage",
    "items",
    "shape",
    "time",
    "shares",
    "history",
    "vectors",
    "categories",
    "key_counts",
    "words",
    "fragments",
    "combinations",
)


class Preset(StrEnum):
    """A named set of training defaults."""

    QUICK = "quick"
    STANDARD = "standard"
    FULL = "full"


class TrainingConfig(AliasedModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """Training settings, described in docs/command-line.md.

    The defaults are the `standard` preset.
    """

    preset: Preset = Preset.STANDARD
    families: tuple[str, ...] = Field(default=_DEFAULT_FAMILIES, min_length=1)
    learners: Annotated[tuple[str, ...], Field(alias="members")] = Field(
        default=("lightgbm", "xgboost", "linear"), min_length=1
    )
    meta_learners: Annotated[tuple[MetaLearnerName, ...], Field(alias="combiners")] = (
        "linear",
        "boosted",
        "power",
    )
    fold_count: Annotated[int, Field(alias="folds")] = Field(default=5, ge=3, le=20)
    seed: int = Field(default=0, ge=0, lt=2**31)
    refit: bool = True
    feature_fraction: Annotated[float, Field(alias="feature_share")] = Field(
        default=1, ge=0.1, le=1
    )
    search_trials: int = Field(default=0, ge=0, le=100)
    word_vectors: Path | None = Field(default=None, exclude=True)
    word_weights: Path | None = Field(default=None, exclude=True)
    encoder: EncoderSource | None = Field(default=None, exclude=True)
    reduced_text: bool = False
    ignored_inputs: tuple[str, ...] = ()
    monotone: dict[str, Literal[-1, 1]] = Field(default_factory=dict)
    parameters: dict[str, Hyperparameters] = Field(default_factory=dict)


PRESETS = {
    Preset.QUICK: TrainingConfig(
        preset=Preset.QUICK, learners=("lightgbm", "linear"), meta_learners=("linear",)
    ),
    Preset.STANDARD: TrainingConfig(),
    Preset.FULL: TrainingConfig(
        preset=Preset.FULL,
        families=(*_DEFAULT_FAMILIES, "spelling", "sentiment", "sequences"),
        learners=("lightgbm", "xgboost", "linear", "forest", "mlp", "lstm", "capsule"),
        search_trials=4,
    ),
}


def parse_encoder_source(text: str, base_directory: Path = Path()) -> EncoderSource:
    """Return `DOWNLOAD`, or the directory `text`, which may be relative to `base_directory`."""
    return DOWNLOAD if text == DOWNLOAD else base_directory / Path(text).expanduser()


def read_training_config(path: Path, preset: Preset | None = None) -> TrainingConfig:
    """Read the TOML file at `path` and apply its settings to a preset.

    The preset is `preset` if given, else the file's, else `standard`.
    """
    try:
        document = tomllib.loads(path.read_text("utf-8-sig"))
        if preset:
            document["preset"] = preset
        if isinstance(encoder := document.get("encoder"), str):
            document["encoder"] = parse_encoder_source(encoder, path.parent)
        for key in ("word_vectors", "word_weights"):
            if isinstance(relative_path := document.get(key), str):
                document[key] = path.parent / Path(relative_path).expanduser()
        file_config = TrainingConfig.model_validate(document, by_name=False)
    except OSError as error:
        raise ConfigError(f"{path} could not be read: {error.strerror}.") from error
    except ValidationError as error:
        first_error = error.errors()[0]
        cause = (
            "there is no such setting"
            if first_error["type"] == "extra_forbidden"
            else first_error["msg"]
        )
        location = ".".join(map(str, first_error["loc"]))
        raise ConfigError(f"{path.name}, at {location}: {cause[0].lower()}{cause[1:]}.") from error
    except ValueError as error:
        raise ConfigError(f"{path.name} is not a TOML file in UTF-8: {error}.") from error
    overrides = {name: getattr(file_config, name) for name in file_config.model_fields_set}
    return PRESETS[file_config.preset].model_copy(update=overrides)
