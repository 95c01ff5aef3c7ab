"""What each job requires, reads and writes. Run order, `--only`, launchers and the table reference come from here.

This module imports neither Spark nor Numba.
"""

import difflib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

from tastegraph.errors import UserError
from tastegraph.settings import Settings

PUBLISH = "publish"
REPORT_JOB = "report"
"""It reads every job that ran before it, whichever those are."""


@dataclass(frozen=True)
class Job:
    """A job whose code is the function `run` of the module `tastegraph.jobs.NAME`."""

    name: str
    tables: Mapping[str, tuple[str, str]]
    """What it publishes: what a row of each table is, and its columns."""
    settings: tuple[str, ...] = ()
    """The settings, or groups of them, that its results depend on."""
    requires: tuple[str, ...] = ("ingest",)
    uses: Mapping[str, Callable[[Settings], bool]] = field(default_factory=dict)
    """Jobs that it requires under some settings."""
    inputs: tuple[str, ...] = ()
    """Optional inputs without which it is skipped."""
    tunes: tuple[str, ...] = ()
    """The groups of settings in which it chooses what the user leaves unset."""

    def upstream(self, settings: Settings) -> list[str]:
        return [*self.requires, *(name for name, wanted in self.uses.items() if wanted(settings))]


def _blends(settings: Settings) -> bool:
    return settings.recommend.model == "blend"


