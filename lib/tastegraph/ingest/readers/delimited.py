"""Reads CSV and TSV files as rows of text fields.

Spark's CSV reader lets a stray quote swallow the rows after it, and misses short rows. Here a field is quoted only if
its closing quote ends it; any other quote is part of the name.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from tastegraph.errors import UserError
from tastegraph.ingest import headers, partitions
from tastegraph.ingest.filesystem import InputStorage
from tastegraph.ingest.readers import headerless
from tastegraph.ingest.readers.heads import read_head, read_heads
from tastegraph.ingest.readers.lines import detect_fatal_error, read_lines
from tastegraph.ingest.readers.multiline import RowSyntax, join_quoted_lines
from tastegraph.ingest.sources import ColumnMapping, RawInput, Source
from tastegraph.storage import shown

SEPARATORS = ",\t;|"
QUOTED_FIELD = r' *+"(?:[^"]++|"")*+" *+'
UNCLOSED_QUOTE = "a quote is not closed"
DATE_VALUE = r"\d{1,4}([-/.])\d\d?\1\d{2,4}(?:[T ].*)?"


@dataclass(frozen=True)
class Dialect:
    separator: str
    """One character. A space stands for any run of spaces and tabs."""
    has_quotes: bool
    names: tuple[str, ...]
    preamble: tuple[str, ...]
    """The header line and the lines above it."""
    layout: str | None = None

    @property
    def open_quote_pattern(self) -> str:
        field = _make_field_pattern(self.separator)
        return rf'^(?:{field}{re.escape(self.separator)})*? *+"(?:[^"]++|"")*+\z'


def read_delimited(storage: InputStorage, source: Source, multiline: bool) -> RawInput:
    heads_by_dialect = defaultdict(list)
    partition_keys = partitions.list_keys(source)
    for head in read_heads(storage, source):
        heads_by_dialect[_detect_dialect(head.lines, source, partition_keys)].append(head)
    first_dialect, (first_head, *_) = next(iter(heads_by_dialect.items()))
    mappings: list[ColumnMapping] = []
    parts = []
    for dialect, heads in heads_by_dialect.items():
        path = shown(heads[0].file.path)
        mappings.append(headers.map_columns(dialect.names, source, path))
        if mappings[-1].indices.keys() != mappings[0].indices.keys():
            raise UserError(
                f"{path} has other columns than {shown(first_head.file.path)}. Give all parts the same header."
            )
        lines = read_lines(storage, source, heads)
        if multiline and dialect.has_quotes:
            lines = join_quoted_lines(
                lines, RowSyntax(dialect.separator, len(dialect.names), dialect.open_quote_pattern)
            )
        parts.append(_split_fields(lines, dialect, mappings[-1]))
    time_headers = _find_time_headers(first_head.lines, first_dialect)
    return RawInput(
        reduce(DataFrame.unionByName, parts), headers.merge_mappings(mappings), first_dialect.layout, time_headers
    )


def peek_header(storage: InputStorage, source: Source) -> list[str]:
    lines = read_head(storage, source.files[0], source).lines
    return list(_detect_dialect(lines, source, partitions.list_keys(source)).names)


def _make_field_pattern(separator: str) -> str:
    escaped = re.escape(separator)
    return rf"(?:{QUOTED_FIELD}(?={escaped}|\z)|[^{escaped}]*+)"


def _split_line(line: str, separator: str) -> list[str]:
    if separator == " ":
        fields = line.split()
    else:
        fields = re.findall(f"({_make_field_pattern(separator)}){re.escape(separator)}", line + separator)
    return [field.strip().strip('"').strip() for field in fields]


def _detect_dialect(lines: Sequence[str], source: Source, partition_keys: Sequence[str]) -> Dialect:
    separators = source.separator or SEPARATORS
    # Spaces are common inside fields, so they separate only where no other reading has the required columns.
    fallback_separators = "" if source.separator else " "

    def has_quotes(separator: str, sample_lines: Sequence[str]) -> bool:
        is_quoted = all(line.lstrip().startswith('"') for line in sample_lines)
        return separator != " " and (separator != "\t" or is_quoted)

    def count_fitting_lines(separator: str) -> int:
        return sum(len(_split_line(line, separator)) == len(source.header) for line in lines)

    def rank_header(candidate: tuple[int, str]) -> tuple[int, ...]:
        line_index, separator = candidate
        names = _split_line(lines[line_index], separator)
        columns = headers.match_headers([*names, *partition_keys], source)
        if headers.find_missing_columns(columns, source):
            return 2, -len(columns), separator == " ", -len(names) * (separator != " "), line_index
        return separator == " ", line_index, -len(names)

    if source.header:
        separator = max(separators + fallback_separators, key=count_fitting_lines)
        return Dialect(separator, has_quotes(separator, lines), source.header, ())
    candidates = [(line_index, separator) for line_index in range(len(lines)) for separator in separators]
    if fallback_separators and not any(separator in "".join(lines) for separator in SEPARATORS if separator != "\t"):
        candidates.append((0, " "))
    line_index, separator = min(candidates, key=rank_header)
    for layout_separator in separators if rank_header((line_index, separator))[0] == 2 else ():
        if layout := headerless.recognize_layout([_split_line(line, layout_separator) for line in lines], source.name):
            return Dialect(layout_separator, has_quotes(layout_separator, lines), layout.header, (), layout.name)
    names = tuple(_split_line(lines[line_index], separator))
    if len(names) == 1 and source.format == "tsv" and not source.separator:
        separator = "\t"
    return Dialect(separator, has_quotes(separator, [lines[line_index]]), names, tuple(lines[: line_index + 1]))


def _find_time_headers(lines: Sequence[str], dialect: Dialect) -> list[str]:
    rows = [_split_line(line, dialect.separator) for line in lines[len(dialect.preamble) :]]
    return [
        name
        for index, name in enumerate(dialect.names)
        if 2 * sum(bool(re.fullmatch(DATE_VALUE, row[index])) for row in rows if index < len(row)) > len(rows)
    ]


def _split_fields(lines: DataFrame, dialect: Dialect, mapping: ColumnMapping) -> DataFrame:
    text = F.col("text")
    fields = F.col("fields")
    field_count = len(dialect.names)
    separator = re.escape(dialect.separator)
    if dialect.separator == " ":
        split_text = F.split(F.btrim(text, F.lit(" \t")), r"[ \t]+")
    else:
        split_text = F.split(text, separator)
    if dialect.has_quotes:
        field_pattern = F.lit(f"({_make_field_pattern(dialect.separator)}){separator}")
        quoted_fields = F.regexp_extract_all(F.concat(text, F.lit(dialect.separator)), field_pattern)
        split_text = F.when(text.contains('"'), quoted_fields).otherwise(split_text)
    # Spreadsheets pad rows with empty fields.
    is_padded = F.array_join(F.slice(fields, field_count + 1, F.size(fields)), "") == ""
    parse_error = (
        detect_fatal_error(text)
        .when(F.lit(dialect.has_quotes) & text.contains('"') & text.rlike(dialect.open_quote_pattern), UNCLOSED_QUOTE)
        .when(F.size(fields) < field_count, "too few fields")
        .when((F.size(fields) > field_count) & ~is_padded, "too many fields")
    )
    is_blank = F.btrim(text, F.lit(f' \t"{dialect.separator}')) == ""
    preamble = [*dialect.preamble, *(f"\ufeff{line}" for line in dialect.preamble[-1:])]
    values = [_unquote_field(F.get(fields, index), dialect).alias(column) for column, index in mapping.indices.items()]
    rows = lines.where(~is_blank & ~text.isin(preamble)).withColumn("fields", split_text)
    return rows.select(*values, "file", "text", parse_error.alias("parse_error"))


def _unquote_field(field: Column, dialect: Dialect) -> Column:
    """In a plain TSV a title may be in quotes, so only doubled quotes show that a program added the outer pair."""
    field = F.trim(field)
    may_be_quoted = F.lit(dialect.has_quotes or dialect.separator == " ") | field.contains('""')
    is_quoted = field.startswith('"') & may_be_quoted & field.rlike(rf"^{QUOTED_FIELD}\z")
    content = F.replace(field.substr(F.lit(2), F.length(field) - 2), F.lit('""'), F.lit('"'))
    return F.when(is_quoted, content).otherwise(field)
