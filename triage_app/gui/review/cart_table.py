"""The cart as a text document, with each line's mention status."""

import math
from collections.abc import Mapping, Sequence

from PySide6.QtCore import Qt
from PySide6.QtGui import (
    QColor,
    QFont,
    QFontMetricsF,
    QTextBlockFormat,
    QTextCharFormat,
    QTextCursor,
    QTextFrameFormat,
    QTextLength,
    QTextTable,
    QTextTableFormat,
)

from triage_app.core.checks.findings import LineMention
from triage_app.core.scoring.application import Application, CartLine
from triage_app.gui import formatting
from triage_app.gui.review.document_builder import DocumentBuilder
from triage_app.gui.widgets.painting import ALIGN_LEFT, ALIGN_RIGHT
from triage_app.gui.widgets.text_formats import make_char_format
from triage_app.gui.widgets.theme import scale_font

COLUMN_HEADINGS = ("Item", "Qty", "Price", "Cost", "In essay?")
NOT_FOUND_TEXT = "Not found"
CELL_GAP_PX = 12
# The collapsed cart divides this many lines of text among its descriptions.
COLLAPSED_TEXT_LINES = 6
LINE_SCHEME = "line"  # URL scheme of the anchor that highlights a line's mentions
LINES_SECTION = "lines"
LINES_PER_PART = 50
# If a part's descriptions exceed this total, each is truncated to an equal share of it.
MAX_PART_LENGTH = 8000
TRUNCATED_CART_MESSAGE = "Long descriptions are shortened above. This is the cart's whole text:"
SUMMARISED_CART_MESSAGE = "The file gives this cart as a whole, without a price for each line."
NO_CART_MESSAGE = "None was found for this application"


def build_cart_document(
    builder: DocumentBuilder,
    application: Application,
    mentions: Sequence[LineMention],
    is_expanded: bool,
) -> None:
    """Write the cart. `mentions` has one entry per line, or none until checked.

    Unless `is_expanded`, long descriptions are elided.
    """
    builder.cursor.beginEditBlock()
    builder.set_margins(vertical_margin=1)
    _collapse_empty_block(builder)
    if application.lines:
        part_count = math.ceil(len(application.lines) / LINES_PER_PART)
        lines = _select_lines(application, mentions, builder.get_part_index(LINES_SECTION))
        is_truncated = sum(len(line.description) for line in lines.values()) > MAX_PART_LENGTH
        max_length = MAX_PART_LENGTH // len(lines) if is_truncated else MAX_PART_LENGTH
        builder.write_pager(LINES_SECTION, part_count)
        _append_cart_table(builder, lines, max_length, mentions, is_expanded)
        builder.cursor.movePosition(QTextCursor.MoveOperation.End)
        _collapse_empty_block(builder)
        builder.write_pager(LINES_SECTION, part_count, is_footer=True)
        if is_truncated and is_expanded:
            builder.append_caption(TRUNCATED_CART_MESSAGE, top_margin=6)
            builder.append_paragraphs(application, "cart", builder.ui_font, top_margin=3)
    else:
        builder.append_paragraphs(application, "cart", builder.ui_font, top_margin=3)
        builder.append_caption(SUMMARISED_CART_MESSAGE, top_margin=3)
    builder.cursor.endEditBlock()


def format_cart_summary(application: Application, mentions: Sequence[LineMention]) -> str:
    """Return text such as "$120.00 · 3 lines · 1 not in the essay", omitting unknown values."""
    cost, line_count = application.total_cost, application.cart_line_count
    unmentioned_count = sum(mention.is_mentioned is False for mention in mentions)
    parts = (
        None if cost is None else formatting.format_money(cost, 2),
        None if line_count is None else formatting.format_count(line_count, "line"),
        f"{unmentioned_count:,} not in the essay" if unmentioned_count else None,
    )
    summary = formatting.DOT_SEPARATOR.join(filter(None, parts))
    return summary or ("" if application.texts["cart"] else NO_CART_MESSAGE)


def _collapse_empty_block(builder: DocumentBuilder) -> None:
    """Reduce the block that Qt requires before and after a table to 1 pixel."""
    block_format = QTextBlockFormat()
    block_format.setLineHeight(1, QTextBlockFormat.LineHeightTypes.FixedHeight.value)
    builder.cursor.setBlockFormat(block_format)


def _select_lines(
    application: Application, mentions: Sequence[LineMention], part_index: int
) -> dict[int, CartLine]:
    """Return one part's lines by index. If they need scrolling, unmentioned lines come first."""
    start = part_index * LINES_PER_PART
    indices = range(start, min(start + LINES_PER_PART, len(application.lines)))
    lines = {index: application.lines[index] for index in indices}
    if len(lines) <= COLLAPSED_TEXT_LINES:
        return lines

    def get_sort_key(index: int) -> tuple[bool, float]:
        is_unmentioned = bool(mentions) and mentions[index].is_mentioned is False
        return not is_unmentioned, -(lines[index].cost or 0)

    return {index: lines[index] for index in sorted(lines, key=get_sort_key)}


