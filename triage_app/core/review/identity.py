"""The rules that identify two rows as the same application, and two files as the same batch."""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cached_property
from hashlib import sha256
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from triage_app.core.arrow_utils import iter_text_bytes
from triage_app.core.form_fields import get_title_key, get_titles
from triage_app.core.readers import LoadedBatch
from triage_app.core.readers.joined_batch import JoinedBatch, get_origin_sources
from triage_app.core.storage.answer_digests import (
    DIGEST_LENGTH,
    EMPTY_ANSWER_DIGEST,
    align_text_digests,
    hash_text_field,
    parse_answer_digests,
)
from triage_app.core.storage.contents import ApplicationContent
from triage_app.core.storage.digests import hash_teacher_id
from triage_app.core.storage.types import ApplicationIdentity
from triage_app.core.tolerance import (
    are_ids_compatible,
    are_times_compatible,
    find_long_numbers,
    is_date_only,
    is_long_number,
    is_rounded_id,
)
from triage_model.array_types import BoolArray, IntArray
from triage_model.data.batch import to_arrow_array
from triage_model.data.verbatim import restore_verbatim_text

PLACEHOLDER_ID_PATTERN = r"^row \d+$"  # what the reader substitutes for an empty id
# Approximate matching is quadratic within a group, such as the rows with one text.
MAX_COMPARISONS_PER_GROUP = 250_000


class MatchCandidate(NamedTuple):
    """A batch row or a stored application version, to be matched with one of the other kind.

    `has_long_teacher_id` marks a row whose teacher digest changes if a spreadsheet rounds the id.
    """

    row_or_key: int | str
    identity: ApplicationIdentity
    text_digest: str
    has_long_teacher_id: bool = False


class BatchIdentities:
    """The identities of a batch's rows.

    A row that `is_ambiguous` lacks an id, or both teacher and time, so it can be matched only
    within a series of batches. In a joined batch, a row has the identity that it has in the file
    where it first appeared, which `source_indices` gives.
    """

    def __init__(self, loaded_batch: LoadedBatch) -> None:
        self._batch = loaded_batch.batch
        self._applications = table = loaded_batch.batch.applications
        ids = to_arrow_array(table["id"])
        self.normalized_ids = strip_leading_zeros(ids)
        is_placeholder = np.array(pc.match_substring_regex(ids, PLACEHOLDER_ID_PATTERN))
        self.sources = loaded_batch.sources if isinstance(loaded_batch, JoinedBatch) else ()
        self.source_indices = get_origin_sources(loaded_batch)
        source_has_ids = [source.has_ids for source in self.sources] or [loaded_batch.has_ids]
        self.has_id: BoolArray = ~is_placeholder & np.array(source_has_ids)[self.source_indices]
        self.has_long_id: BoolArray = find_long_numbers(ids)
        is_anonymous = ((table["teacher"] == "") & table["submitted"].isna()).to_numpy()
        self.is_ambiguous: BoolArray = is_anonymous | ~self.has_id

    @cached_property
    def _occurrence_indices(self) -> IntArray:
        """Each row's number of earlier rows with its id in its file."""
        encoded = self.normalized_ids.dictionary_encode()
        if len(encoded.dictionary) == len(encoded):
            return np.zeros(len(encoded), np.int64)
        groups = self.source_indices * len(encoded) + encoded.indices.to_numpy()
        return np.asarray(pd.Series(groups).groupby(groups).cumcount())

    def get_identity(self, row: int, content: ApplicationContent) -> ApplicationIdentity:
        seconds = content["submitted"]
        return ApplicationIdentity(
            content["id"],
            bool(self.has_id[row]),
            int(self._occurrence_indices[row]),
            hash_teacher_id(content["teacher"]),
            None if seconds is None else seconds // 60,
        )

    def build_candidate(
        self, row: int, content: ApplicationContent, text_digest: str
    ) -> MatchCandidate:
        return MatchCandidate(
            row, self.get_identity(row, content), text_digest, is_long_number(content["teacher"])
        )

    def find_rounding_candidates(self, stored: Sequence[MatchCandidate]) -> BoolArray:
        """Return a mask of the rows that may match one of `stored` if either id was rounded."""
        if self.has_long_id.any():
            long_ids = [
                candidate for candidate in stored if is_long_number(candidate.identity.source_id)
            ]
            if long_ids:
                return self.has_long_id & self.match_title_or_time(long_ids)
        return np.zeros_like(self.has_long_id)

    def match_title_or_time(self, candidates: Sequence[MatchCandidate]) -> BoolArray:
        """Return a mask of the rows that share a title or a submission minute with `candidates`."""
        if get_title_key(self._batch.schema) is None:  # any answer may identify a row
            return np.ones(len(self._batch), bool)
        titles = {candidate.text_digest[:DIGEST_LENGTH] for candidate in candidates}
        minutes = [
            candidate.identity.submitted_minute
            for candidate in candidates
            if candidate.identity.submitted_minute is not None
        ]
        row_minutes = self._applications["submitted"].to_numpy().astype(np.int64) // 60
        row_titles = get_titles(restore_verbatim_text(self._batch, ["title"])).tolist()
        has_title = [hash_text_field(title) in titles for title in row_titles]
        return np.array(np.isin(row_minutes, minutes) | has_title)

    @cached_property
    def fingerprint(self) -> str:
        """The batch id. It includes the text only if some rows are ambiguous.

        A joined batch has that of its first file, so it keeps its undo history and position.
        """
        if self.sources:
            return self.sources[0].fingerprint
        digest = sha256(self._applications["submitted"].to_numpy().tobytes())
        schema, table = self._batch.schema, restore_verbatim_text(self._batch).applications
        keys = (
            schema.question_keys if schema.has_default_questions else sorted(schema.question_keys)
        )
        for name in ("id", "teacher", *(keys if self.is_ambiguous.any() else ())):
            for chunk in iter_text_bytes(table[name]):
                digest.update(chunk)
        return digest.hexdigest()[:32]


