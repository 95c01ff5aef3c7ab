"""Numba and BLAS on arrays. Nothing here knows of Spark."""
