import os
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, settings

import tastegraph
from tastegraph.session import session

DATA = Path(os.environ.get("TASTEGRAPH_DATA", Path(__file__).parents[2] / "shared" / "data"))

settings.register_profile(
    "quick", max_examples=40, deadline=None, derandomize=True, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def spark():
    # A zone far from UTC, so that no result may lean on the machine's.
    os.environ["JAVA_TOOL_OPTIONS"] = "-Duser.timezone=Pacific/Auckland -XX:TieredStopAtLevel=1"
    with session(None, "local[2]") as spark:
        del os.environ["JAVA_TOOL_OPTIONS"]
        spark.conf.set("spark.sql.shuffle.partitions", "2")
        yield spark


@pytest.fixture(scope="session")
def data_set():
    def find(name):
        if not (DATA / name).exists():
            reason = f"the data set {name} is not in {DATA} (set TASTEGRAPH_DATA)"
            pytest.fail(reason) if os.environ.get("TASTEGRAPH_REQUIRE_DATA") else pytest.skip(reason)
        return DATA / name

    return find


@pytest.fixture(scope="session")
def lastfm(spark, data_set, tmp_path_factory):
    """The folder of a whole default run on HetRec's Last.fm data."""
    output = tmp_path_factory.mktemp("lastfm")
    tastegraph.run(data_set("hetrec2011-lastfm-2k"), output, spark=spark)
    return output


@pytest.fixture(scope="session")
def service(spark, tmp_path_factory):
    """The folder of a whole run on the small, awkward service in `fixtures`."""
    from fixtures import SERVICE, write

    folder = tmp_path_factory.mktemp("service")
    settings = {"als.rank": 4, "recommend.per_artist": 2, "associations.top": 2, "input.max_rejected": 0.3}
    tastegraph.run(write(folder / "in", SERVICE), folder / "out [1]", settings=settings, spark=spark)
    return folder / "out [1]"


@pytest.fixture(scope="session")
def demo(spark, tmp_path_factory):
    """The folder of the demo's evaluation."""
    from tastegraph.demo import inputs

    folder = tmp_path_factory.mktemp("demo")
    for name, table in inputs().items():
        pq.write_table(table, folder / f"{name}.parquet")
    tastegraph.run(folder, folder, only="evaluate", settings={"recommend.model": "als"}, spark=spark)
    return folder
