"""Public data sets' layouts and warehouse exports, each through to its clean rows."""

import gzip
import json

import pytest

import tastegraph
from fixtures import make_parquet, make_zip, tuples, write
from tastegraph import UserError

ANN, BOB, MBID = "a" * 40, "b" * 40, "3bd73256-3905-4f3a-97e2-8b341527f805"
HETREC = {
    "user_artists.dat": "userID\tartistID\tweight\r\n2\t51\t13\r\n",
    "artists.dat": 'id\tname\turl\r\n51\t"Weird Al" Yankovic\tx\r\n',
    "user_taggedartists.dat": "userID\tartistID\ttagID\r\n2\t51\t1\r\n",
    "tags.dat": "tagID\ttagValue\r\n1\tmúsica\r\n".encode("latin-1"),
}


def test_lastfm_360k(load_rows):
    actual = load_rows(
        {
            "usersha1-artmbid-artname-plays.tsv": f'{ANN}\t{MBID}\t"Weird Al" Yankovic\t7\n'
            f"{ANN}\t\tRoyce da 5'9\"\t2\n{BOB}\t\tNA\t1\n",
            "usersha1-profile.tsv": f"{ANN}\tf\t22\tGermany\tFeb 1, 2007\n{BOB}\t\t\tMexico\tApr 28, 2008\n",
            "README.txt": "Not data.",
        }
    )
    assert actual["plays"] == [(MBID, "7", ANN), ("NA", "1", BOB), ("Royce da 5'9\"", "2", ANN)]
    assert (None, MBID, '"Weird Al" Yankovic') in actual["items"] and len(actual["items"]) == 3
    assert actual["users"] == [("22", "Germany", "f", ANN), (None, "Mexico", None, BOB)]


def test_lastfm_1k(load_rows):
    plays = [
        (MBID, "Low", "t-1", "Words"),
        ("", "Low", "", "Intro"),
        ("", "A - B", "", "C"),
        ("", "A", "", "B - C"),
        (MBID, "Low", "", "Intro"),
    ]
    actual = load_rows(
        {
            "plays.tsv": "".join("\t".join(["user_000001", "2009-05-04T23:08:57Z", *row]) + "\n" for row in plays),
            "userid-profile.tsv": "#id\tgender\tage\tcountry\tregistered\nuser_000001\tm\t\tJapan\tAug 13, 2006\n",
        }
    )
    assert {row[0] for row in actual["plays"]} == {"t-1", "Low - Intro", r"A \- B - C", "A - B - C"}
    assert actual["plays"][0][1] == "2009-05-04 23:08:57" and ("Low", "t-1", "Words") in actual["items"]
    assert actual["users"] == [(None, "Japan", "m", "user_000001")]


@pytest.mark.parametrize("start", ["", "\ufeff", "\r\n"])
def test_the_million_song_taste_profile(load_rows, start):
    files = {"train_triplets.txt": f"{start}{ANN}\tSOAKIMP12A8C130995\t1\r\n{BOB}\tSOAKIMP12A8C130995\t12\r\n"}
    assert load_rows(files) == {"plays": [("SOAKIMP12A8C130995", "1", ANN), ("SOAKIMP12A8C130995", "12", BOB)]}


@pytest.mark.parametrize("row", ['"{}"\t""\t"Low, The"\t"1700"', '{},,"Low, The",1700,', "{};;Low, The;1.7E+03"])
def test_a_file_with_no_header_is_known_after_a_spreadsheet_saves_it(load_rows, row):
    assert load_rows({"plays.csv": row.format(ANN)})["plays"] == [("Low, The", "1700", ANN)]


def test_this_is_my_jam(load_rows):
    actual = load_rows({"jams.tsv": "jam_id\tuser_id\tartist\ttitle\n1\tann\tLow\tIntro\n2\tann\tThe xx\tIntro\n"})
    assert actual["plays"] == [("Low - Intro", "ann"), ("The xx - Intro", "ann")] and actual["items"][0] == (
        "Low",
        "Low - Intro",
        "Intro",
    )
    assert load_rows({"edges.csv": "user,song\nann,s1\n"}, "edges.csv") == {"plays": [("s1", "ann")]}


def test_a_file_with_no_header_needs_one_named(load_rows):
    with pytest.raises(UserError, match=r"input\.plays\.header"):
        load_rows({"plays.csv": "ann;s1\nbob;s2\n"})
    assert load_rows({}, **{"input.plays.header": "user, item"}) == {"plays": [("s1", "ann"), ("s2", "bob")]}


def test_listenbrainz(load_rows):
    track = {"track_metadata": {"artist_name": "Björk", "track_name": "Jóga", "additional_info": {"tags": []}}}
    listens = [
        {"user_name": "ann", "listened_at": 1704067200, **track},
        {"user_id": 7, "timestamp": 1704067201, **track},
    ]
    actual = load_rows({"1.listens": "\n".join(map(json.dumps, listens))}, "1.listens")
    assert actual["plays"] == [
        ("Björk - Jóga", "2024-01-01 00:00:00", "ann"),
        ("Björk - Jóga", "2024-01-01 00:00:01", "7"),
    ]
    assert actual["items"] == [("Björk", "Björk - Jóga", "Jóga")]


