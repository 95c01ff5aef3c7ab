"""Seeded listening logs with skewed popularity, taste clusters and heavy users."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

OWN_TASTE, SECOND_TASTE = 0.55, 0.2
"""The shares of a user's draws that come from their two clusters. The rest follow overall popularity."""


@dataclass(frozen=True)
class Log:
    """Distinct (user, item) pairs with play counts, and the clusters that were planted in them."""

    user: np.ndarray
    item: np.ndarray
    plays: np.ndarray
    user_taste: np.ndarray
    item_taste: np.ndarray


def generate(users: int, items: int, pairs: int, tastes: int, seed: int) -> Log:
    """A log of exactly `pairs` pairs, in random order. Popularity is Zipf-like and activity is log-normal."""
    if pairs > users * items // 4:
        raise ValueError("the generator makes sparse logs: ask for at most a quarter of all pairs")
    rng = np.random.default_rng(seed)
    item_taste = rng.permutation(items) % tastes
    popularity = (rng.permutation(items) + 10.0) ** -0.9
    user_tastes = rng.integers(tastes, size=(2, users))
    activity = rng.lognormal(sigma=0.9, size=users)

    keys = np.empty(0, np.int64)
    while len(keys) < pairs:
        draws = int((pairs - len(keys)) * 1.3) + 100
        user = np.repeat(np.arange(users), rng.multinomial(draws, activity / activity.sum()))
        source = np.searchsorted([OWN_TASTE, OWN_TASTE + SECOND_TASTE], rng.random(draws))
        taste = np.where(source < 2, user_tastes[source % 2, user], -1)
        keys = np.sort(np.concatenate([keys, user * items + _draw_items(taste, item_taste, popularity, rng)]))
        keys = keys[np.diff(keys, prepend=-1) > 0]

    user, item = np.divmod(rng.permutation(keys)[:pairs], items)
    liking = np.where(item_taste[item] == user_tastes[0, user], 3.0, 1.0)
    plays = np.ceil(liking * rng.lognormal(sigma=1.0, size=pairs)).astype(np.int64)
    return Log(user, item, plays, user_tastes[0], item_taste)


def _draw_items(
    taste: np.ndarray, item_taste: np.ndarray, popularity: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """One item for each entry of `taste`, by popularity within that cluster, or within all items for -1."""
    order = np.argsort(item_taste, kind="stable")
    cumulative = np.cumsum(popularity[order])
    edges = np.concatenate([[0], np.cumsum(np.bincount(item_taste, popularity))])
    low = np.where(taste < 0, 0, edges[taste])
    high = np.where(taste < 0, edges[-1], edges[taste + 1])
    return order[np.searchsorted(cumulative, rng.uniform(low, high)).clip(max=len(order) - 1)]


def generate_ratings(users: int, items: int, ratings: int, seed: int) -> dict[str, pa.Table]:
    """Inputs with scores from 0 to 100, in which tastes, artists, albums, genres, drifts and days' moods all count."""
    log, rng = generate(users, items, ratings, 8, seed), np.random.default_rng(seed)
    album = np.argsort(np.argsort(log.item_taste, kind="stable")) // 8
    artist, genre = album // 3, log.item_taste
    day = rng.integers(1000, size=(users, 12))[log.user, rng.integers(12, size=ratings)]
    looks = rng.normal(size=(8, 4))[genre] + rng.normal(size=(items, 4))[artist] + 0.3 * rng.normal(size=(items, 4))
    quality = 7 * rng.normal(size=items)[artist] + 5 * rng.normal(size=items)[album] + 3 * rng.normal(size=items)
    drift = (8 * rng.normal(size=users)[log.user] + 6) * (day - 500) / 500
    mood = 7 * rng.normal(size=1 << 20)[(log.user * 1000 + day) % (1 << 20)]
    taste = 3 * np.sum(rng.normal(size=(users, 4))[log.user] * looks[log.item], axis=1)
    score = (
        60
        + 8 * rng.normal(size=users)[log.user]
        + quality[log.item]
        + taste
        + drift
        + mood
        + 8 * rng.normal(size=ratings)
    )
    rated = {
        "user": log.user,
        "item": log.item,
        "rating": score.round(-1).clip(0, 100),
        "time": (19_000 + day) * 86_400,
    }
    return {
        "ratings": pa.table(rated),
        "items": pa.table({"item": np.arange(items), "artist": artist, "album": album}),
        "tags": pa.table({"item": np.arange(items), "tag": np.char.add("genre ", genre.astype(str))}),
    }
