"""The inputs, their columns, and the headers that are understood for each. This module needs no Spark."""

from dataclasses import dataclass

NAME_COLUMNS = {
    "artist_name": (
        "artistname",
        "artist",
        "mastermetadataalbumartistname",
        "artistcreditname",
        "artistnames",
        "artists",
    ),
    "track_name": (
        "trackname",
        "tracktitle",
        "songname",
        "songtitle",
        "recordingname",
        "mastermetadatatrackname",
        "title",
    ),
    "artist_mbid": ("artistmbid",),
    "track_mbid": ("trackmbid", "recordingmbid", "spotifytrackuri", "trackuri"),
    "album_name": ("albumname", "album", "releasename", "mastermetadataalbumalbumname"),
    "episode": ("spotifyepisodeuri", "episodename", "podcastname"),
}
"""The columns that identify or describe an item in an input other than `items`, each with its headers."""


@dataclass(frozen=True)
class InputSchema:
    required: tuple[str, ...]
    optional: tuple[str, ...] = ()
    one_of: tuple[str, ...] = ()
    """Columns of which the first that a file has is required."""

    @property
    def columns(self) -> tuple[str, ...]:
        return self.one_of + self.required + self.optional

    @property
    def configurable_columns(self) -> tuple[str, ...]:
        """The columns whose header a setting can name."""
        has_names = "item" in self.columns
        return self.columns + (("artist_name", "track_name", "artist_mbid", "track_mbid") if has_names else ())


INPUTS = {
    "plays": InputSchema(("user", "item"), ("plays", "time", "ms_played", "seconds_played")),
    "ratings": InputSchema(("user", "item", "rating"), ("time",)),
    "items": InputSchema(("item",), ("name", "artist", "album", "artist_id", "release_date")),
    "tags": InputSchema(("tag",), ("user", "weight"), one_of=("item", "artist")),
    "friends": InputSchema(("user", "friend")),
    "following": InputSchema(("user", "followee")),
    "users": InputSchema(("user",), ("country", "city", "age", "gender", "private")),
    "pairs": InputSchema(("user", "item"), ("time",)),
    "ads": InputSchema(("user", "campaign", "impressions", "clicks")),
    "test": InputSchema(("user", "item"), ("plays", "rating", "time")),
    "aliases": InputSchema(("item", "canonical_item")),
    "excluded": InputSchema(("user", "item")),
    "blocked": InputSchema(("item",)),
    "erased": InputSchema(("user",)),
}
MAIN_LOGS = ("plays", "ratings")
DENY_LISTS = ("erased", "blocked", "excluded")
"""Dropping a row of these inputs would publish what the user asked to keep out."""

USER_COLUMNS = ("user", "friend", "followee")
ID_COLUMNS = (*USER_COLUMNS, "item", "canonical_item")
TIME_COLUMNS = ("time", "release_date")

ITEM_ID_HEADERS = ("item", "itemid", "trackid", "songid", "recordingid")
TRACK_HEADERS = ("track", "song")
"""These may hold an id or a title."""
ARTIST_HEADERS = ("artistid", "artist", "artistname")

HEADER_SYNONYMS = {
    "user": ("userid", "username", "listenerid", "listener"),
    "plays": ("playcount", "count", "listens", "weight", "streams", "streamcount", "listencount", "scrobbles"),
    "time": (
        *("timestamp", "playedat", "listenedat", "ratedat", "startedat", "ts", "uts", "eventtime", "datetime"),
        *("starttime", "endtime", "utctime", "unixtime", "createdat", "date", "eventdate", "playdate", "dt"),
    ),
    "ms_played": ("playedms", "durationplayedms", "playdurationms", "millisecondsplayed"),
    "seconds_played": ("playedseconds", "secsplayed", "durationplayed", "playseconds"),
    "rating": ("stars",),
    "name": NAME_COLUMNS["track_name"],
    "artist": ("artistname", "artistid"),
    "artist_id": ("artistmbid",),
    "album": ("albumname", "albumid"),
    "release_date": ("released", "releasedat", "releasedon", "albumreleasedate", "releaseyear"),
    "tag": ("genre",),
    "weight": ("count", "tagcount"),
    "campaign": ("campaignid",),
    "friend": ("friendid",),
    "followee": ("followeeid", "followed", "followedid", "followeduserid", "following", "follows"),
    "private": ("isprivate",),
    "canonical_item": ("canonicalitemid", "canonicalid", "canonical"),
}
"""Headers that are understood with no setting, in order of preference. Case and punctuation do not count."""
INPUT_HEADER_SYNONYMS = {
    ("users", "user"): ("id",),
    ("erased", "user"): ("id",),
    ("following", "user"): ("follower", "followerid"),
    ("items", "item"): ("id",),
    ("aliases", "item"): ("alias",),
}
"""Further headers that have that meaning in one input only."""
