from collections import Counter

import numpy as np
import pytest

from triage_app.core.fast_track import planning, row_hashes
from triage_app.core.fast_track.certificate import write_certificate
from triage_app.core.fast_track.service import FastTrackService, find_blind_rows
from triage_app.core.readers import read_batch
from triage_app.core.retraining.decisions import load_training_decisions
from triage_app.core.review import ReviewService
from triage_app.core.storage import ReviewStore
from triage_app.core.verdicts import ReviewStatus, Verdict
from triage_model.errors import TriageError

ROW_COUNT = 700
MAX_ERROR = 0.1
HEADER = "id,teacher_id,project_grade_category,resource_total_cost,project_essay_2\n"
ROWS = [f"p{n},t{n},<b>{n % 2},100,We need {n} books.\n" for n in range(ROW_COUNT)]


class OpenBatch:
    def __init__(self, store, path, rows, header):
        path.write_text(header + "".join(rows))
        probabilities = np.linspace(0.99, 0.97, len(rows))
        self.review = ReviewService(store, read_batch(path), "Ann", "Model", probabilities)
        self.service = FastTrackService(self.review)
        self.is_flagged = np.zeros(len(rows), bool)

    def update_audit(self, max_error=MAX_ERROR):
        return self.service.update_audit(self.is_flagged, max_error, may_start=True)

    def complete_audit(self, verdict=Verdict.APPROVED):
        while (report := self.update_audit()).status == "auditing":
            self.review.decide_each(report.audit_rows, verdict)
        return report

    def approve_lane(self):
        return self.service.approve_lane(self.is_flagged, MAX_ERROR)

    def get_ids(self, rows):
        return set(self.review.loaded_batch.batch.applications["id"].iloc[rows])


@pytest.fixture
def open_batch(tmp_path, monkeypatch):
    generator = np.random.default_rng(0)
    monkeypatch.setattr(np.random, "default_rng", lambda: generator)
    with ReviewStore() as store:
        yield lambda rows=ROWS, header=HEADER: OpenBatch(
            store, tmp_path / "batch.csv", rows, header
        )


def test_preview_forecasts_without_starting(open_batch):
    batch = open_batch()
    for _ in range(2):
        report = batch.service.update_audit(batch.is_flagged, MAX_ERROR)
        assert report.status == "not-started" and report.audit is None
        assert 0 < report.expected_audit_size < report.expected_saving < ROW_COUNT


def test_forecast_includes_the_round_in_progress(open_batch):
    batch = open_batch()
    preview = batch.service.update_audit(batch.is_flagged, MAX_ERROR)
    assert batch.update_audit().expected_saving == pytest.approx(preview.expected_saving, rel=0.1)


@pytest.mark.parametrize("row_count", [1, 30])
def test_small_batch_is_impossible(open_batch, row_count):
    report = open_batch(ROWS[:row_count]).update_audit()
    assert report.status == "impossible" and report.audit is None


def test_approval_is_one_undo_step_and_no_training_label(open_batch):
    batch = open_batch()
    batch.is_flagged[::10] = True
    ready = batch.complete_audit()
    assert ready.status == "ready" and ready.error_upper_bound <= MAX_ERROR
    assert len(ready.eligible_rows) == ready.lane.unread_count > 300
    assert not batch.is_flagged[ready.eligible_rows].any()

    batch.approve_lane()
    after = batch.update_audit()
    assert not len(after.eligible_rows) and after.lane == ready.lane
    assert after.fast_tracked_rows.tolist() == ready.eligible_rows.tolist()
    assert ready.audit.id in batch.review.get_decision(ready.eligible_rows[0]).reasons[0]
    labelled = load_training_decisions(batch.review.store, Counter())
    assert len(labelled.decisions) == ready.audited_count

    batch.review.undo_operation()
    assert (batch.review.statuses[ready.eligible_rows] == ReviewStatus.TO_REVIEW).all()
    assert batch.update_audit().eligible_rows.tolist() == ready.eligible_rows.tolist()


@pytest.mark.parametrize("verdict", [Verdict.SENT_BACK, Verdict.UNSURE])
def test_errors_survive_undo_and_replacement(open_batch, verdict):
    batch = open_batch()
    rows = batch.update_audit().audit_rows
    batch.review.decide_each(rows, verdict)
    batch.review.undo_operation()
    batch.review.decide_each(rows, Verdict.APPROVED)
    report = open_batch().update_audit()
    assert report.status == "impossible" and report.error_count == len(rows)
    with pytest.raises(TriageError, match="Nothing was approved"):
        batch.approve_lane()


