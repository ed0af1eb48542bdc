"""User preferences, stored as `settings.json` in the data directory."""

from codecs import BOM_UTF8
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, Field, ValidationError
from pydantic_core import from_json

from triage_app.core.config.json_file import JsonFile
from triage_model.serialization import AliasedModel

Theme = Literal["system", "light", "dark"]
ExportFormat = Literal["csv", "xlsx", "kaggle"]
MIN_ZOOM_PERCENT, MAX_ZOOM_PERCENT = 70, 250
MAX_RECENT_BATCHES = 5
DEFAULT_COSTLY_LINE_DOLLARS = 150.0
_MAX_TIMESTAMP = 3e10  # within the range of `datetime` on every platform


class BatchFiles(AliasedModel, frozen=True):
    """A file of applications, its resources file if one was selected, and how it is read.

    The digests, of the files' bytes, and `modified_at`, in Unix seconds, are set by reading.
    """

    path: Path
    resources_path: Annotated[Path | None, Field(alias="resources")] = None
    mapping: dict[str, str] = Field(default_factory=dict)
    digest: str = ""
    resources_digest: str = ""
    modified_at: float = 0


class QueueFiles(BatchFiles, frozen=True):
    """A queue's first file and `added_files`, with its progress when it was last open."""

    added_files: tuple[BatchFiles, ...] = ()
    opened_at: float | None = Field(default=None, ge=0, le=_MAX_TIMESTAMP)
    application_count: int = 0
    decided_count: int = 0

    @classmethod
    def from_files(cls, files: Sequence[BatchFiles]) -> "QueueFiles":
        return cls.model_validate(_get_file_fields(files[0]) | {"added_files": files[1:]})

    def list_files(self) -> list[BatchFiles]:
        return [BatchFiles.model_validate(_get_file_fields(self)), *self.added_files]

    def list_paths(self) -> list[Path]:
        return [files.path for files in self.list_files()]


def _get_file_fields(files: BatchFiles) -> dict[str, object]:
    return {name: getattr(files, name) for name in BatchFiles.model_fields}


class SortOrder(BaseModel, frozen=True):
    """The queue's sort key: rank, certainty or a column of `Batch.applications`."""

    key: str = "rank"
    descending: bool = False


class ExportOptions(AliasedModel, frozen=True):
    """The file format of an export and its optional column groups."""

    file_format: Annotated[ExportFormat, Field(alias="layout")] = "csv"
    include_decisions: Annotated[bool, Field(alias="decisions")] = True
    include_flags: Annotated[bool, Field(alias="flags")] = True
    include_reasons: Annotated[bool, Field(alias="reasons")] = True


class Preferences(BaseModel, validate_by_name=True, serialize_by_alias=True):
    """User preferences.

    `deadline_days` of 0 disables the deadline. `blind_percent` is the percentage of applications
    sampled for blind review.
    """

    reviewer: str = ""
    deadline_days: int = Field(default=0, ge=0)
    costly_line_threshold: Annotated[float, Field(alias="costly_line")] = Field(
        default=DEFAULT_COSTLY_LINE_DOLLARS, ge=0
    )
    blind_mode: bool = False
    blind_percent: int = Field(default=0, ge=0, le=100)
    highlight_terms: Annotated[bool, Field(alias="tint")] = True
    export_options: Annotated[ExportOptions, Field(alias="export")] = ExportOptions()
    theme: Theme = "system"
    zoom_percent: Annotated[int, Field(alias="zoom")] = Field(
        default=100, ge=MIN_ZOOM_PERCENT, le=MAX_ZOOM_PERCENT
    )
    recent_batches: Annotated[list[QueueFiles], Field(alias="recent")] = []
    sort_order: Annotated[SortOrder, Field(alias="order")] = SortOrder()
    visible_columns: Annotated[list[str], Field(alias="columns")] = ["total_cost", "waiting"]
    window_geometry: Annotated[str, Field(alias="geometry")] = ""
    pane_widths: list[int] = []

    @classmethod
    def load_from_disk(cls) -> Self:
        """Load the preferences, with a default for each invalid value, or all if not JSON."""
        try:
            values = from_json(_PREFERENCES_FILE.path.read_bytes().removeprefix(BOM_UTF8))
        except (OSError, ValueError):
            return cls()
        while isinstance(values, dict):
            try:
                return cls.model_validate(values)
            except ValidationError as error:
                _delete_value(values, error.errors()[0]["loc"])
        return cls()

    def save_to_disk(self) -> None:
        _PREFERENCES_FILE.save_value(self)

    def add_recent_batch(self, queue: QueueFiles, replaced: QueueFiles | None = None) -> None:
        """Put `queue` first in `recent_batches`, in place of `replaced` or of the same files.

        A joined queue is recorded only here, so it is evicted last, and never while unfinished.
        """
        replaced_paths = [queue.list_paths(), (replaced or queue).list_paths()]
        others = [item for item in self.recent_batches if item.list_paths() not in replaced_paths]
        evictable = [
            item
            for item in reversed(others)
            if not item.added_files or item.decided_count == item.application_count
        ]
        evictable.sort(key=lambda item: bool(item.added_files))
        for item in evictable[: max(len(others) + 1 - MAX_RECENT_BATCHES, 0)]:
            others.remove(item)
        self.recent_batches = [queue, *others]


def _delete_value(container: Any, location: tuple[int | str, ...]) -> None:
    """Delete the value at `location` or, if that is a missing field, the object that lacks it."""
    key, *rest = location
    child = container[key]
    if rest and (isinstance(child, list) or (isinstance(child, dict) and rest[0] in child)):
        _delete_value(child, tuple(rest))
    else:
        del container[key]


_PREFERENCES_FILE = JsonFile("settings.json", Preferences)
