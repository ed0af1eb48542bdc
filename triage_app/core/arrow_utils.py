"""Arrow memory and buffer helpers."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

_MEMORY_POOLS = (pa.system_memory_pool(), pa.default_memory_pool())


def release_unused_memory() -> None:
    """Return freed memory to the system. Otherwise it stays in the allocating thread's arena."""
    for pool in _MEMORY_POOLS:
        pa.set_memory_pool(pool)  # pyarrow releases only the current pool
        pool.release_unused()


def iter_text_bytes(column: pd.Series) -> Iterator[bytes | memoryview]:
    """Yield a text column's lengths, then its bytes: zero-copy and independent of chunking."""
    texts = pa.table({"text": column})["text"].cast(pa.large_string())
    yield pc.binary_length(texts).fill_null(-1).to_numpy().tobytes()
    for chunk in filter(len, texts.chunks):
        _, offsets, data = chunk.buffers()
        start, end = np.frombuffer(offsets, np.int64)[chunk.offset :][[0, len(chunk)]]
        yield memoryview(data or b"")[start:end]
