"""A random forest, through LightGBM's forest mode."""

from dataclasses import dataclass
from typing import ClassVar, Self

from triage_model.config import Hyperparameters
from triage_model.learners.base import FitContext
from triage_model.learners.lightgbm import LightGbmLearner, train_booster


@dataclass(frozen=True)
class RandomForestLearner(LightGbmLearner):
    """Bagged trees, stored and explained like those of `LightGbmLearner`."""

    title: ClassVar[str] = "Random forest"
    default_parameters: ClassVar[Hyperparameters] = {
        "rounds": 150,
        "leaves": 128,
        "depth": 12,
        "leaf_rows": 10,
        "column_share": 0.15,
        "l2": 1,
        "bins": 31,
        "words": 300,
        "frequent_words": 0,
        "counts": 100,
        "dimensions": 16,
    }
    search_space: ClassVar[dict[str, tuple[float, float]]] = {}

    @classmethod
    def fit(cls, context: FitContext) -> Self:
        options = {
            "boosting": "rf",
            "bagging_fraction": 0.63,
            "bagging_freq": 1,
        }
        return cls(*train_booster(context, None, round(context.parameters["rounds"]), options))

    @property
    def _divisor(self) -> int:
        # LightGBM averages the trees only when it predicts probabilities.
        return self.booster.num_trees()
