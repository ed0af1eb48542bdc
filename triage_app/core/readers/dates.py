"""Date parsing with dateutil. An ambiguous day and month order is never guessed."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from dateutil.parser import parse
from numpy.typing import NDArray

from triage_app.core.readers.raw_table import RawTable, to_bool_array
from triage_app.core.readers.values import encode_distinct_values, parse_numbers
from triage_model.array_types import BoolArray, FloatArray

SECONDS_PER_DAY = 86_400
UNIX_EPOCH = datetime(1970, 1, 1)
EXCEL_EPOCH_SECONDS = (datetime(1899, 12, 30) - UNIX_EPOCH).days * SECONDS_PER_DAY
# A value outside these years is a placeholder, a typing error or not a date.
MIN_TIMESTAMP_SECONDS, MAX_TIMESTAMP_SECONDS = (
    (datetime(year, 1, 1) - UNIX_EPOCH).days * SECONDS_PER_DAY for year in (1980, 2100)
)
_MAX_DATE_LENGTH = 60

# dateutil takes 50 µs a call and nearly all timestamps are distinct, but few days are. So the time
# of day and its zone are split off. A value without a match is parsed whole.
_TIME_OF_DAY_PATTERN = (
    r"^(?P<day>.*?)(?:(?:t|:|,? (?:at |@ |- )?)(?P<hours>\d\d?)[:.](?P<minutes>[0-5]\d)"
    r"(?:[:.](?P<seconds>[0-5]\d)(?:[.,:]\d+)?)?(?: ?(?P<half>[ap])\.? ?m\b)?"
    r"(?:[^\d.:]|\.\D|\.$)*(?:[+-]\d\d?(?::?\d\d)?\D*)?)?$"
)
_NUMERIC_DATE_REGEX = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)\D*)?(\d\d?)[-/. ] ?\d\d?[-/. ] ?\d+"
)


def parse_date_column(table: RawTable, header: str) -> NDArray[np.datetime64]:
    """Return the local times as written, NaT if unknown. A time zone is dropped, not applied."""
    with suppress(pa.ArrowInvalid):  # fast path for a column of ISO 8601 values
        times = table[header].cast(pa.timestamp("s")).cast(pa.int64()).to_numpy()
        if _is_plausible(times).all():
            return np.array(times, "datetime64[s]")

    values, codes = encode_distinct_values(table[header])
    numbers = parse_numbers(values, ".")[0]
    seconds, is_ambiguous = np.full(len(values), np.nan), np.zeros(len(values), bool)
    excel_seconds = np.round(numbers * SECONDS_PER_DAY) + EXCEL_EPOCH_SECONDS
    for candidate in (excel_seconds, numbers, numbers / 1000):  # then Unix seconds or milliseconds
        seconds = np.where(_is_plausible(candidate), np.floor(candidate), seconds)
    is_text = np.isnan(seconds)
    seconds[is_text], is_ambiguous[is_text] = _parse_timestamps(values.filter(is_text))
    is_known = _is_plausible(seconds)
    is_unreadable = ~is_known & ~is_ambiguous & to_bool_array(pc.not_equal(values, ""))
    table.report_cells(is_unreadable[codes], header, "{} is not a date, so it counts as unknown")
    table.report_cells(
        is_ambiguous[codes],
        header,
        "{} may have the day or the month first, so it counts as unknown: "
        "write dates as 2024-01-31",
    )
    return np.where(is_known, seconds, np.nan)[codes].astype("datetime64[s]")


def _is_plausible(seconds: FloatArray) -> BoolArray:
    return (seconds >= MIN_TIMESTAMP_SECONDS) & (seconds < MAX_TIMESTAMP_SECONDS)


def _parse_timestamps(values: pa.Array) -> tuple[FloatArray, BoolArray]:
    text = pc.replace_substring(pc.utf8_lower(values), "noon", "12:00")
    parts = pc.extract_regex(pc.replace_substring(text, "midnight", "0:00"), _TIME_OF_DAY_PATTERN)
    hours, minutes, seconds = (
        pc.utf8_lpad(parts.field(name), 1, "0").cast(pa.int64()).to_numpy()
        for name in ("hours", "minutes", "seconds")
    )
    is_am, is_pm = (to_bool_array(pc.equal(parts.field("half"), half)) for half in "ap")
    hours = np.where((is_am | is_pm) & (hours <= 12), hours % 12 + 12 * is_pm, hours)
    time_of_day = np.where(hours < 24, hours * 3600 + minutes * 60 + seconds, np.nan)
    dates = parts.field("day").dictionary_encode()
    date_seconds, is_ambiguous = _parse_dates(dates.dictionary.to_pylist())
    codes = dates.indices.to_numpy()
    return date_seconds[codes] + time_of_day, is_ambiguous[codes]


def _parse_dates(dates: Sequence[str]) -> tuple[FloatArray, BoolArray]:
    """Return seconds since 1970 and an ambiguity mask.

    Unambiguous dates determine the day and month order of the others.
    """
    day_first, month_first = (
        np.array([_parse_date(text, is_day_first) for text in dates], float)
        for is_day_first in (True, False)
    )
    is_day_first_only = np.isnan(month_first) & ~np.isnan(day_first)
    is_month_first_only = np.isnan(day_first) & ~np.isnan(month_first)
    has_day_first, has_month_first = is_day_first_only.any(), is_month_first_only.any()
    if not has_day_first and not has_month_first:
        has_day_first = any(re.fullmatch(r"\d\d?\. ?\d\d?\. ?\d+", text) for text in dates)
    is_ambiguous = (np.abs(day_first - month_first) > 0) & (has_day_first == has_month_first)
    seconds = np.where(
        is_day_first_only | (~is_month_first_only & has_day_first), day_first, month_first
    )
    return np.where(is_ambiguous, np.nan, seconds), is_ambiguous


def _parse_date(text: str, is_day_first: bool) -> float:
    """Return `text` as seconds since 1970, or NaN if it is incomplete or has the other order."""
    # 16-04-27 and 160427 may start with the year.
    if len(text) > _MAX_DATE_LENGTH or re.fullmatch(r"\d\d?-\d\d?-\d\d|\d{0,7}", text):
        return np.nan
    numeric_date = _NUMERIC_DATE_REGEX.match(text)
    try:
        # dateutil takes a missing field from `default`, so two defaults expose one.
        time, other_time = (
            parse(
                text, default=default, dayfirst=is_day_first and bool(numeric_date), ignoretz=True
            )
            for default in (datetime(4, 1, 1), datetime(8, 3, 2))
        )
    except (ValueError, ArithmeticError):
        return np.nan
    first_field = time.day if is_day_first else time.month
    if time != other_time or (numeric_date and int(numeric_date[1]) != first_field):
        return np.nan
    return (time - UNIX_EPOCH).total_seconds()
