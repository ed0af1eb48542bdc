"""Record this release's stored formats as fixtures for later releases. All text is invented.

Run `python -m tests.stored.freeze` once, when a release changes a stored format. It needs the
extras `neural` and `team`, and PostgreSQL. A directory in `fixtures` is never changed afterwards.
"""

import json
import os
import shutil
import subprocess
from contextlib import ExitStack
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from tests.stored import form_review, snapshots
from tests.support.batches import remove_carts, simulate_labelled_batch
from tests.support.encoders import write_tiny_encoder
from tests.support.postgres import (
    SUPERUSER,
    find_server_directory,
    get_password,
    run_temporary_postgres,
    use_memory_keyring,
)
from tests.support.team import TeamFixture
from triage_app.core import agreement
from triage_app.core.config import column_mappings
from triage_app.core.config.preferences import (
    BatchFiles,
    ExportOptions,
    Preferences,
    QueueFiles,
    SortOrder,
)
from triage_app.core.model_registry import ModelRegistry
from triage_app.core.readers import read_batch
from triage_app.core.readers.preview import read_file_preview
from triage_app.core.review import ReviewService
from triage_app.core.storage import ReviewStore, SendBackReason
from triage_app.core.team.client import TeamClient
from triage_app.core.verdicts import Verdict
from triage_model import config as training
from triage_model.features.registry import EXTRACTORS
from triage_model.simulation import simulate_applications
from triage_model.text.embeddings import load_bundled_vectors
from triage_model.training.train import train_model

FIXTURES = Path(__file__).parent / "fixtures"
NETWORKS = ("mlp", "lstm", "capsule")


def write_batch(directory):
    applications, resources = simulate_applications(12, seed=5)
    # The scores of padding and of an unmentioned cart depend on constants outside the model file.
    applications.loc[10, "project_essay_2"] = f"{applications['project_essay_2'][10]} " * 5
    resources.loc[resources["id"] == applications["id"][9], "description"] = "Espresso machine"
    applications.to_csv(directory / "applications.csv", index=False)
    carts = resources[resources["id"] != applications["id"].iloc[-1]]
    carts.to_csv(directory / "resources.csv", index=False)
    (directory / "own-headers.csv").write_text("Ref,Heading,Story\n1,Clay,We make pots.\n")
    mapping = {"Ref": "id", "Heading": "project_title", "Story": "project_essay_2"}
    column_mappings.save_mapping(
        read_file_preview(directory / "own-headers.csv").header_digest, mapping
    )
    return read_batch(directory / "applications.csv")


def save_models(temporary_directory):
    """Store models that together have every family, every learner and a parent."""
    vectors = load_bundled_vectors()
    table = zip(vectors.stems[:1500], vectors.table[:1500, :8], strict=True)
    lines = [f"{stem} {' '.join(map(str, row))}" for stem, row in table]
    (vectors_path := temporary_directory / "few.vec").write_text(
        "\n".join(["1500 8", *lines]), "utf-8"
    )

    (weights_path := temporary_directory / "weights.json").write_text('{"book": [0.1, 0.3]}')

    def train_small_model(seed, parent=None, **overrides):
        config = training.TrainingConfig(
            meta_learners=("power",),
            fold_count=3,
            word_vectors=vectors_path,
            word_weights=weights_path,
            **overrides,
        )
        batch, labels = simulate_labelled_batch(700, seed)
        batch = remove_carts(batch, np.arange(len(batch)) % 20 == 0)
        return train_model(batch, labels, config, "a simulation", parent=parent)

    trees = {name: {"rounds": 20} for name in ("lightgbm", "xgboost", "forest")}
    families = tuple(name for name in EXTRACTORS if name != "subwords")
    first = train_small_model(1, families=families, learners=(*trees, "linear"), parameters=trees)
    networks = {name: {"epochs": 6} for name in NETWORKS}
    second = train_small_model(
        2, first, families=("cart", "shape"), learners=NETWORKS, parameters=networks
    )
    tiny = train_small_model(3, families=("cart", "shape"), learners=("linear",))
    # As the only learner, the encoder cannot be dropped.
    encoder = train_small_model(
        4,
        families=("shape",),
        learners=("encoder",),
        encoder=write_tiny_encoder(temporary_directory / "encoder", vectors.stems[:1500]),
        parameters={"encoder": {"learning_rate": 0.005}},
    )
    for name, model in (("Encoder", encoder), ("Networks on trees", second), ("Tiny", tiny)):
        ModelRegistry().add_model(model, name, activate=True)
    return ModelRegistry().load_active()


