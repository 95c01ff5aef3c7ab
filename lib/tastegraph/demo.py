"""A small generated service, with planted tastes and invented artists."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from tastegraph import synthetic
from tastegraph.failures import translate_spark_errors
from tastegraph.output import RunFolder
from tastegraph.records import Manifest
from tastegraph.request import new_run_id
from tastegraph.runner import run
from tastegraph.scheduling import Progress
from tastegraph.session import session
from tastegraph.settings import load

USERS, ARTISTS, NEW, PAIRS = 2000, 600, 10, 60_000
START, YEAR = 1_735_689_600, 365 * 86_400
PLACES = (("GB", "London"), ("GB", "Glasgow"), ("DE", "Berlin"), ("US", "Chicago"), ("US", "Austin"))
CAMPAIGNS = ("headphones", "festival", "turntable", "guitar lessons")
GENRES = ("rock", "hip hop", "jazz", "techno", "folk", "metal", "soul", "ambient", "reggae", "country")
FIRST_WORDS = """Amber Brass Cinder Drowsy Ember Fennel Gilded Hollow Inkwell Juniper Kindling Lunar Marzipan Nettle
Opal Pewter Quince Russet Saffron Tidal Umber Vellum Wicker Yonder Zinc""".split()  # noqa: SIM905
SECOND_WORDS = """Almanac Barometers Cartographers Dirigibles Estuary Ferrymen Gazebo Herons Isthmus Jackdaws Kilns
Lamplighters Metronomes Narwhals Orrery Parasols Quarry Radiators Semaphore Turnstiles Understudies Viaduct
Weathervanes Zeppelinists""".split()  # noqa: SIM905


def inputs(seed: int = 0) -> dict[str, pa.Table]:
    """Each artist's tag is its planted taste. The last few artists are new, and have no plays."""
    log, rng = synthetic.generate(USERS, ARTISTS - NEW, PAIRS, len(GENRES), seed), np.random.default_rng(seed)
    artists, users = np.arange(ARTISTS), np.arange(USERS)
    names = rng.permutation([f"{first} {second}" for first in FIRST_WORDS for second in SECOND_WORDS])
    genres = np.array(GENRES)[np.r_[log.item_taste, np.arange(NEW) % len(GENRES)]]
    tags = [
        (artists, genres),
        (artists[::3], np.char.title(genres[::3])),
        (artists[::7], ["seen live"] * len(artists[::7])),
    ]
    first = START + rng.integers(YEAR, size=PAIRS)
    alike = np.argsort(log.user_taste, kind="stable")
    return {
        "plays": _plays(log, first, rng),
        "ratings": _ratings(log, first, rng),
        "items": pa.table({"item": artists + 1, "name": names[:ARTISTS]}),
        "tags": pa.concat_tables(pa.table({"item": items + 1, "tag": texts}) for items, texts in tags),
        "friends": pa.table(
            {
                "user": alike.repeat(2) + 1,
                "friend": alike[(users.repeat(2) + rng.integers(1, 60, 2 * USERS)) % USERS] + 1,
            }
        ),
        "users": _users(log, rng),
        "ads": _ads(log, rng),
    }


def _plays(log: synthetic.Log, first: np.ndarray, rng: np.random.Generator) -> pa.Table:
    """A first play, and the others together on a later day."""
    again = log.plays > 1
    later = (first + rng.random(PAIRS) * (START + YEAR - first)).astype(np.int64)
    columns = {"user": log.user + 1, "item": log.item + 1}
    repeats = pa.table({**columns, "plays": log.plays - 1, "time": later}).filter(again)
    return pa.concat_tables([pa.table({**columns, "plays": np.ones(PAIRS, np.int64), "time": first}), repeats])


def _ratings(log: synthetic.Log, first: np.ndarray, rng: np.random.Generator) -> pa.Table:
    own = log.item_taste[log.item] == log.user_taste[log.user]
    stars = 2.7 + 1.5 * own + 0.5 * rng.normal(size=ARTISTS)[log.item] + 0.6 * rng.normal(size=PAIRS)
    rated = pa.table({"user": log.user + 1, "item": log.item + 1, "rating": stars.round().clip(1, 5), "time": first})
    return rated.filter(rng.random(PAIRS) < 0.3)


def _users(log: synthetic.Log, rng: np.random.Generator) -> pa.Table:
    """Each taste has a city where it is strong."""
    place = np.where(rng.random(USERS) < 0.4, log.user_taste % len(PLACES), rng.integers(len(PLACES), size=USERS))
    country, city = np.array(PLACES)[place].T
    traits = {"age": (16 + rng.gamma(3, 5, USERS)).astype(np.int64), "gender": rng.choice(["f", "m"], USERS)}
    return pa.table({"user": np.arange(USERS) + 1, "country": country, "city": city, **traits})


def _ads(log: synthetic.Log, rng: np.random.Generator) -> pa.Table:
    """Some tastes click more than others, on every campaign."""
    user, campaign = np.divmod(np.arange(USERS * len(CAMPAIGNS)), len(CAMPAIGNS))
    seen = 1 + rng.poisson(8, len(user))
    clicks = rng.binomial(seen, (0.05 - 0.004 * log.user_taste[user]) * (1 + 0.05 * campaign))
    return pa.table(
        {"user": user + 1, "campaign": np.array(CAMPAIGNS)[campaign], "impressions": seen, "clicks": clicks}
    )


def run_demo(output: str, overrides: Mapping[str, Any], progress: Progress) -> Manifest:
    """The input is written inside the run's folder, where it can be looked at and run again."""
    settings = load(None, {"als.rank": 16, **overrides})
    progress.started("generating a listening log")
    with session(None, None, small=True) as spark, translate_spark_errors(output):
        folder = RunFolder(spark, output, f"demo-{new_run_id()}")
        folder.claim()
        for name, table in inputs(settings.seed).items():
            folder.write(f"input/{name}", spark.createDataFrame(table).coalesce(1), {})
        return run(f"{folder.path}/input", output, settings=settings, run_id=folder.run, spark=spark, progress=progress)
