"""The ensembles that the theory describes, as scikit-learn estimators."""

import math
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from rftheory.activations import functions, resolution
from rftheory.activations.resolution import ActivationLike
from rftheory.core import checks
from rftheory.core.results import Floats

MOST_UNKNOWNS, MOST_WEIGHTS = 20_000, 1_000_000_000
"""The limits on the smaller of a member's width and its rows, and on the budget times D."""
_VALUES_AT_ONCE = 2**23


def _blocks(count: int, other_size: int) -> Iterator[slice]:
    step = max(_VALUES_AT_ONCE // other_size, 256)
    return (slice(start, start + step) for start in range(0, count, step))


def _solved(gram: Floats, right: Floats, ridge: float, time: float) -> Floats:
    """Where gradient flow from zero is at `time`. With no ridge it ends at the least-norm fit."""
    values, vectors = np.linalg.eigh(gram)
    is_signal = values > len(values) * np.finfo(float).eps * values[-1]
    curvatures, vectors = values[is_signal] + ridge, vectors[:, is_signal]
    gains = -np.expm1(-curvatures * time) / curvatures if ridge < math.inf else 0 / curvatures
    return vectors @ (gains[:, None] * (vectors.T @ right))


class _Members(BaseEstimator):
    """K ridge fits to independent random features, whose outputs are averaged."""

    def __init__(
        self, budget: int = 1000, k: int = 1, ridge: float = 1e-2, *,
        activation: ActivationLike = "relu", bandwidth: float | None = None,
        weight_variance: float = 1, time: float = math.inf, centre: bool = True,
        random_state: Any = 0,
    ) -> None:  # fmt: skip
        self.budget, self.k, self.ridge, self.time, self.centre = budget, k, ridge, time, centre
        self.activation, self.bandwidth = activation, bandwidth
        self.weight_variance, self.random_state = weight_variance, random_state

    def _features(self, x: Floats, theta: Floats) -> Floats:
        found = functions.features(self.activation_, x, theta)
        if not np.isfinite(found).all():
            raise ValueError("activation is not finite on these inputs; standardise them")
        return found

    def _readout(self, x: Floats, y: Floats, theta: Floats, ridge: float, time: float) -> Floats:
        """One member's weights. The smaller of its two Gram matrices is built a block at a time."""
        unit = len(x) * len(theta) / x.shape[1]
        if len(theta) <= len(x):
            gram, right = np.zeros((len(theta),) * 2), np.zeros((len(theta), y.shape[1]))
            for rows in _blocks(len(x), len(theta)):
                features = self._features(x[rows], theta)
                gram += features @ features.T
                right += features @ y[rows]
            return _solved(gram / unit, right / unit, ridge, time)
        parts, kernel = (
            [theta[part] for part in _blocks(len(theta), len(x))],
            np.zeros((len(x),) * 2),
        )
        for part in parts:
            features = self._features(x, part)
            kernel += features.T @ features
        dual = _solved(kernel / unit, y / unit, ridge, time)
        return np.vstack([self._features(x, part) @ dual for part in parts])

    def _fit(self, x: Floats, y: Floats) -> Self:
        rows, dimension = x.shape
        budget = checks.whole_number("budget", self.budget, MOST_WEIGHTS // dimension)
        k = checks.whole_number("k", self.k, budget)
        ridge, time = (checks.scalar(name, getattr(self, name)) for name in ("ridge", "time"))
        if min(width := budget // k, rows) > MOST_UNKNOWNS:
            raise ValueError(
                f"a member has {width:,} features and {rows:,} rows, and one of them must be at "
                f"most {MOST_UNKNOWNS:,}; lower budget, or raise k"
            )
        variance = functions.variance_of_weights(self.weight_variance, self.bandwidth, dimension)
        self.activation_ = resolution.resolve(self.activation)
        theta = check_random_state(self.random_state).standard_normal((k * width, dimension))
        self.weights_ = math.sqrt(variance / dimension) * theta
        self.intercept_ = y.mean(axis=0) * checks.flag("centre", self.centre)
        self.alpha_ = ridge * rows * width / dimension
        readouts = [
            self._readout(x, y - self.intercept_, member, ridge, time)
            for member in np.split(self.weights_, k)
        ]
        self.coef_ = np.vstack(readouts) / k
        return self

    def _outputs(self, x: ArrayLike) -> Floats:
        check_is_fitted(self)
        inputs = validate_data(self, x, dtype=np.float64, reset=False)
        blocks = _blocks(len(inputs), len(self.weights_))
        found = [self._features(inputs[rows], self.weights_).T @ self.coef_ for rows in blocks]
        return np.vstack(found) + self.intercept_


class RandomFeatureEnsemble(MultiOutputMixin, RegressorMixin, _Members):
    """The average of K ridge regressions on random features, as a scikit-learn regressor.

    The inputs are used as given, so put a `StandardScaler` in front of raw ones.

    Args:
        budget: The number of features P. Each member has p = ⌊P/K⌋ of them.
        k: The number of members K.
        ridge: λ, as in the theory. With N rows of D columns, scikit-learn's alpha is λNp/D.
        activation: σ. A feature is σ(⟨θ, x⟩/√D), for a random Gaussian θ.
        bandwidth: ℓ, which makes a feature σ(⟨θ, x⟩/ℓ). "fourier" features then have the RBF
            kernel of that bandwidth.
        weight_variance: The variance of θ, if there is no `bandwidth`.
        time: When to stop gradient flow. By default the fit converges.
        centre: Whether to take the mean off the target before the fit, and add it back after.
        random_state: Seeds the features.

    After `fit`, `alpha_` is each member's penalty, `weights_` holds a row for each feature, and
    the prediction is the features times `coef_`, plus `intercept_`.
    """

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        x, targets = validate_data(self, X, y, dtype=np.float64, multi_output=True, y_numeric=True)
        self.target_shape_ = targets.shape[1:]
        return self._fit(x, np.asarray(targets, np.float64).reshape(len(x), -1))

    def predict(self, X: ArrayLike) -> Floats:
        return self._outputs(X).reshape(-1, *self.target_shape_)


class RandomFeatureClassifier(ClassifierMixin, _Members):
    """`RandomFeatureEnsemble` fitted to one-hot labels. It predicts the largest output's class."""

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        x, labels = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(labels)
        self.classes_, index = np.unique(labels, return_inverse=True)
        return self._fit(x, 1.0 * (index[:, None] == np.arange(len(self.classes_))))

    def decision_function(self, X: ArrayLike) -> Floats:
        outputs = self._outputs(X)
        return outputs[:, 1] - outputs[:, 0] if len(self.classes_) == 2 else outputs

    def predict(self, X: ArrayLike) -> np.ndarray:
        chosen = self._outputs(X).argmax(axis=1)
        return self.classes_[chosen]