_SINGLE_MODELS = ("als", "neighbours", "rp3beta", "user_neighbours")
_SHARES = "rank, fans, share, share_of_all, lift"
_MEASURES = "item, other, rank, coplays, joint, confidence, lift, llr"
_IN_ORDER = (
    Job(
        "ingest",
        {
            "plays": ("a user and an item that they listened to", "user, item, plays, first_time, last_time"),
            "daily_plays": ("a user, an item and a UTC day, where plays have times", "user, item, day, plays"),
            "heard_earlier": ("a user and an item that they played before a look-back", "user, item"),
            "skipped": (
                "a user and an item that they skipped twice or more, and never listened to",
                "user, item, skips",
            ),
            "catalogue": ("an item that is played, rated or in `items`", "item, name, artist, album, listeners, plays"),
            "ratings": ("a user's rating of an item", "user, item, rating, time"),
            "items": ("an item's metadata", "item, name, artist, album, artist_id, release_date"),
            "tags": ("a tag on an item or an artist", "item, artist, tag, user, weight"),
            "friends": ("a friendship, in each direction", "user, friend"),
            "following": ("a user and someone whom they follow", "user, followee"),
            "users": ("a user's metadata", "user, country, city, age, gender, private"),
            "pairs": ("a user and an item to predict for", "user, item, time"),
            "ads": ("a user's response to a campaign", "user, campaign, impressions, clicks"),
            "test": ("a row of the test file", "user, item, and any of plays, rating and time"),
            "aliases": ("an id, and the id that it counts as", "item, canonical_item"),
            "excluded": ("an item that is never listed for a user", "user, item"),
            "blocked": ("an item that is blocked or not yet released, and is offered nowhere", "item"),
            "rejected": ("a bad input row", "file, text, reason"),
        },
        settings=("input", "plays", "ratings.love_from", "ratings.scale", "memory.block_mb"),
        requires=(),
    ),
    Job(
        "stats",
        {
            "item_stats": ("a played item", "item, name, listeners, plays"),
            "user_stats": ("a listener", "user, items, plays"),
        },
    ),
    Job(
        "associations",
        {
            "associations": ("an item and one of its neighbours", _MEASURES),
            "top_pairs": ("one of the most co-played pairs", _MEASURES),
        },
        settings=("associations",),
    ),
    Job(
        "profiles",
        {
            "item_genres": ("an item and one of its genres", "item, genre, share"),
            "genres": ("a played genre", "genre, plays, prior"),
            "profiles": (
                "a user and a genre that they play",
                "user, genre, rank, plays, likelihood, joint, posterior, is_listener",
            ),
        },
        settings=("profiles",),
        inputs=("tags",),
    ),
    Job(
        "tune",
        {},
        settings=(*_SINGLE_MODELS, "tune", "evaluate", "profiles", "seed"),
        tunes=_SINGLE_MODELS,
    ),
    Job(
        "als",
        {"als_users": ("a listener", "user, factors"), "als_items": ("a played item", "item, factors")},
        settings=("als", "seed"),
    ),
    Job(
        "svd",
        {
            "svd_users": ("a listener", "user, factors"),
            "svd_items": ("a played item", "item, factors"),
            "svd_spectrum": ("a rank", "rank, singular_value, error"),
        },
        settings=("svd", "seed"),
    ),
    Job(
        "squares",
        {"squares": ("a pair, with its eight counts and their normalised forms", "user, item, c0…c7, n0…n7")},
        settings=("squares.candidates", "neighbours"),
    ),
    Job(
        "love",
        {
            "love_predictions": ("a pair", "user, item, probability"),
            "square_coefficients": ("one of the eight configurations", "configuration, pattern, coefficient"),
        },
        settings=("love", "squares.most_raters", "seed"),
        requires=("ingest", "squares"),
    ),
    Job(
        "ratings",
        {"rating_predictions": ("a pair", "user, item, rating")},
        settings=("ratings", "squares.most_raters", "profiles", "seed"),
        requires=("ingest", "squares"),
        inputs=("ratings",),
    ),
    Job(
        "recommend",
        {
            "recommendations": ("a place in a user's list", "user, item, rank, score, because"),
            "long_tail": ("a place in a user's list from outside the head", "user, item, rank, score, because"),
            "capped_users": ("a user with a history too long for the blend to pass on whole", "user, items"),
            "fallback": ("a place in the list for unknown users", "item, rank"),
        },
        settings=("recommend", "neighbours"),
        uses={
            "tune": _blends,
            "als": lambda settings: settings.recommend.model in ("als", "blend"),
            "svd": lambda settings: settings.recommend.model == "svd",
        },
    ),
    Job(
        "social",
        {
            "follows": ("a user and a similar listener", "user, other, rank, similarity, shared"),
            "feed": (
                "an item that a user's friends or followees play, where there are any",
                "user, item, rank, friends, affinity, time",
            ),
        },
        settings=("social",),
        requires=("ingest", "profiles"),
    ),
    Job(
        "audiences",
        {
            "artists": ("an artist with enough fans", "artist, name, fans"),
            "artist_fans": ("an artist and another that the fans play", f"artist, other, {_SHARES}"),
            "artist_genres": ("an artist and a top genre among the fans", f"artist, genre, {_SHARES}"),
            "artist_places": ("an artist and a place", "artist, country, city, rank, lift_rank, fans, listeners, lift"),
            "artist_trends": ("an artist and a month", "artist, month, new_fans, returned"),
            "segments": ("a group of listeners", "segment, genre, country, age_band, gender, people, affinity"),
            "ad_response": (
                "a campaign in a segment",
                "campaign, segment, people, impressions, clicks, rate, low, high",
            ),
        },
        settings=("audiences",),
        requires=("ingest", "profiles"),
    ),
    Job(
        "evaluate",
        {"metrics": ("a model's score on hidden rows", "task, model, metric, k, value, low, high")},
        settings=(*_SINGLE_MODELS, "evaluate", "recommend", "svd", "love", "ratings", "squares", "profiles", "seed"),
        uses={"tune": _blends},
    ),
    Job(REPORT_JOB, {}, requires=("ingest", "stats")),
)
JOBS = {job.name: job for job in _IN_ORDER}


def plan(only: Iterable[str] | None, settings: Settings) -> list[Job]:
    """The named jobs (or all) and those that they need, in run order."""
    wanted = set(JOBS if only is None else only) - {PUBLISH}
    for name in sorted(wanted - JOBS.keys()):
        close = difflib.get_close_matches(name, JOBS, n=1)
        advice = f"Did you mean {close[0]}?" if close else f"The jobs are {', '.join(JOBS)}."
        raise UserError(f"There is no job {name!r}. {advice}")
    for job in reversed(_IN_ORDER):
        if job.name in wanted:
            wanted.update(job.upstream(settings))
    return [job for job in _IN_ORDER if job.name in wanted]


def writer_of(table: str) -> str:
    return next(job.name for job in _IN_ORDER if table in job.tables)
