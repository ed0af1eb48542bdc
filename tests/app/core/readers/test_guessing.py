"""Guesses for invented exports in the styles of common form tools."""

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from triage_app.core.readers.columns import MAPPING_TARGET_LABELS, validate_mapping
from triage_app.core.readers.guessing import guess_mapping

ANSWERS = [
    "We will plant an orchard behind the library and share the fruit with our neighbours.",
    "Our volunteers repair donated bicycles, then lend them to people who start a new job.",
    "Older residents meet every week to cook, and the hall needs a second oven for that.",
    "The river path floods each winter, so we want to build a raised boardwalk beside it.",
    "Young carers get one evening off a month, with a meal and a lift home afterwards.",
]
TITLES = ["An orchard for all", "Bikes to work", "Tuesday kitchen", "Dry feet", "A night off"]
NAMES = ["Ana Ruiz", "Ben Okafor", "Chloe van Dam", "Dev Patel", "Elif Kaya"]
OPTIONS = ["Arts and culture", "Health and wellbeing", "Parks and open spaces", "Youth work"]
VALUE_FACTORIES = {
    "answer": lambda row: f"{ANSWERS[row % 5]} About {row + 10} people take part.",
    "html": lambda row: f"<p>{ANSWERS[row % 5]} See https://example.org/{row} for more.</p>",
    "brief": lambda row: f"paint and {row + 2} brushes",
    "chinese": lambda row: f"我们将在图书馆后面种植果园，并与{row + 10}位邻居分享果实。",  # noqa: RUF001
    "title": lambda row: f"{TITLES[row % 5]} {row}",
    "name": lambda row: f"{NAMES[row % 5]}{'' if row < 5 else chr(97 + row % 26)}",
    "email": lambda row: f"person{row}@example.org",
    "phone": lambda row: f"(555) 010-{1000 + row}",
    "digits": lambda row: str(5550101000 + row),
    "url": lambda row: f"https://example.org/files/{row}.pdf",
    "ip": lambda row: f"192.0.2.{row}",
    "address": lambda row: f"Flat {row}, 12 Mill Lane, Little Barton, North Somerset, BS1 2AB",
    "code": lambda row: f"R_{row * 7919 + 100000:x}Zq",
    "serial": lambda row: str(1000 + row),
    "time": lambda row: f"3/{row % 28 + 1}/2026 14:{row % 60:02}:05",
    "unix_time": lambda row: str(1_700_000_000 + row * 977),
    "verb": lambda row: ("Award", "Reject")[row % 2],
    "date": lambda row: f"2026-06-{row % 28 + 1:02}",
    "amount": lambda row: f"${(row + 1) * 350:,}.00",
    "untidy_amount": lambda row: "about 500" if row % 3 == 1 else str(row * 250),
    "count": lambda row: str(row * 7 % 40 + 3),
    "option": lambda row: OPTIONS[row % 4],
    "options": lambda row: ", ".join(OPTIONS[(row + offset) % 4] for offset in range(2 + row % 2)),
    "yes_no": lambda row: ("Yes", "No")[row % 2],
    "t_f": lambda row: "tf"[row % 2],
    "outcome": lambda row: ("Accepted", "Declined", "Withdrawn")[row % 3],
    "pending": lambda row: ("New", "In Progress")[row % 2],
    "consent": lambda row: "I confirm that everything that I have written in this form is true.",
    "empty": lambda row: "",
}
SUBMITTED, LABEL = "project_submitted_datetime", "project_is_approved"
# Each column is (header, key of `VALUE_FACTORIES`, expected target).
FORMS = {
    "google_forms": [
        ("Timestamp", "time", SUBMITTED),
        ("Email Address", "email", "carried"),
        ("Name", "name", "carried"),
        ("Name of project lead", "name", "carried"),
        ("Job title", "option", "carried"),
        ("What is your postal address?", "address", "carried"),
        ("What is your project called?", "title", "project_title"),
        ("Tell us about your organisation", "answer", "background"),
        ("What need will you address?", "answer", "request"),
        ("Expected outcomes", "answer", "request"),
        ("How will you collect feedback from participants?", "answer", "request"),
        ("What will you buy?", "brief", "request"),
        ("Sum it up in one sentence", "answer", "summary"),
        ("Is there anything else we should know?", "empty", "request"),
        ("Which of these apply? (tick all)", "options", "category"),
        ("How much are you asking for?", "untidy_amount", "number"),
        ("When will your project start?", "date", "carried"),
        ("Have you been funded by us before?", "yes_no", "category"),
        ("Declaration", "consent", "carried"),
    ],
    "database": [
        ("Application #", "serial", "id"),
        ("created_at", "unix_time", SUBMITTED),
        ("Aims", "answer", "request"),
        ("Comments", "answer", "carried"),
        ("Panel view", "answer", "carried"),
        ("Mean mark", "count", "carried"),
        ("Final decision", "verb", "project_is_approved"),
    ],
    "typeform": [
        ("#", "code", "id"),
        ("First up, what's your name?", "name", "carried"),
        ("Great! Give your idea a title", "title", "project_title"),
        ("And what's the big idea?", "html", "request"),
        ("Best number to reach you on?", "phone", "carried"),
        ("Where can we see your work?", "url", "carried"),
        ("Start Date (UTC)", "time", "carried"),
        ("Submit Date (UTC)", "time", SUBMITTED),
        ("Network ID", "code", "carried"),
    ],
    "qualtrics": [
        ("StartDate", "time", "carried"),
        ("EndDate", "time", "carried"),
        ("Status", "count", "carried"),
        ("IPAddress", "ip", "carried"),
        ("Progress", "count", "carried"),
        ("Duration (in seconds)", "count", "carried"),
        ("RecordedDate", "time", SUBMITTED),
        ("ResponseId", "code", "id"),
        ("LocationLatitude", "count", "carried"),
        ("Q1", "name", "carried"),
        ("Q2", "answer", "request"),
        ("Q3", "chinese", "request"),
        ("Q4", "yes_no", "category"),
        ("Q5", "digits", "carried"),
    ],
    "surveymonkey": [
        ("Respondent ID", "digits", "id"),
        ("Collector ID", "serial", "carried"),
        ("Start Date", "time", "carried"),
        ("End Date", "time", SUBMITTED),
        ("Organization", "name", "carried"),
        ("Why is this work needed?", "answer", "request"),
        ("Number of people served", "count", "number"),
        ("Project duration (months)", "count", "number"),
        ("Gender", "option", "carried"),
    ],
    "submittable": [
        ("Submission ID", "serial", "id"),
        ("Submission Title", "title", "project_title"),
        ("Submitter", "name", "carried"),
        ("Submission Date", "date", SUBMITTED),
        ("Status", "outcome", LABEL),
        ("Average Score", "count", "carried"),
        ("Amount Awarded", "amount", "carried"),
        ("Award amount requested", "amount", "number"),
        ("Reviewer comments", "answer", "carried"),
        ("Decision date", "date", "carried"),
        ("Project narrative", "html", "request"),
        ("Focus area", "option", "category"),
    ],
    "airtable": [
        ("Talk number", "serial", "id"),
        ("Charity registration number", "serial", "carried"),
        ("Name", "title", "project_title"),
        ("Stage", "pending", "carried"),
        ("Description", "answer", "request"),
        ("Budget justification", "answer", "request"),
        ("Internal notes", "answer", "carried"),
        ("Assigned to", "name", "carried"),
        ("Attachments", "url", "carried"),
        ("got_posted", "t_f", "carried"),
        ("Created", "time", SUBMITTED),
        ("Applicant", "code", "teacher_id"),
        ("Column 11", "serial", "carried"),
    ],
}


