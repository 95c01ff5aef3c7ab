"""Tables that Python tasks compute, which they can also hand to Spark as finished Parquet files.

Spark's own writer takes a row at a time, and would cost more than the kernels do. Arrow's takes whole columns.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from weakref import WeakKeyDictionary

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyspark.sql import DataFrame

from tastegraph.blocks import workers

Batches = Iterable[pa.RecordBatch]
Work = Callable[[Batches], Iterator[pa.RecordBatch]]

FILE_BYTES, ROWS_A_GROUP = 32 * 2**20, 100_000
"""A question reads only the row groups whose range of keys holds its key."""
ENDING = "1"
"""The last byte of every Parquet file."""
REPEATING = ("rank", "plays", "coplays", "friends", "day")
IDS = ("user", "item", "other", "because.list.element", "shared.list.element")
"""A dictionary shrinks these more than Snappy does, and sooner."""
UNEVEN = ("lift", "llr", "score")
"""Snappy spends long on these, for little."""

_SOURCES: WeakKeyDictionary[DataFrame, tuple[DataFrame, Work]] = WeakKeyDictionary()


def coded(ids: pa.Array, numbers: np.ndarray) -> pa.Array:
    """The ids with these numbers, as a column or a list's values for `computed`. Text is not copied for each row."""
    return pa.DictionaryArray.from_arrays(numbers, ids) if pa.types.is_string(ids.type) else ids.take(numbers)


def decoded(batch: pa.RecordBatch) -> pa.RecordBatch:
    """With plain ids in place of `coded` ones."""
    return _recoded(batch, pa.DictionaryArray.dictionary_decode)


def convert_large_types[Data: (pa.RecordBatch, pa.Table)](data: Data) -> Data:
    """Undo `spark.sql.execution.arrow.useLargeVarTypes`, which the session of a job function's caller may set."""
    small_types = {pa.large_string(): pa.string(), pa.large_binary(): pa.binary()}
    schema = pa.schema(field.with_type(small_types.get(field.type, field.type)) for field in data.schema)
    return data if schema == data.schema else data.cast(schema)


def computed(source: DataFrame, work: Work, schema: str) -> DataFrame:
    """The rows that `work` makes from each partition of `source`."""

    def settled(batches: Batches) -> Iterator[pa.RecordBatch]:
        workers.settle()
        return map(decoded, work(map(convert_large_types, batches)))

    rows = source.mapInArrow(settled, schema)  # type: ignore[arg-type]
    _SOURCES[rows] = source, work
    return rows


def as_files(rows: DataFrame) -> DataFrame | None:
    """For rows as `computed` returned them: a string for each Parquet file, which lacks its `ENDING`."""
    if rows not in _SOURCES:
        return None
    (source, work), schema = _SOURCES[rows], rows.limit(0).toArrow().schema
    return computed(source, lambda batches: _encoded(work(batches), schema), "file string")


def _writer(sink: pa.NativeFile, schema: pa.Schema) -> pq.ParquetWriter:
    return pq.ParquetWriter(
        sink,
        schema,
        use_dictionary=[*IDS, *REPEATING],
        compression={name: "snappy" for name in schema.names if name not in (*IDS, *UNEVEN)},
        write_statistics=[schema.names[0], *REPEATING],
        write_batch_size=20_000,
        store_schema=False,
    )


def _recoded(batch: pa.RecordBatch, recode: Callable[[pa.DictionaryArray], pa.Array]) -> pa.RecordBatch:
    def changed(column: pa.Array) -> pa.Array:
        if pa.types.is_list(column.type) and _is_coded(column.type):
            return pa.ListArray.from_arrays(pc.subtract(column.offsets, column.offsets[0]), recode(column.flatten()))
        return recode(column) if _is_coded(column.type) else column

    return pa.record_batch([changed(column) for column in batch.columns], batch.schema.names)


def _is_coded(kind: pa.DataType) -> bool:
    return pa.types.is_dictionary(kind.value_type if pa.types.is_list(kind) else kind)


def _with_used_ids(column: pa.DictionaryArray) -> pa.DictionaryArray:
    """The writer stores a column's whole dictionary in each row group."""
    numbers, is_used = column.indices.to_numpy().astype(np.int64), np.zeros(len(column.dictionary), bool)
    is_used[numbers] = True
    used, places = np.flatnonzero(is_used), np.empty(len(is_used), np.int32)
    places[used] = np.arange(len(used))
    return pa.DictionaryArray.from_arrays(places.take(numbers), column.dictionary.take(used), safe=False)


def _row_groups(batches: Batches, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        for start in range(0, batch.num_rows, ROWS_A_GROUP):
            group = _recoded(batch.slice(start, ROWS_A_GROUP), _with_used_ids)
            fields = zip(group.schema, schema, strict=True)
            yield group.cast(pa.schema(own if _is_coded(own.type) else wanted for own, wanted in fields))


def _encoded(batches: Batches, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    groups = _row_groups(batches, schema)
    for first in groups:
        sink = pa.BufferOutputStream()
        with _writer(sink, first.schema) as writer:
            for group in chain([first], groups):
                writer.write_batch(group)
                if sink.tell() > FILE_BYTES:
                    break
        data = sink.getvalue()
        ends = pa.py_buffer(np.array([0, data.size - len(ENDING)], np.int32))
        yield pa.record_batch({"file": pa.Array.from_buffers(pa.string(), 1, [None, ends, data])})
