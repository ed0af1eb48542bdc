import html

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from triage_model.data.text_cleaning import clean_text, contains_escapes

PLAIN_TEXTS = [
    "grades <3 and x<y",
    "Dear <name>,",
    "a<b and c>d",
    "the <b> tag",
    "R&D, Q&A; AT&T;",
    "see example.org/?a=1&copy=2",
    "#1 fans",
    "<3 you >",
]
PARAGRAPHS = st.lists(st.sampled_from(PLAIN_TEXTS), min_size=1, max_size=3)
property_settings = settings(derandomize=True, deadline=None, database=None, max_examples=40)


def clean_one(text, **options):
    return clean_text(pa.array([text], pa.large_string()), **options)[0].as_py()


@property_settings
@given(PARAGRAPHS)
def test_plain_text_unchanged(paragraphs):
    assert clean_one("\n".join(paragraphs)) == "\n".join(paragraphs)


@property_settings
@given(PARAGRAPHS, st.sampled_from(["<p>{}</p>", "<div><span>{}</span></div>", "{}<BR />\n"]))
def test_html_gives_its_paragraphs(paragraphs, template):
    markup = "".join(template.format(html.escape(text)) for text in paragraphs)
    assert clean_one(markup) == "\n".join(paragraphs)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("<p>Art</p><script>books()</script><style>p {}</style><!-- books -->", "Art"),
        ('<p>Art<span style="display: none"> books</span></p><p>&nbsp;</p>', "Art"),
        ("Art <!-- books -->", "Art"),
        ("<p><span>Pai</span><b>nt</b><o:p></o:p></p>", "Paint"),
        ("<p>In <st1:place>Ohio</st1:place>, <x-mark a=1><name></x-mark></p>", "In Ohio, <name>"),
        ("x<y for <name><br>next", "x<y for <name>\nnext"),
        ("<ul><li>one</li><li>two</li></ul>", "one\ntwo"),
        ("&lt;p&gt;Art &amp;amp; craft&lt;/p&gt;", "Art & craft"),
        ("It&#39;s art\n\nand craft", "It's art\n\nand craft"),
        ("one_x000D_\ntwo_x000D__x000A_three", "one\ntwo\nthree"),
        ("<table><tr><td>one</td><td>two</td></tr></table>", "one\ntwo"),
        ("#VALUE!", ""),
        ("Err:509", ""),
    ],
)
def test_markup_removed(text, expected):
    assert clean_one(text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (r"pens\notebooks, art\recess", False),
        (r"C:\new\table", False),
        (r"one\r\ntwo", True),
        (r"One.\nTwo", True),
        (r"a \"big\" plan", True),
    ],
)
def test_escape_evidence(text, expected):
    assert contains_escapes(pa.array([text], pa.large_string())) == expected
