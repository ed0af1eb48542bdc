"""Feature extraction, learners, stacking and explanations. Independent of Qt and of storage."""

import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from triage_model.estimator import TriageClassifier

__all__ = ["TriageClassifier"]

# ONNX Runtime reads this once, at initialisation; without it, it stores a device id and uploads
# events. Every process that runs a model imports this package first, cluster workers included.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"


def __getattr__(name: str) -> object:
    """Import the estimator on first use, because scikit-learn and pandas would delay start-up."""
    if name != "TriageClassifier":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from triage_model.estimator import TriageClassifier

    return TriageClassifier
