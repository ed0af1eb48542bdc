"""The model report as one self-contained HTML file, without scripts."""

from base64 import b64encode
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

from triage_app.core.error_log import log_error
from triage_app.core.model_report.content import ModelReport
from triage_app.core.model_report.rendering import CHART_WIDTH_PX, ReportChart, render_chart
from triage_model.io_utils import open_atomic
from triage_model.progress import NULL_PROGRESS, Progress


class PrintPalette(NamedTuple):
    """The `ChartPalette` of the HTML report, which is always light."""

    surface: str = "#ffffff"
    line: str = "#dcdfe6"
    text: str = "#1b2230"
    muted: str = "#555e70"
    accent: str = "#1c5cbb"
    negative: str = "#a54400"


def write_html(report: ModelReport, path: Path, progress: Progress = NULL_PROGRESS) -> None:
    """Atomically write `report` to `path`."""
    from jinja2 import Environment, StrictUndefined

    charts = [chart for section in report.sections for chart in section.charts]

    def render_image(chart: ReportChart) -> str | None:
        progress.report_stage("Drawing the charts", charts.index(chart) / len(charts))
        try:
            svg = render_chart(chart, PrintPalette(), "svg")
        except Exception as error:  # the chart's table and the other charts are still written
            log_error(error)
            return None
        return f"data:image/svg+xml;base64,{b64encode(svg).decode()}"

    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    template = environment.from_string((files(__package__) / "page.html").read_text("utf-8"))
    page = template.render(
        report=report, render_image=render_image, palette=PrintPalette(), width=CHART_WIDTH_PX
    )
    with open_atomic(path) as file:
        file.write(page.encode(errors="replace"))
