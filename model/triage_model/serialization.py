"""Stored keys, which stay fixed when a Python attribute is renamed.

A renamed dataclass field declares `field(metadata={"key": "old_name"})`, and a renamed Pydantic
field `Field(alias="old_name")`. Any other field is stored under its own name.
"""

from dataclasses import fields
from typing import Any

from pydantic import BaseModel


class AliasedModel(BaseModel, frozen=True, validate_by_name=True, serialize_by_alias=True):
    """Base of the records in model files, TOML settings and `--json` output.

    Code passes field names. Validate stored data with `by_name=False`, to accept only aliases.
    """


def get_stored_keys(dataclass_type: type[Any]) -> dict[str, str]:
    """Map each field name of `dataclass_type` to its key in the model file."""
    return {field.name: field.metadata.get("key", field.name) for field in fields(dataclass_type)}
