import pytest

from tests.support.reviewer_group import ReviewerGroup


@pytest.fixture
def team(tmp_path, starter_model):
    with ReviewerGroup(tmp_path, starter_model) as group:
        yield group
