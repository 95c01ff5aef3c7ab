"""Translates Spark and Hadoop failures into a one-line `UserError` or `ExecutionError`."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import unquote

from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException

from tastegraph.errors import TOO_MANY_PLAYS, TRANSIENT_FAILURE, ExecutionError, UserError
from tastegraph.storage import shown

USER_ERROR_MESSAGES = {
    r"errors\.UserError: (.+)": "{0}",
    r"No space left on device|Disk quota exceeded": "The disk is full. Free space for {output} and Spark's scratch.",
    r"Mkdirs failed to create (\S+)": "Cannot create {0}. Check that you may write in {output}.",
    r"Parent path is not a directory: (.+)": "Cannot create {output}, as {0} is a file.",
    r"(\S+) \((?:Permission denied|Read-only file system)\)": "Access to {0} is denied. Check its permissions.",
    r"Permission denied": "Access is denied. Check that you may read INPUT and write in {output}.",
    r'No FileSystem for scheme "?(\w+)': "Spark has no file system for {0}:// paths. Add its Hadoop connector.",
    r"Class (org\.apache\.hadoop\.fs\.\S+) not found": "Spark lacks {0}. Add the connector's jars with --packages.",
    r"Relative path in absolute URI: (.+)": "Hadoop cannot read a path with a colon, as in {0}. Rename it.",
    r"No module named '(tastegraph|numba|pyarrow)'": "The executors' Python lacks {0}. Set PYSPARK_PYTHON.",
    r"ARITHMETIC_OVERFLOW": TOO_MANY_PLAYS,
}
FAILED_FILE = r"(?:while reading|read footer for) file:? (\S+?)\.(?:\s|$)"
CORRUPT_DATA = (
    r"(?i)is not a Parquet file|EOFException|ChecksumException|ZipException|ParquetDecodingException|corrupt|gzip"
    r"|bzip2|can not read class org\.apache\.parquet|FAILED_TO_UNCOMPRESS|could not decompress|crc|unexpected end"
    r"|incorrect (?:header|data|length) check|invalid (?:stored|block|distance|code|literal|bit)|too many length"
)
WORKER_CRASH = r"Python worker (?:exited unexpectedly|failed to connect back)"


@contextmanager
def translate_spark_errors(output: str) -> Iterator[None]:
    """Raise a `UserError` for what the user can fix, and an `ExecutionError` for any other failure in the JVM."""
    try:
        yield
    except (Py4JJavaError, PySparkException) as error:
        description = _describe_error(error)
        for pattern, message in USER_ERROR_MESSAGES.items():
            if match := re.search(pattern, description):
                parts = (shown(unquote(part)) if part.startswith("file:") else part for part in match.groups())
                raise UserError(message.format(*parts, output=output)) from None
        failed_file = re.search(FAILED_FILE, description)
        path = failed_file and shown(unquote(failed_file[1]))
        if path and is_corrupt_data_error(error):
            raise UserError(format_damage_message(path)) from None
        if re.search(WORKER_CRASH, description):
            raise ExecutionError(
                "A Python worker was killed on every attempt, usually for lack of memory. Lower memory.task_mb."
            ) from error
        if path or isinstance(error, Py4JJavaError):
            action = f"Reading {path}" if path else "Spark"
            raise ExecutionError(f"{action} failed: {_get_root_cause(description)}") from error
        raise


def format_damage_message(path: str) -> str:
    return f"{path} is damaged or cut short. Export it again."


def is_corrupt_data_error(error: Exception) -> bool:
    """Return whether a read failed on the file's content, and not on the file system or the network."""
    causes = re.sub(r"\S*/\S*", "", _describe_error(error))  # A path may contain any word.
    return bool(re.search(CORRUPT_DATA, causes)) and not re.search(TRANSIENT_FAILURE, causes)


def is_retryable(error: Exception) -> bool:
    """Return whether a job failed because a process died: a Python worker, or an executor that held a checkpoint."""
    return bool(re.search(f"CHECKPOINT_RDD_BLOCK_ID_NOT_FOUND|{WORKER_CRASH}", _describe_error(error)))


def _describe_error(error: Exception) -> str:
    """Return the messages of `error` and its causes, without the JVM's stack frames."""
    return re.sub(r"\n\s+at .*", "", f"{error}\n{getattr(error, '_stackTrace', None) or ''}")


def _get_root_cause(description: str) -> str:
    causes = re.findall(r"^(?:Caused by)?: (.+)", description, re.MULTILINE)
    return (causes[-1] if causes else description.strip().partition("\n")[0])[:500]
