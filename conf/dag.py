"""A daily run of every job. Copy this into Airflow's DAG folder, and change the paths."""

from datetime import UTC, datetime

from tastegraph.airflow import make_dag

dag = make_dag(
    "tastegraph",
    input="s3a://music/logs",
    output="s3a://music/tastegraph",
    launchers="/opt/tastegraph/jobs",
    settings={"publish.keep_days": 30},
    operator_args={"conn_id": "spark_default", "conf": {"spark.executor.memoryOverhead": "3g"}},
    schedule="@daily",
    start_date=datetime(2027, 1, 1, tzinfo=UTC),
)
