"""Splitting of texts at whitespace, into token ids."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from triage_model.text.ragged import RaggedArray


def split_at_whitespace(texts: pa.Array) -> tuple[pa.Array, RaggedArray]:
    """Return the distinct tokens of the large strings `texts`, and each text's indices into them.

    Arrow's Unicode splitter is slow, so it reads only the distinct space-delimited segments.
    """
    _, offset_buffer, data = texts.buffers()
    offsets = np.frombuffer(offset_buffer, np.int64)[texts.offset :][: len(texts) + 1]
    is_boundary = np.zeros(offsets[-1] + 1, bool)
    text_bytes = np.frombuffer(data, np.uint8)[offsets[0] : offsets[-1]]
    np.equal(text_bytes, ord(" "), out=is_boundary[offsets[0] + 1 :])
    is_boundary[offsets] = True
    boundaries = np.flatnonzero(is_boundary)
    segments = pa.LargeStringArray.from_buffers(
        len(boundaries) - 1, pa.py_buffer(boundaries), data
    ).dictionary_encode()
    segments_by_text = RaggedArray(boundaries.searchsorted(offsets), segments.indices.to_numpy())

    lists = pc.utf8_split_whitespace(segments.dictionary)
    tokens = lists.values.dictionary_encode()
    tokens_by_segment = RaggedArray(lists.offsets.to_numpy(), tokens.indices.to_numpy())
    # Leading or trailing whitespace produces an empty token.
    is_nonempty = tokens_by_segment.values != pc.index(tokens.dictionary, "").as_py()
    return tokens.dictionary, segments_by_text.expand_values(
        tokens_by_segment.filter_values(is_nonempty)
    )
