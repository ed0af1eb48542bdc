import numpy as np

from tests.support.batches import make_batch
from triage_app.core.checks.similarity import SimilarityIndex


def get_keys(matches):
    return [match.key for match in matches]


def test_find_nearest_returns_similar_requests_only(sample_batch):
    index = SimilarityIndex()
    assert index.find_nearest(sample_batch, 35) == []
    index.add_applications(sample_batch, range(64))
    assert get_keys(index.find_nearest(sample_batch, 35)) == [35, 15, 42]  # all ask for headphones
    assert get_keys(index.find_nearest(sample_batch, 35, excluded_key=35, max_count=1)) == [15]
    assert index.find_nearest(sample_batch, 38, excluded_key=38) == []  # snowshoes
    assert index.find_nearest(make_batch(title=[""]), 0) == []


def test_add_applications_replaces_existing_key(sample_batch):
    index, stools = SimilarityIndex(), sample_batch.take_rows(np.array([9]))
    index.add_applications(stools, ["stools"])
    index.add_applications(stools, ["stools"])
    index.add_applications(sample_batch.take_rows(np.zeros(100, int)), range(100))
    assert get_keys(index.find_nearest(sample_batch, 29)) == ["stools"]
