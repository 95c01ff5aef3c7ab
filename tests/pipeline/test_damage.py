"""Damaged state is repaired or named, and a failure of the file system is not taken for damage."""

import os
import signal
import socket
from contextlib import contextmanager

import pytest

import tastegraph
from fixtures import tuples
from processes import call
from tastegraph import UserError
from tastegraph.errors import ExecutionError
from tastegraph.failures import translate_spark_errors
from tastegraph.jobs import stats
from tastegraph.request import Request
from tastegraph.runner import run_alone
from tastegraph.storage import Storage

pytestmark = pytest.mark.slow


def truncate_file(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def get_first_part(output, table):
    return next((output / "runs/with" / table).glob("*.parquet"))


@contextmanager
def set_spark_properties(spark, properties):
    try:
        for key, value in properties.items():
            spark.conf.set(key, value)
        yield
    finally:
        for key in properties:
            spark.conf.unset(key)


@pytest.mark.parametrize(("content", "run_id"), [(b"", None), (b'{"format": 1, "ru', "before")])
def test_force_repairs_a_damaged_latest_json(spark, run_pipeline, output, content, run_id):
    (output / "latest.json").write_bytes(content)
    for action in (
        lambda: run_pipeline("new"),
        lambda: tastegraph.open(output),
        lambda: tastegraph.publish(output, "with", spark=spark),
    ):
        with pytest.raises(UserError, match=r"latest\.json is empty or truncated.*tastegraph publish .* --force"):
            action()
    tastegraph.publish(output, run_id, force=True, spark=spark)
    assert tastegraph.open(output).manifest.run == (run_id or "with")


def test_an_old_runs_empty_manifest_fails_neither_a_run_nor_a_rollback(spark, run_pipeline, output):
    (output / "runs/before/manifest.json").write_bytes(b"")
    assert run_pipeline("with", **{"publish.keep_runs": 2}).run == "with"
    assert tastegraph.publish(output, "before", spark=spark).run == "before"


@pytest.mark.parametrize(
    "damage_run",
    [
        lambda output: truncate_file(output / "runs/with/jobs/stats.json"),
        lambda output: truncate_file(get_first_part(output, "user_stats")),
        lambda output: get_first_part(output, "user_stats").unlink(),
    ],
    ids=["truncated record", "truncated part", "missing part"],
)
def test_a_query_names_the_damage_and_resuming_redoes_the_job(run_pipeline, output, damage_run):
    expected = tuples(tastegraph.open(output).table("user_stats"))
    damage_run(output)
    with pytest.raises(UserError, match=r"(user_stats|stats\.json) is damaged"):
        tastegraph.open(output, "with").table("user_stats")
    assert run_pipeline("with").jobs["ingest"].attempt == 1
    assert tuples(tastegraph.open(output).table("user_stats")) == expected


def test_a_damaged_table_is_neither_carried_over_nor_read_by_a_launcher(spark, run_pipeline, output):
    get_first_part(output, "user_stats").unlink()
    with pytest.raises(UserError, match="published tables of stats are damaged"):
        run_pipeline("new", only="ingest")
    get_first_part(output, "plays").unlink()
    with pytest.raises(UserError, match="ingest, whose tables in run with are damaged"):
        run_alone("stats", Request.of("in", output, tastegraph.Settings(), "with", None), spark)


@pytest.mark.parametrize("crash_count", [1, (4)], ids=["task", "job"])
def test_a_killed_python_worker_is_retried(run_pipeline, tmp_path, monkeypatch, crash_count):
    crashes = tmp_path / "crashes"
    crashes.mkdir()

    def crash_worker(batches):
        if (index := len(os.listdir(crashes))) < crash_count:
            (crashes / str(index)).touch()
            os.kill(os.getpid(), signal.SIGKILL)
        yield from batches

    def run_crashing_job(context):
        context.save(user_stats=context.spark.range(3, numPartitions=1).mapInArrow(crash_worker, "id long"))

    monkeypatch.setattr(stats, "run", run_crashing_job)
    manifest = run_pipeline("new")
    assert manifest.tables["user_stats"].rows == 3 and len(os.listdir(crashes)) == crash_count
    assert manifest.jobs["stats"].attempt == 1 + crash_count // 3


def test_a_truncated_kernel_cache_is_compiled_again(tmp_path):
    code = "import numpy as np; from tastegraph.kernels import sparse; print(sparse.order_by(np.int32([1, 0]), 2))"
    assert call("python", "-c", code, NUMBA_CACHE_DIR=tmp_path).stdout == "[1 0]\n"
    for pattern in ("*.nbc", "*.nbi"):
        (path,) = tmp_path.rglob(pattern)
        size = path.stat().st_size
        truncate_file(path)
        assert call("python", "-c", code, NUMBA_CACHE_DIR=tmp_path).stdout == "[1 0]\n"
        assert path.stat().st_size > 0.9 * size


@pytest.mark.parametrize(
    ("cause", "error_type", "message"),
    [
        ("java.net.SocketTimeoutException", ExecutionError, "Reading s3a://logs/corrupt.gz failed: .*SocketTimeout"),
        ("java.io.EOFException", UserError, "s3a://logs/corrupt.gz is damaged"),
    ],
)
def test_only_corrupt_data_makes_a_failed_read_the_users_mistake(spark, cause, error_type, message):
    jvm = spark.sparkContext._jvm
    read_error = jvm.org.apache.spark.sql.errors.QueryExecutionErrors.cannotReadFilesError(
        getattr(jvm, cause)("no data"), "s3a://logs/corrupt.gz"
    )
    with pytest.raises(error_type, match=message), translate_spark_errors("OUTPUT"):
        jvm.scala.util.Failure(read_error).get()


def test_a_file_systems_timeout_exits_with_1_and_names_the_cause_and_the_log(tmp_path):
    timeouts = ("dfs.webhdfs.socket.read-timeout", "dfs.webhdfs.socket.connect-timeout")
    (tmp_path / "spark-defaults.conf").write_text("".join(f"spark.hadoop.{key} 1s\n" for key in timeouts))
    with socket.create_server(("127.0.0.1", 0)) as silent_server:
        input = f"webhdfs://127.0.0.1:{silent_server.getsockname()[1]}/plays.csv"
        result = call("tastegraph", "run", input, tmp_path / "out", SPARK_CONF_DIR=tmp_path, TMPDIR=tmp_path)
    *_, error_line, log_line = result.stderr.splitlines()
    assert result.returncode == 1 and "timed out" in error_line and "Traceback" not in result.stderr
    assert os.path.exists(log_line.removeprefix("Spark's log is in "))


def test_a_file_system_that_truncates_at_create_gets_a_rename(spark, tmp_path):
    """Hadoop's view file system serves a local directory under the scheme of Azure's."""
    properties = {
        "fs.abfs.impl": "org.apache.hadoop.fs.viewfs.ViewFileSystemOverloadScheme",
        "fs.viewfs.mounttable.store.link./out": tmp_path.as_uri(),
    }
    (tmp_path / "latest.json").write_text("old")
    with set_spark_properties(spark, properties), (tmp_path / "latest.json").open() as earlier_reader:
        Storage(spark).replace("abfs://store/out/latest.json", "new")
        assert (earlier_reader.read(), (tmp_path / "latest.json").read_text()) == ("old", "new")
