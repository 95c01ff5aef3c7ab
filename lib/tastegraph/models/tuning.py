"""Tuning on Spark: one task gets a bounded sample of the users, and returns what it chose as one cell."""

import json
from collections.abc import Iterator
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from tastegraph.blending import training
from tastegraph.blending.folds import Sample
from tastegraph.blending.ranker import Ranker
from tastegraph.blending.training import Tuned
from tastegraph.blending.traits import Labels
from tastegraph.blocks import cells
from tastegraph.blocks.friends import friends_by_user, link_cells
from tastegraph.blocks.hashing import LAST_KEY, block_with, in_sample, last_key
from tastegraph.blocks.matrix import Matrix
from tastegraph.blocks.tasks import Stage, Task, collect
from tastegraph.kernels.sparse import cut
from tastegraph.log import Log
from tastegraph.models.als import alpha_for
from tastegraph.models.eligibility import combine_links, get_blocked_mask
from tastegraph.models.labels import labels_of
from tastegraph.settings import Settings


def tuning_cells(matrix: Matrix, log: Log, settings: Settings, by_time: bool) -> DataFrame:
    """One cell, which `tuned_in` reads."""
    first_user = int(np.flatnonzero(np.diff(matrix.users.bounds))[0])
    last, given = last_key(settings.tune.pairs / matrix.entries), set(settings.assignments())
    settings = settings.changed({"als.alpha": alpha_for(matrix, settings.als)})
    shared = matrix.spark.sparkContext.broadcast(
        (labels_of(matrix, log, settings, last), ~get_blocked_mask(matrix, log.blocked))
    )

    def work(task: Task) -> Iterator[pa.RecordBatch]:
        sample = _sample(task, last, by_time, *shared.value)
        tuned = training.tune(sample, settings, given, last == LAST_KEY, task.threads)
        facts = pa.array([json.dumps(asdict(replace(tuned, ranker=None)))])
        yield cells.pack("tuned", 0, facts=facts, **(tuned.ranker.as_arrays() if tuned.ranker else {}))

    stage = Stage.of(matrix.spark, 1, matrix.memory)
    sent = [matrix.blocks(matrix.users).where(F.col("block") <= max(first_user, block_with(last, matrix.users.blocks)))]
    if (links := combine_links(log.friends, log.following)) is not None:
        sent.append(link_cells(links.where(in_sample(F.col("user"), last)), 1))
    return stage.run(work, cells.SCHEMA, *map(stage.to_all, sent))


def tuned_in(rows: DataFrame) -> Tuned:
    (cell,) = collect(rows, "tuned")
    facts: dict[str, Any] = json.loads(cell["facts"][0].as_py())
    return replace(Tuned(**facts), ranker=Ranker.of(cell) if "names" in cell else None)


def _sample(task: Task, last: int, by_time: bool, labels: Labels, allowed: np.ndarray) -> Sample:
    """The items are numbered again, without those that the sample lacks."""
    keys = task.stacked("users", "keys")
    keys = keys[: max(1, np.searchsorted(keys, np.uint64(last), "right"))]
    plays = cut(task.rows("users"), 0, len(keys))
    days = task.stacked("users", "day")[: len(plays.values)] if "day" in next(task.each("users")) else None
    items, indices = np.unique(plays.indices, return_inverse=True)
    labels = labels.without(~np.isin(labels.item, items))
    labels = replace(
        labels, item=np.searchsorted(items, labels.item), artists=labels.artists[items], albums=labels.albums[items]
    )
    plays = plays._replace(indices=indices.astype(np.int32))
    return Sample(plays, keys, days, by_time, friends_by_user(task, keys), labels, allowed[items])
