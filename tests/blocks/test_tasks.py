import numpy as np
import pyarrow as pa
import pytest

from fixtures import as_pairs, random_plays
from tastegraph.blocks import cells, tasks
from tastegraph.blocks.matrix import Matrix
from tastegraph.blocks.tasks import Stage, Task
from tastegraph.settings import Memory


def test_cells_past_the_budget_come_back_whole_from_disk():
    task, factors = Task(0, 1, budget=2000), np.arange(3000, dtype=np.float32).reshape(10, 100, 3)
    for block in reversed(range(10)):
        cell = cells.pack("factors", block, factors=factors[block], ids=pa.array(["a", str(block)]))["cell"][0]
        task.receive("factors", block, 0, cell.as_buffer())
    assert (task.stacked("factors", "factors") == factors.reshape(-1, 3)).all()
    assert task.cell("factors", 3)["ids"].to_pylist() == ["a", "3"]


@pytest.mark.parametrize("count", [1, 3])
def test_every_task_reads_all_stored_cells_in_a_partition_of_its_own(spark, count):
    matrix = Matrix.of(as_pairs(spark, random_plays(1, 40, 30, 0.3)), Memory(block_mb=0.002))

    def work(task):
        yield pa.record_batch({"task": [task.number], "blocks": [len(task.blocks("items"))]})

    rows = Stage.of(spark, count, matrix.memory).run_on_all(work, "task long, blocks long", matrix.blocks(matrix.items))
    found = rows.selectExpr("*", "spark_partition_id()").collect()
    assert matrix.items.blocks > 3 and found == [(task, matrix.items.blocks, task) for task in range(count)]


def test_local_tasks_share_a_part_of_the_machine_unless_their_memory_is_set(spark, monkeypatch):
    monkeypatch.setattr(tasks, "memory_mb", lambda: 1000)
    assert Stage.of(spark, 1, Memory()).budget == 100 * 2**20
    assert Stage.of(spark, 1, Memory(task_mb=2048)).budget == 1024 * 2**20
