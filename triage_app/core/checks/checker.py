"""Runs all checks on one application or on a batch."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from math import isclose
from typing import Any

import numpy as np

from triage_app.core.checks import writing
from triage_app.core.checks.cart import CartChecker, convert_cart_summaries_to_lines
from triage_app.core.checks.chunking import ChunkTask, map_chunks
from triage_app.core.checks.findings import ApplicationFindings, CheckResult, Finding
from triage_app.core.checks.flags import CheckFlag, get_applicable_flags
from triage_app.core.checks.padding import check_padding
from triage_app.core.checks.personal_data import check_personal_data
from triage_app.core.checks.quantities import check_quantities
from triage_app.core.checks.violations import VIOLATION_FLAGS, check_violations
from triage_app.core.checks.word_order import check_word_order
from triage_app.core.config.preferences import DEFAULT_COSTLY_LINE_DOLLARS
from triage_app.core.programme import Programme, detect_programme
from triage_model.array_types import IntArray
from triage_model.data.batch import Batch
from triage_model.progress import NULL_PROGRESS, Progress
from triage_model.text.span_index import SpanIndex
from triage_model.text.tokenization import AnalyzedChunk, analyze_single_row

MIN_LENGTH_TOLERANCE = 0.05
CheckParameters = tuple[float, Programme, dict[str, float]]


class BatchChecker:
    """Thread-safe built-in checks of one batch, whether or not their rules are enabled.

    A cart line that costs at least `costly_line_threshold` dollars must be mentioned.
    `CheckFlag.DUPLICATE` is set by `DuplicateIndex`, not here. The first check in a process loads a
    dictionary, so do not run it on the GUI thread.
    """

    def __init__(
        self, batch: Batch, costly_line_threshold: float = DEFAULT_COSTLY_LINE_DOLLARS
    ) -> None:
        self._batch = convert_cart_summaries_to_lines(batch)
        self._has_lines = batch.line_counts > 0
        self._costly_line_threshold = costly_line_threshold
        self._programme = detect_programme(batch)
        self._min_essay_lengths = writing.compute_min_essay_lengths(batch, self._programme)

    def check_application(self, row: int, known_mask: int | None = None) -> ApplicationFindings:
        """Return one row's findings, in priority order, and its cart line mentions.

        Given the row's `known_mask` from `compute_flags`, the checks that it passed are skipped.
        """
        chunk = analyze_single_row(self._batch, row)
        cart_checker, results = self._run_checks(chunk, known_mask)
        findings = [
            finding
            for result in results.values()
            if result.is_flagged[0]
            for finding in result.build_findings()
        ]
        if not self._has_lines[row]:
            return ApplicationFindings(tuple(map(_to_cart_level_finding, findings)), (), ())
        mentions = tuple(cart_checker.iter_line_mentions(SpanIndex(chunk)))
        return ApplicationFindings(tuple(findings), mentions, cart_checker.list_unmentioned_items())

    @property
    def parameters(self) -> CheckParameters:
        """Everything apart from a row's own values that its flags depend on."""
        return self._costly_line_threshold, self._programme, self._min_essay_lengths

    def adopt_essay_lengths(self, earlier_parameters: CheckParameters) -> None:
        """Keep the minimum lengths from before a file was added, unless one has moved notably.

        They follow the batch's median, so any added file would otherwise invalidate every flag.
        """
        lengths, earlier_lengths = self._min_essay_lengths, earlier_parameters[-1]
        if lengths.keys() == earlier_lengths.keys() and all(
            isclose(lengths[key], earlier_lengths[key], rel_tol=MIN_LENGTH_TOLERANCE)
            for key in lengths
        ):
            self._min_essay_lengths = earlier_lengths

    def compute_flags(
        self,
        progress: Progress = NULL_PROGRESS,
        rows: IntArray | None = None,
        extra_task: ChunkTask[Any] | None = None,
    ) -> IntArray:
        """Return the union of the findings' `CheckFlag`s for each of `rows`, by default all.

        `extra_task` runs on the same chunks, so that they are tokenised once.
        """
        batch = self._batch if rows is None else self._batch.take_rows(rows)
        masks = map_chunks(
            self._compute_chunk_flags, batch, progress, "Checking the applications", extra_task
        )
        return np.concatenate([np.zeros(0, np.int64), *masks])

    def _compute_chunk_flags(self, chunk: AnalyzedChunk) -> IntArray:
        masks = np.zeros(len(chunk), np.int64)
        for flag, result in self._run_checks(chunk)[1].items():
            masks[result.is_flagged] |= flag.value
        return masks

    def _run_checks(
        self, chunk: AnalyzedChunk, mask: int | None = None
    ) -> tuple[CartChecker, dict[CheckFlag, CheckResult]]:
        """Run the programme's checks whose flag is in `mask`, by default all of them."""
        programme, min_lengths = self._programme, self._min_essay_lengths
        language_result = writing.check_language(chunk)
        is_english = ~language_result.is_flagged
        cart_checker = CartChecker(chunk, is_english)
        get_violations = cache(lambda: check_violations(chunk, programme))

        def bind_violation(flag: CheckFlag) -> Callable[[], CheckResult]:
            return lambda: get_violations()[flag]

        checks: dict[CheckFlag, Callable[[], CheckResult]] = {
            CheckFlag.NO_TEXT: lambda: writing.check_missing_text(chunk),
            **{flag: bind_violation(flag) for flag in VIOLATION_FLAGS},
            CheckFlag.NOT_ENGLISH: lambda: language_result,
            CheckFlag.PADDING: lambda: check_padding(chunk, is_english, min_lengths, programme),
            CheckFlag.UNMENTIONED_ITEMS: lambda: cart_checker.check_unmentioned_items(
                self._costly_line_threshold
            ),
            CheckFlag.IMPLAUSIBLE_PRICE: cart_checker.check_prices,
            CheckFlag.IMPLAUSIBLE_QUANTITY: lambda: check_quantities(chunk),
            CheckFlag.PERSONAL_DATA: lambda: check_personal_data(chunk, programme),
            CheckFlag.SHORT_ESSAY: lambda: writing.check_essay_length(chunk, min_lengths),
            CheckFlag.WORD_ORDER: lambda: check_word_order(chunk, is_english),
            CheckFlag.SPELLING: lambda: writing.check_spelling(chunk, is_english),
            CheckFlag.CAPITALS: lambda: writing.check_capitals(chunk),
        }
        flags = get_applicable_flags(programme)
        if mask is not None:
            flags &= mask
        return cart_checker, {flag: check() for flag, check in checks.items() if flag in flags}


def _to_cart_level_finding(finding: Finding) -> Finding:
    """Remove line references from a finding about a summarised cart."""
    if finding.flag == CheckFlag.UNMENTIONED_ITEMS:
        return Finding(finding.flag, "Nothing in the cart is mentioned.")
    return replace(finding, line_indices=())
