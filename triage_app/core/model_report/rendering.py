"""Thread-safe rendering of a chart to an image."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from io import BytesIO
from threading import Lock
from typing import TYPE_CHECKING, Any, Literal, Protocol

from triage_app.core.formatting import to_single_line

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CHART_WIDTH_PX = 720
_PIXELS_PER_INCH = 96
_MAX_LABEL_CHARS = 38
# Matplotlib's rcParams and font cache are process-wide.
_MATPLOTLIB_LOCK = Lock()


class ChartPalette(Protocol):
    """The colours of a chart. The GUI's light and dark themes implement this protocol."""

    @property
    def surface(self) -> str: ...
    @property
    def line(self) -> str: ...
    @property
    def text(self) -> str: ...
    @property
    def muted(self) -> str: ...
    @property
    def accent(self) -> str: ...
    @property
    def negative(self) -> str: ...


@dataclass(frozen=True)
class IntervalCell:
    """A table cell with a formatted value and the bounds of its confidence interval."""

    value: str
    low: str
    high: str

    def __str__(self) -> str:
        return f"{self.value} ({self.low} to {self.high})"


@dataclass(frozen=True)
class ReportChart:
    """A chart with plain-text labels. `table` has a heading row, then the plotted values.

    A cell is a string or an `IntervalCell`.
    """

    title: str
    caption: str
    alt_text: str
    table: Sequence[Sequence[object]]
    height: int
    draw: Callable[["Figure", ChartPalette], None]


def render_chart(
    chart: ReportChart,
    palette: ChartPalette,
    image_format: Literal["png", "svg"] = "png",
    width: int = CHART_WIDTH_PX,
    scale: float = 1,
) -> bytes:
    """Return an image of `width` by `chart.height` pixels, multiplied by `scale`."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    image = BytesIO()
    with _MATPLOTLIB_LOCK, rc_context(_build_rc_params(palette)), warnings.catch_warnings():
        # Missing glyphs are drawn as boxes; the chart's table still has the full name.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        size = width / _PIXELS_PER_INCH, chart.height / _PIXELS_PER_INCH
        figure = Figure(size, layout="constrained")
        chart.draw(figure, palette)
        blank_metadata = (
            dict.fromkeys(["Creator", "Date", "Format", "Type"]) if image_format == "svg" else None
        )
        figure.savefig(
            image, format=image_format, dpi=_PIXELS_PER_INCH * scale, metadata=blank_metadata
        )
    return image.getvalue()


def elide_label(text: str, max_length: int = _MAX_LABEL_CHARS) -> str:
    """Return `text` on one line, truncated to `max_length` characters."""
    line = to_single_line(text)
    return line if len(line) <= max_length else f"{line[: max_length - 1]}…"


def _build_rc_params(palette: ChartPalette) -> dict[Any, Any]:
    return {
        "text.parse_math": False,
        "text.usetex": False,
        "svg.hashsalt": "triage",
        "font.size": 9.5,
        "axes.titlesize": 9.5,
        "axes.grid": True,
        "axes.axisbelow": True,
        "legend.frameon": False,
        "lines.linewidth": 2,
        "lines.markersize": 5,
        **dict.fromkeys(["axes.spines.top", "axes.spines.right"], False),
        **dict.fromkeys(["xtick.major.size", "ytick.major.size"], 0),
        **dict.fromkeys(["xtick.major.pad", "ytick.major.pad"], 6),
        "figure.constrained_layout.wspace": 0.06,
        **dict.fromkeys(["figure.facecolor", "axes.facecolor"], palette.surface),
        **dict.fromkeys(["axes.edgecolor", "grid.color"], palette.line),
        **dict.fromkeys(["text.color", "ytick.color", "xtick.color"], palette.text),
        "axes.labelcolor": palette.muted,
    }
