"""The three sides of the speed benchmark. Each works from Parquet to Parquet, and returns what each work cost."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pyspark.sql import SparkSession

import tastegraph
from benchmarks import libraries, usual_spark
from benchmarks.measuring import Cost, measured
from benchmarks.running import COMMAND, as_options
from tastegraph.records import Record
from tastegraph.registry import JOBS
from tastegraph.scheduling import Progress
from tastegraph.session import session

NEIGHBOURS, TOP, SVD_RANK = 100, 25, 64
ALS: dict[str, Any] = {"rank": 64, "iterations": 10, "alpha": 4.0, "regularization": 1e-6}
"""Almost no penalty: MLlib scales it by each row's entries, so only then do all three minimise the same loss."""
SETTINGS = {
    **{f"als.{name}": value for name, value in ALS.items()},
    "associations.top": NEIGHBOURS,
    "svd.rank": SVD_RANK,
    "recommend.top": TOP,
    "recommend.model": "als",
    "recommend.long_tail": False,
}
CHAIN = ("associations", "als", "recommend")
WHOLE = "whole process"
Costs = dict[str, dict[str, Cost]]
"""By work, and then by who did it."""


@dataclass(frozen=True)
class Trial:
    """`master` is a cluster's URL. There, tastegraph is made to run a stage for each sweep."""

    log: Path
    warm_up: Path
    folder: Path
    master: str | None


def ours(trial: Trial) -> Costs:
    """The whole process is the command, from cold. Each job is then timed in a session that is warm."""
    settings = SETTINGS | ({"memory.schedule": "stages"} if trial.master else {})
    command = [COMMAND, "run", "--only", ",".join(CHAIN), *as_options(settings)]
    command += ["--master", trial.master] if trial.master else []
    subprocess.run([*command, trial.warm_up, trial.folder / "compiled"], check=True, capture_output=True)
    with measured(f"tastegraph, {WHOLE}") as whole:
        subprocess.run([*command, trial.log, trial.folder / "cold"], check=True, capture_output=True)
    meter = _Meter()
    with session(None, trial.master) as spark:
        jobs = ("ingest", *CHAIN, "svd")
        tastegraph.run(trial.warm_up, trial.folder / "warm", settings=settings, only=jobs, spark=spark)
        tastegraph.run(trial.log, trial.folder, settings=settings, only=jobs, run_id="run", spark=spark, progress=meter)
    return {work: {"tastegraph": cost} for work, cost in {**meter.costs, WHOLE: whole}.items()}


class _Meter(Progress):
    def __init__(self) -> None:
        self.costs, self._running = dict[str, Cost](), ExitStack()

    def started(self, step: str) -> None:
        if step in JOBS:
            self.costs[step] = self._running.enter_context(measured(f"tastegraph, {step}"))

    def finished(self, record: Record, reused: bool) -> None:
        self._running.close()


def spark_peers(trial: Trial) -> Costs:
    """Their whole process is a start-up and the three warm times, which is less than they take from cold."""
    with measured("Spark's start-up") as starting:
        subprocess.run([sys.executable, "-c", usual_spark.START, trial.master or "local[*]"], capture_output=True)
    with session(None, trial.master) as spark:
        _usual_spark(spark, trial.warm_up, trial.folder / "warm")
        costs = _usual_spark(spark, trial.log, trial.folder)
    return costs | {WHOLE: {"the usual Spark code": _chained(starting, costs)}}


def _usual_spark(spark: SparkSession, log: Path, folder: Path) -> Costs:
    plays = spark.read.parquet(str(log))
    with _shuffled_into(200, spark), measured(f"row self-join of {log.name}") as joining:
        usual_spark.row_self_join(plays, NEIGHBOURS).write.parquet(str(folder / "associations"))
    with measured("MLlib ALS") as fitting:
        model = usual_spark.fit_als(plays, **ALS)
        model.userFactors.write.parquet(str(folder / "als_users"))
        model.itemFactors.write.parquet(str(folder / "als_items"))
    with measured("recommendForAllUsers") as ranking:
        usual_spark.recommend(model, TOP).write.parquet(str(folder / "recommendations"))
    return {"associations": {"row self-join": joining}, "als": {"MLlib": fitting}, "recommend": {"MLlib": ranking}}


@contextmanager
def _shuffled_into(partitions: int, spark: SparkSession) -> Iterator[None]:
    """Spark's default of 200 suits the join, which spills with fewer."""
    before = spark.conf.get("spark.sql.shuffle.partitions")
    spark.conf.set("spark.sql.shuffle.partitions", str(partitions))
    yield
    spark.conf.set("spark.sql.shuffle.partitions", before)


def library_peers(trial: Trial) -> Costs:
    """Their whole process is loading, the quicker of the two co-play libraries, and implicit."""
    folder, costs = trial.folder, Costs(associations={}, als={}, recommend={}, svd={})
    with measured("loading for the libraries") as loading:
        log = libraries.load(trial.log)
    for name, product in libraries.PRODUCTS.items():
        with measured(name) as costs["associations"][name]:
            libraries.associations(log, product, NEIGHBOURS, folder / name)
    for solver in ("arpack", "propack"):
        with measured(f"svds, {solver}") as costs["svd"][f"svds, {solver}"]:
            libraries.svd(log, SVD_RANK, solver, folder)
    with measured("implicit ALS") as costs["als"]["implicit"]:
        model = libraries.fit_als(log, **ALS)
        libraries.write_factors(log.users, model.user_factors, "user", folder / "als_users")
        libraries.write_factors(log.items, model.item_factors, "item", folder / "als_items")
    with measured("implicit recommend") as costs["recommend"]["implicit"]:
        libraries.recommend(log, model, TOP, folder / "recommendations")
    return costs | {WHOLE: {"the libraries chained": _chained(loading, costs)}}


def _chained(first: Cost, costs: Costs) -> Cost:
    steps = [first, *(min(costs[work].values()) for work in CHAIN)]
    return Cost(sum(step.seconds for step in steps), max(step.peak_gb for step in steps))
