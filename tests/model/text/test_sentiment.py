import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from textblob import TextBlob

from tests.support.batches import make_chunk
from triage_model.errors import TriageError
from triage_model.text import sentiment
from triage_resources import SAMPLE_APPLICATIONS_PATH

WORDS = """good bad great terribly really very not never no isn't don't a is I the class Mr. e.g.
U.S. happy amazingly poor NOT Good ! !! ? . ... , ( ) (!) : ; - :) :-( <3 8 3 D P o O x = / ' " “ ”
♥ étonnant well-known can't it's xD""".split()  # noqa: SIM905
SEPARATORS = st.sampled_from([" ", " ", " ", "", "\n", "\n\n", "\t", "\u00a0"])
TEXTS = st.lists(st.tuples(st.sampled_from(WORDS), SEPARATORS).map("".join), max_size=25).map(
    "".join
)


def assert_matches_textblob(texts):
    chunk = make_chunk(project=texts)
    expected = [tuple(TextBlob(text).sentiment) for text in texts]
    actual = sentiment.compute_sentiment(chunk["project"], chunk.lexicon)
    np.testing.assert_allclose(actual, expected, atol=1e-12)


@pytest.mark.slow
@settings(max_examples=150)
@given(st.lists(TEXTS, min_size=1, max_size=8))
def test_sentiment_matches_textblob_on_negations_and_emoticons(texts):
    assert_matches_textblob(texts)


@given(st.lists(st.text(max_size=60), min_size=1, max_size=4))
def test_sentiment_matches_textblob_on_arbitrary_text(texts):
    assert_matches_textblob(texts)


def test_sentiment_matches_textblob_on_sample():
    table = pd.read_csv(SAMPLE_APPLICATIONS_PATH)
    assert_matches_textblob([*table["project_essay_1"], *table["project_essay_2"]])


def test_missing_lexicon_raises(monkeypatch):
    monkeypatch.setattr(sentiment, "scorer", {})
    with pytest.raises(TriageError, match="lexicon is missing"):
        sentiment._load_sentiment_vocabulary.__wrapped__()
