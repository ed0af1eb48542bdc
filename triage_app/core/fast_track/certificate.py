"""The one-page HTML certificate of an audit's approvals. It names no application."""

from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from triage_app.core.fast_track.report import FastTrackReport, format_share
from triage_app.core.readers import LoadedBatch
from triage_model.array_types import IntArray
from triage_model.errors import TriageError
from triage_model.evaluation.fairness import (
    POOLED_GROUP_NAME,
    iter_sensitive_features,
    pool_small_groups,
)
from triage_model.io_utils import open_atomic


class GroupShare(NamedTuple):
    name: str
    row_count: int
    fast_tracked_share: float


def check_certificate_path(path: Path, loaded_batch: LoadedBatch) -> None:
    if path.suffix.lower() not in (".html", ".htm"):
        raise TriageError(f"{path.name} cannot hold the certificate: its name must end in .html.")
    loaded_batch.check_not_source(path)


def write_certificate(report: FastTrackReport, loaded_batch: LoadedBatch, path: Path) -> None:
    """Atomically write `path`. Raises `TriageError` if no approval of the audit is in force."""
    from jinja2 import Environment, StrictUndefined

    check_certificate_path(path, loaded_batch)
    if not (report.audit and report.audit.approval and len(report.fast_tracked_rows)):
        raise TriageError("There is no certificate: no application of this batch is fast-tracked.")
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    environment.filters |= {"share": format_share, "number": "{:,}".format}
    template = (files(__package__) / "certificate.html").read_text("utf-8")
    page = environment.from_string(template).render(
        audit=report.audit,
        approval=report.audit.approval,
        lane=report.audit.approval.lane,
        batch_name=loaded_batch.path.name,
        row_count=len(loaded_batch.batch),
        fast_tracked_count=len(report.fast_tracked_rows),
        groups_by_title={
            title: _compute_group_shares(values, report.fast_tracked_rows)
            for title, values in iter_sensitive_features(loaded_batch.batch)
            if values.nunique() > 1
        },
    )
    with open_atomic(path) as file:
        file.write(page.encode(errors="replace"))


def _compute_group_shares(values: pd.Series, fast_tracked_rows: IntArray) -> list[GroupShare]:
    is_fast_tracked = pd.Series(np.isin(np.arange(len(values)), fast_tracked_rows))
    groups = is_fast_tracked.groupby(pool_small_groups(values).to_numpy())
    shares = [GroupShare(str(name), len(group), float(group.mean())) for name, group in groups]
    return sorted(shares, key=lambda share: share.name == POOLED_GROUP_NAME)
