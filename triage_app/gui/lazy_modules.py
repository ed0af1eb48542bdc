"""Slow modules, imported on first attribute access so that they do not delay start-up.

Make the first access inside a job, to keep the import off the GUI thread.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = [
    "agreement",
    "agreement_formatting",
    "arrow_utils",
    "batch_scoring",
    "dashboard_summary",
    "drift",
    "erasure",
    "explain",
    "export",
    "fairness",
    "fast_track_certificate",
    "fast_track_report",
    "fast_track_service",
    "joined_batch",
    "key_counts",
    "late_carts",
    "model_form",
    "model_registry",
    "model_report",
    "observed_accuracy",
    "readers",
    "relocation",
    "retraining",
    "review",
    "review_columns",
    "review_session",
    "rolling_adding",
    "rolling_loading",
    "snapshots",
    "storage",
    "team_client",
    "team_connection",
]


class _LazyModule:
    # importlib.util.LazyLoader is not thread-safe before Python 3.12.3.
    def __init__(self, module_name: str) -> None:
        self._module_name = module_name

    def __getattr__(self, name: str) -> object:
        return getattr(import_module(self._module_name), name)


if TYPE_CHECKING:
    from triage_app.core import (
        agreement,
        arrow_utils,
        export,
        model_registry,
        model_report,
        readers,
        retraining,
        review,
        snapshots,
        storage,
    )
    from triage_app.core.agreement import formatting as agreement_formatting
    from triage_app.core.dashboard import summary as dashboard_summary
    from triage_app.core.fast_track import certificate as fast_track_certificate
    from triage_app.core.fast_track import report as fast_track_report
    from triage_app.core.fast_track import service as fast_track_service
    from triage_app.core.model_report import observed_accuracy
    from triage_app.core.readers import joined_batch, review_columns
    from triage_app.core.review import erasure, late_carts
    from triage_app.core.review import session as review_session
    from triage_app.core.rolling import adding as rolling_adding
    from triage_app.core.rolling import loading as rolling_loading
    from triage_app.core.rolling import relocation
    from triage_app.core.scoring import batch_scoring, model_form
    from triage_app.core.team import client as team_client
    from triage_app.core.team import connection as team_connection
    from triage_model.evaluation import drift, fairness
    from triage_model.explanation import explain
    from triage_model.features import key_counts
else:
    agreement = _LazyModule("triage_app.core.agreement")
    agreement_formatting = _LazyModule("triage_app.core.agreement.formatting")
    arrow_utils = _LazyModule("triage_app.core.arrow_utils")
    batch_scoring = _LazyModule("triage_app.core.scoring.batch_scoring")
    dashboard_summary = _LazyModule("triage_app.core.dashboard.summary")
    drift = _LazyModule("triage_model.evaluation.drift")
    erasure = _LazyModule("triage_app.core.review.erasure")
    explain = _LazyModule("triage_model.explanation.explain")
    export = _LazyModule("triage_app.core.export")
    fairness = _LazyModule("triage_model.evaluation.fairness")
    fast_track_certificate = _LazyModule("triage_app.core.fast_track.certificate")
    fast_track_report = _LazyModule("triage_app.core.fast_track.report")
    fast_track_service = _LazyModule("triage_app.core.fast_track.service")
    joined_batch = _LazyModule("triage_app.core.readers.joined_batch")
    key_counts = _LazyModule("triage_model.features.key_counts")
    late_carts = _LazyModule("triage_app.core.review.late_carts")
    model_form = _LazyModule("triage_app.core.scoring.model_form")
    model_registry = _LazyModule("triage_app.core.model_registry")
    model_report = _LazyModule("triage_app.core.model_report")
    observed_accuracy = _LazyModule("triage_app.core.model_report.observed_accuracy")
    readers = _LazyModule("triage_app.core.readers")
    relocation = _LazyModule("triage_app.core.rolling.relocation")
    retraining = _LazyModule("triage_app.core.retraining")
    review = _LazyModule("triage_app.core.review")
    review_columns = _LazyModule("triage_app.core.readers.review_columns")
    review_session = _LazyModule("triage_app.core.review.session")
    rolling_adding = _LazyModule("triage_app.core.rolling.adding")
    rolling_loading = _LazyModule("triage_app.core.rolling.loading")
    snapshots = _LazyModule("triage_app.core.snapshots")
    storage = _LazyModule("triage_app.core.storage")
    team_client = _LazyModule("triage_app.core.team.client")
    team_connection = _LazyModule("triage_app.core.team.connection")
