"""Reading forms other than the DonorsChoose one, and reopening their exports."""

import csv
import io
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from triage_app.core.config import column_mappings
from triage_app.core.export import build_ranked_table, write_export_file
from triage_app.core.readers import NoTextColumnError, ReadOptions, read_batch, read_file_preview
from triage_app.core.scoring.batch_scoring import ScoredBatch
from triage_model.data.schema import ColumnKind

GUESS = ReadOptions(accept_guesses=True)
FORM = {
    "Ref": ["a1", "a2"],
    "Email": ["ana@example.org", "ben@example.org"],
    "Project name": ["An orchard", "Bikes to work"],
    "What will you do?": [
        "We will plant an orchard behind the library and share the fruit.",
        "Our volunteers repair donated bicycles and lend them to new workers.",
    ],
    "Tell us about your team": ["Six gardeners.", "Two mechanics."],
    "Amount": ["$1,200", "$300"],
    "Ward": ["North", "South"],
    "Status": ["Funded", "Declined"],
}
ADDED_QUESTION = {
    "What are the risks?": [
        "A late frost could kill the saplings in their very first year.",
        "We may be given too few bicycles that are worth repairing at all.",
    ]
}


def to_csv(columns):
    """Return CSV text for (header, cells) pairs, whose headers may repeat."""
    text = io.StringIO()
    csv.writer(text).writerows(zip(*([header, *cells] for header, cells in columns), strict=True))
    return text.getvalue()


def get_question_labels(loaded_batch):
    return [question.label for question in loaded_batch.batch.schema.questions]


@pytest.fixture
def remember_form(write_file):
    preview = read_file_preview(write_file(to_csv(FORM.items())))
    column_mappings.save_mapping(
        preview.header_digest, preview.complete_mapping(preview.suggested_mapping)
    )


def test_guessed_form_has_its_own_schema(read_content):
    loaded_batch = read_content(to_csv(FORM.items()), options=GUESS)
    batch, schema = loaded_batch.batch, loaded_batch.batch.schema
    assert [(question.label, question.role) for question in schema.questions] == [
        ("Project name", "title"),
        ("What will you do?", "request"),
        ("Tell us about your team", "background"),
    ]
    assert batch.applications[schema.question_keys[2]].tolist() == FORM["Tell us about your team"]
    assert batch.extra_columns == ["extra_amount", "extra_ward"]
    assert batch.extra_numbers["extra_amount"].tolist() == [1200, 300]
    carried = schema.get_columns(ColumnKind.CARRIED)
    assert [batch.applications[column.key][0] for column in carried] == [
        "ana@example.org",
        "Funded",
    ]
    assert not (schema.has_teachers or schema.has_students or schema.has_carts)
    assert (loaded_batch.label_column, loaded_batch.warnings) == ("Status", ())


def test_category_of_digits_is_not_a_number(read_content):
    batch = read_content("Idea,Ward\nKites,7\n", mapping={"Idea": "text", "Ward": "category"}).batch
    assert batch.applications["extra_ward"].tolist() == ["7"]
    assert batch.extra_numbers["extra_ward"].isna().all()


@pytest.mark.parametrize("mapping", [{}, {"Ward": "category"}])
def test_label_column_is_never_an_input(read_content, mapping):
    options = ReadOptions(accept_guesses=True, label_header="ward")
    batch = read_content(to_csv(FORM.items()), mapping=mapping, options=options).batch
    assert batch.extra_columns == ["extra_amount"]


@pytest.mark.usefixtures("remember_form")
def test_saved_mapping_applies_after_columns_are_added_and_removed(read_content, write_file):
    columns = ADDED_QUESTION | {header: FORM[header] for header in FORM if header != "Ward"}
    loaded_batch = read_content(to_csv(columns.items()))
    assert get_question_labels(loaded_batch)[:2] == ["What are the risks?", "Project name"]
    assert loaded_batch.batch.extra_columns == ["extra_amount"]
    assert [warning.column for warning in loaded_batch.warnings] == ["What are the risks?"]

    path = write_file(to_csv(columns.items()))
    assert read_file_preview(path).delete_saved_mappings()
    with pytest.raises(NoTextColumnError):
        read_batch(path)


