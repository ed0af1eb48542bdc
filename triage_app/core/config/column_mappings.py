"""Saved column mappings: one file per set of headers, named by that set's digest."""

from collections.abc import Mapping
from contextlib import suppress

from pydantic import BaseModel, ValidationError

from triage_app.core.config.json_file import JsonFile
from triage_app.core.config.paths import get_data_directory
from triage_model.errors import TriageError

FORMAT_VERSION = 2
_DIRECTORY_NAME = "mappings"


class _VersionHeader(BaseModel):
    version: int


class SavedMapping(_VersionHeader):
    mapping: dict[str, str]

    @property
    def is_complete(self) -> bool:
        """Whether carried headers are listed too. Version 1 omitted them."""
        return self.version > 1


def load_mapping(header_digest: str) -> SavedMapping | None:
    """Return the saved mapping, or None.

    An unreadable file raises `TriageError`, because scores depend on the mapping.
    """
    mapping_file = _get_mapping_file(header_digest)
    try:
        header = JsonFile(mapping_file.relative_path, _VersionHeader).load_value()
        if header is None or header.version <= FORMAT_VERSION:
            return mapping_file.load_value()
        cause = "is from a newer Triage"
    except OSError as error:
        cause = f"could not be read ({error.strerror})"
    except ValidationError:
        cause = "is damaged"
    raise TriageError(
        f"The mapping that was remembered for these columns {cause}: "
        f"delete {mapping_file.path} and map them again."
    )


def load_readable_mappings() -> dict[str, SavedMapping]:
    """Return every readable mapping by header digest, the most recently saved first."""
    mappings = {}
    with suppress(OSError):
        paths = (get_data_directory() / _DIRECTORY_NAME).glob("*.json")
        for path in sorted(paths, key=lambda path: -path.stat().st_mtime_ns):
            with suppress(TriageError):
                if saved := load_mapping(path.stem):
                    mappings[path.stem] = saved
    return mappings


def save_mapping(header_digest: str, mapping: Mapping[str, str]) -> None:
    """Save `mapping` for every input file with these or similar headers."""
    _get_mapping_file(header_digest).save_value(
        SavedMapping(version=FORMAT_VERSION, mapping=dict(mapping))
    )


def delete_mapping(header_digest: str) -> bool:
    """Delete the saved mapping and return whether it existed."""
    return _get_mapping_file(header_digest).delete_file()


def _get_mapping_file(header_digest: str) -> JsonFile[SavedMapping]:
    return JsonFile(f"{_DIRECTORY_NAME}/{header_digest}.json", SavedMapping)
