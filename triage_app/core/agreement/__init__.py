"""Agreement between reviewers, and sharing a batch without a server by splitting and importing."""

from triage_app.core.agreement.disagreements import (
    Disagreement,
    load_resolution_reasons,
    reopen_disagreement,
    resolve_disagreement,
)
from triage_app.core.agreement.import_history import get_last_import_files, undo_import
from triage_app.core.agreement.import_result import ImportResult
from triage_app.core.agreement.importing import import_decisions
from triage_app.core.agreement.report import AgreementReport, build_agreement_report
from triage_app.core.agreement.splitting import SplitResult, split_batch

__all__ = [
    "AgreementReport",
    "Disagreement",
    "ImportResult",
    "SplitResult",
    "build_agreement_report",
    "get_last_import_files",
    "import_decisions",
    "load_resolution_reasons",
    "reopen_disagreement",
    "resolve_disagreement",
    "split_batch",
    "undo_import",
]