def test_errors_survive_new_submission_times(open_batch):
    header = f"project_submitted_datetime,{HEADER}"
    # A short text is hashed with its time, so it would count as edited.
    long_rows = [row.replace("books", "books " * 12) for row in ROWS]
    batch = open_batch([f"2024-03-01 09:00,{row}" for row in long_rows], header)
    rows = batch.update_audit().audit_rows
    batch.review.decide_each(rows[:9], Verdict.SENT_BACK)
    report = open_batch(
        [f"2024-04-05 10:07,{row}" for row in long_rows[::-1]], header
    ).update_audit()
    assert (report.error_count, len(report.audit_rows)) == (9, len(rows) - 9)


def test_sample_survives_new_order_scores_rules_limit_and_rows(open_batch):
    batch = open_batch()
    batch.is_flagged[100:] = np.arange(600) % 2
    first = batch.update_audit()
    reordered = open_batch([*ROWS[::-1], "new,t,1,100,We need pens.\n"])
    second = reordered.update_audit(0.2)
    assert second.audit.id == first.audit.id
    assert reordered.get_ids(second.audit_rows) == batch.get_ids(first.audit_rows)


def test_failed_audit_is_not_restarted_by_edits(open_batch):
    failed = open_batch().complete_audit(Verdict.SENT_BACK)
    for old, new in [("books", "pens"), (",100,", ",200,")]:
        report = open_batch([row.replace(old, new) for row in ROWS]).update_audit()
        assert (report.status, report.audit.id) == ("impossible", failed.audit.id)


def test_skipped_or_bulk_approved_sample_is_no_evidence(open_batch):
    batch = open_batch()
    first, *others = batch.update_audit().audit_rows
    batch.review.decide_each(others, Verdict.APPROVED)
    batch.review.record_bulk_decision([first], Verdict.APPROVED)
    report = batch.update_audit()
    assert report.status == "auditing" and report.audit_rows.tolist() == [first]
    assert report.lane is None


def test_edited_flagged_or_objected_rows_are_not_approved(open_batch):
    ready = open_batch().complete_audit()
    edited, repriced, flagged, objected = excluded = ready.eligible_rows[:4].tolist()
    rows = list(ROWS)
    rows[edited] = rows[edited].replace("books", "knives")
    rows[repriced] = rows[repriced].replace(",100,", ",9000,")
    batch = open_batch(rows)
    batch.is_flagged[flagged] = True
    batch.review.decide_each([objected], Verdict.SENT_BACK)
    batch.review.undo_operation()
    approved = batch.approve_lane().fast_tracked_rows
    assert set(approved) == set(ready.eligible_rows) - set(excluded)


def test_rows_edited_before_their_round_is_drawn_are_not_approved(open_batch, monkeypatch):
    monkeypatch.setattr(planning, "MAX_ROUND_LENGTH", 200)
    assert open_batch().update_audit().audit.rounds[0].length <= 200
    rows = list(ROWS)
    rows[300:320] = [row.replace("books", "knife") for row in rows[300:320]]
    rows[320:340] = [row.replace(",100,", ",900,") for row in rows[320:340]]
    batch = open_batch(rows)
    assert batch.complete_audit().lane.length > 340
    assert not set(batch.approve_lane().fast_tracked_rows) & set(range(300, 340))


def test_removed_sample_keeps_its_outcome_or_counts_as_errors(open_batch):
    batch = open_batch()
    sampled = batch.update_audit().audit_rows
    batch.review.decide_each(sampled[:5], Verdict.APPROVED)
    batch.update_audit()
    report = open_batch([row for n, row in enumerate(ROWS) if n not in sampled]).update_audit()
    assert report.status == "impossible" and report.error_count == len(sampled) - 5
    assert batch.update_audit().audit_rows.tolist() == sampled[5:].tolist()


def test_new_applications_get_their_own_audit(open_batch):
    failed = open_batch().complete_audit(Verdict.SENT_BACK)
    new_rows = [f"q{n},u{n},1,100,We need {n} pens.\n" for n in range(ROW_COUNT)]
    report = open_batch(ROWS + new_rows).complete_audit()
    assert report.audit.id != failed.audit.id and report.eligible_rows.min() >= ROW_COUNT


