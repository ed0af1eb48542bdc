"""XGBoost with shallow trees on numeric features and many words, without embeddings."""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from scipy.sparse import csr_array

from triage_model.array_types import FloatArray, IntArray
from triage_model.config import Hyperparameters
from triage_model.data.feature_matrix import FeatureMatrix
from triage_model.learners import trees
from triage_model.learners.base import BaseLearner, FitContext, ShapValues
from triage_model.learners.tree_shap import Split, TreePaths

if TYPE_CHECKING:
    from xgboost import Booster

# XGBoost skips missing values, so absent words cost it no time.
ABSENT_VALUE = float("nan")


@dataclass(frozen=True)
class XgBoostLearner(BaseLearner):
    """Gradient-boosted trees, stored in XGBoost's UBJSON format."""

    title: ClassVar[str] = "XGBoost"
    default_parameters: ClassVar[Hyperparameters] = {
        "rounds": 250,
        "learning_rate": 0.06,
        "depth": 3,
        "leaf_weight": 1,
        "column_share": 0.3,
        "l2": 5,
        "bins": 128,
        "words": 500,
        "frequent_words": 0,
        "counts": 100,
        "dimensions": 0,
    }
    search_space: ClassVar[dict[str, tuple[float, float]]] = {
        "depth": (2, 7),
        "leaf_weight": (1, 30),
        "column_share": (0.1, 0.6),
    }

    columns: IntArray
    ubjson: bytes

    @classmethod
    def fit(cls, context: FitContext) -> Self:
        import xgboost

        context, validation_rows, max_rounds, learning_rate = trees.compute_boosting_schedule(
            context, growth_exponent=0.5
        )
        parameters = context.parameters
        columns = trees.select_tree_columns(context)
        options: dict[str, Any] = {
            "objective": "reg:squarederror" if context.has_soft_labels else "binary:logistic",
            "learning_rate": learning_rate,
            "max_depth": round(parameters["depth"]),
            "min_child_weight": parameters["leaf_weight"],
            "colsample_bytree": parameters["column_share"],
            "reg_lambda": parameters["l2"],
            "max_bin": round(parameters["bins"]),
            "seed": context.seed,
            "nthread": 1,
        }
        if context.monotone_constraints.any():
            options["monotone_constraints"] = tuple(context.monotone_constraints[columns].tolist())

        def build_dataset(rows: IntArray) -> xgboost.DMatrix:
            table = context.matrix.take_sparse(rows, columns)
            return xgboost.DMatrix(table, context.targets[rows], nthread=1)

        # A class is freed only by the cyclic collector, so it must not reference `context`.
        progress = context.progress

        class CancellationCallback(xgboost.callback.TrainingCallback):
            def after_iteration(self, model: Any, epoch: int, evals_log: Any) -> bool:
                progress.raise_if_cancelled()
                return False

        callbacks: list[xgboost.callback.TrainingCallback] = [CancellationCallback()]
        if validation_rows is not None:
            callbacks.append(
                xgboost.callback.EarlyStopping(rounds=trees.EARLY_STOPPING_ROUNDS, save_best=True)
            )
        validation_sets = (
            [] if validation_rows is None else [(build_dataset(validation_rows), "stopping")]
        )
        booster = xgboost.train(
            options,
            build_dataset(context.rows),
            max_rounds,
            evals=validation_sets,
            callbacks=callbacks,
            verbose_eval=False,
        )
        return cls(columns, bytes(booster.save_raw("ubj")))

    @cached_property
    def booster(self) -> "Booster":
        from xgboost import Booster

        return Booster({"nthread": 1}, model_file=bytearray(self.ubjson))

    def predict_log_odds(self, matrix: FeatureMatrix) -> FloatArray:
        table = matrix.to_dense(self.columns, ABSENT_VALUE)
        margins: FloatArray = self.booster.inplace_predict(table, predict_type="margin")
        return margins.astype(float)

    def compute_shap_values(
        self, matrix: FeatureMatrix, aggregation_matrix: csr_array
    ) -> ShapValues:
        paths = self._paths
        columns = self.columns[paths.split_columns]
        table = matrix.to_dense(columns, ABSENT_VALUE)
        values = paths.compute_shap_values(table, aggregation_matrix[columns])
        # XGBoost sums in single precision, so its prediction can differ by a millionth.
        shap = ShapValues(self._base_value, values)
        return shap.distribute_residual(self.predict_log_odds(matrix))

    @cached_property
    def _base_value(self) -> float:
        from xgboost import DMatrix

        blank_row = DMatrix(np.zeros((1, len(self.columns))), nthread=1)
        return float(self.booster.predict(blank_row, pred_contribs=True)[0, -1])

    @cached_property
    def _paths(self) -> TreePaths:
        roots = map(json.loads, self.booster.get_dump(with_stats=True, dump_format="json"))
        return TreePaths.from_trees(roots, _read_node)


def _read_node(node: dict[str, Any]) -> float | tuple[Split, dict[str, Any], dict[str, Any]]:
    if "leaf" in node:
        return float(node["leaf"])
    left, right = node["children"]
    split = Split(
        int(node["split"].removeprefix("f")),
        # XGBoost's test is `<`.
        float(np.nextafter(np.float32(node["split_condition"]), -np.inf)),
        node["missing"] == left["nodeid"],
        left["cover"] / node["cover"],
    )
    return split, left, right
