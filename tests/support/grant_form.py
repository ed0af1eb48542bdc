"""An invented grant form with six questions, a number and a category."""

import numpy as np
import pandas as pd

from triage_app.core.readers import ReadOptions
from triage_app.core.readers.frames import read_frame

QUESTIONS = [
    "What problem are you solving?",
    "Describe your proposed solution",
    "What is your relevant experience?",
    "How will you measure success?",
    "What are the risks; and how will you manage them?",
    "How will the work be sustained?",
]
_NOUNS = """river orchard bridge harbour market clinic archive wetland workshop kitchen tunnel
meadow ferry tower cellar bakery quarry canal forest stable foundry pier mill lodge
chapel vineyard reservoir granary dairy tannery brewery lighthouse fountain terrace
courtyard"""
_VERBS = """repair survey reopen insulate clear map paint drain fence light restore widen"""


def make_grant_form(row_count, seed):
    """Return applications whose `Status` depends on the last question, the amount and region."""
    random = np.random.default_rng(seed)
    nouns, verbs = _NOUNS.split(), _VERBS.split()

    def write_sentence():
        first, second, third = random.choice(nouns, 3, replace=False)
        return f"We {random.choice(verbs)} the {first} by the {second} and the {third}."

    table = pd.DataFrame({"Reference": [f"G{seed}-{row}" for row in range(row_count)]})
    table["Project title"] = [" ".join(random.choice(nouns, 2)) for _ in table.index]
    for question in QUESTIONS:
        table[question] = [" ".join(write_sentence() for _ in range(3)) for _ in table.index]
    has_sponsor = random.random(row_count) < 0.5
    table[QUESTIONS[-1]] += np.where(has_sponsor, " A sponsor has signed.", " We hope for luck.")
    table["Amount"] = random.integers(500, 20_000, row_count)
    table["Area"] = random.choice(["North", "South", "Coast"], row_count)
    log_odds = 4 * has_sponsor - table["Amount"] / 4000 + 2 * (table["Area"] == "Coast")
    table["Status"] = np.where(log_odds + random.logistic(size=row_count) > 0, "Funded", "Declined")
    return table


def read_grant_form(table, mapping=None):
    return read_frame(table, mapping or {}, ReadOptions(accept_guesses=True, label_header="Status"))