def _append_cart_table(
    builder: DocumentBuilder,
    lines: Mapping[int, CartLine],
    max_length: int,
    mentions: Sequence[LineMention],
    is_expanded: bool,
) -> None:
    amounts = {index: _format_amounts(line) for index, line in lines.items()}
    font, widths = _compute_table_layout(builder, list(amounts.values()))
    table_format = QTextTableFormat()
    table_format.setBorder(0)
    table_format.setBorderCollapse(True)
    table_format.setCellSpacing(0)
    table_format.setColumnWidthConstraints(
        [QTextLength(QTextLength.Type.FixedLength, width) for width in widths]
    )
    table = builder.cursor.insertTable(len(lines) + 1, len(COLUMN_HEADINGS), table_format)
    plain_format = make_char_format(font, builder.colours.text)
    # Word wrapping leaves a part of each line empty, except of the last.
    description_width = (widths[0] - 8) * (1 + 0.7 * max(COLLAPSED_TEXT_LINES // len(lines) - 1, 0))

    for column, heading in enumerate(COLUMN_HEADINGS):
        _move_to_cell(builder, table, 0, column)
        builder.insert_text(heading, make_char_format(font, builder.colours.muted))
    for table_row, (line_index, line) in enumerate(lines.items(), 1):
        mention_text, mention_format = _format_mention(
            builder, mentions[line_index] if mentions else None, line_index, font
        )
        description_format = QTextCharFormat(plain_format)
        description_format.setAnchor(mention_format.isAnchor())
        description_format.setAnchorHref(mention_format.anchorHref())
        description = formatting.truncate_text(line.description, max_length)
        if not is_expanded:
            description_format.setToolTip(formatting.format_tooltip(description))
            description = QFontMetricsF(font).elidedText(
                formatting.replace_control_characters(formatting.truncate_text(description)),
                Qt.TextElideMode.ElideRight,
                description_width,
            )
        _move_to_cell(builder, table, table_row, 0)
        builder.insert_text(
            description or formatting.UNKNOWN_TEXT, description_format, "cart", line.text_offset
        )
        for column, text in enumerate(amounts[line_index], 1):
            _move_to_cell(builder, table, table_row, column)
            builder.insert_text(text, plain_format)
        _move_to_cell(builder, table, table_row, len(COLUMN_HEADINGS) - 1)
        builder.insert_text(mention_text, mention_format)


def _format_amounts(line: CartLine) -> tuple[str, str, str]:
    quantity = formatting.UNKNOWN_TEXT if line.quantity is None else f"{line.quantity:,g}"
    return quantity, formatting.format_money(line.price, 2), formatting.format_money(line.cost, 2)


def _compute_table_layout(
    builder: DocumentBuilder, amounts: Sequence[tuple[str, str, str]]
) -> tuple[QFont, list[float]]:
    """Return the font and column widths in pixels, scaled down so prices fit a narrow pane."""
    metrics = QFontMetricsF(builder.ui_font)
    widths = [
        max(map(metrics.horizontalAdvance, texts))
        for texts in zip(COLUMN_HEADINGS[1:-1], *amounts, strict=True)
    ]
    widths.append(
        QFontMetricsF(scale_font(builder.ui_font, bold=True)).horizontalAdvance(NOT_FOUND_TEXT)
    )
    scale = min(1, 0.6 * builder.line_width / sum(widths))
    widths = [scale * width + CELL_GAP_PX for width in widths]
    return scale_font(builder.ui_font, scale), [builder.line_width - sum(widths) - 2, *widths]


def _format_mention(
    builder: DocumentBuilder, mention: LineMention | None, line_index: int, font: QFont
) -> tuple[str, QTextCharFormat]:
    if mention is None or mention.is_mentioned is None:
        return "Unclear" if mention else "", make_char_format(font, builder.colours.muted)
    if not mention.is_mentioned:
        return NOT_FOUND_TEXT, make_char_format(
            scale_font(font, bold=True), builder.colours.negative
        )
    return "Yes", builder.make_link_format(font, f"{LINE_SCHEME}:{line_index}")


def _move_to_cell(builder: DocumentBuilder, table: QTextTable, row: int, column: int) -> None:
    cell = table.cellAt(row, column)
    cell_format = cell.format().toTableCellFormat()
    cell_format.setTopPadding(2)
    cell_format.setBottomPadding(2)
    cell_format.setLeftPadding(0)
    if row < table.rows() - 1:
        cell_format.setBottomBorder(1)
        cell_format.setBottomBorderStyle(QTextFrameFormat.BorderStyle.BorderStyle_Solid)
        cell_format.setBottomBorderBrush(QColor(builder.colours.line))
    cell.setFormat(cell_format)
    builder.cursor.setPosition(cell.firstPosition())
    block_format = QTextBlockFormat()
    block_format.setAlignment(ALIGN_RIGHT if column else ALIGN_LEFT)
    builder.cursor.setBlockFormat(block_format)
