"""Users' lists of unheard items, kept best first under the rules that every model obeys."""

from typing import NamedTuple

import numpy as np

from tastegraph.kernels.jit import step
from tastegraph.kernels.sparse import Rows


class Rules(NamedTuple):
    """By item number: whether an item may be listed, and its artist's number (-1 for none).

    `blocked` marks the items that may not be named as reasons either. It is empty where there are none.
    """

    allowed: np.ndarray
    artists: np.ndarray
    per_artist: int
    blocked: np.ndarray = np.empty(0, bool)


class Lists(NamedTuple):
    """Row u lists `sizes[u]` items. `because[u, place]` holds the user's own items, padded with -1."""

    items: np.ndarray
    scores: np.ndarray
    sizes: np.ndarray
    because: np.ndarray


def empty_lists(users: int, top: int, reasons: int) -> Lists:
    return Lists(
        np.zeros((users, top), np.int32),
        np.zeros((users, top)),
        np.zeros(users, np.int32),
        np.full((users, top, reasons), -1, np.int32),
    )


@step
def bar(lists: Lists, user: int) -> float:
    """The score that an item must reach to enter a user's list."""
    top = lists.items.shape[1]
    return lists.scores[user, top - 1] if lists.sizes[user] == top else -np.inf


@step
def has_heard(history: Rows, user: int, item: int) -> bool:
    low, size = history.indptr[user], history.indptr[user + 1] - history.indptr[user]
    if size == 0:
        return False
    while size > 1:
        half = size // 2
        low += half * (history.indices[np.uint64(low + half)] <= item)
        size -= half
    return history.indices[low] == item


@step
def offer(lists: Lists, user: int, item: int, score: float, rules: Rules) -> None:
    """Put an allowed, unheard item in its place, if it has one. Ties go to the lower number: the more popular item.

    An artist at the cap gives up their own worst item. The result is what capping a full ranking from the top gives.
    """
    items, scores, size = lists.items[user], lists.scores[user], lists.sizes[user]
    at = _capped_place(items, size, item, rules)
    if at < 0:
        at = min(size, len(items) - 1)
    if at == size:
        lists.sizes[user] = size + 1
    elif score < scores[at] or (score == scores[at] and item > items[at]):
        return
    place, one = np.uint64(at), np.uint64(1)
    while place and (score > scores[place - one] or (score == scores[place - one] and item < items[place - one])):
        items[place], scores[place] = items[place - one], scores[place - one]
        place -= one
    items[place], scores[place] = item, score


@step
def fill_with_popular(lists: Lists, history: Rows, rules: Rules, popular: np.ndarray, scores: np.ndarray) -> None:
    """Lengthen short lists with the allowed items `popular`, in order. They get their `scores`, and no reasons."""
    for user in range(len(lists.sizes)):
        items, ranked = lists.items[user], lists.sizes[user]
        for item in popular:
            size = lists.sizes[user]
            if size == len(items):
                break
            listed = False
            for place in range(ranked):
                listed |= items[place] == item
            if not listed and not has_heard(history, user, item) and _capped_place(items, size, item, rules) < 0:
                items[size], lists.scores[user, size] = item, scores[item]
                lists.sizes[user] = size + 1


@step
def _capped_place(items: np.ndarray, size: int, item: int, rules: Rules) -> int:
    """The place of the last item by this item's artist if the artist is at the cap, or else -1."""
    artist, seen = rules.artists[item], 0
    if artist >= 0 and rules.per_artist:
        for place in range(size):
            seen += rules.artists[items[place]] == artist
            if seen == rules.per_artist:
                return place
    return -1


@step
def offer_reason(reasons: np.ndarray, strengths: np.ndarray, item: int, strength: float) -> None:
    """Keep the strongest positive reasons, strongest first. `strengths` starts as zeros."""
    at = len(reasons) - 1
    if strength > strengths[at]:
        while at and strength > strengths[at - 1]:
            reasons[at], strengths[at] = reasons[at - 1], strengths[at - 1]
            at -= 1
        reasons[at], strengths[at] = item, strength


def remove_blocked_reasons(lists: Lists, is_blocked: np.ndarray, reason_count: int) -> Lists:
    """Return `lists` with each place's first `reason_count` reasons that are not blocked, in their order."""
    is_removed = (lists.because < 0) | is_blocked[lists.because]
    order = np.argsort(is_removed, axis=2, kind="stable")[:, :, :reason_count]
    return lists._replace(because=np.take_along_axis(np.where(is_removed, np.int32(-1), lists.because), order, axis=2))


def listed(lists: Lists) -> np.ndarray:
    """The lists' items, padded with -1."""
    return np.where(np.arange(lists.items.shape[1]) < lists.sizes[:, None], lists.items, np.int32(-1))


@step
def offer_all(lists: Lists, candidates: Rows, scores: np.ndarray, rules: Rules) -> None:
    """Rank each user's row of allowed, unheard candidates."""
    for user in range(len(lists.sizes)):
        for at in range(candidates.indptr[user], candidates.indptr[user + 1]):
            if scores[at] >= bar(lists, user):
                offer(lists, user, candidates.indices[at], scores[at], rules)


@step
def end_with(lists: Lists, extra: Rows, places: int, rules: Rules) -> None:
    """Give each list's last `places` to the first items in its user's row of `extra`, as far as the rules allow.

    They get a score of 0, or the score before them if that is lower.
    """
    for user in range(len(lists.sizes)):
        items, first, last = lists.items[user], extra.indptr[user], extra.indptr[user + 1]
        ranked = lists.sizes[user]
        size = start = min(ranked, len(items) - min(places, last - first))
        for item in extra.indices[first:last]:
            if size < start + places and size < len(items) and _capped_place(items, size, item, rules) < 0:
                items[size], lists.scores[user, size] = item, min(lists.scores[user, size - 1], 0) if size else 0
                size += 1
        lists.sizes[user] = ranked if size == start else size
