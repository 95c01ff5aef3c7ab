from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyspark.sql.pandas.types import from_arrow_type

from fixtures import tuples
from tastegraph.blocks import files
from tastegraph.blocks.listing import id_lists
from tastegraph.output import FOR_LOOK_UP, RunFolder

SCHEMA = "user decimal(20), item string, small tinyint, day date, time timestamp, because array<string>, score double"
ROW = (Decimal(2**64 - 1), "é\n1", -3, date(1901, 1, 1), datetime(1969, 1, 1, tzinfo=UTC), ["a", "1"], float("inf"))


@pytest.mark.parametrize("rows", [[], [ROW], [ROW, (Decimal(1), "b", None, None, None, [], None)]])
def test_files_from_tasks_read_as_sparks_own_do(spark, tmp_path, rows):
    source, folder = spark.createDataFrame(rows, SCHEMA).repartition(5), RunFolder(spark, str(tmp_path), "run")
    computed = files.computed(source, lambda batches: batches, SCHEMA)
    assert files.as_files(computed) is not None and files.as_files(computed.where("small = 1")) is None
    ours, sparks = folder.write("ours", computed, FOR_LOOK_UP), folder.write("sparks", source, FOR_LOOK_UP)
    assert (ours.rows, ours.columns) == (len(rows), sparks.columns)
    assert (
        pq.read_schema(next((tmp_path / ours.path).glob("*.parquet"))) == pq.read_table(tmp_path / sparks.path).schema
    )
    assert tuples(pq.read_table(tmp_path / ours.path)) == tuples(pq.read_table(tmp_path / sparks.path))
    assert tuples(spark.read.parquet(str(tmp_path / ours.path))) == tuples(folder.read(sparks))
    assert not list(tmp_path.rglob("*.txt*"))


@pytest.mark.parametrize("kind", [pa.string(), pa.int32()])
def test_coded_ids_are_written_as_plain_ones_and_row_groups_hold_only_their_own(spark, tmp_path, kind):
    rows, name = 2 * files.ROWS_A_GROUP + 7, from_arrow_type(kind).simpleString()
    ids, numbers = pa.array(np.arange(10**6, 2 * 10**6)).cast(kind), np.arange(rows) // 100
    reasons = np.where(np.random.default_rng(0).random((rows, 2)) < 0.5, numbers[:, None], -1)
    reasons[-7:] = -1

    def work(batches):
        yield pa.record_batch({"item": files.coded(ids, numbers), "because": id_lists(reasons, ids)})

    computed = files.computed(spark.range(1, numPartitions=1), work, f"item {name}, because array<{name}>")
    path = tmp_path / RunFolder(spark, str(tmp_path), "run").write("ours", computed, FOR_LOOK_UP).path
    named = ids[:rows].to_pylist()
    expected = {"item": [named[n] for n in numbers], "because": [[named[n] for n in row if n >= 0] for row in reasons]}
    for table in (pq.read_table(path), computed.toArrow(), spark.read.parquet(str(path)).toArrow()):
        assert table.to_pydict() == expected and table.schema.field("item").type == ids.type
    (file,) = path.glob("*.parquet")
    middle = pq.read_metadata(file).row_group(1).column(0).statistics
    assert (middle.min, middle.max) == (named[1000], named[1999]) and file.stat().st_size < 10**6
