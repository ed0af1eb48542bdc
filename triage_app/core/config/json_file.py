"""A Pydantic model stored as an owner-only JSON file in the data directory."""

from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

from pydantic import BaseModel

from triage_app.core.config.file_permissions import replace_private_file
from triage_app.core.config.paths import get_data_directory
from triage_model.errors import TriageError

ModelT = TypeVar("ModelT", bound=BaseModel)


@dataclass(frozen=True)
class JsonFile(Generic[ModelT]):
    """One `model_type` instance at `relative_path`, which is resolved on each access."""

    relative_path: str
    model_type: type[ModelT]
    indent: int | None = 2

    @property
    def path(self) -> Path:
        return get_data_directory() / self.relative_path

    def load_value(self) -> ModelT | None:
        """Return the stored value, or None if the file does not exist.

        Raises `OSError` if the file is unreadable and `ValidationError` if it is invalid.
        """
        try:
            return self.model_type.model_validate_json(self.path.read_bytes())
        except (FileNotFoundError, NotADirectoryError):
            return None

    def save_value(self, value: ModelT) -> None:
        """Replace the file atomically, creating its directory if necessary."""
        with replace_private_file(self.path) as file:
            file.write(value.model_dump_json(indent=self.indent).encode())

    def delete_file(self) -> bool:
        """Delete the file and return whether it existed."""
        try:
            self.path.unlink()
        except FileNotFoundError:
            return False
        except OSError as error:
            raise TriageError(f"{self.path} could not be deleted: {error.strerror}.") from error
        return True
