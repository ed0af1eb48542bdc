"""Which scores have been shown on this computer.

It does not depend on the review store, so `triage score` need not import SQLAlchemy.
"""

from triage_app.core.exposures.tracking import ScoreExposures, record_exposures

__all__ = ["ScoreExposures", "record_exposures"]
