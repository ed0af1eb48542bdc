"""A model stores only terms that three independent applicants use."""

from io import BytesIO
from itertools import combinations
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

from tests.support.batches import make_batch
from triage_model.config import PRESETS, Preset
from triage_model.data import hashing
from triage_model.data.batch import Batch
from triage_model.persistence.archive import write_model
from triage_model.text.applicants import ApplicantIndex
from triage_model.text.tokenization import tokenize_batch
from triage_model.training.train import train_model

ESSAY = (
    "Since last winter {} has missed many lessons during long hospital stays, and comes back "
    "tired but eager to catch up with friends. A quiet corner with soft cushions would let every "
    "child rest without leaving our room or losing track of the story we are reading together."
)
DISTINCT_ESSAYS = [
    "Every morning {} waters the tomato seedlings before anyone else arrives.",
    "We hope to record a podcast, and {} volunteered as editor.",
    "Fractions finally made sense to {} once there were blocks to hold.",
    "Our choir lost its piano, so {} hums the first note.",
    "Chess club would suit {} far better than football does.",
]
ORDINARY_ESSAYS = [f"{letter * 3} " * 4 for letter in "abcdefghij"]


def edit_essay(essay, seed):
    """Replace four random words, other than the name."""
    words = essay.split()
    for index in np.random.default_rng(seed).choice(range(4, len(words)), 4, replace=False):
        words[index] = "edit" + "x" * (seed + index)
    return " ".join(words)


def is_shared(row_count, **columns):
    """Whether a term of the first `row_count` rows may be stored; ordinary rows are appended."""
    padded = {name: [*values, *[""] * 10] for name, values in columns.items()}
    padded.setdefault("project", [""] * row_count + ORDINARY_ESSAYS)
    batch = make_batch(**padded)
    index = ApplicantIndex.from_chunks(batch, tokenize_batch(batch))
    return index.find_shared_terms(csr_array(np.ones((row_count, 1))), np.arange(row_count))[0]


@pytest.mark.parametrize(
    ("row_count", "columns", "expected"),
    [
        (3, {"students": DISTINCT_ESSAYS[:3]}, True),
        (3, {"students": DISTINCT_ESSAYS[:3], "teacher": ["a", "b", "c"]}, True),
        (5, {"students": DISTINCT_ESSAYS, "teacher": ["a", "b", "a", "b", "a"]}, False),
        (3, {"students": [ESSAY] * 3, "teacher": ["a", "b", "c"]}, False),
        (3, {"students": [ESSAY] * 3, "summary": DISTINCT_ESSAYS[:3]}, False),
        (3, {"students": [ESSAY, "", ""], "summary": ["", ESSAY, DISTINCT_ESSAYS[0]]}, False),
        (3, {"title": ["For Zoltan", "for zoltan!", "FOR ZOLTAN"]}, False),
    ],
)
def test_term_requires_three_teachers_and_essays(row_count, columns, expected):
    assert is_shared(row_count, **columns) == expected


@given(seeds=st.lists(st.integers(0, 500), min_size=3, max_size=8))
def test_edited_copies_count_once(seeds):
    assert not is_shared(len(seeds), students=[edit_essay(ESSAY, seed) for seed in seeds])


def test_majority_placeholder_relates_no_rows():
    batch = make_batch(
        teacher=["N/A"] * 5, title=["Request for funds"] * 5, project=DISTINCT_ESSAYS
    )
    index = ApplicantIndex.from_chunks(batch, tokenize_batch(batch))
    assert index.find_shared_values(np.array([7, 7, 7, 8, 8]), np.arange(5)).tolist() == [7]


@given(st.lists(st.tuples(st.integers(1, 5), st.integers(1, 5)), min_size=1, max_size=8))
def test_accepted_term_has_three_independent_rows(rows):
    teachers, essays = np.array(rows).T
    index = ApplicantIndex(teachers, np.tile(essays[:, None, None], (1, 4, 32)).astype(np.uint16))
    accepted = index.find_shared_values(np.ones(len(rows), int), np.arange(len(rows)))
    exists = any(
        len({teacher for teacher, _ in triple}) == len({essay for _, essay in triple}) == 3
        for triple in combinations(rows, 3)
    )
    assert exists or not len(accepted)


@pytest.mark.slow
def test_model_file_excludes_single_applicant_text(labelled_history):
    batch, labels = labelled_history[0].take_rows(np.arange(400)), labelled_history[1][:400]
    table = batch.applications.assign(extra_pupil="")
    cases = {
        "zqxa": ("one-teacher", [ESSAY] * 20),
        "zqxb": ("", [edit_essay(ESSAY, seed) for seed in range(20)]),
        "zqxc": ("another-teacher", DISTINCT_ESSAYS * 4),
        "zqxd": (None, DISTINCT_ESSAYS * 4),  # Independent applicants: the positive control.
    }
    for case_index, (name, (teacher, essays)) in enumerate(cases.items()):
        rows = table.index[20 * case_index :][:20]
        table.loc[rows, "project"] = [essay.format(name) for essay in essays]
        table.loc[rows, ["extra_pupil", "subcategories"]] = name
        table.loc[rows, "teacher"] = [f"t{row}" for row in rows] if teacher is None else teacher
    batch = Batch.from_frames(table, batch.lines, pd.DataFrame({"extra_pupil": [np.nan] * 400}))
    config = PRESETS[Preset.QUICK].model_copy(update={"learners": ("linear",), "fold_count": 3})
    write_model(train_model(batch, labels, config, "x"), file := BytesIO())
    with ZipFile(file) as archive:
        content = b"".join(map(archive.read, archive.namelist()))
    for name in cases:
        # Character n-grams are stored as their four bytes, so the first check covers them too.
        assert (name.encode() in content) == (name == "zqxd")
        assert (hashing.hash_values(pd.Series([name])).tobytes() in content) == (name == "zqxd")
