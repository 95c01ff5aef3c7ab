"""The whole default run on Last.fm, beside a bare Spark job that starts, reads the plays and writes them."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.data_sets import DATA

BARE = """
import sys
from pyspark.sql import SparkSession
spark = SparkSession.builder.master("local[*]").getOrCreate()
spark.read.csv(sys.argv[1], sep="\\t", header=True).write.parquet(sys.argv[2])
spark.stop()
"""


def main(repeats: int = 3) -> None:
    """Each is a process of its own, timed in turn. The kernels should be compiled already."""
    input, programs = DATA / "hetrec2011-lastfm-2k", Path(sys.executable).parent
    commands = {
        "bare Spark job": [sys.executable, "-c", BARE, input / "user_artists.dat"],
        "tastegraph run": [programs / "tastegraph", "run", input],
    }
    times: dict[str, list[float]] = {name: [] for name in commands}
    for _ in range(repeats):
        for name, command in commands.items():
            with tempfile.TemporaryDirectory() as folder:
                began, environment = time.perf_counter(), {**os.environ, "PYSPARK_PYTHON": sys.executable}
                subprocess.run([*command, f"{folder}/out"], check=True, capture_output=True, env=environment)
                times[name].append(time.perf_counter() - began)
    bare, ours = map(statistics.median, times.values())
    print(f"bare Spark job: {bare:.1f} s. tastegraph run: {ours:.1f} s ({ours / bare:.1f}x). All times: {times}")
