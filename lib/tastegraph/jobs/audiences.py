"""Tables for artists and advertisers, each where the input allows it."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from tastegraph.audiences import artists, segments
from tastegraph.audiences.people import Privacy, listeners
from tastegraph.blocks.building import matrix_cells
from tastegraph.blocks.matrix import Matrix
from tastegraph.context import Context
from tastegraph.ingest.artists import get_track_artists
from tastegraph.ingest.cleaning import add_missing_columns
from tastegraph.ingest.dataframes import prepare_metadata, require_columns
from tastegraph.jobs.associations import associations
from tastegraph.log import Log, catalogue
from tastegraph.settings import Settings


def audiences(
    log: Log,
    settings: Settings | None = None,
    users: DataFrame | None = None,
    profiles: DataFrame | None = None,
    genres: DataFrame | None = None,
    ads: DataFrame | None = None,
    matrix: Matrix | None = None,
) -> dict[str, DataFrame]:
    """The job's tables by name. `matrix` is that of the log's plays, if it is built already."""
    require_columns(profiles, "profiles", "user", "genre", "rank", "posterior")
    require_columns(genres, "genres", "genre", "prior")
    require_columns(ads, "ads", "user", "campaign", "impressions", "clicks")
    users = prepare_metadata(users, "users")
    return _build_tables(log.prepare(), settings or Settings(), users, profiles, genres, ads, matrix)


def _build_tables(
    log: Log,
    settings: Settings,
    users: DataFrame | None,
    profiles: DataFrame | None,
    genres: DataFrame | None,
    ads: DataFrame | None,
    matrix: Matrix | None,
) -> dict[str, DataFrame]:
    privacy = Privacy.of(settings.audiences)
    plays = add_missing_columns(log.plays, first_time="timestamp", last_time="timestamp")
    people = listeners(plays, users, profiles).localCheckpoint()
    everyone, items = privacy.count(F.lit(people.count())), log.items
    blocked = log.blocked
    if items is not None and "artist" in items.columns and not items.select("artist").dropna().isEmpty():
        track_artists = get_track_artists(items)
        if blocked is not None:
            blocked = artists.select_blocked_artists(plays, track_artists, blocked)
        plays = artists.fans_of_artists(plays, track_artists).localCheckpoint()
        items = track_artists.groupBy(F.col("artist_key").alias("item")).agg(F.min("artist").alias("name"))
        matrix = None
    known = artists.artists(catalogue(plays, items), privacy).localCheckpoint()
    tables = {"artists": known}
    if not known.isEmpty():
        wanted = {"top": settings.audiences.top, "by": "llr", "min_coplays": privacy.fewest}
        matrix = matrix or Matrix(matrix_cells(plays, settings.memory).localCheckpoint(), settings.memory)
        neighbours = associations(matrix, settings.changed({"associations": wanted}), blocked)[0]
        tables["artist_fans"] = artists.also_played(neighbours, known, everyone, privacy)
    if profiles is not None:
        tables["artist_genres"] = artists.genres(plays, people, known, everyone, privacy)
    if users is not None:
        tables["artist_places"] = artists.places(plays, people, privacy)
    if log.daily_plays is not None:
        tables["artist_trends"] = artists.trends(plays, privacy)
    tables["segments"], members = segments.segments(people.where(~F.col("is_minor")), genres, privacy)
    if ads is not None:
        tables["ad_response"] = segments.responses(ads, members, privacy)
    return tables


def run(context: Context) -> None:
    users, profiles, genres, ads = map(context.optional, ("users", "profiles", "genres", "ads"))
    context.save(
        **_build_tables(Log.of(context.optional), context.settings, users, profiles, genres, ads, context.matrix)
    )
