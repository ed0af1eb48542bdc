"""The checks, duplicates and similar cases of one open batch."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import islice
from threading import Lock

import numpy as np

from triage_app.core.checks.batch_flags import BatchFlags
from triage_app.core.checks.checker import BatchChecker, CheckParameters
from triage_app.core.checks.custom_rules import check_custom_rule, match_custom_rule
from triage_app.core.checks.duplicates import (
    DuplicateIndex,
    build_duplicate_index,
    create_signature_task,
)
from triage_app.core.checks.findings import ApplicationFindings, Finding
from triage_app.core.checks.flags import CheckFlag
from triage_app.core.checks.result_cache import MIN_CACHED_ROWS, CheckResultCache
from triage_app.core.checks.rules import DEFAULT_RULES, MAX_CUSTOM_RULES, CustomRule, RuleSet
from triage_app.core.checks.similarity import SimilarityIndex
from triage_app.core.review import ReviewService
from triage_app.core.review.decision_history import load_disputes
from triage_app.core.storage import Decision
from triage_app.core.storage.contents import ApplicationContent
from triage_model.array_types import BoolArray, IntArray
from triage_model.data.batch import Batch
from triage_model.progress import Progress
from triage_model.text.minhash import Signatures

MAX_INDEXED_DECISIONS = 5000
MAX_SIMILAR_CASES = 3
MAX_CACHED_RULES = 2 * MAX_CUSTOM_RULES
# The index never removes a key, so some matches may have been undone or erased since.
SIMILAR_CANDIDATE_COUNT = 100


@dataclass(frozen=True)
class SimilarCase:
    """A decision and the application's content at the time of that decision."""

    decision: Decision
    content: ApplicationContent


@dataclass(frozen=True, eq=False)
class InheritedChecks:
    """The results for a queue before a file was added. They hold except for `changed_rows`."""

    parameters: CheckParameters
    masks: IntArray
    duplicate_index: DuplicateIndex
    custom_masks: dict[CustomRule, BoolArray]
    changed_rows: IntArray


