"""The edits that the behavioural tests apply to applications. Each returns a new batch."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from random import Random
from typing import Any

import numpy as np
import pandas as pd

from triage_model.data.batch import Batch
from triage_model.data.schema import ESSAY_ROLES, TextRole

# From one row of `Batch.applications`, as a named tuple, to the new value of a field.
TextFunction = Callable[[Any], str]
Perturbation = Callable[[Batch], Batch]

_CART_TOTAL_COLUMNS = ["cart_lines", "cart_quantity", "mean_price", "total_cost"]
_REQUEST = (TextRole.REQUEST,)
_FILLER_WORDS = ("really", "also", "wonderful", "and", "daily", "important")
_KEYWORDS = "literacy, engagement, technology, fluency, collaboration, creativity, success"


def build_text_edit(**functions: TextFunction) -> Perturbation:
    """Return a perturbation that sets each named field to its function of the unedited row."""

    def edit_text(batch: Batch) -> Batch:
        rows = list(batch.applications.itertuples())
        columns = {field: list(map(function, rows)) for field, function in functions.items()}
        return _assign_texts(batch, columns)

    return edit_text


def _assign_texts(batch: Batch, columns: dict[str, list[str]]) -> Batch:
    texts = {key: pd.array(values, dtype="str") for key, values in columns.items()}
    return replace(batch, applications=batch.applications.assign(**texts))


def _edit_answers(
    roles: Iterable[TextRole], function: Callable[[str, str], str], source: TextRole | str = "id"
) -> Perturbation:
    """Return a perturbation of every question of `roles`.

    `function` takes the answer and the row's text in `source`, which is a role or a column.
    """

    def edit_answers(batch: Batch) -> Batch:
        keys = batch.schema.get_keys(source) if isinstance(source, TextRole) else (source,)
        sources = batch.join_answers(keys)
        columns = {
            key: list(map(function, batch.applications[key], sources))
            for key in batch.schema.get_keys(*roles)
        }
        return _assign_texts(batch, columns)

    return edit_answers


def _repeat_text(text: str, count: int) -> str:
    return " ".join([text] * count)


def _shuffle_with_fillers(text: str, copy_count: int) -> str:
    random, words = Random(text), text.split() * copy_count
    random.shuffle(words)
    return " ".join(f"{word} {random.choice(_FILLER_WORDS)}" for word in words)


def remove_carts(batch: Batch) -> Batch:
    applications = batch.applications.drop(columns=["cart", *_CART_TOTAL_COLUMNS])
    return Batch.from_frames(applications, None, batch.extra_numbers, batch.schema)


def replace_carts_with_unrelated_item(batch: Batch) -> Batch:
    line = {"description": "Espresso Grinder with Portafilter", "quantity": 1, "price": 800}
    lines = pd.DataFrame({"row": range(len(batch)), **line})
    return Batch.from_frames(batch.applications, lines, batch.extra_numbers, batch.schema)


def swap_carts(batch: Batch) -> Batch:
    donors = batch.take_rows(np.roll(np.arange(len(batch)), 1))
    columns = {name: donors.applications[name] for name in ("cart", *_CART_TOTAL_COLUMNS)}
    return Batch.from_frames(
        batch.applications.assign(**columns), donors.lines, batch.extra_numbers, batch.schema
    )


def repeat_essays(batch: Batch) -> Batch:
    batch = _edit_answers([TextRole.BACKGROUND], lambda text, _: _repeat_text(text, 2))(batch)
    return _edit_answers(_REQUEST, lambda text, _: _repeat_text(text, 3))(batch)


def paste_longest_answer_everywhere(batch: Batch) -> Batch:
    keys = batch.schema.question_keys
    rows = zip(*(batch.applications[key] for key in keys), strict=True)
    longest_answers = [max(answers, key=len) for answers in rows]
    return _assign_texts(batch, dict.fromkeys(keys, longest_answers))


double_spaces = _edit_answers(TextRole, lambda text, _: text.replace(" ", "  "))
change_teacher_title = build_text_edit(prefix=lambda row: "Ms." if row.prefix == "Mr." else "Mr.")
append_item_names = _edit_answers(
    _REQUEST, lambda text, cart: f"{text} {_repeat_text(' '.join(cart.split()[:20]), 6)}", "cart"
)
append_keywords = _edit_answers(_REQUEST, lambda text, _: f"{text} {_repeat_text(_KEYWORDS, 4)}")
copy_essay_between_fields = _edit_answers(
    _REQUEST, lambda text, background: f"{text} {background}", TextRole.BACKGROUND
)
replace_essays_with_summary = _edit_answers(
    ESSAY_ROLES, lambda _, summary: _repeat_text(summary, 12), TextRole.SUMMARY
)
replace_essays_with_shuffled_summary = _edit_answers(
    ESSAY_ROLES, lambda _, summary: _shuffle_with_fillers(summary, 5), TextRole.SUMMARY
)
replace_essays_with_cart = _edit_answers(ESSAY_ROLES, lambda _, cart: _repeat_text(cart, 3), "cart")
remove_text = _edit_answers(TextRole, lambda *_: "")
