"""Where χ_K changes sign as the budget grows, and the phase that its signs spell."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rftheory import arguments, evaluation, search
from rftheory.activations import ActivationLike
from rftheory.arguments import Setting
from rftheory.results import Floats

POINTS_PER_DECADE = 200
DEFAULT_TOLERANCE = 0.01
_PHASES = {(1, -1): "I", (1,): "II", (-1, 1): "III"}
_ROUNDING = 1e-13
_OFFSETS = np.logspace(-13, -1, 49)
_AROUND_THRESHOLD = np.concatenate([1 - _OFFSETS, [1], 1 + _OFFSETS])


def _scan(
    setting: Setting, min_p_over_n: float, max_p_over_n: float
) -> Iterator[tuple[slice, Setting, Floats, Floats]]:
    """Each block's grid of P/N, and χ on it, set to zero where rounding could have its sign."""
    low, high = arguments.interval(
        "min_p_over_n", min_p_over_n, "max_p_over_n", max_p_over_n, like="p_over_n"
    )
    even = np.geomspace(low, high, 2 + int(POINTS_PER_DECADE * math.log10(high / low)))
    for index, block in search.blocks(setting, even.size + 4 * _AROUND_THRESHOLD.size):
        # χ varies fastest where either model's width meets N or D.
        k, n_over_d = block.arrays["k"], block.arrays["n_over_d"]
        near = [
            size * _AROUND_THRESHOLD for size in (np.ones_like(k), k, 1 / n_over_d, k / n_over_d)
        ]
        grid = np.sort(np.hstack([np.tile(even, (len(k), 1)), *near]).clip(low, high))
        chi, terms = evaluation.chi_and_risk(block.with_arrays(p_over_n=grid))
        yield index, block, grid, np.where(abs(chi) < _ROUNDING * terms.variance, 0.0, chi)


def sign_changes(
    n_over_d: ArrayLike | None = None,
    ridge: ArrayLike | None = None,
    k: ArrayLike = 2,
    *,
    signal: ArrayLike = 1,
    noise_std: ArrayLike = 1,
    nonlinear: ArrayLike = 0,
    activation: ActivationLike = "relu",
    split: bool = True,
    min_p_over_n: float = 1e-4,
    max_p_over_n: float = 1e4,
) -> Any:
    """The values of P/N at which χ_K changes sign, in rising order.

    For array arguments the result is an object array with one such array in each cell. Two changes
    less than 1.2% apart can be missed, except beside a threshold, where the search is finer.
    """
    setting = Setting.of(
        1.0, None, activation, split,
        n_over_d=n_over_d, ridge=ridge, k=k,
        signal=signal, noise_std=noise_std, nonlinear=nonlinear,
    )  # fmt: skip
    changes = np.empty(math.prod(setting.shape), dtype=object)
    for index, block, grid, chi in _scan(setting, min_p_over_n, max_p_over_n):
        rows, columns = np.nonzero(chi)
        (flips,) = np.nonzero((np.diff(rows) == 0) & (np.diff(np.sign(chi[rows, columns])) != 0))
        rows, low, high = rows[flips], columns[flips], columns[flips + 1]
        roots = search.refine_roots(
            lambda cells: evaluation.chi_and_risk(cells)[0],
            block, rows, "p_over_n", grid[rows, low], grid[rows, high],
        )  # fmt: skip
        for cell, found in enumerate(np.split(roots, np.searchsorted(rows, range(1, len(grid))))):
            changes[index.start + cell] = found
    return changes.reshape(setting.shape)[()]


def phase(
    n_over_d: ArrayLike | None = None,
    ridge: ArrayLike | None = None,
    k: ArrayLike = 2,
    *,
    signal: ArrayLike = 1,
    noise_std: ArrayLike = 1,
    nonlinear: ArrayLike = 0,
    activation: ActivationLike = "relu",
    split: bool = True,
    tolerance: ArrayLike = DEFAULT_TOLERANCE,
    min_p_over_n: float = 1e-2,
    max_p_over_n: float = 1e2,
) -> Any:
    """The phase of the paper's section 3.2, from the signs of χ_K as P/N grows.

    "I" is an advantage and then a disadvantage, "II" only an advantage, "III" a disadvantage and
    then an advantage, and "other" anything else. |χ_K| ≤ `tolerance` · (F² + F★²) counts as no
    sign. The default gives the paper's three phases; at 0 its example of phase II is "other".
    """
    setting = Setting.of(
        1.0, None, activation, split,
        n_over_d=n_over_d, ridge=ridge, k=k,
        signal=signal, noise_std=noise_std, nonlinear=nonlinear, tolerance=tolerance,
    )  # fmt: skip
    names = np.empty(math.prod(setting.shape), dtype="<U5")
    for index, block, _, chi in _scan(setting, min_p_over_n, max_p_over_n):
        power = block.arrays["signal"] ** 2 + block.arrays["nonlinear"] ** 2
        signs = np.sign(chi) * (abs(chi) > block.arrays["tolerance"] * power)
        runs = (row[row != 0] for row in signs)
        names[index] = [
            _PHASES.get(tuple(run[np.diff(run, prepend=0) != 0]), "other") for run in runs
        ]
    return names.reshape(setting.shape) if setting.shape else names.item()
