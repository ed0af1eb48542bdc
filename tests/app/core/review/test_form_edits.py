"""Which changes to a form's other columns return a decided application to the queue."""

import numpy as np
import pytest

from tests.support.grant_form import make_grant_form, read_grant_form
from triage_app.core.review.diff import compute_field_diffs, has_edited_extra_answer
from triage_app.core.storage.contents import iter_contents
from triage_app.core.storage.digests import VersionDigest

FORM = make_grant_form(1, seed=1).drop(columns="Amount")


def read_content(cells, mapping):
    return next(iter_contents(read_grant_form(FORM.assign(**cells), mapping), np.array([0])))


@pytest.mark.parametrize(
    ("heading", "before", "after", "is_changed"),
    [
        ("Amount requested", "£1,500", "£99,000", True),
        ("Requested funds (USD)", "1500", "1600", True),
        ("How much are you asking for?", "1500", "1600", True),
        ("Budget", "£1,500", "1500.00", False),
        ("Budget", "1500", "", False),
        ("Days in the queue", "3", "10", False),
    ],
)
def test_changed_amount_is_an_edit(heading, before, after, is_changed):
    contents = [read_content({heading: cell}, {heading: "number"}) for cell in (before, after)]
    old_digest, new_digest = map(VersionDigest.from_content, contents)
    assert old_digest.is_compatible_with(new_digest) != is_changed
    assert [diff.heading for diff in compute_field_diffs(*contents)] == [heading] * is_changed


@pytest.mark.parametrize(("answer", "is_changed"), [("None", False), ("The library", True)])
def test_category_that_becomes_a_question_is_compared_as_a_category(answer, is_changed):
    before = read_content({"Partners": "None"}, {"Partners": "category"})
    after = read_content({"Partners": answer}, {"Partners": "text"})
    assert has_edited_extra_answer(before, after) == is_changed
