"""Whether a batch comes from the kind of programme that a model was trained on."""

import numpy as np
from scipy.special import pdtr

from triage_model.data.adaptation import adapt_batch
from triage_model.data.batch import Batch
from triage_model.data.schema import FormSchema
from triage_model.evaluation.reference_profile import (
    ReferenceProfile,
    count_common_words,
    count_non_missing,
    sample_rows,
)
from triage_model.text.tokenization import analyze_single_chunk

_SAMPLE_ROWS = 200
# The commonest words are specific to a programme ("student"), and later ones are not ("get").
_LEADING_WORD_COUNT = 5
# Their typical share of the profile's common words.
_LEADING_WORD_SHARE = 0.45
# Of the expected count. Measured: over 0.4 within a programme, and about 0.1 across programmes.
_MIN_LEADING_WORD_RATIO = 0.22
# So that a few short texts prove nothing.
_SIGNIFICANCE_LEVEL = 0.005
_MAX_MISSING_IMPORTANCE = 0.6


def is_unlike_training_data(profile: ReferenceProfile, schema: FormSchema, batch: Batch) -> bool:
    """Return whether `batch` lacks the vocabulary, or most of the inputs, of the training data.

    `schema` is the model's form. Headings play no part, except in matching the questions.
    """
    if not len(batch):
        return False
    sample = sample_rows(batch, _SAMPLE_ROWS)
    return _has_other_vocabulary(profile, sample) or _is_missing_main_inputs(
        profile, adapt_batch(sample, schema)
    )


def _has_other_vocabulary(profile: ReferenceProfile, sample: Batch) -> bool:
    chunk = analyze_single_chunk(sample)
    leading_counts, word_counts = count_common_words(
        chunk, profile.known_hashes, _LEADING_WORD_COUNT
    )
    # Capped, so that one very long application does not decide for the batch.
    weights = np.minimum(1, 2 * max(float(np.median(word_counts)), 1) / word_counts.clip(1))
    observed = weights @ leading_counts
    expected = weights @ word_counts * profile.common_word_rate * _LEADING_WORD_SHARE
    is_significant = pdtr(np.ceil(observed), expected) < _SIGNIFICANCE_LEVEL
    return bool(observed < _MIN_LEADING_WORD_RATIO * expected and is_significant)


def _is_missing_main_inputs(profile: ReferenceProfile, sample: Batch) -> bool:
    missing_importance = sum(
        importance
        for name, importance in profile.input_importance[int(sample.has_cart.any())].items()
        if profile.fill_rates.get(name, 0) > 0.5 and not count_non_missing(sample, name)
    )
    return missing_importance > _MAX_MISSING_IMPORTANCE
