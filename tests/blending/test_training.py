from dataclasses import replace

import numpy as np
import pytest

from fixtures import as_rows
from tastegraph import synthetic
from tastegraph.blending.folds import Fold, Sample
from tastegraph.blending.training import tune
from tastegraph.blending.traits import Labels
from tastegraph.kernels import trees
from tastegraph.kernels.seeding import mix
from tastegraph.kernels.sparse import row_of_each
from tastegraph.settings import load

SETTINGS = load(
    None, {"als": {"alpha": 5, "rank": 8, "iterations": 3}, "tune": {"trials": 5, "trees": 60, "users": 1500}}
)


def sample_of(users, items, pairs, by_artist=False):
    """With `by_artist`, each user also plays most of one small artist, which only the metadata gives away."""
    log, rng = synthetic.generate(users, items, pairs, 6, 0), np.random.default_rng(0)
    plays, artists = np.zeros((users, items)), np.arange(items, dtype=np.int32) // 6
    plays[log.user, log.item] = log.plays
    plays += by_artist * (artists == rng.permutation(users)[:, None] % (items // 6)) * (rng.random(plays.shape) < 0.6)
    none = np.empty(0, np.int64)
    labels = Labels(none, none, np.empty(0), none.astype(np.uint64), none, artists, np.full(items, -1, np.int32))
    return Sample(as_rows(plays), np.sort(mix(np.arange(users), 0)), None, False, None, labels, np.ones(items, bool))


@pytest.fixture(scope="module")
def sample():
    return sample_of(700, 4200, 14_000, by_artist=True)


@pytest.fixture(scope="module")
def tuned(sample):
    return tune(sample, SETTINGS, {"als.rank", "als.alpha"}, True, 2)


def test_the_ranker_finds_what_no_single_model_sees(tuned):
    assert tuned.model == "blend" and tuned.why is None
    assert tuned.ndcg["blend"] > 1.3 * max(score for model, score in tuned.ndcg.items() if model != "blend")


def test_given_settings_are_not_tuned_and_the_trials_are_counted(tuned):
    assert len(tuned.trials) == 5 and not {"als.rank", "als.alpha"} & {
        key for trial in tuned.trials for key in trial["settings"]
    }
    assert (tuned.settings["als.rank"], tuned.settings["als.alpha"]) == (8, 5)


def test_threads_change_nothing(sample, tuned):
    again = tune(sample, SETTINGS, {"als.rank", "als.alpha"}, True, 1)
    assert again.ndcg == tuned.ndcg and all(map(np.array_equal, again.ranker.forest, tuned.ranker.forest, strict=True))


def test_a_ranker_that_loses_gives_way_to_the_best_single_model(sample, monkeypatch):
    predict = trees.predict
    monkeypatch.setattr(trees, "predict", lambda *arguments: -predict(*arguments))
    tuned = tune(sample, SETTINGS.changed({"tune.trials": 0}), (), True, 2)
    assert tuned.why == "the ranker lost on validation" and tuned.ndcg[tuned.model] == max(tuned.ndcg.values())


@pytest.mark.parametrize(("users", "why"), [(10, "too few users"), (80, "too few plays")])
def test_small_data_get_a_single_model(users, why):
    tuned = tune(sample_of(users, 60, users * 10), SETTINGS, (), True, 1)
    assert why in tuned.why and tuned.ranker is None and tuned.model != "blend"


def test_a_fold_hides_its_users_own_tags_on_hidden_items():
    sample = sample_of(40, 60, 500)
    user, item = row_of_each(sample.plays.indptr), sample.plays.indices
    one_each = {"item": item, "tag": np.arange(len(item)), "weight": np.ones(len(item)), "tagger": sample.keys[user]}
    sample = replace(sample, labels=replace(sample.labels, **one_each, genre_of=np.full(len(item), -1)))
    hidden = sample.hidden(0, 0)
    assert hidden.any() and sorted(Fold(sample, 0, 0, 1).fit(SETTINGS).traits["tags"].indices) == list(
        np.flatnonzero(~hidden)
    )


def test_a_fold_in_time_hides_the_latest_plays():
    sample = sample_of(40, 60, 500)
    days = np.random.default_rng(0).integers(100, size=500).astype(np.float32)
    hidden = replace(sample, days=days, by_time=True).hidden(0, 0)
    assert days[hidden].min() > days[~hidden].max() and 0.1 < hidden.mean() <= 0.15
