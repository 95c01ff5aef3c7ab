import pyarrow.parquet as pq
import pytest

import tastegraph
from fixtures import SERVICE, tuples, write
from tastegraph.ingest.sample import select_users


def test_a_sample_has_whole_users_with_their_metadata_and_is_a_valid_input(spark, tmp_path):
    input, settings = write(tmp_path / "in", SERVICE), {"input.max_rejected": 0.3}
    rows = tastegraph.sample(input, tmp_path / "sample", 2, min_items=4, settings=settings, spark=spark)
    plays = pq.read_table(tmp_path / "sample/plays")
    users = set(plays["user"].to_pylist())
    assert len(users) == 2 and users <= {"ann", "bob", "007", "7"} and rows["plays"] == 8 + ("ann" in users)
    items = set(pq.read_table(tmp_path / "sample/items")["item"].to_pylist())
    assert items - {"4"} == set(plays["item"].to_pylist()) - {"4"}
    tastegraph.run(tmp_path / "sample", tmp_path / "out", only="ingest", spark=spark)
    assert {user for (user,) in tuples(tastegraph.open(tmp_path / "out").table("plays"), "user")} == users
    with pytest.raises(tastegraph.UserError, match="is not empty"):
        tastegraph.sample(input, input, 2, spark=spark)


def test_the_seed_chooses_the_users_and_a_larger_sample_holds_a_smaller(spark):
    inputs = {"plays": spark.range(500).selectExpr("id as user", "1 as item")}
    small, large, other = (
        set(tuples(select_users(inputs, count, 1, tastegraph.Settings(seed=seed))))
        for count, seed in ((10, 0), (20, 0), (10, 1))
    )
    assert len(small) == 10 and small < large and small != other
