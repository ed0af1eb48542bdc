"""Export of a fine-tuned encoder as an ONNX graph with 8-bit weights.

Only the weights are quantised. Quantising activations as well would amplify the rounding
differences between processors, and a model would then fail its probes on another computer.
"""

import numpy as np
from numpy.typing import ArrayLike

from triage_model.array_types import FloatArray
from triage_model.learners.neural.export import serialize_graph
from triage_model.learners.neural.quantization import QuantizedMatrix
from triage_model.text.pretrained_encoder import POSITION_EMBEDDINGS, TYPE_EMBEDDINGS, BertConfig

_GRAPH_TEMPLATE = """
encoder (float[tokens, width] embeddings, int64[tokens] positions) => (float[tokens, 1] log_odds) {{
    {nodes}
    log_odds = Gemm <transB = 1> ({states}, head_weight, head_bias)
}}
"""
_EMBEDDING_NODES = """
    offsets = Gather(position_embeddings, positions)
    embeddings_sum = Add(embeddings, offsets)
"""
# ONNX Runtime folds the first two nodes into a constant when it loads the graph.
_LINEAR_TEMPLATE = """
    {name}_float = Cast <to = 1> ({name}_values)
    {name}_weight = Mul({name}_float, {name}_scales)
    {name} = Gemm <transB = 1> ({inputs}, {name}_weight, {name}_bias)
"""
_NORMALIZATION_TEMPLATE = """
    {name} = LayerNormalization <epsilon = {epsilon:e}> (
        {inputs}, {name}_LayerNorm_weight, {name}_LayerNorm_bias)
"""
_HEAD_SPLIT_TEMPLATE = """
    {name}_split = Reshape({name}, head_shape)
    {name}_heads = Transpose <perm = {axes}> ({name}_split)
"""
_ATTENTION_TEMPLATE = """
    {name}_products = MatMul({name}_query_heads, {name}_key_heads)
    {name}_scores = Mul({name}_products, attention_scale)
    {name}_probabilities = Softmax({name}_scores)
    {name}_heads = MatMul({name}_probabilities, {name}_value_heads)
    {name}_split = Transpose <perm = [1, 0, 2]> ({name}_heads)
    {name} = Flatten({name}_split)
"""
_GELU_TEMPLATE = """
    {name}_scaled = Div({name}_dense, root_two)
    {name}_erf = Erf({name}_scaled)
    {name}_gate = Add({name}_erf, one)
    {name}_product = Mul({name}_dense, {name}_gate)
    {name} = Mul({name}_product, half)
"""


def export_bert(config: BertConfig, weights: dict[str, FloatArray]) -> bytes:
    """Return a graph from one sequence's word embeddings to each token's log-odds."""
    head_size = config.hidden_size // config.num_attention_heads
    constants: dict[str, ArrayLike] = {
        "position_embeddings": weights[POSITION_EMBEDDINGS] + weights[TYPE_EMBEDDINGS][0],
        "head_shape": [-1, config.num_attention_heads, head_size],
        "attention_scale": np.float32(head_size**-0.5),
        "root_two": np.float32(2**0.5),
        "one": np.float32(1),
        "half": np.float32(0.5),
    }
    for key, values in weights.items():
        name = key.replace(".", "_")
        if key.startswith("encoder.") and values.ndim == 2:
            matrix, prefix = QuantizedMatrix.from_floats(values), name.removesuffix("_weight")
            constants |= {f"{prefix}_values": matrix.values, f"{prefix}_scales": matrix.scales}
        elif key not in (POSITION_EMBEDDINGS, TYPE_EMBEDDINGS):
            constants[name.replace("embeddings_", "states_")] = values
    states, epsilon = "states", config.layer_norm_eps
    nodes = [
        _EMBEDDING_NODES,
        _NORMALIZATION_TEMPLATE.format(name=states, inputs="embeddings_sum", epsilon=epsilon),
    ]
    for index in range(config.num_hidden_layers):
        nodes += _build_layer_nodes(layer := f"encoder_layer_{index}", states, epsilon)
        states = f"{layer}_output"
    return serialize_graph(_GRAPH_TEMPLATE.format(nodes="".join(nodes), states=states), constants)


def _build_layer_nodes(layer: str, states: str, epsilon: float) -> list[str]:
    def build_residual_nodes(name: str, inputs: str, residual: str) -> list[str]:
        return [
            _LINEAR_TEMPLATE.format(name=f"{name}_dense", inputs=inputs),
            f"{name}_sum = Add({name}_dense, {residual})",
            _NORMALIZATION_TEMPLATE.format(name=name, inputs=f"{name}_sum", epsilon=epsilon),
        ]

    attention, attended = f"{layer}_attention_self", f"{layer}_attention_output"
    nodes = []
    for name, axes in {"query": [1, 0, 2], "key": [1, 2, 0], "value": [1, 0, 2]}.items():
        nodes += [
            _LINEAR_TEMPLATE.format(name=f"{attention}_{name}", inputs=states),
            _HEAD_SPLIT_TEMPLATE.format(name=f"{attention}_{name}", axes=axes),
        ]
    return [
        *nodes,
        _ATTENTION_TEMPLATE.format(name=attention),
        *build_residual_nodes(attended, attention, states),
        _LINEAR_TEMPLATE.format(name=f"{layer}_intermediate_dense", inputs=attended),
        _GELU_TEMPLATE.format(name=f"{layer}_intermediate"),
        *build_residual_nodes(f"{layer}_output", f"{layer}_intermediate", attended),
    ]
