"""`erased`, `blocked` and `excluded` fail closed."""

import json
import os
import uuid
from decimal import Decimal

import pyarrow as pa
import pytest

import tastegraph
from fixtures import make_parquet, tuples, write
from tastegraph import UserError

pytestmark = pytest.mark.slow

NAMED_CATALOGUE = {
    "plays.parquet": make_parquet(user=[1] * 4, item=[1, 2, 3, 449]),
    "items.csv": "item,name,artist\n1,Intro,Harbour\n2,Low Water,Harbour\n3,Intro,Choir\n449,Other,2\n",
}


@pytest.mark.parametrize(
    "files",
    [
        {"plays.csv": "user,item\n7.0,x\n8.0,x\n", "erased.csv": "user\n7\n"},
        {"plays.parquet": make_parquet(user=[7, 8], item=["x", "x"]), "erased.csv": "user\n7.0\n"},
        {"plays.parquet": make_parquet(user=[" 7\t", "8 "], item=["x", "x"]), "erased.parquet": make_parquet(id=[7.0])},
        {
            "plays.parquet": make_parquet(user=[Decimal("7.00"), Decimal(8)], item=["x", "x"]),
            "erased.jsonl": '{"user": 7}',
        },
    ],
)
def test_an_erased_id_matches_however_it_was_saved(load_rows, files):
    assert load_rows(files)["plays"] == [("x", "8")]


@pytest.mark.parametrize(
    ("present", "listed"),
    [("Ann", "ann"), ("007", "7"), ("1234", '"1,234"'), (str(uuid.UUID(int=2**127)), f"{2**127:x}")],
)
def test_an_erased_id_that_nearly_matches_stops_the_run(load_rows, present, listed):
    with pytest.raises(UserError, match=rf"erased\.csv lists '{listed.strip('"')}'.* have '{present}'"):
        load_rows({"plays.csv": f"user,item\n{present},x\nbob,x\n", "erased.csv": f"user\n{listed}\n"})


def test_the_run_counts_matches_and_lists_no_row_of_an_erased_user(run_ingest):
    files = {
        "plays.csv": "user,item,plays\n7,x,1\n007,x,1\n007,y,1\n7.0,x,many\n7.0,x\n8,x,many\n",
        "following.csv": "follower,followee\n007,7\n",
        "erased.csv": "user\n7\nunknown\n",
        "blocked.csv": "item\nx\nunknown\nother\n",
    }
    output = run_ingest(files, **{"input.max_rejected": 1})
    record = output.manifest.jobs["ingest"]
    assert record.summary["matches"] == {"erased": {"listed": 2, "matched": 1}, "blocked": {"listed": 3, "matched": 1}}
    assert "The input `erased` lists 2, of which 1 matched." in record.notes
    assert set(tuples(output.table("plays"), "user")) == {("007",)} and not len(output.table("following"))
    assert tuples(output.table("rejected"), "text") == [("8,x,many",)]


def test_an_edit_that_keeps_size_and_time_is_noticed(spark, tmp_path):
    input = write(tmp_path / "in", {"plays.csv": "user,item\n1,x\n2,x\n", "erased.csv": "user\n1\n"})
    for erased_user, remaining_user in ("12", "21"):
        (input / "erased.csv").write_text(f"user\n{erased_user}\n")
        os.utime(input / "erased.csv", (1e9, 1e9))
        tastegraph.run(input, tmp_path / "out", only="ingest", run_id="same", spark=spark)
        assert tuples(tastegraph.open(tmp_path / "out").table("plays"), "user") == [(remaining_user,)]


@pytest.mark.parametrize(
    ("blocked", "expected"),
    [
        ("artist,title\nHarbour,Intro\n", ["1"]),
        ("artist\nHarbour\n", ["1", "2"]),
        ("item\nChoir\nHarbour - Low Water\n", ["2", "3"]),
        ("item,artist,title\n2,Harbour,\n,Choir,\n", ["2", "3"]),
        ("title\nIntro\n", ["1", "3"]),
        ("artist_id\n2\n", ["449"]),
    ],
)
def test_blocked_names_resolve_to_integer_ids(load_rows, blocked, expected):
    assert [item for (item,) in load_rows({**NAMED_CATALOGUE, "blocked.csv": blocked})["blocked"]] == expected


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (
            {"plays.csv": "user,artist,title\na,Band,One\na,Band,Two\n", "blocked.csv": "artist,title\nBand,One\n"},
            ["Band - One"],
        ),
        ({"plays.csv": "user,item\na,5\na,6\n", "blocked.csv": "artist_id\n5\n"}, ["5"]),
        ({"plays.csv": "user,artist\na,Band\na,Solo\n", "blocked.csv": "artist\nBand\nAbsent\n"}, ["Band"]),
        ({"plays.csv": "user,item\na,5\n", "items.csv": "item,name\n5,Band\n", "blocked.csv": "artist\nBand\n"}, ["5"]),
        (
            {
                "plays.csv": "user,artist,title,track_mbid\na,Band,Intro,m1\na,Band,Intro,m2\na,Band,Outro,m3\n",
                "blocked.csv": "artist,title\nBand,Intro\n",
            },
            ["m1", "m2"],
        ),
    ],
)
def test_blocked_names_resolve_in_every_kind_of_log(load_rows, files, expected):
    assert sorted({item for (item,) in load_rows(files)["blocked"]}) == expected


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({**NAMED_CATALOGUE, "blocked.csv": "artist\nharbour\n"}, "lists 'harbour'.* have 'Harbour'"),
        ({"plays.csv": "user,item\na,1\n", "blocked.csv": "artist\nHarbour\n"}, "no input gives the items' names"),
        ({"plays.csv": "user,track_id\na,1\n", "blocked.csv": "artist_id\n1\n"}, "no input gives the items' names"),
        ({**NAMED_CATALOGUE, "blocked.csv": "user_id,item\n1,2\n"}, "user column 'user_id'.*`excluded`"),
    ],
)
def test_a_block_that_cannot_be_applied_stops_the_run(load_rows, files, message):
    with pytest.raises(UserError, match=message):
        load_rows(files)


