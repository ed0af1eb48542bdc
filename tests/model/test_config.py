import pytest

from tests.support.batches import make_batch
from triage_model.config import PRESETS, Preset, read_training_config
from triage_model.errors import TriageError
from triage_model.training.input_validation import validate_config


def write_config(tmp_path, text):
    path = tmp_path / "own.toml"
    path.write_text(text, "utf-8-sig")
    return path


def test_config_file_overrides_preset_and_resolves_vector_path(tmp_path):
    path = write_config(tmp_path, 'preset = "quick"\nseed = 7\nword_vectors = "own.vec"')
    config = read_training_config(path)
    assert (config.learners, config.seed) == (PRESETS[Preset.QUICK].learners, 7)
    assert config.word_vectors == tmp_path / "own.vec"
    assert read_training_config(path, Preset.FULL).learners == PRESETS[Preset.FULL].learners


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("seed = ", "not a TOML file"),
        ("sead = 1", "at sead: there is no such setting"),
        ("folds = 1", "at folds: input should be greater"),
        (
            'members = ["lightbgm"]',
            "“lightbgm” in the settings is not a valid member: try lightgbm",
        ),
        ('families = ["colour"]', "“colour” in the settings is not a valid feature family"),
        ("[parameters.linear]\ndepth = 2", "“depth” .* not a valid parameter of linear"),
        ("[parameters.xgboost]\ncolumn_share = 2", "column_share must be .* at most 1; got 2"),
        ('ignored_inputs = ["school_state"]', "“school_state”.*state"),
    ],
)
def test_invalid_config_names_cause(tmp_path, text, cause):
    with pytest.raises(TriageError, match=cause):
        validate_config(read_training_config(write_config(tmp_path, text)), make_batch(title=["x"]))
