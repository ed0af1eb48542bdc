"""Content-based cache keys, independent of file names and timestamps."""

import json
import sys
from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from hashlib import sha256
from importlib.metadata import distributions
from pathlib import Path
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from pydantic import BaseModel

import triage_app.core
import triage_model
import triage_resources
from triage_app.core.arrow_utils import iter_text_bytes
from triage_app.core.readers import LoadedBatch
from triage_model.parallel.execution import map_in_threads
from triage_model.progress import NULL_PROGRESS

_BATCH_DIGESTS = WeakKeyDictionary[LoadedBatch, str]()


def compute_cache_key(*inputs: object) -> str:
    """Return a digest of `inputs`, such as a batch and a model, and of the program itself."""
    return _compute_digest([_PROGRAM_DIGEST, *inputs])


def get_batch_digest(loaded_batch: LoadedBatch) -> str:
    """Return a digest of the batch's content. It is computed once, unless it was set."""
    if loaded_batch not in _BATCH_DIGESTS:
        set_batch_digest(loaded_batch, compute_cache_key(loaded_batch.batch))
    return _BATCH_DIGESTS[loaded_batch]


def set_batch_digest(loaded_batch: LoadedBatch, digest: str) -> None:
    """Supply a digest that is known without reading the batch's text."""
    _BATCH_DIGESTS[loaded_batch] = digest


def _compute_digest(value: object) -> str:
    digest = sha256()
    for chunk in _iter_hash_chunks(value):
        digest.update(chunk)
    return digest.hexdigest()


def _iter_hash_chunks(value: object) -> Iterator[bytes | memoryview]:
    """Yield the bytes of `value`, prefixed with type and size to make the encoding injective."""
    yield type(value).__qualname__.encode() + b"\0"
    match value:
        case bytes():
            yield from (b"%d\0" % len(value), value)
        case np.ndarray():
            yield from _iter_hash_chunks([value.dtype.str, *value.shape])
            yield value.ravel().view(np.uint8).data
        case pd.Series() if value.dtype == "str":
            yield from (b"%d texts\0" % len(value), *iter_text_bytes(value))
        case pd.Series():
            yield from _iter_hash_chunks(value.to_numpy())
        case pd.DataFrame():
            columns = [list(pair) for pair in value.items()]
            yield from _iter_hash_chunks(
                map_in_threads(_compute_digest, columns, NULL_PROGRESS, "")
            )
        case dict():
            yield from _iter_hash_chunks([list(pair) for pair in value.items()])
        case BaseModel():
            yield from _iter_hash_chunks(value.model_dump_json())
        case _ if is_dataclass(value):
            yield from _iter_hash_chunks(
                {field.name: getattr(value, field.name) for field in fields(value)}
            )
        case list() | tuple() if not set(map(type, value)) <= {str, int, float}:
            yield b"%d\0" % len(value)
            for item in value:
                yield from _iter_hash_chunks(item)
        case _:
            yield json.dumps(value).encode() + b"\0"


def _compute_program_digest() -> str:
    """Hash Triage's code and data, the Python version and all installed packages' metadata."""
    sources = [
        path.read_bytes()
        for package in (triage_app.core, triage_model, triage_resources)
        for path in sorted(Path(package.__path__[0]).rglob("[!.]*.*"))
        if path.suffix != ".pyc"
    ]
    libraries = sorted(
        {(distribution.read_text("METADATA") or "").encode() for distribution in distributions()}
    )
    return _compute_digest([sys.version, sources, libraries])


# Computed at import: by the first use, an update may have replaced the running code's files.
_PROGRAM_DIGEST = _compute_program_digest()
