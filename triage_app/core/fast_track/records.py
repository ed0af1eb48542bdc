"""An audit as stored by an `AuditBackend`. Field names are part of the stored format."""

from base64 import b64decode, b64encode
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np
from pydantic import BaseModel, TypeAdapter

from triage_app.core.fast_track.bound import CertifiedLane
from triage_app.core.storage.repositories.policies import PolicyRepository
from triage_model.array_types import FloatArray, IntArray
from triage_model.errors import TriageError

_AUDITS_POLICY = "fast-track audits"
_POPULATION_POLICY = "fast-track population {}"
_POPULATION_DTYPES = {
    "identities": "<i8",
    "titles": "<i8",
    "checksums": "<i8",
    "error_log_odds": "<f8",
    "coverage_hashes": "<i8",
}
_DRAWN_POLICY = "fast-track drawn {}"
_DRAWN_DTYPES = {"versions": "<i8", "texts": "<i8"}


class DrawnRound(BaseModel):
    """`sampled_indices` count from the audit's first candidate."""

    length: int
    sampling_rate: float
    sampled_indices: list[int]


class Approval(BaseModel):
    reviewer: str
    approved_at: datetime
    max_error: float
    lane: CertifiedLane


class Audit(BaseModel):
    """`bet` and drawn `rounds` never change. `max_error` is the limit last applied.

    `application_keys` has the store keys of the sampled candidates that were decided, by candidate
    index, so that their outcomes still count in a file that omits them. `blind_row_hashes` has
    `RowHashes.ids_and_dates` of the current round's sample and decoys.
    """

    id: str
    model_name: str
    bet: float
    max_error: float
    rounds: list[DrawnRound] = []
    application_keys: dict[int, str] = {}
    blind_row_hashes: list[int] = []
    approval: Approval | None = None


@dataclass(frozen=True, eq=False)
class Population:
    """An audit's candidates, in their fixed order. It is written once.

    `checksums` are of their contents at the start. `coverage_hashes` has the identities of the
    file's other rows too. See `RowHashes`.
    """

    identities: IntArray
    titles: IntArray
    checksums: IntArray
    error_log_odds: FloatArray
    coverage_hashes: IntArray


@dataclass(frozen=True, eq=False)
class DrawnHashes:
    """The contents of the drawn candidates, as they were when their round was drawn."""

    versions: IntArray
    texts: IntArray


_AUDITS_ADAPTER = TypeAdapter(list[Audit])


def load_audits(values: PolicyRepository) -> list[Audit]:
    """Return all audits, oldest first."""
    try:
        return _AUDITS_ADAPTER.validate_python(values.get_value(_AUDITS_POLICY) or [])
    except ValueError as error:
        raise TriageError("The stored fast-track audits cannot be read.") from error


def save_audit(values: PolicyRepository, audit: Audit) -> None:
    audits_by_id = {stored.id: stored for stored in [*load_audits(values), audit]}
    value = _AUDITS_ADAPTER.dump_python(list(audits_by_id.values()), mode="json")
    values.set_value(_AUDITS_POLICY, value)


def load_population(values: PolicyRepository, audit_id: str) -> Population:
    return Population(
        **_load_arrays(values, _POPULATION_POLICY.format(audit_id), _POPULATION_DTYPES)
    )


def save_population(values: PolicyRepository, audit_id: str, population: Population) -> None:
    _save_arrays(values, _POPULATION_POLICY.format(audit_id), _POPULATION_DTYPES, population)


def load_drawn_hashes(values: PolicyRepository, audit_id: str) -> DrawnHashes:
    return DrawnHashes(**_load_arrays(values, _DRAWN_POLICY.format(audit_id), _DRAWN_DTYPES))


def save_drawn_hashes(values: PolicyRepository, audit_id: str, hashes: DrawnHashes) -> None:
    _save_arrays(values, _DRAWN_POLICY.format(audit_id), _DRAWN_DTYPES, hashes)


def _load_arrays(values: PolicyRepository, name: str, dtypes: dict[str, str]) -> dict[str, Any]:
    value = values.get_value(name)
    return {key: np.frombuffer(b64decode(value[key]), dtype) for key, dtype in dtypes.items()}


def _save_arrays(
    values: PolicyRepository, name: str, dtypes: dict[str, str], record: object
) -> None:
    value = {
        key: b64encode(getattr(record, key).astype(dtype).tobytes()).decode()
        for key, dtype in dtypes.items()
    }
    values.set_value(name, value)
