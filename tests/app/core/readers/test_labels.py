import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from triage_app.core.readers import (
    AmbiguousLabelsError,
    LabelValues,
    describe_labels,
    list_label_candidates,
    read_labels,
)
from triage_model.errors import TriageError

NAN = np.nan
STATUSES = ["Funded", "Declined", " funded", "Withdrawn", "", "Declined", "DECLINED"]


@pytest.fixture
def read_status(read_content):
    def read_status(cells, header="Status"):
        rows = (f"Title {index},{'AB'[index % 2]},{cell}\n" for index, cell in enumerate(cells))
        return read_content(f"project_title,Region,{header}\n{''.join(rows)}")

    return read_status


def test_label_formats(read_status):
    cells = ["1", "0.0", "Yes", " no", "TRUE", "false", "Approved", "rejected", ""]
    labels = read_labels(read_status(cells, "Project is approved"))
    np.testing.assert_array_equal(labels, [1, 0, 1, 0, 1, 0, 1, 0, np.nan])


def test_probability_labels_require_explicit_column(read_status):
    loaded_batch = read_status(["0.25", "yes"], "project_is_approved")
    assert read_labels(loaded_batch, "project_is_approved").tolist() == [0.25, 1]
    with pytest.raises(TriageError, match="name the column"):
        read_labels(loaded_batch)


@pytest.mark.parametrize(
    ("column", "expected_message"),
    [("approval_probability", "own output"), ("x", "no column")],
)
def test_exported_scores_rejected_as_labels(read_content, column, expected_message):
    loaded_batch = read_content(
        "rank,id,approval_probability,decision,project_title\n1,p1,1,approved,Art\n"
    )
    assert read_labels(loaded_batch, "decision").tolist() == [1]
    with pytest.raises(TriageError, match=expected_message):
        read_labels(loaded_batch, column)


@pytest.mark.parametrize(
    ("cells", "values", "expected"),
    [
        (STATUSES, LabelValues(("FUNDED",), ("declined",)), [1, 0, 1, NAN, NAN, 0, 0]),
        (STATUSES, LabelValues(("Funded",), ("Withdrawn", "")), [1, NAN, 1, 0, 0, NAN, NAN]),
        (["Funded", "Not funded", ""], LabelValues(("Funded",)), [1, 0, NAN]),
        (["Funded", "Not funded", ""], LabelValues(negative=("Not funded",)), [1, 0, NAN]),
        (["Funded", "Pending"], LabelValues(("Funded",), skipped=("Pending",)), [1, NAN]),
        (["checked", "", ""], LabelValues(("checked",)), [1, 0, 0]),
        (["Grant", "None", ""], LabelValues(("Grant",)), [1, 0, NAN]),
        (["0", "1"], LabelValues(("0",)), [1, 0]),
    ],
)
def test_given_values_determine_labels(read_status, cells, values, expected):
    np.testing.assert_array_equal(read_labels(read_status(cells), "status", values), expected)


@pytest.mark.parametrize(
    ("values", "expected_message"),
    [
        (LabelValues(), "not a known label"),
        (LabelValues(("Funded",)), "several other values"),
        (LabelValues(("Fnuded",), ("Declined",)), 'no label is "fnuded"'),
        (LabelValues(("Funded",), ("funded",)), "both positive and negative"),
    ],
)
def test_ambiguous_values_are_listed_with_counts(read_status, values, expected_message):
    with pytest.raises(AmbiguousLabelsError, match=expected_message) as raised:
        read_labels(read_status(STATUSES), "Status", values)
    assert '"Declined" (3), "Funded" (2), "Withdrawn" (1), empty (1)' in str(raised.value)


def test_checkbox_column_needs_a_choice(read_status):
    with pytest.raises(AmbiguousLabelsError, match="declined or undecided"):
        read_labels(read_status(["TRUE", "", "TRUE"]), "Status")


def test_missing_label_column_suggests_a_candidate(read_status):
    loaded_batch = read_status(STATUSES)
    assert [column.header for column in list_label_candidates(loaded_batch)] == ["Status", "Region"]
    with pytest.raises(AmbiguousLabelsError, match='such as "Status"'):
        read_labels(loaded_batch)


def test_description_counts_skipped_values(read_status):
    loaded_batch = read_status(STATUSES)
    labels = read_labels(loaded_batch, "Status", LabelValues(("Funded",), ("Declined",)))
    assert describe_labels(loaded_batch, "Status", labels).endswith(
        'Approved: "Funded" (2). Declined: "Declined" (3). Skipped: "Withdrawn" (1), empty (1).'
    )


def test_export_needs_no_choice_and_skips_unread_rows(read_content):
    decisions = ["approved,no", "sent back,no", "unsure,no", "disputed,", ",", "approved,yes"]
    rows = (f"{rank},p{rank},0.5,{cells},Art\n" for rank, cells in enumerate(decisions))
    header = "rank,id,approval_probability,decision,decided_in_bulk,project_title\n"
    labels = read_labels(read_content(header + "".join(rows)))
    np.testing.assert_array_equal(labels, [1, 0, NAN, NAN, NAN, NAN])


@given(st.permutations(["a", "b", "c", "d", ""]), st.integers(1, 2), st.integers(1, 2))
def test_swapping_outcomes_inverts_labels(values, positive_count, negative_count):
    positive, negative = tuple(values[:positive_count]), tuple(values[-negative_count:])
    counts = dict.fromkeys(sorted(values), 1)
    labels = np.array([*LabelValues(positive, negative).assign_labels(counts).values()])
    swapped = np.array([*LabelValues(negative, positive).assign_labels(counts).values()])
    np.testing.assert_array_equal(labels, 1 - swapped)
    assert np.nansum(labels) == positive_count
