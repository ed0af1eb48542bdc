"""Simulation of a year of applications, with teachers, dates and decisions.

Proportions and effects follow figures published for Kaggle's DonorsChoose.org Application
Screening.
"""

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.special import expit

from triage_model.array_types import FloatArray, IntArray
from triage_model.data.batch import SIMULATED_PREFIX
from triage_model.errors import ConfigError
from triage_model.progress import NULL_PROGRESS, Progress
from triage_model.simulation.carts import generate_carts
from triage_model.simulation.essays import generate_texts, sample_mentioned_items
from triage_model.simulation.text_generator import TextGenerator, load_toml_resource

COHORT_ROWS = 25_000
START_DATE = np.datetime64("2016-04-27T00:00:00")
TWO_ESSAY_FORM_START_DATE = np.datetime64("2016-05-17")
PERIOD_SECONDS = 369 * 24 * 60 * 60
SECOND_SUBJECT_RATE = 0.5


def simulate_applications(
    row_count: int, seed: int = 0, progress: Progress = NULL_PROGRESS
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return labelled applications and their resources, in the competition's layout.

    Labels follow a synthetic rule, so metrics on them do not measure a model's accuracy.
    """
    if row_count < 1:
        raise ConfigError(
            f"The number of applications to simulate must be 1 or more, not {row_count}."
        )
    if seed < 0:
        raise ConfigError(f"The seed must be 0 or more, not {seed}.")
    rng = np.random.default_rng(seed)
    cohorts = []
    for start in range(0, row_count, COHORT_ROWS):
        progress.report_stage("Inventing applications", start / row_count)
        cohorts.append(
            _generate_cohort(
                start, min(COHORT_ROWS, row_count - start), f"{SIMULATED_PREFIX}{seed}", rng
            )
        )
    applications, resources = (
        pd.concat(tables, ignore_index=True) for tables in zip(*cohorts, strict=True)
    )
    progress.report_stage("Inventing applications", 1)
    return applications, resources


def _generate_cohort(
    start_index: int, row_count: int, id_prefix: str, rng: np.random.Generator
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Generate applications from teachers who appear in no other cohort."""
    teacher_pool = _generate_teachers(row_count, rng)
    teacher_indices = rng.choice(
        row_count, row_count, p=teacher_pool["activity"] / teacher_pool["activity"].sum()
    )
    teachers = teacher_pool.iloc[teacher_indices].reset_index(drop=True)
    submitted = pd.Series(START_DATE + rng.integers(PERIOD_SECONDS, size=row_count))
    in_time_order = submitted.index.to_series().iloc[submitted.argsort(kind="stable")]
    by_teacher = in_time_order.groupby(pd.Series(teacher_indices))
    previous = teachers["projects"] + by_teacher.cumcount().sort_index()
    first_rows_by_teacher = by_teacher.transform("first").sort_index().to_numpy()

    subjects = _sample_subjects(row_count, rng)
    generator = TextGenerator(rng, subjects, {})
    lines = generate_carts(generator)
    mentioned_items = sample_mentioned_items(lines, rng)
    mentioned_fractions = _compute_mentioned_fractions(lines, mentioned_items)
    vague_counts = rng.binomial(4, 0.12 + 0.3 * (1 - mentioned_fractions))
    has_four_essays = (submitted < TWO_ESSAY_FORM_START_DATE).to_numpy()
    texts = generate_texts(
        generator, mentioned_items, vague_counts, first_rows_by_teacher, has_four_essays
    )

    project_length = (
        texts["project_essay_3"].str.len() + texts["project_essay_4"].str.len()
    ).fillna(texts["project_essay_2"].str.len())
    carts = (lines["quantity"] * lines["price"]).groupby(lines["row"])
    log_odds = (
        0.5
        + 2.9 * mentioned_fractions
        + 0.25 * np.log1p(previous)
        - 0.25 * np.log(carts.size())
        - 0.2 * np.log(carts.sum() / 400)
        + 0.6 * np.log(project_length / 800)
        - 0.15 * vague_counts
        + teachers["random_effect"]
    )

    ids = f"{id_prefix}-p" + pd.Series(start_index + np.arange(row_count)).astype("str").str.zfill(
        6
    )
    categories, subcategories = _generate_subject_columns(generator)
    applications = pd.DataFrame(
        {
            "id": ids,
            "teacher_id": f"{id_prefix}-t" + pd.Series(start_index + teacher_indices).astype("str"),
            "teacher_prefix": teachers["prefix"].mask(teachers["prefix"] == ""),
            "school_state": teachers["state"],
            "project_submitted_datetime": submitted.dt.strftime("%Y-%m-%d %H:%M:%S"),
            "project_grade_category": teachers["grade"],
            "project_subject_categories": categories,
            "project_subject_subcategories": subcategories,
            **{name: texts[name] for name in texts.columns},
            "teacher_number_of_previously_posted_projects": previous,
            "project_is_approved": rng.binomial(1, expit(log_odds)),
        }
    )
    resources = lines[["description", "quantity", "price"]]
    resources.insert(0, "id", ids.take(lines["row"].to_numpy()).reset_index(drop=True))
    return applications, resources


def _generate_teachers(count: int, rng: np.random.Generator) -> pd.DataFrame:
    """`activity` is a teacher's relative application rate; `random_effect` is added to the
    log-odds.
    """
    activity = rng.lognormal(0, 0.6, count)
    teachers = pd.DataFrame(
        {
            "activity": activity,
            "projects": (activity * rng.lognormal(0, 1.9, count)).clip(max=450).astype(int),
            "random_effect": rng.normal(0, 0.3, count),
        }
    )
    for attribute, weights in load_toml_resource("teachers").items():
        teachers[attribute] = np.array(list(weights))[
            _sample_weighted(list(weights.values()), count, rng)
        ]
    return teachers


def _sample_subjects(count: int, rng: np.random.Generator) -> IntArray:
    return _sample_weighted(
        [subject["weight"] for subject in load_toml_resource("subjects").values()], count, rng
    )


def _sample_weighted(weights: list[float], count: int, rng: np.random.Generator) -> IntArray:
    return rng.choice(len(weights), count, p=np.divide(weights, sum(weights)))


def _generate_subject_columns(generator: TextGenerator) -> tuple[pd.Series, pd.Series]:
    """Return categories and subcategories. Some applications list a second subject."""
    rng, row_count = generator.rng, len(generator)
    second = TextGenerator(rng, _sample_subjects(row_count, rng), {})
    has_one_subject = (second.subjects == generator.subjects) | (
        rng.random(row_count) > SECOND_SUBJECT_RATE
    )

    def join_subjects(primary: pa.Array, secondary: pa.Array) -> pd.Series:
        first: pd.Series = primary.to_pandas()
        return first.where(has_one_subject, first + ", " + secondary.to_pandas())

    names = pa.array(list(load_toml_resource("subjects")))
    return (
        join_subjects(names.take(generator.subjects), names.take(second.subjects)),
        join_subjects(
            generator.expand_placeholder("subcategory"), second.expand_placeholder("subcategory")
        ),
    )


def _compute_mentioned_fractions(lines: pd.DataFrame, mentioned_items: pd.DataFrame) -> FloatArray:
    """Return the fraction of each cart's lines that its essay mentions."""
    is_mentioned = lines.merge(mentioned_items, how="left", indicator=True)["_merge"] == "both"
    return is_mentioned.astype(float).groupby(lines["row"]).mean().to_numpy()
