"""Scores of invented applications, stored at training and recomputed on load.

They detect an installed library that reads the model or stems words differently, which would
otherwise change every score without an error.
"""

from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np
import pandas as pd
from scipy.special import logit

from triage_model.array_types import FloatArray
from triage_model.data.batch import Batch
from triage_model.errors import ModelFormatError

_LOG_ODDS_TOLERANCE = 1e-4
# Rounding on another processor can move a single probe across a tree's split threshold. A library
# difference moves at least all probes of one stack, which is half of them.
_MAX_MISMATCH_FRACTION = 0.25

# Irregular forms, and the words that Snowball releases 2.2, 3.0 and 3.1 stem differently.
_STEMMING_TEXT = (
    "Last evening we added skis, paste and organic seeds. Later an international biologist "
    "taught us about the universe, emergencies, internal organs, intervals and the internet. "
    "Children who've been studying generously aren't easily interrupted!"
)
# Title, requested item, quantity, unit price, grade and subject.
_REQUESTS = (
    ("Reading Every Day", "picture books", 30, 7.5, "Grades PreK-2", "Literacy & Language"),
    ("Let's Measure It!", "digital scales", 4, 42.0, "Grades 3-5", "Math & Science"),
    ("Moving and learning", "wobble stools", 6, 69.99, "Grades 6-8", "Health & Sports"),
    ("Can you hear us?", "electric keyboards", 2, 480.0, "Grades 9-12", "Music & The Arts"),
)


class ProbabilityPredictor(Protocol):
    """The part of `Predictor` that probes use."""

    def predict_probability(self, batch: Batch) -> FloatArray: ...


@dataclass(frozen=True)
class ProbeSet:
    """Probe inputs and their log-odds.

    The inputs are stored, so editing this module breaks no model.
    """

    applications: dict[str, list[Any]]
    lines: dict[str, list[Any]]
    log_odds: FloatArray

    @classmethod
    def from_predictor(cls, predictor: ProbabilityPredictor) -> Self:
        applications, lines = (
            {name: table[name].tolist() for name in table.columns}
            for table in _build_probe_tables()
        )
        return cls(applications, lines, _predict_log_odds(predictor, applications, lines))

    def verify_scores(self, predictor: ProbabilityPredictor, file_name: str) -> None:
        """Raise `ProbeMismatchError` unless `predictor` reproduces `log_odds`."""
        actual = _predict_log_odds(predictor, self.applications, self.lines)
        mismatches = ~np.isclose(actual, self.log_odds, rtol=0, atol=_LOG_ODDS_TOLERANCE)
        if mismatches.mean() > _MAX_MISMATCH_FRACTION:
            raise ProbeMismatchError(
                f"{file_name} scores {mismatches.sum()} of its {len(mismatches)} probe "
                "applications differently than when it was trained, so it was not loaded. An "
                "installed library, such as xgboost or PyStemmer, is incompatible with it: "
                "reinstall the Triage release that trained it, or train the model again."
            )


class ProbeMismatchError(ModelFormatError):
    """The model file is intact, but the installed libraries score it differently."""


def _build_probe_tables() -> tuple[pd.DataFrame, pd.DataFrame]:
    """Build each request with and without a cart, so that every learner of both stacks runs."""
    applications, lines = [], []
    for row_index, (title, item, quantity, price, grade, subject) in enumerate(_REQUESTS * 2):
        applications.append(
            {
                "id": f"probe-{row_index}",
                "title": title,
                "students": f"My students are curious and hardworking. {_STEMMING_TEXT}",
                "project": f"We will use the {item} daily. " * (1 + row_index) + _STEMMING_TEXT,
                "summary": f"My students need {quantity} {item}, paste and skis.",
                "grade": grade,
                "subjects": subject,
                "previous_projects": row_index,
                "submitted": f"2017-{1 + row_index:02}-15 09:30:00",
            }
        )
        if row_index < len(_REQUESTS):
            lines.append(
                {"row": row_index, "description": item, "quantity": quantity, "price": price}
            )
    return pd.DataFrame(applications), pd.DataFrame(lines)


def _predict_log_odds(
    predictor: ProbabilityPredictor, applications: dict[str, list[Any]], lines: dict[str, list[Any]]
) -> FloatArray:
    log_odds: FloatArray = logit(
        predictor.predict_probability(
            Batch.from_frames(pd.DataFrame(applications), pd.DataFrame(lines))
        )
    )
    return log_odds
