"""Training the linear model and the convolutional networks with PyTorch."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor, nn
from torch.nn import functional

from policy_training.examples import NEGATIVE_LABEL, Example
from triage_app.core.checks.policy.classifier import PolicyClassifier, compute_length_norms
from triage_app.core.checks.policy.hits import PolicyCategory
from triage_app.core.checks.policy.segmentation import select_segments
from triage_app.core.checks.policy.token_features import TokenShape, build_token_features
from triage_model.array_types import BoolArray, FloatArray, IntArray
from triage_model.text.embeddings import EMBEDDING_DIMENSIONS, load_bundled_vectors, normalize_rows
from triage_model.text.ragged import RaggedArray
from triage_model.text.vocabulary import Lexicon

NETWORK_COUNT = 3
EPOCH_COUNT = 7
INPUT_WIDTH = 48
FILTER_COUNT = 160
MIN_STEM_COUNT = 30
BATCH_SIZE = 256
DECAY_PER_STEP = 0.0006
INPUT_NOISE = 0.15
EMBEDDING_DROPOUT = 0.5
# The share of negative training segments that the linear model passes to the networks.
CANDIDATE_SHARE = 0.06


@dataclass(frozen=True)
class Dataset:
    """`features` is (token, feature), and `vectors` has the bundled vector of each feature."""

    segments: RaggedArray
    labels: IntArray
    lexicon: Lexicon
    features: csr_array
    vectors: Tensor
    has_embedding: BoolArray


def encode_examples(examples: list[Example], given_names: list[str]) -> Dataset:
    ids: dict[str, int] = {}
    segments = RaggedArray.from_lists(
        [[ids.setdefault(token, len(ids)) for token in tokens] for tokens, _ in examples]
    )
    labels = np.array([label for _, label in examples])
    lexicon = Lexicon(list(ids))
    features = build_token_features(lexicon, frozenset(given_names))
    rows = load_bundled_vectors().find_rows(lexicon)
    vectors = normalize_rows(load_bundled_vectors().table[rows].astype(np.float32))
    vectors = np.pad(vectors * (rows >= 0)[:, None], [(0, len(TokenShape)), (0, 0)])
    counts = np.bincount(segments.values, minlength=len(ids)) @ features
    # The file keeps no applicant's rare word: a stem is in the bundled vocabulary or is invented.
    violating_tokens = segments.values[np.repeat(labels != NEGATIVE_LABEL, segments.lengths)]
    is_invented = np.bincount(violating_tokens, minlength=len(ids)) @ features >= 8
    is_public = np.append(rows >= 0, np.ones(len(TokenShape), bool))
    has_embedding = (is_public & (counts >= MIN_STEM_COUNT)) | is_invented
    return Dataset(segments, labels, lexicon, features, torch.tensor(vectors), has_embedding)


class TokenEmbedder(nn.Module):
    """Maps tokens to a projection of their bundled vectors plus learned embeddings."""

    def __init__(self, dataset: Dataset, width: int, initial_scale: float) -> None:
        super().__init__()
        self.dataset = dataset
        self.projection = nn.Parameter(torch.randn(EMBEDDING_DIMENSIONS, width) * initial_scale)
        self.embeddings = nn.Parameter(torch.zeros(int(dataset.has_embedding.sum()), width))
        self.rows = torch.tensor(np.cumsum(dataset.has_embedding) - 1).clamp(min=0)

    def forward(self, token_ids: IntArray) -> Tensor:
        features = self.dataset.features[token_ids]
        feature_ids, inverse = np.unique(features.indices, return_inverse=True)
        is_kept = torch.tensor(self.dataset.has_embedding[feature_ids])
        if self.training:
            # Without its embedding a stem has only its word vector, like an unseen stem.
            is_shape = torch.tensor(feature_ids >= len(self.dataset.lexicon.stems))
            is_kept &= is_shape | (torch.rand(len(feature_ids)) > EMBEDDING_DROPOUT)
        embeddings = functional.embedding(self.rows[feature_ids], self.embeddings)
        table = self.dataset.vectors[feature_ids] @ self.projection + embeddings * is_kept[:, None]
        offsets = torch.tensor(features.indptr[:-1]).long()
        return functional.embedding_bag(torch.tensor(inverse), table, offsets, mode="sum")


class LinearModel(nn.Module):
    def __init__(self, dataset: Dataset) -> None:
        super().__init__()
        self.embedder = TokenEmbedder(dataset, len(PolicyCategory), initial_scale=0)
        self.bias = nn.Parameter(torch.full((len(PolicyCategory),), -4.0))

    def forward(self, segments: RaggedArray) -> Tensor:
        inputs, _ = pad_segments(segments, self.embedder(segments.values), self.training)
        return inputs.sum(1) / torch.tensor(compute_length_norms(segments))[:, None] + self.bias


class ConvolutionalNetwork(nn.Module):
    def __init__(self, dataset: Dataset) -> None:
        super().__init__()
        self.embedder = TokenEmbedder(dataset, INPUT_WIDTH, initial_scale=0.3)
        self.kernel = nn.Linear(3 * INPUT_WIDTH, FILTER_COUNT)
        self.output = nn.Linear(FILTER_COUNT, len(PolicyCategory))
        nn.init.constant_(self.output.bias, -4)

    def forward(self, segments: RaggedArray) -> Tensor:
        inputs = self.embedder(segments.values)
        if self.training:
            inputs = inputs + INPUT_NOISE * torch.randn_like(inputs)
        inputs, mask = pad_segments(segments, inputs, self.training)
        padded = functional.pad(inputs, (0, 0, 1, 1))
        activations = self.kernel(torch.cat([padded[:, :-2], inputs, padded[:, 2:]], 2))
        pooled = (activations * mask[:, :, None]).max(1).values.relu()
        scores: Tensor = self.output(functional.dropout(pooled, 0.3, self.training))
        return scores


def pad_segments(segments: RaggedArray, inputs: Tensor, drop_tokens: bool) -> tuple[Tensor, Tensor]:
    """`inputs` as (segment, position, column), and the mask of positions that hold a token."""
    mask = torch.tensor(np.arange(segments.lengths.max()) < segments.lengths[:, None])
    if drop_tokens:
        inputs = inputs * (torch.rand(len(inputs), 1) > 0.1)
    padded = inputs.new_zeros(mask.numel(), inputs.shape[1])
    padded = padded.index_copy(0, mask.flatten().nonzero()[:, 0], inputs)
    return padded.view(*mask.shape, -1), mask


def fit_model(
    model: nn.Module, dataset: Dataset, sampling_rates: FloatArray, learning_rate: float
) -> None:
    """Each epoch includes an example with its probability in `sampling_rates`."""
    rng = np.random.default_rng(int(torch.randint(2**31, ())))
    batches = []
    for _ in range(EPOCH_COUNT):
        indices = np.flatnonzero(rng.random(len(sampling_rates)) < sampling_rates)
        # Similar lengths share a batch, which reduces padding.
        lengths = dataset.segments.lengths[indices] * rng.uniform(0.5, 1.5, len(indices))
        parts = np.array_split(indices[np.argsort(lengths)], len(indices) // BATCH_SIZE)
        batches += [parts[index] for index in rng.permutation(len(parts))]
    optimizer = torch.optim.AdamW(
        model.parameters(), learning_rate, weight_decay=DECAY_PER_STEP / learning_rate, fused=True
    )
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0.02, len(batches))
    for indices in batches:
        # The negative class has a fixed logit of 0.
        logits = functional.pad(model(select_segments(dataset.segments, indices)), (0, 1))
        optimizer.zero_grad()
        functional.cross_entropy(logits, torch.tensor(dataset.labels[indices])).backward()
        optimizer.step()
        schedule.step()
    model.eval().requires_grad_(False)


def train_classifier(dataset: Dataset, given_names: list[str]) -> PolicyClassifier:
    """A classifier whose `thresholds` are 0."""
    is_negative = dataset.labels == NEGATIVE_LABEL
    linear = LinearModel(dataset)
    fit_model(linear, dataset, np.where(is_negative, 0.2, 0.35), learning_rate=0.1)
    blocks = np.array_split(np.arange(len(is_negative)), 50)
    scores = torch.cat([linear(select_segments(dataset.segments, block)) for block in blocks])
    top_scores = scores.numpy().max(axis=1)
    # Hard-negative mining: the networks see few of the negatives that the linear model rejects.
    is_easy = is_negative & (top_scores < np.quantile(top_scores[is_negative], 0.85))
    sampling_rates = np.where(is_easy, 0.08, np.where(is_negative, 1, 0.5))
    networks = [ConvolutionalNetwork(dataset) for _ in range(NETWORK_COUNT)]
    for network in networks:
        fit_model(network, dataset, sampling_rates, learning_rate=0.008)
    embedders = [linear.embedder, *(network.embedder for network in networks)]
    stem_ids = np.flatnonzero(dataset.has_embedding[: -len(TokenShape)])
    return PolicyClassifier(
        stems=[dataset.lexicon.stems[stem_id] for stem_id in stem_ids],
        given_names=given_names,
        projection=np.hstack([embedder.projection.numpy() for embedder in embedders]),
        embeddings=np.hstack([embedder.embeddings.numpy() for embedder in embedders]),
        linear_bias=linear.bias.numpy(),
        kernels=np.stack([network.kernel.weight.numpy().T for network in networks]),
        kernel_biases=np.stack([network.kernel.bias.numpy() for network in networks]),
        outputs=np.stack([network.output.weight.numpy().T for network in networks]),
        output_bias=np.mean([network.output.bias.numpy() for network in networks], axis=0),
        candidate_threshold=np.array(np.quantile(top_scores[is_negative], 1 - CANDIDATE_SHARE)),
        thresholds=np.zeros((2, 1)),
    )
