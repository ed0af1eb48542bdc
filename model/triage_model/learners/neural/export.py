"""Export of trained networks as ONNX graphs, written in ONNX text syntax.

`torch.onnx.export` is unsuitable: it disables oneDNN for the whole process while it runs, which
changes the arithmetic of fits in other threads, and it stores source paths in the graph. The tensor
names in the graphs are stored in model files.
"""

import numpy as np
import onnx
from numpy.typing import ArrayLike
from torch import Tensor, nn

from triage_model.learners.neural.networks import (
    EPSILON,
    CapsuleEncoder,
    OutputHead,
    SequenceEncoder,
)

# Fixed, so that a model trained with a newer `onnx` still opens in an older runtime.
_ONNX_HEADER = '<ir_version: 9, opset_import: ["" : 18]>'

_HEAD_GRAPH = """
head (float[rows, width] inputs) => (float[rows] log_odds) {
    drive = Gemm(inputs, inner, thresholds)
    hidden = Relu(drive)
    bent = MatMul(hidden, outer)
    straight = MatMul(inputs, direct)
    log_odds = Sum(bent, straight, base)
}
"""
_ENCODER_TEMPLATE = """
reader (float[places, rows, dimensions] words, float[places, rows, 1] present)
    => (float[rows, width] read) {{
    directions = LSTM <hidden_size = {units}> (words, from_words, from_states, biases)
    every_state = Squeeze(directions, axis_1)
    states = Mul(every_state, present)
    {output_nodes}
}}
"""
_POOLING_NODES = """
    highest = ReduceMax <keepdims = 0> (states, axis_0)
    strongest = Relu(highest)
    total = ReduceSum <keepdims = 0> (states, axis_0)
    length = ReduceSum <keepdims = 0> (present, axis_0)
    divisor = Add(length, one)
    mean = Div(total, divisor)
    read = Concat <axis = 1> (strongest, mean)
"""
_SQUASH_TEMPLATE = """
    {out}_squares = ReduceSumSquare({of}, last_axis)
    {out}_safe = Add({out}_squares, tiny)
    {out}_length = Sqrt({out}_safe)
    {out}_divisor = Add({out}_squares, one)
    {out}_scale = Div({out}_length, {out}_divisor)
    {out} = Mul({of}, {out}_scale)
"""
# The agreement has the shape (rows, capsules, 1, positions).
_VOTING_NODES = """
    votes = Einsum <equation = "pru,ucd->rcpd"> (primary, voting)
    turned = Transpose <perm = [0, 1, 3, 2]> (votes)
    anything = ReduceSum(turned, axis_2)
    agreement_0 = Sub(anything, anything)
"""
_COUPLING_TEMPLATE = """
    coupling_{n} = Softmax <axis = 1> (agreement_{n})
    received_{n} = MatMul(coupling_{n}, votes)
"""
_AGREEMENT_TEMPLATE = """
    gain_{n} = MatMul(capsules_{n}, turned)
    agreement_{next} = Add(agreement_{n}, gain_{n})
"""


def export_head(head: OutputHead) -> bytes:
    """Return `head` as a serialised ONNX model."""
    initializers = {
        "inner": head.hidden_weights,
        "thresholds": head.hidden_bias,
        "outer": head.output_weights,
        "direct": head.skip_weights,
        "base": head.output_bias,
    }
    return serialize_graph(
        _HEAD_GRAPH, {name: tensor.detach() for name, tensor in initializers.items()}
    )


def export_encoder(encoder: SequenceEncoder) -> bytes:
    """Return `encoder` as a serialised ONNX model."""
    constants: dict[str, ArrayLike] = {
        "from_words": _convert_gate_order(encoder.lstm, "weight_ih_l0"),
        "from_states": _convert_gate_order(encoder.lstm, "weight_hh_l0"),
        "biases": np.hstack(
            [_convert_gate_order(encoder.lstm, name) for name in ("bias_ih_l0", "bias_hh_l0")]
        ),
        "one": np.float32(1),
        "axis_1": [1],
    }
    if isinstance(encoder, CapsuleEncoder):
        output_nodes = _build_routing_nodes(encoder.routing_iterations)
        constants |= {"voting": encoder.vote_weights.detach(), "tiny": np.float32(EPSILON)}
        constants |= {"axis_2": [2], "last_axis": [-1]}
    else:
        output_nodes = _POOLING_NODES
        constants |= {"axis_0": [0]}
    return serialize_graph(
        _ENCODER_TEMPLATE.format(units=encoder.lstm.hidden_size, output_nodes=output_nodes),
        constants,
    )


def _build_routing_nodes(iteration_count: int) -> str:
    steps = [_SQUASH_TEMPLATE.format(of="states", out="primary"), _VOTING_NODES]
    for iteration in range(iteration_count):
        steps += [
            _COUPLING_TEMPLATE.format(n=iteration),
            _SQUASH_TEMPLATE.format(of=f"received_{iteration}", out=f"capsules_{iteration}"),
        ]
        if iteration + 1 < iteration_count:
            steps.append(_AGREEMENT_TEMPLATE.format(n=iteration, next=iteration + 1))
    return "".join([*steps, f"read = Flatten(capsules_{iteration_count - 1})"])


def _convert_gate_order(lstm: nn.LSTM, parameter_name: str) -> Tensor:
    """PyTorch orders the gates input, forget, cell, output; ONNX input, output, forget, cell."""
    by_gate = lstm.get_parameter(parameter_name).detach().reshape(4, lstm.hidden_size, -1)
    return by_gate[[0, 3, 1, 2]].reshape(1, *lstm.get_parameter(parameter_name).shape)


def serialize_graph(text: str, constants: dict[str, ArrayLike]) -> bytes:
    model = onnx.parser.parse_model(_ONNX_HEADER + text)
    for name, value in constants.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(value), name))
    return bytes(model.SerializeToString())
