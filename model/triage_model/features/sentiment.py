"""TextBlob polarity and subjectivity of each text field."""

from dataclasses import dataclass

from triage_model.features.base import DenseColumns, DenseExtractor, FeatureSpec
from triage_model.features.groups import TONE
from triage_model.text.tokenization import AnalyzedChunk


@dataclass(frozen=True)
class SentimentFeatures(DenseExtractor):
    """Two columns per text field: polarity and subjectivity."""

    def extract_dense(self, chunk: AnalyzedChunk) -> DenseColumns:
        # TextBlob takes a second to import, and a model without this family never needs it.
        from triage_model.text.sentiment import compute_sentiment

        for field in chunk.schema.text_keys:
            scores = compute_sentiment(chunk[field], chunk.lexicon)
            for measure, values in zip(("Polarity", "Subjectivity"), scores.T, strict=True):
                name = f"{measure} of the {chunk.schema.get_phrase(field)}"
                yield FeatureSpec(name, TONE, field, needs_raw_text=True), values