@pytest.mark.parametrize("row_count", [1, 3, 60])
@pytest.mark.parametrize("form_name", FORMS)
def test_guesses_do_not_depend_on_row_count(form_name, row_count):
    columns = FORMS[form_name]
    cells = pa.table(
        {
            header: pa.array(map(VALUE_FACTORIES[kind], range(row_count)), pa.large_string())
            for header, kind, _ in columns
        }
    )
    expected = {header: target for header, _, target in columns if target != "carried"}
    assert guess_mapping(cells, {}) == expected


ALL_HEADERS = sorted({header for columns in FORMS.values() for header, _, _ in columns})


@settings(derandomize=True, deadline=None, max_examples=20)
@given(
    st.dictionaries(
        st.sampled_from(ALL_HEADERS) | st.text(min_size=1),
        st.sampled_from(sorted(VALUE_FACTORIES)),
        min_size=1,
        max_size=8,
    )
)
def test_guesses_are_valid_and_never_learn_from_contact_details(kinds_by_header):
    cells = pa.table(
        {
            header: pa.array(map(VALUE_FACTORIES[kind], range(4)), pa.large_string())
            for header, kind in kinds_by_header.items()
        }
    )
    guesses = guess_mapping(cells, {})
    validate_mapping(guesses, cells.column_names, "form.csv")
    assert set(guesses.values()) <= set(MAPPING_TARGET_LABELS)
    for header, kind in kinds_by_header.items():
        if kind in ("email", "phone", "url", "ip"):
            assert guesses.get(header) in (None, "id")


def test_optional_question_among_many_short_answers_is_a_question():
    answers = [VALUE_FACTORIES["answer"](row) if row % 3 == 0 else "No" for row in range(30)]
    titles = [VALUE_FACTORIES["title"](row) for row in range(30)]
    cells = pa.table({"Name of activity": titles, "Access needs": answers})
    cells = cells.cast(pa.schema(dict.fromkeys(cells.column_names, pa.large_string())))
    expected = {"Name of activity": "project_title", "Access needs": "request"}
    assert guess_mapping(cells, {}) == expected
