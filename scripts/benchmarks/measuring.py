"""Time and peak memory of a piece of work, over this process and all that it started."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from multiprocessing import get_context
from typing import Any

import psutil


@dataclass(order=True)
class Cost:
    seconds: float = 0
    peak_gb: float = 0


@contextmanager
def measured(label: str) -> Iterator[Cost]:
    cost, done, own = Cost(), threading.Event(), psutil.Process()

    def watch() -> None:
        while True:
            with suppress(psutil.Error):
                resident = sum(process.memory_info().rss for process in (own, *own.children(recursive=True)))
                cost.peak_gb = max(cost.peak_gb, resident / 1e9)
            if done.wait(0.5):
                return

    threading.Thread(target=watch, daemon=True).start()
    began = time.perf_counter()
    try:
        yield cost
    finally:
        cost.seconds = time.perf_counter() - began
        done.set()
    print(f"  {label}: {cost.seconds:.1f} s, {cost.peak_gb:.1f} GB", flush=True)


def apart(function: Callable[..., Any], *arguments: Any) -> Any:
    """The result of a call in a new process, whose memory is its own and is given back."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()
