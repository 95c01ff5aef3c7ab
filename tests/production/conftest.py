import subprocess

import pytest

from processes import ROOT, environment, free_port, wait_for


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    """The process of scripts/cluster, with its master's `url` and its `folder`."""
    folder, port = tmp_path_factory.mktemp("cluster"), free_port()
    process = subprocess.Popen(
        [ROOT / "scripts/cluster", str(port), folder], env=environment(), stdout=subprocess.PIPE, text=True
    )
    try:
        process.url, process.folder = wait_for(process.stdout.readline, process).strip(), folder
        yield process
    finally:
        process.terminate()
        process.wait(60)
