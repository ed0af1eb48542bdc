import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from triage_model.training.folds import assign_folds, group_rows


def test_group_rows_links_keys_transitively():
    teachers, essays = np.zeros((2, 30), int)
    teachers[:4], essays[:4] = [1, 1, 2, 3], [0, 7, 7, 8]
    groups = group_rows([teachers, essays], 5)
    assert groups[0] == groups[1] == groups[2]
    assert len(set(groups)) == 28


def test_group_rows_ignores_placeholder_id():
    teachers = np.array([9] * 80 + [1, 1] + [0] * 18)
    groups = group_rows([teachers], 5)
    assert np.bincount(groups).max() == 2


@given(st.lists(st.tuples(st.integers(0, 60), st.integers(0, 1)), min_size=30), st.integers(0, 9))
def test_folds_keep_groups_and_are_not_empty(rows, seed):
    keys, labels = np.array(rows).T
    groups = group_rows([keys], 5)
    folds = assign_folds(labels.astype(float), groups, 5, seed)
    assert len(set(zip(groups, folds, strict=True))) == len(set(groups))
    assert set(folds) == set(range(5))


def test_folds_are_stratified():
    labels = (np.arange(1000) % 10 > 0).astype(float)
    folds = assign_folds(labels, np.arange(1000), 5, 0)
    assert np.bincount(folds, 1 - labels).tolist() == [20] * 5
