"""Multinomial logistic regression, on standardised features."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from tastegraph.blocks.tasks import one_blas_thread


@dataclass(frozen=True)
class SoftMax:
    """`weights` has a row for each feature and a last row of intercepts, and a column for each class."""

    centre: np.ndarray
    spread: np.ndarray
    weights: np.ndarray

    @classmethod
    def fit(cls, features: np.ndarray, classes: np.ndarray, penalty: float) -> SoftMax:
        centre, spread = features.mean(0, dtype=np.float64), features.std(0, dtype=np.float64)
        spread[spread < 1e-12] = 1
        inputs = np.column_stack([(features - centre) / spread, np.ones(len(features))])
        rows, width = np.arange(len(classes)), int(classes.max()) + 1
        penalties = np.append(np.full(features.shape[1], penalty), 0)[:, None]
        # Features are strongly correlated. Whitened, they need a tenth of the steps.
        whiten = np.linalg.inv(np.linalg.cholesky(inputs.T @ inputs / width + np.diag(penalties[:, 0] + 1e-6))).T

        def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
            weights = whiten @ flat.reshape(-1, width)
            chances = softmax(weights.T @ inputs.T, axis=0)
            total = (penalties * weights**2).sum() / 2 - np.log(chances[classes, rows] + 1e-300).sum()
            chances[classes, rows] -= 1
            return total, (whiten.T @ ((chances @ inputs).T + penalties * weights)).ravel()

        with one_blas_thread():
            best = minimize(loss, np.zeros(len(whiten) * width), jac=True, method="L-BFGS-B", options={"maxiter": 200})
        return cls(centre, spread, whiten @ best.x.reshape(-1, width))

    def chances(self, features: np.ndarray) -> np.ndarray:
        return softmax((features - self.centre) / self.spread @ self.weights[:-1] + self.weights[-1], axis=1)
