import pytest


@pytest.mark.parametrize(
    ("ids", "expected_rows"),
    [
        (["123456789012345000", "223456789012345000"], [2, 3]),
        (["123456789012345671", "223456789012345000"], []),
        (["123456789012345671", "2.23457E+17"], [3]),
        (["p1", "1000"], []),
    ],
)
def test_rounded_ids_warn_that_decisions_may_not_resume(read_content, ids, expected_rows):
    loaded_batch = read_content("id,project_title\n" + "".join(f"{id_},Art\n" for id_ in ids))
    assert [warning.row for warning in loaded_batch.warnings] == expected_rows
    assert all("decision resumes only if" in warning.message for warning in loaded_batch.warnings)
