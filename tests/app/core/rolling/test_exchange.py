"""Splitting, exporting and auditing a joined queue."""

import numpy as np
import pytest

from tests.support.reviewer_group import ReviewerGroup, get_exported_verdicts, write_batch_file
from triage_app.core.agreement import split_batch
from triage_app.core.config.preferences import BatchFiles
from triage_app.core.fast_track.service import FastTrackService
from triage_app.core.readers import read_batch
from triage_app.core.review import ReviewService
from triage_app.core.rolling.joining import join_scored_batches
from triage_app.core.rolling.loading import load_queue
from triage_app.core.scoring.batch_scoring import ScoredBatch
from triage_app.core.storage import ReviewStore
from triage_app.core.verdicts import Verdict
from triage_model.errors import TriageError

IDENTITY_HEADERS = ("id", "teacher_id", "project_submitted_datetime")


@pytest.mark.slow
@pytest.mark.parametrize("drop", [(), IDENTITY_HEADERS[:1], IDENTITY_HEADERS])
def test_filtered_split_of_joined_queue_imports_to_same_rows(tmp_path, starter_model, drop):
    first = write_batch_file(tmp_path / "first.csv", 3, drop)
    second = write_batch_file(
        tmp_path / "second.csv",
        3,
        (*drop, "project_title"),
        id=list("abc"),
        teacher_id=list("xyz"),
        Name=["Paint", "Clay", "Glue"],
        project_essay_2=["For murals.", "For pots.", "For collages."],
    )
    files = [BatchFiles(path=first), BatchFiles(path=second, mapping={"Name": "project_title"})]
    scored_batch = load_queue(files).scored_batch
    with pytest.raises(TriageError, match="read from"):
        scored_batch.loaded_batch.check_not_source(second)
    with ReviewerGroup(tmp_path, starter_model) as group:
        store = group.add_reviewer("Admin").store
        admin = ReviewService(store, scored_batch.loaded_batch, "Admin", "", np.zeros(6))
        rows = np.array([0, 3, 5])
        result = split_batch(scored_batch, admin, ["Ann", "Bo"], 0, tmp_path, filtered_rows=rows)
        assert result.summary.endswith("The filter left out 3.")
        for path, row_count in result.row_counts_by_path.items():
            reviewer = group.add_reviewer(path.stem, path)
            reviewer.decide_each(range(row_count), Verdict.APPROVED)
            group.send_list(reviewer, admin)
        assert np.flatnonzero(get_exported_verdicts(admin)).tolist() == rows.tolist()
        exported = read_batch(group.export_list(admin)).batch.applications
        assert sorted(exported["title"]) == sorted(scored_batch.batch.applications["title"])


@pytest.mark.parametrize("drop", [(), IDENTITY_HEADERS])
def test_running_audit_ignores_added_rows_and_questions(tmp_path, drop):
    first = write_batch_file(tmp_path / "first.csv", 700, drop)
    second = write_batch_file(tmp_path / "second.csv", 720, drop, Why=[""] * 700 + ["So."] * 20)
    second.write_text("".join(np.delete(second.read_text().splitlines(True), range(1, 701))))
    queue, added = (
        ScoredBatch(batch, None, np.linspace(0.99, 0.97, len(batch.batch)), None)
        for batch in (read_batch(first), read_batch(second, mapping={"Why": "request"}))
    )
    result = join_scored_batches(queue, added, (0, 1))
    joined = result.scored_batch
    with ReviewStore() as store:
        review = ReviewService(store, queue.loaded_batch, "Ann", "Model", queue.probabilities)
        started = FastTrackService(review).update_audit(np.zeros(700, bool), 0.1, may_start=True)
        review = review.extend_batch(
            joined.loaded_batch, joined.probabilities, result.update.changed_rows
        )
        service, is_flagged = FastTrackService(review), np.zeros(720, bool)
        report = service.update_audit(is_flagged)
        assert report.audit_rows.tolist() == started.audit_rows.tolist() != []
        while (report := service.update_audit(is_flagged)).status == "auditing":
            review.decide_each(report.audit_rows, Verdict.APPROVED)
        assert (report.audit.id, report.error_count) == (started.audit.id, 0)
        assert len(report.eligible_rows) > 300 and report.eligible_rows.max() < 700
