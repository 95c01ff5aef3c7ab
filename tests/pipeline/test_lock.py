import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tastegraph.errors import ExecutionError
from tastegraph.pipeline import lock
from tastegraph.pipeline.lock import PublishLock
from tastegraph.storage import Storage

pytestmark = pytest.mark.slow


@pytest.fixture
def make_lock(spark, tmp_path, monkeypatch):
    monkeypatch.setattr(lock, "STALE_TIMEOUT_SECONDS", 2)
    (tmp_path / "runs").mkdir()
    return lambda: PublishLock(Storage(spark), str(tmp_path))


def test_a_live_holder_keeps_the_lock_past_the_timeout(make_lock, tmp_path):
    events = []

    def wait_for_lock():
        with make_lock():
            events.append("waiter")

    with ThreadPoolExecutor() as pool, make_lock() as holder:
        waiter = pool.submit(wait_for_lock)
        time.sleep(2.5 * lock.STALE_TIMEOUT_SECONDS)
        holder.verify_ownership()
        events.append("holder")
    waiter.result()
    assert events == ["holder", "waiter"] and not list((tmp_path / "runs").iterdir())


def test_a_dead_holders_lock_is_taken_over_and_a_displaced_holder_leaves_the_new_lock(make_lock, tmp_path, monkeypatch):
    monkeypatch.setattr(lock, "HEARTBEATS_PER_TIMEOUT", 0.01)  # A heartbeat could overwrite the simulated takeover.
    path = tmp_path / "runs/.publishing"
    path.write_text("a dead process")
    with make_lock() as holder:
        holder.verify_ownership()
        path.write_text("another process")
        with pytest.raises(ExecutionError, match="took over"):
            holder.verify_ownership()
    assert path.read_text() == "another process"
