import numpy as np
import pandas as pd
import pytest

from tests.support.batches import make_batch, make_chunk
from triage_model.config import PRESETS, TrainingConfig
from triage_model.features.base import ExtractorFitContext
from triage_model.features.interactions import PairwiseInteractions
from triage_model.features.registry import EXTRACTORS
from triage_model.progress import NULL_PROGRESS
from triage_model.text.applicants import ApplicantIndex
from triage_model.text.embeddings import load_bundled_vectors
from triage_model.text.tokenization import AnalyzedChunk, tokenize_batch


def fit_extractor(name, labels=None, lines=None, **columns):
    batch = make_batch(lines, **columns)
    labels = np.array(labels or [1.0] * len(batch), float)
    chunks = tokenize_batch(batch)
    applicants = ApplicantIndex.from_chunks(batch, chunks)
    context = ExtractorFitContext(
        batch, labels, chunks, TrainingConfig(), load_bundled_vectors(), NULL_PROGRESS, applicants
    )
    return EXTRACTORS[name].fit(context), AnalyzedChunk(chunks[0], is_training=True)


def extract_dense_values(extractor, chunk):
    return {column.name: values.tolist() for column, values in extractor.extract_dense(chunk)}


def extract_counts(extractor, chunk):
    rows = np.hstack([block.counts.toarray() for block in extractor.extract_sparse(chunk)])
    return [
        {
            spec.name: n
            for spec, n in zip(extractor.build_specs(chunk.schema), row, strict=True)
            if n
        }
        for row in rows
    ]


def test_cart_totals_come_from_lines():
    actual = extract_dense_values(
        *fit_extractor("cart", lines=[(0, "a", 2, 10), (0, "b", 1, 40)], title=["x", "y"])
    )
    assert {name: values[0] for name, values in actual.items()}.items() >= {
        "Cart lines": 2,
        "Total quantity": 3,
        "Total cost": 60,
        "Sum of unit prices": 50,
        "Lowest cost of a line": 20,
        "Highest unit price": 40,
    }.items()
    assert all(np.isnan(values[1]) for values in actual.values())


def test_coverage_matches_synonyms_only():
    lines = [(0, "Chromebook 11", 1, 200), (0, "Trampoline", 2, 100)]
    actual = extract_dense_values(
        *fit_extractor("coverage", lines=lines, project=["We need a laptop and supplies."])
    )
    assert actual["Cart lines never mentioned"] == actual["Costly lines never mentioned"] == [1]
    assert actual["Share of the cost never mentioned"] == [0.5]
    assert actual["Vague words in the essay about the project"] == [1]


def test_item_probability_is_higher_for_cart_words():
    items = ["drums", "markers", "headphones", "chairs", "microscopes", "puzzles"]
    essays = [f"We hope that {item} bring joy and confidence." for item in items]
    extractor, _ = fit_extractor(
        "items",
        lines=[(n, description, 1, 5) for n, description in enumerate(items)],
        project=essays,
    )
    actual = extract_dense_values(
        extractor, make_chunk(project=["Stools and crayons", "Hope and joy"])
    )
    concrete, abstract = actual["Things to buy named in the project essay"]
    assert concrete > 2 * abstract


def test_frequency_encoding_leaves_own_row_out():
    extractor, training_chunk = fit_extractor("shares", state=["TX", "TX", "TX", "VT"])
    name = "Share with the same state"
    assert extract_dense_values(extractor, training_chunk)[name] == [0.5, 0.5, 0.5, 0]
    new = extract_dense_values(extractor, make_chunk(state=["tx", "HI", ""]))[name]
    np.testing.assert_equal(new, [0.75, 0, np.nan])


def test_time_is_clamped_to_training_range():
    extractor, _ = fit_extractor("time", submitted=pd.to_datetime(["2016-05-01", "2016-05-11"]))
    actual = extract_dense_values(
        extractor, make_chunk(submitted=pd.to_datetime(["2001-01-01", "2030-03-04"]))
    )
    assert actual["Days since the first training date"] == [0, 10]
    assert actual["Year submitted"] == [2016, 2016]


def test_history_uses_only_earlier_decisions():
    days = pd.to_datetime(["2016-03-01", "2016-01-01", "2016-02-01", "2016-03-02", "2016-04-01"])
    copied = "Robots teach patience, logic, teamwork and courage."
    extractor, training_chunk = fit_extractor(
        "history",
        labels=[1, 0, 1, 1, 0],
        teacher=["ann", "ann", "ann", "ann", "bob"],
        submitted=days,
        project=[copied, copied.upper(), "", "", copied],
    )
    actual = extract_dense_values(extractor, training_chunk)
    assert actual["Earlier requests sent back"] == [1, 0, 1, 1, 0]
    assert actual["Earlier requests approved"] == [1, 0, 0, 1, 0]
    copies = actual["Earlier copies of the essay about the project"]
    np.testing.assert_equal(copies, [1, 0, np.nan, np.nan, 2])


def test_categories_split_lists_and_ignore_case():
    extractor, _ = fit_extractor(
        "categories", subjects=["Music, Math"] * 5, extra_region=["North"] * 5
    )
    (actual,) = extract_counts(
        extractor, make_chunk(subjects=["math, Dance"], extra_region=["NORTH"])
    )
    assert actual == {"Subject: Math": 1, "Region: North": 1}


def test_teacher_title_encodes_gender_and_is_in_no_preset():
    extractor, _ = fit_extractor("teacher_title", prefix=["Mrs."] * 5)
    assert extract_counts(extractor, make_chunk(prefix=["Ms"])) == [{"Teacher's title: female": 1}]
    assert all("teacher_title" not in preset.families for preset in PRESETS.values())


def test_word_ngrams_keep_shared_terms():
    extractor, _ = fit_extractor("words", title=["Red robots"] * 3 + ["secret secret secret"])
    first, second = extract_counts(
        extractor, make_chunk(title=["A red robot, RED", "robots secret"])
    )
    assert first == {
        "“red” in the title": 2,
        "“robot” in the title": 1,
        "“red robot” in the title": 1,
    }
    assert second == {"“robot” in the title": 1}
    weights = next(extractor.extract_sparse(make_chunk(title=["A red robot, RED"]))).weights
    assert weights @ weights == pytest.approx(1)


def test_char_ngrams_overlap_for_misspelt_word():
    titles = [f"Robotics é {word}" for word in ("cat", "dog", "owl")]
    extractor, _ = fit_extractor("fragments", title=titles + [""] * 27)
    chunk = make_chunk(title=["ROBOTICS", "a", "robotiks"], summary=["", "é", "é"])
    ((counts, _),) = extractor.extract_sparse(chunk)
    assert counts.sum(axis=1).tolist() == [7, 1, 5]


def test_spelling_ignores_names():
    actual = extract_dense_values(
        *fit_extractor("spelling", project=["Mr Zbigniew recieves chromebooks"])
    )
    assert actual["Share of misspelt words in the essay about the project"] == [0.25]


def test_interactions_select_predictive_product():
    dense = np.random.default_rng(0).normal(size=(2000, 6)).astype(np.float32)
    labels, numbers = (dense[:, 1] * dense[:, 4] > 0).astype(float), np.arange(6)
    scaling = PairwiseInteractions.fit_scaling(dense, numbers)
    best = scaling.select_best_pairs(dense, labels, np.arange(2000), numbers)[:1]
    interaction = PairwiseInteractions(scaling.means, scaling.scales, best).append_interactions(
        dense
    )[:, -1]
    assert ((interaction > 0) == labels).mean() > 0.95
