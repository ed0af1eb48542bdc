"""The `models` directory: one file per model, and the activation history in `active.json`."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from io import BytesIO
from itertools import count
from pathlib import Path
from typing import Annotated
from uuid import uuid4

from filelock import FileLock, Timeout
from pydantic import Field, TypeAdapter, ValidationError

from triage_app.core.config.file_permissions import create_private_directory, replace_private_file
from triage_app.core.config.paths import get_data_directory
from triage_app.core.formatting import to_single_line
from triage_app.core.model_registry.entry import STARTER_KEY, RegistryEntry
from triage_app.core.readers import read_batch
from triage_model.ensemble.model import Model
from triage_model.errors import TriageError
from triage_model.io_utils import PRIVATE_MODE
from triage_model.persistence.archive import (
    load_model,
    load_summary,
    read_model,
    save_model,
    write_model,
)
from triage_model.persistence.probes import ProbeMismatchError
from triage_resources import SAMPLE_APPLICATIONS_PATH, STARTER_MODEL_PATH

MODEL_FILE_SUFFIX = ".triage"
MAX_NAME_CHARS = 80
LOCK_TIMEOUT_SECONDS = 20
# The keys that have been active, oldest first.
_HISTORY_ADAPTER: TypeAdapter[list[str]] = TypeAdapter(Annotated[list[str], Field(min_length=1)])


class ActiveModelError(TriageError):
    """The active model is missing or damaged. Activating `STARTER_KEY` recovers."""


class ModelRegistry:
    """Manages the installed models. Safe across threads and processes.

    A method that raises `TriageError` has changed nothing. `list_entries`, `get_rollback_target`
    and `delete_model` take milliseconds; methods that load a model are too slow for the GUI thread.
    """

    def __init__(self) -> None:
        self.directory = get_data_directory() / "models"
        self._history_path = self.directory / "active.json"

    def list_entries(self) -> list[RegistryEntry]:
        """Return the starter, then the other models from newest to oldest."""
        active_key = self._read_history_or_default([""])[-1]
        starter, *others = (self._load_entry(key, active_key) for key in self._list_keys())
        others.sort(key=lambda entry: -entry.card.trained_at.timestamp() if entry.card else 0)
        return [starter, *others]

    def find_by_name(self, name: str) -> RegistryEntry:
        """Return the entry with `name`, ignoring case. Raises `TriageError` if there is none."""
        for entry in self.list_entries():
            if entry.name.casefold() == to_single_line(name).casefold():
                return entry
        raise TriageError(f"The library has no model named “{name}”.")

    def load_by_key(self, key: str) -> Model:
        return load_model(self._require_model_path(key))

    def load_active(self) -> Model:
        """Return the active model. The instance is cached while its file is unchanged."""
        try:
            return _deserialize_cached_model(
                self._require_model_path(self._read_history()[-1]).read_bytes()
            )
        except ProbeMismatchError as error:
            raise ActiveModelError(str(error)) from error
        except (TriageError, OSError) as error:
            raise ActiveModelError(
                "The active model is missing, damaged or from a newer Triage, so nothing was "
                "scored: activate the starter or another model."
            ) from error

    def activate_model(self, key: str) -> Model:
        """Load the model with `key`, make it active and return it."""
        with self._lock_for_writing():
            model = self.load_by_key(key)
            self._write_history(self._read_history_or_default([STARTER_KEY]), key)
        return model

    def get_rollback_target(self) -> RegistryEntry | None:
        """Return the entry that `roll_back` would activate, or None."""
        earlier_keys = self._list_rollback_keys()
        return self._load_entry(earlier_keys[-1], "") if earlier_keys else None

    def roll_back(self) -> Model:
        """Activate and return the previously active model. Repeated calls go further back."""
        with self._lock_for_writing():
            if not (earlier_keys := self._list_rollback_keys()):
                raise TriageError("No earlier model is left to roll back to.")
            model = self.load_by_key(earlier_keys[-1])
            self._write_history(earlier_keys[:-1], earlier_keys[-1])
        return model

    def add_model(
        self, model: Model, name: str | None = None, *, activate: bool = False
    ) -> RegistryEntry:
        """Install `model` under `name`, by default its own. A duplicate name gets a number."""
        default_name = to_single_line(model.card.name)[:MAX_NAME_CHARS] or "Model"
        base_name = default_name if name is None else validate_model_name(name)
        key = uuid4().hex[:12]
        with self._lock_for_writing():
            existing_names = {entry.name.casefold() for entry in self.list_entries()}
            candidates = (
                f"{base_name} ({number})" if number > 1 else base_name for number in count(1)
            )
            self._save_with_name(
                model,
                key,
                next(
                    candidate
                    for candidate in candidates
                    if candidate.casefold() not in existing_names
                ),
            )
            try:
                if activate:
                    self._write_history(self._read_history_or_default([STARTER_KEY]), key)
            except TriageError:
                self._get_model_path(key).unlink()
                raise
        return self._load_entry(key, key if activate else "")

    def rename_model(self, key: str, name: str) -> None:
        name = validate_model_name(name)
        with self._lock_for_writing():
            if key == STARTER_KEY:
                raise TriageError("The starter model cannot be renamed.")
            if any(
                entry.name.casefold() == name.casefold() and entry.key != key
                for entry in self.list_entries()
            ):
                raise TriageError(f"The library has a model named “{name}” already.")
            self._save_with_name(self.load_by_key(key), key, name)

    def delete_model(self, key: str) -> None:
        """Delete an inactive model. Models derived from it embed a copy and are unaffected."""
        with self._lock_for_writing():
            if key == STARTER_KEY:
                raise TriageError("The starter model cannot be deleted.")
            if key == self._read_history_or_default([""])[-1]:
                raise TriageError("The active model cannot be deleted: activate another one first.")
            self._require_model_path(key).unlink()

    def import_file(self, path: Path, name: str | None = None) -> RegistryEntry:
        """Install, without activating, a model file that passes its checksums and can score."""
        model = load_model(path)
        sample = read_batch(SAMPLE_APPLICATIONS_PATH).batch
        try:
            probabilities = model.predict_probability(sample)
            if not ((probabilities >= 0) & (probabilities <= 1)).all():
                raise ValueError(probabilities)
        # Inconsistent model parts can raise any exception from any learner's library.
        except Exception as error:
            raise TriageError(f"{path.name} cannot score, so get a fresh copy of it.") from error
        return self.add_model(model, name)

    def export_model(self, key: str, path: Path) -> None:
        self.save_to_external_path(self.load_by_key(key), path)

    def save_to_external_path(self, model: Model, path: Path) -> None:
        """Write `model` to `path`, which must be outside the data directory."""
        if path.resolve().is_relative_to(self.directory.parent.resolve()):
            raise TriageError(f"{path} is in Triage's own data folder: choose another place.")
        save_model(model, path)

    def _list_keys(self) -> list[str]:
        return [
            STARTER_KEY,
            *sorted(
                {path.stem for path in self.directory.glob(f"*{MODEL_FILE_SUFFIX}")} - {STARTER_KEY}
            ),
        ]

    def _get_model_path(self, key: str) -> Path:
        return (
            STARTER_MODEL_PATH
            if key == STARTER_KEY
            else self.directory / f"{key}{MODEL_FILE_SUFFIX}"
        )

    def _require_model_path(self, key: str) -> Path:
        if key not in self._list_keys():
            raise TriageError("That model is no longer in the library.")
        return self._get_model_path(key)

    def _load_entry(self, key: str, active_key: str) -> RegistryEntry:
        try:
            return RegistryEntry(key, key == active_key, *load_summary(self._get_model_path(key)))
        except TriageError:
            return RegistryEntry(key, key == active_key, None, None)

    def _save_with_name(self, model: Model, key: str, name: str) -> None:
        with replace_private_file(self._get_model_path(key)) as file:
            write_model(model.copy_with_name(name), file)

    def _read_history(self) -> list[str]:
        try:
            return _HISTORY_ADAPTER.validate_json(self._history_path.read_bytes())
        except (FileNotFoundError, NotADirectoryError):
            return [STARTER_KEY]
        except (OSError, ValidationError) as error:
            raise TriageError(f"{self._history_path} cannot be read.") from error

    def _read_history_or_default(self, default: list[str]) -> list[str]:
        with suppress(TriageError):
            return self._read_history()
        return default

    def _list_rollback_keys(self) -> list[str]:
        *earlier_keys, active = self._read_history_or_default([STARTER_KEY, ""])
        while earlier_keys and (
            earlier_keys[-1] == active or not self._load_entry(earlier_keys[-1], "").card
        ):
            earlier_keys.pop()
        return earlier_keys

    def _write_history(self, earlier_keys: list[str], active_key: str) -> None:
        history = earlier_keys if earlier_keys[-1:] == [active_key] else [*earlier_keys, active_key]
        with replace_private_file(self._history_path) as file:
            file.write(_HISTORY_ADAPTER.dump_json(history))

    @contextmanager
    def _lock_for_writing(self) -> Iterator[None]:
        try:
            create_private_directory(self.directory)
            with FileLock(self.directory / ".lock", LOCK_TIMEOUT_SECONDS, mode=PRIVATE_MODE):
                for temp_path in self.directory.glob(".*.part"):  # left by a crash
                    temp_path.unlink()
                yield
        except Timeout as error:
            raise TriageError(
                "The model library is busy in another copy of Triage: try again in a moment."
            ) from error
        except OSError as error:
            raise TriageError(
                f"{self.directory} could not be written: {error.strerror}."
            ) from error


def validate_model_name(name: str) -> str:
    """Return `name` on one line. Raises `TriageError` if empty or over `MAX_NAME_CHARS`."""
    if not (normalized := to_single_line(name)) or len(name) > MAX_NAME_CHARS:
        raise TriageError(f"A model's name needs from 1 to {MAX_NAME_CHARS} characters.")
    return normalized


@lru_cache(maxsize=1)
def _deserialize_cached_model(content: bytes) -> Model:
    return read_model(BytesIO(content), "The active model")