def strip_leading_zeros(ids: pa.Array) -> pa.Array:
    """Return `ids` without leading zeros, which spreadsheets drop."""
    return pc.utf8_ltrim(ids, "0")


MatchKeyFunction = Callable[[MatchCandidate], Hashable]
# Among rows with the same identity, prefer the same text and occurrence, then the same text.
SAME_TEXT_KEYS: list[MatchKeyFunction] = [
    lambda candidate: (candidate.text_digest, _get_occurrence_key(candidate)),
    lambda candidate: candidate.text_digest,
]
ANY_TEXT_KEYS: list[MatchKeyFunction] = [
    lambda candidate: _get_occurrence_key(candidate),
    lambda _: None,
]
SAME_TITLE_KEYS: list[MatchKeyFunction] = [
    lambda candidate: (candidate.text_digest[:DIGEST_LENGTH], _get_occurrence_key(candidate))
]
# From the most specific to the least, so that a tie under one key is resolved by an earlier one.
APPROXIMATE_KEYS: list[MatchKeyFunction] = [
    lambda candidate: (
        candidate.text_digest,
        candidate.identity.source_id.lstrip("0"),
        candidate.identity.occurrence_index,
    ),
    lambda candidate: (candidate.text_digest, candidate.identity.submitted_minute),
    lambda candidate: candidate.text_digest,
    lambda candidate: candidate.identity.source_id.lstrip("0"),
    lambda candidate: (candidate.text_digest[:DIGEST_LENGTH], candidate.identity.teacher_digest),
]


def match_candidates(
    row_candidates: Iterable[MatchCandidate],
    stored_candidates: Iterable[MatchCandidate],
    *,
    is_same_series: bool,
) -> list[tuple[MatchCandidate, MatchCandidate]]:
    """Return one-to-one (row, stored application) pairs.

    A pair agrees on each of id, teacher and time that both sides have. Unless `is_same_series`,
    that must include the id and at least one other field. Exact matches take precedence over those
    that allow for a time zone, a missing time of day or a rounded id.
    """
    row_candidates, stored_candidates = list(row_candidates), list(stored_candidates)
    # A version that was stored before the form's questions changed must still match by text.
    aligned_digests = align_text_digests(
        {row.text_digest for row in row_candidates},
        {stored.text_digest for stored in stored_candidates},
    )
    stored_candidates = [
        stored._replace(text_digest=aligned_digests[stored.text_digest])
        if stored.text_digest in aligned_digests
        else stored
        for stored in stored_candidates
    ]
    pairs = _pair_exactly(row_candidates, stored_candidates, is_same_series)
    for key in APPROXIMATE_KEYS:
        matched = {candidate.row_or_key for pair in pairs for candidate in pair}
        row_candidates = [
            candidate for candidate in row_candidates if candidate.row_or_key not in matched
        ]
        stored_candidates = [
            candidate for candidate in stored_candidates if candidate.row_or_key not in matched
        ]
        pairs += _pair_approximately(row_candidates, stored_candidates, key, is_same_series)
    return pairs


def _pair_exactly(
    rows: Sequence[MatchCandidate], stored: Sequence[MatchCandidate], is_same_series: bool
) -> list[tuple[MatchCandidate, MatchCandidate]]:
    plans = []
    for (row_fields, row_group), (stored_fields, stored_group) in product(
        _group_by_known_fields(rows), _group_by_known_fields(stored)
    ):
        shared_fields = row_fields & stored_fields
        # An export turns row numbers into ids.
        if "id" in row_fields and shared_fields - {"id"} and not is_same_series:
            shared_fields |= {"id"}
        elif not is_same_series:
            continue
        is_identifying = "id" in shared_fields or len(shared_fields) > 1
        keys = SAME_TEXT_KEYS + (ANY_TEXT_KEYS if is_identifying else SAME_TITLE_KEYS)
        # Distinct applications can share a rounded id, so it needs the same text.
        unrounded = [
            candidate for candidate in row_group if not is_rounded_id(candidate.identity.source_id)
        ]
        plans += [
            (
                rank,
                shared_fields,
                key,
                row_group if key in SAME_TEXT_KEYS else unrounded,
                stored_group,
            )
            for rank, key in enumerate(keys)
        ]

    pairs = []
    matched: set[int | str] = set()
    for _, shared_fields, key, row_group, stored_group in sorted(
        plans, key=lambda plan: (plan[0], -len(plan[1]))
    ):
        stored_by_key: dict[Hashable, deque[MatchCandidate]] = defaultdict(deque)
        for candidate in stored_group:
            if candidate.row_or_key not in matched:
                stored_by_key[_build_identity_key(candidate, shared_fields), key(candidate)].append(
                    candidate
                )
        for row in row_group if stored_by_key else ():
            queue = (
                None
                if row.row_or_key in matched
                else stored_by_key.get((_build_identity_key(row, shared_fields), key(row)))
            )
            while queue:
                # A stored application is queued once for each of its versions.
                if (match := queue.popleft()).row_or_key not in matched:
                    pairs.append((row, match))
                    matched |= {row.row_or_key, match.row_or_key}
                    break
    return pairs


