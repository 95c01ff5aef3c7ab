"""What the love and rating models see of a pair: variants of its square counts, and both ends' degrees."""

import numpy as np
from pyspark.sql import DataFrame

from tastegraph.blocks.graph import Graph
from tastegraph.blocks.walk import Counted, Variants
from tastegraph.kernels import variants as columns
from tastegraph.kernels.grades import LEVEL, LOVE
from tastegraph.kernels.sparse import row_of_each


def variants_of(graph: Graph, items: DataFrame | None, most_raters: int) -> Variants:
    return Variants(most_raters, graph.matrix.groups(items, "artist"), graph.matrix.groups(items, "album"))


def for_trees(counted: Counted) -> np.ndarray:
    """The first eight columns are the normalised counts."""
    sums, users, items = counted.sums, counted.user_grades, counted.item_grades
    own, degree = (np.maximum(grades.sum(1, keepdims=True), 1).astype(np.float32) for grades in (users, items))
    by_side = sums[:, columns.SEEN : columns.FINE]
    seen = np.maximum(by_side.sum(1, keepdims=True), 1)
    plain, root, inverse, powers, fine = (
        sums[:, start : start + width]
        for start, width in (
            (columns.PLAIN, 8),
            (columns.ROOT, 8),
            (columns.INVERSE, 8),
            (columns.POWERS, 16),
            (columns.FINE, 16),
        )
    )
    either = powers[:, 0::2] + powers[:, 1::2]
    totals = np.column_stack([part.sum(1) for part in (plain, root, inverse)])
    parts = [
        plain / (own * seen),
        root / np.sqrt(own * seen),
        inverse / np.sqrt(seen),
        fine / np.sqrt(own * seen),
        totals / (own * seen),
        totals / np.sqrt(own * seen),
        either / seen,
        either / np.sqrt(seen),
        either / own,
        powers[:, 1::2] / np.maximum(by_side[:, 1:], 1),
        (powers[:, 1::2] - powers[:, 0::2]) / (np.abs(powers[:, 1::2]) + np.abs(powers[:, 0::2]) + np.float32(1e-12)),
        sums[:, columns.NEAREST : columns.SEEN],
        own,
        degree,
        users / own,
        items / degree,
        items[:, 1:2] + items[:, 3:],
        *counted.long_paths,
    ]
    for start, groups in _groupings(counted):
        parts += [sums[:, start : start + 8] / seen, _own_in_group(counted, groups)]
    return np.concatenate(parts, axis=1, dtype=np.float32)


def for_a_soft_max(counted: Counted) -> np.ndarray:
    """Bounded shares, which suit a linear model."""
    sums, users, items = counted.sums, counted.user_grades, counted.item_grades
    powers = sums[:, columns.POWERS : columns.POWERS + 16]
    parts = [
        _shares(sums[:, columns.PLAIN : columns.PLAIN + 8], 10),
        _shares(sums[:, columns.FINE : columns.FINE + 16], 0.5),
        _shares(powers[:, 0:2], 0.05),
        _shares(powers[:, 12:14], 0.002),
        _shares(users[:, np.argsort(LEVEL)], 3),
        _shares(items[:, np.argsort(LEVEL)], 3),
        np.log1p(np.column_stack([users.sum(1), items.sum(1)])),
    ]
    for start, groups in _groupings(counted):
        parts += [_shares(sums[:, start : start + 8], 3), _shares(_own_in_group(counted, groups), 1)]
    return np.concatenate(parts, axis=1, dtype=np.float32)


def _shares(counts: np.ndarray, prior: float) -> np.ndarray:
    """Each row's shares, shrunk towards 0 where it holds little."""
    return counts / (counts.sum(1, keepdims=True) + prior)


def _groupings(counted: Counted) -> list[tuple[int, np.ndarray]]:
    assert counted.variants
    both = (columns.ARTIST, counted.variants.artists), (columns.ALBUM, counted.variants.albums)
    return [(start, groups) for start, groups in both if groups.max() >= 0]


def _own_in_group(counted: Counted, groups: np.ndarray) -> np.ndarray:
    """How many other items of the target's artist or album the user hates, and loves."""
    history, targets = counted.asked.history, counted.asked.targets
    own, wanted = (
        row_of_each(rows.indptr).astype(np.int64) << 33 | (groups[rows.indices] + 1) << 1 for rows in (history, targets)
    )
    own = np.sort(own | history.values.astype(np.int64) & LOVE)
    counts = np.diff(np.searchsorted(own, wanted[:, None] + np.arange(3)))
    counts -= (targets.values[:, None] >= 0) & (targets.values.astype(np.int64)[:, None] & LOVE == np.arange(2))
    return counts * (groups[targets.indices] >= 0)[:, None]
