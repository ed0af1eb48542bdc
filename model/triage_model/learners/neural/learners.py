"""The MLP, LSTM and capsule network learners."""

from dataclasses import dataclass, field
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np
from scipy.sparse import csr_array

from triage_model.array_types import FloatArray, IntArray
from triage_model.config import Hyperparameters
from triage_model.data.feature_matrix import FeatureMatrix
from triage_model.errors import make_missing_extra_error
from triage_model.features.base import FeatureKind
from triage_model.learners.base import BaseLearner, FitContext, ShapValues
from triage_model.learners.neural.inputs import NetworkInputs, split_into_batches
from triage_model.learners.neural.shapley import ShapEstimator

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

_BASELINE_ROWS = 500


@dataclass(frozen=True)
class OnnxNetwork:
    """Two ONNX graphs: `encoder` runs on each text field, and `head` on the concatenated inputs.

    They are separate so that SHAP estimation encodes the text once and reruns only the head.
    """

    encoder: bytes | None = field(metadata={"key": "reader"})
    head: bytes

    def build_head_inputs(self, network_inputs: NetworkInputs, dense: FloatArray) -> FloatArray:
        parts = [network_inputs.scale_numeric_inputs(dense)]
        if network_inputs.sequence_columns:
            encoded = [
                self._encode_sequences(network_inputs, dense, rows)
                for rows in split_into_batches(np.arange(len(dense)))
            ]
            parts.append(np.vstack(encoded))
        return np.hstack(parts)

    def predict_log_odds(self, inputs: FloatArray) -> FloatArray:
        return np.asarray(self._head_session.run(None, {"inputs": inputs})[0], float)

    def _encode_sequences(
        self, network_inputs: NetworkInputs, dense: FloatArray, rows: IntArray
    ) -> FloatArray:
        # The keys are the input names in the stored graph.
        feeds = (
            {"words": sequence.embeddings, "present": sequence.mask}
            for sequence in network_inputs.iter_sequences(dense, rows)
        )
        return np.hstack([self._encoder_session.run(None, feed)[0] for feed in feeds])

    @cached_property
    def _encoder_session(self) -> "InferenceSession":
        return create_session(self.encoder)

    @cached_property
    def _head_session(self) -> "InferenceSession":
        return create_session(self.head)


def create_session(graph: bytes | None) -> "InferenceSession":
    import onnxruntime

    # For builds that trace to Windows ETW, which ignore ORT_DISABLE_TELEMETRY.
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    # A model has dozens of sessions, and each arena would keep its largest batch's memory.
    options.enable_cpu_mem_arena = False
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


class TorchLearner(BaseLearner):
    """Base class of the learners that are trained with PyTorch."""

    # A network varies with its seed and its training rows, so the fold models are averaged.
    should_refit: ClassVar[bool] = False
    has_exact_shap: ClassVar[bool] = False

    @classmethod
    def check_installed(cls) -> None:
        try:
            import_module("triage_model.learners.neural.export")
        except ImportError as error:
            requirement = f"Training the member “{cls.title}” needs PyTorch and ONNX"
            raise make_missing_extra_error(requirement, "neural") from error


@dataclass(frozen=True)
class NeuralLearner(TorchLearner):
    """Base class of the networks with random initial weights.

    Subclasses select the feature kinds and the encoder.
    """

    feature_kinds: ClassVar[tuple[FeatureKind, ...]]
    # A key of `networks.ENCODERS`.
    encoder_name: ClassVar[str | None] = None

    columns: IntArray
    network_inputs: NetworkInputs = field(metadata={"key": "view"})
    onnx_network: OnnxNetwork = field(metadata={"key": "graphs"})
    shap_estimator: ShapEstimator = field(metadata={"key": "game"})

    @classmethod
    def fit(cls, context: FitContext) -> Self:
        from triage_model.learners.neural.export import export_encoder, export_head
        from triage_model.learners.neural.trainer import train_network

        network_inputs = NetworkInputs.fit(context, cls.feature_kinds)
        network = train_network(context, network_inputs, cls.encoder_name)
        encoder = export_encoder(network.encoder) if network.encoder else None
        onnx_network = OnnxNetwork(encoder, export_head(network.head))

        sample = context.matrix.dense[context.rows[:: 1 + len(context.rows) // _BASELINE_ROWS]]
        encoder_size = network.encoder.output_size if network.encoder else 0
        first_columns = np.array([columns[0] for columns in network_inputs.sequence_columns], int)
        source_columns = np.append(
            network_inputs.scalers.columns, first_columns.repeat(encoder_size)
        )
        shap_estimator = ShapEstimator.from_context(
            context,
            source_columns,
            onnx_network.build_head_inputs(network_inputs, sample).mean(axis=0),
        )
        return cls(network_inputs.columns, network_inputs, onnx_network, shap_estimator)

    def predict_log_odds(self, matrix: FeatureMatrix) -> FloatArray:
        return self.onnx_network.predict_log_odds(
            self.onnx_network.build_head_inputs(self.network_inputs, matrix.dense)
        )

    def compute_shap_values(
        self, matrix: FeatureMatrix, aggregation_matrix: csr_array
    ) -> ShapValues:
        shap = self.shap_estimator.estimate_shap_values(
            self.onnx_network.predict_log_odds,
            self.onnx_network.build_head_inputs(self.network_inputs, matrix.dense),
        )
        return ShapValues(
            shap.base_value, shap.values @ aggregation_matrix[self.shap_estimator.columns]
        )


_DEFAULT_TRAINING_PARAMETERS: Hyperparameters = {
    "epochs": 20,
    "most_examples": 400_000,
    "learning_rate": 0.005,
    "decay": 0.5,
    "units": 64,
    "kept_share": 0.85,
}


@dataclass(frozen=True)
class MlpLearner(NeuralLearner):
    """A multilayer perceptron on numeric features and pooled embeddings."""

    title: ClassVar[str] = "MLP"
    feature_kinds: ClassVar[tuple[FeatureKind, ...]] = (FeatureKind.NUMBER, FeatureKind.EMBEDDING)
    default_parameters: ClassVar[Hyperparameters] = _DEFAULT_TRAINING_PARAMETERS | {"vectors": 3}


@dataclass(frozen=True)
class LstmLearner(NeuralLearner):
    """An LSTM with pooling, on word sequences."""

    title: ClassVar[str] = "LSTM"
    feature_kinds: ClassVar[tuple[FeatureKind, ...]] = (FeatureKind.SEQUENCE,)
    encoder_name: ClassVar[str | None] = "pooling"
    required_families: ClassVar[tuple[str, ...]] = ("sequences",)
    default_parameters: ClassVar[Hyperparameters] = _DEFAULT_TRAINING_PARAMETERS | {
        "word_dimensions": 256,
        "memory": 32,
    }


@dataclass(frozen=True)
class CapsuleLearner(NeuralLearner):
    """A capsule network on word sequences, combined with the numeric features."""

    title: ClassVar[str] = "Capsule network"
    feature_kinds: ClassVar[tuple[FeatureKind, ...]] = (FeatureKind.NUMBER, FeatureKind.SEQUENCE)
    encoder_name: ClassVar[str | None] = "capsules"
    required_families: ClassVar[tuple[str, ...]] = ("sequences",)
    default_parameters: ClassVar[Hyperparameters] = {
        **_DEFAULT_TRAINING_PARAMETERS,
        "word_dimensions": 128,
        "memory": 32,
        "capsules": 6,
        "capsule_dimensions": 8,
        "routing_rounds": 3,
    }
