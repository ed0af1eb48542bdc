"""The digest of an application's answers, and its comparison across versions of a form.

A text digest starts with one digest for each of `DEFAULT_SCHEMA`'s questions. That is all of it for
a form with those questions. Any other form appends a (key digest, answer digest) pair per question.
"""

from collections import defaultdict
from collections.abc import Mapping
from functools import lru_cache
from hashlib import sha256

from triage_model.data.hashing import normalize_spacing
from triage_model.data.schema import DEFAULT_SCHEMA

DIGEST_LENGTH = 16
_DEFAULT_KEYS = DEFAULT_SCHEMA.question_keys
_PREFIX_LENGTH = DIGEST_LENGTH * len(_DEFAULT_KEYS)
_MAX_ALIGNMENT_CANDIDATES = 50


def compute_digest(text: str) -> str:
    return sha256(text.encode()).hexdigest()[:DIGEST_LENGTH]


def hash_text_field(text: str) -> str:
    """Return a digest of `text` that ignores differences in whitespace."""
    return compute_digest(normalize_spacing(text))


EMPTY_ANSWER_DIGEST = hash_text_field("")
_hash_key = lru_cache(1024)(compute_digest)


def compute_text_digest(title: str, answers: Mapping[str, str]) -> str:
    """Return the text digest of `answers`, which are by question key, in any order."""
    digests = {key: hash_text_field(answer) for key, answer in answers.items()}
    if digests.keys() == set(_DEFAULT_KEYS):
        return "".join(digests[key] for key in _DEFAULT_KEYS)
    prefix = hash_text_field(title).ljust(_PREFIX_LENGTH, "0")
    return prefix + "".join(_hash_key(key) + digests[key] for key in sorted(digests))


def parse_answer_digests(text_digest: str) -> dict[str, str]:
    """Return the digest of each answer in `text_digest`, by the digest of its question's key."""
    parts = [
        text_digest[start : start + DIGEST_LENGTH]
        for start in range(0, len(text_digest), DIGEST_LENGTH)
    ]
    if pairs := parts[len(_DEFAULT_KEYS) :]:
        return dict(zip(pairs[::2], pairs[1::2], strict=False))
    return dict(zip(map(_hash_key, _DEFAULT_KEYS), parts, strict=False))


def list_nonempty_answers(text_digest: str) -> set[str]:
    """Return the digests of the non-empty answers in `text_digest`."""
    return set(parse_answer_digests(text_digest).values()) - {EMPTY_ANSWER_DIGEST}


def are_texts_compatible(first_digest: str, second_digest: str) -> bool:
    """Return whether two text digests differ only by added, removed or renamed questions.

    If each has an answer that the other lacks, a renamed question may have been edited.
    """
    if first_digest == second_digest:
        return True
    first, second = parse_answer_digests(first_digest), parse_answer_digests(second_digest)
    if any(first[key] != second[key] for key in first.keys() & second.keys()):
        return False
    first_answers, second_answers = map(list_nonempty_answers, (first_digest, second_digest))
    return first_answers <= second_answers or second_answers <= first_answers


def align_text_digests(row_digests: set[str], stored_digests: set[str]) -> dict[str, str]:
    """Map each stored digest that is not in `row_digests` to the only compatible one, if any."""
    unmatched = stored_digests - row_digests
    if not unmatched or max(map(len, row_digests | unmatched)) <= _PREFIX_LENGTH:
        return {}
    digests_by_answer = defaultdict(list)
    for digest in row_digests:
        for answer in list_nonempty_answers(digest):
            digests_by_answer[answer].append(digest)
    aligned = {}
    for stored in unmatched:
        groups = map(digests_by_answer.get, list_nonempty_answers(stored))
        candidates = min(filter(None, groups), key=len, default=[])
        if len(candidates) <= _MAX_ALIGNMENT_CANDIDATES:
            matches = [digest for digest in candidates if are_texts_compatible(digest, stored)]
            if len(matches) == 1:
                aligned[stored] = matches[0]
    return aligned
