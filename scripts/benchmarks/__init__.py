"""Timings and scores of tastegraph beside its peers. scripts/benchmark.py runs them."""
