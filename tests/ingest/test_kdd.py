from datetime import UTC, datetime

import pytest

from fixtures import tuples
from tastegraph import UserError


def test_blocks_keep_their_users_across_splits(spark, read_input):
    expected = [(str(user), str(item), item % 101) for user in range(30) for item in range(user * 7 % 40)]
    blocks = [
        [f"{user}|{user * 7 % 40}", *(f"{i}\t{r}" for u, i, r in expected if u == str(user))] for user in range(30)
    ]
    spark.conf.set("spark.sql.files.maxPartitionBytes", "130")
    spark.conf.set("spark.sql.files.openCostInBytes", "0")
    spark.conf.set("spark.sql.files.maxPartitionNum", "3")
    try:
        validated = read_input(
            {"trainIdx2.txt": "\ufeff" + "\r\n\r\n".join("\r\n".join(block) for block in blocks)}, "ratings"
        )
        assert (
            sorted(tuples(validated.valid_rows, "user", "item", "rating")) == sorted(expected) and not validated.reasons
        )
    finally:
        for name in ("maxPartitionBytes", "openCostInBytes", "maxPartitionNum"):
            spark.conf.unset(f"spark.sql.files.{name}")


def test_track_1_has_times_and_a_damaged_header_gives_nobody_its_rows(read_input):
    validated = read_input(
        {"trainIdx1.txt": "0|2\n5\t90\t2\t01:02:03\n6\t90\t2\tnoon\n1|x\n7\t0\t3\t00:00:00\n"}, "ratings"
    )
    assert tuples(validated.valid_rows) == [("0", "5", 90, datetime(1970, 1, 3, 1, 2, 3, tzinfo=UTC))]
    assert validated.reasons == {"not in a user's block": 2, "time is not a readable time": 1}


def test_a_file_that_is_cut_short_is_refused(read_input):
    with pytest.raises(UserError, match=r"trainIdx2\.txt declares 3 rows and holds 1"):
        read_input({"trainIdx2.txt": "0|3\n5\t90\n"}, "ratings")


def test_the_hierarchy(read_input):
    files = {"trainIdx2.txt": "0|1\n5\t90\n", "trackData2.txt": "5|None|8|1|2\n6|7|None\n", "albumData2.txt": "7|8|1\n"}
    assert tuples(read_input(files, "items").valid_rows) == [("5", "8", None), ("6", None, "7"), ("7", "8", "7")]
    assert tuples(read_input(files, "tags").valid_rows) == [("5", "genre 1"), ("5", "genre 2"), ("7", "genre 1")]
