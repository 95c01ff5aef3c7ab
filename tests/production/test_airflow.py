"""Airflow runs every launcher on a standalone cluster, with small blocks and a stage for each sweep."""

import json

import numpy as np
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import tastegraph
from fixtures import tuples, write
from processes import BIN, LAUNCHERS, ROOT, call, succeed, tool
from tastegraph import demo
from tastegraph.registry import JOBS

pytestmark = pytest.mark.slow

UNTIL = "2025-12-01T00:00:00+00:00"
SMALL = {
    "als": {"rank": 8, "iterations": 2},
    "svd.rank": 2,
    "ratings": {"steps": 3, "sample": 500},
    "love.sample": 2000,
    "tune.trials": 0,
    "profiles.aliases": {"hip hop": "rap & 'hip hop'"},
}
SPREAD = {"memory.block_mb": 0.12, "memory.schedule": "stages"}
SUBMIT = {"conf": {"spark.driver.host": "127.0.0.1", "spark.sql.shuffle.partitions": "3", "spark.ui.enabled": "false"}}
SUBMIT["conf"] |= {f"spark.{role}.extraJavaOptions": "-XX:TieredStopAtLevel=1" for role in ("driver", "executor")}
DAGS = """
import sys
from airflow.providers.standard.operators.empty import EmptyOperator
from tastegraph.airflow import make_dag

places = {input!r}, {output!r}, {launchers!r}
whole = make_dag("whole", *places, settings={settings!r}, operator_args={submit!r}, default_args={{"retries": 0}})
lost = make_dag("lost", *places, only=["stats"], operator_args={{"conn_id": "nowhere"}})
own = make_dag("own", *places, only=["squares"], operator=lambda task_id, **_: EmptyOperator(task_id=task_id))
assert own.task_ids == ["ingest", "squares", "publish"] and own.tasks[0].retries == 2
assert whole.get_task("publish").get_flat_relative_ids(upstream=True) == set(whole.task_ids) - {{"publish"}}
assert "numba" not in sys.modules
"""


@pytest.fixture(scope="module")
def airflow(cluster, tmp_path_factory):
    home = tmp_path_factory.mktemp("airflow")
    (home / "in").mkdir()
    for name, table in demo.inputs().items():
        pq.write_table(
            table.filter(pc.field("user") <= 400) if "user" in table.column_names else table,
            home / f"in/{name}.parquet",
        )
    places = {"input": str(home / "in"), "output": str(home / "out"), "launchers": str(LAUNCHERS)}
    write(
        home,
        {
            "dags/ours.py": DAGS.format(**places, settings=SMALL | SPREAD, submit=SUBMIT),
            "dags/example.py": (ROOT / "conf/dag.py").read_text(),
        },
    )
    host, _, port = cluster.url.rpartition(":")
    variables = {
        "AIRFLOW_HOME": home,
        "AIRFLOW__CORE__LOAD_EXAMPLES": False,
        "AIRFLOW_CONN_SPARK_DEFAULT": json.dumps({"conn_type": "spark", "host": host, "port": int(port)}),
        "PYSPARK_PYTHON": BIN / "python",
        "PYTHONPATH": ROOT / "lib",
    }

    def command(*arguments, how=succeed):
        return how(tool("airflow/bin/airflow"), *arguments, **variables)

    def listing(*arguments):
        return json.loads(command(*arguments, "--output", "json").stdout.splitlines()[-1])

    def states(dag):
        (run,) = listing("dags", "list-runs", dag)
        return {task["task_id"]: task["state"] for task in listing("tasks", "states-for-dag-run", dag, run["run_id"])}

    command("db", "migrate")
    command("dags", "reserialize")
    command.home, command.listing, command.states = home, listing, states
    return command


@pytest.fixture(scope="module")
def outputs(airflow, spark):
    """The cluster's, and local mode's with the default blocks and schedule."""
    airflow("dags", "test", "whole", UNTIL)
    tastegraph.run(airflow.home / "in", airflow.home / "local", settings=SMALL, until=UNTIL, spark=spark)
    return tastegraph.open(airflow.home / "out"), tastegraph.open(airflow.home / "local")


def test_the_example_dag_loads(airflow):
    assert {dag["dag_id"] for dag in airflow.listing("dags", "list")} == {"whole", "lost", "own", "tastegraph"}


def test_a_missing_connection_fails_clearly(airflow):
    result = airflow("dags", "test", "lost", how=call)
    assert result.returncode == 1 and "Airflow has no connection 'nowhere'" in result.stdout + result.stderr
    assert airflow.states("lost") == {"ingest": "failed", "stats": "upstream_failed", "publish": "upstream_failed"}


def test_every_task_succeeds_and_the_run_ends_at_its_time(airflow, outputs):
    manifest = outputs[0].manifest
    assert airflow.states("whole") == dict.fromkeys([*JOBS, "publish"], "success")
    assert {record.status for record in manifest.jobs.values()} == {"done"} and (
        airflow.home / "out" / manifest.report
    ).exists()
    assert manifest.jobs["ingest"].summary["until"] == UNTIL and manifest.jobs["ingest"].internal["matrix"].rows > 10


def test_counts_equal_local_modes_exactly(outputs):
    assert outputs[0].manifest.tables.keys() == outputs[1].manifest.tables.keys()
    for name in (
        "plays",
        "daily_plays",
        "item_stats",
        "user_stats",
        "associations",
        "top_pairs",
        "squares",
        "follows",
        "artist_fans",
        "segments",
    ):
        assert tuples(outputs[0].table(name)) == tuples(outputs[1].table(name)), name


def test_factors_and_lists_equal_local_modes_to_rounding(outputs):
    for name, key in (("als_users", "user"), ("als_items", "item"), ("svd_users", "user"), ("svd_items", "item")):
        ours, local = (np.array(output.table(name).sort_by(key)["factors"].to_pylist()) for output in outputs)
        np.testing.assert_allclose(ours, local, atol=2e-3, err_msg=name)
    ours, local = (set(tuples(output.table("recommendations"), "user", "item")) for output in outputs)
    assert len(ours & local) > 0.98 * len(local)
