"""The review store: decisions, the decided application versions, and the screening policy."""

from triage_app.core.checks.default_policy import (
    DEFAULT_CHECKLIST,
    DEFAULT_SEND_BACK_REASONS,
    SendBackReason,
)
from triage_app.core.storage.store import ReviewStore
from triage_app.core.storage.types import DecidedBatch, Decision, OperationType

__all__ = [
    "DEFAULT_CHECKLIST",
    "DEFAULT_SEND_BACK_REASONS",
    "DecidedBatch",
    "Decision",
    "OperationType",
    "ReviewStore",
    "SendBackReason",
]
