"""An Airflow 3 DAG from the registry. This module imports neither Spark nor Numba."""

import json
from collections.abc import Callable, Iterable, Mapping
from datetime import timedelta
from typing import Any

from tastegraph import registry
from tastegraph.settings import load

RUN_ID = "{{ dag.dag_id }}-{{ run_id }}"
UNTIL = "{{ (dag_run.data_interval_end or dag_run.logical_date or dag_run.run_after).isoformat() }}"
"""A manual run may have no interval and no logical date."""

Operator = Callable[..., Any]


def make_dag(
    dag_id: str,
    input: str,
    output: str,
    launchers: str,
    *,
    only: Iterable[str] | None = None,
    settings: Mapping[str, Any] | None = None,
    conf: str | None = None,
    operator: Operator | None = None,
    operator_args: Mapping[str, Any] | None = None,
    **dag_args: Any,
) -> Any:
    """A task for each job, and `publish` after them all. `launchers` is the folder jobs/, as spark-submit sees it.

    `operator` is called with `task_id`, `application`, `application_args` and `operator_args`. The settings file
    `conf` is read here, and its settings travel as arguments. `dag_args` go to the DAG.
    """
    from airflow.sdk import DAG

    chosen = load(conf, settings)
    jobs, make = registry.plan(only, chosen), operator or spark_submit
    arguments = [input, output, "--run-id", RUN_ID, "--until", UNTIL]
    for key, value in chosen.assignments().items():
        arguments += ["--set", f"{key}={_toml(value)}"]
    defaults = {"retries": 2, "retry_delay": timedelta(minutes=5), **dag_args.pop("default_args", {})}
    with DAG(dag_id, default_args=defaults, **{"catchup": False, "max_active_runs": 1, **dag_args}) as dag:
        tasks = {
            name: make(
                task_id=name,
                application=f"{launchers.rstrip('/')}/{name}.py",
                application_args=list(arguments),
                **(operator_args or {}),
            )
            for name in (*(job.name for job in jobs), registry.PUBLISH)
        }
        for place, job in enumerate(jobs):
            earlier = (
                [other.name for other in jobs[:place]] if job.name == registry.REPORT_JOB else job.upstream(chosen)
            )
            tasks[job.name].set_upstream([tasks[name] for name in earlier])
        tasks[registry.PUBLISH].set_upstream([tasks[job.name] for job in jobs if not tasks[job.name].downstream_list])
    return dag


def spark_submit(task_id: str, conn_id: str = "spark_default", **arguments: Any) -> Any:
    """A SparkSubmitOperator that fails without its connection. On its own, it would submit to YARN."""
    from airflow.providers.apache.spark.operators.spark_submit import SparkSubmitOperator

    def require_connection(context: Any) -> None:
        from airflow.exceptions import AirflowFailException, AirflowNotFoundException
        from airflow.sdk import Connection

        try:
            Connection.get(conn_id)
        except AirflowNotFoundException:
            advice = "Add one of type spark, with the master as its host, or name another as conn_id in operator_args."
            raise AirflowFailException(f"Airflow has no connection {conn_id!r}. {advice}") from None

    arguments = {"name": f"tastegraph {task_id}", "pre_execute": require_connection, **arguments}
    return SparkSubmitOperator(task_id=task_id, conn_id=conn_id, **arguments)


def _toml(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{_toml(key)} = {_toml(text)}" for key, text in value.items()) + "}"
    return json.dumps(value, ensure_ascii=False)
