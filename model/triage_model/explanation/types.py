"""Result types for the explanation of one application's score."""

from dataclasses import dataclass
from functools import cached_property


@dataclass(frozen=True)
class Span:
    """The range `text[start:end]` of a text field, in code points."""

    field: str
    start: int
    end: int


@dataclass(frozen=True)
class Contribution:
    """The SHAP value of one feature.

    `value` is None if the feature value is missing or not a scalar. `term` is the word, phrase or
    character that the feature counts, or None for any other feature.
    """

    feature: str
    group: str
    value: float | None
    log_odds: float
    spans: tuple[Span, ...] = ()
    term: str | None = None


@dataclass(frozen=True)
class GroupContribution:
    """The summed contributions of a feature group.

    `statement` is the finding behind the contribution, such as "The cart has 14 lines". `detail`
    quotes the applicant's words that support it, or is "".
    """

    group: str
    statement: str
    detail: str
    log_odds: float
    contributions: tuple[Contribution, ...]


@dataclass(frozen=True)
class SentimentScore:
    """TextBlob's sentiment of a text field, and whether the model uses it."""

    polarity: float
    subjectivity: float
    is_used: bool


@dataclass(frozen=True)
class KeyCount:
    """The occurrences of a key character or term in a text field, and whether the model uses it."""

    field: str
    term: str
    label: str
    is_word: bool
    count: int
    is_used: bool
    spans: tuple[Span, ...]


@dataclass(frozen=True)
class Explanation:
    """`base_log_odds` plus the log-odds of all `reasons` equals the logit of `probability`.

    Reasons, and the contributions in each, are sorted by descending magnitude. `is_approximate`
    means that they sum correctly but are not exact SHAP values. `base_log_odds` includes the effect
    of inputs that the model reads and the form does not have. Fields are those of the batch.
    """

    id: str
    probability: float
    base_log_odds: float
    is_approximate: bool
    reasons: tuple[GroupContribution, ...]
    sentiment: dict[str, SentimentScore]
    key_counts: tuple[KeyCount, ...]

    @cached_property
    def contributions(self) -> list[Contribution]:
        """All contributions, by descending magnitude."""
        contributions = [
            contribution for reason in self.reasons for contribution in reason.contributions
        ]
        return sorted(contributions, key=lambda contribution: -abs(contribution.log_odds))
