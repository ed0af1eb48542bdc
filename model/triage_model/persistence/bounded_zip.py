"""Reading a model's zip entries and arrays, with every declared size checked before allocation."""

import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from math import prod
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from triage_model.errors import ModelFormatError, TriageError

MAX_UNPACKED_BYTES = 1_000_000_000
# Models compress by a factor below 10, and a zip bomb by about 1,000.
_MAX_COMPRESSION_RATIO = 30


@contextmanager
def open_archive(file: BinaryIO, file_name: str) -> Iterator[zipfile.ZipFile]:
    """Yield the archive. An error in the `with` block is reported as a damaged file."""
    try:
        packed_bytes = file.seek(0, os.SEEK_END)
        with zipfile.ZipFile(file) as archive:
            unpacked_bytes = sum(entry.file_size for entry in archive.infolist())
            if unpacked_bytes > _MAX_COMPRESSION_RATIO * packed_bytes:
                raise ValueError(f"{packed_bytes} bytes unpack to {unpacked_bytes}")
            if unpacked_bytes > MAX_UNPACKED_BYTES:
                limit = MAX_UNPACKED_BYTES // 10**6
                raise ModelFormatError(
                    f"{file_name} unpacks to more than the {limit:,} MB allowed for a model."
                )
            yield archive
    # Probe scoring imports the learners' libraries; a missing one is not file corruption.
    except (TriageError, MemoryError, ImportError):
        raise
    # Corruption raises many exception types, from zipfile, zlib, json, NumPy or Pydantic.
    except Exception as error:
        raise ModelFormatError(
            f"{file_name} is damaged or is not a Triage model, so get a fresh copy of it."
        ) from error


def read_entry(archive: zipfile.ZipFile, name: str) -> bytes:
    """Decompress no more than the declared size; `ZipFile.read` truncates only afterwards."""
    info = archive.getinfo(name)
    # zipfile cannot limit the output of the other methods.
    if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError(f"{name} has compression method {info.compress_type}")
    with archive.open(info) as entry:
        return entry.read(info.file_size)


def read_array(content: bytes) -> NDArray[Any]:
    """Parse a `.npy` entry. `np.load` alone allocates the declared shape before it reads."""
    stream = BytesIO(content)
    np.lib.format.read_magic(stream)
    shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
    data_bytes = len(content) - stream.tell()
    # An empty array matches its data whatever its other dimensions are.
    if prod(shape) * dtype.itemsize != data_bytes or max(shape, default=0) > MAX_UNPACKED_BYTES:
        raise ValueError(f"shape {shape} of {dtype} does not match {data_bytes} bytes")
    array: NDArray[Any] = np.load(BytesIO(content), allow_pickle=False)
    return array
