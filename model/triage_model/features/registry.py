"""Feature extractors by the family name used in settings and model files."""

from triage_model.features.base import FeatureExtractor
from triage_model.features.cart import CartFeatures
from triage_model.features.categories import CategoryEncoder
from triage_model.features.char_ngrams import CharNgramTfidf
from triage_model.features.coverage import CartCoverageFeatures
from triage_model.features.embeddings import EmbeddingFeatures
from triage_model.features.frequency_encoding import FrequencyEncoder
from triage_model.features.history import HistoryFeatures
from triage_model.features.item_mentions import ItemMentionFeatures
from triage_model.features.key_counts import KeyCountFeatures
from triage_model.features.numeric import NumericFeatures
from triage_model.features.sentiment import SentimentFeatures
from triage_model.features.sequences import SequenceFeatures
from triage_model.features.spelling import SpellingFeatures
from triage_model.features.subwords import SubwordFeatures
from triage_model.features.teacher_title import TeacherTitleEncoder
from triage_model.features.text_statistics import TextStatistics
from triage_model.features.time import TimeFeatures
from triage_model.features.word_ngrams import WordNgramTfidf
from triage_model.features.word_weights import WordWeightFeatures

EXTRACTORS: dict[str, type[FeatureExtractor]] = {
    "cart": CartFeatures,
    "numbers": NumericFeatures,
    "coverage": CartCoverageFeatures,
    "items": ItemMentionFeatures,
    "shape": TextStatistics,
    "spelling": SpellingFeatures,
    "sentiment": SentimentFeatures,
    "time": TimeFeatures,
    "shares": FrequencyEncoder,
    "history": HistoryFeatures,
    "vectors": EmbeddingFeatures,
    "word_weights": WordWeightFeatures,
    "sequences": SequenceFeatures,
    "subwords": SubwordFeatures,
    "categories": CategoryEncoder,
    "teacher_title": TeacherTitleEncoder,
    "key_counts": KeyCountFeatures,
    "words": WordNgramTfidf,
    "fragments": CharNgramTfidf,
}
