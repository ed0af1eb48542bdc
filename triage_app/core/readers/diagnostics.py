"""Warnings about recoverable faults in an input file."""

from collections import Counter
from dataclasses import dataclass

from triage_app.core.config.file_options import ENCODING_LABELS
from triage_app.core.formatting import format_count

MAX_WARNINGS_PER_KIND = 1_000


@dataclass(frozen=True)
class ParseWarning:
    """One warning.

    `row` is the spreadsheet row number; `count` exceeds 1 in a summary of omitted warnings.
    """

    file: str
    row: int | None
    column: str | None
    message: str
    count: int = 1

    def __str__(self) -> str:
        location = [
            self.file,
            self.row and f"row {self.row}",
            self.column and f"column {self.column}",
        ]
        return f"{', '.join(part for part in location if part)}: {self.message}."


class ParseWarningLog:
    """Collects one table's warnings, up to `MAX_WARNINGS_PER_KIND` per column and message."""

    def __init__(self, file_name: str) -> None:
        self.file_name = file_name
        self.encoding: str | None = None  # of a text file
        self.is_encoding_guessed = False
        self._sections: list[tuple[int, ParseWarningLog]] = []
        self._warnings: list[ParseWarning] = []
        self._counts: Counter[tuple[str | None, str]] = Counter()

    @property
    def encoding_label(self) -> str:
        return ENCODING_LABELS.get(self.encoding or "", self.encoding or "")

    def add_section(self, section_log: "ParseWarningLog", row_offset: int) -> None:
        """Attribute the rows after `row_offset` to `section_log`, which is one sheet's."""
        self._sections.append((row_offset, section_log))

    def add_warning(
        self, message: str, row: int | None = None, column: str | None = None, value: str = ""
    ) -> None:
        """Record a warning. `{}` in `message` is replaced with `value`."""
        for row_offset, section_log in reversed(self._sections):
            if row and row > row_offset:
                section_log.add_warning(message, row - row_offset, column, value)
                return
        self._counts[column, message] += 1
        if self._counts[column, message] <= MAX_WARNINGS_PER_KIND:
            self._warnings.append(
                ParseWarning(self.file_name, row, column, message.replace("{}", value))
            )

    def list_warnings(self) -> list[ParseWarning]:
        """Return the warnings in row order, then a summary of each kind that exceeded the limit."""
        warnings = sorted(self._warnings, key=lambda warning: warning.row or 0)
        for (column, message), count in self._counts.items():
            if (omitted_count := count - MAX_WARNINGS_PER_KIND) > 0:
                summary = (
                    f"in {format_count(omitted_count, 'more row')}, {message.replace('{}', '…')}"
                )
                warnings.append(ParseWarning(self.file_name, None, column, summary, omitted_count))
        return warnings + [item for _, log in self._sections for item in log.list_warnings()]
