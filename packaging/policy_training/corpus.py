"""The invented sentences and the real text that the classifier is trained and evaluated on."""

import gzip
import random
import re
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from triage_model.text.english import STOP_WORDS
from triage_model.text.words import extract_words
from triage_resources import SAMPLE_APPLICATIONS_PATH

SENTENCES_DIRECTORY = Path(__file__).with_name("sentences")
ACCEPTABLE = "acceptable"
# The file of raw sentences has no essay boundaries. This many lines are as long as an application.
_SENTENCES_PER_APPLICATION = 16
_SPLIT_CYCLE = ("train", "validation", "train", "test")
_VIOLATING_SAMPLE_ROWS = [32, 56]
_STOP_WORDS = frozenset(STOP_WORDS.split())
_FIELD_BY_COLUMN = {
    "project_title": "title",
    "project_essay_1": "students",
    "project_essay_2": "project",
    "project_resource_summary": "summary",
    "resource_description": "cart",
}


@dataclass(frozen=True)
class RealText:
    """Tables of applications: as written, reduced to lemmas, and as unordered bags of words."""

    raw: pd.DataFrame
    reduced: pd.DataFrame
    word_bags: pd.DataFrame


def read_real_text(data_directory: Path, split: str) -> RealText:
    """The rows of one `split`: train, validation or test."""
    with gzip.open(data_directory / "bench/sentences.txt.gz", "rt", encoding="utf-8") as file:
        sentences = file.read().splitlines()
    starts = range(0, len(sentences), _SENTENCES_PER_APPLICATION)
    essays = [" ".join(sentences[start : start + _SENTENCES_PER_APPLICATION]) for start in starts]
    reference_directory = data_directory / "data/reference"
    return RealText(
        # Runs of 8 rows share a split, so that few essays have sentences in two splits.
        _select_split(pd.DataFrame({"project": essays}), split, run_length=8),
        _select_split(_read_applications(reference_directory / "applications.csv"), split),
        _select_split(_read_applications(reference_directory / "essays-9000.csv.gz"), split),
    )


def read_acceptable_sample() -> pd.DataFrame:
    """The bundled sample's invented applications, except those that violate the policy."""
    return _read_applications(SAMPLE_APPLICATIONS_PATH).drop(index=_VIOLATING_SAMPLE_ROWS)


def read_lines(path: Path) -> list[str]:
    """The lines of `path`, without blank lines and `# ` comments."""
    lines = path.read_text(encoding="utf-8").splitlines()
    return [line for line in lines if line and not line.startswith("# ")]


def read_slots() -> dict[str, list[str]]:
    """The values of each `$slot`."""
    entries = (line.split(": ", 1) for line in read_lines(SENTENCES_DIRECTORY / "slots.txt"))
    slots = {name: values.split("|") for name, values in entries}
    return {**slots, "name": [name.title() for name in read_given_names()] + slots["rarename"]}


def read_given_names() -> list[str]:
    return " ".join(read_lines(SENTENCES_DIRECTORY / "given-names.txt")).split()


def expand_template(template: str, slots: dict[str, list[str]], rng: random.Random) -> str:
    """Replace each `<a|b>` and `$slot` of `template` by a random value."""
    text = re.sub(r"<([^<>]*)>", lambda match: rng.choice(match[1].split("|")), template)
    while re.search(r"\$[a-z]", text):
        text = re.sub(r"\$([a-z]+)", lambda match: rng.choice(slots[match[1]]), text)
    return text[0].upper() + text[1:] if template[0] in "<$" else text


def reduce_text(text: str) -> str:
    """Lower-case words without stop words, digits or punctuation."""
    words = extract_words(text)
    return " ".join(word for word in words if word not in _STOP_WORDS and len(word) > 1)


def remove_punctuation(text: str) -> str:
    """Lower-case `text` without punctuation."""
    return " ".join(re.sub(r"[^\w\s'$]", " ", text.lower()).split())


def _read_applications(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, dtype=str).fillna("").rename(columns=_FIELD_BY_COLUMN)


def _select_split(table: pd.DataFrame, split: str, run_length: int = 1) -> pd.DataFrame:
    splits = pd.Index(_SPLIT_CYCLE)[table.index // run_length % len(_SPLIT_CYCLE)]
    return table[splits == split].reset_index(drop=True)
