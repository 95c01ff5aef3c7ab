"""LightGBM with results that depend on the data and the seed alone."""

from typing import Any

import lightgbm
import numpy as np

PARAMETERS = {
    "learning_rate": 0.08,
    "num_leaves": 31,
    "min_data_in_leaf": 50,
    "lambda_l2": 10,
    "feature_fraction": 0.3,
    "extra_trees": True,
    "max_bin": 63,
    "deterministic": True,
    "force_col_wise": True,
    "verbosity": -1,
}
PATIENCE, WORTH_THREADS = 25, 20_000_000


def _threads(features: np.ndarray, most: int) -> int:
    """OpenMP's threads spin while they wait for each other, which is very slow when another job shares the cores."""
    return most if features.size > WORTH_THREADS else 1


def fit_classifier(features: np.ndarray, labels: np.ndarray, held: np.ndarray, trees: int, seed: int) -> str:
    """A model of 0/1 labels, as text. It stops growing when the `held` rows stop improving."""
    parameters: dict[str, Any] = {
        **PARAMETERS,
        "objective": "binary",
        "seed": seed,
        "num_threads": _threads(features, 0),
    }
    training = lightgbm.Dataset(features[~held], labels[~held], params=parameters)
    checks = [training.create_valid(features[held], labels[held])] if held.any() else []
    stopping = [lightgbm.early_stopping(PATIENCE, verbose=False)] * len(checks)
    return lightgbm.train(parameters, training, trees, checks, callbacks=list(stopping)).model_to_string()


def fit_roots(features: np.ndarray, labels: np.ndarray, trees: int, seed: int, threads: int) -> list[dict[str, Any]]:
    """A model of 0/1 labels, as the roots of its trees."""
    parameters: dict[str, Any] = {
        **PARAMETERS,
        "objective": "binary",
        "seed": seed,
        "num_threads": _threads(features, threads),
    }
    parameters |= {"min_data_in_leaf": 100, "use_missing": False, "bin_construct_sample_cnt": 50_000}
    model = lightgbm.train(parameters, lightgbm.Dataset(features, labels, params=parameters), trees)
    return [tree["tree_structure"] for tree in model.dump_model()["tree_info"]]


def predict(model: str, features: np.ndarray, threads: int) -> np.ndarray:
    if not len(features):
        return np.empty(0)
    return np.asarray(lightgbm.Booster(model_str=model).predict(features, num_threads=threads))
