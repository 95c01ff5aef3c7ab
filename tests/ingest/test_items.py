"""Every input resolves an item the same way, from its id, MBID, alias or names."""

import json
import unicodedata
import uuid

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fixtures import make_parquet, tuples
from tastegraph import UserError
from tastegraph.ids import normalize_id
from tastegraph.ingest.aliases import resolve_alias_chains
from tastegraph.ingest.ids import needs_normalization

pytestmark = pytest.mark.slow

ARTIST_A, ARTIST_B, TRACK_A, TRACK_B = (str(uuid.UUID(int=index << 100)) for index in range(1, 5))
SPELLINGS = {
    "7.0": "7",
    "-7.00": "-7",
    "\t7\u00a0": "7",
    "1e+05": "100000",
    "1.2345678E7": "12345678",
    "\ufeffZoe\u0301": "Zoé",
    "Don’t": "Don't",
    **{text: text for text in ("007", "007.0", "7.5", "1e5", "7.", "a.b", "Ann", "1.5E+0")},
}


def test_an_id_has_one_spelling(spark):
    assert {text: normalize_id(text) for text in SPELLINGS} == SPELLINGS
    rows = spark.createDataFrame([(text,) for text in SPELLINGS], "text string")
    unflagged = rows.where(~needs_normalization(rows.text)).collect()
    assert len(unflagged) >= 6 and all(SPELLINGS[row.text] == row.text for row in unflagged)


@given(st.text())
def test_normalization_is_idempotent(text):
    assert normalize_id(normalize_id(text)) == normalize_id(text)


def test_an_id_that_lost_digits_is_rejected(read_input):
    validated = read_input({"plays.csv": "user,item\n1.23457E+11,x\n7.0,x\n"})
    assert validated.reasons == {"user is a number that has lost digits": 1}
    assert tuples(validated.valid_rows) == [("7", "x")]


def test_unicode_variants_of_a_name_are_one_item_and_case_tells_names_apart(load_rows):
    names = [
        "kid,Static",
        "Kid,Static",
        "Zoé,Nuit",
        unicodedata.normalize("NFD", "Zoé,Nuit"),
        "G,Don't",
        "G,Don’t",
        "O,2.0",
        "\ufeffO,2.0",
    ]
    actual = load_rows({"plays.csv": "user,artist,title\n" + "".join(f"u,{name}\n" for name in names)})
    assert {item for item, _ in actual["plays"]} == {
        "kid - Static",
        "Kid - Static",
        "Zoé - Nuit",
        "G - Don't",
        "O - 2.0",
    }


@pytest.mark.parametrize(
    ("tracks", "expected"),
    [
        (["Intro", "Intro", "Outro"], {"A - Intro", "B - Intro", "B - Outro"}),
        (["t1", "t1", "t2"], {"A - t1", "B - t1", "B - t2"}),
        (["t1", "t2", "t3"], {"t1", "t2", "t3"}),
    ],
)
def test_a_track_column_beside_an_artist_holds_titles_unless_its_values_are_ids(load_rows, tracks, expected):
    rows = "".join(f"u,{artist},{track}\n" for artist, track in zip("ABB", tracks, strict=True))
    assert {item for item, _ in load_rows({"plays.csv": "user,artist,track\n" + rows})["plays"]} == expected


def test_a_row_without_an_mbid_joins_the_only_one_that_its_names_have(load_rows):
    plays = [
        f"ana,{ARTIST_A},Harbour,{TRACK_A},Low Water",
        f"ben,{ARTIST_A},Harbour,,Low Water",
        "cy,,Harbour,,Low Water",
        f"dee,,Choir,{TRACK_B},Intro",
        "eve,,Choir,another,Intro",
        "fay,,Choir,,Intro",
    ]
    files = {
        "plays.csv": "\n".join(["user,artist_mbid,artist_name,track_mbid,track_name", *plays]),
        "ratings.csv": "user,artist,title,rating\ngus,Harbour,Low Water,5\n",
        "tags.csv": "item,tag\nHarbour - Low Water,folk\n",
    }
    actual = load_rows(files)
    assert {user: item for item, user in actual["plays"]} == {
        **dict.fromkeys(("ana", "ben", "cy"), TRACK_A),
        **{"dee": TRACK_B, "eve": "another", "fay": "Choir - Intro"},
    }
    assert actual["ratings"] == [(TRACK_A, "5.0", "gus")] and actual["tags"] == [(TRACK_A, "folk")]


