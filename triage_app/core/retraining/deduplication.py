"""Detection of the same application version in several training sources."""

from collections import defaultdict
from collections.abc import Hashable

import numpy as np

from triage_app.core.storage.contents import iter_contents
from triage_app.core.storage.digests import VersionDigest, hash_teacher_id
from triage_model.array_types import BoolArray, IntArray
from triage_model.data.batch import Batch
from triage_model.progress import Progress

# Only rows with equal answer prefixes of this length are compared in full.
_PREFIX_CHARS = 60


def find_duplicate_rows(batch: Batch, source_indices: IntArray, progress: Progress) -> BoolArray:
    """Return a mask of rows that a later row duplicates.

    Duplicates have the same text and cart, by the review store's digests, and either the same id or
    the same teacher and submission minute. A field that any source lacks is not compared.
    """
    table = batch.applications
    prefixes = table[list(batch.schema.question_keys)].apply(
        lambda text: (
            text.str[: 4 * _PREFIX_CHARS]
            .str.replace(r"[\s'\x{a0}]+", "", regex=True)
            .str[:_PREFIX_CHARS]
        )
    )
    candidate_rows = np.flatnonzero(prefixes.duplicated(keep=False))
    all_have_teachers = (table["teacher"] != "").groupby(source_indices).any().all()
    all_have_times = table["submitted"].notna().groupby(source_indices).any().all()

    is_duplicate = np.zeros(len(batch), bool)
    entries_by_key: dict[Hashable, list[tuple[int, VersionDigest]]] = defaultdict(list)
    for row, content in zip(
        candidate_rows.tolist(), iter_contents(batch, candidate_rows, progress), strict=True
    ):
        digest, seconds = VersionDigest.from_content(content), content["submitted"]
        teacher = hash_teacher_id(content["teacher"]) if all_have_teachers else None
        minute = seconds and seconds // 60 if all_have_times else None
        for key in (
            (digest.text_digest, content["id"].lstrip("0")),
            (digest.text_digest, teacher, minute),
        ):
            for earlier_row, earlier_digest in entries_by_key[key]:
                is_duplicate[earlier_row] |= digest.is_compatible_with(earlier_digest)
            entries_by_key[key] = [
                *(entry for entry in entries_by_key[key] if not is_duplicate[entry[0]]),
                (row, digest),
            ]
    return is_duplicate
