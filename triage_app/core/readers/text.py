"""Cleaning of short values and non-answers. `triage_model.data.text_cleaning` cleans text."""

import pyarrow as pa
import pyarrow.compute as pc

from triage_model.data.text_cleaning import clean_text

# What databases and statistics programs write for an empty value.
NULL_PLACEHOLDERS = pa.array(
    ["", "na", "nan", "nat", "null", "none", "\\n", "<na>"], pa.large_string()
)
# Answers to a question that does not apply: "N/A", "n.a." or a dash.
_NON_ANSWER_PATTERN = r"(?i)^[^\pL\pN]*(n[/. ]*a|none|not applicable)?[^\pL\pN]*$"


def clean_short_values(cells: pa.Array) -> pa.Array:
    """Normalise category, number and date cells. Null placeholders and errors become empty."""
    text = pc.utf8_normalize(clean_text(cells, decode_escapes=False), "NFKC")
    text = pc.utf8_trim_whitespace(pc.replace_substring_regex(text, r"\s\s+|[\t\n]", " "))
    return _clear_null_placeholders(text)


def clear_non_answers(essays: pa.Array) -> pa.Array:
    """Replace essays such as "N/A" with the empty string."""
    is_non_answer = pc.match_substring_regex(essays, _NON_ANSWER_PATTERN)
    return _clear_null_placeholders(pc.if_else(is_non_answer, pa.scalar("", essays.type), essays))


def _clear_null_placeholders(cells: pa.Array) -> pa.Array:
    prefixes = pc.utf8_lower(pc.utf8_slice_codeunits(cells, 0, 5))
    return pc.if_else(pc.is_in(prefixes, NULL_PLACEHOLDERS), pa.scalar("", cells.type), cells)
