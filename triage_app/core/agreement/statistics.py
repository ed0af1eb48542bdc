"""Inter-rater agreement, and reviewers' approval rates against the model's predictions."""

from typing import Annotated, Self

import numpy as np
from pydantic import Field

from triage_model.array_types import FloatArray
from triage_model.evaluation.intervals import ConfidenceInterval, estimate_proportion
from triage_model.serialization import AliasedModel

MIN_PAIR_COUNT = 30
MIN_PAIRS_PER_VERDICT = 5
MIN_DECISION_COUNT = 20
_POSTERIOR_SAMPLE_COUNT = 20_000


class AgreementStatistics(AliasedModel, frozen=True):
    """The fraction of pairs that agree, the fraction expected by chance, and kappa.

    `kappa` is Fleiss's, which for pairs equals Scott's pi. Unlike Cohen's it needs no fixed pair of
    reviewers, and unlike Gwet's AC1 it is 0 for reviewers who approve 85% at random. If it is None,
    `insufficient_data_message` gives the reason.
    """

    both_approved_count: Annotated[int, Field(alias="both_approved")]
    disagreement_count: Annotated[int, Field(alias="split")]
    both_sent_back_count: Annotated[int, Field(alias="both_sent_back")]
    observed_agreement: Annotated[ConfidenceInterval | None, Field(alias="raw")] = None
    chance_agreement: Annotated[float | None, Field(alias="by_chance")] = None
    kappa: ConfidenceInterval | None = None
    insufficient_data_message: Annotated[str | None, Field(alias="too_few")] = None

    @property
    def pair_count(self) -> int:
        return self.both_approved_count + self.disagreement_count + self.both_sent_back_count

    @classmethod
    def from_counts(
        cls, both_approved_count: int, disagreement_count: int, both_sent_back_count: int
    ) -> Self:
        counts = np.array([both_approved_count, disagreement_count, both_sent_back_count])
        pair_count = int(counts.sum())
        minority_count = disagreement_count + min(both_approved_count, both_sent_back_count)
        chance_agreement = kappa = message = None
        if pair_count < MIN_PAIR_COUNT:
            message = (
                f"Too few pairs to allow for chance: that takes {MIN_PAIR_COUNT}, "
                f"and there {'is' if pair_count == 1 else 'are'} {pair_count}."
            )
        elif minority_count < MIN_PAIRS_PER_VERDICT:
            message = (
                f"Too few pairs to allow for chance: that takes {MIN_PAIRS_PER_VERDICT} with each "
                f"verdict, and the rarer one is in {minority_count}."
            )
        else:
            # Jeffreys's interval. A bootstrap is too narrow while few pairs have a send-back.
            draws = np.random.default_rng(0).dirichlet(counts + 0.5, _POSTERIOR_SAMPLE_COUNT)
            low, high = np.quantile(_compute_kappa(draws), [0.025, 0.975])
            value = float(_compute_kappa(counts / pair_count))
            chance_agreement = float(_compute_chance_agreement(counts / pair_count))
            kappa = ConfidenceInterval(value=value, low=min(low, value), high=max(high, value))
        return cls(
            both_approved_count=both_approved_count,
            disagreement_count=disagreement_count,
            both_sent_back_count=both_sent_back_count,
            observed_agreement=estimate_proportion(1 - disagreement_count / pair_count, pair_count)
            if pair_count
            else None,
            chance_agreement=chance_agreement,
            kappa=kappa,
            insufficient_data_message=message,
        )


class ApprovalRate(AliasedModel, frozen=True):
    """`expected_rate` is the model's mean probability for the applications that were decided.

    `difference` is `observed_rate - expected_rate`, or None below `MIN_DECISION_COUNT` decisions.
    """

    reviewer: str
    decision_count: Annotated[int, Field(alias="decisions")]
    observed_rate: Annotated[float, Field(alias="approved")]
    expected_rate: Annotated[float, Field(alias="expected")]
    difference: ConfidenceInterval | None

    @classmethod
    def from_counts(
        cls, reviewer: str, decision_count: int, approval_count: int, probability_sum: float
    ) -> Self:
        observed = estimate_proportion(approval_count / decision_count, decision_count)
        expected = probability_sum / decision_count
        difference = ConfidenceInterval(**{bound: value - expected for bound, value in observed})
        return cls(
            reviewer=reviewer,
            decision_count=decision_count,
            observed_rate=observed.value,
            expected_rate=expected,
            difference=difference if decision_count >= MIN_DECISION_COUNT else None,
        )


def _compute_chance_agreement(pair_fractions: FloatArray) -> FloatArray:
    approved: FloatArray = pair_fractions[..., 0] + pair_fractions[..., 1] / 2
    return approved**2 + (1 - approved) ** 2


def _compute_kappa(pair_fractions: FloatArray) -> FloatArray:
    return 1 - pair_fractions[..., 1] / (1 - _compute_chance_agreement(pair_fractions))
