"""Rebuild the starter's word weights: `python packaging/build_word_weights.py ESSAYS.csv`.

`ESSAYS.csv` has applications other than the starter's own, with an `approval_probability` column.
It is third-party data and is not part of the project; docs/method.md says where it comes from.
"""

import argparse
import json
from pathlib import Path

import numpy as np
from scipy.sparse import hstack, vstack
from scipy.special import logit
from sklearn.linear_model import Ridge

from triage_app.core.readers import read_batch, read_labels
from triage_model.data.schema import DEFAULT_SCHEMA
from triage_model.features.word_weights import WordWeightFeatures
from triage_model.text.tokenization import AnalyzedChunk, tokenize_batch

OUTPUT_PATH = Path(__file__).with_name("starter-word-weights.json")
MIN_ESSAY_COUNT = 10
RIDGE_ALPHA = 2
# For each of `DEFAULT_SCHEMA.essay_keys`. A smaller scale regularises that essay's weights more.
FIELD_SCALES = np.array([0.5, 1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("essays", type=Path)
    loaded_batch = read_batch(parser.parse_args().essays)
    targets = logit(read_labels(loaded_batch, "approval_probability").clip(0.01, 0.99))
    chunks = [AnalyzedChunk(chunk) for chunk in tokenize_batch(loaded_batch.batch)]
    essay_counts = np.max(
        [
            sum(chunk[field].content_indicators.sum(axis=0) for chunk in chunks)
            for field in DEFAULT_SCHEMA.essay_keys
        ],
        axis=0,
    )
    stems = np.array(chunks[0].lexicon.stems)[essay_counts >= MIN_ESSAY_COUNT].tolist()
    extractor = WordWeightFeatures(stems, np.zeros((len(DEFAULT_SCHEMA.essay_keys), len(stems))))
    design = hstack(
        [
            scale * vstack([extractor.compute_term_frequencies(chunk, field) for chunk in chunks])
            for field, scale in zip(DEFAULT_SCHEMA.essay_keys, FIELD_SCALES, strict=True)
        ],
        format="csr",
    )
    coefficients = (
        Ridge(RIDGE_ALPHA).fit(design, targets).coef_.reshape(len(DEFAULT_SCHEMA.essay_keys), -1)
    )
    weights = (coefficients.T * FIELD_SCALES).round(3).tolist()
    OUTPUT_PATH.write_text(json.dumps(dict(zip(stems, weights, strict=True))) + "\n", "utf-8")


if __name__ == "__main__":
    main()
