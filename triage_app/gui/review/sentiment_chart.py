"""Chart rows for the TextBlob polarity and subjectivity of each text field."""

from functools import partial

from PySide6.QtCore import QRectF

from triage_app.core.form_fields import get_field_titles
from triage_app.core.scoring.application import Application
from triage_app.gui import formatting
from triage_app.gui.review.chart_list import UNUSED_FEATURE_MARKER, ChartRow, PaintContext
from triage_app.gui.widgets.painting import (
    ALIGN_RIGHT,
    draw_bar,
    fill_rounded_rect,
    split_rect,
)
from triage_model.explanation.types import Explanation, SentimentScore

# A longer heading has a row of its own.
MAX_INLINE_TITLE_LENGTH = 9


def build_sentiment_rows(application: Application, explanation: Explanation) -> list[ChartRow]:
    """Return a heading row and one row per non-empty text field."""
    rows = [ChartRow(_paint_heading, height_in_lines=1.2)]
    for field, title in get_field_titles(application.schema).items():
        if application.texts[field] and (sentiment := explanation.sentiment.get(field)):
            description = (
                f"{title}: polarity {sentiment.polarity:.2f}, from -1 (negative) to 1 (positive); "
                f"subjectivity {sentiment.subjectivity:.2f}, from 0 (fact) to 1 (opinion)."
            )
            if not sentiment.is_used:
                description += " The model does not use this."
            label = title if sentiment.is_used else f"{title} {UNUSED_FEATURE_MARKER}"
            if len(title) > MAX_INLINE_TITLE_LENGTH:
                rows.append(ChartRow(partial(_paint_title_row, label), height_in_lines=1))
                label = ""
            rows.append(
                ChartRow(
                    partial(_paint_sentiment_row, label, sentiment),
                    description,
                    height_in_lines=1,
                )
            )
    return rows


def _split_cells(context: PaintContext) -> list[QRectF]:
    width = (context.area.width() - context.measure_digits(10)) / 2 - 16
    return split_rect(context.area, width, width, gap=16)


def _paint_heading(context: PaintContext) -> None:
    label_rect, polarity_rect, subjectivity_rect = _split_cells(context)
    context.draw_text(label_rect, "Tone", context.colours.text, context.bold_font)
    context.draw_text(polarity_rect, "How positive", context.colours.muted, context.small_font)
    context.draw_text(
        subjectivity_rect,
        "Fact to opinion",
        context.colours.muted,
        context.small_font,
    )


def _paint_title_row(title: str, context: PaintContext) -> None:
    context.draw_text(context.area, title, context.colours.text, context.small_font)


def _paint_sentiment_row(title: str, sentiment: SentimentScore, context: PaintContext) -> None:
    label_rect, polarity_rect, subjectivity_rect = _split_cells(context)
    context.draw_text(label_rect, title, context.colours.text, context.small_font)
    _paint_gauge(
        context,
        polarity_rect,
        0.5,
        (sentiment.polarity + 1) / 2,
        formatting.format_signed(sentiment.polarity, 2),
    )
    _paint_gauge(
        context, subjectivity_rect, 0, sentiment.subjectivity, f"{sentiment.subjectivity:.2f}"
    )


def _paint_gauge(
    context: PaintContext,
    cell_rect: QRectF,
    origin_fraction: float,
    value_fraction: float,
    text: str,
) -> None:
    track_rect, value_rect = split_rect(cell_rect, context.measure_digits(4.8), gap=2)
    colours = context.colours
    draw_bar(context.painter, track_rect, 0, 1, colours.line)
    draw_bar(context.painter, track_rect, origin_fraction, value_fraction, colours.muted)
    if origin_fraction:
        fill_rounded_rect(
            context.painter,
            QRectF(track_rect.center().x(), track_rect.center().y() - 5, 1, 10),
            colours.edge,
            0,
        )
    context.draw_text(value_rect, text, colours.muted, context.small_font, ALIGN_RIGHT)
