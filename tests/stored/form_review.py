"""A review of another programme's form: its mapping, model, rules, letters, audit and export.

The data directory is separate from that of the classroom review, and exists from release 0.2.0.
"""

import io
import json
from contextlib import redirect_stdout

from tests.support.cli import run_cli
from tests.support.grant_form import QUESTIONS, make_grant_form
from triage_app.core.checks.flags import FLAG_NAMES
from triage_app.core.checks.rules import CustomRule, RuleSet
from triage_app.core.letters import LetterWording
from triage_app.core.model_registry import ModelRegistry
from triage_app.core.readers import read_batch
from triage_app.core.review import ReviewService
from triage_app.core.storage import ReviewStore
from triage_app.core.verdicts import Verdict

DECISION_COLUMNS = ["decision", "decision_reasons", "decision_letter", "reviewer", "note"]
MAX_ERROR = 0.4


def run_command(*arguments):
    with redirect_stdout(io.StringIO()) as output:
        assert run_cli(*arguments) == 0
    return output.getvalue()


def record_form_review(directory, temporary_directory, vectors_path):
    """Write `form.csv` and its export to `directory`, and review it in `TRIAGE_HOME`."""
    path, past_path = directory / "form.csv", temporary_directory / "past.csv"
    make_grant_form(300, seed=1).to_csv(past_path, index=False)
    table = make_grant_form(250, seed=2).drop(columns="Status")
    # The score of a padded application depends on constants that a model file does not store.
    table.loc[2, QUESTIONS[0]] = table.loc[2, QUESTIONS[0]] * 6
    table.loc[3, QUESTIONS] = table.loc[3, QUESTIONS[-1]]
    table.to_csv(path, index=False)
    run_command("columns", path, "--guess", "--remember")

    settings_path = temporary_directory / "form.toml"
    settings_path.write_text(f"folds = 3\nword_vectors = {json.dumps(str(vectors_path))}\n")
    model_path = temporary_directory / "form.triage"
    labels = ("--label", "Status", "--positive", "Funded")
    run_command(
        "train", past_path, "--guess", *labels, "--settings", settings_path, "-o", model_path
    )
    run_command("models", "import", model_path, "--name", "Grants")
    run_command("models", "activate", "Grants")

    with ReviewStore() as store:
        rule = CustomRule(name="Ferries", phrases=("clear the ferry",), reason="Out of scope")
        store.set_rules(RuleSet(disabled=tuple(FLAG_NAMES.values()), custom=(rule,)))
        store.set_letter_wording(LetterWording("Dear applicant,", "Yours, {the} fund"))
        review = ReviewService(store, read_batch(path), "Zoë")
        review.record_decision(0, Verdict.SENT_BACK, ["Out of scope"], "private", "Edited ✎")
        review.record_bulk_decision([1], Verdict.SENT_BACK, ["Out of scope"])
    audit_ids = read_audit(path)["audit_ids"]
    run_command("decide", path, *audit_ids[:5], "--verdict", "approved", "--reviewer", "Bo")
    run_command("export", path, "-o", directory / "form-export.csv")
    return read_form_review(path)


def list_questions(batch):
    return [[question.label, question.role] for question in batch.schema.questions]


def read_audit(path):
    report = json.loads(run_command("fast-track", path, "--max-error", MAX_ERROR, "--json"))
    return {"audit": report["audit"], "audit_ids": report["audit_ids"]}


def read_form_decisions(path):
    with ReviewStore() as store:
        table = ReviewService(store, read_batch(path), "Zoë").build_export_table()
    rows = enumerate(table.select(DECISION_COLUMNS).to_pylist())
    return {str(index): row for index, row in rows if row["decision"]}


def read_form_review(path):
    """Return what a user sees of the review of `path` in `TRIAGE_HOME`."""
    batch = read_batch(path).batch
    with ReviewStore() as store:
        rules, wording = store.get_rules().model_dump(mode="json"), store.get_letter_wording()
    return {
        "questions": list_questions(batch),
        "decisions": read_form_decisions(path),
        "rules": rules,
        "wording": list(wording),
        "audit": read_audit(path),
        "scores": ModelRegistry().load_active().predict_probability(batch)[:12].tolist(),
    }