def _pair_approximately(
    rows: Sequence[MatchCandidate],
    stored: Sequence[MatchCandidate],
    key: MatchKeyFunction,
    is_same_series: bool,
) -> list[tuple[MatchCandidate, MatchCandidate]]:
    """Return the compatible pairs with an equal `key` in which neither side has an alternative."""
    groups: dict[Hashable, tuple[list[MatchCandidate], list[MatchCandidate]]] = {}
    for candidate in stored if rows else ():
        groups.setdefault(key(candidate), ([], []))[1].append(candidate)
    for row in rows if groups else ():
        if group := groups.get(key(row)):
            group[0].append(row)
    # Keyed by row and application, because each version of an application is a candidate.
    matches = {
        (row.row_or_key, other.row_or_key): (row, other)
        for row_group, stored_group in groups.values()
        if len(row_group) * len(stored_group) <= MAX_COMPARISONS_PER_GROUP
        for row, other in product(row_group, stored_group)
        if _are_compatible(row, other, is_same_series)
    }
    match_counts = Counter(row_or_key for pair in matches for row_or_key in pair)
    return [
        (row, other)
        for row, other in matches.values()
        if match_counts[row.row_or_key] == match_counts[other.row_or_key] == 1
    ]


def _are_compatible(row: MatchCandidate, stored: MatchCandidate, is_same_series: bool) -> bool:
    row_identity, stored_identity = row.identity, stored.identity
    minutes = [
        minute
        for minute in (row_identity.submitted_minute, stored_identity.submitted_minute)
        if minute is not None
    ]
    has_times = len(minutes) == 2
    if has_times and not are_times_compatible(*minutes):
        return False
    has_teachers = None not in (row_identity.teacher_digest, stored_identity.teacher_digest)
    has_same_teacher = (
        has_teachers and row_identity.teacher_digest == stored_identity.teacher_digest
    )
    if has_teachers and not has_same_teacher and not (row.has_long_teacher_id and has_times):
        return False
    if is_same_series and not (row_identity.has_id and stored_identity.has_id):
        return row.text_digest == stored.text_digest
    if not (
        row_identity.has_id
        and are_ids_compatible(row_identity.source_id, stored_identity.source_id)
    ):
        return False
    if row.text_digest == stored.text_digest:
        return is_same_series or has_times or has_same_teacher or row.has_long_teacher_id

    has_same_title = row.text_digest[:DIGEST_LENGTH] == stored.text_digest[:DIGEST_LENGTH]
    if is_rounded_id(row_identity.source_id) or is_rounded_id(stored_identity.source_id):
        has_clock_times = has_times and not any(map(is_date_only, minutes))
        return has_same_teacher and has_same_title and has_clock_times
    if has_same_teacher:
        # Daily files can reuse an id for one teacher id, at times that resemble a zone change.
        return has_times and _share_text_field(row.text_digest, stored.text_digest)
    return has_times and has_same_title and not has_teachers


def _share_text_field(first_digest: str, second_digest: str) -> bool:
    """Return whether the text digests agree on at least one non-empty field."""
    shared = (
        parse_answer_digests(first_digest).items() & parse_answer_digests(second_digest).items()
    )
    return any(answer != EMPTY_ANSWER_DIGEST for _, answer in shared)


def _group_by_known_fields(
    candidates: Iterable[MatchCandidate],
) -> list[tuple[set[str], Sequence[MatchCandidate]]]:
    groups = defaultdict(list)
    for candidate in candidates:
        _, has_id, _, teacher, minute = candidate.identity
        groups[has_id, teacher is not None, minute is not None].append(candidate)
    names = ("id", "teacher", "minute")
    return [
        ({name for name, is_known in zip(names, flags, strict=True) if is_known}, group)
        for flags, group in groups.items()
    ]


def _build_identity_key(candidate: MatchCandidate, shared_fields: set[str]) -> Hashable:
    source_id, _, _, teacher, minute = candidate.identity
    return (
        "id" in shared_fields and source_id.lstrip("0"),
        "teacher" in shared_fields and teacher,
        "minute" in shared_fields and minute,
    )


def _get_occurrence_key(candidate: MatchCandidate) -> Hashable:
    return candidate.identity.source_id, candidate.identity.occurrence_index
