"""The lock file that keeps two runs from reading and replacing `latest.json` at the same time."""

import threading
import time
import uuid
from contextlib import suppress
from itertools import count
from typing import Self

from py4j.protocol import Py4JJavaError

from tastegraph.errors import ExecutionError
from tastegraph.storage import Storage, shown

STALE_TIMEOUT_SECONDS = 30.0
"""A lock whose file does not change for this long has lost its process."""
HEARTBEATS_PER_TIMEOUT = 10
ACQUIRE_TIMEOUT_SECONDS = 1800.0
POLL_INTERVAL_SECONDS = 0.2


class PublishLock:
    """A lease: the holder rewrites the file at intervals, and a waiter takes over only after the rewrites stop.

    The waiter measures that time on its own clock, so the machines' clocks need not agree.
    """

    def __init__(self, storage: Storage, output: str) -> None:
        self._storage = storage
        self._path = f"{output}/runs/.publishing"
        self._token = uuid.uuid4().hex
        self._is_released = threading.Event()
        self._heartbeat = threading.Thread(target=self._send_heartbeats, daemon=True)

    def __enter__(self) -> Self:
        self._acquire_file()
        self._storage.replace(self._path, self._token)
        self._heartbeat.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._is_released.set()
        self._heartbeat.join()
        if self._is_held():
            self._storage.delete(self._path)

    def verify_ownership(self) -> None:
        """Raise if another process took the lock over, as it does when this one is suspended past the timeout."""
        if not self._is_held():
            raise ExecutionError(f"Another process took over {shown(self._path)}, so nothing is published. Try again.")

    def _acquire_file(self) -> None:
        deadline = time.monotonic() + ACQUIRE_TIMEOUT_SECONDS
        last_state = None
        last_change = time.monotonic()
        while not self._storage.create_new(self._path):
            state = self._read_state()
            if state != last_state:
                last_state = state
                last_change = time.monotonic()
            elif state and time.monotonic() - last_change > STALE_TIMEOUT_SECONDS:
                self._storage.delete(self._path)
                continue
            if time.monotonic() > deadline:
                raise ExecutionError(
                    f"Another process has held {shown(self._path)} for {ACQUIRE_TIMEOUT_SECONDS:g} s, so nothing is "
                    "published. Stop that process, and try again."
                )
            time.sleep(POLL_INTERVAL_SECONDS)

    def _read_state(self) -> tuple[bytes, int] | None:
        """Return the file's content and modification time, or None if there is no lock."""
        try:
            return self._storage.read(self._path), self._storage.get_status(self._path).modified
        except Py4JJavaError as error:
            if "FileNotFoundException" in str(error):
                return None
            raise

    def _is_held(self) -> bool:
        state = self._read_state()
        return state is not None and state[0].startswith(self._token.encode())

    def _send_heartbeats(self) -> None:
        for heartbeat_index in count():
            if self._is_released.wait(STALE_TIMEOUT_SECONDS / HEARTBEATS_PER_TIMEOUT):
                return
            # One failed write is no reason to give the lock up. `verify_ownership` reports a lasting failure.
            with suppress(Py4JJavaError, OSError):
                if self._is_held():
                    self._storage.replace(self._path, f"{self._token} {heartbeat_index}")
