"""A store's agreement report: disagreements, agreement statistics and approval rates."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from triage_app.core.agreement.disagreements import Disagreement, build_disagreements
from triage_app.core.agreement.statistics import AgreementStatistics, ApprovalRate
from triage_app.core.formatting import quote_excerpt
from triage_app.core.review.decision_history import iter_version_decisions
from triage_app.core.storage import ReviewStore
from triage_app.core.verdicts import Verdict
from triage_model.errors import TriageError
from triage_model.progress import NULL_PROGRESS, Progress

OVERALL_LABEL = "Everyone"


@dataclass(frozen=True)
class AgreementReport:
    """The statistics count only independent, individual approvals and send-backs.

    `excluded_pair_count` applications had two reviewers but not two such decisions.
    `approval_rates` are sorted by reviewer, and `overall_rate` pools them. `disagreements` lists
    the unresolved ones first.
    """

    agreement: AgreementStatistics
    excluded_pair_count: int
    approval_rates: list[ApprovalRate]
    overall_rate: ApprovalRate | None
    disagreements: list[Disagreement]

    def find_disagreement(self, identifier: str) -> Disagreement:
        """Return the one disagreement whose source id or version id is `identifier`."""
        matches = [
            disagreement
            for disagreement in self.disagreements
            if identifier in (disagreement.source_id, disagreement.version_id)
        ]
        if not matches:
            raise TriageError(
                f"Reviewers have not disagreed on an application with the id “{identifier}”."
            )
        if len(matches) > 1:
            keys = ", ".join(
                f"{disagreement.version_id} ({quote_excerpt(disagreement.title)})"
                for disagreement in matches
            )
            raise TriageError(
                f"Several disagreements have the id “{identifier}”; give a key: {keys}."
            )
        return matches[0]


def build_agreement_report(
    store: ReviewStore, progress: Progress = NULL_PROGRESS
) -> AgreementReport:
    """Compute the report from all decisions in `store`, in one read transaction."""
    pairs_by_send_back_count: Counter[int] = Counter()
    excluded_pair_count, disputed_versions = 0, []
    with store.open_read_transaction() as transaction:
        progress.report_stage("Comparing the decisions", 0)
        # An application with one entry has one independent decision, so SQL can aggregate it.
        totals: dict[str, _ReviewerTotals] = defaultdict(_ReviewerTotals)
        for (
            reviewer,
            count,
            approvals,
            score_sum,
        ) in transaction.decisions.sum_single_entry_decisions():
            totals[reviewer].add_counts(count, approvals, score_sum)
        keys = transaction.decisions.list_multi_entry_keys()
        for index, version in enumerate(iter_version_decisions(transaction, keys)):
            if index % 1000 == 0:
                progress.report_stage("Comparing the decisions", min(index / len(keys), 1))
            counted = [
                decision
                for decision in version.independent_decisions
                if decision.is_individual_and_definite
            ]
            for decision in counted:
                if decision.score is not None:
                    approved = decision.verdict is Verdict.APPROVED
                    totals[decision.reviewer].add_counts(1, approved, decision.score)
            if len(counted) > 1:  # only the first two, so that no application counts twice
                pairs_by_send_back_count[
                    sum(decision.verdict is Verdict.SENT_BACK for decision in counted[:2])
                ] += 1
            else:
                excluded_pair_count += (
                    len(
                        {
                            decision.reviewer
                            for decision in version.independent_decisions
                            + version.reviewer_decisions
                        }
                    )
                    > 1
                )
            if version.resolution or version.is_disputed:
                disputed_versions.append(version)
        disagreements = build_disagreements(transaction, disputed_versions)

    overall = _ReviewerTotals()
    for total in totals.values():
        overall.add_counts(total.decision_count, total.approval_count, total.probability_sum)
    return AgreementReport(
        AgreementStatistics.from_counts(
            pairs_by_send_back_count[0], pairs_by_send_back_count[1], pairs_by_send_back_count[2]
        ),
        excluded_pair_count,
        [totals[name].to_approval_rate(name) for name in sorted(totals, key=str.casefold)],
        overall.to_approval_rate(OVERALL_LABEL) if totals else None,
        sorted(
            disagreements,
            key=lambda disagreement: (disagreement.resolution is not None, disagreement.source_id),
        ),
    )


@dataclass
class _ReviewerTotals:
    decision_count: int = 0
    approval_count: int = 0
    probability_sum: float = 0

    def add_counts(self, decision_count: int, approval_count: int, probability_sum: float) -> None:
        self.decision_count += decision_count
        self.approval_count += approval_count
        self.probability_sum += probability_sum

    def to_approval_rate(self, reviewer: str) -> ApprovalRate:
        return ApprovalRate.from_counts(
            reviewer, self.decision_count, self.approval_count, self.probability_sum
        )
