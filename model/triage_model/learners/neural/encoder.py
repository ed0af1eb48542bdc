"""The fine-tuned text encoder learner."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import ClassVar, NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

from triage_model.array_types import FloatArray, IntArray
from triage_model.config import Hyperparameters
from triage_model.data.feature_matrix import FeatureMatrix
from triage_model.features.base import FeatureKind
from triage_model.features.sequences import PADDING_INDEX
from triage_model.learners.base import FitContext, ShapValues
from triage_model.learners.neural.inputs import group_columns_by_field
from triage_model.learners.neural.learners import TorchLearner, create_session
from triage_model.learners.neural.quantization import QuantizedMatrix
from triage_model.text.pretrained_encoder import WORD_EMBEDDINGS

_MAX_SEQUENCE_LENGTH = 320
_BASELINE_ROWS = 100
# Scores, penalties and explanations of the same rows each need the encoder's output.
_CACHED_SEQUENCE_COUNT = 512
_NO_COLUMN = -1


class TokenSequence(NamedTuple):
    """Subword ids, and the matrix column of each, which is `_NO_COLUMN` for a special token."""

    ids: IntArray
    columns: IntArray


@dataclass(frozen=True)
class EncoderLearner(TorchLearner):
    """A pretrained BERT encoder, fine-tuned on the answers joined as `[CLS] a [SEP] b [SEP]`.

    `embeddings` is not fine-tuned, so the model file stores one copy for all folds. Each row runs
    alone and unpadded, so its score does not depend on the other rows.
    """

    title: ClassVar[str] = "Text encoder"
    required_families: ClassVar[tuple[str, ...]] = ("subwords",)
    is_expensive: ClassVar[bool] = True
    reads_cart: ClassVar[bool] = False
    default_parameters: ClassVar[Hyperparameters] = {
        "epochs": 3,
        "most_examples": 400_000,
        "learning_rate": 1e-4,
    }

    columns: IntArray
    field_columns: list[IntArray]
    start_id: int
    separator_id: int
    max_length: int
    embeddings: QuantizedMatrix
    graph: bytes
    base_log_odds: float

    @classmethod
    def fit(cls, context: FitContext) -> Self:
        from triage_model.learners.neural.bert_export import export_bert
        from triage_model.learners.neural.fine_tuning import fine_tune_encoder

        encoder, dense = context.encoder, context.matrix.dense
        assert encoder
        field_columns = group_columns_by_field(context, context.kinds == FeatureKind.SUBWORD)
        untrained = cls(
            columns=np.concatenate([np.zeros(0, int), *field_columns]),
            field_columns=field_columns,
            start_id=encoder.start_id,
            separator_id=encoder.separator_id,
            max_length=min(_MAX_SEQUENCE_LENGTH, encoder.config.max_position_embeddings),
            embeddings=QuantizedMatrix.from_floats(encoder.weights[WORD_EMBEDDINGS]),
            graph=b"",
            base_log_odds=0,
        )
        sequences = [untrained.build_sequence(dense[row]).ids for row in context.rows]
        weights = fine_tune_encoder(context, encoder, sequences)
        learner = replace(untrained, graph=export_bert(encoder.config, weights))
        sample = context.matrix.take_rows(context.rows[:: 1 + len(context.rows) // _BASELINE_ROWS])
        return replace(learner, base_log_odds=float(learner.predict_log_odds(sample).mean()))

    def build_sequence(self, dense_row: FloatArray) -> TokenSequence:
        """Join the fields of one row. If they exceed `max_length`, the longest are truncated."""
        fields = [columns[dense_row[columns] != PADDING_INDEX] for columns in self.field_columns]
        field_length = max(map(len, fields), default=0)
        while field_length > 1 and (
            sum(min(len(columns), field_length) + 1 for columns in fields) >= self.max_length
        ):
            field_length -= 1
        parts = [np.append(columns[:field_length], _NO_COLUMN) for columns in fields]
        columns = np.concatenate([[_NO_COLUMN], *parts])[: self.max_length]
        ids = np.where(
            columns == _NO_COLUMN, self.separator_id, dense_row[columns].astype(np.int64)
        )
        ids[0] = self.start_id
        return TokenSequence(ids, columns)

    def predict_log_odds(self, matrix: FeatureMatrix) -> FloatArray:
        return np.array([log_odds.mean() for _, log_odds in self._iter_token_log_odds(matrix)])

    def compute_shap_values(
        self, matrix: FeatureMatrix, aggregation_matrix: csr_array
    ) -> ShapValues:
        """The head is linear, so the log-odds is the mean of one term per token.

        A token's term also depends on its context, so the values are approximate.
        """
        values = np.zeros((len(matrix), len(self.columns)))
        if not len(self.columns):
            return ShapValues(self.base_log_odds, values @ aggregation_matrix[self.columns])
        totals = np.empty(len(matrix))
        for row, (columns, log_odds) in enumerate(self._iter_token_log_odds(matrix)):
            is_text = columns != _NO_COLUMN
            terms = (log_odds[is_text] - self.base_log_odds) / len(log_odds)
            values[row, np.searchsorted(self.columns, columns[is_text])] = terms
            totals[row] = log_odds.mean()
        shap = ShapValues(self.base_log_odds, values).distribute_residual(totals)
        return ShapValues(shap.base_value, shap.values @ aggregation_matrix[self.columns])

    def _iter_token_log_odds(self, matrix: FeatureMatrix) -> Iterator[tuple[IntArray, FloatArray]]:
        for dense_row in matrix.dense:
            sequence = self.build_sequence(dense_row)
            yield sequence.columns, self._run_graph(sequence.ids.tobytes())

    @cached_property
    def _run_graph(self) -> Callable[[bytes], FloatArray]:
        # The closure must not refer to `self`: a reference cycle would keep the session alive.
        session, embeddings = create_session(self.graph), self.embeddings

        @lru_cache(_CACHED_SEQUENCE_COUNT)
        def run_graph(id_bytes: bytes) -> FloatArray:
            ids = np.frombuffer(id_bytes, np.int64)
            feed = {"embeddings": embeddings.dequantize_rows(ids), "positions": np.arange(len(ids))}
            return np.asarray(session.run(None, feed)[0][:, 0], float)

        return run_graph
