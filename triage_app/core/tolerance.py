"""Whether two ids or two timestamps can be one value before and after a lossy conversion."""

import math
import re
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from triage_model.array_types import BoolArray

MINUTES_PER_DAY = 24 * 60
# UTC offsets are multiples of 15 minutes, from -12:00 to +14:00.
UTC_OFFSET_STEP_MINUTES = 15
MAX_UTC_OFFSET_MINUTES = 14 * 60
MAX_ZONE_DIFFERENCE_MINUTES = 26 * 60
# A spreadsheet stores 15 significant digits. From 12 digits on it displays, and saves to CSV, 6.
STORED_DIGIT_COUNT = 15
DISPLAYED_DIGIT_COUNT = 6
MAX_EXACT_DOUBLE = 2**53
LONG_NUMBER_PATTERN = r"^0*([1-9][0-9]{11,39}(\.0+)?|[1-9]([.,][0-9]{1,20})?[eE]\+?[1-3][0-9])$"
_LONG_NUMBER = re.compile(LONG_NUMBER_PATTERN)


def is_long_number(identifier: str) -> bool:
    """Whether a spreadsheet can round `identifier`, or already has."""
    return _LONG_NUMBER.match(identifier) is not None


def find_long_numbers(identifiers: pa.Array) -> BoolArray:
    """Return a mask of the `identifiers` that match `LONG_NUMBER_PATTERN`."""
    return np.array(pc.match_substring_regex(identifiers, LONG_NUMBER_PATTERN), bool)


def is_rounded_id(identifier: str) -> bool:
    """Whether `identifier` has the form of a rounded number, which distinct ids can share."""
    return is_long_number(identifier) and _get_max_error(identifier) > 0


def are_ids_compatible(first: str, second: str) -> bool:
    """Whether the ids are equal, or one is a rounded or truncated form of the other."""
    if first.lstrip("0") == second.lstrip("0"):
        return True
    if not (is_long_number(first) and is_long_number(second)):
        return False
    difference = abs(_parse_number(first) - _parse_number(second))
    return difference <= max(_get_max_error(first), _get_max_error(second))


def is_date_only(minute: int) -> bool:
    """Return whether `minute` (since the epoch) is midnight, as for a date without a time."""
    return minute % MINUTES_PER_DAY == 0


def are_times_compatible(first_minute: int, second_minute: int) -> bool:
    """Whether the clock times can be one instant in two time zones, or one is the other's date."""
    difference = abs(first_minute - second_minute)
    if difference <= MAX_ZONE_DIFFERENCE_MINUTES and difference % UTC_OFFSET_STEP_MINUTES == 0:
        return True
    return any(
        is_date_only(date)
        and -MAX_UTC_OFFSET_MINUTES <= time - date < MINUTES_PER_DAY + MAX_UTC_OFFSET_MINUTES
        for date, time in ((first_minute, second_minute), (second_minute, first_minute))
    )


def _parse_number(identifier: str) -> int:
    return int(Decimal(identifier.replace(",", ".")))


def _get_max_error(identifier: str) -> int:
    """The largest distance to an id that `identifier` can be a rounded form of."""
    value, float_error = _parse_number(identifier), 0
    shortest = int(Decimal(repr(float(value))))
    # A workbook stores a double, whose exact digits hide the zeros that rounding left.
    if value > MAX_EXACT_DOUBLE and value in (shortest, int(float(value))):
        value, float_error = shortest, int(math.ulp(value))
    digits = str(value)
    significant_count = len(digits.rstrip("0"))
    if "e" not in identifier.lower():
        if len(digits) <= STORED_DIGIT_COUNT:
            is_exact = significant_count > DISPLAYED_DIGIT_COUNT
        else:
            is_exact = significant_count > STORED_DIGIT_COUNT and not float_error
        if is_exact:
            return 0
        significant_count = max(significant_count, DISPLAYED_DIGIT_COUNT)
    return int(10 ** (len(digits) - significant_count)) - 1 + float_error
