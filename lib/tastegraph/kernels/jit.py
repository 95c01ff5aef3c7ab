"""Compiling kernels, caching the machine code, and running a kernel on several threads."""

import hashlib
import inspect
import os
import re
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from importlib import import_module
from itertools import pairwise
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core.caching import FunctionCache

PIECES_A_THREAD = 8
_CONFIG_LOCK = threading.Lock()


@cache
def _sources(module: str) -> bytes:
    """A kernel module's source, with that of every kernel module that it imports."""
    own = inspect.getsource(import_module(module))
    imports = " ".join(re.findall(r"^from tastegraph\.kernels(\.\w+| import .*)", own, re.MULTILINE))
    names = sorted(set(re.findall(r"\w+", imports)) - {"import"})
    return own.encode() + b"".join(_sources(f"{__package__}.{name}") for name in names)


def _cache_folder(module: str) -> str | None:
    """A folder named after the sources: Numba alone misses a change to a function in another file."""
    sources = _sources(module)
    home = os.environ.get("NUMBA_CACHE_DIR") or os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    folder = Path(home, "tastegraph", hashlib.sha256(sources).hexdigest()[:16])
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError:
        return None
    return str(folder) if os.access(folder, os.W_OK) else None


class _SelfRepairingCache(FunctionCache):
    """Treats a damaged cache file as a miss, so that the kernel is compiled and stored again."""

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(signature, target_context)
        except Exception:  # Unpickling damaged data can raise an error of any type.
            self.flush()
            return None


def _compile(function: Callable[..., Any], **options: Any) -> Any:
    folder = _cache_folder(function.__module__)
    with _CONFIG_LOCK:
        usual = numba.config.CACHE_DIR
        numba.config.CACHE_DIR = folder or usual
        try:
            dispatcher = numba.njit(function, nogil=True, error_model="numpy", **options)
            if folder is not None:
                dispatcher._cache = _SelfRepairingCache(function)  # As `cache=True` does, with our subclass.
            return dispatcher
        finally:
            numba.config.CACHE_DIR = usual


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function whose arithmetic happens exactly as written."""
    return _compile(function)


def vector_kernel(function: Callable[..., Any]) -> Any:
    """Compile a function whose sums may be reordered into vector lanes. The order is the same on every call."""
    return _compile(function, fastmath={"reassoc", "contract", "nsz"})


def step(function: Callable[..., Any]) -> Any:
    """Compile a small part of a kernel's inner loop. It allocates nothing, so its arrays need no reference counts."""
    return _compile(function, _nrt=False)


def inlined(function: Callable[..., Any]) -> Any:
    """A part of a `step` that is copied into it, and so may return a view of an array."""
    return _compile(function, inline="always")


def vector_step(function: Callable[..., Any]) -> Any:
    """A `step` with the arithmetic of a `vector_kernel`."""
    return _compile(function, _nrt=False, fastmath={"reassoc", "contract", "nsz"})


def in_threads(work: Callable[[int, int], Any], cost: np.ndarray, threads: int) -> list[Any]:
    """Call `work(start, stop)` on ranges of rows of about equal cost, given the running total of cost from 0."""
    rows = len(cost) - 1
    if threads == 1 or rows < 2:
        return [work(0, rows)]
    cuts = np.searchsorted(cost, np.linspace(cost[0], cost[-1], threads * PIECES_A_THREAD + 1)[1:-1])
    return in_pieces(work, np.unique([0, *cuts, rows]).tolist(), threads)


def in_pieces(work: Callable[[int, int], Any], cuts: Iterable[int], threads: int) -> list[Any]:
    """Call `work(start, stop)` between each two cuts. For work, such as BLAS's, whose rounding depends on the cuts."""
    pieces = list(pairwise(cuts))
    if threads == 1 or len(pieces) < 2:
        return [work(*piece) for piece in pieces]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(lambda piece: work(*piece), pieces))


def every(size: int, rows: int) -> list[int]:
    """Cuts for pieces of this size."""
    return [*range(0, rows, size), rows]
