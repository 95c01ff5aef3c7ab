"""The generated logs that speed is measured on."""

import hashlib
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from tastegraph.synthetic import generate, generate_ratings

SIZES = {"S": (10_000, 6_000, 450_000), "M": (100_000, 60_000, 4_500_000), "L": (1_000_000, 380_000, 48_000_000)}
"""Users, items and pairs. L has text ids, as the Million Song taste profile does."""
SHAPES = {
    "histories": (500, 60_000, 1_000_000),
    "catalogue": (25_000, 10_000_000, 1_000_000),
    **dict.fromkeys(("bot", "hit", "events"), (25_000, 20_000, 1_000_000)),
}
"""In the last three, a bot plays 200,000 items, or everyone plays a hit, or each play is a row with a time."""
TASTES, BOT_ITEMS = 40, 200_000
GENRES, FRIENDS, SOCIABLE = 2000, 5, 0.1
"""Each played item has two genres. A tenth of the users name five friends each."""


def write_log(size: str, seed: int, path: Path) -> Path:
    """`size` is one of `SIZES` or `SHAPES`."""
    users, items, pairs = (SIZES | SHAPES)[size]
    log = generate(users, items, pairs, TASTES, seed)
    table = pa.table({"user": log.user.astype(np.int32), "item": log.item.astype(np.int32), "plays": log.plays})
    if size == "L":
        ids = _hashes(users, 40).take(log.user), _hashes(items, 18).take(log.item)
        table = pa.table([*ids, log.plays], table.column_names)
    elif size in ("bot", "hit"):
        user, item = np.broadcast_arrays(
            *((users, np.arange(BOT_ITEMS)) if size == "bot" else (np.arange(users), items))
        )
        more = pa.table([user.copy(), item.copy(), np.ones(len(user), int)], table.column_names)
        table = pa.concat_tables([table, more.cast(table.schema)])
    elif size == "events":
        rng, pair = np.random.default_rng(seed), np.repeat(np.arange(pairs), log.plays)
        first = rng.integers(300 * 86_400, size=pairs)
        time = 1_700_000_000 + first[pair] + rng.integers(65 * 86_400, size=len(pair))
        table = table.drop_columns("plays").take(pair).append_column("time", pa.array(time)).sort_by("time")
    pq.write_table(table, path, row_group_size=500_000)
    return path


def write_service(size: str, seed: int, folder: Path) -> None:
    folder.mkdir(parents=True)
    log, rng = write_log(size, seed, folder / "plays.parquet"), np.random.default_rng(seed)
    users, items = (pc.unique(pq.read_table(log, columns=[name])[name]) for name in ("user", "item"))
    listed = pa.array(np.arange(SHAPES[size][1], dtype=np.int32)) if size == "catalogue" else items
    syllables = pa.array([first + second for first in "bdfgklmnprstvz" for second in "aeiou"])
    parts = [syllables.take(column) for column in rng.integers(70, size=(len(listed), 6)).T]
    names = pc.utf8_title(pc.binary_join_element_wise(*parts[:3], " ", *parts[3:], ""))
    pq.write_table(pa.table({"item": listed, "name": names}), folder / "items.parquet")
    genres = np.char.add("genre ", (GENRES * rng.random(2 * len(items)) ** 3).astype(int).astype(str))
    pq.write_table(pa.table({"item": pa.concat_arrays([items, items]), "tag": genres}), folder / "tags.parquet")
    links = rng.integers(int(SOCIABLE * len(users)), size=(2, int(FRIENDS * SOCIABLE * len(users))))
    pq.write_table(pa.table({"user": users.take(links[0]), "friend": users.take(links[1])}), folder / "friends.parquet")


def write_rated_service(size: str, seed: int, folder: Path) -> None:
    """Timed ratings in place of plays, with artists, albums and genres. Ids are integers at every size."""
    folder.mkdir(parents=True)
    for name, table in generate_ratings(*SIZES[size], seed).items():
        pq.write_table(table, folder / f"{name}.parquet", row_group_size=500_000)


def _hashes(count: int, length: int) -> pa.Array:
    return pa.array(
        [hashlib.sha1(str(number).encode()).hexdigest()[:length] for number in range(count)], pa.large_string()
    )
