"""Ordinary files are read whatever their compression or column types, and oversized ones are refused early."""

import bz2
import csv
import gzip
import io
import json
import lzma
import re
from compression import zstd
from datetime import time

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fixtures import make_parquet, make_zip, tuples, write
from tastegraph import UserError
from tastegraph.ingest.discovery import discover_inputs
from tastegraph.ingest.filesystem import InputStorage
from tastegraph.ingest.readers import lines, multiline, streaming
from tastegraph.ingest.readers.dispatch import read_source
from tastegraph.settings import load

PLAYS = b"user,item\na,x\n"


def test_compression_is_read_from_the_content(read_input):
    parts = {
        "1.csv.zst": zstd.compress(PLAYS),
        "2.csv": gzip.compress(PLAYS),
        "3.csv.gz": PLAYS,
        "4.csv.xz": lzma.compress(PLAYS),
        "5.csv.bz2": bz2.compress(PLAYS),
        "6.zip": make_zip({"6.csv": PLAYS}),
    }
    validated = read_input({f"plays/{name}": content for name, content in parts.items()})
    assert tuples(validated.valid_rows) == [("a", "x")] * len(parts)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("plays.xlsx", b"PK", "an Excel workbook"),
        ("plays.csv", make_zip({"xl/workbook.xml": ""}), "an Excel workbook"),
        ("plays.csv", make_parquet(user=[1], item=[1]), r"is a Parquet file.*input\.plays\.format=parquet"),
        ("plays.parquet", PLAYS, r"is text, and not Parquet"),
        ("plays.orc", b"ORC", "an ORC file"),
        ("plays.csv.zst", zstd.compress(PLAYS)[:-3], "damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_message_names_the_real_format(read_input, name, content, message):
    with pytest.raises(UserError, match=message):
        read_input({name: content})


@pytest.mark.parametrize(
    ("text", "settings"),
    [
        ("user item  plays\na   x 3\n", {}),
        ("a x 3\n", {"header": "user,item,plays"}),
        ("user^item^plays\na^x^3\n", {"separator": "^"}),
    ],
)
def test_other_separators_are_read(read_input, text, settings):
    assert tuples(read_input({"plays.txt": text}, **settings).valid_rows) == [("a", "x", 3)]


def test_a_null_that_a_program_wrote_is_no_id(read_input):
    files = {
        "plays.jsonl": '{"user": NaN, "item": "x"}\n{"user": "\\\\N", "item": "x"}\n{"user": "NaN", "item": "x"}\n'
    }
    validated = read_input(files)
    assert validated.reasons == {"user is missing": 2} and tuples(validated.valid_rows) == [("NaN", "x")]


def test_parquet_parts_may_differ_in_types_and_have_columns_that_spark_lacks(read_input):
    unused_columns = {
        "key": pa.array([bytes(16)], pa.uuid()),
        "clock": [time(1)],
        "gain": np.array([1], np.float16),
        "note": pa.nulls(1),
    }
    files = {
        "plays/0.parquet": make_parquet(
            user=pa.array([1], pa.int32()), item=pa.array([7], pa.uint8()), **unused_columns
        ),
        "plays/1.parquet": make_parquet(user=[2**40], item=[8.0], ms_played=np.array([40_000], np.float16)),
    }
    assert tuples(read_input(files).valid_rows) == [(1, 7, None), (2**40, 8, 40_000)]


def test_stray_quotes_and_line_breaks_are_read_across_splits_without_loading_the_file(spark, read_input, monkeypatch):
    monkeypatch.setattr(lines, "MAX_STREAMED_FILE_BYTES", 0)
    rows = [f'{index},"two\n\nlines, {index}"' if index % 7 else f"{index},plain" for index in range(300)]
    text = "\n".join(["user,item", *rows, 'a,"open', "b,x", "c,5'9\"", 'd,"open'])
    spark.conf.set("spark.sql.files.maxPartitionBytes", "1000")
    try:
        validated = read_input({"plays.csv": text})
        actual = dict(tuples(validated.valid_rows))
    finally:
        spark.conf.unset("spark.sql.files.maxPartitionBytes")
    expected = {str(index): f"two\n\nlines, {index}" if index % 7 else "plain" for index in range(300)}
    assert actual == expected | {"b": "x", "c": "5'9\""}
    assert validated.reasons == {"a quote is not closed": 2}


@given(st.lists(st.lists(st.text('ab"\n', max_size=6), min_size=2, max_size=2), min_size=1), st.integers(1, 9))
def test_lines_join_into_the_rows_that_a_csv_writer_wrote(rows, batch_size):
    def format_row(row):
        csv.writer(text := io.StringIO(), lineterminator="\n").writerow(row)
        return text.getvalue().removesuffix("\n")

    expected = list(map(format_row, rows))
    syntax = multiline.RowSyntax(",", 2, r'^(?:(?:"(?:[^"]++|"")*+"(?=,)|[^,]*+),)*?"(?:[^"]++|"")*+\z')
    texts = "\n".join(expected).split("\n")
    is_open = [bool(re.search(syntax.open_pattern, text)) for text in texts]
    batch = pa.record_batch({"file": ["f"] * len(texts), "text": texts, "is_open": is_open})
    batches = [batch[start : start + batch_size] for start in range(0, len(batch), batch_size)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(multiline, "MAX_LINES_PER_ROW", 14)
        actual = [text for rows in multiline.join_batches(batches, syntax) for text in rows["text"].to_pylist()]
    assert actual == expected


@given(
    st.lists(st.dictionaries(st.text(max_size=4), st.text('[]{},"\\ a', max_size=4) | st.integers(0, 99), max_size=2))
)
def test_a_json_array_is_split_into_its_objects_at_any_chunk_boundary(objects):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(streaming, "CHUNK_CHARACTERS", 7)
        patch.setattr(streaming, "MAX_LINE_BYTES", 200)
        batches = list(streaming.iter_json_objects(io.StringIO(json.dumps(objects, indent=1)), "a.json"))
    assert [json.loads(text) for texts in batches for text in texts] == objects


@pytest.mark.parametrize(
    ("name", "encode", "message"),
    [
        ("plays.csv", bytes, "has a line of over"),
        ("plays.csv.gz", gzip.compress, "has a line of over"),
        ("plays.zip", lambda data: make_zip({"plays.csv": data}), "expands to 70 MB"),
    ],
)
def test_a_huge_line_or_zip_is_refused_before_spark_reads_it(spark, tmp_path, name, encode, message):
    write(tmp_path, {name: encode(PLAYS + b"a,x\n" * 50_000 + b"x" * (70 << 20))})
    with pytest.raises(UserError, match=message):
        read_source(InputStorage(spark), discover_inputs(spark, str(tmp_path), load()).sources["plays"])


def test_a_huge_line_in_a_streamed_file_is_refused(read_input):
    with pytest.raises(UserError, match="has a line of over"):
        read_input({"plays.csv.zst": zstd.compress(PLAYS + b"a,x\n" * 50_000 + b"x" * (70 << 20))})
