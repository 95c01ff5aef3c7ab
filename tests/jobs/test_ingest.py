from datetime import UTC, date, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import tastegraph
from fixtures import SERVICE, tuples, write
from tastegraph.ingest.ratings import get_default_love_threshold


@pytest.fixture(scope="module")
def tables(service):
    return tastegraph.open(service)


def test_plays_add_up_with_their_times_and_skips_are_only_counted(tables):
    rows = {row[1]: row[2:] for row in tuples(tables.table("plays")) if row[0] == "ann"}
    assert rows.keys() == {"1", "2", "311"}
    assert rows["1"] == (2, datetime(2024, 1, 2, 1, 30, tzinfo=UTC), datetime(2024, 1, 3, tzinfo=UTC))
    days = [row[2:] for row in tuples(tables.table("daily_plays")) if row[:2] == ("ann", "1")]
    assert days == [(date(2024, 1, 2), 1), (date(2024, 1, 3), 1)]
    assert tables.manifest.jobs["ingest"].summary["skips"] == 1


def test_bad_rows_are_listed(tables):
    assert tuples(tables.table("rejected"), "reason") == [("too few fields",), ("user is missing",)]
    assert "Rejected rows: 4" in tables.manifest.jobs["ingest"].notes[0]


def test_an_erased_user_is_in_no_table(tables, service):
    for name in tables.manifest.tables:
        assert "gone" not in str(tables.table(name).to_pydict()), name
    assert "99" not in tables.table("catalogue")["item"].to_pylist()
    assert not any(b"gone" in path.read_bytes() for path in service.rglob("*") if path.is_file())


def test_nothing_counts_twice(tables):
    assert tuples(tables.table("friends")) == [("007", "7"), ("7", "007"), ("ann", "bob"), ("bob", "ann")]
    stats = tuples(tables.table("item_stats"))
    assert ("1", "Anchor", 2, 3) in stats and ("77", "77", 1, 1) in stats and len(stats) == 11


def test_the_latest_rating_holds_and_rated_items_are_heard(tables):
    assert tuples(tables.table("ratings"), "user", "item", "rating") == [("ann", "4", 2), ("dee", "1", 3.5)]
    listed = tuples(tables.table("recommendations"), "user", "item")
    assert {user for user, _ in listed} == {"ann", "bob", "007", "7", "cat", "dee"}
    assert not {("ann", "4"), ("dee", "1")} & set(listed)
    assert "9" not in {item for _, item in listed}


def test_tracks_inherit_their_artists_genres(tables):
    shares = tuples(tables.table("item_genres"))
    assert {("1", "Hip-Hop", 1), ("5", "Hip-Hop", 0.5), ("5", "rock", 0.5), ("7", "Hip-Hop", 1)} <= set(shares)
    assert tuples(tables.table("genres"), "genre") == [("Hip-Hop",), ("rock",)]


def test_tracks_roll_up_to_artists_until_a_time(spark, tmp_path):
    files = {name: SERVICE[name] for name in ("plays.csv", "items.csv", "erased.csv")}
    settings = {"input": {"level": "artist", "max_rejected": 0.3}}
    tastegraph.run(
        write(tmp_path / "in", files), tmp_path, settings=settings, only="ingest", until="2024-01-03", spark=spark
    )
    plays = tuples(tastegraph.open(tmp_path).table("plays"), "user", "item", "plays")
    assert [row for row in plays if row[0] in ("ann", "bob", "cat")] == [
        ("ann", "The Quay", 1),
        ("bob", "The Quay", 4),
        ("cat", "track 77", 1),
    ]


def test_loved_ratings_stand_in_for_plays_and_inputs_join_on_the_ids_text(spark, tmp_path):
    folder = write(tmp_path / "in", {"items.csv": "item,name\n7,Seven\n007,Bond\nx,Unknown\n"})
    pq.write_table(
        pa.table({"user": [1, 1, 2], "item": [7, 8, 8], "rating": [4.0, 3.5, 5.0]}), folder / "ratings.parquet"
    )
    tastegraph.run(folder, tmp_path, only="ingest", spark=spark)
    tables = tastegraph.open(tmp_path)
    assert tuples(tables.table("plays"), "user", "item", "plays") == [(1, 7, 1), (2, 8, 1)]
    assert tuples(tables.table("catalogue"), "item", "name") == [(7, "Seven"), (8, "8")]
    with pytest.raises(tastegraph.UserError, match="No item is called"):
        tables.related("id:007")


def test_with_ratings_alone_a_low_rating_is_heard_and_is_no_play_on_any_day(spark, tmp_path):
    rows = "a,x,5,2020-01-01\na,y,1,2020-01-02\nb,y,5,2020-01-03\nb,z,5,\nc,x,2,2020-01-04\nc,w,1,2020-01-04\n"
    folder = write(tmp_path / "in", {"ratings.csv": "user,item,rating,time\n" + rows})
    tastegraph.run(folder, tmp_path, settings={"recommend.model": "popular"}, only="recommend", spark=spark)
    table = tastegraph.open(tmp_path).table
    assert tuples(table("plays"), "user", "item") == [("a", "x"), ("b", "y"), ("b", "z")]
    assert tuples(table("daily_plays")) == [("a", "x", date(2020, 1, 1), 1), ("b", "y", date(2020, 1, 3), 1)]
    assert tuples(table("catalogue"), "item", "listeners") == [("w", 0), ("x", 1), ("y", 1), ("z", 1)]
    assert tuples(table("recommendations"), "user", "item") == [("a", "z"), ("b", "x"), ("c", "y"), ("c", "z")]


@pytest.mark.parametrize(("highest", "love_from"), [(1, 0.8), (4.5, 4), (5, 4), (10, 8), (97, 80)])
def test_love_has_a_default_for_each_scale(highest, love_from):
    assert get_default_love_threshold(highest) == love_from
