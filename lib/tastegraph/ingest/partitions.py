"""What a file's path says about its rows: `key=value` columns, the period of a date partition, and the person."""

import posixpath
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from urllib.parse import unquote

import pyarrow as pa
from pyspark.sql import functions as F

from tastegraph.errors import UserError
from tastegraph.ingest.formats import get_stem
from tastegraph.ingest.schema import MAIN_LOGS
from tastegraph.ingest.sources import RawInput, Source
from tastegraph.settings import Plays
from tastegraph.storage import File

NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
DATE_KEY = r"(?i)(?:\w+_)?(?:date|day|month|year|dt|ds|ym|ymd)"
DATE_VALUE = r"(\d{4})(?:-(\d\d?)(?:-(\d\d?)(?:[-T ].*)?)?|(\d\d)(?:(\d\d)(?:\d\d)?)?)?"
"""Without hyphens, a month and a day have two digits each, so `202412` is December and never 2 January."""
GENERIC_NAME = (
    r"[\d\W_]*|.*=.*|part\W.*|data|endsong.*|streaming_?history.*|spotify\b.*|my_?(?:spotify_)?data.*"
    r"|(?:plays|ratings|listens|scrobbles|history|log|export)[\d\W_]*"
)
"""The names of files and directories that do not name a person."""


@dataclass(frozen=True)
class Period:
    start: datetime
    end: datetime


def parse_partition(file: File, source: Source) -> dict[str, str | None]:
    """Return the `key=value` directories inside the input. One above it may date a snapshot of the whole history."""
    partition = {}
    for directory in source.get_relative_path(file).split("/")[:-1]:
        key, separator, value = unquote(directory).partition("=")
        if separator and key:
            partition[key] = None if value == NULL_PARTITION else value
    return partition


def parse_period(partition: Mapping[str, str | None]) -> Period | None:
    """Return the UTC year, month or day that a partition names."""
    fields: dict[str, int] = {}
    for key, value in partition.items():
        if not value or not re.fullmatch(DATE_KEY, key):
            continue
        unit = key.lower().rpartition("_")[2]
        if unit in ("month", "day") and re.fullmatch(r"\d\d?", value):
            fields[unit] = int(value)
        elif (match := re.fullmatch(DATE_VALUE, value)) and 1900 <= int(match[1]) <= 2200:
            numbers = [int(group) for group in match.groups() if group]
            fields |= dict(zip(("year", "month", "day"), numbers, strict=False))
        else:
            return None
    if "year" not in fields or ("day" in fields and "month" not in fields):
        return None
    try:
        start = datetime(fields["year"], fields.get("month", 1), fields.get("day", 1), tzinfo=UTC)
    except ValueError:
        return None
    if "day" in fields:
        return Period(start, start + timedelta(1))
    return Period(start, (start + timedelta(31 if "month" in fields else 366)).replace(day=1))


def get_periods(source: Source) -> dict[File, Period | None]:
    is_log = source.name in MAIN_LOGS
    return {file: parse_period(parse_partition(file, source)) if is_log else None for file in source.files}


def list_keys(source: Source) -> list[str]:
    """Return the partition keys that are columns. Those that give a period are not, unless a setting names them."""
    partitions = [parse_partition(file, source) for file in source.files]
    has_periods = any(get_periods(source).values())

    def is_column(key: str) -> bool:
        if key in source.configured_headers.values() or not re.fullmatch(DATE_KEY, key):
            return True
        return not has_periods and all(key in partition for partition in partitions)

    return list(filter(is_column, dict.fromkeys(key for partition in partitions for key in partition)))


def prune_partitions(source: Source, until: datetime | None, config: Plays) -> Source:
    """Drop the periods from `until` on. Those before a look-back go too, unless they tell what users have heard."""
    periods = get_periods(source)
    known_periods = [period for period in periods.values() if period]
    if not known_periods:
        return source
    start = datetime.min.replace(tzinfo=UTC)
    if source.name == "plays" and config.look_back_days and not config.ever_heard:
        # The log ends within its last period, at the earliest on that period's first day.
        now = datetime.now(UTC)
        last_start = max((period.start for period in known_periods if period.start <= now), default=now)
        start = (until or last_start + timedelta(1)) - timedelta(config.look_back_days)
    files = tuple(
        file
        for file, period in periods.items()
        if period is None or (period.end > start and (until is None or period.start < until))
    )
    if not files:
        raise UserError(f"{source.label} has no day within the history. Check --until and plays.look_back_days.")
    return replace(source, files=files)


def find_person_name(file: File, source: Source) -> str | None:
    """Return the user from the nearest `user.json`, or else the first name in the path that may be a person's."""
    for directory in sorted(source.directory_users, key=len, reverse=True):
        if file.path.startswith(f"{directory}/"):
            return source.directory_users[directory]
    names = (source.get_relative_path(file) or file.name).split("/")
    stems = [name[: len(get_stem(name))] for name in names]
    if source.user_from_path and stems[1:]:
        return stems[0]
    if source.user_from_path and len(source.files) > 1:
        return stems[-1]
    person_name = next((stem for stem in stems if not re.fullmatch(GENERIC_NAME, stem, re.IGNORECASE)), None)
    is_numbered_person = stems[0].isdigit() and stems[1:] and not re.fullmatch(r"(19|20)\d\d", stems[0])
    return stems[0] if is_numbered_person else person_name


def get_file_user(file: File, source: Source) -> str:
    """As `find_person_name`, with the name of the enclosing directory where the path inside the input names nobody."""
    names = [name[: len(get_stem(name))] for name in reversed(posixpath.dirname(file.path).split("/"))]
    specific_names = (name for name in names if not re.fullmatch(GENERIC_NAME, name, re.IGNORECASE))
    return find_person_name(file, source) or next(specific_names, get_stem(file.name))


def attach_path_columns(raw: RawInput, source: Source, get_uri: Callable[[str], str]) -> RawInput:
    """Add the columns that the paths give. A log with no time column takes the start of each file's period."""
    values: dict[str, pa.Array] = {}
    for column, key in raw.mapping.partition_keys.items():
        values[column] = pa.array([parse_partition(file, source).get(key) for file in source.files], pa.string())
    if raw.mapping.user_from_path:
        values["user"] = pa.array([get_file_user(file, source) for file in source.files], pa.string())
    periods = list(get_periods(source).values())
    if "time" not in (*raw.rows.columns, *values) and any(periods):
        values["time"] = pa.array([period and period.start.date() for period in periods], pa.date32())
    if not values:
        return raw
    table = pa.table({"file": [get_uri(file.path) for file in source.files], **values})
    file_values = F.broadcast(raw.rows.sparkSession.createDataFrame(table).withColumn("is_listed", F.lit(True)))
    rows = raw.rows.join(file_values, "file", "left")
    is_listed = F.coalesce("is_listed", F.raise_error(F.concat(F.lit("Unlisted input file "), "file")))
    return replace(raw, rows=rows.where(is_listed).drop("is_listed"))