@pytest.mark.usefixtures("remember_form")
def test_saved_mapping_does_not_apply_to_form_with_other_questions(read_content):
    shared_headers = ("Ref", "Email", "Project name", "Amount", "Ward", "Status")
    columns = {header: FORM[header] for header in shared_headers} | ADDED_QUESTION
    with pytest.raises(NoTextColumnError):
        read_content(to_csv(columns.items()))


def test_version_1_mapping_keeps_default_questions_after_column_is_added(read_content, triage_home):
    mapping = {"Ref": "id", "Heading": "project_title", "Story": "project_essay_2"}
    (triage_home / "mappings").mkdir(parents=True)
    (triage_home / "mappings" / "old.json").write_text(
        json.dumps({"version": 1, "mapping": mapping})
    )
    columns = {"Ref": FORM["Ref"], "Heading": FORM["Project name"], "Story": FORM["Ward"]}
    loaded_batch = read_content(to_csv((columns | ADDED_QUESTION).items()))
    assert loaded_batch.batch.schema.has_default_questions
    assert loaded_batch.mapping_suggestions == {"What are the risks?": "request"}


@pytest.mark.parametrize("accept_guesses", [False, True])
def test_model_schema_reads_form_as_in_training(read_content, accept_guesses):
    content = to_csv((FORM | {"title": ["x", "y"]}).items())
    mapping = {"title": "title", "Amount": "carried", "Tell us about your team": "summary"}
    schema = read_content(content, mapping=mapping, options=GUESS).batch.schema
    options = ReadOptions(accept_guesses, model_schema=schema)
    assert read_content(content, options=options).batch.schema == schema


AWKWARD_HEADERS = [
    "",
    "Idea",
    "Idea?",
    "=Idea",
    "id",
    "ID",
    "rank",
    "model",
    "Note",
    "flags",
    "price",
]
TARGETS = ["text", "background", "number", "category", "carried"]


@pytest.mark.slow
@settings(
    derandomize=True,
    deadline=None,
    max_examples=25,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(
    st.lists(st.tuples(st.sampled_from(AWKWARD_HEADERS), st.sampled_from(TARGETS)), max_size=6),
    st.sampled_from(["list.csv", "list.xlsx"]),
)
def test_export_reopens_with_same_schema(write_file, starter_model, added_columns, export_name):
    path = write_file(to_csv([*FORM.items(), *((name, ["4", "5"]) for name, _ in added_columns)]))
    added_headers = read_file_preview(path).headers[len(FORM) :]
    mapping = {header: pair[1] for header, pair in zip(added_headers, added_columns, strict=True)}
    original = loaded_batch = read_batch(path, mapping=mapping, options=GUESS)
    for prefix in ("first-", "second-"):
        scored_batch = ScoredBatch(
            loaded_batch, starter_model, np.array([0.9, 0.1]), np.array([1, 2])
        )
        export_path = path.with_name(prefix + export_name)
        write_export_file(build_ranked_table(scored_batch), export_path, loaded_batch)
        loaded_batch = read_batch(export_path)
        assert set(FORM) <= set(loaded_batch.source_table)
        assert loaded_batch.batch.schema == original.batch.schema
        pd.testing.assert_frame_equal(
            loaded_batch.batch.applications, original.batch.applications, check_like=True
        )


def test_coded_headers_are_labelled_with_their_questions(read_content):
    content = to_csv(
        [
            ("ResponseId", ["Response ID", '{"ImportId":"_recordId"}', "R_1"]),
            ("Q1", ["Give your project a name", '{"ImportId":"QID1_TEXT"}', "Kites"]),
            ("Q2", ["Your idea", '{"ImportId":"QID2_TEXT"}', "Fly kites."]),
        ]
    )
    loaded_batch = read_content(content, mapping={"Q2": "text"}, options=GUESS)
    assert get_question_labels(loaded_batch) == ["Give your project a name [Q1]", "Your idea [Q2]"]
    assert loaded_batch.batch.applications["title"].tolist() == ["Kites"]
