import json
import tracemalloc
import zipfile
from dataclasses import replace
from hashlib import sha256
from io import BytesIO

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from triage_model.errors import TriageError
from triage_model.learners.xgboost import XgBoostLearner
from triage_model.persistence import archive as bundle
from triage_model.persistence import bounded_zip
from triage_model.persistence.archive import load_model, save_model
from triage_model.persistence.migrations import upgrade_state
from triage_model.text import vocabulary


@pytest.fixture(scope="module")
def model_path(trained_model, tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "own.triage"
    save_model(trained_model, path)
    return path


def read_entries(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def write_zip(path, entries):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in entries.items():
            archive.writestr(name, content)
    return path


@pytest.mark.slow
def test_round_trip_preserves_scores_and_report(trained_model, model_path, labelled_history):
    loaded = load_model(model_path)
    assert (
        loaded.predict_probability(labelled_history[0]).tolist()
        == trained_model.predict_probability(labelled_history[0]).tolist()
    )
    assert (loaded.card, loaded.report) == (trained_model.card, trained_model.report)


def test_file_has_no_pickle_teacher_id_or_sentence(model_path, labelled_history):
    entries, table = read_entries(model_path), labelled_history[0].applications
    assert {name.rsplit(".", 1)[1] for name in entries} == {"json", "npy", "bin"}
    assert not any(content.startswith(b"\x80") for content in entries.values())
    all_content = b"".join(entries.values())
    for text in [*table["teacher"][:20], *table["project"][:20].str[:40]]:
        assert text.encode() not in all_content


@given(fraction=st.floats(0.01, 0.95), truncate=st.booleans())
def test_corrupt_or_truncated_file_is_rejected(model_path, fraction, truncate):
    content = bytearray(model_path.read_bytes())
    offset = int(fraction * len(content))
    content[offset:] = (
        b""
        if truncate
        else bytes(byte ^ 0xFF for byte in content[offset : offset + 200]) + content[offset + 200 :]
    )
    path = model_path.with_name("damaged.triage")
    path.write_bytes(content)
    with pytest.raises(TriageError, match=r"damaged\.triage is damaged"):
        load_model(path)


def test_checksum_mismatch_is_rejected(model_path, tmp_path):
    entries = read_entries(model_path)
    name = next(name for name in entries if name.endswith(".bin"))
    with pytest.raises(TriageError, match="damaged"):
        load_model(write_zip(tmp_path / "m", entries | {name: entries[name][:500]}))


def test_newer_format_is_rejected(tmp_path):
    manifest = json.dumps({"format": bundle.FORMAT_NAME, "version": bundle.VERSION + 1})
    with pytest.raises(TriageError, match="newer Triage"):
        load_model(write_zip(tmp_path / "m", {"manifest.json": manifest}))


def test_oversized_file_is_rejected(model_path, monkeypatch):
    monkeypatch.setattr(bounded_zip, "MAX_UNPACKED_BYTES", 1_000_000)
    with pytest.raises(TriageError, match="more than the 1 MB"):
        load_model(model_path)


def test_missing_file_is_rejected(tmp_path):
    with pytest.raises(TriageError, match="No such file"):
        load_model(tmp_path / "gone.triage")


def replace_entry(source, destination, name, content):
    """Write a copy of the model with one entry replaced, and valid checksums."""
    entries = read_entries(source) | {name: content}
    manifest = json.loads(entries["manifest.json"])
    manifest["sha256"][name] = sha256(content).hexdigest()
    return write_zip(destination, entries | {"manifest.json": json.dumps(manifest)})


def assert_damaged_without_allocation(path, load=load_model):
    tracemalloc.start()
    try:
        with pytest.raises(TriageError, match="is damaged"):
            load(path)
        assert tracemalloc.get_traced_memory()[1] < 50_000_000
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("shape", [(10**13,), (10**8,), (10**12, 0), (-1,)])
def test_huge_declared_array_shape_is_rejected(model_path, tmp_path, shape):
    header = BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "<f8", "fortran_order": False, "shape": shape}
    )
    name = next(name for name in read_entries(model_path) if name.endswith(".npy"))
    assert_damaged_without_allocation(
        replace_entry(model_path, tmp_path / "m", name, header.getvalue())
    )


@pytest.mark.parametrize("declared_size", [None, 100])
@pytest.mark.parametrize("method", [zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2])
def test_zip_bomb_is_rejected(tmp_path, method, declared_size):
    with zipfile.ZipFile(tmp_path / "m", "w", method) as archive:
        archive.writestr("manifest.json", bytes(60_000_000))
        if declared_size:
            archive.getinfo("manifest.json").file_size = declared_size
    for load in (load_model, bundle.load_summary):
        assert_damaged_without_allocation(tmp_path / "m", load)


def test_probes_detect_shifted_predictions(model_path, monkeypatch):
    predict = XgBoostLearner.predict_log_odds
    monkeypatch.setattr(
        XgBoostLearner, "predict_log_odds", lambda *arguments: predict(*arguments) - 0.1
    )
    with pytest.raises(TriageError, match=r"own\.triage scores \d of its 8 probe applications"):
        load_model(model_path)


@pytest.mark.parametrize("word", ["international", "skis", "evening"])
def test_probes_detect_stemmer_change(model_path, monkeypatch, word):
    stem_words = vocabulary.stem_words

    def stem_differently(words):
        return ["intern" if w == word else s for w, s in zip(words, stem_words(words), strict=True)]

    monkeypatch.setattr(vocabulary, "stem_words", stem_differently)
    with pytest.raises(TriageError, match="PyStemmer"):
        load_model(model_path)


def test_probes_tolerate_one_mismatch(trained_model, tmp_path):
    probes = replace(
        trained_model.probes, log_odds=trained_model.probes.log_odds + np.eye(8)[0] * 0.05 + 1e-6
    )
    save_model(replace(trained_model, probes=probes), tmp_path / "m")
    assert load_model(tmp_path / "m").card == trained_model.card


def test_version_1_migration_adds_empty_probes():
    state = {"type": "model", "fields": {"card": "unchanged"}}
    expected = {"type": "model", "fields": {"card": "unchanged", "probes": None}}
    assert upgrade_state(state, 1) == expected
    assert upgrade_state(state, bundle.VERSION) == state