def test_artists_join_by_their_only_mbid_and_namesakes_stay_apart(load_rows):
    rows = [f"a,{ARTIST_A},Twin", f"b,{ARTIST_B},Twin", "c,,Twin", "d,solo,Solo", "e,,Solo"]
    actual = load_rows({"plays.csv": "\n".join(["user,artist_mbid,artist_name", *rows])})
    assert {user: item for item, user in actual["plays"]} == {
        "a": ARTIST_A,
        "b": ARTIST_B,
        "c": "Twin",
        "d": "solo",
        "e": "solo",
    }


def test_namesakes_stay_apart_at_artist_level_and_simultaneous_tracks_both_count(run_ingest):
    rows = [
        f"a,{ARTIST_A},Twin,One",
        f"a,{ARTIST_A},Twin,Two",
        f"a,{ARTIST_B},Twin,One",
        "a,solo,Solo,One",
        "a,,Solo,Two",
    ]
    text = "user,artist_mbid,artist,title,time\n" + "".join(f"{row},2024-01-01 10:00\n" for row in rows)
    output = run_ingest({"plays.csv": text}, **{"input.level": "artist"})
    assert set(tuples(output.table("catalogue"), "item", "name", "plays")) == {
        (ARTIST_A, "Twin", 2),
        (ARTIST_B, "Twin", 1),
        ("Solo", "Solo", 2),
    }


def test_tags_roll_up_by_the_number_of_tracks(run_ingest):
    files = {
        "plays.csv": "user,item\na,0\n",
        "items.csv": "item,artist\n" + "".join(f"{index},Band\n" for index in range(100)),
        "tags.csv": "item,tag\n0,jazz\n0,jazz\n" + "".join(f"{index},rock\n" for index in range(1, 100)),
    }
    output = run_ingest(files, only="profiles", **{"input.level": "artist"})
    assert tuples(output.table("item_genres")) == [("Band", "jazz", 0.01), ("Band", "rock", 0.99)]


def test_names_in_one_input_resolve_to_the_ids_of_another(load_rows):
    files = {
        "plays.parquet": make_parquet(user=[1], item=[5]),
        "items.csv": f"item,name,artist,track_mbid\n5,Song,Band,{TRACK_A}\n",
        "ratings.csv": f"user,track_mbid,rating\n1,{TRACK_A},5\n",
        "pairs.csv": "user,artist,title\n1,Band,Song\n",
    }
    actual = load_rows(files)
    assert actual["ratings"] == [("5", "5.0", "1")] and actual["pairs"] == [("5", "1")]


def test_audioscrobbler_with_its_aliases(run_ingest):
    files = {
        "user_artist_data.txt": "901 11 40\n901 12 2\n902 12 7\n902 13 5\n",
        "artist_data.txt": "11\tGrey Harbour\n12\tGray Harbor\n13\tOpal Choir\n",
        "artist_alias.txt": "12\t11\n",
    }
    catalogue = tuples(run_ingest(files).table("catalogue"), "item", "name", "listeners", "plays")
    assert catalogue == [("11", "Grey Harbour", 2, 49), ("13", "Opal Choir", 1, 5)]


def test_aliases_apply_to_every_input_and_keep_integer_ids(run_ingest):
    files = {
        "plays.parquet": make_parquet(user=[1, 1, 2], item=pa.array([1, 2, 3], pa.int32())),
        "aliases.csv": "item,canonical_item\n1,2\n2,3\nold,3\n",
        "tags.csv": "item,tag\nold,folk\n",
        "blocked.csv": "item\n1\n",
    }
    output = run_ingest(files)
    assert tuples(output.table("plays"), "user", "item", "plays") == [(1, 3, 2), (2, 3, 1)]
    assert tuples(output.table("tags"), "item") == tuples(output.table("blocked")) == [(3,)]


def test_alias_cycles_are_one_item_and_conflicts_are_refused(spark):
    def resolve_pairs(*pairs):
        return dict(
            resolve_alias_chains(
                spark.createDataFrame(list(map(tuple, pairs)), "item string, canonical_item string")
            ).collect()
        )

    assert resolve_pairs("bc", "cd", "db", "ac", "xx") == {"a": "b", "c": "b", "d": "b"}
    assert resolve_pairs("ab", "bc", "ac") == {"a": "c", "b": "c"}
    with pytest.raises(UserError, match="makes 'a' both"):
        resolve_pairs("ab", "ac")


def test_ratings_with_other_ids_than_the_plays_are_not_lost(load_rows):
    actual = load_rows({"plays.parquet": make_parquet(user=[1], item=[5]), "ratings.csv": "user,item,rating\n1,x,5\n"})
    assert actual["ratings"] == [("x", "5.0", "1")]


def make_listen(track, mapping=None, **additional_info):
    metadata = {
        "artist_name": "Harbour",
        "track_name": track,
        "mbid_mapping": mapping,
        "additional_info": additional_info,
    }
    return {"listened_at": 1717200000 + len(track), "inserted_at": 1718100000.5, "track_metadata": metadata}


