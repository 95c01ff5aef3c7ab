"""Bounded heaps that keep the largest (score, tie) keys. Row h of each array is one heap, with its worst key first."""

from typing import NamedTuple

import numpy as np

from tastegraph.kernels.jit import inlined, step


class Heaps(NamedTuple):
    scores: np.ndarray
    ties: np.ndarray
    sizes: np.ndarray


def empty_heaps(count: int, capacity: int) -> Heaps:
    return Heaps(np.zeros((count, capacity)), np.zeros((count, capacity), np.int64), np.zeros(count, np.int64))


@step
def push(heaps: Heaps, h: int, score: float, tie: int) -> bool:
    """Offer a key to heap h, and say whether it was kept."""
    scores, ties, size = heaps.scores[h], heaps.ties[h], heaps.sizes[h]
    if size == len(scores):
        if not _beats(score, tie, scores[0], ties[0]):
            return False
        _sink(scores, ties, size, score, tie)
        return True
    scores[size], ties[size] = score, tie
    heaps.sizes[h] = size + 1
    if size + 1 == len(scores):
        _arrange(scores, ties, size + 1)
    return True


@inlined
def insert(heaps: Heaps, h: int, score: float, tie: int) -> None:
    """Add a key to a row that has room, and is a list sorted best first. It is quick if keys come in that order."""
    at = heaps.sizes[h]
    heaps.sizes[h] = at + 1
    while at and _beats(score, tie, heaps.scores[h, at - 1], heaps.ties[h, at - 1]):
        heaps.scores[h, at], heaps.ties[h, at] = heaps.scores[h, at - 1], heaps.ties[h, at - 1]
        at -= 1
    heaps.scores[h, at], heaps.ties[h, at] = score, tie


@step
def sort_best_first(heaps: Heaps, start: int, stop: int) -> None:
    """Turn the heaps from `start` to `stop` into sorted lists. Those that are lists already stay so."""
    for h in range(start, stop):
        scores, ties, size = heaps.scores[h], heaps.ties[h], heaps.sizes[h]
        if _is_sorted(scores, ties, size):
            continue
        if size < len(scores):
            _arrange(scores, ties, size)
        for last in range(size - 1, 0, -1):
            score, tie = scores[last], ties[last]
            scores[last], ties[last] = scores[0], ties[0]
            _sink(scores, ties, last, score, tie)


@step
def _beats(score: float, tie: int, other_score: float, other_tie: int) -> bool:
    return (score > other_score) | ((score == other_score) & (tie > other_tie))


@step
def _is_sorted(scores: np.ndarray, ties: np.ndarray, size: int) -> bool:
    at = 1
    while at < size and _beats(scores[at - 1], ties[at - 1], scores[at], ties[at]):
        at += 1
    return at >= size


@step
def _arrange(scores: np.ndarray, ties: np.ndarray, size: int) -> None:
    for root in range(size // 2 - 1, -1, -1):
        _sink(scores, ties, size, scores[root], ties[root], root)


@step
def _sink(scores: np.ndarray, ties: np.ndarray, size: int, score: float, tie: int, root: int = 0) -> None:
    """Put a key in the place of `root`, and move it down to where it belongs."""
    one = np.uint64(1)
    at, end = np.uint64(root), np.uint64(size)
    while at + at + one < end:
        child = at + at + one
        sibling = min(child + one, end - one)
        child += np.uint64(_beats(scores[child], ties[child], scores[sibling], ties[sibling]))
        if not _beats(score, tie, scores[child], ties[child]):
            break
        scores[at], ties[at] = scores[child], ties[child]
        at = child
    scores[at], ties[at] = score, tie
