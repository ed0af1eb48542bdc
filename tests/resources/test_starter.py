import re
import zipfile

import numpy as np
import pytest

from tests.support.batches import remove_carts
from triage_app.core.readers import read_batch
from triage_model.data.batch import Batch
from triage_model.data.schema import DEFAULT_SCHEMA
from triage_model.explanation.explain import explain_application
from triage_model.text.english import STOP_WORDS
from triage_resources import SAMPLE_APPLICATIONS_PATH, STARTER_MODEL_PATH

LEMMAS = {"taught": "teach", "made": "make", "using": "use", "learning": "learn", "needs": "need"}


@pytest.fixture(scope="module")
def sample():
    return read_batch(SAMPLE_APPLICATIONS_PATH).batch


def reduce_text(text):
    """Preprocess like the training text: lower case, lemmas, no stop words or punctuation."""
    words = re.findall(r"[^\W\d_]{2,}", text.lower())
    return " ".join(LEMMAS.get(word, word) for word in words if word not in STOP_WORDS.split())


def test_starter_scores_raw_and_reduced_text_alike(starter_model, sample):
    table = sample.applications.copy()
    for field in DEFAULT_SCHEMA.text_keys:
        table[field] = table[field].map(reduce_text)
    assert (
        np.abs(
            starter_model.predict_probability(Batch.from_frames(table))
            - starter_model.predict_probability(Batch.from_frames(sample.applications))
        ).max()
        < 0.01
    )


@pytest.mark.parametrize("carts", [True, False])
def test_starter_ranks_specific_above_vague(starter_model, sample, carts):
    probabilities = starter_model.predict_probability(sample if carts else remove_carts(sample))
    by_number = dict(zip(sample.applications["id"].str[-3:], probabilities, strict=True))
    specific, vague = ["001", "007", "015", "021"], ["002", "022", "050"]
    assert min(map(by_number.get, specific)) > max(map(by_number.get, vague))


def test_starter_marks_unused_features(starter_model, sample):
    explanation = explain_application(starter_model, sample, 0)
    used = {count.term for count in explanation.key_counts if count.is_used}
    assert "book" in used and not used & {"!", "my students"}
    assert not any(sentiment.is_used for sentiment in explanation.sentiment.values())


def test_starter_is_small_and_describes_training_data(starter_model):
    with zipfile.ZipFile(STARTER_MODEL_PATH) as archive:
        entries = [entry for entry in archive.infolist() if "word_vectors" not in entry.filename]
    assert sum(entry.compress_size for entry in entries) < 5_000_000
    assert not {"history", "shares"} & set(starter_model.config.families)
    for phrase in "not decisions", "Retrain", "licence":
        assert phrase in starter_model.card.description
