from collections import Counter

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import tastegraph
from tastegraph import UserError
from tastegraph.audiences.people import Privacy
from tastegraph.audiences.segments import segments
from tastegraph.registry import JOBS

USERS, RATES, FACTORS = 1500, {"rock": 0.06, "jazz": 0.02}, {"a": 0.9, "b": 1.0, "c": 1.1}
JANUARY, MARCH = 1_704_500_000, 1_710_000_000


def planted():
    """Two thirds play Quarry's two tracks, the rest Herons. Some play Both, and 7 a rarity. Oban loves Herons."""
    rng, user = np.random.default_rng(0), np.arange(USERS)
    jazz, name = user % 3 == 0, np.char.add("person-", user.astype(str))
    parts = [
        ("q1", ~jazz, JANUARY),
        ("q2", ~jazz & (user < 306), MARCH),
        ("h", jazz, MARCH),
        ("b", user < 204, MARCH),
        ("r", user < 7, MARCH),
    ]
    city = np.where(jazz & (user < 72), "Oban", np.where(user % 2, "Leeds", "Lyon"))
    city[-4:] = "Hamlet"
    seen = rng.integers(1, 40, (3, USERS))
    rates = np.where(jazz, RATES["jazz"], RATES["rock"]) * np.array(list(FACTORS.values()))[:, None]
    ads = {"user": np.tile(name, 3), "campaign": np.repeat(list(FACTORS), USERS), "impressions": seen.ravel()}
    return {
        "plays": pa.concat_tables(
            pa.table({"user": name[who], "item": [item] * who.sum(), "time": [time] * who.sum()})
            for item, who, time in parts
        ),
        "items": pa.table(
            {"item": ["q1", "q2", "h", "b", "r"], "artist": ["Quarry", "Quarry", "Herons", "Both", "Rarity"]}
        ),
        "tags": pa.table({"artist": ["Quarry", "Herons"], "tag": ["rock", "jazz"]}),
        "users": pa.table(
            {
                "user": name,
                "country": np.where(city == "Lyon", "FR", "GB"),
                "city": city,
                "age": rng.integers(15, 50, USERS),
                "gender": rng.choice(["F", "m", "x"], USERS, p=[0.49, 0.49, 0.02]),
            }
        ),
        "ads": pa.table({**ads, "clicks": rng.binomial(seen, rates).ravel()}),
    }


@pytest.fixture(scope="module")
def answers(spark, tmp_path_factory):
    folder = tmp_path_factory.mktemp("audiences")
    for name, table in planted().items():
        pq.write_table(table, folder / f"{name}.parquet")
    tastegraph.run(folder, folder, only="audiences", spark=spark)
    return tastegraph.open(folder)


def test_tracks_roll_up_to_their_artists_fans(answers):
    quarry, both = answers.artist("quarry"), answers.artist("Both")
    assert quarry["fans"] == 1000 and quarry["trend"] == [{"month": "2024-01", "new_fans": 1000, "returned": 200}]
    assert [(row["genre"], row["fans"], row["share"]) for row in both["genres"]] == [
        ("rock", 140, 0.7),
        ("jazz", 70, 0.35),
    ]
    assert quarry["genres"][0]["lift"] == 1.5 and both["trend"][0]["returned"] is None
    with pytest.raises(UserError, match="No artist with 20 fans"):
        answers.artist("Rarity")


def test_a_small_place_is_shrunk_towards_the_mean(answers):
    herons = answers.artist("Herons")
    best = herons["places_by_lift"][0]
    assert (best["city"], best["fans"], best["listeners"], best["rank"]) == ("Oban", 20, 20, 3)
    assert best["lift"] == pytest.approx((20 + 10) / (20 / 3 + 10)) and len(herons["places"]) == 3


def test_what_else_the_fans_play_is_set_against_everyone(lastfm):
    first = tastegraph.open(lastfm).artist("Lady Gaga")["also_played"][0]
    assert (first["name"], first["fans"], first["share"]) == ("Britney Spears", 440, 440 / 610)
    assert first["lift"] == pytest.approx(440 / 610 / (520 / 1890))


def test_no_table_has_a_user_a_small_cell_or_an_exact_count(answers):
    for name in JOBS["audiences"].tables:
        table = answers.table(name).to_pandas()
        counts = table.filter(["fans", "listeners", "people", "new_fans", "returned"]).stack().dropna()
        assert (counts >= 20).all() and (counts % 10 == 0).all() and (len(counts) or name == "artist_fans")
        assert not any(word in table.to_csv() for word in ("person-", "Hamlet", "Rarity"))
        assert ", ".join(table.columns) == JOBS["audiences"].tables[name][1]


def test_reach_sums_the_segments(answers):
    everyone, french = answers.reach(), answers.reach(genre="Rock", country=["fr"])
    adults = planted()["users"].to_pandas().query("age >= 18")
    french_rock_count = ((adults.country == "FR") & (adults.index % 3 > 0)).sum()
    assert abs(everyone["people"] - len(adults)) <= 30 and everyone["people"] == everyone["at_most"]
    assert -50 <= french["people"] - french_rock_count <= 30 and french["at_most"] >= french_rock_count - 15
    assert (
        answers.reach(genre="polka")["people"] == 0 and "found: jazz, rock" in answers.reach(genre="polka")["notes"][0]
    )


def test_intervals_and_forecasts_hold_the_planted_rates(answers):
    cells = (
        answers.table("ad_response")
        .to_pandas()
        .merge(answers.table("segments").to_pandas(), on="segment")
        .dropna(subset="genre")
    )
    truth = cells.genre.map(RATES) * cells.campaign.map(FACTORS)
    assert len(cells) > 80 and 0.9 <= truth.between(cells.low, cells.high).mean() < 1
    for genre, rate in RATES.items():
        new, like = (answers.reach(genre, impressions=10**6, like=name)["forecast"] for name in (None, "c"))
        assert new["clicks"] == pytest.approx(rate * 10**6, rel=0.1) and new["low"] < 1.1 * rate * 10**6 < new["high"]
        assert like["low"] < 1.1 * rate * 10**6 < like["high"] < 1.5 * like["low"]


@pytest.mark.parametrize("size", [19, 45, 400])
def test_segments_are_a_partition_with_true_labels(spark, size):
    rng, traits = np.random.default_rng(size), ["genre", "country", "age_band", "gender"]
    people = pd.DataFrame({name: rng.choice(["a", "b", "c", None], size, p=[0.7, 0.2, 0.05, 0.05]) for name in traits})
    rows = spark.createDataFrame(pa.Table.from_pandas(people.assign(user=people.index, posterior=0.5)))
    table, members = segments(rows, None, Privacy(20, 1))
    labels, members = {row.segment: row for row in table.collect()}, dict(members.collect())
    assert len(members) == size
    assert {key: row.people for key, row in labels.items()} == (Counter(members.values()) if size >= 20 else {})
    for user, segment in members.items() if labels else ():
        assert all(labels[segment][name] in (None, people[name][user] or "unknown") for name in traits)
