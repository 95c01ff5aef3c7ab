import lightgbm
import numpy as np
import pytest

from tastegraph.kernels.trees import forest, predict


@pytest.mark.parametrize(("leaves", "least"), [(2, 5), (31, 5), (32, 1), (31, 5000)])
def test_trees_give_lightgbms_own_scores(leaves, least):
    rng = np.random.default_rng(leaves)
    inputs = np.c_[rng.normal(size=(1500, 3)), rng.integers(-2, 3, (1500, 2))].astype(np.float32)
    labels = inputs[:, 0] * inputs[:, 3] + rng.normal(size=1500) > 0
    parameters = {"objective": "binary", "num_leaves": leaves, "min_data_in_leaf": least, "verbosity": -1}
    model = lightgbm.train({**parameters, "use_missing": False, "num_threads": 1}, lightgbm.Dataset(inputs, labels), 8)
    trees = forest([tree["tree_structure"] for tree in model.dump_model()["tree_info"]])
    on_thresholds = np.repeat(trees.thresholds.reshape(-1, 1), 5, axis=1)
    asked = np.r_[inputs, on_thresholds, np.nextafter(on_thresholds, np.float32(9))]
    asked[np.abs(asked) < 1e-30] = 0  # as LightGBM reads them
    np.testing.assert_allclose(predict(trees, asked.T.copy()), model.predict(asked, raw_score=True), atol=1e-12)
