import numpy as np
import pytest
from sklearn.metrics import ndcg_score

import tastegraph
from fixtures import as_pairs, random_plays, tuples, write
from tastegraph.jobs.evaluate import metrics
from tastegraph.jobs.recommend import recommendations
from tastegraph.log import Log
from tastegraph.settings import load


def test_the_metrics_are_those_of_the_published_lists_and_a_user_with_no_list_scores_0(spark):
    plays, settings = random_plays(3, 60, 80, 0.25), load(None, {"recommend.model": "neighbours", "evaluate.k": 5})
    hidden = (plays > 0) & (np.random.default_rng(0).random(plays.shape) < 0.3)
    hidden[0] = plays[0] > 0
    table = metrics(Log(as_pairs(spark, plays)), settings, as_pairs(spark, hidden).drop("plays"))
    found = {(row.model, row.metric): row for row in table.collect()}
    places = np.zeros(plays.shape)
    for user, item, rank in tuples(
        recommendations(as_pairs(spark, plays * ~hidden), settings)[0], "user", "item", "rank"
    ):
        places[user, item] = max(6 - rank, 0)
    scored, listed = hidden.any(1), places.any(1)
    assert (scored & ~listed).any()
    expected = {
        "ndcg": ndcg_score(hidden[scored & listed], places[scored & listed], k=5) * listed[scored].mean(),
        "recall": np.mean((hidden * places > 0).sum(1)[scored] / hidden.sum(1)[scored]),
        "precision": (hidden * places > 0).sum() / scored.sum() / 5,
        "coverage": places[scored].any(0).sum() / (plays * ~hidden).any(0).sum(),
    }
    assert {name: found["neighbours", name].value for name in expected} == pytest.approx(expected)
    assert ("popular", "long_tail") in found and all(row.low <= row.value <= row.high for row in found.values())


def test_on_lastfm_the_blend_beats_every_single_model_and_its_settings_can_be_reused(lastfm):
    answers = tastegraph.open(lastfm)
    ndcg = {row["model"]: row["value"] for row in answers.metrics()["metrics"] if row["metric"] == "ndcg"}
    assert ndcg.pop("blend") > max(0.3, *ndcg.values()) and len(ndcg) == 6
    tune = answers.manifest.jobs["tune"]
    assert load(lastfm / tune.files["tuned.toml"]).assignments() == tune.summary["chosen"]


@pytest.mark.slow
def test_hidden_rows_change_neither_the_ranker_nor_any_models_lists(spark, tmp_path):
    """Coverage and long-tail share depend on the lists alone. The second log has the test rows in it, with tags."""
    rng, plays, outcomes = np.random.default_rng(0), random_plays(1, 400, 200, 0.2), []
    rows = np.argwhere(plays)
    for number in range(2):
        test = np.argwhere((plays == 0) & (rng.random(plays.shape) < 0.2))
        log = np.r_[rows, test[: number * len(test)]]
        files = {
            "plays.csv": "user,item\n" + "".join(f"{user},{item}\n" for user, item in log),
            "tags.csv": "user,item,tag\n" + "".join(f"{user},{item},tag {user % 7}\n" for user, item in log),
            "held.csv": "user,item\n" + "".join(f"{user},{item}\n" for user, item in test),
        }
        folder, settings = write(tmp_path / str(number), files), {"input.test.path": "held.csv", "tune.trials": 3}
        tune = tastegraph.run(folder, folder, settings=settings, only="evaluate", spark=spark).jobs["tune"]
        scores = tuples(tastegraph.open(folder).table("metrics"), "model", "metric", "value")
        outcomes.append((tune.summary, [row for row in scores if row[1] in ("coverage", "long_tail")]))
    assert outcomes[0] == outcomes[1] and "blend" in outcomes[0][0]["validation_ndcg"]


@pytest.mark.slow
def test_love_and_ratings_beat_their_baselines_where_there_are_ratings(demo):
    scores = {(row["model"], row["metric"]): row for row in tastegraph.open(demo).metrics()["metrics"]}
    assert scores["love", "track2_error"]["high"] < 0.3 < scores["popular", "track2_error"]["low"]
    assert scores["ratings", "rmse"]["high"] < scores["item_mean", "rmse"]["low"]
