"""Drafts the plain-text letter that tells an applicant what to change."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from triage_app.core.formatting import to_single_line

LETTER_COLUMN = "decision_letter"  # in an export
TITLE_PLACEHOLDER = "{title}"
MAX_LISTED_ITEMS = 6
MAX_QUOTED_LENGTH = 200
# Not a hyphen, which a CSV export must escape at the start of a line.
BULLET = "•"


class LetterWording(NamedTuple):
    """The text before and after the reasons. Either may contain `TITLE_PLACEHOLDER`."""

    greeting: str
    closing: str


DEFAULT_LETTER_WORDING = LetterWording(
    f"Hello,\n\nThank you for sending us {TITLE_PLACEHOLDER}. "
    "It needs a little more work before we can approve it:",
    "We look forward to reading it again. Thank you for all that you do.",
)


@dataclass(frozen=True)
class LetterTemplate:
    """Everything that an admin has written for applicants. Notes and reason names are not."""

    wording: LetterWording
    sentences_by_reason: Mapping[str, str]

    def draft_letter(
        self, reasons: Iterable[str], title: str, unmentioned_items: Sequence[str] = ()
    ) -> str:
        """Return the letter for the reason names `reasons`. `title` is inserted verbatim."""
        sentences = (to_single_line(self.sentences_by_reason.get(name, "")) for name in reasons)
        lines = [f"{BULLET} {sentence}" for sentence in dict.fromkeys(sentences) if sentence]
        lines += _list_item_lines(unmentioned_items)
        greeting, closing = (text.strip() for text in self.wording)
        if not lines and greeting.endswith(":"):
            greeting = f"{greeting[:-1]}."
        short_title = _shorten_text(title)
        subject = f"“{short_title}”" if short_title else "your application"
        paragraphs = (
            greeting.replace(TITLE_PLACEHOLDER, subject),
            "\n".join(lines),
            closing.replace(TITLE_PLACEHOLDER, subject),
        )
        return "\n\n".join(filter(None, paragraphs))


def _list_item_lines(items: Sequence[str]) -> list[str]:
    if not items:
        return []
    noun_phrase, pronoun = ("this item", "it") if len(items) == 1 else ("these items", "them")
    listed_items = items if len(items) <= MAX_LISTED_ITEMS else items[: MAX_LISTED_ITEMS - 1]
    names = list(map(_shorten_text, listed_items))
    if omitted_count := len(items) - len(listed_items):
        names.append(f"and {omitted_count:,} more that you do not mention")
    return [
        f"{BULLET} Please say how you will use {noun_phrase}, or remove {pronoun}:",
        *(f"    {BULLET} {name}" for name in names),
    ]


def _shorten_text(text: str) -> str:
    return to_single_line(text[:MAX_QUOTED_LENGTH]) + ("…" if len(text) > MAX_QUOTED_LENGTH else "")
