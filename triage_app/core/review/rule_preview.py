"""What edited rules would flag in the open batch, before they are saved."""

from typing import NamedTuple

import numpy as np

from triage_app.core.checks.flags import CheckFlag
from triage_app.core.checks.rules import BUILT_IN_FLAGS, CustomRule, RuleSet
from triage_app.core.form_fields import get_title
from triage_app.core.review.batch_analyzer import BatchAnalyzer
from triage_model.array_types import BoolArray
from triage_model.progress import Progress

MAX_EXAMPLES = 20
MAX_MESSAGES = 2
Rule = CheckFlag | CustomRule


class RuleHits(NamedTuple):
    """`examples` has the title and first findings of the first flagged rows.

    They are in file order, which reveals no score.
    """

    row_count: int
    hit_count: int
    examples: list[tuple[str, str]]


class RuleCounts(NamedTuple):
    """`hit_counts` includes the disabled rules; `attention_count` does not."""

    row_count: int
    attention_count: int
    hit_counts: dict[Rule, int]


def find_rule_hits(analyzer: BatchAnalyzer, rule: Rule, progress: Progress) -> RuleHits:
    """Return the hits of `rule`, even if it is disabled."""
    rows = np.flatnonzero(_match_rule(analyzer, rule, progress))
    examples = []
    for row in rows[:MAX_EXAMPLES].tolist():
        progress.raise_if_cancelled()
        if isinstance(rule, CustomRule):
            findings = analyzer.find_custom_findings(row, rule)
            messages = [finding.message.removeprefix(f"{rule.name}: ") for finding in findings]
        else:
            findings = analyzer.find_built_in_findings(row)
            messages = [finding.message for finding in findings if finding.flag is rule]
        application = analyzer.batch.applications.iloc[row]
        examples.append(
            (get_title(analyzer.batch, row) or application["id"], " ".join(messages[:MAX_MESSAGES]))
        )
    return RuleHits(len(analyzer.batch), len(rows), examples)


def count_rule_hits(analyzer: BatchAnalyzer, rules: RuleSet, progress: Progress) -> RuleCounts:
    """Count the rows that each custom and built-in rule flags, and those that need attention."""
    flags = analyzer.compute_batch_flags(progress, rules=rules)
    all_rules: list[Rule] = [*rules.custom, *BUILT_IN_FLAGS]
    hit_counts = {rule: int(_match_rule(analyzer, rule, progress).sum()) for rule in all_rules}
    return RuleCounts(len(analyzer.batch), int(flags.attention_mask.sum()), hit_counts)


def _match_rule(analyzer: BatchAnalyzer, rule: Rule, progress: Progress) -> BoolArray:
    if isinstance(rule, CustomRule):
        return analyzer.match_custom_rule(rule, progress)
    return np.asarray(analyzer.compute_built_in_masks(progress) & rule.value != 0)
