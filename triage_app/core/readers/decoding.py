"""Decoding of a byte stream to chunks of complete lines."""

import codecs
import io
from collections.abc import Iterator
from typing import IO

from triage_app.core.config.file_options import ENCODING_LABELS
from triage_app.core.readers import limits
from triage_app.core.readers.diagnostics import ParseWarningLog
from triage_app.core.readers.raw_table import create_size_limit_error
from triage_model.errors import TriageError

BLOCK_BYTES = 2_000_000
# Among all encodings, a few accents in English text are often misattributed.
DETECTED_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252", "mac-roman")


def resolve_encoding(name: str) -> str:
    """Return the codec name of `name`. Raises `TriageError` if it is no text encoding."""
    try:
        "a".encode(name)
    except (LookupError, ValueError):
        raise TriageError(
            f"“{name}” is not an encoding: use one such as {', '.join(ENCODING_LABELS)}."
        ) from None
    return codecs.lookup(name).name


def iter_decoded_chunks(
    stream: IO[bytes], encoding: str | None, warning_log: ParseWarningLog, max_bytes: int
) -> Iterator[str]:
    """Yield the text in chunks that end in a line feed. `warning_log` records the encoding."""
    file_name = warning_log.file_name
    warning_log.encoding = encoding or "utf-8"
    decoder = codecs.getincrementaldecoder(encoding)() if encoding else None
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    partial_line = ""
    total_bytes = 0
    while data := stream.read(BLOCK_BYTES) + stream.readline(BLOCK_BYTES):
        if (total_bytes := total_bytes + len(data)) > max_bytes:
            raise create_size_limit_error(file_name, max_bytes)
        if decoder is None and not data.isascii():
            warning_log.encoding = _detect_encoding(data)
            warning_log.is_encoding_guessed = not warning_log.encoding.startswith("utf")
            decoder = codecs.getincrementaldecoder(warning_log.encoding)()
        try:
            text = decoder.decode(data) if decoder else data.decode("ascii")
        except UnicodeError:
            raise _create_encoding_error(warning_log) from None
        if total_bytes == len(data) and text.count("\0", 0, 4096) > len(text[:4096]) / 8:
            raise _create_encoding_error(warning_log)
        text = partial_line + newlines.decode(text)
        end = text.rfind("\n") + 1
        partial_line = text[end:]
        if len(partial_line) > limits.MAX_ROW_BYTES:
            raise TriageError(
                f"{file_name} has a line longer than the limit of {limits.MAX_ROW_BYTES:,} bytes."
            )
        if end:
            yield text[:end]
    if decoder and decoder.getstate()[0]:
        raise TriageError(
            f"{file_name} is cut off in the middle of a character: save or download it again."
        )
    if partial_line:
        yield partial_line + "\n"


def _detect_encoding(data: bytes) -> str:
    from chardet import detect

    result = detect(data, max_bytes=len(data), include_encodings=DETECTED_ENCODINGS)
    return resolve_encoding(result["encoding"] or "utf-8")  # None for binary data


def _create_encoding_error(warning_log: ParseWarningLog) -> TriageError:
    return TriageError(
        f"{warning_log.file_name} is not a table in {warning_log.encoding_label} throughout: "
        'choose its encoding (--encoding), or save it as "CSV UTF-8" or as a workbook.'
    )
