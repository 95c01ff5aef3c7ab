"""Getting a SparkSession: the caller's, spark-submit's, or a local one sized to the machine."""

import atexit
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import accumulate, chain
from pathlib import Path

from pyspark import SparkConf, SparkContext
from pyspark.errors import PySparkRuntimeError
from pyspark.java_gateway import launch_gateway
from pyspark.sql import SparkSession, is_remote

from tastegraph.errors import UserError

REQUIRED = {
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.ansi.enabled": "true",
    "spark.sql.caseSensitive": "false",
    "spark.sql.legacy.timeParserPolicy": "CORRECTED",
    "spark.sql.files.ignoreCorruptFiles": "false",
    "spark.sql.files.ignoreMissingFiles": "false",
    "spark.sql.legacy.parquet.nanosAsLong": "true",
    "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
    "spark.sql.parquet.datetimeRebaseModeInWrite": "CORRECTED",
    "spark.sql.execution.arrow.maxRecordsPerBatch": "131072",
    "spark.sql.execution.arrow.useLargeVarTypes": "false",
    # Java only interprets a longer method, which makes parsing text twice as slow as smaller generated methods do.
    "spark.sql.codegen.hugeMethodLimit": "8000",
}
"""What a run depends on. Set for the length of a run, on any session."""

PREFERRED = {
    # It triples the time to build a query.
    "spark.python.sql.dataFrameDebugging.enabled": "false",
    # Cells have megabytes.
    "spark.buffer.size": str(1 << 20),
    "spark.shuffle.file.buffer": "256k",
    # Otherwise the C library returns each large temporary array to the system, and faults it in again.
    "spark.executorEnv.MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "spark.executorEnv.MALLOC_TRIM_THRESHOLD_": str(128 << 20),
}
"""For speed, on a new session that is given no other values."""

JAVA_OPTIONS = "-XX:+UseParallelGC -XX:+UseTransparentHugePages -XX:InitialRAMPercentage=8 -XX:MetaspaceSize=300m"
"""Without room for Spark's classes, Java stops for several full collections as it loads them."""
QUICK_JAVA = "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=240m"
"""On a small input, Java's optimising compiler takes more time than it saves."""
ONE_RUN = False
"""Set by the command line. In any other process, Java may go on to larger work."""
SMALL_BYTES = 10_000_000
LOCAL_TASK_ATTEMPTS = 3
CONNECT_REFUSAL = (
    "tastegraph cannot run on a Spark Connect session, as it needs a SparkContext. "
    "Use spark-submit or a classic SparkSession, with SPARK_REMOTE unset."
)
JAVA_ADVICE = "Install Java 17 or 21 (on Debian or Ubuntu: apt install default-jre-headless), or set JAVA_HOME."


@contextmanager
def session(given: SparkSession | None, master: str | None, small: bool = False) -> Iterator[SparkSession]:
    """A session with the required properties. One that was running before is left running, as it was.

    A new local one for a `small` input is set up to start its queries quickly, at the price of slower loops.
    """
    existing = given or SparkSession.getActiveSession()
    if existing:
        require_classic_session(existing)
    if existing and master and _add_task_retries(master) != _add_task_retries(str(existing.sparkContext.master)):
        raise UserError(f"Spark already runs on {existing.sparkContext.master}, so the master cannot be {master}.")
    spark = existing or start(master, small)
    before = {key: spark.conf.get(key, None) for key in REQUIRED}
    try:
        for key, value in REQUIRED.items():
            spark.conf.set(key, value)
        yield spark
    finally:
        if existing:
            for key, old in before.items():
                spark.conf.unset(key) if old is None else spark.conf.set(key, old)
        else:
            spark.stop()


def require_classic_session(spark: SparkSession) -> None:
    """Refuse a Spark Connect session, which has no broadcasts, RDDs or access to Hadoop's file systems."""
    if type(spark).__module__.startswith("pyspark.sql.connect"):
        raise UserError(CONNECT_REFUSAL)


def _add_task_retries(master: str) -> str:
    """Unlike a cluster, a local master attempts each task once, unless its URL gives another number."""
    match = re.fullmatch(r"local(?:\[(\d+|\*)\])?", master)
    return f"local[{match[1] or 1},{LOCAL_TASK_ATTEMPTS}]" if match else master


