"""The best ridge, the best K, and what is left of the advantage once the ridge is tuned."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rftheory import arguments, evaluation, search
from rftheory.activations import ActivationLike
from rftheory.arguments import Setting
from rftheory.results import Floats, Record

MOST_K = 1_000_000
_TIE = 1e-14
# In units of μ₁² + μ★²: fine where minima compete, and coarse out to the kernels' range.
_RIDGE_GRID = 10.0 ** np.concatenate(
    [np.arange(-90, -12, 6), np.arange(-12, 6, 0.25), np.arange(6, 91, 6)]
)


@dataclass(frozen=True, repr=False, eq=False)
class OptimalRidge(Record):
    """`at_bound` is true where `ridge` is `min_ridge` or `max_ridge`: by default 0 or inf."""

    ridge: Floats
    total: Floats
    at_bound: NDArray[np.bool_]


@dataclass(frozen=True, repr=False, eq=False)
class OptimalK(Record):
    """`at_bound` is true where `k` is `max_k`, so that a wider search might do better."""

    k: NDArray[np.int64]
    total: Floats
    at_bound: NDArray[np.bool_]


@dataclass(frozen=True, repr=False, eq=False)
class TunedAdvantage(Record):
    """`chi` is `single.total` − `ensemble.total`, and exactly zero for a tie within rounding."""

    chi: Floats
    single: OptimalRidge
    ensemble: OptimalRidge


def optimal_ridge(
    p_over_n: ArrayLike | None = None,
    n_over_d: ArrayLike | None = None,
    *,
    k: ArrayLike = 1,
    signal: ArrayLike = 1,
    noise_std: ArrayLike = 1,
    nonlinear: ArrayLike = 0,
    activation: ActivationLike = "relu",
    split: bool = True,
    p_over_d: ArrayLike | None = None,
    min_ridge: float = 0,
    max_ridge: float = math.inf,
) -> OptimalRidge:
    """The λ with the least test error. The other arguments are those of `risk`.

    Every local minimum on a logarithmic grid is refined to a zero of ∂(total)/∂λ, and compared
    with the two bounds. A bound wins a tie.
    """
    setting = Setting.of(
        p_over_n, p_over_d, activation, split,
        n_over_d=n_over_d, k=k, signal=signal, noise_std=noise_std, nonlinear=nonlinear,
    )  # fmt: skip
    bounds = arguments.interval("min_ridge", min_ridge, "max_ridge", max_ridge, like="ridge")
    return _optimal_ridge(setting, *bounds)


def _optimal_ridge(setting: Setting, low: float, high: float) -> OptimalRidge:
    domain, activation = arguments.DOMAINS["ridge"], setting.activation
    grid = _RIDGE_GRID * (activation.mu1**2 + activation.mu_star**2)
    grid = np.unique(grid.clip(max(low, domain.smallest), min(high, domain.largest)))
    ridge, total = np.empty((2, math.prod(setting.shape)))
    for index, block in search.blocks(setting, grid.size):
        at_bounds = evaluation.risk(block.with_arrays(ridge=[low, high])).total
        best_ridge = np.where(at_bounds[:, 1] < at_bounds[:, 0], high, low)
        best_total = at_bounds.min(axis=1)

        slope = evaluation.log_ridge_slope(block.with_arrays(ridge=grid))
        rows, columns = np.nonzero((slope[:, :-1] < 0) & (slope[:, 1:] >= 0))
        minima = search.refine_roots(
            evaluation.log_ridge_slope, block, rows, "ridge", grid[columns], grid[columns + 1]
        )
        depths = evaluation.risk(block.rows(rows).with_arrays(ridge=minima[:, None])).total[:, 0]
        deepest = np.full_like(best_total, np.inf)
        np.minimum.at(deepest, rows, depths)
        wins = (depths == deepest[rows]) & (depths < best_total[rows] * (1 - _TIE))
        best_ridge[rows[wins]], best_total[rows[wins]] = minima[wins], depths[wins]
        ridge[index], total[index] = best_ridge, best_total
    ridge, total = ridge.reshape(setting.shape)[()], total.reshape(setting.shape)[()]
    return OptimalRidge(ridge, total, (ridge == low) | (ridge == high))


def optimal_k(
    p_over_n: ArrayLike | None = None,
    n_over_d: ArrayLike | None = None,
    ridge: ArrayLike | None = None,
    *,
    signal: ArrayLike = 1,
    noise_std: ArrayLike = 1,
    nonlinear: ArrayLike = 0,
    activation: ActivationLike = "relu",
    split: bool = True,
    p_over_d: ArrayLike | None = None,
    max_k: int = 1000,
) -> OptimalK:
    """The K in 1 … `max_k` with the least test error. The other arguments are those of `risk`.

    The risk is not unimodal in K, so every K is tried. The smallest K wins a tie.
    """
    max_k = arguments.whole_number("max_k", max_k, most=MOST_K)
    setting = Setting.of(
        p_over_n, p_over_d, activation, split,
        n_over_d=n_over_d, ridge=ridge, signal=signal, noise_std=noise_std, nonlinear=nonlinear,
    )  # fmt: skip
    cells = math.prod(setting.shape)
    best, total = np.empty(cells, np.int64), np.empty(cells)
    for index, block in search.blocks(setting, max_k):
        chi, terms = evaluation.chi_and_risk(block.with_arrays(k=np.arange(1, max_k + 1)))
        # χ resolves differences that the totals round away, unless the single model diverges.
        choice = np.where(np.isinf(terms.total[:, :1]), -terms.total, chi).argmax(axis=1)
        total[index] = np.take_along_axis(terms.total, choice[:, None], axis=1)[:, 0]
        # If every K diverges as λ → 0, the one that gains most on the way there is the best.
        gains_most = max_k - 1 - chi[:, ::-1].argmax(axis=1)
        best[index] = np.where(np.isinf(total[index]), gains_most, choice) + 1
    best, total = best.reshape(setting.shape)[()], total.reshape(setting.shape)[()]
    return OptimalK(best, total, best == max_k)


def tuned_advantage(
    p_over_n: ArrayLike | None = None,
    n_over_d: ArrayLike | None = None,
    *,
    k: ArrayLike = 2,
    signal: ArrayLike = 1,
    noise_std: ArrayLike = 1,
    nonlinear: ArrayLike = 0,
    activation: ActivationLike = "relu",
    split: bool = True,
    p_over_d: ArrayLike | None = None,
) -> TunedAdvantage:
    """χ_K with λ tuned separately for the single model and for the ensemble.

    With `split=True` it is never positive (Ruben et al., 2024). The arguments are those of `risk`.
    """
    setting = Setting.of(
        p_over_n, p_over_d, activation, split,
        n_over_d=n_over_d, k=k, signal=signal, noise_std=noise_std, nonlinear=nonlinear,
    )  # fmt: skip
    ensemble = _optimal_ridge(setting, 0, math.inf)
    single = _optimal_ridge(setting.with_arrays(k=np.ones_like(setting.arrays["k"])), 0, math.inf)
    chi = single.total - ensemble.total
    return TunedAdvantage(
        np.where(abs(chi) > 2 * _TIE * single.total, chi, 0.0)[()], single, ensemble
    )
