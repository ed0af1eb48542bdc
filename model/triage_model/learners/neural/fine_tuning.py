"""Fine-tuning of a BERT encoder with a linear head on its mean-pooled output.

The network is written with `torch.nn.functional`, because dropout in `torch.nn` and in
`transformers` draws from the global generator, which concurrent fits would share.
"""

from collections.abc import Sequence
from itertools import islice
from math import ceil

import numpy as np
import torch
from torch import Generator, Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from triage_model.array_types import FloatArray, IntArray
from triage_model.evaluation import metrics
from triage_model.learners.base import FitContext
from triage_model.learners.neural.inputs import split_into_batches
from triage_model.learners.neural.trainer import iter_batches
from triage_model.text.pretrained_encoder import (
    POSITION_EMBEDDINGS,
    TYPE_EMBEDDINGS,
    WORD_EMBEDDINGS,
    PretrainedEncoder,
)

_BATCH_SIZE = 32
# On a CPU, gradients accumulate over rows of similar length, to limit padding and memory.
_CPU_MICRO_BATCH_SIZE = 8
_WARMUP_FRACTION = 0.1
_DROPOUT_RATE = 0.1
# The head starts at zero, so it needs larger steps than the pretrained layers.
_HEAD_LEARNING_RATE = 1e-3


class BertRegressor:
    """`weights` has the pretrained tensors and the head. The word embeddings are frozen."""

    def __init__(self, encoder: PretrainedEncoder, bias: float, device: torch.device) -> None:
        self._config = encoder.config
        self._word_embeddings = torch.from_numpy(encoder.weights[WORD_EMBEDDINGS]).to(device)
        head = {"head.weight": np.zeros((1, self._config.hidden_size)), "head.bias": [bias]}
        self.weights = {
            name: torch.tensor(values, dtype=torch.float32, device=device, requires_grad=True)
            for name, values in (encoder.weights | head).items()
            if name != WORD_EMBEDDINGS
        }

    def predict_log_odds(
        self, sequences: Sequence[IntArray], generator: Generator | None = None
    ) -> Tensor:
        """Return one value per sequence of ids. Dropout is applied if `generator` is given."""
        ids = pad_sequence(
            [torch.from_numpy(sequence) for sequence in sequences],
            batch_first=True,
            padding_value=-1,
        ).to(self._word_embeddings.device)
        mask = ids >= 0
        states = self._word_embeddings[ids] + self.weights[TYPE_EMBEDDINGS][0]
        states = states + self.weights[POSITION_EMBEDDINGS][: ids.shape[1]]
        states = _apply_dropout(self._normalize_states("embeddings", states), generator)
        for layer in range(self._config.num_hidden_layers):
            states = self._apply_layer(f"encoder.layer.{layer}", states, mask, generator)
        return (self._apply_linear("head", states)[..., 0] * mask).sum(dim=1) / mask.sum(dim=1)

    def _apply_layer(
        self, layer: str, states: Tensor, mask: Tensor, generator: Generator | None
    ) -> Tensor:
        def add_residual(name: str, inputs: Tensor, residual: Tensor) -> Tensor:
            outputs = _apply_dropout(self._apply_linear(f"{name}.dense", inputs), generator)
            return self._normalize_states(name, outputs + residual)

        query, key, value = (
            self._apply_linear(f"{layer}.attention.self.{name}", states)
            .reshape(*mask.shape, self._config.num_attention_heads, -1)
            .transpose(1, 2)
            for name in ("query", "key", "value")
        )
        attended = functional.scaled_dot_product_attention(query, key, value, mask[:, None, None])
        states = add_residual(
            f"{layer}.attention.output", attended.transpose(1, 2).flatten(2), states
        )
        hidden = functional.gelu(self._apply_linear(f"{layer}.intermediate.dense", states))
        return add_residual(f"{layer}.output", hidden, states)

    def _apply_linear(self, name: str, inputs: Tensor) -> Tensor:
        return functional.linear(
            inputs, self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        )

    def _normalize_states(self, name: str, states: Tensor) -> Tensor:
        weight, bias = (self.weights[f"{name}.LayerNorm.{part}"] for part in ("weight", "bias"))
        return functional.layer_norm(
            states, weight.shape, weight, bias, self._config.layer_norm_eps
        )


def fine_tune_encoder(
    context: FitContext, encoder: PretrainedEncoder, sequences: Sequence[IntArray]
) -> dict[str, FloatArray]:
    """Return the trained weights. `sequences` has the ids of each of `context.rows`."""
    torch.set_num_threads(1)
    parameters = context.parameters
    generator = Generator("cuda" if torch.cuda.is_available() else "cpu").manual_seed(context.seed)
    targets = context.targets[context.rows]
    mean = targets.mean(keepdims=True)
    bias = mean if context.has_soft_labels else metrics.to_log_odds(mean)
    network = BertRegressor(encoder, bias.item(), generator.device)
    loss_function = (
        functional.mse_loss
        if context.has_soft_labels
        else functional.binary_cross_entropy_with_logits
    )
    *pretrained_weights, head_weight, head_bias = network.weights.values()
    optimiser = torch.optim.AdamW(pretrained_weights, lr=parameters["learning_rate"], fused=True)
    optimiser.add_param_group({"params": [head_weight, head_bias], "lr": _HEAD_LEARNING_RATE})
    example_count = min(parameters["epochs"] * len(targets), parameters["most_examples"])
    step_count = ceil(example_count / _BATCH_SIZE)
    scheduler = torch.optim.lr_scheduler.LambdaLR(
        optimiser,
        lambda step: min((step + 1) / (_WARMUP_FRACTION * step_count), 1 - step / step_count),
    )
    micro_batch_size = _CPU_MICRO_BATCH_SIZE if generator.device.type == "cpu" else _BATCH_SIZE
    lengths = np.array([len(sequence) for sequence in sequences])
    batches = iter_batches(
        np.arange(len(targets)), np.random.default_rng(context.seed), _BATCH_SIZE
    )
    for batch_rows in islice(batches, step_count):
        optimiser.zero_grad()
        sorted_rows = batch_rows[np.argsort(lengths[batch_rows], kind="stable")]
        for rows in split_into_batches(sorted_rows, micro_batch_size):
            context.progress.raise_if_cancelled()
            log_odds = network.predict_log_odds([sequences[row] for row in rows], generator)
            loss = loss_function(log_odds, log_odds.new_tensor(targets[rows]), reduction="sum")
            torch.autograd.backward(loss / len(batch_rows))
        torch.nn.utils.clip_grad_norm_(network.weights.values(), 1)
        optimiser.step()
        scheduler.step()
    return {name: tensor.detach().cpu().numpy() for name, tensor in network.weights.items()}


def _apply_dropout(values: Tensor, generator: Generator | None) -> Tensor:
    if generator is None:
        return values
    draws = torch.rand(values.shape, generator=generator, device=values.device)
    return values * ((draws >= _DROPOUT_RATE) / (1 - _DROPOUT_RATE))