def record_local_review(loaded_batch, model):
    with ReviewStore() as store:
        store.set_send_back_reasons(
            [SendBackReason("Vague", "Please name the items."), SendBackReason("Café", "Why?")]
        )
        store.set_checklist(["The cart matches the essay"])
        review = ReviewService(
            store,
            loaded_batch,
            "Zoë",
            model.card.name,
            model.predict_probability(loaded_batch.batch),
        )
        review.record_decision(0, Verdict.APPROVED, is_blind=True)
        review.record_decision(1, Verdict.SENT_BACK, ["Vague", "Café"], "=1+1, “quoted” 🙂")
        review.record_decision(2, Verdict.UNSURE)
        review.record_bulk_decision([3, 4], Verdict.APPROVED)
        review.record_decision(5, Verdict.APPROVED)
        review.replace_decision(review.get_decision(5), Verdict.SENT_BACK, ["Vague"])
        review.record_decision(6, Verdict.APPROVED)
        review.clear_decision(review.get_decision(6))
        review.save_note(7, "Ask about the kiln")
        review.record_decision(8, Verdict.SENT_BACK, ["Vague"], "to be erased")
        review.erase_applications({review.get_decision(8).application_key})
        review.record_decision(9, Verdict.APPROVED)
        review.undo_operation()
        review.save_position(10)
        return {
            "decisions": snapshots.read_decisions(review),
            "history": snapshots.read_history(store),
            "policy": snapshots.read_policy(store),
        }


def record_team_review(loaded_batch, directory):
    """Create one resolved and one open disagreement, and one unsent decision by ann."""
    with run_temporary_postgres() as server, ExitStack() as stack:
        server.add_login("ada", "CREATEROLE")
        team_fixture = TeamFixture(
            server, server.create_database(owner="ada"), stack, use_memory_keyring()
        )
        admin = TeamClient.join_team(
            team_fixture.get_url("ada"), get_password("ada"), initialize=True
        )
        stack.enter_context(admin)
        for login in ("ann", "bo"):
            admin.server.add_member(login, password=get_password(login))
        team_fixture.publish_batch(loaded_batch, double_review_fraction=1)
        bo, ann = team_fixture.open_driver("bo"), team_fixture.open_driver("ann")
        for driver, verdict in ((bo, Verdict.APPROVED), (ann, Verdict.SENT_BACK)):
            for row in (0, 1):
                driver.review.record_decision(row, verdict, note=f"by {driver.team.login}")
            driver.sync_decisions()
        admin.sync_with_server()
        first, _ = agreement.build_agreement_report(admin.store).disagreements
        agreement.resolve_disagreement(
            admin.store, first, "ada", Verdict.SENT_BACK, note="Too vague"
        )
        admin.sync_with_server()
        ann.review.record_decision(2, Verdict.APPROVED, note="unsent")
        dump = [find_server_directory() / "pg_dump", "--inserts", "--file", directory / "team.sql"]
        password = {"PGPASSWORD": get_password(SUPERUSER)}
        subprocess.run(
            [*dump, team_fixture.get_url(SUPERUSER)], check=True, env=os.environ | password
        )
        replica_directory = ann.team.membership.directory
        expected = snapshots.read_decisions(team_fixture.open_driver("ada").review)
        expected[2] = snapshots.read_decisions(ann.review)[2]
        ann.team.membership.save_to_disk()
    for replica in replica_directory.parent.iterdir():
        if replica != replica_directory:
            shutil.rmtree(replica)
    return expected


def save_preferences():
    Preferences(
        reviewer="Zoë",
        deadline_days=9,
        costly_line_threshold=80,
        blind_mode=True,
        blind_percent=15,
        highlight_terms=False,
        export_options=ExportOptions(
            file_format="xlsx", include_decisions=False, include_flags=False, include_reasons=False
        ),
        theme="dark",
        zoom_percent=130,
        recent_batches=[
            QueueFiles(
                path=Path("march.csv"),
                resources_path=Path("carts.csv"),
                digest="0123abcd",
                added_files=(BatchFiles(path=Path("april.csv"), mapping={"Ref": "id"}),),
                opened_at=1_800_000_000,
                application_count=12,
                decided_count=7,
            )
        ],
        sort_order=SortOrder(key="total_cost", descending=True),
        visible_columns=["grade"],
        window_geometry="AAAA",
        pane_widths=[300, 600, 400],
    ).save_to_disk()


def main():
    directory = FIXTURES / version("triage")
    directory.mkdir(parents=True)
    os.environ["TRIAGE_HOME"] = str(home := directory / "home")
    loaded_batch = write_batch(directory)
    with TemporaryDirectory() as temporary_directory:
        model = save_models(Path(temporary_directory))
        os.environ["TRIAGE_HOME"] = str(form_home := directory / "form-home")
        form = form_review.record_form_review(
            directory, Path(temporary_directory), Path(temporary_directory, "few.vec")
        )
    os.environ["TRIAGE_HOME"] = str(home)
    save_preferences()
    expected = record_local_review(loaded_batch, model) | {
        "team": record_team_review(loaded_batch, directory),
        "scores": snapshots.compute_registry_scores(loaded_batch.batch),
        "preferences": snapshots.read_preferences(),
        "mapped": snapshots.read_mapped_titles(directory),
        "form": form,
    }
    for data_directory in (home, form_home):
        (data_directory / "models" / ".lock").unlink(missing_ok=True)
        shutil.rmtree(data_directory / "cache", ignore_errors=True)
    text = json.dumps(expected, indent=1, ensure_ascii=False)
    (directory / "expected.json").write_text(text + "\n", "utf-8")


if __name__ == "__main__":
    main()
