"""Parses the times that are neither ISO 8601 nor Unix times, on Arrow arrays of text. This module needs no Spark.

A time is a float64 of microseconds since 1970, which is exact until the year 2255, or NaN for text that does not fit.
"""

import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

MICROSECONDS_PER_DAY = 86_400_000_000
MICROSECONDS_PER_UNIT = {
    "seconds": 1e6,
    "milliseconds": 1e3,
    "microseconds": 1.0,
    "nanoseconds": 1e-3,
    "days": MICROSECONDS_PER_DAY,
}
SPREADSHEET_EPOCH_DAY = 25_569
SPREADSHEET_DAY_RANGE = (3000, 80_000)
DIGIT_PATTERNS = (
    "yyyyMMdd",
    "yyyyMMddHH",
    "yyyyMMddHHmm",
    "yyyyMMddHHmmss",
    "yyyyMMddHHmmssSSS",
    "ddMMyyyy",
    "MMddyyyy",
)
DATE_ORDERS = ("DMY", "MDY", "YMD")
YEAR_RANGE = (1800, 2200)
ZONE_OFFSETS = {
    **dict.fromkeys(("Z", "UTC", "UT", "GMT", "WET"), "+00:00"),
    **dict.fromkeys(("CET", "WEST"), "+01:00"),
    **dict.fromkeys(("CEST", "EET", "SAST"), "+02:00"),
    **dict.fromkeys(("EEST", "MSK"), "+03:00"),
    **dict.fromkeys(("JST", "KST"), "+09:00"),
    **dict.fromkeys(("MST", "PDT"), "-07:00"),
    **{"AEST": "+10:00", "AEDT": "+11:00", "NZST": "+12:00", "NZDT": "+13:00"},
    **{"EDT": "-04:00", "EST": "-05:00", "MDT": "-06:00", "PST": "-08:00"},
}
"""The abbreviations with one usual meaning. BST, IST and CST have several."""

_MONTHS = pa.array(["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"])
_DATE_FIELD = r"\d{1,4}|[a-z]{3,9}"
_WRITTEN_TIME = (
    r"(?i)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +)?"
    rf"(?P<first>{_DATE_FIELD})(?:st|nd|rd|th)?[-/., ]+(?P<second>{_DATE_FIELD})(?:st|nd|rd|th)?[-/., ]+"
    r"(?P<third>\d{1,4})\.?"
    r"(?:[ ,T_:]+(?:at )?(?P<hour>\d\d?)[:.](?P<minute>\d\d)(?:[:.](?P<seconds>\d\d(?:[.,]\d+)?))?"
    r"[ \x{202f}]*(?P<meridiem>[ap]m)?)? *(?P<zone>[+-]\d[\d:]*|[a-z][\w/+:-]*)?$"
)


class WrittenTimes(NamedTuple):
    """Each field is an array with one entry for each text."""

    microseconds: np.ndarray
    has_clock: np.ndarray
    depends_on_order: np.ndarray
    """True for a date such as 01/02/2024."""
    has_unknown_zone: np.ndarray


def parse_numbers(texts: pa.Array) -> np.ndarray:
    """Return float64 values, with NaN for other text. A comma before three digits may be a thousands mark."""
    is_number = pc.match_substring_regex(texts, r"^-?\d+(?:\.\d+(?:E\d\d?)?|,(?:\d\d?|\d{4,}))?$")
    numbers = pc.replace_substring(pc.if_else(is_number, texts, None), ",", ".").cast(pa.float64())
    return numbers.to_numpy(zero_copy_only=False)


def parse_numeric_times(texts: pa.Array, number_format: str, zone: str | None = None) -> np.ndarray:
    """`number_format` is a unit, `spreadsheet`, `yyyy` or one of `DIGIT_PATTERNS`. `zone` applies to clock times."""
    numbers = parse_numbers(texts)
    if number_format in MICROSECONDS_PER_UNIT:
        microseconds = np.round(numbers * MICROSECONDS_PER_UNIT[number_format])
        return np.where(np.abs(microseconds) < 2.5e17, microseconds, np.nan)
    if number_format == "spreadsheet":
        is_day = (numbers >= SPREADSHEET_DAY_RANGE[0]) & (numbers <= SPREADSHEET_DAY_RANGE[1])
        microseconds = np.where(is_day, np.round((numbers - SPREADSHEET_EPOCH_DAY) * 86_400) * 1e6, np.nan)
        return np.where(microseconds % MICROSECONDS_PER_DAY > 0, _convert_to_utc(microseconds, zone), microseconds)
    is_whole = (numbers % 1 == 0) & (numbers > 0) & (numbers < 10 ** len(number_format))
    # Seventeen digits are more than a float64 holds, so plain digits are cast directly.
    digits = pc.if_else(pc.match_substring_regex(texts, r"^\d{1,18}$"), texts, None).cast(pa.int64())
    remainder = pc.coalesce(digits, np.where(is_whole, numbers, 0).astype(np.int64)).to_numpy()
    fields = {"MM": 1, "dd": 1, "HH": 0, "mm": 0, "ss": 0, "SSS": 0}
    values: dict[str, np.ndarray] = {name: np.full(len(texts), default) for name, default in fields.items()}
    for match in reversed(list(re.finditer(r"(.)\1*", number_format))):
        remainder, values[match[0]] = np.divmod(remainder, 10 ** len(match[0]))
    dates = _compose_dates(np.where(is_whole, values["yyyy"], np.nan), values["MM"], values["dd"])
    microseconds = dates + _compose_clocks(values["HH"], values["mm"], values["ss"] + values["SSS"] / 1000)
    return _convert_to_utc(microseconds, zone) if "HH" in number_format else microseconds