def test_blind_rows_are_found_in_any_order_until_the_audit_ends(open_batch):
    batch = open_batch()
    expected_ids = batch.get_ids(batch.update_audit().mixed_rows)
    open_batch(ROWS[-1:]).update_audit()
    reordered = open_batch(ROWS[::-1])
    assert reordered.get_ids(find_blind_rows(reordered.review)) == expected_ids
    batch.complete_audit()
    assert not len(find_blind_rows(reordered.review))


def test_preview_draws_no_round_and_keeps_the_limit(open_batch):
    batch = open_batch()
    first = batch.update_audit()
    batch.review.decide_each(first.audit_rows, Verdict.APPROVED)
    preview = batch.service.update_audit(batch.is_flagged, MAX_ERROR, is_preview=True)
    assert (preview.status, preview.round_count) == ("auditing", 1)
    assert batch.service.update_audit(batch.is_flagged, 0.5, is_preview=True).max_error == 0.5
    assert batch.service.update_audit(batch.is_flagged).max_error == MAX_ERROR


def test_stricter_second_approval_does_not_understate_the_bound(open_batch):
    batch = open_batch()
    report = batch.complete_audit()
    last_sampled_rows = report.audit.rounds[-1].sampled_indices[-5:]
    batch.review.decide_each(last_sampled_rows, Verdict.SENT_BACK)
    first = batch.service.approve_lane(batch.is_flagged, 0.5)
    batch.review.clear_decision(batch.review.get_decision(first.fast_tracked_rows[0]))
    second = batch.service.approve_lane(batch.is_flagged, report.error_upper_bound * 1.2)
    assert second.lane.length < first.lane.length
    assert second.fast_tracked_rows.tolist() == first.fast_tracked_rows.tolist()
    assert batch.update_audit().audit.approval.lane == first.lane


def test_approval_needs_a_limit_above_the_default_restated(open_batch):
    batch = open_batch()
    rows = batch.complete_audit().eligible_rows
    with pytest.raises(TriageError, match=r"add --max-error 0\.1\."):
        batch.service.approve_lane(batch.is_flagged)
    assert (batch.review.statuses[rows] == ReviewStatus.TO_REVIEW).all()


def test_approval_does_not_replace_a_concurrent_decision(open_batch):
    batch = open_batch()
    rows = batch.complete_audit().eligible_rows
    open_batch().review.record_decision(rows[0], Verdict.SENT_BACK)
    with pytest.raises(TriageError, match="decided meanwhile"):
        batch.review.record_bulk_decision(rows, Verdict.APPROVED, require_undecided=True)


def test_two_unfinished_audits_continue_in_turn(open_batch):
    new_rows = [f"q{n},u{n},1,100,We need {n} pens.\n" for n in range(ROW_COUNT)]
    first, second = open_batch().update_audit(), open_batch(new_rows).update_audit()
    batch = open_batch(ROWS + new_rows)
    assert set(second.audit_rows + ROW_COUNT) <= set(batch.update_audit().mixed_rows)
    for expected in (first, second):
        assert batch.complete_audit().audit.id == expected.audit.id
        assert len(batch.approve_lane().fast_tracked_rows) > 300


def test_starting_hashes_only_the_first_round(open_batch, monkeypatch):
    hashed_counts, hash_applications = [], row_hashes.hash_applications
    monkeypatch.setattr(planning, "MAX_ROUND_LENGTH", 100)
    monkeypatch.setattr(
        row_hashes,
        "hash_applications",
        lambda batch: hashed_counts.append(len(batch)) or hash_applications(batch),
    )
    assert open_batch().update_audit().status == "auditing"
    assert hashed_counts == [100]


def test_failed_audit_is_not_restarted_by_new_ids(open_batch):
    failed = open_batch().complete_audit(Verdict.SENT_BACK)
    report = open_batch([f"x{row}" for row in ROWS]).update_audit()
    assert (report.status, report.audit.id) == ("impossible", failed.audit.id)


def test_certificate_needs_approvals_and_escapes_groups(open_batch, tmp_path):
    batch, path = open_batch(), tmp_path / "certificate.html"
    ready = batch.complete_audit()
    with pytest.raises(TriageError, match="no certificate"):
        write_certificate(ready, batch.review.loaded_batch, path)
    batch.approve_lane()
    write_certificate(open_batch().update_audit(), batch.review.loaded_batch, path)
    page = path.read_text("utf-8")
    assert f"<td>{ready.lane.sample_size}</td>" in page
    assert "&lt;b&gt;1" in page and "<b>" not in page
