from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from tests.support.loaded_batches import make_loaded_batch
from tests.support.matching import ANONYMOUS, decide_all_rows, get_matched_notes
from triage_app.core.export import export_batch
from triage_app.core.readers import read_batch
from triage_app.core.review import ReviewService, find_earlier_batches
from triage_app.core.scoring.batch_scoring import ScoredBatch, compute_ranks
from triage_app.core.verdicts import ReviewStatus, Verdict
from triage_model.simulation import simulate_applications


def save_and_read(directory, applications, resources, **options):
    directory.mkdir()
    applications.to_csv(directory / "applications.csv", index=False, **options)
    if resources is not None:
        resources.to_csv(directory / "resources.csv", index=False, **options)
    return read_batch(directory / "applications.csv")


def export_and_read(loaded_batch, path):
    probabilities = np.linspace(0, 1, len(loaded_batch.batch))
    model = SimpleNamespace(card=SimpleNamespace(name="Invented"), is_provisional=lambda _: False)
    export_batch(
        ScoredBatch(loaded_batch, model, probabilities, compute_ranks(probabilities)), path
    )
    return read_batch(path)


def test_matching_ignores_file_format(store, tmp_path):
    applications, resources = simulate_applications(30, 1)
    applications.loc[0, "project_title"] = "=Maths + art"
    applications.loc[1, "project_essay_2"] = "- One\nand two"
    resources.loc[0, "description"] = "+ Size paper"
    original = save_and_read(tmp_path / "original", applications, resources)
    times = pd.to_datetime(applications["project_submitted_datetime"])
    excel = applications.assign(
        project_submitted_datetime=times.dt.strftime("%m/%d/%Y %H:%M"),
        project_essay_2=applications["project_essay_2"].str.replace("\n", "\r\n"),
    )
    forms = [
        original,
        save_and_read(tmp_path / "excel", excel, resources[::-1], lineterminator="\r\n"),
        save_and_read(tmp_path / "no carts", applications, None),
        export_and_read(original, tmp_path / "export.csv"),
    ]
    for first in forms:
        ReviewService(store, first).record_bulk_decision(range(30), Verdict.APPROVED)
        for second in forms:
            assert find_earlier_batches(store, second) == []
            assert (ReviewService(store, second).statuses == ReviewStatus.APPROVED).all()
    assert len(store.get_history_page()) == 30


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"teacher": ""}, ["0", "1"]),
        ({"submitted": pd.NaT}, ["0", "1"]),
        ({"id": ["1", "2"], "teacher": ["7", "1.23E+11"]}, ["0", "1"]),
        ({"teacher": ["007", "someone else"]}, ["0", None]),
        ({"submitted": pd.to_datetime(["2024-03-20 09:00", "2024-03-20 10:07"])}, ["0", None]),
        ({"title": ["Title 0", "Another"]}, ["0", "1*"]),
    ],
)
def test_matching_uses_id_teacher_and_time(store, columns, expected):
    original = {"id": ["01", "02"], "teacher": ["007", "123456789012"]}
    decide_all_rows(store, make_loaded_batch(2, **original))
    assert (
        get_matched_notes(ReviewService(store, make_loaded_batch(2, **original | columns)))
        == expected
    )


def test_matching_detects_changed_cart(store):
    lines = [(0, "Pen", 1, 2), (0, "Ink", 3, 2), (1, "Map", 1, 5), (2, "Cup", 1, 1)]
    decide_all_rows(store, make_loaded_batch(3, lines))
    lines = [(0, "Pen", 3, 2), (0, "Ink", 1, 2), (1, "Map", 1, 5.01), (2, "Cup", 1, 1)]
    review = ReviewService(store, make_loaded_batch(3, lines))
    assert get_matched_notes(review) == ["0*", "1*", "2"]
    assert review.build_export_table()["decision"].to_pylist() == [None, None, "sent back"]
    assert review.get_decision(1).reasons == ("Vague",)
    ((field, segments, _),) = review.compute_diffs(1)
    assert field == "cart" and "$5.01" in [segment.text.strip() for segment in segments]
    assert get_matched_notes(ReviewService(store, make_loaded_batch(3, total_cost=[8, 6, 1]))) == [
        "0",
        "1*",
        "2",
    ]


