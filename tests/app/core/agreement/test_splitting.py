import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.reviewer_group import (
    get_current_decisions,
    get_exported_verdicts,
    import_lists,
    write_batch_file,
)
from triage_app.core.agreement import build_agreement_report, split_batch
from triage_app.core.agreement.assignment import assign_reviewers
from triage_app.core.readers import read_batch
from triage_app.core.review import find_earlier_batches
from triage_app.core.scoring.batch_scoring import load_and_score_batch
from triage_app.core.verdicts import Verdict
from triage_model.errors import TriageError
from triage_resources import SAMPLE_APPLICATIONS_PATH

REVIEWER_NAMES = ["Ann", "Bob", "Zoë O'Neil"]
SUBMITTED_COLUMN = "project_submitted_datetime"


def split_review(team, review, double_review_fraction=0.5, names=REVIEWER_NAMES):
    return list(
        split_batch(
            team.make_scored_batch(review), review, names, double_review_fraction, team.directory
        ).row_counts_by_path
    )


@given(st.integers(1, 600), st.integers(2, 9), st.floats(0, 1), st.integers(0))
def test_assignment_is_even_over_reviewers_ranks_and_pairs(
    row_count, reviewer_count, double_review_fraction, seed
):
    assignments = assign_reviewers(row_count, reviewer_count, double_review_fraction, seed)
    assert (
        assignments == assign_reviewers(row_count, reviewer_count, double_review_fraction, seed)
    ).all()
    reviewer_counts = assignments.sum(axis=0)
    assert set(reviewer_counts) <= {1, 2}
    assert (reviewer_counts == 2).sum() == round(row_count * double_review_fraction)
    assert np.ptp(assignments.cumsum(axis=1), axis=0).max() <= 3
    overlap_counts = (assignments.astype(int) @ assignments.T)[np.triu_indices(reviewer_count, 1)]
    assert np.ptp(overlap_counts) <= 1


def test_split_is_repeatable_only_in_same_store(team):
    scored_batch = load_and_score_batch(SAMPLE_APPLICATIONS_PATH)

    def find_double_review_ids(review, directory_name):
        (directory := team.directory / directory_name).mkdir()
        paths = split_batch(
            scored_batch, review, REVIEWER_NAMES[:2], 0.25, directory
        ).row_counts_by_path
        first, second = (set(read_batch(path).batch.applications["id"]) for path in paths)
        return first & second

    admin, reviewer = (team.add_reviewer(name, SAMPLE_APPLICATIONS_PATH) for name in ("Ada", "Eve"))
    double_review_ids = find_double_review_ids(admin, "first")
    assert find_double_review_ids(admin, "repeated") == double_review_ids
    assert len(find_double_review_ids(reviewer, "guessed") & double_review_ids) < 0.6 * len(
        double_review_ids
    )


def test_split_preserves_scores_and_carts(team):
    scored_batch = load_and_score_batch(SAMPLE_APPLICATIONS_PATH)
    review = team.add_reviewer("Ada", SAMPLE_APPLICATIONS_PATH)
    result = split_batch(scored_batch, review, REVIEWER_NAMES[:2], 0.25, team.directory)
    assert (
        sum(result.row_counts_by_path.values())
        == result.assigned_count + result.double_review_count
        == 1.25 * len(scored_batch.batch)
    )
    for part in map(load_and_score_batch, result.row_counts_by_path):
        rows = np.array(
            [
                scored_batch.loaded_batch.find_row(source_id)
                for source_id in part.batch.applications["id"]
            ]
        )
        assert part.probabilities == pytest.approx(scored_batch.probabilities[rows], abs=1e-7)
        assert part.batch.lines.equals(scored_batch.batch.take_rows(rows).lines)


