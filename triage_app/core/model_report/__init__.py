"""The model report, for the GUI and as an HTML file. Too slow for the GUI thread."""

from triage_app.core.model_report.content import ModelReport, ReportSection, build_model_report
from triage_app.core.model_report.html import write_html
from triage_app.core.model_report.observed_accuracy import (
    ObservedAccuracy,
    compute_observed_accuracy,
)
from triage_app.core.model_report.rendering import ChartPalette, ReportChart, render_chart

__all__ = [
    "ChartPalette",
    "ModelReport",
    "ObservedAccuracy",
    "ReportChart",
    "ReportSection",
    "build_model_report",
    "compute_observed_accuracy",
    "render_chart",
    "write_html",
]
