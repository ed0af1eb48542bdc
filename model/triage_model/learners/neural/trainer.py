"""Network training with AdamW, an exponential moving average of weights and early stopping."""

from collections.abc import Iterator
from copy import deepcopy
from itertools import islice
from math import ceil

import numpy as np
import torch
from torch import Generator, Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, mse_loss

from triage_model.array_types import FloatArray, IntArray
from triage_model.evaluation import metrics
from triage_model.learners.base import FitContext
from triage_model.learners.neural.inputs import EmbeddedSequence, NetworkInputs, split_into_batches
from triage_model.learners.neural.networks import ENCODERS, Network, OutputHead

_VALIDATION_FOLD_COUNT = 10
_MAX_VALIDATION_ROWS = 5000
_BATCH_SIZE = 64
# Minimum and maximum steps between validations. Within this range, the interval is one epoch.
_VALIDATION_INTERVAL_RANGE = (20, 400)
_EARLY_STOPPING_CHECKS = 3
# Whole fields are dropped at random, so that the network tolerates a missing field.
_FIELD_DROPOUT_RATE = 0.05


def train_network(
    context: FitContext, network_inputs: NetworkInputs, encoder_name: str | None
) -> Network:
    """Return the moving average of the weights at the lowest validation loss."""
    torch.set_num_threads(1)
    context, validation_rows = context.split_validation(_VALIDATION_FOLD_COUNT)
    parameters = context.parameters
    rng = np.random.default_rng(context.seed)
    validation_rows = rng.permutation(validation_rows)[:_MAX_VALIDATION_ROWS]
    generator = Generator("cuda" if torch.cuda.is_available() else "cpu").manual_seed(context.seed)
    dataset = _TensorDataset(context, network_inputs, generator.device)
    network = _create_network(context, network_inputs, encoder_name, generator)
    decayed_weights = [
        weights for weights in network.parameters() if weights is not network.head.output_bias
    ]
    optimiser = torch.optim.AdamW(
        decayed_weights,
        lr=parameters["learning_rate"],
        weight_decay=parameters["decay"],
        fused=True,
    )
    optimiser.add_param_group({"params": [network.head.output_bias], "weight_decay": 0})

    validation_interval = int(
        np.clip(len(context.rows) // _BATCH_SIZE, *_VALIDATION_INTERVAL_RANGE)
    )
    max_steps = min(
        parameters["epochs"] * validation_interval, parameters["most_examples"] / _BATCH_SIZE
    )
    # On a GPU, `to` packs a copied LSTM's weights together again.
    average, best = deepcopy(network).to(generator.device), deepcopy(network)
    batches = iter_batches(context.rows, rng, _BATCH_SIZE)
    losses: list[float] = []
    for _ in range(ceil(max_steps / validation_interval)):
        for rows in islice(batches, validation_interval):
            optimiser.zero_grad()
            torch.autograd.backward(dataset.compute_loss(network, rows, generator) / len(rows))
            torch.nn.utils.clip_grad_norm_(network.parameters(), 1)
            optimiser.step()
            for mean, latest in zip(average.parameters(), network.parameters(), strict=True):
                mean.detach().lerp_(latest.detach(), 1 / validation_interval)
        with torch.no_grad():
            losses.append(
                sum(
                    float(dataset.compute_loss(average, rows))
                    for rows in split_into_batches(validation_rows)
                )
            )
        checks_since_best = len(losses) - 1 - np.argmin(losses)
        if checks_since_best == 0:
            best.load_state_dict(average.state_dict())
        elif checks_since_best == _EARLY_STOPPING_CHECKS:
            break
    return best.cpu()


def _create_network(
    context: FitContext,
    network_inputs: NetworkInputs,
    encoder_name: str | None,
    generator: Generator,
) -> Network:
    encoder = (
        ENCODERS[encoder_name](network_inputs.dimensions, context.parameters, generator)
        if encoder_name
        else None
    )
    input_size = len(network_inputs.scalers.columns) + (
        len(network_inputs.sequence_columns) * encoder.output_size if encoder else 0
    )
    mean = context.targets[context.rows].mean(keepdims=True)
    base_log_odds = mean if context.has_soft_labels else metrics.to_log_odds(mean)
    return Network(
        encoder, OutputHead(input_size, base_log_odds.item(), context.parameters, generator)
    ).to(generator.device)


def iter_batches(rows: IntArray, rng: np.random.Generator, batch_size: int) -> Iterator[IntArray]:
    """Yield batches of `rows` indefinitely, shuffled once per epoch."""
    while True:
        yield from np.array_split(rng.permutation(rows), ceil(len(rows) / batch_size))


class _TensorDataset:
    """Training rows as tensors. Embeddings are large, so they are looked up per batch."""

    def __init__(
        self, context: FitContext, network_inputs: NetworkInputs, device: torch.device
    ) -> None:
        self._context, self._network_inputs, self._device = context, network_inputs, device
        self._targets = context.targets.astype(np.float32)
        self._loss_function = (
            mse_loss if context.has_soft_labels else binary_cross_entropy_with_logits
        )
        self._numeric_inputs = np.empty(
            (len(context.matrix), len(network_inputs.scalers.columns)), np.float32
        )
        for rows in split_into_batches(np.arange(len(context.matrix)), 2500):
            context.progress.raise_if_cancelled()
            self._numeric_inputs[rows] = network_inputs.scale_numeric_inputs(
                context.matrix.dense[rows]
            )

    def compute_loss(
        self, network: Network, rows: IntArray, generator: Generator | None = None
    ) -> Tensor:
        """Return the summed loss of `rows`. Dropout is applied if `generator` is given."""
        self._context.progress.raise_if_cancelled()
        sequences = [
            self._convert_sequence(sequence, generator)
            for sequence in self._network_inputs.iter_sequences(self._context.matrix.dense, rows)
        ]
        log_odds = network(self._to_tensor(self._numeric_inputs[rows]), sequences, generator)
        return self._loss_function(log_odds, self._to_tensor(self._targets[rows]), reduction="sum")

    def _convert_sequence(
        self, sequence: EmbeddedSequence, generator: Generator | None
    ) -> tuple[Tensor, Tensor]:
        embeddings, mask = map(self._to_tensor, sequence)
        if generator is None:
            return embeddings, mask
        draws = torch.rand(mask.shape[1:], generator=generator, device=self._device)
        return embeddings, mask * (draws >= _FIELD_DROPOUT_RATE)

    def _to_tensor(self, values: FloatArray) -> Tensor:
        return torch.from_numpy(values).to(self._device)
