"""INPUT and OUTPUT in an S3-compatible server on loopback."""

import json
import socket
import subprocess

import pytest
from pyarrow import fs

import tastegraph
from fixtures import SERVICE, tuples
from processes import LAUNCHERS, environment, free_port, succeed, tool, wait_for

pytestmark = pytest.mark.slow


@pytest.fixture
def endpoint(monkeypatch):
    port = free_port()
    variables = {
        "ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "EC2_METADATA_DISABLED": "true",
        "DEFAULT_REGION": "us-east-1",
    }
    for name, value in {
        **variables,
        "REGION": "us-east-1",
        "ACCESS_KEY_ID": "none",
        "SECRET_ACCESS_KEY": "none",
    }.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    command = [tool("s3/bin/moto_server"), "--host", "127.0.0.1", "--port", str(port)]
    server = subprocess.Popen(command, env=environment(), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

    def listens():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    try:
        wait_for(listens, server)
        yield variables["ENDPOINT_URL"]
    finally:
        server.terminate()
        server.wait()


def test_the_pipeline_pruning_and_the_questions_work_on_s3(endpoint, service):
    store = fs.S3FileSystem(
        endpoint_override=endpoint, region="us-east-1", access_key="none", secret_key="none", allow_bucket_creation=True
    )
    store.create_dir("music")
    for name, text in SERVICE.items():
        with store.open_output_stream(f"music/in/{name}") as file:
            file.write(text.encode())
    s3a = {
        "endpoint": endpoint,
        "endpoint.region": "us-east-1",
        "path.style.access": "true",
        "access.key": "none",
        "secret.key": "none",
    }
    s3a |= {"aws.credentials.provider": "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider"}
    # The connector is older than Spark's Hadoop, whose defaults it cannot read.
    s3a |= dict.fromkeys(
        ("threads.keepalivetime", "connection.establish.timeout", "connection.timeout", "multipart.purge.age"), "60000"
    )
    s3a |= {"connection.request.timeout": "0"}
    submit = [
        "--driver-java-options",
        "-XX:TieredStopAtLevel=1",
        "--driver-class-path",
        f"{tool('jars')}/*",
        "--conf",
        "spark.hadoop.parquet.hadoop.vectored.io.enabled=false",
    ]
    submit += [word for key, value in s3a.items() for word in ("--conf", f"spark.hadoop.fs.s3a.{key}={value}")]
    settings = [
        "als.rank=4",
        "recommend.per_artist=2",
        "associations.top=2",
        "input.max_rejected=0.3",
        "publish.keep_runs=1",
    ]
    command = [
        *submit,
        LAUNCHERS / "run.py",
        "s3a://music/in",
        "s3a://music/out",
        *(f"--set={each}" for each in settings),
    ]
    succeed("spark-submit", *command, "--only", "ingest", "--run-id", "first")
    succeed("spark-submit", *command, "--run-id", "second")
    assert [entry.base_name for entry in store.get_file_info(fs.FileSelector("music/out/runs"))] == ["second"]
    remote, local = tastegraph.open("s3a://music/out"), tastegraph.open(service)
    for name in ("plays", "associations", "recommendations"):
        assert tuples(remote.table(name)) == tuples(local.table(name))
    assert json.loads(succeed("tastegraph", "recommend", "s3://music/out", "bob", "--json").stdout) == local.recommend(
        "bob"
    )
    assert remote.pair("Anchor", "Bollard") == local.pair("Anchor", "Bollard")
