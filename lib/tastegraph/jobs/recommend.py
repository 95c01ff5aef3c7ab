"""Each user's list of unheard items, another from outside the popular head, and one list for unknown users."""

from dataclasses import replace
from typing import Any, NamedTuple

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from tastegraph.blending.training import Tuned
from tastegraph.blocks.matrix import Matrix
from tastegraph.context import Context
from tastegraph.jobs.tune import tune
from tastegraph.kernels.votes import LONGEST_ROW
from tastegraph.log import Log
from tastegraph.models.als import Als
from tastegraph.models.blend import Blend
from tastegraph.models.neighbours import Neighbours
from tastegraph.models.popular import Popular
from tastegraph.models.ranking import Model, in_the_head, list_rules, top, tops
from tastegraph.models.svd import Svd
from tastegraph.models.tuning import tuned_in
from tastegraph.settings import Settings

FITTED: dict[str, Any] = {"als": Als, "svd": Svd, "neighbours": Neighbours}


class Tables(NamedTuple):
    recommendations: DataFrame
    long_tail: DataFrame
    fallback: DataFrame


def recommendations(
    plays: DataFrame | Matrix,
    settings: Settings | None = None,
    items: DataFrame | None = None,
    blocked: DataFrame | None = None,
    tags: DataFrame | None = None,
    friends: DataFrame | None = None,
) -> Tables:
    """The job's three tables, from (user, item, plays) rows. `items` names artists."""
    settings = settings or Settings()
    if isinstance(plays, Matrix):
        matrix = plays
        # The models then read only the log's metadata.
        log = Log(plays.cells, None, None, items, tags, friends, blocked).prepare_metadata()
    else:
        log = Log(plays, None, None, items, tags, friends, blocked).prepare()
        matrix = Matrix(log.cells(settings).localCheckpoint(), settings.memory)
    if settings.recommend.model == "blend":
        return lists_from(Blend.fit(matrix, log, settings, tune(log, settings, matrix)), settings, log.items, blocked)
    return lists_from(_fit(matrix, settings), settings, log.items, blocked)


def lists_from(
    model: Model, settings: Settings, items: DataFrame | None = None, blocked: DataFrame | None = None
) -> Tables:
    """As `recommendations`, from a model that is fitted already."""
    wanted, matrix = settings.recommend, model.matrix
    rules = list_rules(matrix, items, blocked, wanted.per_artist)
    tail = rules._replace(allowed=rules.allowed & ~in_the_head(matrix.listeners, wanted.head))
    if wanted.long_tail and model.ranking().shares_work:
        main, long_tail = tops(model, {"main": rules, "tail": tail}, wanted.top, wanted.because).values()
    else:
        main, long_tail = (top(model, each, wanted.top, wanted.because) for each in (rules, tail))
    return Tables(main, long_tail, Popular(matrix).for_a_stranger(rules, wanted.top))


def _fit(matrix: Matrix, settings: Settings) -> Model:
    if settings.recommend.model == "popular":
        return Popular(matrix)
    fitted = FITTED[settings.recommend.model].fit(matrix, settings)
    return replace(fitted, cells=matrix.keep(fitted.cells))


def _model(context: Context, log: Log) -> Model:
    matrix, name = context.matrix, context.settings.recommend.model
    if name not in ("als", "blend"):
        return Svd(matrix, context.table("svd")) if name == "svd" else _fit(matrix, context.settings)
    als = Als(matrix, context.table("als"), context.settings_of("als").als)
    if name == "als":
        return als
    cells = context.optional("tuned")
    tuned = Tuned({}, "als") if cells is None else tuned_in(cells)
    context.summarise(ranked_by=tuned.model)
    return Blend.fit(matrix, log, context.settings_with("tune"), tuned, als)


def run(context: Context) -> None:
    settings, log = context.settings, Log.of(context.optional)
    tables = lists_from(_model(context, log), settings, log.items, log.blocked)
    context.save(recommendations=tables.recommendations, fallback=tables.fallback)
    if settings.recommend.long_tail:
        context.save(long_tail=tables.long_tail)
    if settings.recommend.model == "blend" and context.matrix.longest_history > LONGEST_ROW:
        sizes = log.heard().groupBy("user").agg(F.count("*").alias("items"))
        context.save(capped_users=sizes.where(F.col("items") > LONGEST_ROW))
        context.note(f"The users in `capped_users` have over {LONGEST_ROW:,} items, and count for less.")
