"""Square counting beside a three-way Spark join and SciPy's sparse products, and a run at Track 2's shape."""

import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import SparkSession
from scipy import sparse

import tastegraph
from benchmarks import usual_spark
from benchmarks.logs import SIZES, TASTES
from benchmarks.measuring import measured
from tastegraph.session import session
from tastegraph.synthetic import generate

SHAPES = {
    "warm-up": (1000, 600, 20_000, 1000),
    "small-join": (*SIZES["S"], 10_000),
    "join": (20_000, 12_000, 900_000, 20_000),
    "scipy": (*SIZES["M"], 100_000),
    "track2": (250_000, 300_000, 62_000_000, 100_000),
}
"""Users, items, ratings, and users with six pairs each."""
COUNTS = [f"c{number}" for number in range(8)]


def main(shape: str, seed: int = 1) -> None:
    """SHAPE is small-join, join, scipy or track2. At track2, the jobs squares and love run with no peer."""
    with tempfile.TemporaryDirectory() as scratch:
        small, folder = _write("warm-up", 0, Path(scratch, "small")), _write(shape, seed, Path(scratch, shape))
        with session(None, None) as spark:
            if shape == "track2":
                _ours(spark, folder, "love")
                return
            _ours(spark, small, "squares")
            seconds = _ours(spark, folder, "squares")
            if shape.endswith("join"):
                _join(spark, small)
            with measured(shape) as peer:
                theirs = _join(spark, folder) if shape.endswith("join") else _products(folder)
        ours = tastegraph.open(folder / "out").table("squares")
        same = np.array_equal(
            *(
                table.sort_by([("user", "ascending"), ("item", "ascending")]).select(COUNTS).to_pandas()
                for table in (ours, pq.read_table(theirs))
            )
        )
        alone, whole = peer.seconds / seconds["squares"], peer.seconds / sum(seconds.values())
        print(f"{alone:.1f}x; with ingest {whole:.1f}x; same counts: {same}")


def _write(shape: str, seed: int, folder: Path) -> Path:
    users, items, ratings, asked = SHAPES[shape]
    log, rng = generate(users, items, ratings, TASTES, seed), np.random.default_rng(seed)
    user, item, rating = (
        log.user.astype(np.int32),
        log.item.astype(np.int32),
        np.minimum(20 * log.plays, 100).astype(np.int16),
    )
    wanted = np.unique(np.arange(asked).repeat(9) * items + rng.choice(item[rating >= 80], 9 * asked))
    unrated = wanted[~np.isin(wanted, log.user[user < asked] * items + item[user < asked], kind="sort")]
    pairs = np.divmod(rng.permutation(unrated)[: 6 * asked], items)
    folder.mkdir()
    pq.write_table(pa.table({"user": user, "item": item, "rating": rating}), folder / "ratings.parquet")
    pq.write_table(pa.table([part.astype(np.int32) for part in pairs], ["user", "item"]), folder / "pairs.parquet")
    return folder


def _ours(spark: SparkSession, folder: Path, job: str) -> dict[str, float]:
    with measured(f"tastegraph on {folder.name}"):
        manifest = tastegraph.run(folder, folder / "out", only=job, spark=spark)
    seconds = {name: record.seconds for name, record in manifest.jobs.items()}
    print(f"  {seconds}, {manifest.tables['squares'].rows:,} pairs")
    return seconds


def _join(spark: SparkSession, folder: Path) -> Path:
    ratings, pairs = (spark.read.parquet(str(folder / f"{name}.parquet")) for name in ("ratings", "pairs"))
    spark.conf.set("spark.sql.shuffle.partitions", "200")
    usual_spark.three_way_join(ratings, pairs, 80).write.parquet(str(folder / "peer"))
    return folder / "peer"


def _products(folder: Path) -> Path:
    """Agreement counts by sparse products, for some users at a time, then summed over each target's raters."""
    ratings, pairs = pq.read_table(folder / "ratings.parquet"), pq.read_table(folder / "pairs.parquet").sort_by("user")
    user, item, love = ratings["user"].to_numpy(), ratings["item"].to_numpy(), ratings["rating"].to_numpy() >= 80
    asking, target = pairs["user"].to_numpy(), pairs["item"].to_numpy()
    shape = max(user.max(), asking.max()) + 1, max(item.max(), target.max()) + 1
    by_user = [
        sparse.csr_matrix((np.ones(side.sum(), np.int32), (user[side], item[side])), shape) for side in (~love, love)
    ]
    by_item, counts = [side.T.tocsr() for side in by_user], np.zeros((8, len(asking)), np.int64)
    for first in range(0, asking.max() + 1, 64):
        some = slice(*np.searchsorted(asking, [first, first + 64]))
        raters = [side[target[some]] for side in by_item]
        places = [
            np.repeat(asking[some] - first, np.diff(side.indptr)) * np.int64(shape[0]) + side.indices for side in raters
        ]
        for mine, theirs in np.ndindex(2, 2):
            agreement = (by_user[mine][first : first + 64] @ by_item[theirs]).toarray().ravel()
            for last, side in enumerate(raters):
                counts[4 * mine + 2 * theirs + last, some] = np.diff(
                    np.r_[0, agreement[places[last]].cumsum()][side.indptr]
                )
    pq.write_table(pa.table([asking, target, *counts], ["user", "item", *COUNTS]), folder / "peer")
    return folder / "peer"
