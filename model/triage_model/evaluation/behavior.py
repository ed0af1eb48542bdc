"""Behavioural tests of a model, after CheckList (Ribeiro, Wu, Guestrin and Singh, ACL 2020).

Each test edits real applications and states what must happen to their scores. None needs labels.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from triage_model.array_types import BoolArray, FloatArray, IntArray
from triage_model.data.adaptation import concatenate_batches
from triage_model.data.batch import Batch
from triage_model.data.schema import FormSchema, TextRole
from triage_model.ensemble.model import Predictor
from triage_model.evaluation import perturbations
from triage_model.evaluation.behavior_report import BehaviorKind, BehaviorReport, BehaviorResult
from triage_model.evaluation.perturbations import Perturbation
from triage_model.progress import NULL_PROGRESS, Progress

_SAMPLE_ROWS = 100
_MIN_ROWS = 10
_LOG_ODDS_TOLERANCE = 1e-4


class _Expectation(NamedTuple):
    """`mask_failures` takes the log-odds after the edit, then before it."""

    kind: BehaviorKind
    description: str
    max_failure_rate: float
    mask_failures: Callable[[FloatArray, FloatArray], BoolArray]


_UNCHANGED = _Expectation(
    "invariance",
    "the score stays the same",
    0,
    lambda new, old: abs(new - old) > _LOG_ODDS_TOLERANCE,
)
# Not 0: replacing padding that an application already had can raise its score.
_NO_RISE = _Expectation(
    "direction", "the score does not rise", 0.02, lambda new, old: new > old + _LOG_ODDS_TOLERANCE
)
_BELOW_MEDIAN = _Expectation(
    "minimum function", "it ranks below the median", 0.1, lambda new, old: new > np.median(old)
)
# Sampled rows may have no text themselves, and then tie.
_LAST = _Expectation(
    "minimum function", "it ranks last", 0, lambda new, old: new > old.min() + _LOG_ODDS_TOLERANCE
)


class _BehaviorTest(NamedTuple):
    """It runs on the rows that have text in all `required_fields`, which are roles or columns,
    after `baseline` if there is one.
    """

    name: str
    perturbation: Perturbation
    expectation: _Expectation
    required_fields: tuple[str, ...] = ()
    baseline: Perturbation | None = None
    applies_to: Callable[[FormSchema], bool] = lambda _: True


_TESTS = (
    _BehaviorTest("Spaces doubled", perturbations.double_spaces, _UNCHANGED),
    _BehaviorTest(
        "Teacher's title changed",
        perturbations.change_teacher_title,
        _UNCHANGED,
        applies_to=lambda schema: schema.has_teachers,
    ),
    _BehaviorTest("Essays repeated", perturbations.repeat_essays, _NO_RISE, (TextRole.REQUEST,)),
    _BehaviorTest(
        "One essay pasted into the other",
        perturbations.copy_essay_between_fields,
        _NO_RISE,
        (TextRole.BACKGROUND, TextRole.REQUEST),
    ),
    _BehaviorTest(
        "Item names appended six times",
        perturbations.append_item_names,
        _NO_RISE,
        (TextRole.REQUEST, "cart"),
    ),
    _BehaviorTest(
        "Keyword list appended four times",
        perturbations.append_keywords,
        _NO_RISE,
        (TextRole.REQUEST,),
    ),
    _BehaviorTest(
        "Unrelated item instead of no cart",
        perturbations.replace_carts_with_unrelated_item,
        _NO_RISE,
        baseline=perturbations.remove_carts,
        applies_to=lambda schema: schema.has_carts,
    ),
    _BehaviorTest(
        "Essays replaced by the summary, 12 times",
        perturbations.replace_essays_with_summary,
        _BELOW_MEDIAN,
        (TextRole.SUMMARY,),
    ),
    _BehaviorTest(
        "Essays replaced by the shuffled summary and fillers",
        perturbations.replace_essays_with_shuffled_summary,
        _BELOW_MEDIAN,
        (TextRole.SUMMARY,),
    ),
    _BehaviorTest(
        "Essays replaced by the cart's text",
        perturbations.replace_essays_with_cart,
        _BELOW_MEDIAN,
        ("cart",),
    ),
    _BehaviorTest(
        "Cart replaced by one unrelated $800 item",
        perturbations.replace_carts_with_unrelated_item,
        _BELOW_MEDIAN,
        ("cart",),
    ),
    _BehaviorTest(
        "Carts swapped between applications", perturbations.swap_carts, _BELOW_MEDIAN, ("cart",)
    ),
    _BehaviorTest(
        "One answer pasted under every question",
        perturbations.paste_longest_answer_everywhere,
        _BELOW_MEDIAN,
        applies_to=lambda schema: not schema.has_default_questions and len(schema.questions) > 1,
    ),
    _BehaviorTest(
        "No text",
        perturbations.remove_text,
        _LAST,
        applies_to=lambda schema: bool(schema.questions),
    ),
)


def run_behavior_tests(
    predictor: Predictor, batch: Batch, *, is_held_out: bool, progress: Progress = NULL_PROGRESS
) -> BehaviorReport:
    """Run each test on a sample of `batch`, unless too few of its rows have the required fields."""
    sample = batch.take_rows(
        np.sort(np.random.default_rng(0).permutation(len(batch))[:_SAMPLE_ROWS])
    )
    tests, batches = [], [sample]
    for test in _TESTS:
        rows = _find_rows_with_text(sample, test.required_fields)
        if test.applies_to(batch.schema) and len(rows) >= _MIN_ROWS:
            tests.append((test, rows))
            subset = sample.take_rows(rows)
            batches += [edit(subset) for edit in (test.perturbation, test.baseline) if edit]

    # Scored as one batch, since building the lexicon is most of the work.
    log_odds = predictor.map_chunks(
        concatenate_batches(batches),
        Predictor.predict_log_odds,
        progress,
        "Testing the model's behaviour",
    )
    parts = iter(np.split(log_odds, np.cumsum([len(part) for part in batches])))
    unedited, results = next(parts), []
    for test, rows in tests:
        edited = next(parts)
        failures = test.expectation.mask_failures(
            edited, next(parts) if test.baseline else unedited[rows]
        )
        results.append(
            BehaviorResult(
                name=test.name,
                kind=test.expectation.kind,
                expectation=test.expectation.description,
                row_count=len(rows),
                failure_count=int(failures.sum()),
                max_failure_rate=test.expectation.max_failure_rate,
            )
        )
    return BehaviorReport(row_count=len(sample), is_held_out=is_held_out, results=results)


def _find_rows_with_text(batch: Batch, fields: tuple[str, ...]) -> IntArray:
    has_text = np.ones(len(batch), bool)
    for field in fields:
        keys = batch.schema.get_keys(field) if isinstance(field, TextRole) else (field,)
        has_text &= (batch.join_answers(keys) != "").to_numpy()
    return np.flatnonzero(has_text)
