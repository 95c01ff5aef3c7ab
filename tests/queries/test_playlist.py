import csv
import json
from xml.etree import ElementTree

import pytest

import tastegraph
from tastegraph.queries.export import export


@pytest.mark.parametrize("model", ["neighbours", "als", "svd"])
def test_a_metal_fan_gets_metal_with_reasons(lastfm, model):
    liked = ["Metallica", "iron maiden", "Megadeth", "METALLICA"]
    picks = tastegraph.open(lastfm).playlist(liked, model)["playlist"]
    names = [pick["name"] for pick in picks]
    assert len(set(names)) == 25 and not {"Metallica", "Iron Maiden", "Megadeth"} & set(names)
    assert len({"Slayer", "Black Sabbath", "Judas Priest", "Pantera", "AC/DC", "Motörhead"} & set(names)) >= 3
    assert all(pick["reason"] for pick in picks) and picks[0]["because"]


@pytest.mark.parametrize("model", ["neighbours", "als", "svd"])
def test_picks_obey_the_cap_and_the_block_list_and_a_shuffle_keeps_them(service, model):
    answers = tastegraph.open(service)
    picks, shuffled = (
        answers.playlist("Capstan", model, per_artist=1, shuffle=on, seed=1)["playlist"] for on in (False, True)
    )
    assert sorted(str(pick["artist"]) for pick in picks) == ["Crosby, Stills & Nash", "NA", "None", "The Quay", "null"]
    names, others = [pick["name"] for pick in picks], [pick["name"] for pick in shuffled]
    assert not {"Blocked", "Unreleased", "Capstan"} & set(names) and names != others and set(names) == set(others)


def test_exports_keep_names_as_text_and_replace_no_file(tmp_path):
    pick = {"rank": 1, "item": -7, "name": "=1+1", "artist": "<b>Sigur Rós & \x07", "reason": "popular"}
    playlist = {"liked": [{"name": "x"}], "playlist": [pick]}
    for ending in ("csv", "xspf", "jspf"):
        export(playlist, tmp_path / f"list.{ending}")
    assert list(csv.reader((tmp_path / "list.csv").read_text("utf-8-sig").splitlines()))[1] == [
        "1",
        "'=1+1",
        pick["artist"],
        "-7",
        "popular",
    ]
    assert ElementTree.parse(tmp_path / "list.xspf").find("{*}trackList/{*}track/{*}creator").text == "<b>Sigur Rós &  "
    assert json.loads((tmp_path / "list.jspf").read_bytes())["playlist"]["track"][0]["title"] == "=1+1"
    with pytest.raises(tastegraph.UserError, match="exists"):
        export(playlist, tmp_path / "list.csv")


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("ozzy ozborne", "Ozzy Osbourne"),
        ("beyonce", "Beyoncé"),
        ("BRITNEY", "Britney Spears"),
        ("chilli pepers", "Red Hot Chili Peppers"),
        ("!!!", "!!!"),
    ],
)
def test_search_forgives(lastfm, text, first):
    assert tastegraph.open(lastfm).search(text)["items"][0]["name"] == first


def test_a_genre_leads_to_its_typical_items(lastfm):
    genre = tastegraph.open(lastfm).search("trash metal")["genres"][0]
    assert genre["genre"] == "thrash metal" and "Metallica" in [item["name"] for item in genre["typical"]]
