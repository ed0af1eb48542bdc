import pickle

import numpy as np
import pytest


@pytest.fixture
def serialize(start_cluster):
    from triage_model.parallel.serialization import serialize_payload

    return serialize_payload


def test_block_payload_excludes_other_rows(serialize, labelled_history):
    batch = labelled_history[0]
    block = batch.take_rows(np.arange(100, 200))
    payload = serialize(block)
    assert len(payload) < len(serialize(batch)) / 10
    assert pickle.loads(payload).applications.equals(block.applications)


def test_model_payload_excludes_cached_properties(serialize, starter_model, labelled_history):
    batch = labelled_history[0].take_rows(np.arange(20))
    scores = starter_model.predict_probability(batch)
    restored = pickle.loads(serialize(starter_model))
    assert "_dense_specs" in vars(starter_model.features).keys() - vars(restored.features).keys()
    assert np.array_equal(restored.predict_probability(batch), scores)
