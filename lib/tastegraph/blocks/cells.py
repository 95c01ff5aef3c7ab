"""Cells: named arrays packed into one binary value, so that Spark moves a whole block as one row."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from tastegraph.kernels.sparse import Rows

SCHEMA = "kind string, block int, part int, cell binary"
"""`block` is the block that a cell belongs or is sent to. `part` orders the cells of one kind and block."""


def pack(kind: str, block: int, part: int = 0, **arrays: Any) -> pa.RecordBatch:
    """One row of `SCHEMA`. The cell is an Arrow IPC stream with one row, and a list column for each array."""
    columns = {name: _as_list(array) for name, array in arrays.items()}
    shapes = {name: ",".join(map(str, array.shape)) for name, array in arrays.items() if isinstance(array, np.ndarray)}
    batch, sink = pa.record_batch(columns, metadata=shapes), pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, batch.schema) as writer:
        writer.write_batch(batch)
    data = sink.getvalue()
    cell = pa.Array.from_buffers(pa.binary(), 1, [None, pa.py_buffer(np.array([0, data.size], np.int32)), data])
    place = {"kind": [kind], "block": pa.array([block], pa.int32()), "part": pa.array([part], pa.int32())}
    return pa.record_batch({**place, "cell": cell})


def unpack(data: Any) -> dict[str, Any]:
    """The arrays as they were packed, NumPy or Arrow. They share the memory of `data`."""
    batch = pa.ipc.open_stream(data).read_next_batch()
    arrays = {name: batch[name].values for name in batch.schema.names}
    for name, shape in (batch.schema.metadata or {}).items():
        values = arrays[name.decode()].to_numpy(zero_copy_only=False)
        arrays[name.decode()] = values.reshape([int(size) for size in shape.split(b",")])
    return arrays


def rows_of(cell: Mapping[str, Any]) -> Rows:
    return Rows(*(_writable(cell[name]) for name in Rows._fields))


def _writable(array: np.ndarray) -> np.ndarray:
    """Numba would compile each kernel again for read-only arrays."""
    return np.require(array, requirements=["C", "A", "W"])


def _as_list(array: Any) -> pa.Array:
    values = pa.array(array.reshape(-1)) if isinstance(array, np.ndarray) else array
    return pa.LargeListArray.from_arrays([0, len(values)], values)
