"""The fraction of misspelt words in the essays and the summary."""

from dataclasses import dataclass
from typing import Self

from triage_model.data.schema import ESSAY_ROLES, TextRole
from triage_model.features.base import (
    DenseColumns,
    DenseExtractor,
    ExtractorFitContext,
    FeatureSpec,
    divide_or_nan,
)
from triage_model.features.groups import SPELLING
from triage_model.text.spelling import SpellingDictionary, load_english_dictionary
from triage_model.text.tokenization import AnalyzedChunk


@dataclass(frozen=True)
class SpellingFeatures(DenseExtractor):
    """Misspelling rates. `dictionary` is stored in the model file."""

    dictionary: SpellingDictionary

    @classmethod
    def fit(cls, context: ExtractorFitContext) -> Self:
        return cls(load_english_dictionary())

    def extract_dense(self, chunk: AnalyzedChunk) -> DenseColumns:
        error_counts = chunk.lexicon.compute_cached(self.dictionary.count_misspellings)
        for field in chunk.schema.get_keys(*ESSAY_ROLES, TextRole.SUMMARY):
            tokens = chunk[field].tokens
            name = f"Share of misspelt words in the {chunk.schema.get_phrase(field)}"
            error_rates = divide_or_nan(
                tokens.sum_weights(error_counts), tokens.lengths.astype(float)
            )
            yield FeatureSpec(name, SPELLING, field, needs_raw_text=True), error_rates
