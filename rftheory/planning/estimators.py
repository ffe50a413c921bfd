"""The ensembles that the theory describes, as scikit-learn estimators."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, MultiOutputMixin, RegressorMixin, clone
from sklearn.utils import check_array, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from rftheory.activations import functions, resolution
from rftheory.activations.resolution import ActivationLike
from rftheory.core import checks
from rftheory.core.results import Floats
from rftheory.data.dataset import is_one_hot

MOST_UNKNOWNS, MOST_WEIGHTS = 20_000, 1_000_000_000
"""The limits on the smaller of a member's width and its rows, and on the budget times D."""
_VALUES_AT_ONCE = 2**23
_NUMBERS = {"dtype": np.float64, "accept_sparse": "csr"}


def _blocks(count: int, other_size: int) -> Iterator[slice]:
    step = max(_VALUES_AT_ONCE // other_size, 256)
    return (slice(start, start + step) for start in range(0, count, step))


def _solved(gram: Floats, right: Floats, ridges: Floats, times: Floats) -> Floats:
    """Where gradient flow from zero is, for each setting in turn along the columns.

    With no ridge it ends at the least-norm fit.
    """
    values, vectors = np.linalg.eigh(gram)
    is_signal = values > len(values) * np.finfo(float).eps * values[-1]
    curvatures, vectors = values[is_signal, None] + ridges, vectors[:, is_signal]
    gains = -np.expm1(-np.where(np.isinf(ridges), 1, curvatures) * times) / curvatures
    pulled = gains[:, :, None] * (vectors.T @ right)[:, None]
    return vectors @ pulled.reshape(len(gains), len(ridges) * right.shape[1])


def _checked_weights(sample_weight: ArrayLike | None, rows: int) -> Floats:
    if sample_weight is None:
        return np.ones(rows)
    weights = check_array(sample_weight, ensure_2d=False, dtype=float, input_name="sample_weight")
    if weights.shape != (rows,) or weights.min() < 0 or not weights.any():
        raise ValueError(
            f"sample_weight must have one weight for each of the {rows:,} rows, none negative and "
            "not all zero"
        )
    return weights


class _Members(BaseEstimator):
    """K ridge fits to independent random features, whose outputs are averaged."""

    def __init__(
        self, budget: int = 1000, k: int = 1, ridge: float = 1e-2, *,
        activation: ActivationLike = "relu", bandwidth: float | None = None,
        weight_variance: float = 1, time: float = math.inf, centre: bool = True, bias: bool = False,
        random_state: Any = 0,
    ) -> None:  # fmt: skip
        self.budget, self.k, self.ridge, self.time, self.centre = budget, k, ridge, time, centre
        self.activation, self.bandwidth, self.bias = activation, bandwidth, bias
        self.weight_variance, self.random_state = weight_variance, random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _inputs(self, x: Any) -> Any:
        return functions.with_bias(x) if checks.flag("bias", self.bias) else x

    def _features(self, x: Floats, theta: Floats) -> Floats:
        found = functions.features(self.activation_, x, theta)
        if not np.isfinite(found).all():
            raise ValueError("activation is not finite on these inputs; standardise them")
        return found

    def _readout(
        self, x: Any, y: Floats, weights: Floats, theta: Floats, *settings: Floats
    ) -> Floats:
        """One member's weights. The smaller of its two Gram matrices is built a block at a time."""
        count, roots = len(y), np.sqrt(weights * x.shape[1] / (weights.sum() * len(theta)))
        y = roots[:, None] * y
        if len(theta) <= count:
            gram, right = np.zeros((len(theta),) * 2), np.zeros((len(theta), y.shape[1]))
            for rows in _blocks(count, len(theta)):
                features = self._features(x[rows], theta) * roots[rows]
                gram += features @ features.T
                right += features @ y[rows]
            return _solved(gram, right, *settings)
        parts, kernel = [theta[part] for part in _blocks(len(theta), count)], np.zeros((count,) * 2)
        for part in parts:
            features = self._features(x, part) * roots
            kernel += features.T @ features
        dual = roots[:, None] * _solved(kernel, y, *settings)
        return np.vstack([self._features(x, part) @ dual for part in parts])

    def _fit_along(self, x: Any, y: Floats, weights: Floats, ridges: Any, times: Any) -> None:
        x = self._inputs(x)
        rows, dimension = x.shape
        budget = checks.whole_number("budget", self.budget, MOST_WEIGHTS // dimension)
        k = checks.whole_number("k", self.k, budget)
        if min(width := budget // k, rows) > MOST_UNKNOWNS:
            raise ValueError(
                f"a member has {width:,} features and {rows:,} rows, and one of them must be at "
                f"most {MOST_UNKNOWNS:,}; lower budget, or raise k"
            )
        variance = functions.variance_of_weights(self.weight_variance, self.bandwidth, dimension)
        self.activation_ = resolution.resolve(self.activation)
        theta = check_random_state(self.random_state).standard_normal((k * width, dimension))
        self.weights_ = math.sqrt(variance / dimension) * theta
        self.intercept_ = np.average(y, 0, weights) * checks.flag("centre", self.centre)
        settings = np.broadcast_arrays(*np.atleast_1d(ridges, times))
        readouts = [
            self._readout(x, y - self.intercept_, weights, member, *settings)
            for member in np.split(self.weights_, k)
        ]
        self.coef_ = np.vstack(readouts) / k

    def _fit(self, x: Any, y: Floats, sample_weight: ArrayLike | None) -> Self:
        ridge, time = (checks.scalar(name, getattr(self, name)) for name in ("ridge", "time"))
        self._fit_along(x, y, weights := _checked_weights(sample_weight, len(y)), ridge, time)
        features, dimension = self.weights_.shape
        self.alpha_ = ridge * weights.sum() * (features // self.k) / dimension
        return self

    def _outputs_along(self, x: Any) -> Floats:
        x, blocks = self._inputs(x), _blocks(x.shape[0], len(self.weights_))
        found = np.vstack(
            [self._features(x[rows], self.weights_).T @ self.coef_ for rows in blocks]
        )
        return found.reshape(len(found), -1, len(self.intercept_)) + self.intercept_

    def outputs_along(self, x: Any, y: Floats, x_test: Any, ridges: Any, times: Any) -> Floats:
        """Predictions as (test row, setting, output), for many ridges or times from one fit."""
        model = clone(self)
        model._fit_along(x, y, np.ones(len(y)), ridges, times)
        return model._outputs_along(x_test)

    def _outputs(self, x: ArrayLike) -> Floats:
        check_is_fitted(self)
        return self._outputs_along(validate_data(self, x, reset=False, **_NUMBERS))[:, 0]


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
        bias: Whether to give each feature a bias, by a further input that is always 1.
        random_state: Seeds the features.

    The inputs may be sparse. A `sample_weight` of 2 counts its row twice.

    After `fit`, `alpha_` is each member's penalty, `weights_` holds a row for each feature, and
    the prediction is the features times `coef_`, plus `intercept_`.
    """

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        x, targets = validate_data(self, X, y, multi_output=True, y_numeric=True, **_NUMBERS)
        self.target_shape_ = targets.shape[1:]
        return self._fit(x, np.asarray(targets, float).reshape(len(targets), -1), sample_weight)

    def predict(self, X: ArrayLike) -> Floats:
        return self._outputs(X).reshape(-1, *self.target_shape_)


def _labels(y: Any) -> Any:
    is_matrix = getattr(y, "ndim", 1) == 2 and is_one_hot(np.asarray(y))
    return np.asarray(y).argmax(axis=1) if is_matrix else y


class RandomFeatureClassifier(ClassifierMixin, _Members):
    """`RandomFeatureEnsemble` fitted to one-hot labels. It predicts the largest output's class.

    If `y` is already one-hot, the classes are its columns' numbers.
    """

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        x, labels = validate_data(self, X, _labels(y), **_NUMBERS)
        # Fractions that repeat, such as 0.5 and 1.5, are labels too.
        if labels.dtype.kind != "f" or 2 * len(np.unique(labels)) > len(labels):
            check_classification_targets(labels)
        self.classes_, index = np.unique(labels, return_inverse=True)
        return self._fit(x, 1.0 * (index[:, None] == np.arange(len(self.classes_))), sample_weight)

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        return super().score(X, _labels(y), sample_weight)

    def decision_function(self, X: ArrayLike) -> Floats:
        outputs = self._outputs(X)
        return outputs[:, 1] - outputs[:, 0] if len(self.classes_) == 2 else outputs

    def predict(self, X: ArrayLike) -> np.ndarray:
        chosen = self._outputs(X).argmax(axis=1)
        return self.classes_[chosen]
