"""Locating a batch's carts: in a specified file, in the batch's file or in a sibling file."""

import re
from pathlib import Path

import pandas as pd
import pyarrow as pa

from triage_app.core.readers.carts import read_carts
from triage_app.core.readers.columns import ColumnMapping, normalize_header, resolve_cart_columns
from triage_app.core.readers.diagnostics import ParseWarning
from triage_app.core.readers.formats import OpenedFile, open_table_file
from triage_app.core.readers.preview import contains_applications
from triage_app.core.readers.raw_table import TableReader
from triage_model.errors import TriageError
from triage_model.progress import Progress

CART_FILE_STEMS = ("resources", "resource", "carts", "cart")
SUPPORTED_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xls", ".ods", ".parquet", ".gz", ".zip")


class CartLocator:
    """Finds and reads the carts of the applications with `ids`."""

    def __init__(
        self, ids: pa.Array, id_header: str | None, mapping: ColumnMapping, progress: Progress
    ) -> None:
        self.warnings: list[ParseWarning] = []
        self.headers: list[str] = []
        self.table_reader: TableReader | None = None
        self._ids = ids
        self._id_header = id_header
        self._mapping = mapping
        self._progress = progress

    def read_from_file(self, opened_file: OpenedFile, path: Path) -> pd.DataFrame:
        """Return the cart lines in `opened_file`.

        Raises `TriageError` if it has none that match.
        """
        table_readers = self._select_cart_tables(opened_file)
        if not table_readers:
            raise TriageError(
                f"{path.name} is not a resources file: "
                "it needs the columns id, description, quantity and price."
            )
        if not self._id_header:
            raise TriageError(
                f"{table_readers[0].name} cannot be matched to a batch that has no id column."
            )
        lines, table = read_carts(
            table_readers[0], self._ids, self._id_header, self._mapping, self._progress
        )
        for other_reader in table_readers[1:]:
            table.warning_log.add_warning(
                "{} also holds carts, which were not read", value=other_reader.name
            )
        self.warnings += table.warning_log.list_warnings()
        self.table_reader = table_readers[0]
        self.headers = table_readers[0].headers
        return lines

    def find_and_read(
        self, batch_file: OpenedFile, path: Path
    ) -> tuple[pd.DataFrame | None, Path | None]:
        """Return the lines and path of the first usable cart file, or (None, None).

        The user did not select these files, so an unusable one gives a warning and not an error.
        """
        embedded = [path] if self._select_cart_tables(batch_file) else []
        for candidate in embedded + list_sibling_cart_files(path):
            try:
                if candidate == path:
                    return self.read_from_file(batch_file, path), path
                with open_table_file(candidate) as opened_file:
                    return self.read_from_file(opened_file, candidate), candidate
            except TriageError as error:
                message = f"its carts were set aside, as {str(error).rstrip('.')}"
                self.warnings.append(ParseWarning(candidate.name, None, None, message))
        return None, None

    def _select_cart_tables(self, opened_file: OpenedFile) -> list[TableReader]:
        return [
            table_reader
            for table_reader in opened_file.table_readers
            if resolve_cart_columns(table_reader.headers, self._mapping, self._id_header or "id")
            and not contains_applications(table_reader, self._mapping)
        ]


def list_sibling_cart_files(path: Path) -> list[Path]:
    """Return the files beside `path` whose names suggest carts, most probable first."""
    stem = _normalize_file_stem(path)
    stem_pattern = re.sub("applications?|projects?", "{}", stem, count=1)
    patterns = (stem_pattern, stem + "{}", "{}" + stem, "{}", "project{}")
    names = [
        pattern.replace("{}", word)
        for pattern in patterns
        if "{}" in pattern
        for word in CART_FILE_STEMS
    ]
    try:
        siblings = [
            sibling
            for sibling in path.parent.iterdir()
            if sibling.suffix.lower() in SUPPORTED_SUFFIXES
            and _normalize_file_stem(sibling) in names
            and sibling.name != path.name
            and not sibling.name.startswith((".", "~"))
        ]
    except OSError:  # a directory may be traversable but not listable
        return []
    return sorted(
        siblings,
        key=lambda sibling: (
            names.index(_normalize_file_stem(sibling)),
            SUPPORTED_SUFFIXES.index(sibling.suffix.lower()),
            sibling,
        ),
    )


def _normalize_file_stem(path: Path) -> str:
    while path.suffix.lower() in SUPPORTED_SUFFIXES:
        path = path.with_suffix("")
    return normalize_header(path.name)
