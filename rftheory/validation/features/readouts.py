"""Fit the second layer, by ridge regression or gradient flow, and predict every row of a design.

A design is either features Φ, or the kernel ΦΦᵀ against the training rows. Its first N rows are the
training set. Predictions have the shape (rows, settings, target columns). Gradient flow runs for
`durations`, in units of one over the Gram matrix.
"""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from rftheory.validation.running.devices import matmul

# Past this bound on its condition number, a Gram matrix could lose more than ten digits.
MOST_CONDITION = 1e10
_MOST_FACTORISATIONS = 4


def training_rows(design: Array, samples: int, width: int, is_kernel: bool) -> Array:
    used = jnp.arange(design.shape[1])[None] < width
    return design[:samples] if is_kernel else jnp.where(used, design[:samples], 0)


def _predict(design: Array, weights: Array) -> Array:
    return matmul(design, weights.reshape(len(weights), -1)).reshape(-1, *weights.shape[1:])


def _by_cholesky(gram: Array, right: Array, penalties: Array) -> Array:
    def solve(penalty: Array) -> Array:
        # The matrix is symmetric, and its transpose is already in LAPACK's order.
        factor = lax.linalg.cholesky(
            (gram + penalty * jnp.eye(len(gram))).T, symmetrize_input=False
        )
        return jax.scipy.linalg.cho_solve((factor, True), right)

    return jnp.stack([solve(penalty) for penalty in penalties], axis=1)


def _by_tridiagonal(gram: Array, right: Array, penalties: Array) -> Array:
    """One reduction G = QTQᵀ serves every penalty, at a third of the cost of diagonalising."""
    packed, diagonal, beside, scales = lax.linalg.tridiagonal(gram, lower=True)
    rotation = lax.linalg.householder_product(packed[1:, :-1], scales)
    rotated = jnp.vstack([right[:1], matmul(rotation.T, right[1:])])

    def eliminate(above: tuple[Array, Array], row: tuple[Array, ...]) -> Any:
        (ratio, value), (before, entry, after, target) = above, row
        pivot = entry + penalties[:, None] - before * ratio
        return ((after / pivot, (target[None] - before * value) / pivot),) * 2

    def substitute(below: Array, row: tuple[Array, Array]) -> Any:
        return (row[1] - row[0] * below,) * 2

    zero = jnp.zeros((len(penalties), right.shape[1]))
    rows = (jnp.pad(beside, (1, 0)), diagonal, jnp.pad(beside, (0, 1)), rotated)
    _, reduced = lax.scan(eliminate, (zero[:, :1], zero), rows)
    _, solution = lax.scan(substitute, zero, reduced, reverse=True)
    return jnp.concatenate([solution[:1], _predict(rotation, solution[1:])])


def _gains(values: Array, penalties: Array, durations: Array | None) -> Array:
    """(eigenvalue, setting): how much of the gradient at zero ends up in the readout."""
    curvatures = values[:, None] + penalties[None]
    if durations is None:
        return 1 / curvatures
    return jnp.where(curvatures > 0, -jnp.expm1(-curvatures * durations[None]) / curvatures, 0)


@jax.jit
def ridge_by_gram(
    design: Array, moments: Array | None, targets: Array, width: int, penalties: Array,
    durations: Array | None = None,
) -> Array:  # fmt: skip
    """`moments` is ΦᵀΦ beside Φᵀy for all the design's features, or None if it is a kernel."""
    gram, right = design[: len(targets)], targets
    if moments is not None:
        used = jnp.arange(size := len(moments))[:, None] < width
        gram = jnp.where(used & used.T, moments[:, :size], 0)
        right = jnp.where(used, moments[:, size:], 0)
    if durations is not None:
        values, vectors = jnp.linalg.eigh(gram)
        gains = _gains(jnp.maximum(values, 0), penalties, durations)[:, :, None]
        return _predict(design, _predict(vectors, gains * matmul(vectors.T, right)[:, None]))
    solve = _by_cholesky if len(penalties) <= _MOST_FACTORISATIONS else _by_tridiagonal
    weights = solve(gram, right, penalties)
    if moments is not None:
        return _predict(design, weights)
    # The system that was solved gives the training rows' predictions, with no product.
    fitted = targets[:, None] - penalties[None, :, None] * weights
    return jnp.concatenate([fitted, _predict(design[len(targets) :], weights)])


@jax.jit
def ridge_by_svd(
    design: Array, targets: Array, width: int, penalties: Array, durations: Array | None = None
) -> Array:
    """For a tiny or zero penalty: the least-norm solution, without squaring the features."""
    train = training_rows(design, len(targets), width, is_kernel=False)
    left, values, right = jnp.linalg.svd(train, full_matrices=False)
    is_signal = values > values[0] * max(train.shape) * jnp.finfo(values.dtype).eps
    gains = jnp.where(
        is_signal[:, None], values[:, None] * _gains(values**2, penalties, durations), 0
    )
    return _predict(design, _predict(right.T, gains[:, :, None] * matmul(left.T, targets)[:, None]))
