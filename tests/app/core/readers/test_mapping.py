import pytest

from triage_app.core.config import column_mappings
from triage_app.core.readers import (
    EXTRA_TARGET,
    PASSTHROUGH_TARGET,
    NoTextColumnError,
    read_batch,
    read_file_preview,
    read_labels,
)
from triage_model.errors import TriageError

FOREIGN = "Ref,Title,Description,rank,Funded\np2,Music,We need drums,4,yes\n"


def test_suggested_mapping_reads_foreign_headers(write_file):
    path = write_file(FOREIGN)
    write_file("id,description,quantity,price\np2,Drum,2,10\n", "resources.csv")
    with pytest.raises(NoTextColumnError, match='"Ref", "Title"'):
        read_batch(path)
    preview = read_file_preview(path)
    assert preview.sample_rows == (("p2", "Music", "We need drums", "4", "yes"),)
    assert (
        set(preview.effective_mapping.values())
        == {PASSTHROUGH_TARGET}
        == {preview.suggested_mapping["rank"]}
    )

    loaded_batch = read_batch(path, mapping=preview.suggested_mapping | {"rank": EXTRA_TARGET})
    read_back = loaded_batch.batch.applications.loc[
        0, ["id", "title", "text_description", "cart", "extra_rank"]
    ]
    assert read_back.tolist() == ["p2", "Music", "We need drums", "Drum", "4"]
    assert read_labels(loaded_batch).tolist() == [1]


def test_saved_mapping_ignores_header_order_and_case(write_file, read_content):
    preview = read_file_preview(write_file(FOREIGN))
    column_mappings.save_mapping(preview.header_digest, preview.suggested_mapping)
    loaded_batch = read_content(";FUNDED;title ;Description;rank;Ref;\n0;no;Art;Pens;1;p9;\n")
    assert loaded_batch.batch.applications.loc[0, ["id", "title"]].tolist() == ["p9", "Art"]
    assert "remembered" in loaded_batch.summary
    with pytest.raises(NoTextColumnError):
        read_content("Ref,Title,Story\np1,Art,Pens\n")

    overlaid = read_content(FOREIGN, mapping={"rank": "project_title"}).batch.applications
    assert overlaid.loc[0, ["id", "title"]].tolist() == ["p2", "4"]
    assert [column_mappings.delete_mapping(preview.header_digest) for _ in range(2)] == [
        True,
        False,
    ]


def test_suggestion_removed_once_mapped(read_content):
    content = "project_title,State,Colour\nArt,CA,red\n"
    loaded_batch = read_content(content)
    assert loaded_batch.mapping_suggestions == {"State": "school_state"}
    assert [warning.column for warning in loaded_batch.warnings] == ["State"]
    for target in ("school_state", PASSTHROUGH_TARGET):
        loaded_batch = read_content(content, mapping={"State": target})
        assert (loaded_batch.mapping_suggestions, loaded_batch.warnings) == ({}, ())


def test_mapping_names_cart_columns(read_content):
    mapping = {"Key": "id", "Each": "price"}
    loaded_batch = read_content(
        "id,project_title\np1,Art\n", "Key,Item,Qty,Each\np1,Pen,2,3\n", mapping=mapping
    )
    assert loaded_batch.batch.lines.to_numpy().tolist() == [[0, "Pen", 2, 3]]
    loaded_batch = read_content(
        "project_title,Item,Qty,Each\nArt,Pen,2,3\n", mapping={"Each": "price"}
    )
    assert loaded_batch.batch.lines.to_numpy().tolist() == [[0, "Pen", 2, 3]]


@pytest.mark.parametrize(
    ("mapping", "expected_message"),
    [
        ({"Title": "heading"}, "cannot be mapped"),
        ({"Heading": "project_title"}, 'no column "Heading"'),
        ({"Title": "project_title", "Reff": "id"}, 'no column "Reff"'),
        ({"Title": "project_title", "Ref": "project_title"}, "both mapped"),
    ],
)
def test_invalid_mapping_raises(read_content, mapping, expected_message):
    with pytest.raises(TriageError, match=expected_message):
        read_content(FOREIGN, mapping=mapping)


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        ('{"version": 1, "mapp', "damaged"),
        ('{"version": 1}', "damaged"),
        ('{"version": 3}', "newer"),
    ],
)
def test_unreadable_saved_mapping_raises_and_is_kept(
    write_file, triage_home, content, expected_message
):
    path = write_file("project_title,Story\nArt,Pens\n")
    column_mappings.save_mapping(
        read_file_preview(path).header_digest, {"Story": "project_essay_2"}
    )
    (mapping_path,) = (triage_home / "mappings").iterdir()
    mapping_path.write_text(content)
    with pytest.raises(TriageError, match=f"{expected_message}.*{mapping_path.name}"):
        read_batch(path)
    assert mapping_path.read_text() == content
    assert column_mappings.delete_mapping(
        read_file_preview(path, use_saved_mapping=False).header_digest
    )


def test_unwritable_data_directory_only_blocks_saving(read_content, triage_home):
    triage_home.write_text("not a directory")
    with pytest.raises(TriageError, match="could not be written"):
        column_mappings.save_mapping("key", {"Title": "project_title"})
    assert len(read_content("project_title\nArt\n").batch) == 1
