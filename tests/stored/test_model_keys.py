"""The tags and keys of the model file, which are also the TOML keys and `evaluate --json` keys.

After a rename, restore the key as `triage_model/serialization.py` describes. Change
`model_keys.txt` only with a format change, together with a migration.
"""

from dataclasses import dataclass, field
from pathlib import Path
from typing import get_args

import pytest
from pydantic import BaseModel, Field

from triage_model import config
from triage_model.errors import TriageError
from triage_model.evaluation.evaluate import Evaluation
from triage_model.persistence import archive
from triage_model.serialization import AliasedModel, get_stored_keys


def list_nested_keys(path, annotation):
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        assert issubclass(annotation, AliasedModel), path
        for name, info in annotation.model_fields.items():
            assert info.validation_alias == info.serialization_alias, path
            yield (key_path := f"{path}/{info.serialization_alias or name}")
            yield from list_nested_keys(key_path, info.annotation)
    for argument in get_args(annotation):
        yield from list_nested_keys(path, argument)


def list_keys():
    for tag, stored_type in (archive._TYPES_BY_TAG | {"evaluate --json": Evaluation}).items():
        yield tag
        if issubclass(stored_type, BaseModel):
            yield from list_nested_keys(tag, stored_type)
        else:
            yield from (f"{tag}/{key}" for key in get_stored_keys(stored_type).values())


def test_tags_and_keys_match_committed_list():
    expected = Path(__file__).with_name("model_keys.txt").read_text("utf-8").splitlines()
    assert sorted(list_keys()) == expected


class RenamedRecord(AliasedModel, frozen=True):
    row_count: int = Field(alias="rows")


@dataclass(frozen=True)
class RenamedState:
    fill_values: bytes = field(metadata={"key": "stand_ins"})
    record: RenamedRecord


def test_renamed_fields_keep_stored_keys(monkeypatch):
    for tag, stored_type in {"state": RenamedState, "record": RenamedRecord}.items():
        monkeypatch.setitem(archive._TYPES_BY_TAG, tag, stored_type)
        monkeypatch.setitem(archive._TAGS_BY_TYPE, stored_type, tag)
    state, entry_names = RenamedState(b"x", RenamedRecord(row_count=3)), {}
    tree = archive._serialize_value(state, "", entry_names)
    assert tree["fields"] == {
        "stand_ins": {"entry": "000-state.stand_ins.bin", "as": "bin"},
        "record": {"type": "record", "json": {"rows": 3}},
    }
    assert archive._deserialize_node(tree, {entry_names[b"x"]: b"x"}, {}) == state


def test_renamed_setting_keeps_toml_key(monkeypatch, tmp_path):
    class RenamedSettings(config.TrainingConfig, frozen=True):
        new_name: int = Field(default=0, alias="old_name")

    monkeypatch.setattr(config, "TrainingConfig", RenamedSettings)
    monkeypatch.setitem(config.PRESETS, config.Preset.STANDARD, RenamedSettings())
    (path := tmp_path / "settings.toml").write_text("old_name = 4")
    assert config.read_training_config(path).new_name == 4
    path.write_text("new_name = 4")
    with pytest.raises(TriageError, match="no such setting"):
        config.read_training_config(path)
