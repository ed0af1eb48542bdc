import re
from importlib.resources import files

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics.pairwise import cosine_similarity

from triage_model.simulation import simulate_applications

ESSAYS = [f"project_essay_{number}" for number in range(1, 5)]


def read_sample_table(name):
    with (files("triage_resources") / "sample" / f"{name}.csv").open("rb") as file:
        return pd.read_csv(file)


@pytest.fixture(scope="module")
def applications():
    return read_sample_table("applications")


@pytest.fixture(scope="module")
def resources():
    return read_sample_table("resources")


@pytest.fixture(scope="module")
def essays(applications):
    return applications[ESSAYS].fillna("").agg(" ".join, axis=1)


def test_sample_is_unlabelled_marked_invented_and_in_simulator_layout(applications, resources):
    for table, simulated in zip((applications, resources), simulate_applications(1), strict=True):
        assert list(table) == [
            *(column for column in simulated if column != "project_is_approved"),
            "source",
        ]
        assert set(table["source"]) == {"Invented for the Triage sample"}
    assert list(applications["id"]) == [f"sample-{number:03}" for number in range(1, 65)]


def test_sample_has_all_carts_and_one_mispriced(applications, resources):
    assert resources.notna().all(axis=None)
    costs = (resources["quantity"] * resources["price"]).groupby(resources["id"]).sum()
    assert list(costs.index) == list(applications["id"])
    assert list(costs.index[~costs.between(100, 2000)]) == ["sample-019"]


def test_sample_covers_both_forms_and_many_categories(applications):
    assert 0 < applications["project_essay_4"].count() < 10
    assert applications["project_grade_category"].nunique() == 4
    assert applications["school_state"].nunique() > 30
    assert applications["project_subject_subcategories"].nunique() > 20


def test_sample_has_only_intended_duplicates(essays):
    similarities = np.triu(cosine_similarity(TfidfVectorizer().fit_transform(essays)), k=1)
    assert (np.argwhere(similarities > 0.5) + 1).tolist() == [[9, 55], [10, 30], [16, 43]]
    assert essays.duplicated().sum() == 1


def test_sample_contact_details_are_fictional(essays):
    text = " ".join(essays)
    assert set(re.findall(r"\w@([\w.]*\w)", text)) == {"example.org"}
    assert set(re.findall(r"\b(\d{3}-\d\d)\d\d\b", text)) == {"555-01"}
