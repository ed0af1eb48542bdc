"""`TriageClassifier`: training, scoring and explanations as a scikit-learn estimator."""

import re
from io import BytesIO
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d

# The one import from a higher layer, so that a DataFrame is read exactly as a file is.
from triage_app.core.readers import ReadOptions
from triage_app.core.readers.frames import read_frame
from triage_model.array_types import FloatArray
from triage_model.config import PRESETS, Preset, read_training_config
from triage_model.data.batch import Batch
from triage_model.data.feature_matrix import FeatureMatrix
from triage_model.ensemble.model import Predictor
from triage_model.features.groups import ABSENT
from triage_model.persistence.archive import load_model, read_model, save_model, write_model
from triage_model.progress import NULL_PROGRESS
from triage_model.training.train import train_model

if TYPE_CHECKING:
    import shap

_APPROVED_PATTERN = re.compile(r"(approv|accept|fund|grant|award|success|yes|true|pass)\w*")
_DECLINED_PATTERN = re.compile(r"(not?\b|un|declin|reject|denied|fail|false|sent back).*")


class TriageClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Predicts approval from a DataFrame with one application in each row.

    preset        "quick", "standard" or "full"; None for that of `settings`, or else "standard"
    settings      the path of a TOML file of training settings
    mapping       header to target, as for `--map`; `fit` guesses the other columns
    pos_label     the class that means approved, which the padding penalties lower
    random_state  the seed of the folds and the learners; None for that of the settings

    After `fit` or `load`, `model_` is the `Model`, and `pos_label_` the class that means approved.
    """

    def __init__(
        self,
        preset: str | None = None,
        *,
        settings: str | PathLike[str] | None = None,
        mapping: dict[str, str] | None = None,
        pos_label: object = None,
        random_state: int | None = None,
    ) -> None:
        self.preset = preset
        self.settings = settings
        self.mapping = mapping
        self.pos_label = pos_label
        self.random_state = random_state

    def fit(self, X: pd.DataFrame, y: ArrayLike) -> Self:
        """Train on `X`. `y` has two classes, of any type."""
        labels = column_or_1d(y)
        check_consistent_length(X, labels)
        check_classification_targets(labels)
        classes = np.unique(labels)
        if len(classes) != 2:
            raise ValueError(f"y must have exactly 2 classes; got {len(classes)}.")
        pos_label = _find_approved_class(classes) if self.pos_label is None else self.pos_label
        if pos_label not in classes.tolist():
            raise ValueError(f"pos_label must be one of {classes.tolist()}; got {pos_label!r}.")
        preset = Preset(self.preset) if self.preset else None
        config = PRESETS[preset or Preset.STANDARD]
        if self.settings:
            config = read_training_config(Path(self.settings), preset)
        if self.random_state is not None:
            config = config.model_copy(update={"seed": self.random_state})
        # A Series keeps its column's name, which must not be learned from if `X` has it too.
        label_name = getattr(y, "name", None)
        options = ReadOptions(
            accept_guesses=True, label_header=label_name if isinstance(label_name, str) else None
        )
        batch = self._read_batch(X, options)
        self.model_ = train_model(batch, (labels == pos_label).astype(float), config, "a DataFrame")
        self.classes_, self.pos_label_ = classes, pos_label
        return self

    def decision_function(self, X: pd.DataFrame) -> FloatArray:
        """Return the log-odds of `classes_[1]`."""
        batch = self._read_scored_batch(X)
        log_odds = self.model_.map_chunks(batch, Predictor.predict_log_odds, NULL_PROGRESS, "")
        return self._sign * log_odds

    def predict_proba(self, X: pd.DataFrame) -> FloatArray:
        """Return probabilities with a column for each of `classes_`."""
        log_odds = self.decision_function(X)
        return np.column_stack([expit(-log_odds), expit(log_odds)])

    def predict(self, X: pd.DataFrame) -> NDArray[Any]:
        """Return the more probable class."""
        indices = (self.decision_function(X) > 0).astype(int)
        return np.asarray(self.classes_[indices])

    def explain(self, X: pd.DataFrame) -> "shap.Explanation":
        """Return the SHAP value of each group of features that affects a row of `X`.

        A row's values and base value add up to its `decision_function`.
        """
        import shap

        batch = self._read_scored_batch(X)

        def compute_values(
            predictor: Predictor, has_cart: bool, matrices: list[FeatureMatrix]
        ) -> FloatArray:
            values = predictor.compute_group_shap_values(has_cart, matrices, batch.schema)
            return np.column_stack([values, predictor.predict_log_odds(has_cart, matrices)])

        table = self._sign * self.model_.map_chunks(batch, compute_values, NULL_PROGRESS, "")
        names = self.model_.get_feature_groups(batch.schema)[0]
        columns = [i for i, name in enumerate(names) if name != ABSENT and table[:, i].any()]
        return shap.Explanation(
            table[:, columns],
            base_values=table[:, -1] - table[:, columns].sum(axis=1),
            # Matplotlib would read the text between two dollar signs as a formula.
            feature_names=[re.sub(r"\$(?=.*\$)", "\uff04", names[column]) for column in columns],
        )

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model file that the window and the command line read."""
        check_is_fitted(self)
        save_model(self.model_, Path(path))

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Read a model file. Its classes are 0 and 1, where 1 means approved."""
        model = load_model(Path(path))
        classifier = cls(model.config.preset.value)
        classifier.model_, classifier.classes_, classifier.pos_label_ = model, np.array([0, 1]), 1
        return classifier

    def __getstate__(self) -> dict[str, Any]:
        """Pickle `model_` as its model file, since its cached sessions cannot be pickled."""
        state = dict(super().__getstate__())
        if "model_" in state:
            write_model(self.model_, file := BytesIO())
            state["model_"] = file.getvalue()
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "model_" in state:
            state = state | {"model_": read_model(BytesIO(state["model_"]), "The pickled model")}
        super().__setstate__(state)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.categorical = tags.input_tags.allow_nan = True
        tags.classifier_tags.multi_class = False
        return tags

    @property
    def _sign(self) -> int:
        return 1 if self.classes_[1] == self.pos_label_ else -1

    def _read_scored_batch(self, X: pd.DataFrame) -> Batch:
        check_is_fitted(self)
        return self._read_batch(X, ReadOptions(model_schema=self.model_.schema))

    def _read_batch(self, X: pd.DataFrame, options: ReadOptions) -> Batch:
        if not isinstance(X, pd.DataFrame):
            raise TypeError(f"X must be a pandas DataFrame; got {type(X).__name__}.")
        if X.empty:
            raise ValueError(f"X must have at least one row and column; got the shape {X.shape}.")
        return read_frame(X, self.mapping or {}, options)


def _find_approved_class(classes: NDArray[Any]) -> object:
    """Return the second of the sorted `classes`, unless their names show that it is the first."""
    first, second = (" ".join(re.findall(r"[^\W_]+", str(name).casefold())) for name in classes)
    is_first = _APPROVED_PATTERN.fullmatch(first) or _DECLINED_PATTERN.fullmatch(second)
    is_second = _APPROVED_PATTERN.fullmatch(second) or _DECLINED_PATTERN.fullmatch(first)
    return classes.tolist()[0 if is_first and not is_second else 1]
