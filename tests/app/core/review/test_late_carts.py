from triage_app.core.readers import read_batch
from triage_app.core.review import ReviewService
from triage_app.core.storage import ReviewStore
from triage_app.core.verdicts import ReviewStatus, Verdict

BATCH = "id,teacher_id,project_title,project_essay_2\n" + "".join(
    f"p{index},t{index},Science,Our students will study pond water with microscopes.\n"
    for index in range(3)
)
CARTS = """id,description,quantity,price
p0,Microscope,2,80
p1,Trampoline,1,349
p2,Microscope,1,80000
"""


def test_late_cart_reopens_only_flagged_applications(tmp_path):
    (path := tmp_path / "applications.csv").write_text(BATCH)
    with ReviewStore() as store:
        ReviewService(store, read_batch(path), "Ann").decide_each([0, 1, 2], Verdict.APPROVED)
        (tmp_path / "resources.csv").write_text(CARTS)
        review = ReviewService(store, read_batch(path), "Ann")
        assert review.statuses.tolist() == [
            ReviewStatus.APPROVED,
            ReviewStatus.CHANGED,
            ReviewStatus.CHANGED,
        ]
        assert review.find_late_cart_rows() == [1, 2]
        assert len(store.get_history_page()) == 3
        (difference,) = review.compute_diffs(1)
        assert difference.field == "cart" and "Trampoline" in difference.segments[0].text

        review.record_decision(1, Verdict.APPROVED)
        assert ReviewService(store, read_batch(path), "Ann").find_late_cart_rows() == [2]
        (tmp_path / "resources.csv").unlink()
        assert set(ReviewService(store, read_batch(path), "Ann").statuses) == {
            ReviewStatus.APPROVED
        }


def test_late_cart_ignores_flag_of_decided_version(tmp_path):
    (path := tmp_path / "applications.csv").write_text(
        "id,teacher_id,project_essay_2,resource_description,resource_total_cost\n"
        "p1,t1,Our students will study pond water with microscopes.,Trampoline,349\n"
    )
    with ReviewStore() as store:
        ReviewService(store, read_batch(path), "Ann").record_decision(0, Verdict.APPROVED)
        (tmp_path / "resources.csv").write_text(
            "id,description,quantity,price\np1,Trampoline,1,349\n"
        )
        loaded_batch = read_batch(path)
        assert len(loaded_batch.batch.lines) == 1
        assert ReviewService(store, loaded_batch, "Ann").statuses.tolist() == [
            ReviewStatus.APPROVED
        ]
