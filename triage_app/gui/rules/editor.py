"""The dialog in which an admin enables, disables and adds rules."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import QSignalBlocker, Qt, QTimer
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QTreeWidgetItem, QWidget

from triage_app.core.checks.flags import FLAG_LABELS, FLAG_NAMES, CheckFlag, get_applicable_flags
from triage_app.core.checks.reason_suggestions import find_flag_reason
from triage_app.core.checks.rules import (
    BUILT_IN_FLAGS,
    MAX_CUSTOM_RULES,
    CustomRule,
    RuleSet,
    check_name_is_unused,
    describe_validation_error,
)
from triage_app.core.review.rule_preview import RuleCounts, count_rule_hits, find_rule_hits
from triage_app.gui.dialogs.base import BaseDialog, confirm_destructive_action, make_table
from triage_app.gui.rules.descriptions import describe_built_in_rule, describe_custom_rule
from triage_app.gui.rules.form import RuleForm, create_blank_values
from triage_app.gui.rules.preview import RuleHitsView
from triage_app.gui.widgets.factories import Stretch, make_button, make_column, make_label, make_row
from triage_app.gui.widgets.painting import ALIGN_RIGHT

if TYPE_CHECKING:
    from triage_app.core.review.batch_analyzer import BatchAnalyzer
    from triage_app.core.review.session import ReviewSession
    from triage_app.gui.tasks.scheduler import TaskScheduler

HITS_KEY = "rules.hits"
COUNTS_KEY = "rules.counts"
PREVIEW_DELAY_MS = 250
LIST_WIDTH_PX = 320
DIALOG_SIZE = (1080, 650)


class RuleEditor(BaseDialog):
    """Edits a copy of `session.rules`, and passes it to `on_saved`.

    The list has the custom rules, then the built-in ones. Previews are computed in the background.
    """

    def __init__(
        self,
        parent: QWidget,
        session: ReviewSession,
        analyzer: BatchAnalyzer,
        scheduler: TaskScheduler,
        on_saved: Callable[[RuleSet], object],
    ) -> None:
        super().__init__(parent, "Policy rules", "Save")
        self._initial_rules = session.rules
        self._reasons = session.send_back_reasons
        self._programme = session.scored_batch.programme
        self._analyzer = analyzer
        self._scheduler = scheduler
        self._on_saved = on_saved
        # The field values of each custom rule, which may be invalid while it is edited.
        self._drafts: list[dict[str, Any]] = [rule.model_dump() for rule in session.rules.custom]

        self.rule_list = make_table("Rules", ["Rule", "Flagged"], 0)
        self.rule_list.setFixedWidth(LIST_WIDTH_PX)
        for rule in session.rules.custom:
            self.rule_list.addTopLevelItem(_create_item(rule.name, rule.is_enabled))
        for flag in BUILT_IN_FLAGS:
            is_enabled = session.rules.is_enabled(flag)
            self.rule_list.addTopLevelItem(item := _create_item(FLAG_LABELS[flag], is_enabled))
            item.setHidden(flag not in get_applicable_flags(self._programme))
        self.add_button = make_button("Add a rule", self.add_rule)
        self.remove_button = make_button("Remove", self._remove_rule)
        self.form = RuleForm([reason.name for reason in self._reasons], self._programme)
        self._name_label = make_label("", "heading", font_scale=1.15)
        self.description_label = make_label("", "muted", wrap=True)
        self.hits_view = RuleHitsView()
        self.total_label = make_label("", "muted")
        self._preview_timer = QTimer(self, singleShot=True, interval=PREVIEW_DELAY_MS)

        self._preview_timer.timeout.connect(self._load_preview)
        self.rule_list.currentItemChanged.connect(self._show_current_rule)
        self.rule_list.itemChanged.connect(self._load_counts)
        self.form.edited.connect(self._on_form_edited)
        self.finished.connect(self._cancel_preview)
        self.add_shortcut("Ctrl+Return", self.accept)

        hint = (
            "An application that any ticked rule flags needs attention. Rules never change a score."
        )
        list_column = make_column(
            self.rule_list, make_row(self.add_button, self.remove_button, None)
        )
        detail_column = make_column(
            self._name_label, self.form, self.description_label, 4, Stretch(self.hits_view)
        )
        self.open_with_content(
            make_label(hint, "muted", wrap=True),
            Stretch(make_row(list_column, Stretch(detail_column), spacing=22)),
            size=DIALOG_SIZE,
            buttons=[self.total_label, None, self.make_cancel_button()],
        )
        self._select_index(0)
        self.rule_list.setFocus()

    def add_rule(self) -> None:
        index = len(self._drafts)
        self._drafts.append(create_blank_values())
        self.rule_list.insertTopLevelItem(index, _create_item("New rule", True))
        self._select_index(index)
        self.form.name_edit.setFocus()

    def accept(self) -> None:
        """Save and close, or select the first invalid rule."""
        for index in range(len(self._drafts)):
            if isinstance(self._validate_draft(index), str):
                self._select_index(index)
                self.total_label.setText("Not saved: finish or remove this rule.")
                return
        super().accept()
        self._on_saved(self._build_rules())

    def reject(self) -> None:
        rules = self._build_rules()
        if rules == self._initial_rules and len(rules.custom) == len(self._drafts):
            super().reject()
        else:
            confirm_destructive_action(
                self,
                "Discard your changes to the rules?",
                confirm_text="Discard",
                on_confirmed=lambda: self.done(self.DialogCode.Rejected),
                cancel_text="Keep editing",
            )

    def keyPressEvent(self, event: QKeyEvent) -> None:
        # Enter in a field must not save a half-written rule.
        if event.key() not in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            super().keyPressEvent(event)

    @property
    def _current_index(self) -> int:
        return self.rule_list.currentIndex().row()

    def _get_item(self, index: int) -> QTreeWidgetItem:
        item = self.rule_list.topLevelItem(index)
        assert item
        return item

    def _select_index(self, index: int) -> None:
        self.rule_list.setCurrentItem(self._get_item(index))

    def _is_checked(self, index: int) -> bool:
        return self._get_item(index).checkState(0) == Qt.CheckState.Checked

    def _validate_draft(self, index: int) -> CustomRule | str:
        """Return the custom rule at `index`, or a message that says why it is invalid."""
        try:
            rule = CustomRule.model_validate(
                self._drafts[index] | {"is_enabled": self._is_checked(index)}
            )
            other_names = (draft["name"] for draft in self._drafts[:index])
            check_name_is_unused(rule.name, other_names)
        except ValueError as error:
            return describe_validation_error(error)
        return rule

    def _get_current_rule(self) -> CheckFlag | CustomRule | str:
        index = self._current_index
        if index < len(self._drafts):
            return self._validate_draft(index)
        return BUILT_IN_FLAGS[index - len(self._drafts)]

    def _build_rules(self) -> RuleSet:
        """Return the edited rules, without any invalid custom rule."""
        rules = map(self._validate_draft, range(len(self._drafts)))
        return RuleSet(
            disabled=tuple(
                FLAG_NAMES[flag]
                for index, flag in enumerate(BUILT_IN_FLAGS, len(self._drafts))
                if not self._is_checked(index)
            ),
            custom=tuple(rule for rule in rules if isinstance(rule, CustomRule)),
        )

    def _remove_rule(self) -> None:
        index = self._current_index
        del self._drafts[index]
        with QSignalBlocker(self.rule_list):
            self.rule_list.takeTopLevelItem(index)
            self._select_index(index)
        self._show_current_rule()

    def _show_current_rule(self) -> None:
        is_custom = self._current_index < len(self._drafts)
        if is_custom:
            self.form.show_values(self._drafts[self._current_index])
        self.form.setVisible(is_custom)
        self._name_label.setVisible(not is_custom)
        self.remove_button.setEnabled(is_custom)
        self.add_button.setEnabled(len(self._drafts) < MAX_CUSTOM_RULES)
        self._describe_current_rule()
        self._load_preview()

    def _on_form_edited(self) -> None:
        values = self._drafts[self._current_index] = self.form.get_values()
        with QSignalBlocker(self.rule_list):
            self._get_item(self._current_index).setText(0, values["name"].strip() or "New rule")
        self._describe_current_rule()
        self._cancel_preview()
        self._preview_timer.start()

    def _describe_current_rule(self) -> None:
        rule = self._get_current_rule()
        if isinstance(rule, CheckFlag):
            self._name_label.setText(FLAG_LABELS[rule])
            reason = find_flag_reason(rule, self._reasons)
            description = (
                f"{describe_built_in_rule(rule, self._programme)}\nSend-back reason: {reason.name}"
            )
        else:
            description = "" if isinstance(rule, str) else describe_custom_rule(rule)
        self.description_label.setText(description)
        self.hits_view.show_message(rule if isinstance(rule, str) else "Checking this batch…")

    def _load_preview(self) -> None:
        self._cancel_preview()
        analyzer = self._analyzer
        if not isinstance(rule := self._get_current_rule(), str):
            self._scheduler.submit_latest(
                HITS_KEY,
                lambda progress: find_rule_hits(analyzer, rule, progress),
                self.hits_view.show_hits,
            )
        self._load_counts()

    def _load_counts(self) -> None:
        analyzer = self._analyzer
        rules = self._build_rules()
        self._scheduler.submit_latest(
            COUNTS_KEY,
            lambda progress: count_rule_hits(analyzer, rules, progress),
            self._show_counts,
        )

    def _show_counts(self, counts: RuleCounts) -> None:
        rules = [*map(self._validate_draft, range(len(self._drafts))), *BUILT_IN_FLAGS]
        with QSignalBlocker(self.rule_list):
            for index, rule in enumerate(rules):
                count = None if isinstance(rule, str) else counts.hit_counts.get(rule)
                self._get_item(index).setText(1, "" if count is None else f"{count:,}")
        self.total_label.setText(
            f"With these rules, {counts.attention_count:,} of {counts.row_count:,} in this batch "
            "need attention."
        )

    def _cancel_preview(self) -> None:
        self._preview_timer.stop()
        self._scheduler.cancel_task(HITS_KEY)
        self._scheduler.cancel_task(COUNTS_KEY)


def _create_item(name: str, is_enabled: bool) -> QTreeWidgetItem:
    item = QTreeWidgetItem([name, ""])
    item.setCheckState(0, Qt.CheckState.Checked if is_enabled else Qt.CheckState.Unchecked)
    item.setTextAlignment(1, ALIGN_RIGHT)
    return item
