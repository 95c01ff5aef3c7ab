"""People to follow, and friends' discoveries."""

import numpy as np
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from tastegraph.blocks.building import matrix_cells
from tastegraph.blocks.friends import friends_feeds
from tastegraph.blocks.matrix import Matrix
from tastegraph.blocks.similar import similar_listeners
from tastegraph.context import Context
from tastegraph.days import day_of
from tastegraph.errors import UserError
from tastegraph.ingest.cleaning import add_missing_columns
from tastegraph.ingest.dataframes import prepare_plays, require_columns
from tastegraph.jobs.profiles import compute_genre_priors
from tastegraph.kernels.feed import Genres
from tastegraph.kernels.sparse import compress
from tastegraph.log import Log
from tastegraph.models.eligibility import (
    combine_links,
    get_blocked_mask,
    remove_private_friends,
    select_restricted_users,
)
from tastegraph.models.ranking import list_rules
from tastegraph.settings import Settings

NAMED = 5
"""The most shared items that a row names."""


def follows(
    plays: DataFrame | Matrix,
    friends: DataFrame | None = None,
    settings: Settings | None = None,
    users: DataFrame | None = None,
    blocked: DataFrame | None = None,
    following: DataFrame | None = None,
) -> DataFrame:
    """Each user's most similar listeners, less those that `friends` or `following` lists for them.

    `users` gives `age` and `private`.
    """
    settings = settings or Settings()
    matrix = Matrix.of(plays, settings.memory)
    restricted_users = None if users is None else select_restricted_users(require_columns(users, "users", "user"))
    is_blocked = get_blocked_mask(matrix, require_columns(blocked, "blocked", "item"))
    config = settings.social
    links = _combine_given_links(friends, following)
    return similar_listeners(matrix, links, restricted_users, is_blocked, config.follows, config.paths, NAMED)


def feed(
    plays: DataFrame,
    friends: DataFrame | None,
    settings: Settings | None = None,
    item_genres: DataFrame | None = None,
    ratings: DataFrame | None = None,
    blocked: DataFrame | None = None,
    users: DataFrame | None = None,
    following: DataFrame | None = None,
) -> DataFrame:
    """What each user's friends play and the user has not heard: the newest first, then the closest to their genres."""
    settings = settings or Settings()
    links = _combine_given_links(friends, following)
    if links is None:
        raise UserError("`feed` needs `friends` or `following`, got None for both.")
    plays = prepare_plays(plays)
    matrix = Matrix(
        _timed_cells(plays, require_columns(ratings, "ratings", "user", "item"), settings).localCheckpoint(),
        settings.memory,
    )
    require_columns(item_genres, "item_genres", "item", "genre", "share")
    priors = None if item_genres is None else compute_genre_priors(plays, item_genres)
    genres = _genres(matrix, item_genres, priors, require_columns(blocked, "blocked", "item"))
    links = remove_private_friends(links.distinct(), require_columns(users, "users", "user"))
    return friends_feeds(matrix, links, genres, settings.social.feed)


def _combine_given_links(friends: DataFrame | None, following: DataFrame | None) -> DataFrame | None:
    require_columns(friends, "friends", "user", "friend")
    require_columns(following, "following", "user", "followee")
    return combine_links(friends, following)


def _timed_cells(plays: DataFrame, ratings: DataFrame | None, settings: Settings) -> DataFrame:
    """Only the day of a user's last play is kept, so that a feed does not show when a friend was listening."""
    day = day_of(F.col("last_time")).alias("day")
    rows = add_missing_columns(plays, last_time="timestamp").select("user", "item", "plays", day)
    if ratings is not None:  # an entry of 0 plays only marks its item as heard, so it may repeat a played one
        rows = rows.unionByName(ratings.select("user", "item", F.lit(0).alias("plays")), allowMissingColumns=True)
    return matrix_cells(rows, settings.memory, details=["day"], by_item=False)


def _genres(
    matrix: Matrix, item_genres: DataFrame | None, priors: DataFrame | None, blocked: DataFrame | None
) -> Genres:
    allowed, none = list_rules(matrix, None, blocked, 0).allowed, np.empty(0, np.int32)
    if item_genres is None or priors is None:
        return Genres(compress(none, none, np.empty(0, np.float32), len(allowed)), np.empty(0), allowed)
    shares, genres = item_genres.toArrow().sort_by("genre"), priors.toArrow().sort_by("genre")
    item = matrix.numbers(shares["item"])
    genre = pc.index_in(shares["genre"], genres["genre"].combine_chunks()).fill_null(-1).to_numpy()
    known = (item >= 0) & (genre >= 0)
    rows = compress(item[known], genre[known], shares["share"].to_numpy()[known].astype(np.float32), len(allowed))
    return Genres(rows, genres["prior"].to_numpy().copy(), allowed)


def run(context: Context) -> None:
    settings, matrix = context.settings, context.matrix
    friends, following, users, blocked = map(context.optional, ("friends", "following", "users", "blocked"))
    context.save(follows=follows(matrix, friends, settings, users, blocked, following))
    links = combine_links(friends, following)
    if links is None:
        return
    if context.optional("daily_plays") is not None:
        timed = _timed_cells(context.table("plays"), Log.of(context.optional).unplayed, settings)
        matrix = Matrix(matrix.keep(timed), settings.memory)
    genres = _genres(matrix, *map(context.optional, ("item_genres", "genres", "blocked")))
    context.save(feed=friends_feeds(matrix, remove_private_friends(links, users), genres, settings.social.feed))
