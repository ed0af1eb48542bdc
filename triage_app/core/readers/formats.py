"""Opening a file as one or more tables. The format is detected from content, not suffix."""

import gzip
import re
import struct
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import IO, cast
from xml.etree.ElementTree import ParseError
from xml.parsers.expat import ExpatError
from zipfile import ZipFile

from triage_app.core.config.file_options import FileOptions, load_file_options
from triage_app.core.readers import limits
from triage_app.core.readers.columns import HEADER_SEARCH_ROWS
from triage_app.core.readers.decoding import resolve_encoding
from triage_app.core.readers.delimited import create_delimited_reader
from triage_app.core.readers.diagnostics import ParseWarning
from triage_app.core.readers.raw_table import (
    TableReader,
    create_size_limit_error,
    wrap_read_errors,
)
from triage_app.core.readers.sheet_selection import select_sheets
from triage_app.core.readers.workbook import (
    CellIndex,
    create_sheet_reader,
    find_uncalculated_formulas,
)
from triage_app.core.readers.workbook_size import (
    WorkbookFeatures,
    estimate_xls_workbook,
    estimate_zipped_workbook,
)
from triage_model.errors import TriageError

UNSUPPORTED_FORMAT_SIGNATURES = {
    "a picture": rb"(?s)\x89PNG|\xff\xd8\xff|GIF8[79]a|II\*\0|MM\0\*|RIFF....WEBP|....ftyphei",
    "a PDF document": rb"%PDF-",
    "JSON": rb'\s*(\[\s*)?\{\s*"',
}
# Many web applications export these under the suffix .xls.
WEB_PAGE_SIGNATURE = (
    rb"(?i)[\xef\xbb\xbf\xff\xfe\s]*"
    rb"(<(!doctype|!--|\?xml|(html|head|body|meta|style|table|div)[\s>])|MIME-Version:)"
)
XLS_SIGNATURE = b"\xd0\xcf\x11\xe0"
WORKBOOK_MEMBER_NAMES = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
# The competition's download is a zip of zips.
MAX_ZIP_DEPTH = 2


@dataclass
class OpenedFile:
    """A file's tables, and a warning for each archive member that could not be opened."""

    table_readers: list[TableReader] = field(default_factory=list)
    warnings: list[ParseWarning] = field(default_factory=list)
    sheet_names: list[str] = field(default_factory=list)
    hidden_sheet_names: list[str] = field(default_factory=list)
    options: FileOptions = field(default_factory=FileOptions)


@contextmanager
def open_table_file(path: Path, options: FileOptions | None = None) -> Iterator[OpenedFile]:
    """Yield the tables in `path`. Raises `TriageError` if it has none or exceeds a limit.

    If `options` is None, those that are saved for `path` apply.
    """
    chosen = options or load_file_options(path)
    encoding = resolve_encoding(chosen.encoding) if chosen.encoding else None
    name = path.name or str(path)
    with ExitStack() as exit_stack:
        with wrap_read_errors(name):
            if path.is_dir():
                raise TriageError(f"{name} is a folder: choose the file of applications in it.")
            file = exit_stack.enter_context(path.open("rb"))
            if not file.seekable():
                raise TriageError(f"{name} is a pipe or a device: save it as a file first.")
            size = path.stat().st_size
            if size > limits.MAX_UNCOMPRESSED_BYTES:
                raise create_size_limit_error(name, limits.MAX_UNCOMPRESSED_BYTES)
            max_bytes = limits.compute_max_uncompressed_bytes(size)
            opener = _FileOpener(exit_stack, max_bytes, encoding)
            opener.add_file(file, size, name)
        if not opener.opened_file.table_readers:
            reasons = (warning.message for warning in opener.opened_file.warnings)
            raise TriageError(f"{name} holds no table: {next(reasons, 'it is empty')}.")
        opened_file = opener.opened_file
        # A saved sheet may have been renamed or deleted since.
        existing = {sheet.casefold() for sheet in opened_file.sheet_names}
        sheets = tuple(sheet for sheet in chosen.sheets if options or sheet.casefold() in existing)
        opened_file.table_readers = select_sheets(
            opened_file.table_readers, sheets, opened_file.hidden_sheet_names, name, max_bytes
        )
        if sheets:
            sheets = opened_file.table_readers[0].sheet_names
        opened_file.options = FileOptions(sheets, encoding)
        yield opened_file


