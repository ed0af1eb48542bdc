import random
import re

from policy_training import corpus
from policy_training.examples import NEGATIVE_LABEL, read_labelled_sentences


def test_every_training_template_expands_completely():
    slots, rng = corpus.read_slots(), random.Random(0)
    sentences = read_labelled_sentences()
    texts = [corpus.expand_template(template, slots, rng) for template, _ in sentences]
    assert [text for text in texts if re.search(r"\||\$[a-z]", text)] == []
    assert {label for _, label in sentences} == set(range(NEGATIVE_LABEL + 1))


def test_no_test_sentence_is_a_training_sentence():
    training = {corpus.remove_punctuation(text) for text, _ in read_labelled_sentences()}
    paths = list((corpus.SENTENCES_DIRECTORY / "test").glob("*.txt"))
    lines = [line for path in paths for line in corpus.read_lines(path) if line[0] != "#"]
    assert lines
    assert training.isdisjoint(map(corpus.remove_punctuation, lines))
