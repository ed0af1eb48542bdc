"""Synthetic titles, essays and summaries."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from triage_model.array_types import BoolArray, IntArray
from triage_model.simulation.text_generator import TextGenerator, join_elementwise, join_runs

MAX_MENTIONED_ITEMS = 8
MAX_SUMMARY_ITEMS = 3
ESSAY_REUSE_RATE = 0.45
# The competition's files hold line breaks as two-character escapes.
PARAGRAPH_BREAKS = r" | |\r\n|\r\n\r\n"


def sample_mentioned_items(lines: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Return the `row` and `item` of the items that essays mention, at a random rate per
    application.
    """
    items = lines[["row", "item"]].drop_duplicates()
    mention_rates = rng.beta(1.1, 0.55, lines["row"].nunique())
    return (
        items[rng.random(len(items)) < mention_rates[items["row"]]]
        .groupby("row")
        .head(MAX_MENTIONED_ITEMS)
    )


def generate_texts(
    generator: TextGenerator,
    mentioned_items: pd.DataFrame,
    vague_sentence_counts: IntArray,
    first_rows_by_teacher: IntArray,
    has_four_essays: BoolArray,
) -> pd.DataFrame:
    """Return the text columns.

    `vague_sentence_counts` has one count per project essay. `first_rows_by_teacher` has, for each
    row, the teacher's first application, whose essay about the students may be reused.
    """
    rng, row_count = generator.rng, len(generator)
    source_rows = np.where(
        rng.random(row_count) < ESSAY_REUSE_RATE, first_rows_by_teacher, np.arange(row_count)
    )
    school = generator.generate_paragraphs("school", 3 + rng.binomial(6, 0.25, row_count)).take(
        source_rows
    )
    students = generator.generate_paragraphs("students", 4 + rng.binomial(8, 0.2, row_count)).take(
        source_rows
    )

    counts = np.bincount(mentioned_items["row"], minlength=row_count)
    plan = join_elementwise(
        " ",
        generator.generate_paragraphs("need", 2 + rng.binomial(3, 0.3, row_count)),
        generator.generate_paragraphs("use", counts, item=_get_item_names(mentioned_items)),
        generator.generate_paragraphs("vague", vague_sentence_counts),
    )
    outcomes = generator.generate_paragraphs(
        "outcome", np.maximum(5 - counts, 2) + rng.binomial(7, 0.22, row_count)
    )

    breaks = generator.expand_placeholder(PARAGRAPH_BREAKS).take(source_rows)
    texts = {
        "project_title": pc.utf8_title(generator.expand_placeholder("title")),
        "project_essay_1": pc.if_else(
            has_four_essays, school, join_elementwise(breaks, school, students)
        ),
        "project_essay_2": pc.if_else(
            has_four_essays, students, join_elementwise(breaks, plan, outcomes)
        ),
        "project_essay_3": pc.if_else(has_four_essays, plan, None),
        "project_essay_4": pc.if_else(has_four_essays, outcomes, None),
        "project_resource_summary": _generate_summaries(generator, mentioned_items),
    }
    return pd.DataFrame({name: text.to_pandas() for name, text in texts.items()})


def _generate_summaries(generator: TextGenerator, mentioned_items: pd.DataFrame) -> pa.Array:
    listed = mentioned_items.groupby("row").head(MAX_SUMMARY_ITEMS)
    counts = np.bincount(listed["row"], minlength=len(generator))
    item_phrases = pc.coalesce(
        join_runs(_get_item_names(listed), counts, " and "), generator.expand_placeholder("stuff")
    )
    return join_elementwise(
        "", "My students need ", item_phrases, " ", generator.expand_placeholder("purpose"), "."
    )


def _get_item_names(mentioned_items: pd.DataFrame) -> pa.Array:
    return pa.array(mentioned_items["item"].to_numpy(), pa.string())
