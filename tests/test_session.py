import pytest

import tastegraph
from fixtures import SERVICE, tuples, write
from processes import LAUNCHERS, succeed
from tastegraph import UserError
from tastegraph.session import memory_mb, start


@pytest.mark.parametrize(
    ("line", "limits"),
    [
        ("0::/a/b", {"a/b/memory.max": "max", "a/memory.max": 5 << 20}),
        ("0::/", {"memory.max": 5 << 20}),
        ("4:memory:/a", {"memory/a/memory.limit_in_bytes": 5 << 20, "memory/memory.limit_in_bytes": 2**63}),
        ("4:memory:/the/hosts/path", {"memory/memory.limit_in_bytes": 5 << 20}),
    ],
)
def test_memory_is_the_lowest_limit_around_the_process(tmp_path, line, limits):
    write(tmp_path, {"cgroup": f"3:cpu:/\n{line}\n", **{name: f"{limit}\n" for name, limit in limits.items()}})
    assert memory_mb(tmp_path / "cgroup", tmp_path) == 5


def test_spark_connect_is_refused(monkeypatch, tmp_path):
    connect_session = type("SparkSession", (), {"__module__": "pyspark.sql.connect.session"})()
    with pytest.raises(UserError, match="Spark Connect"):
        tastegraph.run(tmp_path, tmp_path, spark=connect_session)
    monkeypatch.setenv("SPARK_REMOTE", "sc://127.0.0.1")
    with pytest.raises(UserError, match="Spark Connect"):
        start()


@pytest.mark.slow
def test_fractional_task_cpus_and_large_arrow_types_work(service, tmp_path):
    properties = ["--conf", "spark.task.cpus=0.5", "--conf", "spark.sql.execution.arrow.useLargeVarTypes=true"]
    arguments = ["--only", "associations", "--set", "input.max_rejected=0.3", "--set", "associations.top=2"]
    succeed("spark-submit", *properties, LAUNCHERS / "run.py", write(tmp_path, SERVICE), tmp_path, *arguments)
    actual, expected = (tuples(tastegraph.open(output).table("associations")) for output in (tmp_path, service))
    assert actual == expected
