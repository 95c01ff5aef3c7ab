"""The blend on Spark: its single models are fitted on the Matrix, and each task ranks its own users."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from pyspark.sql import DataFrame

from tastegraph.blending.community import Community
from tastegraph.blending.ranker import NewReleases, give_reasons
from tastegraph.blending.sources import TABLES, Batch, Factors, Sources
from tastegraph.blending.training import BLEND, Tuned
from tastegraph.blocks.friends import friends_by_user, link_cells
from tastegraph.blocks.matrix import Matrix
from tastegraph.blocks.selfjoin import similarities
from tastegraph.blocks.sweeps import FACTORS
from tastegraph.blocks.tasks import Task, of_kind
from tastegraph.kernels.lists import Lists, Rules
from tastegraph.kernels.sparse import Rows
from tastegraph.kernels.votes import LONGEST_ROW
from tastegraph.log import Log
from tastegraph.models.als import Als, alpha_for
from tastegraph.models.eligibility import combine_links, get_blocked_mask
from tastegraph.models.labels import labels_of
from tastegraph.models.neighbours import similarity_cells
from tastegraph.models.ranking import Ranker, Ranking
from tastegraph.settings import Settings


@dataclass(frozen=True)
class Blend:
    """`shared` is a broadcast of the items' labels, and of which items are unplayed and not blocked."""

    matrix: Matrix
    cells: DataFrame
    shared: Any
    settings: Settings
    tuned: Tuned

    @classmethod
    def fit(cls, matrix: Matrix, log: Log, settings: Settings, tuned: Tuned, als: Als | None = None) -> Blend:
        """The factors of `als` are used if they have the tuned settings."""
        settings = settings.changed({"als.alpha": alpha_for(matrix, settings.als), **tuned.settings})
        if not als or als.settings.model_copy(update={"alpha": alpha_for(matrix, als.settings)}) != settings.als:
            als = Als.fit(matrix, settings)
        cells = of_kind(als.cells, FACTORS["items"])
        for name in TABLES:
            cells = cells.union(similarity_cells(matrix, name, settings, LONGEST_ROW))
        if (links := combine_links(log.friends, log.following)) is not None:
            cells = cells.union(link_cells(links, 1))
        shared = labels_of(matrix, log, settings), (matrix.listeners == 0) & ~get_blocked_mask(matrix, log.blocked)
        return cls(matrix, matrix.keep(cells), matrix.spark.sparkContext.broadcast(shared), settings, tuned)

    def ranking(self, name: str = BLEND) -> Ranking:
        """The blend's, or one of its single models'."""
        shared, settings, bounds = self.shared, self.settings, self.matrix.users.bounds
        model, ranker = self.tuned.model if name == BLEND else name, self.tuned.ranker

        def start(task: Task, rules: Rules) -> Ranker:
            labels, unplayed = shared.value
            first = task.once("sources", lambda: _sources(task, labels.traits(), settings, rules))
            sources, found = first.under(rules), task.once("found", dict)
            wanted = name == BLEND and settings.recommend.new_releases
            releases = task.once("releases", lambda: NewReleases(first, unplayed)) if wanted else None

            def rank(block: int, some: slice, history: Rows, lists: Lists) -> None:
                users = bounds[block] + np.arange(some.start, some.stop)
                if users[0] not in found:  # a user's lists share what is found for the first
                    found.clear()

                def work(batch: Batch, part: slice) -> None:
                    batch.found = found.setdefault(batch.users[0], {})
                    own = Lists(*(array[part] for array in lists))
                    ranker.rank(batch, own) if ranker and model == BLEND else batch.rank(model, own, rules)
                    if releases:
                        releases.add(batch, own, rules, settings.recommend.new_releases)
                    give_reasons(batch, own)

                sources.each(users, work, task.threads)

            return rank

        sent = [self.cells, self.matrix.blocks(self.matrix.items)]
        return Ranking(start, to_all=sent, needs_everyone=True, shares_work=True)


def _sources(task: Task, traits: dict[str, Rows], settings: Settings, rules: Rules) -> Sources:
    days = task.stacked("users", "day") if "day" in next(task.each("users")) else None
    friends = friends_by_user(task, task.stacked("users", "keys"))
    community = Community.of(task.rows("users"), task.rows("items"), days, friends, task.allocate)
    items = task.stacked(FACTORS["items"], "factors")
    assert settings.als.alpha
    factors = Factors.of(items, settings.als.alpha, settings.als.regularization, task.allocate)
    tables = {name: similarities(task, name, len(items)) for name in TABLES}
    return Sources(community, traits, factors, tables, settings, rules, task.allocate)
