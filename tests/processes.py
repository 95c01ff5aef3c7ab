"""The installed programs, in processes of their own."""

import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

BIN, ROOT = Path(sys.executable).parent, Path(__file__).parents[1]
LAUNCHERS, TOOLS = ROOT / "jobs", Path(os.environ.get("TASTEGRAPH_TOOLS", ROOT / ".tools"))


def environment(**variables):
    return {
        **os.environ,
        "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}",
        **{name: str(value) for name, value in variables.items()},
    }


def call(program, *arguments, cwd=None, **variables):
    command = [BIN / program, *arguments]
    return subprocess.run(command, capture_output=True, text=True, env=environment(**variables), cwd=cwd, timeout=1500)


def succeed(program, *arguments, **options):
    result = call(program, *arguments, **options)
    assert result.returncode == 0, (result.stdout + result.stderr)[-6000:]
    return result


def require(found, what):
    """In CI, a missing tool is a failure."""
    if not found:
        (pytest.fail if os.environ.get("TASTEGRAPH_REQUIRE_TOOLS") else pytest.skip)(f"this needs {what}")
    return found


def tool(name):
    require((TOOLS / name).exists(), "scripts/setup-tools")
    return TOOLS / name


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_for(condition, process, seconds=300):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert process.poll() is None and time.monotonic() < deadline, "the process ended or took too long"
        time.sleep(0.02)
    return found
