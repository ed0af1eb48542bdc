"""The networks in PyTorch. `export.py` implements the same computations in ONNX.

An encoder maps each text field to a vector, and the head maps all inputs to log-odds. Fits run
concurrently, so each uses its own random generator, never PyTorch's global one.
"""

from collections.abc import Sequence

import torch
from torch import Generator, Tensor, nn

from triage_model.config import Hyperparameters

EPSILON = 1e-9


def squash_capsules(capsules: Tensor) -> Tensor:
    """Scale each vector from length x to x² / (1 + x²), keeping its direction."""
    squares = capsules.square().sum(-1, keepdim=True)
    return capsules * (squares + EPSILON).sqrt() / (1 + squares)


def route_by_agreement(votes: Tensor, iteration_count: int) -> Tensor:
    """Apply routing by agreement (Sabour, Frosst and Hinton, 2017).

    `votes` has the shape (rows, capsules, positions, dimensions). Each iteration routes more of a
    position's vote to the capsules that agree with it.
    """
    agreement = votes.new_zeros(votes.shape[:3])
    for iteration in range(1, iteration_count + 1):
        capsules = squash_capsules(agreement.softmax(1).unsqueeze(2) @ votes)
        if iteration < iteration_count:
            agreement = agreement + (votes * capsules).sum(-1)
    return capsules.squeeze(2)


def apply_dropout(values: Tensor, keep_probability: float, generator: Generator | None) -> Tensor:
    """Apply inverted dropout, or return `values` unchanged if `generator` is None."""
    if generator is None:
        return values
    keep_mask = (
        torch.rand(values.shape, generator=generator, device=values.device) < keep_probability
    )
    return values * keep_mask / keep_probability


def _init_weights(input_size: int, *output_shape: int, generator: Generator) -> nn.Parameter:
    weights = torch.randn(input_size, *output_shape, generator=generator, device=generator.device)
    return nn.Parameter(weights / max(1, input_size) ** 0.5)


class SequenceEncoder(nn.Module):
    """A unidirectional LSTM, so padding after a text does not affect its states."""

    output_size: int

    def __init__(self, input_size: int, parameters: Hyperparameters, generator: Generator) -> None:
        super().__init__()
        units = round(parameters["memory"])
        self.lstm = nn.LSTM(input_size, units, device="meta").to_empty(device=generator.device)
        for weights in self.lstm.parameters():
            nn.init.uniform_(weights, -(input_size**-0.5), input_size**-0.5, generator=generator)


class PoolingEncoder(SequenceEncoder):
    """Max and mean pooling of the LSTM states."""

    def __init__(self, input_size: int, parameters: Hyperparameters, generator: Generator) -> None:
        super().__init__(input_size, parameters, generator)
        self.output_size = 2 * self.lstm.hidden_size

    def forward(self, embeddings: Tensor, mask: Tensor) -> Tensor:
        states: Tensor = self.lstm(embeddings)[0] * mask
        return torch.cat([states.max(0).values.relu(), states.sum(0) / (1 + mask.sum(0))], 1)


class CapsuleEncoder(SequenceEncoder):
    """Each LSTM state is a primary capsule. All positions share the vote weights."""

    def __init__(self, input_size: int, parameters: Hyperparameters, generator: Generator) -> None:
        super().__init__(input_size, parameters, generator)
        shape = round(parameters["capsules"]), round(parameters["capsule_dimensions"])
        self.vote_weights = _init_weights(self.lstm.hidden_size, *shape, generator=generator)
        self.routing_iterations = round(parameters["routing_rounds"])
        self.output_size = shape[0] * shape[1]

    def forward(self, embeddings: Tensor, mask: Tensor) -> Tensor:
        primary = squash_capsules(self.lstm(embeddings)[0] * mask)
        votes = torch.einsum("pru,ucd->rcpd", primary, self.vote_weights).contiguous()
        return route_by_agreement(votes, self.routing_iterations).flatten(1)


class OutputHead(nn.Module):
    """One hidden layer plus a linear skip connection. It initially predicts `base_log_odds`."""

    def __init__(
        self,
        input_size: int,
        base_log_odds: float,
        parameters: Hyperparameters,
        generator: Generator,
    ) -> None:
        super().__init__()
        units = round(parameters["units"])
        self.keep_probability = parameters["kept_share"]
        self.hidden_weights = _init_weights(input_size, units, generator=generator)
        self.hidden_bias = nn.Parameter(torch.zeros(units))
        self.output_weights = nn.Parameter(torch.zeros(units))
        self.skip_weights = nn.Parameter(torch.zeros(input_size))
        self.output_bias = nn.Parameter(torch.tensor(base_log_odds))

    def forward(self, inputs: Tensor, generator: Generator | None = None) -> Tensor:
        inputs = apply_dropout(inputs, self.keep_probability, generator)
        hidden = apply_dropout(
            (inputs @ self.hidden_weights + self.hidden_bias).relu(),
            self.keep_probability,
            generator,
        )
        return hidden @ self.output_weights + inputs @ self.skip_weights + self.output_bias


class Network(nn.Module):
    """An optional sequence `encoder`, followed by the output `head`."""

    def __init__(self, encoder: SequenceEncoder | None, head: OutputHead) -> None:
        super().__init__()
        self.encoder, self.head = encoder, head

    def forward(
        self,
        numeric_inputs: Tensor,
        sequences: Sequence[Sequence[Tensor]],
        generator: Generator | None = None,
    ) -> Tensor:
        encoded = [self.encoder(*sequence) for sequence in sequences] if self.encoder else []
        log_odds: Tensor = self.head(torch.cat([numeric_inputs, *encoded], 1), generator)
        return log_odds


ENCODERS: dict[str, type[SequenceEncoder]] = {"pooling": PoolingEncoder, "capsules": CapsuleEncoder}
