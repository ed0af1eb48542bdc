"""Reading of application files, shared by the GUI, scoring and training."""

from triage_app.core.readers.batch_reader import LoadedBatch, read_batch
from triage_app.core.readers.columns import (
    EXTRA_TARGET,
    MAPPING_TARGET_LABELS,
    PASSTHROUGH_TARGET,
    ColumnMapping,
    NoTextColumnError,
)
from triage_app.core.readers.diagnostics import ParseWarning
from triage_app.core.readers.label_values import AmbiguousLabelsError, LabelValues
from triage_app.core.readers.labels import (
    LabelColumn,
    describe_labels,
    list_label_candidates,
    read_labels,
)
from triage_app.core.readers.options import DEFAULT_READ_OPTIONS, ReadOptions
from triage_app.core.readers.preview import FilePreview, read_file_preview

__all__ = [
    "DEFAULT_READ_OPTIONS",
    "EXTRA_TARGET",
    "MAPPING_TARGET_LABELS",
    "PASSTHROUGH_TARGET",
    "AmbiguousLabelsError",
    "ColumnMapping",
    "FilePreview",
    "LabelColumn",
    "LabelValues",
    "LoadedBatch",
    "NoTextColumnError",
    "ParseWarning",
    "ReadOptions",
    "describe_labels",
    "list_label_candidates",
    "read_batch",
    "read_file_preview",
    "read_labels",
]
