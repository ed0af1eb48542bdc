"""LightGBM on numeric features, leading embedding dimensions and a wide vocabulary."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from scipy.sparse import csr_array, csr_matrix

from triage_model.array_types import FloatArray, IntArray
from triage_model.config import Hyperparameters
from triage_model.data.feature_matrix import BLOCK_ROWS, FeatureMatrix
from triage_model.features.base import FeatureKind
from triage_model.learners import trees
from triage_model.learners.base import BaseLearner, FitContext, ShapValues
from triage_model.learners.tree_shap import Split, TreePaths

if TYPE_CHECKING:
    from lightgbm import Booster

# A larger table is passed to LightGBM in blocks, to bound memory.
_MAX_EAGER_ROWS = 20_000


@dataclass(frozen=True)
class LightGbmLearner(BaseLearner):
    """Gradient-boosted trees, stored in LightGBM's text format."""

    title: ClassVar[str] = "LightGBM"
    default_parameters: ClassVar[Hyperparameters] = {
        "rounds": 110,
        "learning_rate": 0.075,
        "leaves": 24,
        "depth": 10,
        "leaf_rows": 15,
        "column_share": 0.5,
        "l2": 1,
        "bins": 63,
        "words": 200,
        "frequent_words": 2000,
        "counts": 150,
        "dimensions": 8,
    }
    search_space: ClassVar[dict[str, tuple[float, float]]] = {
        "leaves": (4, 48),
        "leaf_rows": (10, 100),
        "column_share": (0.2, 1),
    }

    columns: IntArray
    model_text: bytes = field(metadata={"key": "text"})

    @classmethod
    def fit(cls, context: FitContext) -> Self:
        fit_context, validation_rows, max_rounds, learning_rate = trees.compute_boosting_schedule(
            context, growth_exponent=0.15
        )
        return cls(
            *train_booster(
                fit_context, validation_rows, max_rounds, {"learning_rate": learning_rate}
            )
        )

    @cached_property
    def booster(self) -> "Booster":
        from lightgbm import Booster

        return Booster(model_str=self.model_text.decode())

    def predict_log_odds(self, matrix: FeatureMatrix) -> FloatArray:
        table = matrix.to_dense(self.columns)
        total: FloatArray = np.asarray(self.booster.predict(table, num_threads=1, raw_score=True))
        return total / self._divisor

    def compute_shap_values(
        self, matrix: FeatureMatrix, aggregation_matrix: csr_array
    ) -> ShapValues:
        paths = self._paths
        columns = self.columns[paths.split_columns]
        values = paths.compute_shap_values(matrix.to_dense(columns), aggregation_matrix[columns])
        return ShapValues(paths.expected_value / self._divisor, values / self._divisor)

    @property
    def _divisor(self) -> int:
        """The log-odds are the sum of the trees divided by this."""
        return 1

    @cached_property
    def _paths(self) -> TreePaths:
        roots = (tree["tree_structure"] for tree in self.booster.dump_model()["tree_info"])
        return TreePaths.from_trees(roots, _read_node)


def _read_node(node: dict[str, Any]) -> float | tuple[Split, dict[str, Any], dict[str, Any]]:
    if "leaf_value" in node:
        return float(node["leaf_value"])
    left, threshold = node["left_child"], node["threshold"]
    # In a column that had no missing value in training, LightGBM reads NaN as zero.
    is_missing_left = node["default_left"] if node["missing_type"] == "NaN" else threshold >= 0
    left_fraction = left.get("leaf_count", left.get("internal_count")) / node["internal_count"]
    split = Split(node["split_feature"], threshold, is_missing_left, left_fraction)
    return split, left, node["right_child"]


@dataclass(frozen=True)
class _LazyTable:
    """A `lightgbm.Sequence`, which builds each slice of the training table on demand."""

    batch_size: ClassVar[int] = BLOCK_ROWS

    context: FitContext
    rows: IntArray
    columns: IntArray

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, block: slice) -> FloatArray:
        return _take_training_table(self.context, self.rows[block], self.columns).toarray()


def _take_training_table(context: FitContext, rows: IntArray, columns: IntArray) -> csr_matrix:
    table = context.matrix.take_sparse(rows, columns)
    # Trees then split on a word's presence, so prediction can pass its count unchanged.
    table.data[(context.kinds[columns] == FeatureKind.WORD)[table.indices]] = 1
    return csr_matrix(table)


def train_booster(
    context: FitContext,
    validation_rows: IntArray | None,
    max_rounds: int,
    extra_options: dict[str, Any],
) -> tuple[IntArray, bytes]:
    """Return the selected column indices, and the booster in LightGBM's text format."""
    import lightgbm

    parameters = context.parameters
    columns = trees.select_tree_columns(context)
    options = {
        "objective": "regression" if context.has_soft_labels else "binary",
        "num_leaves": round(parameters["leaves"] * trees.compute_capacity_factor(context)),
        "max_depth": round(parameters["depth"]),
        "min_data_in_leaf": round(parameters["leaf_rows"]),
        # Sampling columns per tree would copy the table for each tree.
        "feature_fraction_bynode": parameters["column_share"],
        "lambda_l2": parameters["l2"],
        "max_bin": round(parameters["bins"]),
        "monotone_constraints": context.monotone_constraints[columns].tolist()
        if context.monotone_constraints.any()
        else [],
        "bin_construct_sample_cnt": 2000,
        "feature_pre_filter": False,
        "enable_bundle": False,
        "seed": context.seed,
        "deterministic": True,
        "force_row_wise": True,
        "num_threads": 1,
        "verbosity": -1,
    } | extra_options

    def build_dataset(
        rows: IntArray, reference: lightgbm.Dataset | None = None
    ) -> lightgbm.Dataset:
        table: Any
        if len(rows) <= _MAX_EAGER_ROWS:
            table = _take_training_table(context, rows, columns)
        else:
            table = _LazyTable(context, rows, columns)
            if reference is None:  # The bins of a sequence come from a reference dataset.
                reference = build_dataset(rows[:: 1 + len(rows) // BLOCK_ROWS])
        return lightgbm.Dataset(table, context.targets[rows], reference=reference, params=options)

    lightgbm.Sequence.register(_LazyTable)
    training_set = build_dataset(context.rows)
    callbacks: list[Any] = [lambda _: context.progress.raise_if_cancelled()]
    if validation_rows is not None:
        callbacks.append(lightgbm.early_stopping(trees.EARLY_STOPPING_ROUNDS, verbose=False))
    validation_sets = (
        [] if validation_rows is None else [build_dataset(validation_rows, training_set)]
    )
    booster = lightgbm.train(
        options, training_set, max_rounds, validation_sets, callbacks=callbacks
    )
    return columns, booster.model_to_string().encode()
