import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from triage_model.data.batch import Batch
from triage_model.data.inputs import clear_inputs, list_inputs
from triage_model.training.leakage import sample_undecided, screen_inputs

ROW_COUNT = 600
RANDOM = np.random.default_rng(0)
LABELS = (RANDOM.random(ROW_COUNT) < 0.7).astype(float)
NOISE = RANDOM.random(ROW_COUNT)


def make_batch(values, project="We need books."):
    cells = pd.Series(values).astype("str").fillna("")
    table = pd.DataFrame({"title": "Books", "project": project, "extra_x": cells})
    return Batch.from_frames(table, None, table[["extra_x"]].apply(pd.to_numeric, errors="coerce"))


def screen_by_key(batch, *undecided_batches):
    return {item.input.key: item for item in screen_inputs(batch, LABELS, undecided_batches)}


@pytest.mark.parametrize(
    "values",
    [
        np.where(LABELS, "funded", "closed"),
        np.round(LABELS * 3 + NOISE * 4),  # a rubric score
        np.where((LABELS == 0) & (NOISE < 0.9) | (NOISE > 0.97), "yes", "no"),
        np.where(LABELS, NOISE * 1000, np.nan),  # the amount awarded
    ],
)
def test_predictive_input_is_unsafe(values):
    batch = make_batch(values)
    screened = screen_by_key(batch)["extra_x"]
    assert "predicts too well" in screened.warning
    assert screened.is_unsafe


@pytest.mark.parametrize("unset_value", ["", "0"])
def test_input_absent_from_undecided_rows_is_unsafe(unset_value):
    screened = screen_by_key(make_batch(NOISE), make_batch([unset_value] * 8))
    assert "absent from 100% of undecided" in screened["extra_x"].warning
    assert [key for key, item in screened.items() if item.is_unsafe] == ["extra_x"]


def test_unfinished_drafts_do_not_count_as_undecided():
    drafts = sample_undecided(make_batch([""] * 50, project=""), np.ones(50, bool))
    assert not any(item.warning for item in screen_by_key(make_batch(NOISE), drafts).values())


def test_eligibility_rule_and_leaking_word_warn_but_stay():
    is_marked = (LABELS == 0) & (NOISE < 0.4)
    essays = np.where(is_marked, "We need books. (cancelled)", "We need books.")
    screened = screen_by_key(make_batch(np.where(is_marked, "abroad", "home"), essays))
    assert "one value has only one outcome" in screened["extra_x"].warning
    assert "one word has only one outcome" in screened["project"].warning
    assert not any(item.is_unsafe for item in screened.values())


@settings(max_examples=15)
@given(st.integers(0, 1000), st.sampled_from([2, 30, 10_000]), st.sampled_from(["", "value "]))
def test_random_input_has_no_warning(seed, value_count, prefix):
    codes = np.random.default_rng(seed + 1).integers(value_count, size=ROW_COUNT)
    batch = make_batch([f"{prefix}{code}" for code in codes])
    assert not screen_by_key(batch, batch.take_rows(np.arange(20)))["extra_x"].warning


def test_cleared_inputs_are_not_listed():
    batch = clear_inputs(make_batch(NOISE), {"extra_x", "title"})
    assert [model_input.key for model_input in list_inputs(batch)] == ["project"]
