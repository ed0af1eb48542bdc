"""The keys of the app's stored formats and `--json` output, which no rename may change.

Change `app_keys.txt` only with a format change, together with a migration.
"""

import json
from io import BytesIO
from pathlib import Path
from uuid import uuid4
from zipfile import ZipFile

import numpy as np
import pyarrow as pa
import pytest

from triage_app.cli import fast_track
from triage_app.cli.formatters.agreement import format_report_json
from triage_app.cli.formatters.explanations import format_explanation_json
from triage_app.cli.ranking import FLAGS_BY_NAME
from triage_app.core.agreement import AgreementReport, Disagreement
from triage_app.core.agreement.statistics import AgreementStatistics, ApprovalRate
from triage_app.core.checks.findings import Finding
from triage_app.core.checks.flags import FLAG_LABELS, CheckFlag
from triage_app.core.config import column_mappings
from triage_app.core.config.preferences import Preferences, QueueFiles
from triage_app.core.config.unsent_note import UnsentNote, save_unsent_note
from triage_app.core.fast_track import records
from triage_app.core.fast_track.bound import CertifiedLane
from triage_app.core.fast_track.planning import NO_GAIN
from triage_app.core.fast_track.report import FastTrackReport, FastTrackStatus
from triage_app.core.fast_track_marker import REASON_PREFIX
from triage_app.core.readers import read_batch
from triage_app.core.review import ReviewService
from triage_app.core.review.decision_history import DecisionKind, ReviewerDecision
from triage_app.core.storage import ReviewStore
from triage_app.core.storage.tables import metadata
from triage_app.core.team.membership import Membership
from triage_app.core.verdicts import Verdict
from triage_model.explanation.explain import explain_application
from triage_model.progress import NULL_PROGRESS

KEY_LIST = Path(__file__).with_name("app_keys.txt")
CSV_WITH_INVALID_DATE = (
    "id,project_title,project_essay_1,project_submitted_datetime\np1,Clay,We sculpt.,never\n"
)


@pytest.fixture
def loaded_batch(tmp_path):
    (path := tmp_path / "batch.csv").write_text(CSV_WITH_INVALID_DATE)
    return read_batch(path)


def iter_key_paths(value, path):
    if isinstance(value, dict):
        for key, child in value.items():
            yield f"{path}/{key}"
            yield from iter_key_paths(child, f"{path}/{key}")
    elif isinstance(value, list):
        for child in value:
            yield from iter_key_paths(child, path)


def assert_keys_match(format_name, document):
    lines = KEY_LIST.read_text("utf-8").splitlines()
    expected = [line for line in lines if line.startswith(f"{format_name}/")]
    actual = sorted(set(iter_key_paths(document, format_name)))
    assert actual and actual == expected


def test_data_directory_keys(triage_home):
    Preferences(recent_batches=[QueueFiles(path=Path("batch.csv"))]).save_to_disk()
    Membership(address={"user": "ann"}, team_id=uuid4()).save_to_disk()
    save_unsent_note(UnsentNote(application=("p1", "Clay"), reasons=(), text=""))
    column_mappings.save_mapping("mapping", {})
    documents = {path.name: json.loads(path.read_bytes()) for path in triage_home.rglob("*.json")}
    assert_keys_match("data directory", documents)


def test_review_store_tables_and_columns():
    tables = {name: dict.fromkeys(table.c.keys()) for name, table in metadata.tables.items()}
    assert_keys_match("review store", tables)


def test_export_columns_and_record_keys(loaded_batch):
    with ReviewStore() as store:
        review = ReviewService(store, loaded_batch, "Ann")
        review.record_decision(0, Verdict.SENT_BACK, ["Other"], "Which clay?")
        (row,) = review.build_export_table().to_pylist()
    assert_keys_match("export", row | {"triage_record": json.loads(row["triage_record"])})


def test_flag_option_values():
    assert_keys_match(
        "--flag",
        {f"{name}={FLAG_LABELS.get(flag, '')}": None for name, flag in FLAGS_BY_NAME.items()},
    )


def test_agreement_json_keys():
    decision, rate = (
        ReviewerDecision(DecisionKind.INDEPENDENT, "Ann", 0),
        ApprovalRate.from_counts("Ann", 40, 30, 28),
    )
    disagreement = Disagreement("key", "version", "p1", "Clay", (decision,), decision)
    report = AgreementReport(
        AgreementStatistics.from_counts(30, 10, 10), 0, [rate], rate, [disagreement]
    )
    assert_keys_match("agreement --json", json.loads(format_report_json(report)))


def test_fast_track_json_keys():
    report = FastTrackReport(FastTrackStatus.IMPOSSIBLE, 0.05, 0, NO_GAIN)
    assert_keys_match("fast-track --json", json.loads(fast_track.format_report_json(report, [])))


def test_fast_track_audit_keys():
    audit = records.Audit(
        id="id",
        model_name="",
        bet=0.1,
        max_error=0.05,
        rounds=[records.DrawnRound(length=1, sampling_rate=0.5, sampled_indices=[0])],
        approval=records.Approval(
            reviewer="Ann", approved_at=0, max_error=0.05, lane=CertifiedLane(1, 0, 0, 1, 0)
        ),
    )
    with ReviewStore() as store, store.open_write_transaction() as transaction:
        values = transaction.policies
        records.save_audit(values, audit)
        records.save_population(values, audit.id, records.Population(*np.zeros((5, 1))))
        records.save_drawn_hashes(values, audit.id, records.DrawnHashes(*np.zeros((2, 1))))
        names = ("fast-track audits", "fast-track drawn id", "fast-track population id")
        document = {name: transaction.policies.get_value(name) for name in names}
    assert_keys_match("audit", document | {f"reason={REASON_PREFIX}id": None})


def test_explain_json_keys(starter_model, loaded_batch):
    document = json.loads(
        format_explanation_json(
            explain_application(starter_model, loaded_batch.batch, 0),
            [Finding(CheckFlag.CASH, "")],
            loaded_batch.batch.schema,
            False,
        )
    )
    document["key_counts"] = dict.fromkeys(document["key_counts"])  # terms depend on the model
    assert_keys_match("explain --json", document)


def test_published_batch_entries_and_keys(loaded_batch):
    pytest.importorskip("psycopg")
    from triage_app.core.team.batch_serialization import serialize_batch
    from triage_app.core.team.keys import compute_published_keys

    with ReviewStore() as store:
        _, keys = compute_published_keys(store, loaded_batch, NULL_PROGRESS)
    with ZipFile(BytesIO(serialize_batch(loaded_batch, keys))) as archive:
        entries = {name: archive.read(name) for name in archive.namelist()}
    document = {"about.json": json.loads(entries.pop("about.json"))}
    for name, content in entries.items():
        document[name] = dict.fromkeys(pa.ipc.open_stream(content).schema.names)
    assert_keys_match("published batch", document)


def test_team_config_keys():
    pytest.importorskip("psycopg")
    from triage_app.core.team.server import Erasure, Publication, TeamConfig, TeamModel

    publication = Publication(
        id="",
        name="",
        application_count=1,
        double_review_fraction=0,
        batch_blob_id="",
        probabilities_blob_id="",
        model_blob_id="",
    )
    erasure = Erasure(id="", applications=[], teacher_digest=None, label_digests=[])
    team_config = TeamConfig(
        publications=[publication], model=TeamModel(name="", blob_id=""), erasures=[erasure]
    )
    assert_keys_match("roster", team_config.model_dump())
