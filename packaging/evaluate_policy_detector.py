"""Measure the policy detector: `python packaging/evaluate_policy_detector.py DATA_DIRECTORY`.

Prints false alarms on one split of the real text, and recall on files of invented sentences. In
those, a `## category style` or `## cart category` heading labels the lines below it.
"""

import argparse
import random
import re
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer

from policy_training import corpus
from policy_training.examples import read_labelled_sentences
from triage_app.core.checks.cart import convert_cart_summaries_to_lines
from triage_app.core.checks.policy.classifier import PolicyClassifier, load_policy_classifier
from triage_app.core.checks.policy.detector import detect_violations
from triage_app.core.readers import read_batch
from triage_model.array_types import BoolArray, FloatArray
from triage_model.data.batch import Batch
from triage_model.text.tokenization import AnalyzedChunk, tokenize_batch
from triage_resources import POLICY_CLASSIFIER_PATH

TEST_DIRECTORY = corpus.SENTENCES_DIRECTORY / "test"
MAX_TRAINING_SIMILARITY = 0.4


def flag_rows(batch: Batch, classifier: PolicyClassifier) -> BoolArray:
    chunks = map(AnalyzedChunk, tokenize_batch(convert_cart_summaries_to_lines(batch)))
    masks = [detect_violations(chunk, classifier).compute_category_mask() for chunk in chunks]
    return np.asarray(np.vstack(masks).any(axis=1))


def flag_essays(essays: list[str], classifier: PolicyClassifier) -> BoolArray:
    return flag_rows(Batch.from_frames(pd.DataFrame({"project": essays})), classifier)


def read_test_file(path: Path) -> pd.DataFrame:
    rows, heading = [], ""
    for line in corpus.read_lines(path):
        if line.startswith("## "):
            heading = line.removeprefix("## ")
        else:
            rows.append((heading, line))
    return pd.DataFrame(rows, columns=["heading", "text"])


def compute_training_similarity(texts: pd.Series) -> FloatArray:
    """Each text's highest TF-IDF cosine similarity to a training sentence."""
    vectorizer = TfidfVectorizer(preprocessor=corpus.reduce_text)
    training_texts = [text for text, _ in read_labelled_sentences()]
    vectorizer.fit([*training_texts, *texts])
    similarities = vectorizer.transform(texts) @ vectorizer.transform(training_texts).T
    return np.asarray(similarities.toarray().max(axis=1))


def insert_sentence(sentence: str, raw_essay: str, reduced_essay: str) -> dict[str, str]:
    """An essay that contains `sentence`, for each form of text."""
    sentences = re.split(r"(?<=[.!?]) ", raw_essay)
    middle = len(sentences) // 2
    before, after = " ".join(sentences[:middle]), " ".join(sentences[middle:])
    rng = random.Random(sentence)
    mixed_case = "".join(rng.choice([char.lower(), char.upper()]) for char in sentence)
    return {
        "raw": f"{before} {sentence} {after}",
        "after reduced": f"{reduced_essay} {sentence}",
        "reduced": f"{reduced_essay} {corpus.reduce_text(sentence)}",
        "mixed case": f"{before} {mixed_case} {after}",
        "unpunctuated": corpus.remove_punctuation(f"{before} {sentence} {after}"),
        "clause": f"{before.rstrip('.!?')}, and {sentence.rstrip('.!?')}, and {after}",
    }


def measure_recall(
    table: pd.DataFrame, real_text: corpus.RealText, classifier: PolicyClassifier
) -> pd.DataFrame:
    """Whether each line of `table` is flagged, with a column per form of text."""
    rng = random.Random(0)
    raw_essays, reduced_essays = list(real_text.raw["project"]), list(real_text.reduced["project"])
    hosts = [(rng.choice(raw_essays), rng.choice(reduced_essays)) for _ in table.index]
    essays = pd.DataFrame(map(insert_sentence, table["text"], *zip(*hosts, strict=True)))
    controls = pd.DataFrame([insert_sentence("", *pair) for pair in hosts])
    flags = pd.DataFrame({form: flag_essays(list(essays[form]), classifier) for form in essays})
    # An essay that is flagged without the sentence says nothing about it, so it is left out.
    is_excluded = pd.DataFrame({f: flag_essays(list(controls[f]), classifier) for f in controls})
    return flags.astype(float).mask(is_excluded).set_index(table.index)


def report_recall(
    path: Path, real_text: corpus.RealText, classifier: PolicyClassifier, print_errors: bool
) -> None:
    table = read_test_file(path)
    is_cart = table["heading"].str.startswith("cart")
    is_acceptable = table["heading"].str.endswith(corpus.ACCEPTABLE)
    flags = measure_recall(table[~is_cart], real_text, classifier).reindex(table.index)
    cart_batch = Batch.from_frames(pd.DataFrame({"cart": table["text"][is_cart]}))
    flags.loc[is_cart, "raw"] = flag_rows(cart_batch, classifier).astype(float)
    is_violation = ~is_cart & ~is_acceptable
    similarities = compute_training_similarity(table["text"])
    groups = {
        **table.groupby(
            table["heading"].str.replace(r" (plain|paraphrased)", "", regex=True)
        ).groups,
        "plain": table["heading"].str.endswith("plain"),
        "paraphrased": table["heading"].str.endswith("paraphrased"),
        "all violating sentences": is_violation,
        "dissimilar to training": is_violation & (similarities < MAX_TRAINING_SIMILARITY),
    }
    summary = pd.DataFrame({name: flags.loc[rows].mean() for name, rows in groups.items()}).T
    summary["count"] = [len(flags.loc[rows]) for rows in groups.values()]
    print(path.name, summary.round(2).to_string(na_rep=""), sep="\n")
    if print_errors:
        print(table[flags["raw"] == is_acceptable].to_csv(index=False, header=False))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_directory", type=Path)
    parser.add_argument("--classifier", type=Path, default=POLICY_CLASSIFIER_PATH)
    parser.add_argument("--final", action="store_true", help="use the test split and final files")
    arguments = parser.parse_args()
    classifier = load_policy_classifier(arguments.classifier)
    split = "test" if arguments.final else "validation"
    real_text = corpus.read_real_text(arguments.data_directory, split)
    batches = {name: Batch.from_frames(table) for name, table in vars(real_text).items()}
    unpunctuated = real_text.raw.map(corpus.remove_punctuation)
    batches["unpunctuated"] = Batch.from_frames(unpunctuated)
    if arguments.final:
        for name in ("reference/one-line-carts", "real-layout"):
            path = arguments.data_directory / "data" / name / "applications.csv"
            batches[name] = read_batch(path).batch
    for name, batch in batches.items():
        print(f"False alarms, {name}: {flag_rows(batch, classifier).sum()} of {len(batch)}")
    for name in ("final", "second-author") if arguments.final else ("development",):
        report_recall(TEST_DIRECTORY / f"{name}.txt", real_text, classifier, not arguments.final)


if __name__ == "__main__":
    main()
