"""Rebuild the bundled starter model: `python packaging/build_starter_model.py REFERENCE.csv`.

The reference file is third-party data and is not part of the project; docs/method.md says
what it is and where it comes from.
"""

import argparse
from dataclasses import replace
from pathlib import Path

from triage_app.core.readers import read_batch, read_labels
from triage_model.config import read_training_config
from triage_model.persistence.archive import save_model
from triage_model.training.reporting import POLICY_DESCRIPTION
from triage_model.training.train import train_model
from triage_resources import STARTER_MODEL_PATH

SETTINGS = Path(__file__).with_name("starter.toml")
DESCRIPTION = """\
This model is a starting point. It learned from {rows} real DonorsChoose applications of 2016 and \
2017. Their labels are not decisions: they are the chances of approval that larger models, trained \
on 182,080 real decisions, gave them.

It looks at how fully the writing describes the cart, at the cart's size and cost, at the \
teacher's experience and at the words used. It never saw punctuation, phrases, tone or spelling, \
so those are shown for you to judge and do not move its score.

Its word weights also draw on 9,000 further pairs of essays, labelled in the same way.

{policy}

Your organisation's standards may differ. Retrain on your own decisions as soon as you have some.

The applications are from DonorsChoose.org's 2018 Kaggle competition. No source states a licence \
for them; the model holds none of their sentences and no teacher's id."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("reference", type=Path)
    reading = read_batch(parser.parse_args().reference)
    labels = read_labels(reading, "approval_probability")
    source = "model-labelled DonorsChoose applications"
    model = train_model(reading.batch, labels, read_training_config(SETTINGS), source)
    card = {
        "name": "Starter",
        "description": DESCRIPTION.format(rows=model.card.row_count, policy=POLICY_DESCRIPTION),
    }
    save_model(replace(model, card=model.card.model_copy(update=card)), STARTER_MODEL_PATH)
    for stack in model.report.stacks:
        print(f"{'With' if stack.has_cart else 'Without'} carts: Spearman {stack.ranking_metric}")


if __name__ == "__main__":
    main()