def test_listenbrainz_exports_have_nested_mbids_and_a_user_file(run_ingest):
    listens = [
        make_listen("Low Water", {"recording_mbid": TRACK_A, "artist_mbids": [ARTIST_A]}, duration_ms=1),
        make_listen("Low Water - Remaster", recording_mbid=TRACK_A),
        make_listen("Matins"),
        make_listen("Skipped", duration_played_ms=900),
    ]
    files = {}
    for directory, user in (("first", "ana"), ("second", "ben")):
        files[f"{directory}/user.json"] = json.dumps({"user_id": 7, "username": user})
        files[f"{directory}/feedback.jsonl"] = json.dumps({"recording_mbid": TRACK_A, "score": 1})
        files[f"{directory}/listens/2024/6.jsonl"] = "\n".join(map(json.dumps, listens))
    for input, users in (("", ["ana", "ben"]), ("first", ["ana"])):
        output = run_ingest(files, input)
        expected = [(user, item, plays) for user in users for item, plays in ((TRACK_A, 2), ("Harbour - Matins", 1))]
        assert tuples(output.table("plays"), "user", "item", "plays") == expected
        assert output.manifest.jobs["ingest"].summary["unread_files"][0].endswith("feedback.jsonl")


def test_the_listenbrainz_dump_has_recordings(load_rows):
    part = make_parquet(
        user_id=[7, 7],
        listened_at=pa.array([1717200000] * 2, pa.timestamp("s")),
        artist_name=["Harbour"] * 2,
        recording_name=["Low Water", "Matins"],
        recording_mbid=[TRACK_A, None],
        artist_credit_mbids=[[ARTIST_A], None],
    )
    actual = load_rows({"0.parquet": part, "COPYING": "CC0", "TIMESTAMP": "2024", "SCHEMA_SEQUENCE": "1"})
    assert [item for item, *_ in actual["plays"]] == [TRACK_A, "Harbour - Matins"]


@pytest.mark.parametrize("indent", [2, (None)])
def test_spotifys_history_leaves_out_podcasts_and_placeholders(run_ingest, indent):
    def make_stream(hour, track, uri, episode=None):
        return {
            "ts": f"2024-06-01T{hour:02}:00:00Z",
            "ms_played": 200_000,
            "platform": "linux",
            "master_metadata_track_name": track,
            "master_metadata_album_artist_name": track and "Harbour",
            "spotify_track_uri": uri,
            "episode_name": episode,
            "offline_timestamp": 0,
        }

    streams = [make_stream(hour, f"Song {hour % 2}", f"spotify:track:{hour % 2}") for hour in range(4)]
    streams += [make_stream(5, None, None, "Talk"), make_stream(6, "Unknown Track", None), make_stream(7, None, None)]
    streams += [make_stream(8, "Unknown Track", "spotify:track:9"), make_stream(9, "Talk", "spotify:episode:1")]
    directory = "ana/Spotify Extended Streaming History"
    files = {
        f"{directory}/Streaming_History_Audio_2024.json": json.dumps(streams, indent=indent),
        f"{directory}/Userdata.json": "{}",
    }
    output = run_ingest(files, **{"input.max_rejected": 0})
    assert tuples(output.table("catalogue"), "name", "artist", "plays") == [
        ("Song 0", "Harbour", 2),
        ("Song 1", "Harbour", 2),
    ]
    assert set(tuples(output.table("plays"), "user")) == {("ana",)}


@pytest.mark.parametrize(
    ("paths", "input", "expected"),
    [
        (["ana.csv"], "ana.csv", ["ana"]),
        (["Ana/scrobbles.csv"], "Ana", ["Ana"]),
        (["ana.csv", "ben.csv"], "", ["ana", "ben"]),
        (["ana/2023.csv", "ana/2024.csv", "ben/2024.csv"], "", ["ana", "ana", "ben"]),
    ],
)
def test_an_export_without_a_user_column_takes_the_user_from_its_path(load_rows, paths, input, expected):
    text = 'uts,utc_time,artist,album,track\n1717200000,"01 Jun 2024, 00:00",Harbour,Tides,Low Water\n'
    assert [user for *_, user in load_rows(dict.fromkeys(paths, text), input)["plays"]] == expected


def test_a_user_column_with_an_unknown_header_is_not_taken_for_an_export(load_rows):
    files = {"plays.csv": "uts,who,artist,track\n1717200000,ana,Harbour,Intro\n"}
    with pytest.raises(UserError, match=r"no user column.*input\.plays\.user=HEADER"):
        load_rows(files)
    assert load_rows(files, **{"input.plays.user": "who"})["plays"][0][-1] == "ana"