def test_matching_distinguishes_duplicate_ids(store):
    def make_duplicates(*essays):
        same = {"id": "p", "teacher": "t", "submitted": pd.Timestamp(2024, 1, 1), "title": "T"}
        return make_loaded_batch(len(essays), project=essays, **same)

    decide_all_rows(store, make_duplicates("a", "b", "b"))
    assert get_matched_notes(ReviewService(store, make_duplicates("a", "b", "b"))) == [
        "0",
        "1",
        "2",
    ]
    assert get_matched_notes(ReviewService(store, make_duplicates("new", "b", "b", "a"))) == [
        None,
        "1",
        "2",
        "0",
    ]
    review = ReviewService(store, make_duplicates("a2", "b", "b"))
    assert get_matched_notes(review) == ["0*", "1", "2"]
    review.record_decision(0, Verdict.APPROVED, note="again")
    assert get_matched_notes(ReviewService(store, make_duplicates("a2", "b", "b", "a"))) == [
        "again",
        "1",
        "2",
        None,
    ]


def test_matching_anonymous_rows_requires_earlier_batch(store):
    decide_all_rows(store, make_loaded_batch(2, name="march.csv", **ANONYMOUS))
    same = make_loaded_batch(2, name="renamed.csv", **ANONYMOUS)
    assert find_earlier_batches(store, same) == []
    assert get_matched_notes(ReviewService(store, same)) == ["0", "1"]

    unrelated = make_loaded_batch(
        2, project=["We need 8 more books.", "We need 9 more books."], **ANONYMOUS
    )
    assert [
        (batch.match_count, batch.same_text_count)
        for batch in find_earlier_batches(store, unrelated)
    ] == [(2, 0)]
    assert get_matched_notes(ReviewService(store, unrelated)) == [None, None]
    ReviewService(store, unrelated).record_decision(0, Verdict.APPROVED)

    newer = make_loaded_batch(3, title=["Title 0", "Revised", "New"], **ANONYMOUS)
    best_match, _ = find_earlier_batches(store, newer)
    assert (best_match.name, best_match.match_count, best_match.same_text_count) == (
        "renamed.csv",
        2,
        1,
    )
    assert get_matched_notes(ReviewService(store, newer, earlier_batch=best_match)) == [
        "0",
        "1*",
        None,
    ]
    assert find_earlier_batches(store, newer) == []
    assert get_matched_notes(ReviewService(store, newer)) == ["0", "1*", None]


@pytest.mark.parametrize("columns", [ANONYMOUS, {"teacher": "t", "submitted": pd.NaT}])
def test_matching_without_ids_uses_text(store, columns):
    def make_batch_without_ids(titles, essays):
        ids = [str(row + 2) for row in range(len(titles))]
        return make_loaded_batch(
            len(ids), has_ids=False, id=ids, title=titles, project=essays, **columns
        )

    decide_all_rows(store, make_batch_without_ids(["A", "B", "C"], ["a", "b", "c"]))
    assert find_earlier_batches(store, make_batch_without_ids(["X"], ["x"])) == []
    newer = make_batch_without_ids(["X", "B", "Y", "A"], ["x", "b2", "y", "a"])
    (earlier,) = find_earlier_batches(store, newer)
    assert get_matched_notes(ReviewService(store, newer)) == [None] * 4
    assert get_matched_notes(ReviewService(store, newer, earlier_batch=earlier)) == [
        None,
        "1*",
        None,
        "0",
    ]


def test_matching_export_of_file_without_ids(store, tmp_path):
    original = save_and_read(
        tmp_path / "original", simulate_applications(5, 1)[0].drop(columns="id"), None
    )
    decide_all_rows(store, original)
    review = ReviewService(store, export_and_read(original, tmp_path / "export.csv"))
    assert get_matched_notes(review) == ["4", "3", "2", "1", "0"]