@pytest.mark.slow
@pytest.mark.parametrize(
    "batch_options",
    [
        {},
        {"drop": ["id"]},
        {"drop": ["teacher_id", SUBMITTED_COLUMN]},
        {"drop": ["id", "teacher_id", SUBMITTED_COLUMN]},
        {
            "drop": ["id", "teacher_id", SUBMITTED_COLUMN],
            "project_title": "Same",
            "project_essay_2": "Same",
        },
        {"id": ["a", "a", "b", "", "", "c"]},
        {
            "id": list("aabcde"),
            "teacher_id": "t",
            SUBMITTED_COLUMN: "",
            "project_title": "",
            "project_essay_2": "x",
        },
        {SUBMITTED_COLUMN: [f"{day}/03/2024" for day in (25, 1, 2, 4, 5, 6)]},
        {"resource_total_cost": ["12,50", "1.299", "2.100", "3.000", "4.000", "5.000"]},
    ],
)
def test_split_and_import_round_trip(team, batch_options):
    admin = team.add_reviewer("Ann", write_batch_file(team.directory / "odd.csv", **batch_options))
    paths, lists, decision_count = split_review(team, admin), [], 0
    assert '"=Title' not in paths[0].read_text("utf-8")
    for name, path in zip(REVIEWER_NAMES, paths, strict=True):
        member = team.add_reviewer(name, path, admin.store if name == "Ann" else None)
        assert not find_earlier_batches(member.store, member.loaded_batch)
        for row in range(len(member.statuses)):
            member.record_decision(row, Verdict.APPROVED)
        decision_count += len(member.statuses)
        lists.append(team.export_list(member))
    assert not import_lists(admin, *lists).unmatched_locations
    report = build_agreement_report(admin.store)
    assert get_exported_verdicts(admin) == ["approved"] * 6
    assert (len(get_current_decisions(admin)), report.agreement.pair_count) == (
        decision_count,
        decision_count - 6,
    )


def test_split_omits_decided_rows_and_decisions(team):
    ann = team.add_reviewer("Ann")
    ann.record_decision(0, Verdict.SENT_BACK, note="Private")
    texts = "".join(path.read_text("utf-8") for path in split_review(team, ann))
    assert "Title 0" not in texts
    other_review = team.add_reviewer("Ada", team.export_list(ann))
    texts = "".join(path.read_text("utf-8") for path in split_review(team, other_review))
    assert "Title 0" in texts
    assert "Private" not in texts


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["Ann"], "at least 2"),
        (["Ann", "ann"], "Two reviewers are called"),
        (["Ann", "../"], "cannot name a file"),
        (list("abcdefg"), "too few for 7"),
        (["Ann", "Old"], "exists already"),
    ],
)
def test_split_error_leaves_directory_unchanged(team, names, message):
    (team.directory / "batch-Old.csv").write_text("kept")
    with pytest.raises(TriageError, match=message):
        split_review(team, team.add_reviewer("Ada"), names=names)
    assert [path.read_text() for path in team.directory.glob("batch-*")] == ["kept"]


def test_split_rejects_part_that_reads_differently(team):
    sizes = ["12,5", "1,250", "2,250", "3,250", "4,250", "5,250"]
    review = team.add_reviewer(
        "Ada", write_batch_file(team.directory / "odd.csv", extra_size=sizes)
    )
    with pytest.raises(TriageError, match="“extra_size” would read differently"):
        split_review(team, review, double_review_fraction=0)
    assert not list(team.directory.glob("odd-*"))


@pytest.mark.parametrize("import_target", ["whole", "part"])
def test_import_withholds_pending_double_reviews(team, import_target):
    full_review = team.add_reviewer("ann")
    ann_path, bob_path, _ = split_review(team, full_review, double_review_fraction=1)
    part, bob = (
        team.add_reviewer("ann", ann_path, full_review.store),
        team.add_reviewer("Bob", bob_path),
    )
    bob.record_bulk_decision(range(4), Verdict.SENT_BACK)
    importer = full_review if import_target == "whole" else part
    assert "Left out 2 applications that you review too" in team.send_list(bob, importer).summary
    part.refresh_decisions()
    assert part.compute_statistics().pending_count == 4
    for row in range(4):
        part.record_decision(row, Verdict.APPROVED)
    repeated = team.send_list(bob, importer)
    assert (repeated.withheld_count, repeated.disputed_count) == (0, 2)


def test_split_with_markup_in_only_one_part(team):
    path = team.directory / "markup.csv"
    path.write_text("id,project_title\np1,<p>Globes &amp; maps</p>\np2,Clay\n")
    parts = split_review(team, team.add_reviewer("Ada", path), 0, REVIEWER_NAMES[:2])
    titles = [read_batch(part).batch.applications["title"].item() for part in parts]
    assert sorted(titles) == ["Clay", "Globes & maps"]
