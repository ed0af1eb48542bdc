"""The sheets and encoding chosen for an input file, saved by the digest of its path."""

import os
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

from pydantic import BaseModel, ValidationError

from triage_app.core.config.json_file import JsonFile

# The encodings that the window offers. `FileOptions.encoding` may be any Python text codec.
ENCODING_LABELS = {
    "utf-8": "UTF-8",
    "utf-16": "UTF-16",
    "cp1252": "Windows-1252 (Western)",
    "mac-roman": "Mac Roman",
    "cp850": "DOS 850 (Western)",
    "iso8859-15": "ISO-8859-15 (Western)",
    "cp1250": "Windows-1250 (Central European)",
    "cp1251": "Windows-1251 (Cyrillic)",
    "cp1253": "Windows-1253 (Greek)",
    "cp1254": "Windows-1254 (Turkish)",
    "cp932": "Shift JIS (Japanese)",
    "gb18030": "GB18030 (Chinese)",
    "cp949": "Windows-949 (Korean)",
}


@dataclass(frozen=True)
class FileOptions:
    """Overrides the choice of a workbook's `sheets` and the detection of a text `encoding`."""

    sheets: tuple[str, ...] = ()
    encoding: str | None = None


class _SavedOptions(BaseModel):
    sheets: tuple[str, ...]
    encoding: str | None
    modified_ns: int


def load_file_options(path: Path) -> FileOptions:
    """Return the options saved for `path`, without the encoding if the file was written since."""
    with suppress(OSError, ValidationError):
        if saved := _get_options_file(path).load_value():
            is_unmodified = saved.modified_ns == path.stat().st_mtime_ns
            return FileOptions(saved.sheets, saved.encoding if is_unmodified else None)
    return FileOptions()


def save_file_options(path: Path, options: FileOptions) -> None:
    """Use `options` whenever `path` is read without explicit ones. The defaults delete them."""
    if options == FileOptions():
        _get_options_file(path).delete_file()
        return
    modified_ns = path.stat().st_mtime_ns if path.exists() else 0
    _get_options_file(path).save_value(
        _SavedOptions(sheets=options.sheets, encoding=options.encoding, modified_ns=modified_ns)
    )


def _get_options_file(path: Path) -> JsonFile[_SavedOptions]:
    digest = sha256(os.fsencode(os.path.realpath(path))).hexdigest()[:16]
    return JsonFile(f"file-options/{digest}.json", _SavedOptions)
