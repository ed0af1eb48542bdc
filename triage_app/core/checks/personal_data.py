"""Detection of contact details and room numbers that could identify a class."""

import re
from collections.abc import Iterator

import numpy as np

from triage_app.core.checks.findings import CheckResult, Finding
from triage_app.core.checks.flags import CheckFlag
from triage_app.core.checks.policy.token_features import match_pattern_in_columns
from triage_app.core.checks.vocabulary import PUBLIC_SITES
from triage_app.core.programme import CLASSROOM_PROGRAMME, Programme
from triage_model.explanation.types import Span
from triage_model.text.tokenization import AnalyzedChunk

_SPACE_PATTERN = "[ \xa0]"
_DIGIT_SEPARATOR_PATTERN = "[ \xa0.\u2010-\u2013-]"
_URL_PATH_PATTERN = r"""[^\s<>"“”()\[\]]*[\w/]"""
_SOCIAL_NETWORK_PATTERN = "(?:instagram|twitter|facebook|tiktok|snapchat)"
_BLOG_HOST_PATTERN = "(?:blogspot|weebly|wixsite|wordpress|edublogs|tumblr)"
# Valid in both `re` and Arrow's RE2. Arrow preselects the few texts that `re` then scans.
_PATTERNS_BY_LABEL = {
    "an email address": r"[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)*\.[A-Za-z]{2,}",
    "a link": (
        rf"(?i:\b(?:https?://|www\.){_URL_PATH_PATTERN}"
        rf"|[\w.-]{{1,64}}\.(?:(?:com|org|net|edu|gov|ly|me|be|ee|us)/{_URL_PATH_PATTERN}"
        rf"|{_BLOG_HOST_PATTERN}\.(?:com|org)))"
    ),
    "a phone number": (
        rf"(?:\([2-9]\d\d\){_DIGIT_SEPARATOR_PATTERN}?|\b[2-9]\d\d{_DIGIT_SEPARATOR_PATTERN})"
        rf"\d{{3}}{_DIGIT_SEPARATOR_PATTERN}\d{{4}}\b"
        rf"|\+\d(?:{_DIGIT_SEPARATOR_PATTERN}?\d){{9,12}}\b|\b[2-9]\d\d[2-9]\d{{6}}\b"
    ),
    "a social media handle": (
        rf"\B@[A-Za-z_][\w.]+\w"
        rf"|(?i:\b{_SOCIAL_NETWORK_PATTERN} (?:handle|name|username)(?: is|:) [\w.]*\w)"
    ),
    "a room number": (
        rf"\b(?:(?:the|our|my|a|one|this|that|their) )?(?:[Rr]oom|ROOM|[Rr]m\.?){_SPACE_PATTERN}"
        r"(?:# ?|(?i:number |no\. ?))?(?:[A-Z]-?)?\d{1,4}[A-Z]?\b"
        r"(?:%|/7| (?:days|hours|times|minutes|years|months|weeks)\b)?"
    ),
}
_CONTACT_LABELS = ["an email address", "a phone number"]
_COMBINED_PATTERN = "|".join(f"({pattern})" for pattern in _PATTERNS_BY_LABEL.values())
_PERSONAL_DATA_REGEX = re.compile(_COMBINED_PATTERN, re.ASCII)
_FALSE_POSITIVE_REGEX = re.compile(
    rf"(?i:(https?://)?(www\.)?({'|'.join(PUBLIC_SITES.split())})\.(com|org)/?)"
    r"|(?i:@(donorschoose|home|school))"
    r"|[a-z]+ room \d+.*|.*oom \d+(%|/7| [a-z]+)"  # "in the room 20 students share"
)


def check_personal_data(
    chunk: AnalyzedChunk, programme: Programme = CLASSROOM_PROGRAMME
) -> CheckResult:
    """Flag rows whose text contains an email address, link, phone number, handle or room.

    Links, handles and rooms identify a class. In other programmes they are ordinary evidence.
    """
    labels = list(_PATTERNS_BY_LABEL)
    checked_labels = labels if programme.is_classroom else _CONTACT_LABELS

    def iter_matches(field: str, row: int) -> Iterator[tuple[str, Span]]:
        for match in _PERSONAL_DATA_REGEX.finditer(chunk[field].raw_texts[row].as_py()):
            label = labels[(match.lastindex or 0) - 1]
            if label in checked_labels and not _FALSE_POSITIVE_REGEX.fullmatch(match[0]):
                yield label, Span(field, *match.span())

    def build_findings() -> Iterator[Finding]:
        matches = [
            match for field in chunk.batch.schema.question_keys for match in iter_matches(field, 0)
        ]
        for label in _PATTERNS_BY_LABEL:
            if spans := tuple(span for match_label, span in matches if match_label == label):
                yield Finding(CheckFlag.PERSONAL_DATA, f"The text gives {label}.", spans)

    is_flagged = np.zeros(len(chunk), bool)
    fields = chunk.batch.schema.question_keys
    is_candidate = match_pattern_in_columns(
        [chunk[field].raw_texts for field in fields], _COMBINED_PATTERN
    )
    for field_index, row in np.argwhere(is_candidate).tolist():
        is_flagged[row] = is_flagged[row] or any(iter_matches(fields[field_index], row))
    return CheckResult(is_flagged, build_findings)
