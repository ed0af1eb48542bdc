"""Rebuild the policy classifier: `python packaging/build_policy_classifier.py DATA_DIRECTORY`.

Needs the `neural` extra. DATA_DIRECTORY holds the real text (see docs/method.md), which supplies
negative examples and sets the thresholds. Rebuild after a change to the sentences, the word
vectors, the dictionary or the stemmer.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from policy_training import corpus
from policy_training.examples import ExampleGenerator, read_labelled_sentences
from policy_training.training import encode_examples, train_classifier
from triage_app.core.checks.policy.classifier import PolicyClassifier
from triage_app.core.checks.policy.segmentation import split_segments
from triage_model.data.batch import Batch
from triage_model.data.schema import DEFAULT_SCHEMA
from triage_model.text.tokenization import analyze_single_chunk
from triage_resources import POLICY_CLASSIFIER_PATH

# For each of the two thresholds. With the patterns, about 2% of validation rows are flagged.
FALSE_ALARM_RATE = 0.01


def select_threshold(classifier: PolicyClassifier, table: pd.DataFrame, is_window: bool) -> float:
    """The score that `FALSE_ALARM_RATE` of the rows of `table` exceed, in windows or sentences."""
    chunk = analyze_single_chunk(Batch.from_frames(table))
    row_scores = np.full(len(table), float(classifier.candidate_threshold))
    for field in DEFAULT_SCHEMA.question_keys:
        segments = split_segments(chunk.tokens[field], chunk.lexicon)
        scores = classifier.compute_scores(segments.tokens, chunk.lexicon).max(axis=1)
        is_selected = segments.is_window == is_window
        rows = chunk.tokens[field].find_rows(segments.starts[is_selected])
        np.maximum.at(row_scores, rows, scores[is_selected])
    return float(np.quantile(row_scores, 1 - FALSE_ALARM_RATE))


def build_classifier(data_directory: Path, sentences: list[tuple[str, int]]) -> PolicyClassifier:
    torch.set_num_threads(1)
    torch.manual_seed(0)
    generator = ExampleGenerator(corpus.read_real_text(data_directory, "train"))
    given_names = corpus.read_given_names()
    # Training omits a quarter of the names, so that the classifier also learns unlisted names.
    listed_names = [name for index, name in enumerate(given_names) if index % 4]
    dataset = encode_examples(generator.generate_examples(sentences), listed_names)
    classifier = train_classifier(dataset, given_names)
    validation = corpus.read_real_text(data_directory, "validation")
    thresholds = [
        [select_threshold(classifier, validation.raw, is_window=False)],
        [select_threshold(classifier, validation.reduced, is_window=True)],
    ]
    return replace(classifier, thresholds=np.array(thresholds))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_directory", type=Path)
    parser.add_argument("--output", type=Path, default=POLICY_CLASSIFIER_PATH)
    arguments = parser.parse_args()
    classifier = build_classifier(arguments.data_directory, read_labelled_sentences())
    classifier.save(arguments.output)
    print(f"{len(classifier.stems):,} stems, thresholds {classifier.thresholds.round(2).tolist()}")


if __name__ == "__main__":
    main()
