"""Text cleaning, so that a text does not depend on the program that saved it."""

import html
import re
from collections.abc import Callable
from functools import cache

import pyarrow as pa
import pyarrow.compute as pc

# Regular expressions, most frequent first. Arrow replaces these faster than literals.
ESCAPE_REPLACEMENTS = {r"\\r\\n": "\n", r'\\"': '"', r"\\[rn]": "\n", r"\\t": "\t"}
# Sequences that nobody types, unlike the "\n" of "pens\notebooks".
_ESCAPE_EVIDENCE_PATTERN = r'\\"|\\[nr]\\[nr]|[.!?,]\\[nr]|\\[nrt]([^\p{Ll}]|$)'
# The error values of Excel, Google Sheets and LibreOffice.
_ERROR_VALUE_PATTERN = (
    r"^\s*(#(N/A|NAME\?|GETTING_DATA|#{4,}|(DIV/0|NULL|NUM|REF|VALUE|SPILL|CALC|ERROR|FIELD|BLOCKED"
    r"|UNKNOWN|CONNECT|BUSY|PYTHON|WERT|BEZUG|ZAHL|VALEUR|¡VALOR|¡REF)!|NV|NOM\?|¿NOMBRE\?)"
    r"|Err:5\d\d)\s*$"
)
_INVISIBLE_CHARACTER_PATTERN = r"\x1b\[[\d;]*m|[\x00\x1b\x{ad}\x{200b}\x{feff}]"
# Emoji and some scripts need joiners and direction marks, so match only inside an ASCII word.
_JOINER_PATTERN = r"\b[\p{Cf}\x{34f}\x{fe00}-\x{fe0f}]+\b"
_UNICODE_SPACE_PATTERN = r"[\x{a0}\x{2000}-\x{200a}\x{202f}\x{3000}]"
_HORIZONTAL_WHITESPACE = " \t"

_TAG_NAME = (
    "(?:a|abbr|article|b|big|blockquote|body|br|caption|center|cite|code|col|colgroup|dd|del|div|dl"
    "|dt|em|figcaption|figure|font|footer|h[1-6]|head|header|hr|html|i|iframe|img|ins|li|link|mark"
    "|meta|noscript|ol|p|pre|s|script|section|small|span|strike|strong|style|sub|sup|table|tbody"
    "|td|template|tfoot|th|thead|title|tr|u|ul|wbr|xml|[movw]:[a-z]+"
    "|aside|button|form|input|kbd|label|main|nav|path|picture|q|source|svg|tt|video)"
)
# An opening tag alone is no evidence: "the <b> tag" and "a<b and c>d" are plain text.
_HTML_PATTERN = (
    rf"(?is)</{_TAG_NAME}\s*>|<[bh]r\s*/?>|<{_TAG_NAME}\s+[a-z-]+\s*=[^<>]*>|<!--.*-->"
    r"|^\s*<(?:p|div|ul|ol|li)>"
)
# Editors add their own elements, such as <st1:place> and <google-sheets-html-origin>.
_CUSTOM_TAG_NAME = r"[a-z]+\d?[-:][a-z-]+"
_LITERAL_BRACKET_REGEX = re.compile(
    rf"(?i)<(?!/?(?:{_TAG_NAME}|{_CUSTOM_TAG_NAME})(?:[\s/][^<>]*)?>|!--|!\[|!doctype|\?xml)"
)
_ENTITY_PATTERN = r"&(?:[a-zA-Z][a-zA-Z0-9]{1,9}|#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6});"
# How a workbook stores a control character. Some converters copy it to CSV.
_WORKBOOK_ESCAPE_PATTERN = r"_x00[01][0-9A-Fa-f]_"


def clean_text(cells: pa.Array, *, decode_escapes: bool = True) -> pa.Array:
    """Return `cells` as plain text: without HTML, escapes, error values or outer whitespace.

    Pass the result of `contains_escapes` for the whole table as `decode_escapes`.
    """
    text = normalize_text(cells, decode_escapes=decode_escapes)
    has_markup = find_markup(text)
    if not pc.any(has_markup).as_py():
        return text
    marked_up = decode_workbook_escapes(clear_error_values(text.filter(has_markup)))
    decoded = _replace_cells(marked_up, pc.invert(_find_html(marked_up)), _decode_entities)
    plain = _replace_cells(decoded, _find_html(decoded), _convert_html_to_text)
    plain = normalize_text(plain, decode_escapes=False)
    return copy_to_system_pool(pc.replace_with_mask(text, has_markup, plain))


def normalize_text(
    cells: pa.Array,
    *,
    decode_escapes: bool = True,
    keep_outer_lines: bool = False,
    keep_joiners: bool = False,
) -> pa.Array:
    """Decode literal escapes, normalise and trim. Returns `cells` itself if nothing changes.

    Stored digests depend on the result with `decode_escapes` and `keep_joiners`, so that
    result must never change.
    """
    text = cells
    for escape, replacement in ESCAPE_REPLACEMENTS.items():
        if decode_escapes and contains_byte(text, b"\\"):
            text = pc.replace_substring_regex(text, escape, replacement)
    text = normalize_characters(text, keep_joiners=keep_joiners)
    text = (
        pc.utf8_trim(text, _HORIZONTAL_WHITESPACE)
        if keep_outer_lines
        else pc.utf8_trim_whitespace(text)
    )
    return cells if text.equals(cells) else copy_to_system_pool(text)


def contains_escapes(cells: pa.Array) -> bool:
    """Return whether a program wrote line breaks or quotes in `cells` as backslash escapes."""
    return contains_byte(cells, b"\\") and bool(
        pc.any(pc.match_substring_regex(cells, _ESCAPE_EVIDENCE_PATTERN)).as_py()
    )


