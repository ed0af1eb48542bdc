"""The store's key-value table: the screening policy, and import and synchronisation state."""

from typing import Any

from sqlalchemy import select

from triage_app.core.checks.rules import RuleSet, describe_validation_error
from triage_app.core.storage.repositories.base import Repository
from triage_app.core.storage.tables import policies_table
from triage_model.errors import TriageError

RULES_POLICY = "rules"
_IMPORTED_IDS_POLICY = "imported reviewers"


class PolicyRepository(Repository):
    """JSON values by name. The names are part of the stored format."""

    table = policies_table

    def get_value(self, name: str) -> Any:
        """Return the value of `name`, or None if it is not set."""
        return self._connection.scalar(select(self.table.c.value).filter_by(name=name))

    def set_value(self, name: str, value: Any) -> None:
        self._replace_row(self.table, {"name": name}, value=value)

    def get_rules(self) -> RuleSet:
        """Return the policy rules. Raises `TriageError` if the stored value is invalid."""
        try:
            return RuleSet.model_validate(self.get_value(RULES_POLICY) or {})
        except ValueError as error:
            message = f"The stored policy rules cannot be read: {describe_validation_error(error)}"
            raise TriageError(message) from error

    def get_imported_reviewer_ids(self) -> dict[str, str]:
        """Return imported reviewers' ids by local name. Lists from 0.1.0 have no ids."""
        return self.get_value(_IMPORTED_IDS_POLICY) or {}

    def set_imported_reviewer_ids(self, ids_by_name: dict[str, str]) -> None:
        self.set_value(_IMPORTED_IDS_POLICY, ids_by_name)
