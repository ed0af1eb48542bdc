"""Logistic regression on TF-IDF weights, pooled embeddings and a spline per numeric feature."""

from dataclasses import dataclass, field
from typing import ClassVar, Self

import numpy as np
from scipy.sparse import csr_array
from scipy.special import logit

from triage_model.array_types import FloatArray, IntArray
from triage_model.config import Hyperparameters
from triage_model.data.feature_matrix import FeatureMatrix
from triage_model.features.base import INDEX_KINDS, FeatureKind
from triage_model.learners.base import BaseLearner, FitContext, ShapValues
from triage_model.learners.map_solver import DenseDesign, solve_map_weights
from triage_model.learners.splines import STEP_COUNT, PiecewiseLinear, SplineBasis

_MAX_DENSE_GROUPS = 4
_MAX_KNOT_SAMPLE_ROWS = 20_000


@dataclass(frozen=True)
class LinearLearner(BaseLearner):
    """Every term is centred on the training rows, so it equals its SHAP value."""

    title: ClassVar[str] = "Logistic regression"
    # Prior standard deviations by type of weight: larger values regularise less.
    default_parameters: ClassVar[Hyperparameters] = {
        "slopes": 0.03,
        "bends": 0.12,
        "vectors": 0.45,
        "words": 0.5,
        "title": 0.8,
        "students": 0.4,
        "project": 1,
        "summary": 1,
        "cart": 0.8,
        "favour_telling": 0.4,
        "favour_numbers": 0.5,
    }
    search_space: ClassVar[dict[str, tuple[float, float]]] = {
        "bends": (0.04, 0.3),
        "vectors": (0.2, 1.2),
        "words": (0.2, 1),
    }

    columns: IntArray
    intercept: float = field(metadata={"key": "base"})
    splines: PiecewiseLinear = field(metadata={"key": "curves"})
    embedding_columns: IntArray = field(metadata={"key": "vector_columns"})
    embedding_weights: FloatArray = field(metadata={"key": "vector_weights"})
    embedding_means: FloatArray = field(metadata={"key": "vector_means"})
    word_weights: FloatArray
    word_means: FloatArray

    @classmethod
    def fit(cls, context: FitContext) -> Self:
        parameters, rows, dense = context.parameters, context.rows, context.matrix.dense
        numeric_columns = context.select_columns(FeatureKind.NUMBER, FeatureKind.INTERACTION)
        embedding_columns = context.select_columns(FeatureKind.EMBEDDING)
        sample_rows = rows[:: 1 + len(rows) // _MAX_KNOT_SAMPLE_ROWS]
        basis = SplineBasis.fit(numeric_columns, dense[np.ix_(sample_rows, numeric_columns)])

        def build_block(block_rows: IntArray) -> FloatArray:
            values = dense[block_rows]
            embeddings = values[:, embedding_columns].T
            embeddings[np.isnan(embeddings)] = 0
            return np.vstack([basis.evaluate_basis(values), embeddings])

        design = DenseDesign.from_blocks(context, build_block)
        means, (row_counts, label_sums) = design.means, context.count_sparse_presence()
        row_weights = np.zeros(len(dense), np.float32)
        row_weights[rows] = 1 / len(rows)
        word_means = row_weights @ context.matrix.weights

        schema = context.schema
        scales = {key: parameters.get(schema.get_default_key(key), 1) for key in schema.text_keys}
        field_scales = np.array([scales.get(spec.field, 1) for spec in context.specs])
        spline_priors = np.tile(
            [parameters["slopes"], *[parameters["bends"]] * (STEP_COUNT + 1)], len(numeric_columns)
        )
        spline_priors *= np.repeat(
            field_scales[numeric_columns]
            * _compute_numeric_prior_scales(context, design, basis.column_count),
            STEP_COUNT + 2,
        )
        word_priors = (
            _compute_word_priors(context, row_counts, label_sums)
            * field_scales[context.matrix.dense_column_count :]
        )
        priors = [
            spline_priors,
            parameters["vectors"] * field_scales[embedding_columns],
            word_priors,
        ]
        intercept, weights = solve_map_weights(
            context, design, word_means, row_counts, np.concatenate(priors)
        )
        spline_weights, embedding_weights, word_weights = np.split(
            weights, [basis.column_count, len(means)]
        )
        return cls(
            np.flatnonzero(context.column_mask & ~np.isin(context.kinds, INDEX_KINDS)).astype(
                np.int32
            ),
            intercept,
            basis.to_piecewise_linear(spline_weights, means[: basis.column_count]),
            embedding_columns,
            embedding_weights,
            means[basis.column_count :],
            word_weights.astype(np.float32),
            word_means,
        )

    def predict_log_odds(self, matrix: FeatureMatrix) -> FloatArray:
        offsets = np.arange(matrix.column_count + 1, dtype=np.int32)
        layout = np.ones(matrix.column_count), np.zeros_like(offsets[1:]), offsets
        sum_matrix = csr_array(layout, shape=(matrix.column_count, 1))
        return self.intercept + self.compute_shap_values(matrix, sum_matrix).values[:, 0]

    def compute_shap_values(
        self, matrix: FeatureMatrix, aggregation_matrix: csr_array
    ) -> ShapValues:
        vectors = matrix.dense[:, self.embedding_columns]
        vectors[np.isnan(vectors)] = 0
        vectors = vectors - self.embedding_means
        words = aggregation_matrix[matrix.dense_column_count :]
        words.data = words.data * np.repeat(self.word_weights, np.diff(words.indptr))
        values = (
            self.splines.evaluate_columns(matrix.dense) @ aggregation_matrix[self.splines.columns]
        )
        values += (vectors * self.embedding_weights) @ aggregation_matrix[self.embedding_columns]
        # A product with a dense factor is several times quicker, where that is small enough.
        is_narrow = words.shape[1] <= _MAX_DENSE_GROUPS
        values += (
            matrix.weights @ words.toarray() if is_narrow else (matrix.weights @ words).toarray()
        )
        return ShapValues(self.intercept, values - self.word_means @ words)


def _compute_numeric_prior_scales(
    context: FitContext, design: DenseDesign, basis_count: int
) -> FloatArray:
    """Return a prior scale per numeric feature that grows with its correlation with the label."""
    adaptivity = context.parameters["favour_numbers"]
    squared_correlations = (design.target_covariances**2 / (design.variances + 1e-6))[
        :basis_count
    ] / context.targets[context.rows].var()
    strength = np.sqrt(squared_correlations.reshape(-1, STEP_COUNT + 2).max(axis=1))
    scale: FloatArray = (
        1
        - adaptivity
        + adaptivity * strength / np.sqrt((strength @ strength + 1e-12) / max(len(strength), 1))
    )
    return scale


def _compute_word_priors(
    context: FitContext, row_counts: FloatArray, label_sums: FloatArray
) -> FloatArray:
    """Return prior widths that grow with a term's log-odds ratio (Wang and Manning, 2012)."""
    rate, adaptivity = context.labels[context.rows].mean(), context.parameters["favour_telling"]
    log_odds_ratios = np.abs(logit((label_sums + 5 * rate) / (row_counts + 5)) - logit(rate))
    priors: FloatArray = context.parameters["words"] * (
        1 - adaptivity + adaptivity * log_odds_ratios / 0.4
    )
    return priors * context.column_mask[context.matrix.dense_column_count :]