class _FileOpener:
    def __init__(self, exit_stack: ExitStack, max_bytes: int, encoding: str | None) -> None:
        self.opened_file = OpenedFile()
        self._encoding = encoding
        self._exit_stack = exit_stack
        self._max_bytes = max_bytes
        self._zip_member_count = self._uncompressed_bytes = self._workbook_bytes = 0

    def add_file(self, file: IO[bytes], file_bytes: int, file_name: str, depth: int = 0) -> None:
        magic_bytes = file.read(64)
        file.seek(0)
        for format_name, signature in UNSUPPORTED_FORMAT_SIGNATURES.items():
            if re.match(signature, magic_bytes):
                raise TriageError(f"{file_name} is {format_name}, not a table of applications.")
        if re.match(WEB_PAGE_SIGNATURE, magic_bytes.replace(b"\0", b"")):
            raise TriageError(
                f"{file_name} is a web page or XML (HTML), not a CSV file or a workbook: "
                "open it in a spreadsheet and save it as .xlsx."
            )
        if magic_bytes.startswith((b"PK\3\4", b"PK\5\6")):
            self._add_zip(file, file_name, depth)
        elif magic_bytes.startswith(XLS_SIGNATURE):
            self._reserve_memory(estimate_xls_workbook(file), file_name)
            self._add_workbook(file, file_name, has_merged_cells=True, uncalculated_cells={})
        elif magic_bytes.startswith(b"PAR1"):
            from triage_app.core.readers.parquet import create_parquet_reader

            self.opened_file.table_readers.append(
                create_parquet_reader(file, file_name, self._max_bytes)
            )
        else:
            stream = file
            if magic_bytes.startswith(b"\x1f\x8b"):
                stream = cast(
                    IO[bytes], self._exit_stack.enter_context(gzip.GzipFile(fileobj=file))
                )
            table_reader = create_delimited_reader(
                stream, file, max(file_bytes, 1), file_name, self._max_bytes, self._encoding
            )
            self.opened_file.table_readers.append(table_reader)

    def _add_zip(self, file: IO[bytes], file_name: str, depth: int) -> None:
        with wrap_read_errors(file_name, NotImplementedError, ValueError):
            archive = self._exit_stack.enter_context(ZipFile(file))
        self._uncompressed_bytes += sum(member.file_size for member in archive.infolist())
        if self._uncompressed_bytes > self._max_bytes:
            raise create_size_limit_error(file_name, self._max_bytes)
        if "word/document.xml" in archive.namelist():
            raise TriageError(f"{file_name} is a Word document, not a table of applications.")
        if WORKBOOK_MEMBER_NAMES.intersection(archive.namelist()):
            features = WorkbookFeatures()
            self._reserve_memory(estimate_zipped_workbook(archive, file_name, features), file_name)
            with wrap_read_errors(file_name, ParseError, LookupError):
                uncalculated = find_uncalculated_formulas(archive, features.parts_with_formulas)
            self._add_workbook(file, file_name, features.has_merged_cells, uncalculated)
            return
        members = [
            member
            for member in archive.infolist()
            if member.file_size and not re.search(r"(^|/)(\.[^/]|__MACOSX)", member.filename)
        ]
        self._zip_member_count += len(members)
        if self._zip_member_count > limits.MAX_ZIP_MEMBERS or depth == MAX_ZIP_DEPTH:
            raise TriageError(f"{file_name} holds too many files or zips: unpack it first.")
        if any(member.flag_bits & 1 for member in members):
            raise TriageError(f"{file_name} is locked with a password: unpack it first.")
        for member in members:
            member_name = f"{PurePosixPath(member.filename).name} in {file_name}"
            try:
                with wrap_read_errors(member_name, NotImplementedError, ValueError):
                    stream = self._exit_stack.enter_context(archive.open(member))
                    self.add_file(stream, member.file_size, member_name, depth + 1)
            except TriageError as error:
                self.opened_file.warnings.append(
                    ParseWarning(file_name, None, None, str(error).rstrip("."))
                )

    def _add_workbook(
        self,
        file: IO[bytes],
        file_name: str,
        has_merged_cells: bool,
        uncalculated_cells: dict[str, list[CellIndex]],
    ) -> None:
        from python_calamine import CalamineError, CalamineWorkbook, PasswordError, SheetVisibleEnum

        file.seek(0)
        with wrap_read_errors(file_name, CalamineError):
            try:
                workbook = self._exit_stack.enter_context(CalamineWorkbook.from_filelike(file))
            except PasswordError:
                raise TriageError(
                    f"{file_name} is locked with a password: save it without one."
                ) from None
            sheets = [
                workbook.get_sheet_by_name(title, load_merged_cells=has_merged_cells)
                for title in workbook.sheet_names
            ]
        sheets = [sheet for sheet in sheets if sheet.height]
        hidden_names = {
            metadata.name
            for metadata in workbook.sheets_metadata
            if metadata.visible != SheetVisibleEnum.Visible
        }
        for sheet in sheets:
            table_name = file_name if len(sheets) == 1 else f"sheet {sheet.name} of {file_name}"
            uncalculated = uncalculated_cells.get(sheet.name, ())
            if reader := create_sheet_reader(
                sheet, table_name, has_merged_cells, uncalculated, self._max_bytes
            ):
                self.opened_file.table_readers.append(reader)
                self.opened_file.sheet_names.append(sheet.name)
                if sheet.name in hidden_names:
                    self.opened_file.hidden_sheet_names.append(sheet.name)
            elif len(sheets) == 1:
                raise TriageError(
                    f"{file_name} has no header in its first {HEADER_SEARCH_ROWS} rows."
                )

    def _reserve_memory(self, byte_counts: Iterator[int], name: str) -> None:
        """Refuse a workbook if it and those already loaded exceed the limit."""
        # The errors of damaged archives, XML and binary records.
        with wrap_read_errors(
            name, RuntimeError, ValueError, LookupError, ExpatError, struct.error
        ):
            for byte_count in byte_counts:
                self._workbook_bytes += byte_count
                if self._workbook_bytes > self._max_bytes:
                    raise create_size_limit_error(name, self._max_bytes)
