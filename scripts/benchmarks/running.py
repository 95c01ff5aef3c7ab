"""Running jobs on pandas tables, through files as a user would."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

import pandas as pd
from pyspark.sql import SparkSession

import tastegraph
from tastegraph.registry import writer_of
from tastegraph.session import JAVA_OPTIONS

COMMAND = Path(sys.executable).with_name("tastegraph")
EXECUTORS = f"""
spark.executor.memory 4g
spark.executor.extraJavaOptions {JAVA_OPTIONS}
"""


def as_options(settings: dict[str, Any]) -> list[str]:
    return [word for key, value in settings.items() for word in ("--set", f"{key}={json.dumps(value)}")]


@contextmanager
def cluster(workers: int) -> Iterator[str | None]:
    """The URL of a standalone cluster on this machine with one core for each worker, or None for no workers.

    Every application that starts meanwhile has the properties `EXECUTORS`.
    """
    if not workers:
        yield None
        return
    script, shape = Path(__file__).parents[1] / "cluster", {"WORKERS": str(workers), "MEMORY": "6g"}
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen([script], stdout=subprocess.PIPE, text=True, env=os.environ | shape) as process,
        patch.dict(os.environ, SPARK_CONF_DIR=folder),
    ):
        Path(folder, "spark-defaults.conf").write_text(EXECUTORS)
        try:
            assert process.stdout
            yield process.stdout.readline().strip()
        finally:
            process.terminate()


def table_from(spark: SparkSession, table: str, settings: dict[str, Any], **inputs: pd.DataFrame) -> pd.DataFrame:
    with tempfile.TemporaryDirectory() as folder:
        for name, rows in inputs.items():
            rows.to_parquet(Path(folder, f"{name}.parquet"), index=False)
        tastegraph.run(folder, Path(folder, "out"), settings=settings, only=writer_of(table), spark=spark)
        return tastegraph.open(Path(folder, "out")).table(table).to_pandas()
