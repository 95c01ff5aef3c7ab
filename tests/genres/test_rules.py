import pytest

from tastegraph.genres.rules import Rules
from tastegraph.settings import Profiles

USUAL = Rules(Profiles())


@pytest.mark.parametrize(
    "spellings",
    [
        ("Hip-Hop", "hip hop", "hiphop", " HIP_HOP "),
        ("R&B", "rnb", "r'n'b", "Rhythm and Blues"),
        ("rock n roll", "Rock 'n' Roll", "rock & roll", "rock'n'roll"),
        ("Forró", "forro"),
        ("Русский рок", "русский-рок"),
    ],
)
def test_spellings_merge(spellings):
    (key,) = {USUAL.key(tag) for tag in spellings}
    assert key


def test_different_genres_stay_apart():
    tags = (
        "rock",
        "pop rock",
        "lovers rock",
        "2-step",
        "2 tone",
        "8-bit",
        "ロック",
        "ポップ",
        "ホップ",
        "drum and bass",
    )
    assert len({USUAL.key(tag) for tag in tags} - {None}) == len(tags)


@pytest.mark.parametrize(
    "tag", ["seen live", "Favorites", "favourite", "albums i own", "80s", "1990's", "<3", "!!!", "UK"]
)
def test_remarks_are_no_genres(tag):
    assert USUAL.key(tag) is None


def test_a_user_can_change_every_rule():
    rules = Rules(Profiles(not_genres=["Hip Hop", "*core"], genres=["80s"], aliases={"garage": "UK Garage"}))
    assert [rules.key(tag) for tag in ("hiphop", "metalcore")] == [None, None]
    assert rules.key("80s") and rules.names[rules.key("Garage")] == "UK Garage"
    assert Rules(Profiles(default_rules=False)).key("seen live")