def test_excluded_and_repeatedly_skipped_items_stay_out_of_that_users_list(run_ingest):
    plays = [("other", item, 200_000) for item in ("skipped", "once", "excluded", "liked later")]
    plays += [("me", "skipped", 900)] * 2 + [("me", "once", 900), ("me", "liked later", 200_000)]
    plays += [("me", "liked later", 900)] * 2 + [("third", "liked later", 200_000)]
    files = {
        "plays.jsonl": "\n".join(
            json.dumps(dict(zip(("user", "item", "ms_played"), row, strict=True))) for row in plays
        ),
        "excluded.csv": "user,item\nme,excluded\n",
    }
    output = run_ingest(files, only="recommend", **{"recommend.model": "popular"})
    assert tuples(output.table("skipped")) == [("me", "skipped", 2)]
    assert tuples(output.table("recommendations"), "user", "item") == [
        ("me", "once"),
        *[("third", item) for item in ("excluded", "once", "skipped")],
    ]


def test_ages_in_bands_and_privacy_flags_fail_closed(read_input):
    rows = ["a,13-17,yes", "b,under 18,Hidden", "c,18-24,false", "d,<18,0", "e,unknown,", "f,55+,N"]
    files = {"plays.csv": "user,item\na,x\n", "users.csv": "\n".join(["user,age,is_private", *rows])}
    expected = [(13, True), (17, True), (18, False), (17, False), (None, None), (55, False)]
    assert [row[1:] for row in tuples(read_input(files, "users").valid_rows)] == expected


def test_uuid_ids_match_their_text(load_rows):
    users = [uuid.UUID(int=index * 0x4141414141414141) for index in (1, 2)]
    plays = make_parquet(user=pa.array([user.bytes for user in users], pa.uuid()), item=["x", "x"])
    assert load_rows({"plays.parquet": plays, "erased.csv": f"user\n{users[0]}\n"})["plays"] == [("x", str(users[1]))]
