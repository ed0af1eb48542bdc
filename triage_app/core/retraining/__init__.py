"""Retraining in three steps. The first two are slow and store nothing.

sources = TrainingSources(files=(LabelledFile(path),), include_decisions=True)
summary = summarize_dataset(sources, progress)  # check `summary.blocking_error`
candidate = train_candidate(sources, Preset.QUICK, progress)  # show `candidate.comparison`
candidate.add_to_registry(activate=True)  # omit this step to discard the model
"""

from triage_app.core.retraining.candidate import CandidateModel, train_candidate
from triage_app.core.retraining.dataset import LabelledFile, TrainingSources
from triage_app.core.retraining.summary import DatasetSummary, summarize_dataset
from triage_model.evaluation.comparison import ComparisonOutcome, LabelSource, ModelComparison

__all__ = [
    "CandidateModel",
    "ComparisonOutcome",
    "DatasetSummary",
    "LabelSource",
    "LabelledFile",
    "ModelComparison",
    "TrainingSources",
    "summarize_dataset",
    "train_candidate",
]
