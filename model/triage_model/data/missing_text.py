"""Detection of applications without text, for the reader, the checks and the penalty."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from triage_model.array_types import BoolArray
from triage_model.data.batch import Batch


def mask_missing_text(batch: Batch) -> BoolArray:
    """Return a mask of the rows that have no letter or digit in any written field."""
    is_missing = np.ones(len(batch), bool)
    for field in batch.schema.question_keys:
        texts = pa.table(batch.applications[[field]])[field]
        if is_missing.all():  # the first character settles most rows, far faster than the pattern
            first_characters = pc.utf8_slice_codeunits(texts, 0, 1)
            is_missing = ~np.array(pc.ascii_is_alnum(first_characters), bool)
        if not is_missing.any():  # compiling the pattern is slow
            break
        texts = texts.filter(is_missing)
        is_missing[is_missing] = ~np.array(pc.match_substring_regex(texts, r"[\pL\pN]"), bool)
    return is_missing
