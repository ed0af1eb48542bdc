"""Digests that distinguish an edited application from the same one in another file format."""

import re
from typing import Any, NamedTuple, Self

from triage_app.core.form_fields import find_amount_column
from triage_app.core.storage.answer_digests import (
    are_texts_compatible,
    compute_digest,
    compute_text_digest,
)
from triage_app.core.storage.contents import ApplicationContent, get_answers, get_content_schema
from triage_model.data.hashing import normalize_spacing
from triage_model.data.verbatim import get_verbatim_text

AMOUNT_TOLERANCE = 0.005
_SCIENTIFIC_NOTATION_REGEX = re.compile(r"\d([.,]\d+)?E\+\d+")


# The SQL columns of the `VersionDigest` fields, in field order.
DIGEST_COLUMNS = ("text", "cart", "lines", "quantity", "cost")


class VersionDigest(NamedTuple):
    """`text_digest` is from `compute_text_digest`. Cart fields are None if unknown."""

    text_digest: str
    cart_digest: str | None
    lines_digest: str | None
    cart_quantity: float | None
    total_cost: float | None

    def to_row(self) -> dict[str, Any]:
        return dict(zip(DIGEST_COLUMNS, self, strict=True))

    @classmethod
    def from_content(cls, content: ApplicationContent) -> Self:
        items = sorted(filter(None, map(normalize_spacing, content["cart"].split("\n"))))
        lines = sorted(
            f"{normalize_spacing(description)} {quantity} {price and round(price, 2)}"
            for description, quantity, price in content["lines"]
        )
        answers = {key: get_verbatim_text(content, key) for key in get_answers(content)}
        return cls(
            compute_text_digest(get_verbatim_text(content, "title"), answers),
            compute_digest("\n".join(items)) if items else None,
            compute_digest("\n".join(lines)) if lines else None,
            content["cart_quantity"],
            _get_total_cost(content),
        )

    def is_compatible_with(self, other: "VersionDigest") -> bool:
        """Return whether both the texts and the carts are compatible."""
        return self == other or (
            are_texts_compatible(self.text_digest, other.text_digest)
            and self.is_cart_compatible_with(other)
        )

    def is_cart_compatible_with(self, other: "VersionDigest") -> bool:
        """Return whether the cart fields that are known on both sides are equal."""
        digests = [(self.cart_digest, other.cart_digest), (self.lines_digest, other.lines_digest)]
        amounts = [(self.cart_quantity, other.cart_quantity), (self.total_cost, other.total_cost)]
        return all(a is None or b is None or a == b for a, b in digests) and all(
            a is None or b is None or abs(a - b) <= AMOUNT_TOLERANCE for a, b in amounts
        )

    def is_superset_of(self, other: "VersionDigest") -> bool:
        """Return whether this is compatible with `other` and has every field that `other` has."""
        return self.is_compatible_with(other) and all(
            a is not None or b is None for a, b in zip(self, other, strict=True)
        )


def _get_total_cost(content: ApplicationContent) -> float | None:
    """Return the cart's total, or else the amount requested on a form without carts."""
    cost: float | None = content["total_cost"]
    if cost is None and (column := find_amount_column(get_content_schema(content))):
        cost = content["extra_numbers"].get(column.key) or None
    return cost


def hash_teacher_id(teacher_id: str) -> str | None:
    """Return a digest of `teacher_id`, or None if it is empty or was rounded by a spreadsheet.

    Only the digest is indexed, so a name or email address used as an id does not survive erasure.
    """
    if not teacher_id or _SCIENTIFIC_NOTATION_REGEX.fullmatch(teacher_id):
        return None
    return compute_digest(teacher_id.lstrip("0").casefold())
