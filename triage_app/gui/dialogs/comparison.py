"""Text comparison dialogs: duplicates, a similar case, and changes since a decision."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from PySide6.QtGui import QTextCharFormat, QTextCursor
from PySide6.QtWidgets import QApplication, QLayout, QPlainTextEdit, QTabWidget, QWidget

from triage_app.core.form_fields import get_field_titles
from triage_app.core.scoring.application import Application
from triage_app.gui import formatting
from triage_app.gui.dialogs.base import make_text_editor, show_info_dialog
from triage_app.gui.widgets.factories import (
    Stretch,
    escape_mnemonics,
    make_column,
    make_frame,
    make_label,
    make_row,
)
from triage_app.gui.widgets.text_formats import (
    make_char_format,
    make_highlight_format,
    make_tint_format,
)
from triage_app.gui.widgets.text_loader import FormattedText, TextLoader
from triage_app.gui.widgets.theme import get_theme_colours, make_body_font, scale_font
from triage_model.data.schema import DEFAULT_SCHEMA, FormSchema
from triage_model.explanation.types import Span

if TYPE_CHECKING:
    from triage_app.core.checks.duplicates import DuplicateMatch
    from triage_app.core.review import FieldDiff
    from triage_app.core.review.batch_analyzer import SimilarCase
    from triage_app.core.storage import Decision

DIALOG_SIZE = (1040, 600)
MAX_NAME_LENGTH = 100
PLAIN_FORMAT = QTextCharFormat()


def show_duplicates(
    parent: QWidget,
    zoom: int,
    application: Application,
    duplicates: Sequence[DuplicateMatch],
) -> None:
    """Show the copied answer beside each of `duplicates`, one per tab. `zoom` is a percentage."""
    programme = application.programme
    tabs = QTabWidget()
    tabs.tabBar().setAccessibleName("Copies")
    for duplicate in duplicates:
        right_title = ("Earlier application " if duplicate.is_earlier else "") + duplicate.id
        comparison_layout = _make_side_by_side(
            _highlight_spans(
                application.texts[duplicate.field], duplicate.comparison.left.unique_spans
            ),
            right_title
            + (f", by the same {programme.applicant_noun}" if duplicate.is_same_teacher else ""),
            _highlight_spans(duplicate.text, duplicate.comparison.right.unique_spans),
            zoom,
        )
        similarity_text = (
            "100%"
            if duplicate.similarity == 1
            else formatting.format_probability(duplicate.similarity)
        )
        page = make_frame("bare", make_column(8, comparison_layout))
        duplicate_id = formatting.truncate_text(duplicate.id, MAX_NAME_LENGTH)
        tabs.addTab(page, escape_mnemonics(f"{duplicate_id}, {similarity_text} the same"))
    hint = make_label(
        f"Words that only one of the two {programme.answer_noun}s has are marked.", "muted"
    )
    show_info_dialog(
        parent,
        f"Copies of {formatting.quote_title(application.title)}",
        hint,
        tabs,
        size=DIALOG_SIZE,
    )


def show_similar_case(
    parent: QWidget, zoom: int, application: Application, case: SimilarCase
) -> None:
    """Show `application` beside a decided `case`. `zoom` is a percentage."""
    from triage_app.core.storage.contents import get_content_schema  # imports pandas

    comparison_layout = _make_side_by_side(
        _format_all_fields(application.texts, application.schema),
        case.decision.source_id,
        _format_all_fields(case.content, get_content_schema(case.content)),
        zoom,
    )
    title = f"Compared with {formatting.quote_title(case.decision.title)}"
    show_info_dialog(
        parent, title, _make_decision_label(case.decision), comparison_layout, size=DIALOG_SIZE
    )


def show_differences(
    parent: QWidget, zoom: int, previous_decision: Decision, diffs: Sequence[FieldDiff]
) -> None:
    """Show the edits made since `previous_decision`.

    `diffs` is empty if the earlier text was erased. `zoom` is a percentage.
    """
    from triage_app.core.review import DiffOperation  # deferred to keep start-up fast

    removed_format = make_tint_format(
        get_theme_colours().negative_tint, get_theme_colours().negative
    )
    removed_format.setFontStrikeOut(True)
    added_format = make_tint_format(get_theme_colours().positive_tint, get_theme_colours().accent)
    added_format.setFontUnderline(True)
    formats_by_operation = {
        DiffOperation.UNCHANGED: PLAIN_FORMAT,
        DiffOperation.REMOVED: removed_format,
        DiffOperation.ADDED: added_format,
    }
    sections = [
        (
            diff.heading,
            [(text, formats_by_operation[operation]) for operation, text in diff.segments],
        )
        for diff in diffs
    ]
    hint = "Removed words are struck out, and new ones are underlined."
    items = [
        make_label(hint, "muted"),
        _make_text_viewer("What changed", _add_section_headings(sections), zoom),
    ]
    if not diffs:
        items = [
            make_label("The earlier text was erased, so there is nothing to compare.", "muted")
        ]
    size = (760, 560 if diffs else 0)
    show_info_dialog(
        parent,
        "What changed since the decision",
        _make_decision_label(previous_decision),
        *items,
        size=size,
    )


def make_application_viewer(
    accessible_name: str, texts: Mapping[str, str], schema: FormSchema = DEFAULT_SCHEMA
) -> QPlainTextEdit:
    """Return a read-only view of `texts`, keyed by field name, with a heading per field."""
    return _make_text_viewer(accessible_name, _format_all_fields(texts, schema))


def _make_decision_label(decision: Decision) -> QWidget:
    text = ": ".join(
        filter(
            None,
            (formatting.describe_decision(decision), formatting.format_decision_details(decision)),
        )
    )
    return make_label(formatting.truncate_text(text), wrap=True)


def _make_side_by_side(
    left_segments: Iterable[FormattedText],
    right_title: str,
    right_segments: Iterable[FormattedText],
    zoom: int,
) -> QLayout:
    sides = (("This application", left_segments), (right_title, right_segments))
    columns = (
        make_column(
            make_label(formatting.truncate_text(title, MAX_NAME_LENGTH), "heading", wrap=True),
            _make_text_viewer(title, segments, zoom),
            spacing=4,
        )
        for title, segments in sides
    )
    return make_row(*map(Stretch, columns), spacing=16)


def _make_text_viewer(
    accessible_name: str, segments: Iterable[FormattedText], zoom: int = 100
) -> QPlainTextEdit:
    viewer = make_text_editor(accessible_name)
    viewer.setReadOnly(True)
    viewer.document().setDefaultFont(make_body_font(scale_font(viewer.font(), zoom / 100)))
    TextLoader(viewer.document(), segments)
    viewer.moveCursor(QTextCursor.MoveOperation.Start)
    return viewer


def _highlight_spans(text: str, spans: Sequence[Span]) -> Iterator[FormattedText]:
    highlight_format = make_highlight_format()
    offset = 0
    for span in spans:
        yield text[offset : span.start], PLAIN_FORMAT
        yield text[span.start : span.end], highlight_format
        offset = span.end
    yield text[offset:], PLAIN_FORMAT


def _format_all_fields(texts: Mapping[str, str], schema: FormSchema) -> Iterator[FormattedText]:
    return _add_section_headings(
        (title, [(texts[field], PLAIN_FORMAT)])
        for field, title in get_field_titles(schema).items()
        if texts[field]
    )


def _add_section_headings(
    sections: Iterable[tuple[str, list[FormattedText]]],
) -> Iterator[FormattedText]:
    heading_format = make_char_format(
        scale_font(QApplication.font(), bold=True), get_theme_colours().muted
    )
    for heading, segments in sections:
        yield heading + "\n", heading_format
        yield from segments
        yield "\n\n", PLAIN_FORMAT
