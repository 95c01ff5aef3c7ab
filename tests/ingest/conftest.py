from itertools import count

import pytest

import tastegraph
from fixtures import tuples, write
from tastegraph import UserError
from tastegraph.failures import translate_spark_errors
from tastegraph.ingest import loading
from tastegraph.ingest.discovery import discover_inputs
from tastegraph.ingest.filesystem import InputStorage
from tastegraph.ingest.validation import validate_input
from tastegraph.request import instant
from tastegraph.settings import load


@pytest.fixture
def read_input(spark, tmp_path):
    """Returns one input's `ValidatedInput`. Keyword arguments are that input's settings."""

    def read_input(files, name="plays", max_rejected=1, settings=None, **input_settings):
        config = load(None, {"input": {"max_rejected": max_rejected, name: input_settings}, **(settings or {})})
        with translate_spark_errors("OUTPUT"):
            source = discover_inputs(spark, str(write(tmp_path, files)), config).sources[name]
            validated = validate_input(InputStorage(spark), source, config, None)
        if validated.faults:
            raise UserError(" ".join(validated.faults))
        return validated

    yield read_input
    spark.catalog.clearCache()


@pytest.fixture
def load_rows(spark, tmp_path):
    """Returns each input's prepared rows as text, with the columns in alphabetical order."""

    def load_rows(files, input="", until=None, **settings):
        config = load(None, {"input.max_rejected": 0, **settings})
        until = until and instant(until)
        with translate_spark_errors("OUTPUT"):
            inventory = discover_inputs(spark, str(write(tmp_path, files) / input), config, until)
            inventory.raise_faults()
            with loading.open_inputs(spark, inventory, config, until) as inputs:
                loading.raise_faults(inputs)
                rows_by_input = {}
                for name, table in loading.prepare_inputs(inputs, until).tables.items():
                    columns = sorted(set(table.columns) - {"event", "album", "artist_id"})
                    rows = tuples(table.selectExpr(*(f"string({column})" for column in columns)))
                    rows_by_input[name] = sorted(set(rows), key=repr) if name == "items" else rows
                return rows_by_input

    return load_rows


@pytest.fixture
def run_ingest(spark, tmp_path):
    """Runs the job `ingest` on new files each time, and opens its output."""
    indices = count()

    def run_ingest(files, input="", until=None, only="ingest", **settings):
        directory = tmp_path / f"run-{next(indices)}"
        input_path = write(directory / "in", files) / input
        tastegraph.run(input_path, directory / "out", settings=settings, only=only, until=until, spark=spark)
        return tastegraph.open(directory / "out")

    return run_ingest
