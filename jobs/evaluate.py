"""spark-submit jobs/evaluate.py INPUT OUTPUT --run-id ID [--conf FILE.toml] [--set KEY=VALUE]..."""

from tastegraph.cli import launch

launch("evaluate")