def parse_written_times(texts: pa.Array, date_order: str | None, zone: str | None) -> WrittenTimes:
    """Parse text such as `31/12/2024 23:59` or `Dec 31, 2024`. `zone` applies where the text has no usable one."""
    match = pc.extract_regex(texts, _WRITTEN_TIME)
    fields = {field.name: pc.struct_field(match, field.name).fill_null("") for field in match.type}
    date_fields = [fields[name] for name in ("first", "second", "third")]
    numbers = np.array([parse_numbers(field) for field in date_fields])
    lengths = np.array([pc.binary_length(field) for field in date_fields])
    month_numbers = np.array([_parse_month_names(field) for field in date_fields])
    is_symmetric = (numbers[0] == numbers[1]) & (lengths[2] == 4)
    depends_on_order = (lengths[0] <= 2) & ~np.isnan(numbers[0] + numbers[1]) & ~is_symmetric
    orders = np.select(
        [depends_on_order, np.isnan(numbers[0]), lengths[0] == 4], [date_order or "", "MDY", "YMD"], default="DMY"
    )
    dates = np.full(len(texts), np.nan)
    for order in DATE_ORDERS:
        year, month, day = (order.index(letter) for letter in "YMD")
        full_years = np.select(
            [lengths[year] == 4, lengths[year] == 2], [numbers[year], (numbers[year] + 50) % 100 + 1950], np.nan
        )
        order_dates = _compose_dates(full_years, np.fmax(numbers[month], month_numbers[month]), numbers[day])
        dates = np.where(orders == order, order_dates, dates)

    hours, minutes = (parse_numbers(fields[name]) for name in ("hour", "minute"))
    seconds = np.nan_to_num(parse_numbers(pc.replace_substring(fields["seconds"], ",", ".")))
    meridiem = pc.utf8_lower(fields["meridiem"])
    is_am, is_pm = (pc.equal(meridiem, name).to_numpy(zero_copy_only=False) for name in ("am", "pm"))
    hours = np.where(is_am | is_pm, hours % 12 + 12 * is_pm, hours)
    has_clock = ~np.isnan(hours)
    microseconds = np.where(has_clock, dates + _compose_clocks(hours, minutes, seconds), dates)

    has_unknown_zone = np.zeros(len(texts), bool)
    zones = fields["zone"].dictionary_encode()
    for index, name in enumerate(zones.dictionary.to_pylist()):
        is_in_zone = (zones.indices.to_numpy() == index) & has_clock
        try:
            microseconds[is_in_zone] = _convert_to_utc(microseconds[is_in_zone], _resolve_zone(name, zone))
        except pa.ArrowInvalid, KeyError:
            microseconds[is_in_zone] = np.nan
            has_unknown_zone |= is_in_zone
    return WrittenTimes(microseconds, has_clock, depends_on_order, has_unknown_zone)


def _parse_month_names(texts: pa.Array) -> np.ndarray:
    indices = pc.index_in(pc.utf8_lower(pc.utf8_slice_codeunits(texts, 0, 3)), _MONTHS)
    return indices.cast(pa.float64()).to_numpy(zero_copy_only=False) + 1


def _compose_dates(years: np.ndarray, months: np.ndarray, days: np.ndarray) -> np.ndarray:
    is_valid = (years >= YEAR_RANGE[0]) & (years <= YEAR_RANGE[1]) & (months >= 1) & (months <= 12) & (days >= 1)
    month_indices = np.where(is_valid, (years - 1970) * 12 + months - 1, 0).astype(np.int64)
    first_days, next_first_days = (
        (month_indices + offset).astype("datetime64[M]").astype("datetime64[D]").astype(np.int64) for offset in (0, 1)
    )
    day_indices = first_days + days - 1
    return np.where(is_valid & (day_indices < next_first_days), day_indices * float(MICROSECONDS_PER_DAY), np.nan)


def _compose_clocks(hours: np.ndarray, minutes: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    is_valid = (hours < 24) & (minutes < 60) & (seconds < 60)
    return np.where(is_valid, (hours * 60 + minutes) * 60e6 + np.floor(seconds * 1e6 + 1e-3), np.nan)


def _resolve_zone(name: str, default_zone: str | None) -> str | None:
    """Return a region or an offset. Raises `KeyError` for an abbreviation that only `default_zone` could explain."""
    if offset := re.fullmatch(r"(?i)(?:UTC|GMT)?([+-])(\d\d?):?(\d\d)?", name):
        return f"{offset[1]}{offset[2]:0>2}:{offset[3] or '00'}"
    if "/" in name:
        return name
    if not name or (default_zone and name.upper() not in ZONE_OFFSETS):
        return default_zone
    return ZONE_OFFSETS[name.upper()]


def _convert_to_utc(local_microseconds: np.ndarray, zone: str | None) -> np.ndarray:
    if zone is None:
        return local_microseconds
    is_missing = np.isnan(local_microseconds)
    local_times = pa.array(np.nan_to_num(local_microseconds).astype(np.int64), pa.timestamp("us"))
    instants = pc.assume_timezone(local_times, zone, ambiguous="earliest", nonexistent="latest")
    return np.where(is_missing, np.nan, instants.cast(pa.int64()).to_numpy())
