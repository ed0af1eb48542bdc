import numpy as np
import pandas as pd
import pytest

from tests.support.joined_files import join_files, make_file
from tests.support.loaded_batches import make_loaded_batch
from triage_app.core.readers import read_batch
from triage_app.core.readers.joined_batch import select_rows
from triage_app.core.verdicts import ReviewStatus, Verdict
from triage_model.errors import TriageError
from triage_resources import SAMPLE_APPLICATIONS_PATH


def test_publish_batch_round_trip(team_fixture, small_model):
    loaded_batch = read_batch(SAMPLE_APPLICATIONS_PATH)
    team_fixture.publish_batch(loaded_batch)
    ann = team_fixture.open_driver("ann")
    for path in (ann.team.membership.directory / "files").iterdir():
        path.write_bytes(b"damaged")
    scored = ann.team.open_publication(ann.batch.publication).scored_batch
    assert scored.batch.schema == loaded_batch.batch.schema
    for part in ("applications", "lines", "extra_numbers"):
        pd.testing.assert_frame_equal(
            getattr(scored.batch, part), getattr(loaded_batch.batch, part), check_column_type=False
        )
    pd.testing.assert_frame_equal(scored.loaded_batch.source_table, loaded_batch.source_table)
    assert scored.loaded_batch.summary == loaded_batch.summary and not scored.is_sample
    assert np.array_equal(scored.probabilities, small_model.predict_probability(loaded_batch.batch))


def test_publish_joined_queue_and_filtered_rows(team_fixture):
    first = make_file([0, 1, 2])
    joined = join_files(first, make_file([1, 2, 3], edited=[1])).scored_batch.loaded_batch
    team_fixture.publish_batch(first)
    ann = team_fixture.open_driver("ann")
    ann.review.decide_each([0, 1], Verdict.APPROVED)
    ann.sync_decisions()
    team_fixture.publish_batch(joined)
    approved, changed, pending = ReviewStatus.APPROVED, ReviewStatus.CHANGED, ReviewStatus.TO_REVIEW
    statuses = team_fixture.open_driver("bo").review.statuses
    assert statuses.tolist() == [approved, changed, pending, pending]
    with pytest.raises(TriageError, match="withdraw that batch first"):
        team_fixture.publish_batch(first)
    publication = team_fixture.publish_batch(select_rows(joined, np.array([3, 0])))
    statuses = team_fixture.open_driver("cy", publication.name).review.statuses
    assert statuses.tolist() == [approved, pending]


def test_publish_model_reranks_batches(team_fixture, starter_model):
    from triage_app.core.team.publishing import publish_model, withdraw_batch

    loaded_batch = read_batch(SAMPLE_APPLICATIONS_PATH)
    team_fixture.publish_batch(loaded_batch)
    ann, ada = team_fixture.open_driver("ann"), team_fixture.connect_client("ada")
    ann.review.record_decision(ann.claim_next_row(), Verdict.APPROVED)
    publish_model(ada, starter_model)
    assert ann.batch.publication not in ann.sync_decisions().team.team_config.publications
    bo = team_fixture.open_driver("bo")
    assert np.array_equal(
        bo.batch.scored_batch.probabilities, starter_model.predict_probability(loaded_batch.batch)
    )
    assert bo.ranked_rows != ann.ranked_rows
    assert bo.claim_next_row() == next(row for row in bo.ranked_rows if row != ann.ranked_rows[0])

    withdraw_batch(ada, bo.batch.publication)
    assert bo.claim_next_row() is None
    assert team_fixture.execute_sql("SELECT count(DISTINCT file) FROM pieces") == [(1,)]
    assert len(list((bo.sync_decisions().team.membership.directory / "files").iterdir())) == 1
    assert len(ada.store.get_history_page()) == 1
    with pytest.raises(TriageError, match="withdrawn"):
        bo.team.open_publication(bo.batch.publication)


@pytest.mark.parametrize(
    "columns",
    [
        {"id": "p", "teacher": "t", "submitted": pd.Timestamp(2024, 1, 1)},
        {"has_ids": False, "teacher": "", "submitted": pd.NaT},
    ],
)
def test_republish_keeps_decisions_on_ambiguous_rows(team_fixture, columns):
    team_fixture.publish_batch(make_loaded_batch(3, **columns))
    ann = team_fixture.open_driver("ann")
    ann.review.record_decision(1, Verdict.APPROVED)
    ann.sync_decisions()
    published = team_fixture.publish_batch(
        make_loaded_batch(3, **columns), double_review_fraction=1
    )
    bo = team_fixture.open_driver("bo")
    assert bo.review.statuses.tolist() == [0, 1, 0]
    assert bo.team.server.count_pending_applications(published.id) == 2
