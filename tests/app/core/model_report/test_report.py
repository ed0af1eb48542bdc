import io
import re
import subprocess
import sys
from base64 import b64decode
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.image import imread
from sklearn.metrics import roc_auc_score
from typer.testing import CliRunner

from tests.support.batches import make_batch
from tests.support.loaded_batches import make_loaded_batch
from triage_app.cli import app
from triage_app.core.model_report import (
    build_model_report,
    compute_observed_accuracy,
    render_chart,
    write_html,
)
from triage_app.core.model_report.html import PrintPalette
from triage_app.core.review import ReviewService
from triage_app.core.storage import ReviewStore
from triage_app.core.verdicts import Verdict
from triage_model.errors import TriageError
from triage_model.evaluation.evaluate import evaluate_model, predict_out_of_sample

HOSTILE = '<script src="x">$\\frac{$ \x01 学校'


def join_report_text(report):
    charts = [chart for section in report.sections for chart in section.charts]
    paragraphs = [text for section in report.sections for text in section.paragraphs]
    chart_texts = [
        text for chart in charts for text in (chart.title, chart.caption, chart.alt_text)
    ]
    return " ".join([*report.warnings, *report.summary, *paragraphs, *chart_texts])


def test_soft_or_simulated_labels_not_called_accuracy(starter_model, trained_model):
    for model, warning in (
        (starter_model, "probabilities, not decisions"),
        (trained_model, "simulated"),
    ):
        report = build_model_report(model)
        report_text = join_report_text(report)
        assert warning in report.warnings[0]
        assert report_text.count("accura") == report_text.count("not accuracy")
        assert "may be biased" in report_text
    assert "AUC" not in join_report_text(build_model_report(starter_model))


def test_training_rows_use_out_of_fold_scores(trained_model, labelled_history):
    report = build_model_report(trained_model, (*labelled_history, "history.csv"))
    expected = trained_model.report.assessment.ranking_metric.value
    assert report.assessment.ranking_metric.value == pytest.approx(expected, abs=1e-3)
    assert "It learned from 1,500 of them" in report.summary[1]
    assert (
        report.assessment.ranking_metric
        == evaluate_model(trained_model, *labelled_history, "history.csv").ranking_metric
    )


def test_single_class_raises_and_small_sample_warns(starter_model):
    batch = make_batch(project=["Books for reading", "Things", "Paint and brushes"])
    with pytest.raises(TriageError, match="both outcomes"):
        build_model_report(starter_model, (batch, np.array([1, 1, np.nan]), "a.csv"))
    report = build_model_report(starter_model, (batch, np.array([1.0, 0, 1]), "a.csv"))
    assert any("rough" in warning for warning in report.warnings)


def test_html_is_self_contained_and_escaped(starter_model, tmp_path):
    batch = make_batch(
        project=[f"{index} books" * (index % 7) for index in range(80)], state=[HOSTILE, "CA"] * 40
    )
    model = replace(starter_model, card=starter_model.card.model_copy(update={"name": HOSTILE}))
    report = build_model_report(model, (batch, (np.arange(80) % 3 > 0).astype(float), HOSTILE))
    write_html(report, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "<script" not in page and "&lt;script" in page and "href" not in page
    images = re.findall(r'<img alt="[^"]+" [^>]* src="data:image/svg\+xml;base64,([^"]+)"', page)
    assert len(images) == page.count("<img") == 7
    for image in images:
        assert not ElementTree.fromstring(b64decode(image)).findall(".//{*}script")


def test_render_chart_concurrent_palettes(starter_model):
    chart = build_model_report(starter_model).build_fast_track_chart(55)
    assert "top 55%" in chart.caption
    with ThreadPoolExecutor(2) as pool:
        palettes = [PrintPalette(), PrintPalette(surface="#000000")]
        images = pool.map(
            lambda palette: render_chart(chart, palette, width=480, scale=2), palettes
        )
        light, dark = (imread(io.BytesIO(image)) for image in images)
    assert light.shape == (2 * chart.height, 960, 4)
    assert (light[0, 0, 0], dark[0, 0, 0]) == (1, 0)


@pytest.mark.slow
def test_observed_accuracy_prefers_blind_decisions(trained_model, labelled_history):
    batch, labels = labelled_history[0].take_rows(np.arange(200)), labelled_history[1][:200]
    table = batch.applications.assign(id=[f"p{row}" for row in range(200)])
    batch = replace(batch, applications=table)
    assert compute_observed_accuracy(trained_model) is None
    with ReviewStore() as store:
        review_service = ReviewService(store, replace(make_loaded_batch(200), batch=batch))

        def record_decisions(rows, blind):
            for row in rows:
                verdict = Verdict.APPROVED if labels[row] else Verdict.SENT_BACK
                review_service.record_decision(row, verdict, is_blind=blind)

        assert compute_observed_accuracy(trained_model) is None
        review_service.record_bulk_decision(range(185, 200), Verdict.APPROVED)
        review_service.record_decision(184, Verdict.UNSURE)
        record_decisions(range(90), blind=False)
        unblinded = compute_observed_accuracy(trained_model)
        record_decisions(range(90, 184), blind=True)
        blind = compute_observed_accuracy(trained_model)
    assert (
        unblinded.decision_count,
        unblinded.is_blind_only,
        blind.decision_count,
        blind.is_blind_only,
    ) == (
        90,
        False,
        94,
        True,
    )
    assert "flatter" in unblinded.summary and "94 blind decisions" in blind.summary
    out_of_fold = predict_out_of_sample(trained_model, batch)[90:184]
    assert blind.auc.value == pytest.approx(roc_auc_score(labels[90:184], out_of_fold))


@pytest.mark.slow
def test_report_command_requires_html_suffix(tmp_path):
    input_path = tmp_path / "applications.csv"
    input_path.write_text("kept")
    assert isinstance(
        CliRunner().invoke(app, ["report", "-o", str(input_path)]).exception, TriageError
    )
    assert input_path.read_text() == "kept"
    assert CliRunner().invoke(app, ["report", "-o", str(tmp_path / "r.html")]).exit_code == 0
    assert "Model report: Starter" in (tmp_path / "r.html").read_text("utf-8")


@pytest.mark.slow
def test_score_reports_drift_without_report_imports(tmp_path):
    rows = "".join(f"p{index},Pizza,Hungry tonight and rent is due\n" for index in range(20))
    (tmp_path / "a.csv").write_text(f"id,project_title,project_essay_2\n{rows}")
    command = [sys.executable, "-X", "importtime", "-m", "triage_app", "score", tmp_path / "a.csv"]
    stderr = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "may rank this batch poorly" in stderr
    assert not re.search(r"fairlearn|jinja2|matplotlib\.figure", stderr)
