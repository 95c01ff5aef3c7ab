"""How well each model finds what was hidden from it."""

from collections.abc import Iterator

import pyarrow as pa
from pyspark.sql import DataFrame

from tastegraph.blending.sources import SINGLE_MODELS
from tastegraph.blending.training import BLEND, Tuned
from tastegraph.blocks.matrix import Matrix
from tastegraph.context import Context
from tastegraph.errors import TooLittleData
from tastegraph.evaluation import predictions
from tastegraph.evaluation.lists import Hidden
from tastegraph.evaluation.splits import Split
from tastegraph.ingest.dataframes import require_columns
from tastegraph.ingest.ratings import compute_scale
from tastegraph.jobs.tune import known_cells, split_of
from tastegraph.kernels.metrics import Estimate
from tastegraph.log import Log
from tastegraph.models.blend import Blend
from tastegraph.models.ranking import list_rules, sampled_lists
from tastegraph.models.svd import Svd
from tastegraph.models.tuning import tuned_in, tuning_cells
from tastegraph.settings import Settings

SCHEMA = pa.schema(
    {"task": pa.string(), "model": pa.string(), "metric": pa.string(), "k": pa.int32()}
    | dict.fromkeys(Estimate._fields, pa.float64())
)


def metrics(log: Log, settings: Settings | None = None, test: DataFrame | None = None) -> DataFrame:
    """The table `metrics`. `test` has the (user, item) rows to hide, in place of a split."""
    settings = settings or Settings()
    log = log.prepare()
    require_columns(test, "test", "user", "item")
    love_from = None if log.ratings is None else compute_scale(log.ratings, settings.ratings).love_from
    split = Split.of(log, settings, log.plays.select("user").distinct().count(), test, love_from)
    matrix = Matrix(split.known.cells(settings).localCheckpoint(), settings.memory)
    blended = settings.recommend.model == BLEND
    tuned = tuned_in(tuning_cells(matrix, split.known, settings, split.by_time)) if blended else None
    return _table(split, matrix, Hidden(split.hidden, matrix), tuned, settings)


def _table(split: Split, matrix: Matrix, hidden: Hidden, tuned: Tuned | None, settings: Settings) -> DataFrame:
    try:
        rows = list(_of_lists(split, matrix, hidden, tuned, settings))
    finally:
        matrix.release()
    if split.known.ratings is not None:
        scale = compute_scale(split.known.ratings, settings.ratings)
        rows += [(*names, None, *estimate) for *names, estimate in predictions.measure(split, scale, settings)]
    return matrix.small_table(pa.table(list(zip(*rows, strict=True)), schema=SCHEMA))


def _of_lists(split: Split, matrix: Matrix, hidden: Hidden, tuned: Tuned | None, settings: Settings) -> Iterator[tuple]:
    """Lists are made as `recommend` makes them, and cut to k places."""
    wanted, k, known = settings.recommend, settings.evaluate.k, split.known
    rules, blend = list_rules(matrix, known.items, known.blocked, wanted.per_artist), tuned or Tuned({}, "als")
    model, last = Blend.fit(matrix, known, settings, blend), [BLEND] if tuned else []
    groups = [{name: model.ranking(name) for name in (*SINGLE_MODELS, *last)}]
    groups.append({"svd": Svd.fit(matrix, settings).ranking()})
    lists = hidden.lists([sampled_lists(matrix, group, rules, max(k, wanted.top), split.last) for group in groups], k)
    for name in (*SINGLE_MODELS, "svd", *last):
        yield from (("ranking", name, metric, k, *value) for metric, value in hidden.measure(lists[name], wanted.head))


def run(context: Context) -> None:
    settings, tuned = context.settings, None
    if settings.recommend.model == BLEND:
        if reason := context.records["tune"].reason:
            raise TooLittleData(reason)
        settings, tuned = context.settings_with("tune"), tuned_in(context.table("tuned"))
    split = split_of(context, settings)
    matrix = Matrix(context.table("known"), settings.memory) if tuned else known_cells(context, split)
    hidden = Hidden(split.hidden, matrix)
    context.save(metrics=_table(split, matrix, hidden, tuned, settings))
    context.summarise(hidden=split.how, users=len(hidden.keys))
