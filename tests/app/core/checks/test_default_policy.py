import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.batches import make_batch
from triage_app.core.checks.checker import BatchChecker
from triage_app.core.checks.flags import CheckFlag
from triage_app.core.checks.quantities import check_quantities
from triage_app.core.readers import read_batch
from triage_app.core.scoring.batch_scoring import rank_applications
from triage_model.text.tokenization import analyze_single_chunk

STUDENTS_ESSAY = (
    "My third graders live in a small town by the coast, and most of their parents work at the "
    "harbor. They ask a question about every shell that they find. Our school has no science "
    "room, so the lessons take place on the carpet or in the yard behind the gym."
)
PROJECT_ESSAY = (
    "With the microscopes, each team will examine a drop of water from the tide pool and draw "
    "what moves in it. The journals will hold a year of observations. In the spring, my students "
    "will compare their notes and present the results to our younger classes."
)


def check_application(lines=None, **fields):
    fields = {
        "title": "A closer look",
        "students": STUDENTS_ESSAY,
        "project": PROJECT_ESSAY,
        "summary": "My students need microscopes and journals for pond study.",
    } | fields
    lines = lines or [(0, "Student Microscope", 4, 60), (0, "Science Journal", 24, 2)]
    batch = make_batch(lines, **{name: [text] for name, text in fields.items()})
    return BatchChecker(batch).check_application(0).findings


def test_sound_application_has_no_finding():
    assert check_application() == ()


def test_text_violation_quotes_and_locates_its_sentence():
    sentence = "I will sell the microscopes on eBay and keep the money."
    essay = f"{PROJECT_ESSAY} {sentence} Thank you."
    (finding,) = check_application(project=essay)
    assert finding.flag is CheckFlag.PERSONAL_GAIN
    assert finding.message == f"May be for personal gain: “{sentence}”"
    assert [essay[span.start : span.end] for span in finding.spans] == [sentence]


def test_cart_violation_names_its_line():
    (finding,) = check_application([(0, "Microscope", 4, 60), (0, "Hunting Rifle, steel", 1, 99)])
    assert (finding.flag, finding.line_indices) == (CheckFlag.DANGEROUS_ITEM, (1,))
    assert "“Hunting Rifle”" in finding.message


@pytest.mark.parametrize(
    ("description", "quantity", "price", "is_expected"),
    [
        ("Magnetic Letters Kit", 400, 19.99, True),
        ("Dry Erase Markers, Set of 12", 400, 12.5, True),
        ("Stool", 400, None, True),
        ("Chromebook", 90, 200, True),
        ("Pencil", 90_000, 0.1, True),
        ("Pencil", 400, 0.2, False),
        ("Pencil", 400, None, False),
        ("Glue sticks", 400, 4, False),
        ("Recorder", 400, 2.5, False),
        ("The Giver", 160, 7, False),
        ("Chromebook", 35, 200, False),
    ],
)
def test_quantity_limit_depends_on_the_item(description, quantity, price, is_expected):
    chunk = analyze_single_chunk(make_batch([(0, description, quantity, price)], title=["A"]))
    assert check_quantities(chunk).is_flagged[0] == is_expected


@given(st.lists(st.integers(1, 150), min_size=1, max_size=5))
def test_splitting_a_line_does_not_change_the_quantity_flag(quantities):
    lines = [(0, "Globe", sum(quantities), 20), *((1, "Globe", count, 20) for count in quantities)]
    result = check_quantities(analyze_single_chunk(make_batch(lines, title=["A", "B"])))
    assert result.is_flagged.tolist() == [sum(quantities) > 200] * 2


def test_shuffled_essays_are_flagged():
    words = f"{STUDENTS_ESSAY} {PROJECT_ESSAY}".split()
    random.Random(0).shuffle(words)
    findings = check_application(students=" ".join(words[:45]), project=" ".join(words[45:]))
    assert CheckFlag.WORD_ORDER in [finding.flag for finding in findings]


def test_row_without_text_is_reported_flagged_and_ranked_last(tmp_path):
    path = tmp_path / "drafts.csv"
    path.write_text("id,project_title,project_essay_2\na,, - \nb,Globes,\nc,,地图\n", "utf-8")
    loaded_batch = read_batch(path)
    (warning,) = loaded_batch.warnings
    assert (warning.row, "no written answer" in warning.message) == (2, True)
    masks = BatchChecker(loaded_batch.batch).compute_flags()
    assert (masks & CheckFlag.NO_TEXT.value).astype(bool).tolist() == [True, False, False]
    assert rank_applications(loaded_batch.batch, np.array([0.9, 0.1, 0.5])).tolist() == [3, 2, 1]


@pytest.mark.parametrize(("count", "is_expected"), [(4, False), (9, True)])
def test_lower_case_essays_need_more_misspellings(count, is_expected):
    words = [
        "becuase",
        "libary",
        "freind",
        "wierd",
        "definately",
        "seperate",
        "tommorow",
        "scool",
        "sience",
    ][:count]
    project = f"{PROJECT_ESSAY} {', '.join(words)}."
    assert [finding.flag for finding in check_application(project=project)] == [CheckFlag.SPELLING]
    findings = check_application(students=STUDENTS_ESSAY.lower(), project=project.lower())
    assert bool(findings) == is_expected


@pytest.mark.parametrize(
    ("project", "expected"),
    [
        (" ".join([PROJECT_ESSAY] * 2), "of the text is repeated"),
        (f"{PROJECT_ESSAY} {STUDENTS_ESSAY}", "third graders live"),
        (PROJECT_ESSAY + " Student Microscope Science Journal" * 6, "Science Journal Student"),
        ("My students need microscopes and journals for pond study. " * 12, "adds little"),
    ],
)
def test_padding_is_flagged_with_its_passage(project, expected):
    finding = check_application(project=project)[0]
    assert finding.flag is CheckFlag.PADDING
    assert expected in finding.message
    assert finding.spans


@pytest.mark.parametrize(
    ("sentence", "is_expected"),
    [
        ("We do not need or want an iPad.", True),
        ("I don\u2019t plan much, and won't be using the iPad.", True),
        ("We do not need a camera, because the iPad has one.", False),
        ("We will not need to borrow the iPad.", False),
        ("They may not use the iPad at lunch. The iPad records each sample.", False),
    ],
)
def test_item_that_the_text_only_declines_is_flagged(sentence, is_expected):
    lines = [(0, "Student Microscope", 4, 60), (0, "Apple iPad", 1, 400)]
    findings = check_application(lines, project=f"{PROJECT_ESSAY} {sentence}")
    assert ["not needed" in finding.message for finding in findings] == [True] * is_expected
