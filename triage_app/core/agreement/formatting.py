"""Formats the agreement report as text, for both the window and the command line."""

from triage_app.core.agreement.report import AgreementReport
from triage_app.core.agreement.statistics import ApprovalRate
from triage_app.core.formatting import format_count
from triage_model.evaluation.intervals import ConfidenceInterval

RATE_HEADINGS = ("Reviewer", "Decisions", "Approved", "Expected", "Difference", "95% interval")
KAPPA_HELP_TEXT = (
    "Kappa allows for chance: 0 is no better than guessing at the team's approval rate, and 1 is "
    "full agreement. Ranges are 95% intervals."
)
RATES_HELP_TEXT = (
    "Expected is the model's mean chance for the applications that each reviewer decided, and the "
    "difference is in points. It may as well be the model that is off, so compare with Everyone. "
    "A gap is a reason to compare notes, and does not say who is right."
)
NO_PAIRS_MESSAGE = "No application has two independent opinions yet."


def format_agreement_statistics(report: AgreementReport) -> list[tuple[str, str]]:
    """Return a (value, caption) pair for each statistic."""
    agreement = report.agreement
    if agreement.observed_agreement is None:
        return []
    observed, kappa = agreement.observed_agreement, agreement.kappa
    statistics = [
        (f"{agreement.pair_count:,}", "decided by two reviewers"),
        (f"{observed.value:.0%}", f"the same verdict ({observed.low:.0%} to {observed.high:.0%})"),
    ]
    if kappa:
        statistics += [
            (f"{agreement.chance_agreement:.0%}", "would be the same by chance"),
            (f"{kappa.value:z.2f}", f"kappa ({kappa.low:z.2f} to {kappa.high:z.2f})"),
        ]
    return statistics


def format_agreement_notes(report: AgreementReport) -> str:
    """Return a paragraph with the pair counts, the meaning of kappa and any excluded pairs."""
    agreement = report.agreement
    sentences = [NO_PAIRS_MESSAGE]
    if agreement.pair_count:
        sentences = [
            f"Both approved {agreement.both_approved_count:,}, "
            f"both sent back {agreement.both_sent_back_count:,}, "
            f"and they differed on {agreement.disagreement_count:,}.",
            agreement.insufficient_data_message or KAPPA_HELP_TEXT,
        ]
    if report.excluded_pair_count:
        sentences.append(
            f"Not counted: {format_count(report.excluded_pair_count, 'pair')} in which one "
            "was unsure, decided in bulk or had the other's decision at hand."
        )
    return " ".join(sentences)


def format_rate_rows(report: AgreementReport) -> list[list[str]]:
    """Return the cells under `RATE_HEADINGS` for each reviewer, then the overall row."""
    return [
        _format_rate_row(rate) for rate in (*report.approval_rates, report.overall_rate) if rate
    ]


def _format_rate_row(rate: ApprovalRate) -> list[str]:
    rates = [f"{rate.observed_rate:.1%}", f"{rate.expected_rate:.1%}"]
    return [
        rate.reviewer,
        f"{rate.decision_count:,}",
        *rates,
        *_format_rate_difference(rate.difference),
    ]


def _format_rate_difference(difference: ConfidenceInterval | None) -> tuple[str, str]:
    if difference is None:
        return "", "too few to say"
    return (
        f"{100 * difference.value:+z.1f}",
        f"{100 * difference.low:+z.1f} to {100 * difference.high:+z.1f}",
    )
