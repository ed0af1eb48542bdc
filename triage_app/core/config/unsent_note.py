"""The draft letter to an applicant, saved as `unsent-note.json` for crash recovery."""

from typing import Annotated

from pydantic import Field, ValidationError

from triage_app.core.config.json_file import JsonFile
from triage_model.serialization import AliasedModel


class UnsentNote(AliasedModel, frozen=True):
    """A draft note. `application` is (id, title); `teacher_id` is None if not recorded."""

    application: Annotated[tuple[str, str], Field(alias="application")]
    reasons: tuple[str, ...]
    text: str
    teacher_id: str | None = None


_DRAFT_FILE = JsonFile("unsent-note.json", UnsentNote, indent=None)


def load_unsent_note() -> UnsentNote | None:
    """Return the saved draft, or None if the file is missing or invalid."""
    try:
        return _DRAFT_FILE.load_value()
    except (OSError, ValidationError):
        return None


def save_unsent_note(draft: UnsentNote) -> None:
    """Save `draft`, replacing any earlier one."""
    _DRAFT_FILE.save_value(draft)


def delete_unsent_note() -> None:
    """Delete the saved draft, if there is one."""
    _DRAFT_FILE.delete_file()
