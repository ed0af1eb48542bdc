"""Word weights: each essay's score under a linear model that was fitted on other applications."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from pydantic import FiniteFloat, TypeAdapter
from scipy.sparse import csr_array

from triage_model.array_types import FloatArray
from triage_model.data.schema import ESSAY_ROLES
from triage_model.errors import ConfigError
from triage_model.features.base import (
    DenseColumns,
    DenseExtractor,
    ExtractorFitContext,
    FeatureSpec,
)
from triage_model.features.groups import get_wording_group
from triage_model.features.word_ngrams import compute_tf_idf
from triage_model.text.tokenization import AnalyzedChunk
from triage_model.text.vocabulary import Lexicon, map_to_ids

# For each stem, its weight in each of `ESSAY_ROLES`.
_WEIGHT_FILE = TypeAdapter(dict[str, tuple[FiniteFloat, FiniteFloat]])


@dataclass(frozen=True, eq=False)
class WordWeightFeatures(DenseExtractor):
    """`weights` has a row for each of `ESSAY_ROLES` and a column for each of `stems`."""

    stems: list[str]
    weights: FloatArray

    @classmethod
    def fit(cls, context: ExtractorFitContext) -> Self:
        if not (path := context.config.word_weights):
            raise ConfigError("The family word_weights needs the setting word_weights.")
        try:
            weights_by_stem = _WEIGHT_FILE.validate_json(path.read_bytes())
        except OSError as error:
            raise ConfigError(f"{path} could not be read: {error.strerror}.") from error
        except ValueError as error:
            raise ConfigError(f"{path.name} is not JSON with two weights for each stem.") from error
        weights = np.array(list(weights_by_stem.values()), np.float32)
        return cls(list(weights_by_stem), weights.reshape(-1, len(ESSAY_ROLES)).T)

    def extract_dense(self, chunk: AnalyzedChunk) -> DenseColumns:
        schema = chunk.schema
        for field in schema.essay_keys:
            weights = self.weights[ESSAY_ROLES.index(schema.get_question(field).role)]
            name = f"Pretrained score of the words in the {schema.get_phrase(field)}"
            scores = self.compute_term_frequencies(chunk, field) @ weights
            yield FeatureSpec(name, get_wording_group(field, schema), field), scores

    def compute_term_frequencies(self, chunk: AnalyzedChunk, field: str) -> csr_array:
        """Return the sublinear, normalised counts of `stems`, which `weights` multiply."""
        counts = chunk[field].content_counts @ chunk.lexicon.compute_cached(self._select_stems)
        return compute_tf_idf(csr_array(counts), np.ones(len(self.stems), np.float32))

    def _select_stems(self, lexicon: Lexicon) -> csr_array:
        stem_ids = map_to_ids(self.stems, lexicon.stem_ids)
        columns = np.flatnonzero(stem_ids >= 0)
        layout = np.ones(len(columns), np.float32), (stem_ids[columns], columns)
        return csr_array(layout, shape=(len(lexicon.stems), len(self.stems)))
