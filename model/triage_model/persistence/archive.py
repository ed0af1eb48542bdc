"""The model file: a zip of JSON, NumPy arrays and library-native formats, without pickle.

`manifest.json` has the format version and the SHA-256 of every other entry. `model.json` is the
tree of fitted state, in which large values are references to entries.
"""

import json
import zipfile
from dataclasses import is_dataclass
from hashlib import sha256
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from pydantic import BaseModel, TypeAdapter

from triage_model.config import TrainingConfig
from triage_model.data.schema import FormSchema
from triage_model.ensemble.meta_learners import MetaLearner
from triage_model.ensemble.model import Model, OutOfFoldPredictions, ParentModel, Predictor
from triage_model.ensemble.penalties import Penalties
from triage_model.ensemble.stack import Stack
from triage_model.errors import ModelFormatError
from triage_model.evaluation.reference_profile import ReferenceProfile
from triage_model.evaluation.report import ModelCard, TrainingReport
from triage_model.features.feature_set import FeatureSet
from triage_model.features.history import EventTimeline
from triage_model.features.interactions import PairwiseInteractions
from triage_model.features.policy import PolicyFeatures
from triage_model.features.registry import EXTRACTORS
from triage_model.io_utils import open_atomic
from triage_model.learners.neural.inputs import NetworkInputs
from triage_model.learners.neural.learners import OnnxNetwork
from triage_model.learners.neural.quantization import QuantizedMatrix
from triage_model.learners.neural.shapley import ShapEstimator
from triage_model.learners.registry import LEARNERS
from triage_model.learners.splines import PiecewiseLinear
from triage_model.persistence.bounded_zip import open_archive, read_array, read_entry
from triage_model.persistence.migrations import VERSION, upgrade_state
from triage_model.persistence.probes import ProbeSet
from triage_model.serialization import get_stored_keys
from triage_model.text.embeddings import WordVectors
from triage_model.text.spelling import SpellingDictionary

FORMAT_NAME = "triage-model"
_MANIFEST_ENTRY, _STATE_ENTRY = "manifest.json", "model.json"
_MAX_INLINE_LIST_LENGTH = 1000
_SCHEMA_ADAPTER = TypeAdapter(FormSchema)

# The only types that loading can instantiate. The tags are part of the file format.
_TYPES_BY_TAG: dict[str, type[Any]] = {
    "model": Model,
    "ancestor": ParentModel,
    "scorer": Predictor,
    "card": ModelCard,
    "training_rows": OutOfFoldPredictions,
    "settings": TrainingConfig,
    "report": TrainingReport,
    "profile": ReferenceProfile,
    "probes": ProbeSet,
    "schema": FormSchema,
    "penalties": Penalties,
    "policy_features": PolicyFeatures,
    "feature_set": FeatureSet,
    "combinations": PairwiseInteractions,
    "stack": Stack,
    "combiner": MetaLearner,
    "curves": PiecewiseLinear,
    "network_view": NetworkInputs,
    "network_graphs": OnnxNetwork,
    "network_game": ShapEstimator,
    "quantized_matrix": QuantizedMatrix,
    "timeline": EventTimeline,
    "dictionary": SpellingDictionary,
    "word_vectors": WordVectors,
    **{f"family.{name}": extractor for name, extractor in EXTRACTORS.items()},
    **{f"member.{name}": learner for name, learner in LEARNERS.items()},
}
_TAGS_BY_TYPE = {stored_type: tag for tag, stored_type in _TYPES_BY_TAG.items()}


def save_model(model: Model, path: Path) -> None:
    """Write `model` to `path` atomically."""
    with open_atomic(path) as file:
        write_model(model, file)


def load_model(path: Path) -> Model:
    """Load and verify the model at `path`. Raise `ModelFormatError` if it is unusable."""
    with _open_model_file(path) as file:
        return read_model(file, path.name)


def load_summary(path: Path) -> tuple[ModelCard, TrainingReport]:
    """Read only the card and the training report, which is faster than `load_model`."""
    with _open_model_file(path) as file, open_archive(file, path.name) as archive:
        version = json.loads(read_entry(archive, _MANIFEST_ENTRY))["version"]
        state = upgrade_state(json.loads(read_entry(archive, _STATE_ENTRY)), version)["fields"]
        return _deserialize_node(state["card"], {}, {}), _deserialize_node(state["report"], {}, {})


def write_model(model: Model, file: BinaryIO) -> None:
    """Write `model` as a zip archive to the binary `file`."""
    entry_names: dict[bytes, str] = {}
    state = json.dumps(_serialize_value(model, "model", entry_names), indent=1).encode()
    entries = {_STATE_ENTRY: state} | {name: content for content, name in entry_names.items()}
    checksums = {name: sha256(content).hexdigest() for name, content in entries.items()}
    manifest = json.dumps(
        {"format": FORMAT_NAME, "version": VERSION, "sha256": checksums}, indent=1
    )
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in ({_MANIFEST_ENTRY: manifest.encode()} | entries).items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)


