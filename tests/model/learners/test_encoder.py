"""The text encoder learner, on a tiny random encoder and invented text."""

import json
import subprocess
import sys
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit, logit

from tests.support.batches import make_batch, make_chunk
from triage_model.config import DOWNLOAD, PRESETS, TrainingConfig, read_training_config
from triage_model.ensemble.meta_learners import select_cost_effective_meta_learner
from triage_model.errors import ConfigError
from triage_model.explanation.explain import explain_application
from triage_model.features.sequences import PADDING_INDEX
from triage_model.features.subwords import SubwordFeatures
from triage_model.learners.neural.learners import create_session
from triage_model.persistence.archive import save_model
from triage_model.text.pretrained_encoder import WORD_EMBEDDINGS, load_pretrained_encoder
from triage_model.training.input_validation import validate_config
from triage_model.training.train import train_model

torch = pytest.importorskip("torch")

NOUNS = ["paint", "music", "garden", "science", "chair", "story", "number", "team"]
WORDS = [*NOUNS, "books", "tablets", "we", "need", "and", "for", "the"]


def make_labelled_batch(row_count, seed):
    """Return a batch that is approved where the project essay asks for books."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(2, size=row_count)
    essays = [
        f"We need {'books' if label else 'tablets'} for the "
        + " and ".join(rng.choice(NOUNS, rng.integers(1, 5), replace=False))
        + "."
        for label in labels
    ]
    carts = [(row, "chair", 1, rng.lognormal(3, 1)) for row in range(row_count)]
    titles = list(rng.choice(NOUNS, row_count))
    return make_batch(carts, title=titles, project=essays), labels.astype(float)


@pytest.fixture(scope="module")
def encoder_directory(tmp_path_factory):
    from tests.support.encoders import write_tiny_encoder

    return write_tiny_encoder(tmp_path_factory.mktemp("encoder"), WORDS)


@pytest.fixture(scope="module")
def encoder(encoder_directory):
    return load_pretrained_encoder(encoder_directory)


@pytest.fixture(scope="module")
def model(encoder_directory):
    config = TrainingConfig(
        families=("cart",),
        learners=("linear",),
        meta_learners=("linear",),
        fold_count=3,
        encoder=encoder_directory,
        parameters={"encoder": {"learning_rate": 0.01, "epochs": 12}},
    )
    return train_model(*make_labelled_batch(150, 0), config, "", run_diagnostics=False)


def extract_ids(encoder, essay):
    columns = SubwordFeatures(encoder.tokenizer).extract_dense(make_chunk(project=[essay]))
    return [int(values[0]) for _, values in columns if values[0] != PADDING_INDEX]


@pytest.mark.slow
def test_model_ranks_held_out_rows_and_reports_scoring_cost(model):
    batch, labels = make_labelled_batch(40, 1)
    probabilities = model.predict_probability(batch)
    assert probabilities[labels == 1].min() > probabilities[labels == 0].max()
    assert model.report.stacks[0].learners[-1].scoring_seconds is not None
    assert "processor seconds per 1,000 applications" in model.card.description


def test_score_does_not_depend_on_other_rows(model):
    batch, _ = make_labelled_batch(40, 2)
    matrix = model.features.build_matrix(make_chunk(project=list(batch.applications["project"])))
    learner = model.stack_without_cart.learners[-1][0]
    # Each copy has an empty cache.
    together = replace(learner).predict_log_odds(matrix)
    for row in (0, 17, 39):
        assert replace(learner).predict_log_odds(matrix.take_rows(np.array([row]))) == together[row]


@pytest.mark.parametrize("essay", ["We need books.", "", "[SEP] 🙂 " + "x" * 500 + " we" * 500])
def test_contributions_sum_to_score(model, essay):
    explanation = explain_application(model, make_batch(title=["Music"], project=[essay]), 0)
    total = explanation.base_log_odds + sum(reason.log_odds for reason in explanation.reasons)
    assert total == pytest.approx(logit(explanation.probability), abs=1e-6)


@pytest.mark.slow
def test_saved_model_scores_without_training_libraries(model, encoder_directory, tmp_path):
    save_model(model, path := tmp_path / "model.triage")
    with zipfile.ZipFile(path) as archive:
        assert encoder_directory.name not in archive.read("model.json").decode()
        names = archive.namelist()
    # Both stacks share three fold models, which share one embedding table.
    assert sum("member.encoder.graph" in name for name in names) == 3
    assert sum("quantized_matrix.values" in name for name in names) == 1
    # Loading verifies the probes' scores.
    script = (
        "import sys, pathlib\n"
        "sys.modules.update(dict.fromkeys(['torch', 'onnx', 'safetensors', 'huggingface_hub']))\n"
        "from triage_model.persistence.archive import load_model\n"
        "model = load_model(pathlib.Path(sys.argv[1]))\n"
        "assert model.probes and model.is_expensive"
    )
    subprocess.run([sys.executable, "-c", script, path], check=True)


def test_exported_graph_matches_padded_pytorch_batch(encoder):
    from triage_model.learners.neural.bert_export import export_bert
    from triage_model.learners.neural.fine_tuning import BertRegressor

    network = BertRegressor(encoder, 0.5, torch.device("cpu"))
    network.weights["head.weight"].data[0] = torch.linspace(-1, 1, encoder.config.hidden_size)
    weights = {name: tensor.detach().numpy() for name, tensor in network.weights.items()}
    session = create_session(export_bert(encoder.config, weights))
    sequences = [np.arange(3, 3 + length) for length in (1, 7, 30)]
    table = encoder.weights[WORD_EMBEDDINGS]
    actual = [
        session.run(None, {"embeddings": table[ids], "positions": np.arange(len(ids))})[0].mean()
        for ids in sequences
    ]
    assert actual == pytest.approx(network.predict_log_odds(sequences).tolist(), abs=0.01)


@settings(max_examples=10)
@given(st.permutations(NOUNS), st.integers(6, 8), st.sampled_from([" ", ", ", ". ", " - "]))
def test_appended_keyword_list_is_not_encoded(encoder, keywords, keyword_count, separator):
    essay = "We need books for the science team."
    padded = f"{essay} {separator.join(keywords[:keyword_count])}"
    assert extract_ids(encoder, padded) == extract_ids(encoder, essay)
    assert len(extract_ids(encoder, essay)) == 8


def test_special_token_in_answer_is_ordinary_text(encoder):
    assert encoder.separator_id not in extract_ids(encoder, "We need [SEP] books.")


@pytest.mark.parametrize("has_signal", [False, True])
def test_expensive_learner_is_kept_only_for_a_gain(has_signal):
    rng = np.random.default_rng(0)
    first, second = rng.normal(size=(2, 600))
    labels = (rng.random(600) < expit(first + has_signal * second)).astype(float)
    # A copy of the first learner would otherwise get half of the weight.
    log_odds = np.column_stack([first, second if has_signal else first])
    fit = select_cost_effective_meta_learner(
        ["linear"], log_odds, labels, np.arange(600) % 3, np.array([False, True])
    )
    assert (fit(log_odds, labels).weights > 0).tolist() == [True, has_signal]


def test_only_the_encoder_setting_selects_a_source(tmp_path):
    assert not any(config.encoder or "encoder" in config.learners for config in PRESETS.values())
    path = tmp_path / "settings.toml"
    for value, expected in (("download", DOWNLOAD), ("./download", tmp_path / "download")):
        path.write_text(f'encoder = "{value}"')
        assert read_training_config(path).encoder == expected
    with pytest.raises(ConfigError, match="--encoder"):
        validate_config(TrainingConfig(learners=("encoder",)), make_batch(title=["x"]))


def test_failed_download_names_the_alternatives(monkeypatch):
    def raise_connection_error(*_, **__):
        raise ConnectionError

    monkeypatch.setattr("huggingface_hub.snapshot_download", raise_connection_error)
    with pytest.raises(ConfigError, match=r"could not be downloaded.*a directory"):
        load_pretrained_encoder(DOWNLOAD)


@pytest.mark.parametrize("name", ["config.json", "tokenizer.json", "model.safetensors"])
def test_missing_or_damaged_file_is_refused(name, tmp_path):
    from tests.support.encoders import write_tiny_encoder

    path = write_tiny_encoder(tmp_path, WORDS) / name
    path.write_text(json.dumps({"model_type": "gpt2"}))
    with pytest.raises(ConfigError, match="intact BERT encoder"):
        load_pretrained_encoder(tmp_path)
    path.unlink()
    with pytest.raises(ConfigError, match=f"has no {name}"):
        load_pretrained_encoder(tmp_path)
