"""The metadata of one installed model."""

from dataclasses import dataclass

from triage_model.evaluation.report import ModelCard, TrainingReport

STARTER_KEY = "starter"


@dataclass(frozen=True)
class RegistryEntry:
    """An installed model. `key` identifies it; `card` and `report` are None if it is unreadable."""

    key: str
    is_active: bool
    card: ModelCard | None
    report: TrainingReport | None

    @property
    def is_starter(self) -> bool:
        """The starter cannot be renamed or deleted."""
        return self.key == STARTER_KEY

    @property
    def name(self) -> str:
        return self.card.name if self.card else f"Damaged model {self.key}"

    @property
    def trained_date_text(self) -> str:
        return f"{self.card.trained_at.astimezone():%Y-%m-%d}" if self.card else ""

    @property
    def training_data_text(self) -> str:
        return f"{self.card.row_count:,} from {self.card.training_source}" if self.card else ""

    @property
    def accuracy_text(self) -> str:
        """The cross-validated AUC on real decisions, or else why there is none."""
        if not self.report:
            return ""
        if self.report.is_simulated:
            return "Unknown: simulated data"
        if self.report.metric_name != "AUC":
            return "Unknown: not trained on decisions"
        return f"AUC {self.report.stacks[0].ranking_metric}"
