"""Take a spectrum, with its corrections, from a data set's rows or from their kernel matrix."""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from rftheory.activations import functions
from rftheory.activations.resolution import Activation
from rftheory.core import checks
from rftheory.core.results import Floats
from rftheory.data.dataset import as_rows
from rftheory.models.spectra import cautions, kernel_matrix, narrow_fits, row_sums, sampling
from rftheory.models.spectra.kernel_fits import KernelFits
from rftheory.models.spectra.other_rows import Others
from rftheory.models.spectra.row_sums import RowSums

DEFAULT_ROWS, FEWEST_ROWS, MOST_ROWS = 5000, 5, 20_000
PRECOMPUTED = "precomputed"
_BAND = 256


class Sample(NamedTuple):
    """What a spectrum knows of the rows that it was taken from."""

    rows: int
    outputs: int
    activation: str
    scatter: sampling.Scatter
    cautions: tuple[str, ...]
    row_sums: RowSums | None = None
    weight_variance: float = 1.0


Found = tuple[Floats, Floats, Sample]
"""The eigenvalues in falling order, the target's power on each, and the rest."""


def _draw(
    name: str, rows: int, y: ArrayLike, max_samples: int, seed: int
) -> tuple[Floats, np.ndarray, np.random.Generator]:
    """The targets, and the rows to diagonalise."""
    most = checks.whole_number("max_samples", max_samples, MOST_ROWS, least=FEWEST_ROWS)
    rng = np.random.default_rng(checks.whole_number("seed", seed, 2**53, least=0))
    targets = as_rows("y", y).astype(np.float64)
    if rows != len(targets):
        raise ValueError(f"{name} has {rows:,} rows but y has {len(targets):,}")
    if rows < FEWEST_ROWS:
        raise ValueError(f"{name} has {rows} rows; a spectrum needs at least {FEWEST_ROWS}")
    _check_size("y", targets)
    taken = np.sort(rng.choice(rows, most, replace=False)) if rows > most else np.arange(rows)
    return targets, taken, rng


def _check_size(name: str, array: Floats) -> None:
    if (size := float(max(array.max(), -array.min()))) and not 1e-25 < size < 1e25:
        raise ValueError(f"the largest value in {name} is {size:g}; rescale it to about 1")


def _found(
    fits: KernelFits, y: Floats, name: str, notes: Iterable[str], sums: RowSums | None
) -> Found:
    rows, powers = len(fits.y), fits.powers / len(fits.y)
    if sums is not None and rows < len(y):
        # All the rows tell the target's size, which M of them may miss if it is skewed.
        power = np.mean(np.sum(y**2, axis=1))
        powers = powers * (power / powers.sum()) if powers.any() else np.full(rows, power / rows)
    sample = Sample(rows, y.shape[1], name, sampling.scatter_of(fits), tuple(notes), sums)
    return fits.trace * fits.values[::-1], powers[::-1], sample


def of_data(
    x: Floats, y: ArrayLike, activation: Activation, weight_variance: float, max_samples: int,
    seed: int, corrected: bool,
) -> Found:  # fmt: skip
    targets, taken, rng = _draw("x", len(x), y, max_samples, seed)
    _check_size("x", x)
    scale, dimension = math.sqrt(weight_variance), x.shape[1]
    inputs = x[taken].astype(np.float64)
    notes, inputs = list(cautions.about_data(inputs, targets)), scale * inputs
    lower = kernel_matrix.lower_kernel(inputs, activation)
    if not np.trace(lower) > 0:
        raise ValueError(f"every {activation.name} feature is zero on x; check that x is not zero")
    fits, sums = KernelFits.of(lower, targets[taken]), None

    def features(rows: np.ndarray, count: int) -> Floats:
        theta = scale / math.sqrt(dimension) * rng.standard_normal((count, dimension))
        return functions.features(activation, x[rows].astype(np.float64, copy=False), theta)

    if corrected:
        others = Others.drawn(targets, np.einsum("ij,ij->i", x, x, dtype=np.float64), taken, rng)
        further = scale * x[others.index].astype(np.float64)
        bands = kernel_matrix.bands_against(further, inputs, activation)
        sums = row_sums.tabulate(fits, targets, others, bands)
        shared = (fits.trace, sums.has_classes, rng)
        own = narrow_fits.Rows(features, dimension, targets, taken, np.ones(len(taken)), *shared)
        every = replace(
            own,
            scored=np.append(taken, others.index),
            weights=np.append(own.weights, others.weights),
        )
        sizes = narrow_fits.sizes(len(taken), len(x))
        sums = replace(
            sums, narrow=own.on_own_rows(), sizes=sizes, resized=every.resized(sizes, len(taken))
        )
    eigenvalues, powers, sample = _found(fits, targets, activation.name, notes, sums)
    return eigenvalues, powers, sample._replace(weight_variance=weight_variance)


def of_kernel(kernel: ArrayLike, y: ArrayLike, max_samples: int, seed: int) -> Found:
    matrix = as_rows("kernel", kernel)
    if matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f"kernel must be square, with a row for each of y's; got {matrix.shape}")
    targets, taken, rng = _draw("kernel", len(matrix), y, max_samples, seed)
    _check_size("kernel", matrix)
    part = np.asfortranarray(matrix[np.ix_(taken, taken)], np.float64)
    if abs(part - part.T).max() > 1e-5 * abs(part).max() or not np.trace(part) > 0:
        raise ValueError(
            "kernel must be symmetric, with a positive diagonal; pass similarities, such as inner "
            "products, and not distances"
        )
    others = Others.drawn(targets, np.diagonal(matrix), taken, rng)
    starts = range(0, len(others.index), _BAND)
    bands = (matrix[np.ix_(others.index[i : i + _BAND], taken)] for i in starts)
    fits = KernelFits.of(part, targets[taken])
    sums = row_sums.tabulate(fits, targets, others, bands)
    return _found(fits, targets, PRECOMPUTED, cautions.about_targets(targets), sums)
