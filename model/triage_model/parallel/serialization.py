"""Serialisation of task payloads to bytes that are opaque to Dask."""

from dataclasses import fields, is_dataclass
from io import BytesIO
from typing import Any

from cloudpickle import Pickler

from triage_model.data.feature_matrix import FeatureMatrix
from triage_model.progress import Progress


def serialize_payload(value: object) -> bytes:
    """Pickle `value` for another process, which reads it with `pickle.loads`."""
    with BytesIO() as file:
        _TaskPickler(file).dump(value)
        return file.getvalue()


class _TaskPickler(Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Progress):
            return Progress, ()
        if isinstance(value, FeatureMatrix):  # Send the shared sparse indices only once.
            return FeatureMatrix.from_arrays, (value.dense, value.counts, value.weights.data)
        if is_dataclass(value) and not isinstance(value, type) and hasattr(value, "__dict__"):
            # Send only the fields: cached properties are large, and ONNX sessions cannot be
            # pickled.
            state = {field.name: getattr(value, field.name) for field in fields(value)}
            return object.__new__, (type(value),), state
        return super().reducer_override(value)
