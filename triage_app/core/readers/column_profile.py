"""A summary of what a column's first values look like."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from triage_app.core.readers.text import clean_short_values
from triage_app.core.readers.values import parse_numbers
from triage_model.data.batch import take_chunked

MAX_SAMPLE_ROWS = 500
_MAX_VALUE_CHARACTERS = 400
_MAJORITY_FRACTION = 0.7
_MIN_PROSE_WORDS = 7
_MIN_SENTENCE_WORDS = 14
_MIN_OPTIONAL_ANSWERS, _MIN_OPTIONAL_FRACTION = 5, 0.2
# Scripts such as Chinese have no spaces, so two of their characters count as a word.
_WORD_PATTERN = re.compile(r"[\u0e00-\u0eff\u3040-\u9fff]{1,2}|\S+")
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\\.?"
_DATE_PATTERN = (
    rf"(?i)([a-z]{{3,9}},? )?(\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d\d(\d\d)?"
    rf"|\d\d?\w{{0,2}}[ -]{_MONTH},?[ -]\d{{2,4}}|{_MONTH} \d\d?\w{{0,2}},? \d{{4}})"
    r"([ T,].{0,40})?"
)
_CONTACT_PATTERN = (
    r"(?i).{0,60}\S@[\w-]+\.\w.{0,60}|.{0,80}(https?://|www\.)\S+(\W+https?://\S+)*|@\w+"
    r"|[\w.-]+\.(com|org|net|edu|gov|io|pdf|docx?|xlsx?|png|jpe?g)\b\S*"
    r"|\d{1,3}(\.\d{1,3}){3}|'?(\+\d|\(\d+\)|0\d|\d{3}[.-]\d{3}[.-]|\d{3} \d{3} \d{4})[\d ().x-]*"
    r"(?<=[\d ().-]{7})"
)
_IDENTIFIER_PATTERN = r"(?=\D*\d)[\w#:/.-]+|rec\w{14}|R_\w+"
_OUTCOME_PATTERN = (
    r"(?i)(not |un|partially |partly )?(approved|funded|accepted|awarded|granted|selected"
    r"|successful|shortlisted)|rejected|declined|denied|failed|withdrawn|sent back|waitlisted"
    r"|approve|award|reject|deny"
)


@dataclass(frozen=True)
class ColumnProfile:
    """The start of each of a column's first `MAX_SAMPLE_ROWS` non-empty cells."""

    values: list[str]

    @classmethod
    def from_cells(cls, cells: pa.ChunkedArray) -> "ColumnProfile":
        # A question that joined the form later is empty in the first rows.
        rows = np.flatnonzero(pc.binary_length(cells).to_numpy())[:MAX_SAMPLE_ROWS]
        excerpts = pc.utf8_slice_codeunits(take_chunked(cells, rows), 0, _MAX_VALUE_CHARACTERS)
        values = clean_short_values(excerpts).to_pylist()
        return cls([value for value in values if value.casefold() not in ("", "-", "n/a")])

    @cached_property
    def distinct_fraction(self) -> float:
        return len(set(self.values)) / max(len(self.values), 1)

    @cached_property
    def mean_word_count(self) -> float:
        return fmean([len(_WORD_PATTERN.findall(value)) for value in self.values] or [0])

    @cached_property
    def is_numeric(self) -> bool:
        cells = pa.array(self.values, pa.large_string())
        numbers, is_ambiguous = parse_numbers(cells, ".")
        # A bare majority, so that one "about 500" among a few rows does not change the guess.
        return bool(2 * np.count_nonzero(np.isfinite(numbers) | is_ambiguous) > len(self.values))

    @cached_property
    def is_date(self) -> bool:
        return self.matches_mostly(_DATE_PATTERN)

    @property
    def is_contact(self) -> bool:
        """Whether the values are e-mail addresses, phone numbers, URLs or file names."""
        return self.matches_mostly(_CONTACT_PATTERN)

    @property
    def is_identifier(self) -> bool:
        return self.matches_mostly(_IDENTIFIER_PATTERN)

    @property
    def is_outcome(self) -> bool:
        """Whether the values are few, and include words such as "Funded" or "Declined"."""
        distinct_values = set(self.values)
        match_count = sum(bool(re.fullmatch(_OUTCOME_PATTERN, value)) for value in distinct_values)
        return match_count > 0 and 4 * match_count >= len(distinct_values)

    @property
    def is_declaration(self) -> bool:
        return self.matches_mostly(
            r"(?i)(yes,? )?(i|we) (agree|confirm|certify|declare|accept)\b.*"
        )

    @property
    def is_proper_name(self) -> bool:
        """Whether the values are distinct runs of a few capitalised words."""
        name_count = sum(
            2 <= len(words) <= 4 and words[0][0].isupper() and words[-1][0].isupper()
            for words in map(str.split, self.values)
        )
        return self._is_majority(name_count) and self.distinct_fraction > 0.5

    @cached_property
    def is_choice(self) -> bool:
        """Whether the values, or the items of their lists, come from a fixed set of options."""
        if self.distinct_fraction <= 0.5:
            return True
        items = [item.strip() for value in self.values for item in re.split("[,;|]", value)]
        return len(set(items)) <= 0.5 * len(items) and not self.matches_mostly(r".*[.!?](\s.*)?")

    @cached_property
    def is_prose(self) -> bool:
        """Whether the values are written answers rather than options, names or addresses."""
        if self.is_contact:
            return False
        if self._has_optional_answers:
            return True
        if self.is_choice:
            return self.mean_word_count >= _MIN_SENTENCE_WORDS and self.matches_mostly(".*[.!?].*")
        return self.mean_word_count >= _MIN_PROSE_WORDS

    @property
    def _has_optional_answers(self) -> bool:
        """Whether written answers are mixed with many short ones, such as "No"."""
        answers = [
            value
            for value, count in Counter(self.values).items()
            if count == 1 and len(_WORD_PATTERN.findall(value)) >= _MIN_PROSE_WORDS
        ]
        min_count = max(_MIN_OPTIONAL_ANSWERS, _MIN_OPTIONAL_FRACTION * len(self.values))
        return len(answers) >= min_count and not ColumnProfile(answers).is_choice

    def matches_mostly(self, pattern: str) -> bool:
        regex = re.compile(pattern)
        return self._is_majority(sum(bool(regex.fullmatch(value)) for value in self.values))

    def _is_majority(self, count: int) -> bool:
        return count > _MAJORITY_FRACTION * len(self.values)
