"""spark-submit jobs/run.py INPUT OUTPUT ...: the same as `tastegraph run`."""

from tastegraph.cli import launch

launch("run")
