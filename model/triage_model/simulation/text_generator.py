"""Vectorised expansion of the templates in `phrases.toml` and `subjects.toml`."""

import re
import tomllib
from dataclasses import dataclass, replace
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from triage_model.array_types import IntArray
from triage_model.data.batch import concatenate_ranges

_PLACEHOLDER_PATTERN = re.compile(r"\{([^}]*)\}")


@cache
def load_toml_resource(name: str) -> dict[str, Any]:
    """Parse this package's TOML file with the stem `name`."""
    return tomllib.loads((files(__package__) / f"{name}.toml").read_text("utf-8"))


@dataclass(frozen=True)
class TextGenerator:
    """Generates one text per entry of `subjects`, which are indices into `subjects.toml`.

    In a template, `{one|two}` is a random choice. `{name}` is the entry's value in `variables`, or
    else a random item of the list `name` in `phrases.toml` or under the entry's subject.
    """

    rng: np.random.Generator
    subjects: IntArray
    variables: dict[str, pa.Array]

    def __len__(self) -> int:
        return len(self.subjects)

    def select_rows(self, rows: IntArray, **variables: pa.Array) -> "TextGenerator":
        """Return a generator for the entries `rows`, with additional `variables`."""
        selected = {name: values.take(rows) for name, values in self.variables.items()}
        return replace(self, subjects=self.subjects[rows], variables=selected | variables)

    def expand_placeholder(self, placeholder: str) -> pa.Array:
        if placeholder in self.variables:
            return self.variables[placeholder]
        if "|" in placeholder or placeholder in load_toml_resource("phrases"):
            options = (
                placeholder.split("|")
                if "|" in placeholder
                else load_toml_resource("phrases")[placeholder]
            )
            return self._render_templates(options, self.rng.integers(len(options), size=len(self)))
        lists = [subject[placeholder] for subject in load_toml_resource("subjects").values()]
        sizes = np.array([len(options) for options in lists])
        choices = (sizes.cumsum() - sizes)[self.subjects] + self.rng.integers(sizes[self.subjects])
        return self._render_templates([option for options in lists for option in options], choices)

    def generate_paragraphs(
        self, name: str, sentence_counts: IntArray, **variables: pa.Array
    ) -> pa.Array:
        """Generate `sentence_counts` sentences per entry from the list `name`, without repeats.

        `variables` have one value per sentence.
        """
        templates = load_toml_resource("phrases")[name]
        shuffled = self.rng.random((len(self), len(templates))).argsort(axis=1)
        sentence_rows = np.repeat(np.arange(len(self)), sentence_counts)
        choices = shuffled[
            sentence_rows, concatenate_ranges(np.zeros_like(sentence_counts), sentence_counts)
        ]
        sentences = self.select_rows(sentence_rows, **variables)._render_templates(
            templates, choices
        )
        return join_runs(sentences, sentence_counts, " ")

    def _render_templates(self, templates: list[str], choices: IntArray) -> pa.Array:
        if not any("{" in template for template in templates):
            return pa.array(templates).take(choices)
        groups = [np.flatnonzero(choices == choice) for choice in range(len(templates))]
        texts = []
        for template, rows in zip(templates, groups, strict=True):
            generator = self.select_rows(rows)
            parts = _PLACEHOLDER_PATTERN.split(template)
            parts[1::2] = [generator.expand_placeholder(placeholder) for placeholder in parts[1::2]]
            texts.append(join_elementwise("", pa.repeat("", len(rows)), *parts))
        return pa.concat_arrays(texts).take(np.concatenate(groups).argsort())


def join_elementwise(separator: str | pa.Array, *parts: str | pa.Array) -> pa.Array:
    """Join `parts` elementwise with `separator`, skipping nulls."""
    return pc.binary_join_element_wise(*parts, separator, null_handling="skip")


def join_runs(texts: pa.Array, lengths: IntArray, separator: str) -> pa.Array:
    """Join consecutive runs of `texts` with the given `lengths`. An empty run gives null."""
    runs = pa.ListArray.from_arrays(np.r_[0, lengths.cumsum()], texts, mask=pa.array(lengths == 0))
    return pc.binary_join(runs, separator)
