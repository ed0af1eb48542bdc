import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.batches import make_batch
from triage_app.core.checks.batch_flags import BatchFlags
from triage_app.core.checks.checker import BatchChecker
from triage_app.core.checks.flags import CheckFlag
from triage_model.progress import JobCancelledError, Progress

ESSAY = "My students work hard every day and they deserve the best that we can give them. " * 3


def get_findings(flag, batch, row=0, **options):
    return [
        finding
        for finding in BatchChecker(batch, **options).check_application(row).findings
        if finding.flag == flag
    ]


def get_flagged_texts(flag, text):
    findings = get_findings(flag, make_batch(project=[text]))
    return [text[span.start : span.end] for finding in findings for span in finding.spans]


def make_cart_batch(summary, *lines):
    return make_batch([(0, *line) for line in lines], project=[ESSAY], summary=[summary])


def test_compute_flags_sample_batch(sample_batch):
    flags = BatchChecker(sample_batch).compute_flags()
    row_numbers = {flag: (np.flatnonzero(flags & flag) + 1).tolist() for flag in CheckFlag}
    assert 57 in row_numbers[CheckFlag.STUDENT_IDENTITY]
    assert row_numbers == row_numbers | {
        CheckFlag.NO_TEXT: [],
        CheckFlag.IMPLAUSIBLE_QUANTITY: [],
        CheckFlag.WORD_ORDER: [],
        CheckFlag.NOT_ENGLISH: [11],
        CheckFlag.UNMENTIONED_ITEMS: [2, 4, 6, 12, 22, 28, 35, 41, 45, 51, 53, 61],
        CheckFlag.IMPLAUSIBLE_PRICE: [19],
        CheckFlag.PERSONAL_DATA: [14, 33, 57],
        CheckFlag.DUPLICATE: [],
        CheckFlag.SHORT_ESSAY: [12, 37],
        CheckFlag.SPELLING: [8, 28, 53],
        CheckFlag.CAPITALS: [4, 45],
    }


TEXTS = st.lists(
    st.sampled_from(["pens", "a@b.org", "Room 4", "WE NEED IT ALL " * 3, "zzqx", "\x00", "\n"])
    | st.text(max_size=30),
    max_size=6,
).map(" ".join)
AMOUNTS = st.sampled_from([np.nan, 0, 1, 200, 30_000])


@pytest.mark.slow
@given(
    st.lists(st.tuples(TEXTS, TEXTS, TEXTS), min_size=2, max_size=2),
    st.lists(st.tuples(st.integers(0, 1), TEXTS, AMOUNTS, AMOUNTS), max_size=3),
)
def test_flags_match_findings_and_spans_are_in_bounds(rows, lines):
    students, project, summarised = zip(*rows, strict=True)
    batch = make_batch(lines, students=students, project=project, cart=summarised)
    checker = BatchChecker(batch)
    for row, mask in enumerate(checker.compute_flags()):
        result = checker.check_application(row)
        assert mask == sum({finding.flag for finding in result.findings})
        assert len(result.line_mentions) == len(batch.get_cart_lines(row))
        for finding in result.findings:
            assert all(line < len(result.line_mentions) for line in finding.line_indices)
            for span in finding.spans:
                assert 0 <= span.start < span.end <= len(batch.applications[span.field][row])


def test_unmentioned_items_order_and_threshold():
    batch = make_cart_batch(
        "a rug", ("Rug", 1, 900), ("Kite", 1, 20), ("Tablet, 64GB", 1, 349), ("Gong", 2, 9)
    )
    assert [
        (finding.message, finding.line_indices)
        for finding in get_findings(CheckFlag.UNMENTIONED_ITEMS, batch)
    ] == [
        ("“Tablet” ($349) is never mentioned.", (2,)),
        ("2 smaller lines ($38) are never mentioned.", (1, 3)),
    ]
    assert not get_findings(CheckFlag.UNMENTIONED_ITEMS, batch, costly_line_threshold=400)
    assert BatchChecker(batch, 400).check_application(0).unmentioned_items == (
        "Tablet",
        "Kite",
        "Gong",
    )


@pytest.mark.parametrize(
    ("summary", "description", "price", "is_mentioned"),
    [
        ("tablets", "Amazon Fire HD 8", 90, True),
        ("chrome books", "Acer Chromebook", 200, True),
        ("calculaters", "Graphing Calculator", 90, True),
        ("technology", "Apple iPad", 300, False),
        ("a safe place to play", "Play Parachute with Safety Handles", 45, False),
        ("novels", "The Wild Robot", 8, None),
        ("novels", "Volleyball Net", 200, False),
        ("pencils", "Hatchet", 8, False),
    ],
)
def test_line_mentions(summary, description, price, is_mentioned):
    (mention,) = (
        BatchChecker(make_cart_batch(summary, (description, 1, price)))
        .check_application(0)
        .line_mentions
    )
    assert mention.is_mentioned is is_mentioned
    assert bool(mention.spans) == bool(is_mentioned)


def test_book_request_exempts_titles_only():
    batch = make_cart_batch("books", ("Holes", 30, 9), ("Headphones", 30, 9))
    assert [
        finding.line_indices for finding in get_findings(CheckFlag.UNMENTIONED_ITEMS, batch)
    ] == [(1,)]


