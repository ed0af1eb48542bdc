"""Search query syntax: words and double-quoted phrases, matched as case-insensitive substrings."""

import re
from itertools import islice

from triage_app.core.highlights import MAX_SPANS
from triage_model.explanation.types import Span

APOSTROPHE_PATTERN = "['\N{RIGHT SINGLE QUOTATION MARK}]"
WHITESPACE_PATTERN = "[\\s\xa0\u2000-\u200a\u202f\u3000]+"  # Arrow's \s is ASCII only


def parse_search_terms(query: str) -> list[list[str]]:
    """Return each term's words as regular expressions that are valid in `re` and in Arrow."""
    terms = [phrase or word for phrase, word in re.findall(r'["“]([^"”]*)["”]?|(\S+)', query)]
    return [
        [re.sub(APOSTROPHE_PATTERN, APOSTROPHE_PATTERN, re.escape(word)) for word in term.split()]
        for term in terms
        if term.strip()
    ]


def find_match_spans(query: str, texts: dict[str, str]) -> list[Span]:
    """Return the spans that match `query` in `texts`, which maps field names to text."""
    return [
        Span(field, *match.span())
        for words in parse_search_terms(query)
        for field, text in texts.items()
        for match in islice(
            re.finditer(WHITESPACE_PATTERN.join(words), text, re.IGNORECASE), MAX_SPANS
        )
    ]
