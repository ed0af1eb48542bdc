"""The stored results of a model's behavioural tests."""

from typing import Literal

from pydantic import computed_field

from triage_model.serialization import AliasedModel

BehaviorKind = Literal["invariance", "direction", "minimum function"]


class BehaviorResult(AliasedModel, frozen=True):
    """`failure_count` of `row_count` edited applications did not meet `expectation`."""

    name: str
    kind: BehaviorKind
    expectation: str
    row_count: int
    failure_count: int
    max_failure_rate: float

    @computed_field  # type: ignore[prop-decorator]
    @property
    def passed(self) -> bool:
        return self.failure_count <= self.max_failure_rate * self.row_count

    @property
    def description(self) -> str:
        return (
            f"{'Passed' if self.passed else 'Failed'}: {self.name}; {self.expectation} for "
            f"{self.row_count - self.failure_count} of {self.row_count}."
        )


class BehaviorReport(AliasedModel, frozen=True):
    """Without `is_held_out`, the model was trained on the applications, though not on the edits."""

    row_count: int
    is_held_out: bool
    results: list[BehaviorResult]

    @property
    def failed_results(self) -> list[BehaviorResult]:
        return [result for result in self.results if not result.passed]

    @property
    def text_lines(self) -> list[str]:
        """The summary, then one line for each test."""
        return [self.summary_text, *(result.description for result in self.results)]

    @property
    def summary_text(self) -> str:
        passed_count = len(self.results) - len(self.failed_results)
        return (
            f"Behavioural tests: {passed_count} of {len(self.results)} passed, on edits of "
            f"{self.row_count} {'held-out' if self.is_held_out else 'training'} applications."
        )