def test_summarised_cart_checked_as_one_line():
    batch = make_batch(summary=["a rug", "a kite"], cart=["Rug Gong"] * 2, total_cost=[300, 300])
    assert not get_findings(CheckFlag.UNMENTIONED_ITEMS, batch, 0)
    assert (
        get_findings(CheckFlag.UNMENTIONED_ITEMS, batch, 1)[0].message
        == "Nothing in the cart is mentioned."
    )


@pytest.mark.parametrize(
    ("line", "is_flagged"),
    [
        (("Glue Sticks", 1, 2499), True),
        (("Rug", 1, 0), True),
        (("Rug", 1, 38_900), True),
        (("Laptop", 3000, 250), True),
        (("Laptop", 30, 250), False),
        (("iPad with Pencil", 1, 700), False),
        (("Rug", 1, np.nan), False),
    ],
)
def test_implausible_price(line, is_flagged):
    assert bool(get_findings(CheckFlag.IMPLAUSIBLE_PRICE, make_cart_batch("", line))) == is_flagged


@pytest.mark.parametrize(
    "detail",
    [
        "j.doe+art@example.org",
        "(919) 555-0142",
        "919.555.0142",
        "+44 20 7946 0958",
        "@mrs_doe",
        "https://example.org/class?x=1",
        "www.example.org",
        "mrsdoe.weebly.com",
        "youtube.com/mrsdoe",
        "Room 214",
        "rm. B12",
    ],
)
def test_personal_data_spans(detail):
    assert get_flagged_texts(CheckFlag.PERSONAL_DATA, f"Café 😀 news: {detail}.") == [detail]


@pytest.mark.parametrize(
    "text",
    [
        "We use Code.org and www.starfall.com, thanks to @DonorsChoose.",
        "In the room 25 students share 3 books @ $5 each.",
        "They are in our reading room 5 days a week in 2016-2017.",
        "ISBN 9780439023481 suits Lexile 500-700.",
    ],
)
def test_personal_data_ignores_false_positives(text):
    assert not get_flagged_texts(CheckFlag.PERSONAL_DATA, text)


@pytest.mark.parametrize(
    "text",
    [
        "Mes élèves ont besoin de nouveaux livres pour apprendre à lire avec leurs familles.",
        "Meine Schüler brauchen neue Bücher, damit sie zu Hause mit ihren Eltern lesen können.",
        "Học sinh của tôi cần những cuốn sách mới để đọc ở nhà cùng với gia đình của các em.",
        "我的学生需要新的图书，这样他们就可以在家里和家人一起阅读。" * 2,  # noqa: RUF001
    ],
)
def test_non_english_text_has_no_other_flags(text):
    batch = make_batch([(0, "Dictionary", 9, 40)], project=[text * 4])
    assert BatchFlags(BatchChecker(batch).compute_flags()).format_labels(0) == "Not in English"


def test_spelling_counts_distinct_words_and_capitals_ignore_acronyms():
    assert not get_flagged_texts(CheckFlag.SPELLING, ESSAY + "agarose " * 9)
    errors = ["becuase", "studnets", "beleive", "recieve"]
    assert get_flagged_texts(CheckFlag.SPELLING, ESSAY + " the ".join(errors)) == errors
    assert not get_flagged_texts(CheckFlag.CAPITALS, ESSAY * 2 + "STEM and " * 10)
    assert get_flagged_texts(CheckFlag.CAPITALS, "Do " + "HELP US " * 6) == [
        ("HELP US " * 6).strip()
    ]


def test_spelling_flags_one_homoglyph_but_no_whole_cyrillic_word():
    disguised_word = "rifl\u0435"
    assert get_flagged_texts(CheckFlag.SPELLING, f"{ESSAY} a {disguised_word}") == [disguised_word]
    assert not get_flagged_texts(CheckFlag.SPELLING, f"{ESSAY} \u043c\u0438\u0440")


def test_short_essay_threshold_depends_on_batch():
    one_essay = make_batch(project=[ESSAY] * 10 + ["We need pens.", ""])
    assert np.flatnonzero(
        BatchChecker(one_essay).compute_flags() & CheckFlag.SHORT_ESSAY
    ).tolist() == [10, 11]
    assert (
        get_findings(CheckFlag.SHORT_ESSAY, one_essay, 11)[0].message
        == "The essay about the project is empty."
    )
    assert (
        not BatchChecker(make_batch(project=["A film about our town."] * 10)).compute_flags().any()
    )


def test_compute_flags_block_order_and_cancellation(sample_batch, monkeypatch):
    checker, fractions = BatchChecker(sample_batch), []
    expected = checker.compute_flags()
    monkeypatch.setattr("triage_app.core.checks.chunking._BLOCK_ROWS", 25)
    progress = Progress(lambda _, fraction: fractions.append(fraction))
    assert (checker.compute_flags(progress) == expected).all()
    assert fractions == pytest.approx(sorted(fractions))
    assert fractions[-1] == 1
    progress.cancel()
    with pytest.raises(JobCancelledError):
        checker.compute_flags(progress)