def start(master: str | None = None, small: bool = False) -> SparkSession:
    submitted = "PYSPARK_GATEWAY_PORT" in os.environ
    if is_remote() or "SPARK_REMOTE" in os.environ or (master or "").startswith("sc://"):
        raise UserError(CONNECT_REFUSAL)
    if submitted and master:
        raise UserError("Give --master to spark-submit, before the launcher's name.")
    if SparkContext._gateway is None:
        SparkContext._ensure_initialized(
            gateway=launch_gateway() if submitted else _launch_java(small and ONE_RUN and not master)
        )
    conf = SparkConf()
    if not submitted:
        conf.setMaster(master or conf.get("spark.master") or "local[*]").setAppName("tastegraph")
    conf.setIfMissing("spark.log.level", "FATAL" if submitted else "WARN")
    if conf.contains("spark.master"):
        conf.setMaster(_add_task_retries(conf.get("spark.master", "local")))
    local = conf.get("spark.master", "local").startswith("local")
    for key, value in (PREFERRED | (_local_properties(small) if local else {})).items():
        conf.setIfMissing(key, value)
    if local or not submitted:
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    try:
        return SparkSession.builder.config(conf=conf).getOrCreate()
    except Exception as error:
        if "Could not parse Master URL" in str(error):
            raise UserError(f"{master} is no Spark master. Try local[4], spark://HOST:7077 or yarn.") from None
        raise


def _launch_java(small: bool) -> object:
    """Start Spark's JVM with its log in a file, which is kept only after an unforeseen error."""
    home = os.environ.get("JAVA_HOME")
    if not shutil.which("java", path=f"{home}/bin" if home else None):
        raise UserError(f"Spark needs Java, and there is none {f'in {home}' if home else 'on PATH'}. {JAVA_ADVICE}")
    conf = SparkConf(loadDefaults=False)
    conf.set("spark.driver.memory", os.environ.get("SPARK_DRIVER_MEMORY", f"{heap_mb(memory_mb())}m"))
    conf.set("spark.driver.defaultJavaOptions", f"{JAVA_OPTIONS} {QUICK_JAVA}" if small else JAVA_OPTIONS)
    conf.set("spark.ui.showConsoleProgress", "false")
    with tempfile.NamedTemporaryFile(prefix="tastegraph-spark-", suffix=".log", delete=False) as log:
        atexit.register(_remove_unless_crashed, log.name)
        try:
            return launch_gateway(conf, {"stdout": log, "stderr": log})
        except PySparkRuntimeError:
            said = " ".join(Path(log.name).read_text(errors="replace").split())[:200]
            raise UserError(f"Java did not start Spark ({said}). {JAVA_ADVICE}") from None


def _remove_unless_crashed(log: str) -> None:
    if hasattr(sys, "last_value") and not isinstance(sys.last_value, UserError):
        print(f"Spark's log is in {log}", file=sys.stderr)
    else:
        Path(log).unlink(missing_ok=True)


def is_small(input: str) -> bool:
    """Whether INPUT is a local file or folder of a few megabytes."""
    sizes = (file.stat().st_size for file in chain([Path(input)], Path(input).rglob("*")) if file.is_file())
    return os.path.exists(input) and all(total <= SMALL_BYTES for total in accumulate(sizes))


def _local_properties(small: bool) -> dict[str, str]:
    cores = os.cpu_count() or 1
    return {
        "spark.driver.host": "127.0.0.1",
        "spark.python.daemon.module": "tastegraph.daemon",
        "spark.ui.enabled": "false",
        "spark.driver.maxResultSize": "0",
        "spark.sql.shuffle.partitions": str(min(cores, 4) if small else max(8, 4 * cores)),
    }


def memory_mb(groups: Path = Path("/proc/self/cgroup"), mounts: Path = Path("/sys/fs/cgroup")) -> int:
    """The machine's memory, or the lowest limit on this process's control group and those around it."""
    sizes = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    for line in groups.read_text().splitlines() if groups.is_file() else ():
        _, controller, group = line.split(":", 2)
        name = "memory.limit_in_bytes" if controller else "memory.max"
        for folder in (own := Path(group.lstrip("/")), *own.parents):
            if (limit := mounts / controller / folder / name).is_file() and limit.read_text().strip().isdigit():
                sizes.append(int(limit.read_text()))
    return min(sizes) >> 20


def heap_mb(machine_mb: int) -> int:
    """A third of the machine: the kernels' memory lies outside Java's heap."""
    return min(max(machine_mb // 3, 1024), 31 * 1024)
