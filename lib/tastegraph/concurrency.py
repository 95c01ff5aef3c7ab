"""Running several Spark actions, or tasks, at once."""

import math
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor

from pyspark import inheritable_thread_target
from pyspark.sql import SparkSession


def at_once[Result](action: Callable[[str], Result], names: Iterable[str], spark: SparkSession) -> dict[str, Result]:
    """Each name's result. All actions end before the first name's error is raised."""
    with ThreadPoolExecutor(8) as pool:
        running = {name: pool.submit(inheritable_thread_target(spark)(action), name) for name in names}
    return {name: future.result() for name, future in running.items()}


def map_in_threads[Item, Result](function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """For file system calls, which start no Spark job and so need none of the caller's job properties."""
    with ThreadPoolExecutor(8) as pool:
        return list(pool.map(function, items))


def _get_task_cpus(spark: SparkSession) -> float:
    return float(spark.conf.get("spark.task.cpus", None) or 1)


def cores_a_task(spark: SparkSession) -> int:
    """A task with a fraction of a core still has one thread."""
    return max(1, int(_get_task_cpus(spark)))


def slots(spark: SparkSession) -> int:
    """How many tasks run at once."""
    return max(1, int(spark.sparkContext.defaultParallelism / _get_task_cpus(spark)))


def in_waves(tasks: float, spark: SparkSession) -> int:
    """Rounded up, so that the last wave of tasks leaves no slot idle."""
    return math.ceil(tasks / slots(spark)) * slots(spark)
