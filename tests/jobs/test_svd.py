import numpy as np
import pytest

import tastegraph
from fixtures import as_pairs, random_plays, tuples, write
from tastegraph.failures import translate_spark_errors
from tastegraph.jobs.svd import svd_factors
from tastegraph.settings import load

LIKES = {
    "A": ["Godzilla", "King Kong"],
    "B": ["Hamlet", "JFK", "Lincoln", "Macbeth"],
    "C": ["Ishtar", "King Kong"],
    "D": ["Godzilla", "Hamlet", "King Kong"],
    "E": ["Godzilla", "JFK", "Lincoln"],
    "F": ["Ishtar", "King Kong"],
}
ROWS = [(user, film, 1) for user, films in LIKES.items() for film in films]


def test_the_worked_examples_spectrum(spark):
    _, values, errors = zip(
        *tuples(svd_factors(spark.createDataFrame(ROWS, "user string, item string, plays long"))[2]), strict=True
    )
    assert values == pytest.approx([1.71057805, 1.30272528, 0.92640107, 0.67380032, 0.25417277, 0], abs=1e-8)
    assert errors == pytest.approx([0.8460293, 0.6921213, 0.5422163, 0.3221267, 0, 0], abs=1e-7)


def test_the_worked_examples_playlist(spark, tmp_path):
    text = "user,item\n" + "".join(f"{user},{film}\n" for user, film, _ in ROWS)
    tastegraph.run(
        write(tmp_path / "in", {"plays.csv": text}), tmp_path, settings={"svd.rank": 3}, only="svd", spark=spark
    )
    answers, liked = tastegraph.open(tmp_path), ["Godzilla", "JFK", "Macbeth"]
    picks = {pick["name"]: pick["score"] for pick in answers.playlist(liked, "svd")["playlist"]}
    assert list(picks) == ["Lincoln", "Hamlet", "King Kong", "Ishtar"]
    assert list(picks.values()) == pytest.approx([1.128572, 0.854238, 0.594907, -0.000671], abs=2e-6)
    users = {row["user"]: row["similarity"] for row in answers.playlist(liked, "svd", listeners=6)["listeners"]}
    expected = {"A": 0.335156, "B": 0.578642, "C": -0.002636, "D": 0.427422, "E": 0.640955, "F": -0.002636}
    assert users == pytest.approx(expected, abs=2e-6)


@pytest.mark.parametrize("schedule", ["task", "stages"])
def test_each_schedule_gives_the_best_approximation(spark, schedule):
    plays = random_plays(5, 40, 30, 0.4)
    plays = plays[plays.any(1)][:, plays.any(0)] > 0
    settings = load(None, {"svd.rank": 3, "memory": {"schedule": schedule, "block_mb": 0.002}})
    users, items = (
        np.array([row[1] for row in sorted(tuples(table))])
        for table in svd_factors(as_pairs(spark, plays), settings)[:2]
    )
    left, values, right = np.linalg.svd(plays / np.linalg.norm(plays, axis=1, keepdims=True), full_matrices=False)
    np.testing.assert_allclose(users @ items.T, left[:, :3] * values[:3] @ right[:3], atol=1e-3)


def test_an_error_that_memory_cannot_reach_is_reported(spark):
    settings = load(None, {"svd.max_error": 0.1, "memory": {"task_mb": 0.01, "schedule": "task"}})
    with (
        pytest.raises(tastegraph.UserError, match=r"reached an error of 0\.\d+ at rank \d"),
        translate_spark_errors(""),
    ):
        svd_factors(as_pairs(spark, random_plays(5, 40, 30, 0.4)), settings)


@pytest.mark.slow
def test_last_fm_needs_rank_1291_for_an_error_under_a_half(spark, lastfm):
    plays = spark.read.parquet(str(lastfm / tastegraph.open(lastfm).manifest.tables["plays"].path))
    spectrum = sorted(tuples(svd_factors(plays, load(None, {"svd.max_error": 0.5}))[2]))
    assert len(spectrum) == 1291 and spectrum[-1][2] < 0.5 <= spectrum[-2][2]
    leading = tastegraph.open(lastfm).table("svd_spectrum")["singular_value"].to_pylist()
    assert leading == pytest.approx([value for _, value, _ in spectrum[:64]], rel=1e-3)
