"""Options that determine how a file is read."""

from dataclasses import dataclass

from triage_app.core.config.file_options import FileOptions
from triage_model.data.schema import FormSchema


@dataclass(frozen=True)
class ReadOptions:
    """How to read a file, apart from its explicit column mapping.

    accept_guesses  read each unmapped column as its header and values suggest
    label_header    a column of labels, which is carried so that it cannot also be an input
    model_schema    the form that the scoring model was trained on; see `mapping_sources`
    file_options    the sheets and encoding, or None for those that are saved for the file
    """

    accept_guesses: bool = False
    label_header: str | None = None
    model_schema: FormSchema | None = None
    file_options: FileOptions | None = None


DEFAULT_READ_OPTIONS = ReadOptions()
