"""Recognises teacher ids that unrelated applicants share."""

import re

# Matched against the lower-case id, without punctuation or spaces.
_PLACEHOLDER_PATTERN = re.compile(
    r"0*|x{3,}|na|nd|nan|nat|nil|null|none|no|noid|undefined|unk|unknown|missing|blank|empty"
    r"|tba|tbc|tbd|pending|anon|anonymous|redacted|removed|deleted|withheld|other|default"
    r"|un(assigned|available|specified)"
    r"|not(applicable|assigned|available|found|given|known|provided|set|specified)"
)
_NULL_CODE_PATTERN = re.compile(r"-(1|9+)(\.0+)?|\\N|#[A-Z/0]+[!?]|\d([.,]\d+)?E\+\d+")


def is_placeholder_id(teacher_id: str) -> bool:
    """Return whether `teacher_id` is empty, a null code such as N/A, or a rounded number."""
    alphanumerics = "".join(filter(str.isalnum, teacher_id.casefold()))
    return bool(
        _PLACEHOLDER_PATTERN.fullmatch(alphanumerics) or _NULL_CODE_PATTERN.fullmatch(teacher_id)
    )
