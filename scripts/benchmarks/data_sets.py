"""The public data sets, as arrays. They lie in TASTEGRAPH_DATA, or in ../shared/data."""

import csv
import os
from pathlib import Path

import pandas as pd

DATA = Path(os.environ.get("TASTEGRAPH_DATA", Path(__file__).parents[3] / "shared" / "data"))
PLAIN_TSV = {"sep": "\t", "quoting": csv.QUOTE_NONE, "keep_default_na": False}


def lastfm_plays() -> pd.DataFrame:
    plays = pd.read_csv(DATA / "hetrec2011-lastfm-2k/user_artists.dat", sep="\t")
    return plays.set_axis(["user", "item", "plays"], axis=1)


def amazon_ratings() -> pd.DataFrame:
    """The latest rating of each user and item, with ids as numbers."""
    ratings = pd.read_csv(DATA / "amazon-digital-music/ratings.csv").rename(columns={"timestamp": "time"})
    ratings = ratings.sort_values("time", kind="stable").drop_duplicates(["user", "item"], keep="last")
    return ratings.assign(user=pd.factorize(ratings.user, sort=True)[0], item=pd.factorize(ratings.item, sort=True)[0])


def lastfm_friends() -> pd.DataFrame:
    """Each friendship once."""
    friends = pd.read_csv(DATA / "hetrec2011-lastfm-2k/user_friends.dat", sep="\t").set_axis(["user", "friend"], axis=1)
    return friends[friends.user < friends.friend]


def load_lastfm_tags() -> pd.DataFrame:
    """Return rows of (user, item, tag), with each tag as its text."""
    directory = DATA / "hetrec2011-lastfm-2k"
    tag_names = pd.read_csv(directory / "tags.dat", encoding="cp1252", **PLAIN_TSV)
    tags = pd.read_csv(directory / "user_taggedartists.dat", **PLAIN_TSV).merge(tag_names, on="tagID")
    return tags[["userID", "artistID", "tagValue"]].set_axis(["user", "item", "tag"], axis=1)


def load_lastfm_artists() -> pd.DataFrame:
    """Return rows of (item, name)."""
    artists = pd.read_csv(DATA / "hetrec2011-lastfm-2k/artists.dat", **PLAIN_TSV)
    return artists[["id", "name"]].set_axis(["item", "name"], axis=1)


def playlists() -> pd.DataFrame:
    return pd.read_parquet(DATA / "playlists/plays.parquet").set_axis(["user", "item"], axis=1)