def contains_joiners(cells: pa.Array) -> bool:
    """Return whether a word in `cells` contains a zero-width joiner or a similar character."""
    non_ascii_cells = cells.filter(pc.invert(pc.string_is_ascii(cells)))
    return len(non_ascii_cells) > 0 and bool(
        pc.any(pc.match_substring_regex(non_ascii_cells, _JOINER_PATTERN)).as_py()
    )


def find_markup(cells: pa.Array) -> pa.Array:
    """Return a mask of the cells with HTML, a workbook escape or an error value."""
    mask = find_error_values(cells)
    data = _get_data_bytes(cells)
    patterns = {b"<": _HTML_PATTERN, b"&": _ENTITY_PATTERN, b"_": _WORKBOOK_ESCAPE_PATTERN}
    for first_byte, pattern in patterns.items():
        if first_byte in data:
            mask = pc.or_(mask, pc.match_substring_regex(cells, pattern))
    return mask


def find_error_values(cells: pa.Array) -> pa.Array:
    """Return a mask of the cells that contain only a spreadsheet error, such as #NAME?."""
    data = _get_data_bytes(cells)
    if b"#" not in data and (
        b":" not in data or b"Err:" not in data
    ):  # compiling the pattern takes longer
        return pa.repeat(False, len(cells))
    return pc.match_substring_regex(cells, _ERROR_VALUE_PATTERN)


def clear_error_values(cells: pa.Array) -> pa.Array:
    """Replace spreadsheet errors with the empty string."""
    return pc.if_else(find_error_values(cells), pa.scalar("", cells.type), cells)


def decode_workbook_escapes(cells: pa.Array) -> pa.Array:
    """Replace `_x000D_` and similar escapes with a line feed, or else a space."""
    line_break = r"_x000[Dd]_(\n|_x000[Aa]_)?|_x000[ABCabc]_"
    text = pc.replace_substring_regex(cells, line_break, "\n")
    return pc.replace_substring_regex(text, _WORKBOOK_ESCAPE_PATTERN, " ")


def _replace_cells(cells: pa.Array, mask: pa.Array, convert: Callable[[str], str]) -> pa.Array:
    converted = pa.array(map(convert, cells.filter(mask).to_pylist()), cells.type)
    return pc.replace_with_mask(cells, mask, converted)


def _decode_entities(text: str) -> str:
    return re.sub(_ENTITY_PATTERN, lambda match: html.unescape(match[0]), text)


def _convert_html_to_text(text: str) -> str:
    from inscriptis import get_text

    rendered = get_text(f"<div>{_LITERAL_BRACKET_REGEX.sub('&lt;', text)}", _create_html_config())
    # Indentation and margins are layout. The number of line breaks is a feature.
    return "\n".join(filter(None, (" ".join(line.split()) for line in rendered.split("\n"))))


@cache
def _create_html_config() -> object:
    """Render as a browser does, but with list items and table cells as plain paragraphs."""
    from inscriptis.css_profiles import CSS_PROFILES
    from inscriptis.model.config import ParserConfig
    from inscriptis.model.tag import CustomHtmlTagHandlerMapping

    tags = ("li", "table", "tr", "td", "th")
    css = CSS_PROFILES["strict"] | dict.fromkeys(tags, CSS_PROFILES["strict"]["div"])
    handlers = dict.fromkeys(tags, lambda *_: None)
    return ParserConfig(
        css, custom_html_tag_handler_mapping=CustomHtmlTagHandlerMapping(handlers, handlers)
    )


def _find_html(cells: pa.Array) -> pa.Array:
    # Arrow's regular expressions run in linear time on any input, unlike Python's.
    return pc.match_substring_regex(cells, _HTML_PATTERN)


def copy_to_system_pool(cells: pa.Array) -> pa.Array:
    """Copy a long-lived array. Among the kernels' scratch buffers it would pin 50% more memory."""
    return pa.concat_arrays([cells], pa.system_memory_pool())


def contains_byte(cells: pa.Array, byte: bytes) -> bool:
    """Return whether the data buffer contains `byte`. Much faster than a per-cell search."""
    return byte in _get_data_bytes(cells)


def _get_data_bytes(cells: pa.Array) -> bytes:
    data = cells.buffers()[2]
    return data.to_pybytes() if data else b""


def normalize_characters(text: pa.Array, *, keep_joiners: bool = False) -> pa.Array:
    """Normalise line breaks, spaces and accents (NFC), and remove invisible characters."""
    data = _get_data_bytes(text)
    if any(control in data for control in (b"\0", b"\x0b", b"\x0c", b"\r", b"\x1b")):
        text = pc.replace_substring_regex(text, r"\r\n|[\r\x0b\x0c]", "\n")
        text = pc.replace_substring_regex(text, _INVISIBLE_CHARACTER_PATTERN, "")
    if data.isascii():
        return text
    is_non_ascii = pc.invert(pc.string_is_ascii(text))
    non_ascii_text = pc.replace_substring_regex(
        text.filter(is_non_ascii), _INVISIBLE_CHARACTER_PATTERN, ""
    )
    if not keep_joiners:
        non_ascii_text = pc.replace_substring_regex(non_ascii_text, _JOINER_PATTERN, "")
    non_ascii_text = pc.utf8_normalize(
        pc.replace_substring_regex(non_ascii_text, _UNICODE_SPACE_PATTERN, " "), "NFC"
    )
    return pc.replace_with_mask(text, is_non_ascii, non_ascii_text)
