"""Cart lines that the text mentions only to decline them, as in "We do not need an iPad"."""

from dataclasses import replace

import numpy as np

from triage_app.core.checks.policy.token_features import match_pattern_in_columns
from triage_model.array_types import BoolArray
from triage_model.data.batch import Batch, to_arrow_array
from triage_model.text.cart_matching import match_cart_lines
from triage_model.text.embeddings import load_bundled_vectors
from triage_model.text.tokenization import analyze_single_chunk

# From the negation to the end of its clause. The determiner excludes "will not need to share".
_NEGATION_PATTERN = (
    "(?i)(?:\\bnot|n['\u2019]t|\\bnever|\\bno longer|\\bno) (?:really |actually |be )?"
    r"(?:\w+ (?:n?or|and) )?(?:need|want|require|use|using|request(?:ing)?|ask(?:ing)?)(?: for)? "
    r"(?:an?|the|any|this|these|those|that) [^.,;:!?\n]*"
)


def mask_unrequested_lines(batch: Batch) -> BoolArray:
    """Return a mask of the lines that are unmentioned once negated requests are removed.

    Only rows with such a request are examined.
    """
    # Arrow is called directly, because pandas may fall back to `re`, which holds the GIL.
    answers = [to_arrow_array(batch.applications[field]) for field in batch.schema.question_keys]
    has_negation = np.asarray(match_pattern_in_columns(answers, _NEGATION_PATTERN).any(axis=0))
    is_examined: BoolArray = has_negation[batch.lines["row"].to_numpy()]
    is_unrequested = np.zeros_like(is_examined)
    if is_examined.any():
        subset = batch.take_rows(np.flatnonzero(has_negation))
        texts = {
            field: subset.applications[field].str.replace(_NEGATION_PATTERN, "", regex=True)
            for field in batch.schema.question_keys
        }
        chunk = analyze_single_chunk(
            replace(subset, applications=subset.applications.assign(**texts))
        )
        matches = match_cart_lines(chunk, load_bundled_vectors())
        is_unrequested[is_examined] = matches.is_unmentioned[: len(subset.lines)]
    return is_unrequested