def test_json_lines_keep_big_ids_late_keys_and_reject_what_is_no_object(read_input):
    text = '\ufeff{"user": 9007199254740993, "item": "007"}\r\n\r\n' + '{"user": "a", "item": 7}\n' * 30
    text += '{"user": "a", "item": "x", "ms_played": 2000}\n{"user": "a", "item": \n[1]\n{"item": "x"}\n'
    validated = read_input({"plays.jsonl.gz": gzip.compress(text.encode())})
    assert validated.reasons == {"not a JSON object": 2, "user is missing": 1} and validated.skip_count == 1
    assert set(tuples(validated.valid_rows, "user", "item")) == {("9007199254740993", "007"), ("a", "7"), ("a", "x")}


@pytest.mark.parametrize("directory", ["", "hetrec 2011/"])
def test_a_zip_gives_what_its_directory_gives(load_rows, directory):
    actual = load_rows({"lastfm.zip": make_zip(HETREC, directory)}, "lastfm.zip")
    assert actual == load_rows({f"plain/{name}": text for name, text in HETREC.items()}, "plain")
    assert actual["tags"] == [("51", "música", "2")]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.zip": make_zip(HETREC)[:200]}, r"a\.zip is damaged"),
        ({"a.json": '[\n{"user": 1, "item": 2},'}, r"a\.json is damaged"),
        ({"a.json": '[\n{"user": 1, "item": 2}, {"user'}, r"a\.json is damaged"),
        ({"a.jsonl": '{"user": "é", "item": 2}'.encode("latin-1")}, r"a\.jsonl is not UTF-8.*input\.plays\.encoding"),
        ({"a.csv": "user,item," + "x" * 2_000_000}, r"a\.csv has a line of over 1,000,000 bytes"),
        ({"a.csv": "user,item\n" + "a,b\n" * 50_000 + "a," + "x" * 1_000_000}, r"a\.csv has a line of over"),
    ],
)
def test_an_unreadable_file_is_named(load_rows, files, message):
    with pytest.raises(UserError, match=message):
        load_rows(files, *files)


def test_only_the_date_partitions_that_are_needed_are_read(load_rows):
    days = {f"plays/date=2024-01-0{day}/part-0.parquet": make_parquet(user=[day], item=[1]) for day in (2, 3)}
    broken = {f"plays/date=2024-01-0{day}/part-0.parquet": b"PAR1 cut short" for day in (1, 4)}
    window = {"plays.look_back_days": 2, "plays.ever_heard": False}
    actual = load_rows(days | broken, until="2024-01-04", **window)
    assert actual == {"plays": [("1", "2024-01-02 00:00:00", "2"), ("1", "2024-01-03 00:00:00", "3")]}
    with pytest.raises(UserError, match="no day within the history"):
        load_rows({}, until="2023-01-01")


def test_a_dated_directory_above_the_log_is_no_partition(load_rows):
    actual = load_rows({"date=2024-01-05/plays/part-0.csv": "user,item\na,x\n"}, "date=2024-01-05", until="2024-01-05")
    assert actual == {"plays": [("x", "a")]}


def test_a_look_back_counts_recent_plays_and_remembers_what_was_heard(spark, tmp_path):
    plays = "user,item,time\nann,old,2023-01-01\nann,new,2024-01-09\nbob,old,2024-01-10\n"
    plays += "bob,other,2024-01-04\ncy,new,2024-01-03\n"
    settings = {"plays.look_back_days": 7, "recommend.model": "popular"}
    tastegraph.run(write(tmp_path, {"plays.csv": plays}), tmp_path, settings=settings, only="recommend", spark=spark)
    answers = tastegraph.open(tmp_path)
    assert tuples(answers.table("plays"), "user", "item") == [("ann", "new"), ("bob", "old"), ("bob", "other")]
    assert tuples(answers.table("recommendations"), "user", "item") == [
        ("ann", "other"),
        ("bob", "new"),
        ("cy", "old"),
        ("cy", "other"),
    ]


def test_check_shows_what_a_run_would_read(spark, tmp_path):
    input = write(tmp_path, {"log.csv": "User ID;Track;n\nann;x;1\nann;y;1\nbob;x;1\n;x;1\n"}) / "log.csv"
    actual = tastegraph.check(input, spark=spark)
    plays = actual["inputs"]["plays"]
    assert (plays["columns"], plays["unused"], plays["rejected_share"]) == (
        {"user": "User ID", "item": "Track"},
        ["n"],
        0.25,
    )
    assert plays["first_rows"][0] == {"user": "ann", "item": "x"} and "1 of the 4 rows" in actual["faults"][0]
    assert actual["work"] == {"users": 2, "items": 2, "pairs": 3, "longest_history": 2, "paths": 5}
    assert [path.name for path in tmp_path.iterdir()] == ["log.csv"]
