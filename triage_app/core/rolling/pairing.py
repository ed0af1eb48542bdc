"""Finds the rows of an added file that are versions of applications in the queue."""

from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from triage_app.core.readers import LoadedBatch
from triage_app.core.review.identity import BatchIdentities, MatchCandidate, match_candidates
from triage_app.core.storage.contents import get_answers, iter_contents
from triage_app.core.storage.digests import VersionDigest
from triage_app.core.tolerance import is_date_only, is_rounded_id
from triage_model.array_types import BoolArray
from triage_model.data.teacher_ids import is_placeholder_id
from triage_model.progress import Progress

# The Jaccard similarity of word pairs from which two texts are versions of one application.
MIN_REVISION_SIMILARITY = 0.5
MAX_FIRST_ROW_NUMBER = 2


class RowVersion(NamedTuple):
    row: int
    candidate: MatchCandidate
    digest: VersionDigest
    teacher_id: str
    answers: list[str]


VersionPair = tuple[RowVersion, RowVersion]  # (added row, queue row)


def pair_versions(queue: LoadedBatch, added: LoadedBatch, progress: Progress) -> list[VersionPair]:
    """Return one-to-one pairs. Only rows that share an id, teacher or first answer are read.

    The store's rules apply first. An equal id then suffices if the ids prove to identify
    applications. Rows whose ids are absent or row numbers need other evidence.
    """
    batches = (added, queue)
    identities = [BatchIdentities(loaded_batch) for loaded_batch in batches]
    is_numbered = any(map(_has_row_number_ids, identities))
    lacks_ids = is_numbered or not all(side.has_id.all() for side in identities)
    masks = _mask_shared_values(*(side.normalized_ids for side in identities))
    masks = [mask & side.has_id for mask, side in zip(masks, identities, strict=True)]
    if lacks_ids or any(side.has_long_id.any() for side in identities):
        questions = [key for key in added.batch.schema.question_keys if _is_answered(batches, key)]
        for key in ("teacher", *questions[:1]):
            added_values, queue_values = (
                pc.utf8_trim_whitespace(pa.table(side.batch.applications[[key]])[key])
                for side in batches
            )
            shared = _mask_shared_values(added_values, queue_values, key != "teacher")
            masks = [mask | other for mask, other in zip(masks, shared, strict=True)]
    added_rows, queue_rows = (
        _read_versions(loaded_batch, side, mask, progress)
        for loaded_batch, side, mask in zip(batches, identities, masks, strict=True)
    )

    pairs: list[VersionPair] = []

    def accept_pairs(accepted: Iterable[VersionPair]) -> None:
        for pair in accepted:
            pairs.append(pair)
            del added_rows[pair[0].row], queue_rows[pair[1].row]

    certain = _match_rows(added_rows, queue_rows, is_same_series=False)
    accept_pairs(pair for pair in certain if not is_numbered or _is_confirmed(pair))
    same_id = _pair_by_id(added_rows, queue_rows)
    unconfirmed_rows = {pair[0].row for pair in same_id if not _is_confirmed(pair)}
    # Files that each restart their numbering share many ids between unrelated texts.
    are_ids_reliable = 2 * len(unconfirmed_rows) <= min(len(added.batch), len(queue.batch))
    accept_pairs(
        pair
        for pair in same_id
        if pair[0].row not in unconfirmed_rows
        or (not is_numbered and (are_ids_reliable or _has_same_teacher(pair)))
    )
    if lacks_ids:
        sides = [_discard_ids(rows) if is_numbered else rows for rows in (added_rows, queue_rows)]
        accept_pairs(filter(_is_confirmed, _match_rows(*sides, is_same_series=True)))
    return pairs


def _has_row_number_ids(identities: BatchIdentities) -> bool:
    """Return whether the ids count rows from about 1, as a file's own numbering does."""
    ids = identities.normalized_ids.filter(identities.has_id)
    if not pc.all(pc.match_substring_regex(ids, r"^[0-9]{0,9}$")).as_py():
        return False
    numbers = np.array(pc.utf8_lpad(ids, 1, "0").cast(pa.int64()))
    return bool(numbers.min() <= MAX_FIRST_ROW_NUMBER and numbers.max() <= 2 * len(ids) + 2)


