import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from triage_model.errors import TriageError
from triage_model.progress import JobCancelledError, Progress
from triage_model.simulation import simulate_applications, simulator
from triage_model.simulation.text_generator import load_toml_resource

LABEL = "project_is_approved"
PREVIOUS = "teacher_number_of_previously_posted_projects"
SUBMITTED = "project_submitted_datetime"


@pytest.fixture(scope="module")
def simulated_tables():
    return simulate_applications(8000, seed=1)


@pytest.fixture(scope="module")
def applications(simulated_tables):
    return simulated_tables[0]


@settings(max_examples=6, deadline=None, derandomize=True)
@given(rows=st.integers(1, 40), seed=st.integers(0, 2**32))
def test_applications_are_complete_with_minimum_cart_cost(rows, seed):
    applications, resources = simulate_applications(rows, seed)
    optional = ["teacher_prefix", "project_essay_3", "project_essay_4"]
    assert applications["id"].nunique() == len(applications) == rows
    assert applications.drop(columns=optional).notna().all(axis=None)
    costs = (resources["quantity"] * resources["price"]).groupby(resources["id"]).sum()
    assert list(costs.index) == list(applications["id"])
    assert costs.min() >= 100


def test_seed_is_reproducible_and_ids_are_disjoint():
    first, repeat, other = (
        simulate_applications(50, 1),
        simulate_applications(50, 1),
        simulate_applications(50, 11),
    )
    for table, repeated in zip(first, repeat, strict=True):
        pd.testing.assert_frame_equal(table, repeated)
    for column in ("id", "teacher_id"):
        assert first[0][column].str.startswith("sim-").all()
        assert set(first[0][column]).isdisjoint(other[0][column])


def test_templates_are_fully_expanded(simulated_tables):
    for table in simulated_tables:
        for name, column in table.select_dtypes("str").items():
            assert not column.str.contains(r"[{}|]|  ").any(), name


def test_statistics_match_published_figures(simulated_tables):
    applications, resources = simulated_tables
    two_essays = applications[applications["project_essay_3"].isna()]
    assert applications[LABEL].mean() == pytest.approx(0.848, abs=0.015)
    assert (applications["school_state"] == "CA").mean() == pytest.approx(0.141, abs=0.015)
    assert applications["teacher_id"].nunique() / 8000 == pytest.approx(0.57, abs=0.03)
    assert two_essays["project_essay_1"].str.len().mean() == pytest.approx(664, rel=0.1)
    assert two_essays["project_essay_2"].str.len().mean() == pytest.approx(834, rel=0.1)
    assert len(resources) / 8000 == pytest.approx(5.9, rel=0.1)


def test_output_has_real_file_irregularities(applications):
    old_form = applications[SUBMITTED] < "2016-05-17"
    assert old_form.any()
    assert (applications["project_essay_4"].notna() == old_form).all()
    assert applications["project_essay_2"].str.contains(r"\r\n", regex=False).any()
    assert 0 < applications["teacher_prefix"].isna().mean() < 0.01


def test_essay_reuse_is_limited_to_same_teacher(applications):
    recent = applications[applications["project_essay_3"].isna()]
    assert 0.1 < recent["project_essay_1"].duplicated().mean() < 0.25
    assert (recent.groupby("project_essay_1")["teacher_id"].nunique() == 1).all()
    assert recent["project_essay_2"].is_unique


def test_teachers_are_consistent_across_cohorts(monkeypatch):
    monkeypatch.setattr(simulator, "COHORT_ROWS", 100)
    applications, _ = simulate_applications(250)
    teachers = applications.sort_values(SUBMITTED).groupby("teacher_id")
    assert applications["id"].nunique() == 250
    assert set(teachers[PREVIOUS].diff().dropna()) == {1}
    assert (teachers["school_state"].nunique() == 1).all()


def test_cart_coverage_is_strongest_predictor(simulated_tables):
    applications, resources = simulated_tables
    items = {
        item for subject in load_toml_resource("subjects").values() for item in subject["items"]
    }
    longest_first = "|".join(sorted(items, key=len, reverse=True))
    cart_items = (
        resources["description"].str.lower().str.extract(f"({longest_first})")[0].fillna("?")
    )
    essays = applications.set_index("id")
    essays = essays["project_essay_3"].fillna(essays["project_essay_2"])[resources["id"]]
    is_mentioned = pd.Series(
        [item in essay for item, essay in zip(cart_items, essays, strict=True)]
    )
    carts = is_mentioned.groupby(resources["id"])

    def compute_auc(values):
        return roc_auc_score(applications[LABEL], np.asarray(values))

    assert 0.75 < compute_auc(carts.mean()) < 0.85
    assert 0.53 < compute_auc(-carts.size()) < compute_auc(carts.mean())
    assert 0.53 < compute_auc(applications[PREVIOUS]) < 0.6


def test_cancellation_stops_at_next_cohort(monkeypatch):
    monkeypatch.setattr(simulator, "COHORT_ROWS", 10)
    fractions = []

    def cancel_midway(stage, fraction):
        fractions.append(fraction)
        if fraction:
            progress.cancel()

    progress = Progress(cancel_midway)
    with pytest.raises(JobCancelledError):
        simulate_applications(40, progress=progress)
    assert fractions == [0, 0.25]


@pytest.mark.parametrize(("rows", "seed", "cause"), [(0, 0, "1 or more"), (5, -1, "seed")])
def test_invalid_arguments_are_rejected(rows, seed, cause):
    with pytest.raises(TriageError, match=cause):
        simulate_applications(rows, seed)
