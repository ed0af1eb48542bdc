"""Runs the checks under the stored rules, for commands that run without a window."""

from triage_app.core.checks.duplicates import build_duplicate_index
from triage_app.core.checks.findings import Finding
from triage_app.core.checks.flags import CheckFlag
from triage_app.core.checks.rules import DEFAULT_RULES, RuleSet
from triage_app.core.config.preferences import Preferences
from triage_app.core.review import ReviewService
from triage_app.core.review.batch_analyzer import BatchAnalyzer
from triage_app.core.storage.store import ReviewStore, get_store_path
from triage_model.data.batch import Batch
from triage_model.progress import Progress


def load_local_rules() -> RuleSet:
    """Return the main store's rules, which also apply to the sample. No store is created."""
    if not get_store_path().exists():
        return DEFAULT_RULES
    with ReviewStore() as store:
        return store.get_rules()


def create_analyzer(
    batch: Batch, review_service: ReviewService | None = None, rules: RuleSet | None = None
) -> BatchAnalyzer:
    """Return an analyzer with the user's preferences and `rules`, by default the local ones.

    Without `review_service`, it finds duplicates only within `batch`.
    """
    threshold = Preferences.load_from_disk().costly_line_threshold
    return BatchAnalyzer(batch, review_service, threshold, rules or load_local_rules())


def list_findings(analyzer: BatchAnalyzer, row: int, progress: Progress) -> list[Finding]:
    """Return all findings of `row`, by priority. Of the batch-wide checks, it runs only one."""
    if analyzer.rules.is_enabled(CheckFlag.DUPLICATE) and not analyzer.duplicate_index:
        analyzer.duplicate_index = build_duplicate_index(analyzer.batch, None, progress)
    findings = [*analyzer.check_application(row).findings, analyzer.get_duplicate_finding(row)]
    return sorted(filter(None, findings), key=lambda finding: finding.flag)
