"""Keeping Spark's Python workers quick from one task to the next."""

import gc
import sys

_modules = 0


def settle() -> None:
    """Hide the loaded libraries from the garbage collector.

    A worker collects after every task, and would spend a tenth of a second on their objects each time.
    """
    global _modules
    if len(sys.modules) != _modules:
        gc.collect()
        gc.freeze()
        _modules = len(sys.modules)
