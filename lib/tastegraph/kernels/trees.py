"""Boosted trees, applied to many rows at once without branches (after Lucchese et al.'s QuickScorer).

A row starts with all leaves of a tree as set bits. Each test that sends it right clears the leaves on that test's left,
and the lowest bit that remains is its leaf. So a tree costs one vector comparison for each node.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from tastegraph.kernels.jit import kernel

LEAVES, ROWS_AT_ONCE = 32, 256
ALL, DE_BRUIJN = np.uint32(2**32 - 1), np.uint32(0x077CB531)
"""Multiplying a single bit by `DE_BRUIJN` gives each of the 32 bits its own top five bits."""


class Forest(NamedTuple):
    """A row for each tree. A node keeps the leaves in `masks` if its feature is over its threshold."""

    features: np.ndarray
    thresholds: np.ndarray
    masks: np.ndarray
    values: np.ndarray


def forest(trees: Sequence[Mapping[str, Any]]) -> Forest:
    """From the roots of LightGBM's dump, with numeric tests and no missing values."""
    shape = len(trees), LEAVES
    made = Forest(np.zeros(shape, np.int32), np.zeros(shape, np.float32), np.full(shape, ALL), np.zeros(shape))

    def lay_out(tree: int, node: Mapping[str, Any], first: int) -> int:
        if "leaf_value" in node:
            made.values[tree, (int(DE_BRUIJN) << first) % 2**32 >> 27] = node["leaf_value"]
            return first + 1
        middle, near = lay_out(tree, node["left_child"], first), np.float32(node["threshold"])
        made.features[tree, middle - 1] = node["split_feature"]
        made.thresholds[tree, middle - 1] = near if float(near) <= node["threshold"] else np.nextafter(near, -np.inf)
        made.masks[tree, middle - 1] = int(ALL) ^ (2**middle - 2**first)
        return lay_out(tree, node["right_child"], middle)

    for number, root in enumerate(trees):
        lay_out(number, root, 0)
    return made


@kernel
def predict(trees: Forest, inputs: np.ndarray) -> np.ndarray:
    """The sum of the trees' values for each column of `inputs`, which has a float32 row for each feature."""
    total, bits = np.zeros(inputs.shape[1]), np.empty(ROWS_AT_ONCE, np.uint32)
    tile = np.zeros((len(inputs), ROWS_AT_ONCE), np.float32)
    for first in range(0, len(total), ROWS_AT_ONCE):
        sums = total[first : first + ROWS_AT_ONCE]
        for feature in range(len(inputs)):
            for row in range(len(sums)):
                tile[feature, row] = inputs[feature, first + row]
        for tree in range(len(trees.values)):
            bits[:] = ALL
            for node in range(LEAVES - 1):
                tested = np.uint32(trees.features[tree, node])
                threshold, mask = trees.thresholds[tree, node], trees.masks[tree, node]
                for row in range(len(bits)):
                    bits[row] &= mask if tile[tested, row] > threshold else ALL
            for row in range(len(sums)):
                lowest = np.uint32(bits[row] & np.uint32(ALL - bits[row] + np.uint32(1)))
                sums[row] += trees.values[tree, np.uint32(lowest * DE_BRUIJN) >> np.uint32(27)]
    return total
