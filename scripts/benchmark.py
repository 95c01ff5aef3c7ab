"""python scripts/benchmark.py NAME [OPTIONS]: run one of the benchmarks in scripts/benchmarks."""

import sys
from importlib import import_module

import typer

NAMES = (
    "speed",
    "kernels",
    "whole",
    "lists",
    "overhead",
    "squares",
    "love",
    "ratings",
    "playlist",
    "follows",
    "questions",
)

if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1] not in NAMES:
        sys.exit(f"Name a benchmark: {', '.join(NAMES)}. Add --help for its options.")
    typer.run(import_module(f"benchmarks.{sys.argv.pop(1)}").main)
