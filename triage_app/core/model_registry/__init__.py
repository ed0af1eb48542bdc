"""The installed models: the starter and the user's own, of which one is active."""

from triage_app.core.model_registry.entry import STARTER_KEY, RegistryEntry
from triage_app.core.model_registry.registry import (
    ActiveModelError,
    ModelRegistry,
    validate_model_name,
)

__all__ = [
    "STARTER_KEY",
    "ActiveModelError",
    "ModelRegistry",
    "RegistryEntry",
    "validate_model_name",
]
