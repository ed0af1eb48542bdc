"""Builds an application's text document: title, metadata, notices, answers and other columns."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from PySide6.QtGui import (
    QColor,
    QFont,
    QTextBlockFormat,
    QTextCursor,
    QTextFrameFormat,
    QTextOption,
)

from triage_app.core.checks.findings import LineMention
from triage_app.core.form_fields import (
    get_field_titles,
    get_title_key,
    has_default_label,
    list_other_columns,
)
from triage_app.core.scoring.application import Application
from triage_app.gui import formatting
from triage_app.gui.review.document_builder import DocumentBuilder
from triage_app.gui.review.notices import LINK_LABELS, Notice
from triage_app.gui.widgets.text_formats import make_char_format
from triage_app.gui.widgets.theme import scale_font
from triage_model.data.schema import CART_KEY, ColumnKind, FormColumn
from triage_model.explanation.types import Span

# URL schemes of a notice's anchor: open its dialog, or highlight its spans.
LINK_SCHEME, SPANS_SCHEME = "link", "spans"
DEFAULT_HEADINGS = {"summary": "", "students": "About the students", "project": "About the project"}
# Longer titles use the normal font size, to keep the notices near the top.
MAX_HEADLINE_LENGTH = 200
# Further or longer values of other columns follow the answers.
MAX_LEADING_COLUMNS = 5
MAX_INLINE_VALUE_LENGTH = 80


@dataclass(frozen=True)
class Annotations:
    """Check results and word contributions that are displayed with an application's text.

    `tints` maps a span to True if its contribution is positive, and to False if negative.
    """

    notices: tuple[Notice, ...] = ()
    mentions: tuple[LineMention, ...] = ()
    tints: Mapping[Span, bool] = dataclasses.field(default_factory=dict)


def build_application_document(
    builder: DocumentBuilder, application: Application, annotations: Annotations
) -> None:
    """Write `application` and its `annotations` into the empty document of `builder`."""
    builder.cursor.beginEditBlock()
    builder.set_margins(vertical_margin=12)
    font_scale = 1.45 if len(application.title) <= MAX_HEADLINE_LENGTH else 1
    title_format = make_char_format(
        scale_font(builder.ui_font, font_scale, bold=True), builder.colours.text
    )
    title_key = get_title_key(application.schema)
    builder.insert_part(title_key or "title", format_headline(application), title_format)
    for index, line in enumerate(filter(None, format_metadata_lines(application))):
        builder.start_block(top_margin=1 if index else 5)
        builder.insert_part(
            f"metadata{index}", line, make_char_format(builder.ui_font, builder.colours.muted)
        )
    columns = [
        column for column in list_other_columns(application.schema) if application.texts[column.key]
    ]
    leading_columns = [
        column
        for column in columns
        if column.kind is not ColumnKind.CARRIED and _is_inline(application, column)
    ][:MAX_LEADING_COLUMNS]
    for column in leading_columns:
        _append_column(builder, application, column, top_margin=1)
    if annotations.notices:
        _append_notices(builder, annotations.notices)
    for field, heading in get_field_titles(application.schema).items():
        if field not in (title_key, CART_KEY):
            _append_answer(builder, application, field, heading)
    if other_columns := [column for column in columns if column not in leading_columns]:
        builder.append_heading("Other columns")
    for column in other_columns:
        _append_column(builder, application, column, top_margin=3)
    builder.cursor.endEditBlock()


def _append_answer(
    builder: DocumentBuilder, application: Application, field: str, heading: str
) -> None:
    is_default = has_default_label(application.schema, field)
    heading = DEFAULT_HEADINGS[field] if is_default else formatting.truncate_text(heading)
    font = QFont(builder.body_font)
    font.setItalic(not heading)
    if heading and (application.texts[field] or not is_default):
        builder.append_heading(heading)
    if not (application.texts[field] or is_default):
        builder.append_caption("Not answered", top_margin=3)
    builder.append_paragraphs(application, field, font, top_margin=3 if heading else 10)


def _is_inline(application: Application, column: FormColumn) -> bool:
    return len(application.texts[column.key]) <= MAX_INLINE_VALUE_LENGTH


def _append_column(
    builder: DocumentBuilder, application: Application, column: FormColumn, top_margin: int
) -> None:
    label = formatting.truncate_text(column.label).rstrip(": ")
    builder.append_caption(f"{label} " if label.endswith("?") else f"{label}: ", top_margin)
    if _is_inline(application, column):
        text_format = make_char_format(builder.ui_font, builder.colours.text)
        builder.insert_text(application.texts[column.key], text_format, column.key)
    else:
        builder.append_paragraphs(application, column.key, builder.body_font, top_margin=3)


def _append_notices(builder: DocumentBuilder, notices: Sequence[Notice]) -> None:
    frame_format = QTextFrameFormat()
    frame_format.setBackground(QColor(builder.colours.alert))
    frame_format.setPadding(6 * builder.scale)
    frame_format.setTopMargin(8 * builder.scale)
    builder.cursor.insertFrame(frame_format)
    indent = 14 * builder.scale
    block_format = QTextBlockFormat()
    block_format.setLeftMargin(indent + 2)
    block_format.setTextIndent(-indent)
    block_format.setTabPositions([QTextOption.Tab(indent, QTextOption.TabType.LeftTab)])
    builder.cursor.setBlockFormat(block_format)
    block_format.setTopMargin(3 * builder.scale)
    plain_format = make_char_format(builder.ui_font, builder.colours.text)
    for index, notice in enumerate(notices):
        if index:
            builder.cursor.insertBlock(block_format)
        builder.cursor.insertText(
            "!\t",
            make_char_format(scale_font(builder.ui_font, bold=True), builder.colours.negative),
        )
        builder.insert_text(formatting.truncate_text(notice.text), plain_format)
        if notice.link or notice.spans:
            link_format = builder.make_link_format(
                builder.ui_font, f"{LINK_SCHEME if notice.link else SPANS_SCHEME}:{index}"
            )
            builder.insert_text("  ", plain_format)
            builder.insert_text(
                _make_non_breaking(LINK_LABELS.get(notice.link, "Show")), link_format
            )
    # Qt adds an empty block after a frame; collapse it to 1 pixel.
    builder.cursor.movePosition(QTextCursor.MoveOperation.End)
    spacer_format = QTextBlockFormat()
    spacer_format.setLineHeight(1, QTextBlockFormat.LineHeightTypes.FixedHeight.value)
    builder.cursor.setBlockFormat(spacer_format)


def format_headline(application: Application) -> str:
    """Return the title or, if the form has no title question, the id."""
    if get_title_key(application.schema):
        return application.title or "Untitled"
    return f"Application {application.id}"


def format_metadata_lines(application: Application) -> list[str]:
    """Return the two lines of metadata shown under the title."""
    labelled_keys = {column.key for column in list_other_columns(application.schema)}
    project_count = application.previous_project_count
    experience_text = ""
    if project_count is not None and "previous_projects" not in labelled_keys:
        experience_text = (
            formatting.format_count(project_count, "earlier project")
            if project_count
            else "First project"
        )
    submitted_text = (
        _make_non_breaking(formatting.format_date(application.submitted_at))
        if application.submitted_at
        else ""
    )
    if application.days_waiting is not None:
        submitted_text += (
            f", {formatting.format_waiting_time(application.days_waiting, application.is_overdue)}"
        )
    values = {
        "grade": application.grade,
        "subjects": application.subjects,
        "state": application.state,
    }
    lines = (
        (*(values[key] for key in values if key not in labelled_keys), application.id),
        (experience_text, submitted_text),
    )
    return [formatting.DOT_SEPARATOR.join(filter(None, line)) for line in lines]


def _make_non_breaking(text: str) -> str:
    return text.replace(" ", "\N{NO-BREAK SPACE}")
