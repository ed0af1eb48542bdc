"""The printed form of applications: details, every answer, the cart and the decision."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QBuffer, QLocale, QMarginsF
from PySide6.QtGui import QPagedPaintDevice, QPageSize, QPainter, QPdfWriter

from triage_app.core.form_fields import get_field_titles, get_title_key, list_other_columns
from triage_app.core.scoring.application import Application
from triage_app.core.verdicts import ReviewStatus
from triage_app.gui import formatting
from triage_app.gui.printing.items import PrintItem
from triage_app.gui.printing.page_writer import (
    BODY_STYLE,
    DETAIL_STYLE,
    HEADING_STYLE,
    MUTED_STYLE,
    PRINT_FAILED_MESSAGE,
    TITLE_STYLE,
    PageWriter,
)
from triage_app.gui.review.application_document import (
    MAX_HEADLINE_LENGTH,
    format_headline,
    format_metadata_lines,
)
from triage_model.errors import TriageError
from triage_model.io_utils import open_atomic
from triage_model.progress import Progress

if TYPE_CHECKING:
    from PySide6.QtPrintSupport import QPrinter

    from triage_app.core.review.session import ReviewSession

PDF_RESOLUTION_DPI = 300
MAX_CART_DESCRIPTION_LENGTH = 4000


def write_pdf(
    path: Path, session: ReviewSession, items: list[PrintItem], progress: Progress
) -> None:
    """Write `path` atomically, on the locale's paper size."""
    session.scored_batch.loaded_batch.check_not_source(path)
    # QPdfWriter reports no write errors, so it writes to memory.
    buffer = QBuffer()
    buffer.open(QBuffer.OpenModeFlag.WriteOnly)
    device = QPdfWriter(buffer)
    is_us_locale = (
        QLocale.system().measurementSystem() == QLocale.MeasurementSystem.ImperialUSSystem
    )
    device.setPageSize(
        QPageSize(QPageSize.PageSizeId.Letter if is_us_locale else QPageSize.PageSizeId.A4)
    )
    device.setPageMargins(QMarginsF())
    device.setResolution(PDF_RESOLUTION_DPI)
    with open_atomic(path) as file:
        with QPainter(device) as painter:
            _paint_applications(device, painter, session, items, progress)
        file.write(buffer.data().data())


def print_pages(
    printer: QPrinter, session: ReviewSession, items: list[PrintItem], progress: Progress
) -> None:
    with QPainter(printer) as painter:
        try:
            _paint_applications(printer, painter, session, items, progress)
        except BaseException:
            printer.abort()  # ending the painter would otherwise submit the partial job
            raise


def _paint_applications(
    device: QPagedPaintDevice,
    painter: QPainter,
    session: ReviewSession,
    items: list[PrintItem],
    progress: Progress,
) -> None:
    """Paint `items` with `painter`, starting each on a new page of `device`."""
    if not painter.isActive():
        raise TriageError(PRINT_FAILED_MESSAGE)
    writer = PageWriter(device, painter, progress.raise_if_cancelled)
    for index, item in enumerate(items):
        progress.report_stage("Laying out the pages", index / len(items))
        _write_application(writer, session, item)


def _write_application(writer: PageWriter, session: ReviewSession, item: PrintItem) -> None:
    application, batch = session.get_application(item.row), session.scored_batch.batch
    title = format_headline(application)
    writer.start_section(f"{application.id}{formatting.DOT_SEPARATOR}{title}")
    writer.write_text(title, TITLE_STYLE if len(title) <= MAX_HEADLINE_LENGTH else BODY_STYLE)
    for line in format_metadata_lines(application):
        writer.write_text(line, MUTED_STYLE)
    for key, heading in get_field_titles(batch.schema, has_carts=False).items():
        if key != get_title_key(batch.schema):
            writer.write_text(heading, HEADING_STYLE)
            answer = application.texts[key].strip()
            writer.write_text(answer or "No answer", BODY_STYLE if answer else MUTED_STYLE)
    columns = [
        column for column in list_other_columns(batch.schema) if application.texts[column.key]
    ]
    if columns:
        writer.write_text("Other columns", HEADING_STYLE)
    for column in columns:
        writer.write_text(f"{column.label}: {application.texts[column.key]}", DETAIL_STYLE)
    _write_cart(writer, application)
    _write_decision(writer, item)
    if not item.is_score_hidden:
        label = "Provisional score" if application.is_provisional else "Chance of approval"
        score = formatting.format_score(application.probability, application.is_provisional)
        writer.write_text(
            f"{label}: {score}, rank {application.rank:,} of {len(batch):,}", MUTED_STYLE
        )


def _write_cart(writer: PageWriter, application: Application) -> None:
    total = formatting.format_money(application.total_cost, 2)
    if not len(application.lines):
        if application.texts["cart"]:
            writer.write_text("Cart", HEADING_STYLE)
            writer.write_text(application.texts["cart"], DETAIL_STYLE)
        if application.total_cost is not None:
            writer.write_text(f"Total cost: {total}", HEADING_STYLE._replace(reserved_points=0))
        return
    writer.write_row("Cart", ("Quantity", "Price", "Cost"), HEADING_STYLE)
    for index in range(len(application.lines)):
        line = application.lines[index]
        quantity = formatting.UNKNOWN_TEXT if line.quantity is None else f"{line.quantity:g}"
        writer.write_row(
            formatting.truncate_text(line.description, MAX_CART_DESCRIPTION_LENGTH),
            (
                quantity,
                formatting.format_money(line.price, 2),
                formatting.format_money(line.cost, 2),
            ),
            DETAIL_STYLE,
        )
    writer.write_row("Total", (total,), DETAIL_STYLE._replace(is_bold=True))


def _write_decision(writer: PageWriter, item: PrintItem) -> None:
    writer.write_text("Decision", HEADING_STYLE)
    decision = None if item.status is ReviewStatus.DISPUTED else item.decision
    writer.write_text(
        formatting.describe_decision(decision)
        if decision
        else formatting.STATUS_LABELS[item.status],
        DETAIL_STYLE,
    )
    if decision and decision.reasons:
        writer.write_text(f"Reasons: {'; '.join(decision.reasons)}", DETAIL_STYLE)
    if item.note:
        writer.write_text(f"Note: {item.note}", DETAIL_STYLE)
