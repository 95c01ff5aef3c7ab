"""Spark's Python daemon, with the heavy libraries loaded before it forks, so that no worker waits for them."""

import gc
from importlib import import_module

from pyspark import daemon

if __name__ == "__main__":
    for module in ("pandas", "pyarrow.compute", "numba", "scipy.sparse", "scipy.linalg.cython_blas"):
        import_module(module)
    gc.freeze()
    daemon.manager()
