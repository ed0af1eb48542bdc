"""Labelled training segments: real text as negatives, and augmented invented sentences."""

import random
import string
from collections.abc import Iterator
from itertools import pairwise

import pandas as pd

from policy_training import corpus
from triage_app.core.checks.policy.hits import PolicyCategory
from triage_app.core.checks.policy.segmentation import WINDOW_LENGTH, split_segments
from triage_model.data.batch import Batch
from triage_model.data.schema import DEFAULT_SCHEMA
from triage_model.text.tokenization import tokenize_batch

NEGATIVE_LABEL = len(PolicyCategory)
_VARIANTS_PER_SENTENCE = 16
_VARIANTS_PER_TEMPLATE = 24
_VARIANTS_PER_SAMPLE_SEGMENT = 8
_WINDOWS_PER_WORD_BAG = 5
_CONJUNCTIONS = ("and", "and", "but", "so", "because", "although", "while", "plus", "since", "")

Tokens = list[str]
Example = tuple[Tokens, int]


def read_labelled_sentences() -> list[tuple[str, int]]:
    """Every invented training sentence or template, with its label."""
    labels = {category.name.lower(): int(category) for category in PolicyCategory}
    labels[corpus.ACCEPTABLE] = NEGATIVE_LABEL
    return [
        (line, labels[path.stem])
        for directory in ("templates", "train")
        for path in sorted((corpus.SENTENCES_DIRECTORY / directory).glob("*.txt"))
        for line in corpus.read_lines(path)
    ]


def list_segments(table: pd.DataFrame) -> list[Tokens]:
    """The tokens of every segment of the written fields of `table`."""
    result = []
    for chunk in tokenize_batch(Batch.from_frames(table)):
        for field in DEFAULT_SCHEMA.question_keys:
            segments = split_segments(chunk.tokens[field], chunk.lexicon).tokens
            tokens = [chunk.lexicon.tokens[token_id] for token_id in segments.values.tolist()]
            result += [tokens[start:end] for start, end in pairwise(segments.offsets.tolist())]
    return result


class ExampleGenerator:
    """Applies the same augmentations to every label, so that none of them predicts the label."""

    def __init__(self, real_text: corpus.RealText) -> None:
        self._rng = random.Random(0)
        self._slots = corpus.read_slots()
        self._raw_essays = real_text.raw["project"]
        self._sentences = list_segments(real_text.raw)
        self._windows = list_segments(real_text.reduced)
        self._word_bags = [
            words
            for field in DEFAULT_SCHEMA.essay_keys
            for words in real_text.word_bags[field].str.split()
            if len(words) > WINDOW_LENGTH
        ]

    def generate_examples(self, sentences: list[tuple[str, int]]) -> list[Example]:
        examples = [(tokens, NEGATIVE_LABEL) for tokens in self._iter_real_negatives()]
        for template, label in sentences:
            count = _VARIANTS_PER_TEMPLATE if "<" in template else _VARIANTS_PER_SENTENCE
            for _ in range(count):
                text = corpus.expand_template(template, self._slots, self._rng)
                examples.append((self._augment_text(text), label))
            # Stop words alone must not distinguish invented sentences from real ones.
            examples += [(self._replace_content(text.split()), NEGATIVE_LABEL) for _ in range(2)]
        for tokens in list_segments(corpus.read_acceptable_sample()) * _VARIANTS_PER_SAMPLE_SEGMENT:
            examples.append((self._augment_text(" ".join(tokens)), NEGATIVE_LABEL))
        return [(tokens, label) for tokens, label in examples if tokens]

    def _iter_real_negatives(self) -> Iterator[Tokens]:
        yield from self._sentences
        yield from self._windows
        for transform in (corpus.reduce_text, corpus.remove_punctuation):
            yield from list_segments(pd.DataFrame({"project": self._raw_essays.map(transform)}))
        for tokens in self._sentences * 2:
            yield self._augment_text(" ".join(tokens))
        # Word bags add the vocabulary of many more applications, though not their word order.
        for words in self._word_bags:
            for _ in range(_WINDOWS_PER_WORD_BAG):
                yield self._rng.sample(words, WINDOW_LENGTH)
            # Alphabetical neighbours teach that a repeated or inflected word is no violation.
            for start in self._rng.choices(range(len(words) - WINDOW_LENGTH), k=2):
                yield words[start : start + WINDOW_LENGTH]
            title = " ".join(self._rng.sample(words, self._rng.randint(1, 5)))
            yield self._rng.choice([title, title.title()]).split()

    def _replace_content(self, tokens: Tokens) -> Tokens:
        """`tokens` with each content word replaced by a word of one real essay."""
        words = self._rng.choice(self._word_bags)
        return [self._rng.choice(words) if corpus.reduce_text(token) else token for token in tokens]

    def _augment_text(self, text: str) -> Tokens:
        rng = self._rng
        if rng.random() < 0.35 and len(words := corpus.reduce_text(text).split()) >= 3:
            context = rng.choice(self._windows)[: max(0, WINDOW_LENGTH - len(words))]
            index = rng.randint(0, len(context))
            return context[:index] + words + context[index:]
        if rng.random() < 0.45:
            text = self._embed_clause(text)
        transforms = [str, corpus.remove_punctuation, str.upper, string.capwords]
        return rng.choices(transforms, [0.7, 0.2, 0.03, 0.07])[0](text).split()

    def _embed_clause(self, text: str) -> str:
        """`text` as a clause of a longer sentence."""
        rng = self._rng
        prefix = rng.choice(self._sentences)[: rng.choice([0, 3, 6, 10])]
        suffix = rng.choice(self._sentences)[-rng.randint(2, 8) :] if rng.random() < 0.6 else []
        if prefix:
            first_word = text.split()[0]
            if not corpus.reduce_text(first_word) and first_word != "I":
                text = text[0].lower() + text[1:]
            text = " ".join([*prefix, rng.choice(_CONJUNCTIONS), text])
        if suffix:
            text = " ".join([text.rstrip(".!?") + ",", rng.choice(_CONJUNCTIONS), *suffix])
        return text
