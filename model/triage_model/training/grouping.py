"""Groups of rows that must stay in one fold: the same teacher, copies and near-duplicates."""

from collections.abc import Sequence

import numpy as np

from triage_model.array_types import FloatArray, IntArray
from triage_model.data.batch import Batch
from triage_model.errors import InputError
from triage_model.evaluation import metrics
from triage_model.features.history import hash_teacher_ids
from triage_model.parallel.execution import map_in_threads
from triage_model.progress import Progress
from triage_model.text.hashing import hash_essays
from triage_model.text.minhash import compute_signatures
from triage_model.text.tokenization import AnalyzedChunk, TokenizedChunk
from triage_model.training import folds

# Texts that share 95% of their phrases match in a band with probability 0.99; at 30%, almost never.
_LSH_BAND_COUNT, _HASHES_PER_BAND = 4, 8
_MIN_WORDS = 4
# Meta-learner selection holds out two folds, and the remainder needs both outcomes.
_MIN_MIXED_FOLDS = 3


def group_applications(
    batch: Batch,
    tokenized_chunks: list[TokenizedChunk],
    fold_count: int,
    progress: Progress,
    extra_keys: Sequence[IntArray] = (),
) -> IntArray:
    """Return a group id per row, with no group larger than one of `fold_count` folds.

    Rows that share a value in any of `extra_keys` are also grouped.
    """
    text_keys = list(
        np.hstack(
            map_in_threads(_compute_text_keys, tokenized_chunks, progress, "Finding copied essays")
        )
    )
    essay_keys, band_keys = text_keys[:-_LSH_BAND_COUNT], text_keys[-_LSH_BAND_COUNT:]
    return folds.group_rows(
        [hash_teacher_ids(batch), *essay_keys, *extra_keys], fold_count, band_keys
    )


def validate_fold_outcomes(labels: FloatArray, fold_ids: IntArray) -> None:
    """Raise `InputError` if too few folds contain both outcomes."""
    if not has_enough_mixed_folds(labels, fold_ids):
        raise InputError(
            f"The {metrics.count_minority_class(labels):,} applications with the rarer "
            f"outcome come from too few applicants or different essays: "
            f"training needs at least {_MIN_MIXED_FOLDS}."
        )


def has_enough_mixed_folds(labels: FloatArray, fold_ids: IntArray) -> bool:
    """Return whether at least `_MIN_MIXED_FOLDS` folds contain differing labels."""
    is_mixed = [np.ptp(labels[fold_ids == fold]) > 0 for fold in np.unique(fold_ids)]
    return bool(sum(is_mixed) >= _MIN_MIXED_FOLDS)


def _compute_text_keys(tokenized_chunk: TokenizedChunk) -> IntArray:
    """Return one row of hashes per essay field, then one per MinHash band."""
    chunk = AnalyzedChunk(tokenized_chunk)
    tokens = chunk.join_tokens(chunk.schema.topic_keys)
    request = tokens.expand_values(chunk.lexicon.stem_ids_by_token)
    signatures = compute_signatures(
        request, chunk.lexicon, _LSH_BAND_COUNT * _HASHES_PER_BAND, _MIN_WORDS
    )
    keys = np.zeros((_LSH_BAND_COUNT, len(chunk)), np.int64)
    for hashes in signatures.reshape(_HASHES_PER_BAND, _LSH_BAND_COUNT, -1):
        keys = keys * 1_000_003 + hashes
    return np.vstack([*(hash_essays(chunk, field) for field in chunk.schema.essay_keys), keys])
