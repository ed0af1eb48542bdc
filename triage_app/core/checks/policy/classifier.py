"""The segment classifier: a linear model, then an ensemble of small convolutional networks.

The linear model scores every segment with one sparse product. The networks use word order, and
score only the candidates: the segments whose linear score exceeds `candidate_threshold`.
"""

from dataclasses import dataclass, fields
from functools import cache, cached_property
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array

from triage_app.core.checks.policy.hits import PolicyCategory
from triage_app.core.checks.policy.segmentation import Segments, select_segments
from triage_app.core.checks.policy.token_features import (
    TokenShape,
    build_token_features,
)
from triage_model.array_types import BoolArray, FloatArray
from triage_model.text.embeddings import load_bundled_vectors, normalize_rows
from triage_model.text.ragged import RaggedArray
from triage_model.text.vocabulary import Lexicon, map_to_ids
from triage_resources import POLICY_CLASSIFIER_PATH

_WORD_LIST_KEYS = ("stems", "given_names")
# Bounds the memory of the convolution when every segment of a chunk is a candidate.
_BLOCK_SEGMENTS = 512


@dataclass(frozen=True, eq=False)
class PolicyClassifier:
    """A feature's vector is its bundled word vector times `projection`, plus its embedding.

    `embeddings` has a row for each of `stems`, then for each `TokenShape`. A feature's vector has
    a linear weight per category, then the input of each network. `kernels` has the shape (network,
    3 * input width, filter), and `outputs` (network, filter, category). `thresholds` has a row for
    sentences and a row for windows. The field names are the keys of the stored file.
    """

    stems: list[str]
    given_names: list[str]
    projection: FloatArray
    embeddings: FloatArray
    linear_bias: FloatArray
    kernels: FloatArray
    kernel_biases: FloatArray
    outputs: FloatArray
    output_bias: FloatArray
    candidate_threshold: FloatArray
    thresholds: FloatArray

    def predict(self, segments: Segments, lexicon: Lexicon) -> BoolArray:
        """A (segment, category) mask with at most one category per segment."""
        thresholds = self.thresholds[segments.is_window.astype(int)]
        margins = self.compute_scores(segments.tokens, lexicon) - thresholds
        is_hit: BoolArray = (margins > 0) & (margins == margins.max(axis=1, keepdims=True))
        return is_hit

    def compute_scores(self, segments: RaggedArray, lexicon: Lexicon) -> FloatArray:
        """Log-odds per (segment, category), and -inf for a segment that is not a candidate."""
        token_weights, token_features, feature_inputs = lexicon.compute_cached(self._embed_lexicon)
        linear_scores = segments.sum_weights(token_weights)
        linear_scores = linear_scores / compute_length_norms(segments)[:, None] + self.linear_bias
        candidates = np.flatnonzero(linear_scores.max(axis=1) > self.candidate_threshold)
        scores = np.full_like(linear_scores, -np.inf, np.float32)
        for start in range(0, len(candidates), _BLOCK_SEGMENTS):
            indices = candidates[start : start + _BLOCK_SEGMENTS]
            block = select_segments(segments, indices)
            inputs = token_features[block.values] @ feature_inputs
            scores[indices] = (linear_scores[indices] + self._run_networks(block, inputs)) / 2
        return scores

    def save(self, path: Path) -> None:
        arrays = {
            field.name: np.frombuffer("\n".join(getattr(self, field.name)).encode(), np.uint8)
            if field.name in _WORD_LIST_KEYS
            else np.asarray(getattr(self, field.name), np.float16)
            for field in fields(self)
        }
        np.savez_compressed(path, allow_pickle=False, **arrays)

    @cached_property
    def _index_by_stem(self) -> dict[str, int]:
        return {stem: index for index, stem in enumerate(self.stems)}

    def _embed_lexicon(self, lexicon: Lexicon) -> tuple[FloatArray, csr_array, FloatArray]:
        """Each token's linear weights, each token's features, and each feature's network input."""
        embedding_rows = np.append(
            map_to_ids(lexicon.stems, self._index_by_stem),
            len(self.stems) + np.arange(len(TokenShape)),
        )
        table = self.embeddings[embedding_rows] * (embedding_rows >= 0)[:, None]
        word_vectors = load_bundled_vectors()
        vector_rows = lexicon.compute_cached(word_vectors.find_rows)
        stem_ids = np.flatnonzero(vector_rows >= 0)
        vectors = normalize_rows(word_vectors.table[vector_rows[stem_ids]].astype(np.float32))
        table[stem_ids] += vectors @ self.projection
        features = build_token_features(lexicon, frozenset(self.given_names))
        weights, inputs = np.hsplit(table, [len(PolicyCategory)])
        return features @ weights, features, np.ascontiguousarray(inputs)

    def _run_networks(self, segments: RaggedArray, inputs: FloatArray) -> FloatArray:
        """The mean log-odds of the networks. `inputs` has a row per value of `segments`."""
        has_previous = segments.has_predecessor[:, None]
        has_next = np.roll(has_previous, -1, axis=0)
        total = np.zeros((len(segments), len(PolicyCategory)), np.float32)
        for index, current in enumerate(np.hsplit(inputs, len(self.kernels))):
            previous = np.roll(current, 1, axis=0) * has_previous
            following = np.roll(current, -1, axis=0) * has_next
            activations = np.hstack([previous, current, following]) @ self.kernels[index]
            pooled = np.maximum.reduceat(activations, segments.offsets[:-1])
            total += np.maximum(pooled + self.kernel_biases[index], 0) @ self.outputs[index]
        scores: FloatArray = total / len(self.kernels) + self.output_bias
        return scores


def compute_length_norms(segments: RaggedArray) -> FloatArray:
    """The divisor of each segment's summed linear weights."""
    norms: FloatArray = np.sqrt(segments.lengths + 2, dtype=np.float32)
    return norms


@cache
def load_policy_classifier(path: Path = POLICY_CLASSIFIER_PATH) -> PolicyClassifier:
    """Load the classifier stored at `path`."""
    with np.load(path) as archive:
        word_lists = {key: archive[key].tobytes().decode().split("\n") for key in _WORD_LIST_KEYS}
        arrays = {key: archive[key].astype(np.float32) for key in archive if key not in word_lists}
    return PolicyClassifier(**word_lists, **arrays)