def read_model(file: BinaryIO, file_name: str) -> Model:
    """Read and verify a model from `file`. `file_name` is used in error messages."""
    with open_archive(file, file_name) as archive:
        manifest = json.loads(read_entry(archive, _MANIFEST_ENTRY))
        entries = _read_verified_entries(archive, manifest, file_name)
        state = upgrade_state(json.loads(entries[_STATE_ENTRY]), manifest["version"])
        model = _deserialize_node(state, entries, {})
        if not isinstance(model, Model):
            raise TypeError(type(model))
        if model.probes:
            model.probes.verify_scores(model, file_name)
        return model


def _open_model_file(path: Path) -> BinaryIO:
    try:
        return path.open("rb")
    except OSError as error:
        raise ModelFormatError(f"The model {path} could not be read: {error.strerror}.") from error


def _read_verified_entries(
    archive: zipfile.ZipFile, manifest: dict[str, Any], file_name: str
) -> dict[str, bytes]:
    """Verify checksums before a library parses an entry: corrupt trees can abort the process."""
    if manifest["format"] != FORMAT_NAME:
        raise ValueError(manifest["format"])
    if manifest["version"] > VERSION:
        raise ModelFormatError(
            f"{file_name} was made by a newer Triage, so update Triage to use it."
        )
    entries = {name: read_entry(archive, name) for name in manifest["sha256"]}
    for name, content in entries.items():
        if sha256(content).hexdigest() != manifest["sha256"][name]:
            raise ValueError(name)
    return entries


def _serialize_value(value: Any, entry_label: str, entry_names: dict[bytes, str]) -> Any:
    """Convert `value` to JSON data. Large values go to `entry_names`, deduplicated by content."""

    def add_entry(extension: str, content: bytes) -> dict[str, str]:
        return {
            "entry": entry_names.setdefault(
                content, f"{len(entry_names):03}-{entry_label}.{extension}"
            ),
            "as": extension,
        }

    if isinstance(value, np.ndarray):
        buffer = BytesIO()
        np.save(buffer, value, allow_pickle=False)
        return add_entry("npy", buffer.getvalue())
    if isinstance(value, bytes):
        return add_entry("bin", value)
    if isinstance(value, list):
        items = [_serialize_value(item, entry_label, entry_names) for item in value]
        return (
            add_entry("json", json.dumps(items).encode())
            if len(value) > _MAX_INLINE_LIST_LENGTH
            else items
        )
    if isinstance(value, dict):
        return {
            "items": {
                key: _serialize_value(item, entry_label, entry_names) for key, item in value.items()
            }
        }
    if isinstance(value, FormSchema):
        return {"type": "schema", "json": _SCHEMA_ADAPTER.dump_python(value, mode="json")}
    if isinstance(value, BaseModel):
        return {"type": _TAGS_BY_TYPE[type(value)], "json": value.model_dump(mode="json")}
    if is_dataclass(value):
        tag = _TAGS_BY_TYPE[type(value)]
        state = {
            key: _serialize_value(getattr(value, attribute), f"{tag}.{key}", entry_names)
            for attribute, key in get_stored_keys(_TYPES_BY_TAG[tag]).items()
        }
        return {"type": tag, "fields": state}
    return value


def _deserialize_node(node: Any, entries: dict[str, bytes], cache: dict[str, Any]) -> Any:
    """Invert `_serialize_value`. Equal nodes, such as the word vectors, become one object."""
    if isinstance(node, list):
        return [_deserialize_node(child, entries, cache) for child in node]
    if not isinstance(node, dict):
        return node
    # Entries are cached by name alone, so repeated references allocate only once.
    key = json.dumps(node.get("entry", node))
    if key not in cache:
        match node:
            case {"entry": name, "as": "npy"}:
                cache[key] = read_array(entries[name])
            case {"entry": name, "as": "json"}:
                cache[key] = json.loads(entries[name])
            case {"entry": name, "as": "bin"}:
                cache[key] = entries[name]
            case {"items": items}:
                cache[key] = {
                    name: _deserialize_node(child, entries, cache) for name, child in items.items()
                }
            case {"type": "schema", "json": state}:
                cache[key] = _SCHEMA_ADAPTER.validate_python(state)
            case {"type": tag, "json": state}:
                cache[key] = _TYPES_BY_TAG[tag].model_validate(state, by_name=False)
            case {"type": tag, "fields": state}:
                field_names = {
                    stored_key: name
                    for name, stored_key in get_stored_keys(_TYPES_BY_TAG[tag]).items()
                }
                values = _deserialize_node({"items": state}, entries, cache)
                cache[key] = _TYPES_BY_TAG[tag](
                    **{field_names[stored_key]: values[stored_key] for stored_key in values}
                )
    return cache[key]