def _is_answered(batches: Iterable[LoadedBatch], key: str) -> bool:
    tables = (loaded_batch.batch.applications for loaded_batch in batches)
    return all(key in table and (table[key] != "").any() for table in tables)


def _mask_shared_values(
    added: pa.Array, queue: pa.Array, includes_empty: bool = True
) -> list[BoolArray]:
    """Return a mask of each side's values that the other has. Only `added` is hashed whole."""
    values = pc.unique(added if includes_empty else added.filter(pc.not_equal(added, "")))
    queue_mask = pc.is_in(queue, values)
    added_mask = pc.is_in(added, pc.unique(queue.filter(queue_mask)))
    return [np.array(added_mask, bool), np.array(queue_mask, bool)]


def _read_versions(
    loaded_batch: LoadedBatch, identities: BatchIdentities, mask: BoolArray, progress: Progress
) -> dict[int, RowVersion]:
    batch, rows, versions = loaded_batch.batch, np.flatnonzero(mask), {}
    # Gathering the rows first is faster, because they are few and scattered.
    contents = iter_contents(batch.take_rows(rows), np.arange(len(rows)), progress)
    for row, content in zip(rows.tolist(), contents, strict=True):
        digest = VersionDigest.from_content(content)
        candidate = identities.build_candidate(row, content, digest.text_digest)
        answers = list(get_answers(content).values())
        versions[row] = RowVersion(row, candidate, digest, content["teacher"], answers)
    return versions


def _match_rows(
    added_rows: dict[int, RowVersion], queue_rows: dict[int, RowVersion], *, is_same_series: bool
) -> list[VersionPair]:
    matches = match_candidates(
        (version.candidate for version in added_rows.values()),
        (version.candidate._replace(row_or_key=str(row)) for row, version in queue_rows.items()),
        is_same_series=is_same_series,
    )
    return [
        (added_rows[int(added.row_or_key)], queue_rows[int(queued.row_or_key)])
        for added, queued in matches
    ]


def _pair_by_id(
    added_rows: dict[int, RowVersion], queue_rows: dict[int, RowVersion]
) -> list[VersionPair]:
    """Pair the last rows with each id, whatever their times, unless their teachers differ."""
    added_by_id, queue_by_id = (
        {
            identity.source_id.lstrip("0"): version
            for version in rows.values()
            if (identity := version.candidate.identity).has_id
            and not is_rounded_id(identity.source_id)
        }
        for rows in (added_rows, queue_rows)
    )
    pairs = [(added, queue_by_id[key]) for key, added in added_by_id.items() if key in queue_by_id]
    return [
        pair
        for pair in pairs
        if len({version.candidate.identity.teacher_digest for version in pair} - {None}) < 2
    ]


def _discard_ids(rows: dict[int, RowVersion]) -> dict[int, RowVersion]:
    def discard_id(candidate: MatchCandidate) -> MatchCandidate:
        return candidate._replace(identity=candidate.identity._replace(has_id=False))

    return {
        row: version._replace(candidate=discard_id(version.candidate))
        for row, version in rows.items()
    }


def _has_same_teacher(pair: VersionPair) -> bool:
    added, queued = (version.candidate.identity.teacher_digest for version in pair)
    return added == queued and not is_placeholder_id(pair[0].teacher_id)


def _is_confirmed(pair: VersionPair) -> bool:
    """Return whether the text, or the teacher and clock time, show that `pair` is related."""
    added, queued = pair
    minute = added.candidate.identity.submitted_minute
    if added.digest.text_digest == queued.digest.text_digest or (
        minute is not None
        and minute == queued.candidate.identity.submitted_minute
        and not is_date_only(minute)
        and _has_same_teacher(pair)
    ):
        return True
    first, second = (set(pairwise(" ".join(version.answers).split())) for version in pair)
    return len(first & second) >= MIN_REVISION_SIMILARITY * max(len(first | second), 1)
