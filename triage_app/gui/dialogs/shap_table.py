"""The table of one application's SHAP values."""

from PySide6.QtWidgets import QTreeWidgetItem, QWidget

from triage_app.gui import formatting
from triage_app.gui.dialogs.base import make_table, show_info_dialog
from triage_app.gui.widgets.factories import make_label
from triage_app.gui.widgets.painting import ALIGN_RIGHT
from triage_app.gui.widgets.theme import scale_font
from triage_model.explanation.types import Explanation

DECIMALS = 6


def show_shap_table(parent: QWidget, explanation: Explanation, is_provisional: bool) -> None:
    """Show each feature's contribution in log-odds, grouped by reason."""
    table = make_table(
        "Contributions", ("Reason or feature", "Value", "Log-odds"), stretch_column=0
    )
    table.setRootIsDecorated(True)
    table.setUniformRowHeights(True)
    bold_font = scale_font(table.font(), bold=True)

    def make_item(
        name: str, value: str, log_odds: float, *, is_bold: bool = True
    ) -> QTreeWidgetItem:
        item = QTreeWidgetItem([name, value, formatting.format_signed(log_odds, DECIMALS)])
        item.setToolTip(0, formatting.format_tooltip(name))
        for column_index in (1, 2):
            item.setTextAlignment(column_index, ALIGN_RIGHT)
            table.headerItem().setTextAlignment(column_index, ALIGN_RIGHT)
        if is_bold:
            item.setFont(0, bold_font)
            item.setFont(2, bold_font)
        return item

    total_log_odds = explanation.base_log_odds + sum(
        reason.log_odds for reason in explanation.reasons
    )
    table.addTopLevelItem(
        make_item(
            "This application",
            "" if is_provisional else f"{explanation.probability:.4%}",
            total_log_odds,
        )
    )
    table.addTopLevelItem(make_item("Starting point", "", explanation.base_log_odds))
    for reason in explanation.reasons:
        group_item = make_item(reason.group, "", reason.log_odds)
        for contribution in reason.contributions:
            value = "" if contribution.value is None else f"{contribution.value:,.6g}"
            group_item.addChild(
                make_item(contribution.feature, value, contribution.log_odds, is_bold=False)
            )
        table.addTopLevelItem(group_item)
    table.expandAll()

    method_name = "approximate SHAP values" if explanation.is_approximate else "SHAP values"
    note = (
        f"These are {method_name} for the whole model, in log-odds. The starting point and the "
        "reasons add up to this application's log-odds, and each reason is the sum of its "
        "features."
    )
    title = "Every exact value"
    show_info_dialog(parent, title, make_label(note, "muted", wrap=True), table, size=(860, 620))
