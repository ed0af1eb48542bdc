"""Learners by the name used in settings and model files."""

from triage_model.config import ENCODER_LEARNER
from triage_model.learners.base import BaseLearner
from triage_model.learners.forest import RandomForestLearner
from triage_model.learners.lightgbm import LightGbmLearner
from triage_model.learners.linear import LinearLearner
from triage_model.learners.neural.encoder import EncoderLearner
from triage_model.learners.neural.learners import CapsuleLearner, LstmLearner, MlpLearner
from triage_model.learners.xgboost import XgBoostLearner

LEARNERS: dict[str, type[BaseLearner]] = {
    "lightgbm": LightGbmLearner,
    "xgboost": XgBoostLearner,
    "linear": LinearLearner,
    "forest": RandomForestLearner,
    "mlp": MlpLearner,
    "lstm": LstmLearner,
    "capsule": CapsuleLearner,
    ENCODER_LEARNER: EncoderLearner,
}
