"""Decisions resume after a lossy conversion of ids or times, and only on their own application."""

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.loaded_batches import make_loaded_batch
from tests.support.matching import ANONYMOUS, decide_all_rows, get_matched_notes
from triage_app.core.agreement.export_records import _parse_record, match_records_to_rows
from triage_app.core.readers.columns import RECORD_COLUMN
from triage_app.core.review import ReviewService, find_earlier_batches
from triage_app.core.tolerance import are_ids_compatible, is_rounded_id
from triage_model.progress import NULL_PROGRESS

TIMES = pd.to_datetime(["2024-03-09 23:41:07", "2024-03-10 00:02:00", "2024-03-11 13:19:59"])
LONG_IDS = ["123456789012345671", "123456789012345672", "123456789012345999"]
TIME_CONVERSIONS = {
    "daylight saving": TIMES.tz_localize("UTC").tz_convert("America/New_York").tz_localize(None),
    "quarter hour": TIMES + pd.Timedelta(hours=5, minutes=45),
    "date only": TIMES.normalize(),
    "local date only": (TIMES - pd.Timedelta(hours=8)).normalize(),
}
ID_CONVERSIONS = {
    "truncated": lambda text: text[:15] + "000",
    "rounded": lambda text: str(round(int(text), -3)),
    "double": lambda text: str(int(float(text))),
    "truncated double": lambda text: str(int(float(text[:15] + "000"))),
    "16-digit double": lambda text: str(int(float(f"{float(text):.16G}"))),
    "shortest double": lambda text: repr(float(text)),
    "scientific": lambda text: f"{float(text):.5E}",
    "decimal comma": lambda text: f"{float(text):.2E}".replace(".", ","),
    "scientific expanded": lambda text: str(round(int(text), 6 - len(text))),
}


@pytest.mark.parametrize("is_reversed", [False, True])
@pytest.mark.parametrize("conversion", TIME_CONVERSIONS)
def test_decisions_resume_after_a_time_conversion(store, conversion, is_reversed):
    before, after = [TIMES, TIME_CONVERSIONS[conversion]][:: -1 if is_reversed else 1]
    decide_all_rows(store, make_loaded_batch(3, submitted=before))
    loaded_batch = make_loaded_batch(3, submitted=after, title=["Title 0", "Revised", "Title 2"])
    assert get_matched_notes(ReviewService(store, loaded_batch)) == ["0", "1*", "2"]
    assert get_matched_notes(
        ReviewService(store, make_loaded_batch(3, submitted=after, teacher=""))
    ) == [
        "0",
        "1",
        "2",
    ]


@pytest.mark.parametrize(
    "columns",
    [
        {"submitted": TIMES + pd.Timedelta(days=7)},
        {"submitted": TIMES + pd.Timedelta(minutes=7)},
        {"submitted": TIMES.normalize(), "teacher": "another"},
        {"submitted": TIMES.normalize(), "teacher": "", "title": "Another"},
    ],
)
def test_reused_ids_are_new_applications(store, columns):
    decide_all_rows(store, make_loaded_batch(3, submitted=TIMES))
    assert get_matched_notes(ReviewService(store, make_loaded_batch(3, **columns))) == [None] * 3


@pytest.mark.slow
@pytest.mark.parametrize("is_reversed", [False, True])
@pytest.mark.parametrize("conversion", ID_CONVERSIONS)
def test_decisions_resume_after_id_rounding(store, conversion, is_reversed):
    rounded_ids = list(map(ID_CONVERSIONS[conversion], LONG_IDS))
    before, after = [LONG_IDS, rounded_ids][:: -1 if is_reversed else 1]
    common = {"teacher": "t", "submitted": TIMES[0], "title": "Books"}
    decide_all_rows(store, make_loaded_batch(2, id=before[:2], project=["a", "b"], **common))
    loaded_batch = make_loaded_batch(3, id=after[::-1], project=["c", "b", "a"], **common)
    assert get_matched_notes(ReviewService(store, loaded_batch)) == [None, "1", "0"]


@pytest.mark.parametrize("conversion", ["truncated", "scientific"])
def test_decisions_resume_after_every_conversion_at_once(store, conversion):
    decide_all_rows(store, make_loaded_batch(3, id=LONG_IDS, teacher=LONG_IDS, submitted=TIMES))
    rounded_ids = list(map(ID_CONVERSIONS[conversion], LONG_IDS))
    loaded_batch = make_loaded_batch(
        3, id=rounded_ids, teacher=rounded_ids, submitted=TIMES.normalize()
    )
    assert get_matched_notes(ReviewService(store, loaded_batch)) == ["0", "1", "2"]


@settings(derandomize=True, deadline=None, database=None, max_examples=200)
@given(st.integers(10**17, 10**18 - 1).map(str))
def test_a_rounded_id_is_compatible_with_its_original(identifier):
    for convert in ID_CONVERSIONS.values():
        assert are_ids_compatible(identifier, convert(identifier))
        assert is_rounded_id(convert(identifier))


def test_distinct_exact_ids_are_incompatible():
    assert not are_ids_compatible(LONG_IDS[0], LONG_IDS[1])
    assert not are_ids_compatible("123456789010", "123456789011")
    assert not are_ids_compatible("1.23457E+17", "123459000000000001")


def test_a_shared_rounded_id_does_not_identify_an_application(store):
    common = {"id": "1.23457E+17", "teacher": "t", "submitted": TIMES[0].normalize()}
    decide_all_rows(store, make_loaded_batch(1, project="a", **common))
    assert get_matched_notes(ReviewService(store, make_loaded_batch(1, project="b", **common))) == [
        None
    ]


def test_indistinguishable_rows_get_no_decision(store):
    common = {"teacher": "t", "submitted": TIMES[0], "title": "Books", "project": "a"}
    decide_all_rows(store, make_loaded_batch(1, id=[LONG_IDS[1]], **common))
    assert get_matched_notes(
        ReviewService(store, make_loaded_batch(2, id=["1.23457E+17"] * 2, **common))
    ) == [None, None]


def test_rounded_ids_without_teacher_or_time_need_confirmation(store):
    decide_all_rows(store, make_loaded_batch(3, id=LONG_IDS, **ANONYMOUS))
    loaded_batch = make_loaded_batch(3, id="1.23457E+17", **ANONYMOUS)
    (earlier,) = find_earlier_batches(store, loaded_batch)
    assert get_matched_notes(ReviewService(store, loaded_batch)) == [None] * 3
    assert get_matched_notes(ReviewService(store, loaded_batch, earlier_batch=earlier)) == [
        "0",
        "1",
        "2",
    ]


def test_imported_records_match_rows_with_rounded_ids(store):
    cells = (
        decide_all_rows(store, make_loaded_batch(3, id=LONG_IDS))
        .build_export_table()[RECORD_COLUMN]
        .to_pylist()
    )
    records = {
        number: _parse_record(cell, str(number - 2), "") for number, cell in enumerate(cells, 2)
    }
    assert match_records_to_rows(
        make_loaded_batch(3, id="1.23457E+17"), [records], NULL_PROGRESS
    ) == [{2: 0, 3: 1, 4: 2}]


def test_reused_id_and_teacher_with_unrelated_text_is_new_application(store):
    def build_daily_batch(day):
        texts = dict.fromkeys(("title", "students", "project"), f"Day {day}")
        submitted = pd.Timestamp(2024, 3, day)
        return make_loaded_batch(2, teacher="N/A", submitted=submitted, summary="", **texts)

    decide_all_rows(store, build_daily_batch(9))
    assert get_matched_notes(ReviewService(store, build_daily_batch(10))) == [None, None]