class BatchAnalyzer:
    """Analyses one batch. Construction is cheap; the methods are slow and thread-safe.

    `rules` may be reassigned. The built-in checks run once whether or not they are enabled, so only
    a new or edited custom rule needs another pass over the batch. With a `cache_key`, which
    must identify the batch's content, their results are cached on disk.
    """

    def __init__(
        self,
        batch: Batch,
        review_service: ReviewService | None,
        costly_line_threshold: float,
        rules: RuleSet = DEFAULT_RULES,
        cache_key: str | None = None,
    ) -> None:
        self._cache_key = cache_key if len(batch) >= MIN_CACHED_ROWS else None
        self.batch = batch
        self.rules = rules
        self.duplicate_index: DuplicateIndex | None = None
        self._review_service = review_service
        self._costly_line_threshold = costly_line_threshold
        self._similarity_index = SimilarityIndex[str]()
        self._built_in_masks: IntArray | None = None
        self._built_in_lock = Lock()
        self._custom_masks: dict[CustomRule, BoolArray] = {}
        self.inherited_checks: InheritedChecks | None = None

    def export_checks(self, changed_rows: IntArray) -> InheritedChecks | None:
        """Return the results for a joined batch's `inherited_checks`, or None if unfinished."""
        if self._built_in_masks is None or self.duplicate_index is None:
            return None
        masks = self._built_in_masks & ~CheckFlag.DUPLICATE.value
        return InheritedChecks(
            self._checker.parameters, masks, self.duplicate_index, self._custom_masks, changed_rows
        )

    def check_application(self, row: int) -> ApplicationFindings:
        """Return the findings of the enabled rules, by priority, without the duplicate finding."""
        rules, masks = self.rules, self._built_in_masks
        result = self._checker.check_application(row, None if masks is None else int(masks[row]))
        findings = [finding for finding in result.findings if rules.is_enabled(finding.flag)]
        for rule in rules.enabled_custom_rules:
            findings += self.find_custom_findings(row, rule)
        return replace(result, findings=tuple(sorted(findings, key=lambda finding: finding.flag)))

    def get_duplicate_finding(self, row: int) -> Finding | None:
        """Return the row's duplicate finding. Always None until `compute_batch_flags` returns."""
        if self.duplicate_index and self.rules.is_enabled(CheckFlag.DUPLICATE):
            return self.duplicate_index.build_finding(row)
        return None

    def find_built_in_findings(self, row: int) -> list[Finding]:
        """Return the findings of all built-in checks, including the disabled ones."""
        duplicate = self.duplicate_index.build_finding(row) if self.duplicate_index else None
        return [*self._checker.check_application(row).findings, *filter(None, [duplicate])]

    def find_custom_findings(self, row: int, rule: CustomRule) -> list[Finding]:
        result = check_custom_rule(self.batch.take_rows(np.array([row])), rule)
        return list(result.build_findings()) if result.is_flagged[0] else []

    def compute_batch_flags(
        self, progress: Progress, *, in_foreground: bool = False, rules: RuleSet | None = None
    ) -> BatchFlags:
        """Return the flags under `rules`, by default `self.rules`.

        Unless `in_foreground` is set, one core is left free; see `Progress.to_background`.
        """
        rules = rules or self.rules
        masks = self.compute_built_in_masks(progress, in_foreground=in_foreground)
        match_rule = partial(self.match_custom_rule, progress=progress.create_subrange(1, 1))
        return BatchFlags.from_rules(masks, rules, match_rule)

    def compute_built_in_masks(
        self, progress: Progress, *, in_foreground: bool = False
    ) -> IntArray:
        """Return each row's `CheckFlag` mask. It is cached; concurrent callers wait for it."""
        while not self._built_in_lock.acquire(timeout=0.05):
            progress.report_stage("Checking the applications", 0)
        try:
            if self._built_in_masks is None:
                self._built_in_masks = self._run_batch_checks(
                    progress
                    if in_foreground
                    else progress.to_background(progress.reserve_core_event)
                )
            return self._built_in_masks
        finally:
            self._built_in_lock.release()

    def match_custom_rule(self, rule: CustomRule, progress: Progress) -> BoolArray:
        """Return a mask of the rows that `rule` flags. Recent results are cached."""
        conditions = rule.model_copy(update={"name": "", "reason": "", "is_enabled": True})
        if (mask := self._custom_masks.get(conditions)) is None:
            mask = match_custom_rule(self.batch, rule, progress)
            recent_items = list(self._custom_masks.copy().items())[-MAX_CACHED_RULES:]
            self._custom_masks = dict([*recent_items, (conditions, mask)])
        return mask

    def index_decided_rows(self, rows: Sequence[int], progress: Progress) -> None:
        """Add the newly decided `rows` to the similarity index."""
        assert self._review_service
        decisions_by_row = {
            row: self._review_service.get_decision(row) for row in rows[-MAX_INDEXED_DECISIONS:]
        }
        if keys := {
            row: decision.application_key
            for row, decision in decisions_by_row.items()
            if decision and not decision.is_bulk
        }:
            self._similarity_index.add_applications(
                self.batch.take_rows(np.array([*keys])), [*keys.values()], progress
            )

    def find_similar_cases(self, row: int) -> list[SimilarCase]:
        """Return up to `MAX_SIMILAR_CASES` decided applications, nearest first.

        A disputed or bulk decision is no precedent, so it is omitted.
        """
        if self._review_service is None:
            return []
        row_decision = self._review_service.get_decision(row)
        store = self._review_service.store
        matches = self._similarity_index.find_nearest(
            self.batch,
            row,
            row_decision.application_key if row_decision else None,
            SIMILAR_CANDIDATE_COUNT,
        )
        current_decisions = store.get_current_decisions([match.key for match in matches])
        undisputed_keys = current_decisions.keys() - load_disputes(store, current_decisions)
        decisions = [
            current_decisions[match.key]
            for match in matches
            if match.key in undisputed_keys and not current_decisions[match.key].is_bulk
        ]
        cases = (
            SimilarCase(decision, content)
            for decision in decisions
            if (content := store.load_content(decision))
        )
        return list(islice(cases, MAX_SIMILAR_CASES))

    def _run_batch_checks(self, progress: Progress) -> IntArray:
        earlier_batch = None
        if self._review_service:
            decided = self._review_service.store.load_decided_batch(MAX_INDEXED_DECISIONS)
            individual_rows = np.flatnonzero(
                [not decision.is_bulk for decision in decided.decisions]
            )
            self._similarity_index.add_applications(
                decided.batch.take_rows(individual_rows),
                [decided.decisions[row].application_key for row in individual_rows],
                progress.create_subrange(0, 0.1),
            )
            # Exclude applications that are also in this batch, under any id: they would match
            # themselves.
            is_outside_batch = [
                self._review_service.find_row(decision) is None for decision in decided.decisions
            ]
            earlier_batch = decided.batch.take_rows(np.flatnonzero(is_outside_batch))
        cache = (
            CheckResultCache(self._cache_key, self._checker.parameters) if self._cache_key else None
        )
        inherited = self.inherited_checks
        # With inherited results, the custom rules' masks are updated too.
        cached_results = cache.load_results() if cache and not inherited else None
        flags, signatures = cached_results or self._check_rows(progress.create_subrange(0.1, 0.9))
        previous = (inherited.duplicate_index, inherited.changed_rows) if inherited else None
        self.duplicate_index = build_duplicate_index(
            self.batch, earlier_batch, progress.create_subrange(0.9, 1), previous, signatures
        )
        self.inherited_checks = None
        if cache and not cached_results:
            cache.save_results(flags, self.duplicate_index.stack_signatures())
        return flags | self.duplicate_index.flags

    def _check_rows(self, progress: Progress) -> tuple[IntArray, Signatures | None]:
        """Return each row's mask, without duplicates, and the signatures if every row was read."""
        inherited = self.inherited_checks
        if inherited and inherited.parameters == self._checker.parameters:
            return self._check_changed_rows(inherited, progress), None
        signature_task = create_signature_task(self.batch)
        masks = self._checker.compute_flags(progress, None, signature_task)
        return masks, np.concatenate(signature_task.results, axis=-1) if len(masks) else None

    def _check_changed_rows(self, inherited: InheritedChecks, progress: Progress) -> IntArray:
        rows = inherited.changed_rows

        def update_rows(values: np.ndarray, changed_values: np.ndarray) -> np.ndarray:
            values = np.pad(values, (0, len(self.batch) - len(values)))
            values[rows] = changed_values
            return values

        changed_batch, rule_progress = self.batch.take_rows(rows), progress.create_subrange(0, 0)
        self._custom_masks = {
            rule: update_rows(mask, match_custom_rule(changed_batch, rule, rule_progress))
            for rule, mask in inherited.custom_masks.items()
        }
        return update_rows(inherited.masks, self._checker.compute_flags(progress, rows))

    @cached_property
    def _checker(self) -> BatchChecker:
        checker = BatchChecker(self.batch, self._costly_line_threshold)
        if inherited := self.inherited_checks:
            checker.adopt_essay_lengths(inherited.parameters)
        return checker
