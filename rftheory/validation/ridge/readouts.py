"""Fit the second layer, by ridge regression or by SGD, and predict every row of a design matrix.

A design is either features Φ, or the kernel ΦΦᵀ against the training rows. Its first N rows are the
training set. Predictions have the shape (rows, settings, target columns).
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from rftheory.validation.running.devices import matmul

# Past this bound on its condition number, a Gram matrix could lose more than ten digits.
MOST_CONDITION = 1e10
DIVERGED_ABOVE = 10
"""A run has also diverged if its objective ends above this multiple of where it started."""
_POWER_STEPS = 30
_MOST_FACTORISATIONS = 4


def _training_rows(design: Array, samples: int, width: int, is_kernel: bool) -> Array:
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


@jax.jit
def ridge_by_gram(
    design: Array, gram: Array | None, targets: Array, width: int, penalties: Array
) -> Array:
    """`gram` is that of all the design's features, or None if the design is a kernel."""
    train, right = design[: len(targets)], targets
    if gram is None:
        gram = train
    else:
        used = jnp.arange(len(gram))[:, None] < width
        gram, right = jnp.where(used & used.T, gram, 0), jnp.where(used, matmul(train.T, right), 0)
    solve = _by_cholesky if len(penalties) <= _MOST_FACTORISATIONS else _by_tridiagonal
    return _predict(design, solve(gram, right, penalties))


@jax.jit
def ridge_by_svd(design: Array, targets: Array, width: int, penalties: Array) -> Array:
    """For a tiny or zero penalty: the least-norm solution, without squaring the features."""
    train = _training_rows(design, len(targets), width, is_kernel=False)
    left, values, right = jnp.linalg.svd(train, full_matrices=False)
    is_signal = values > values[0] * max(train.shape) * jnp.finfo(values.dtype).eps
    gains = jnp.where(
        is_signal[:, None], values[:, None] / (values[:, None] ** 2 + penalties[None]), 0
    )
    return _predict(design, _predict(right.T, gains[:, :, None] * matmul(left.T, targets)[:, None]))


@dataclass(frozen=True)
class Descent:
    """Heavy-ball SGD from a zero readout, in shuffled epochs that drop an incomplete batch."""

    batch_size: int
    rate: float
    iterations: int
    momentum: float


@partial(jax.jit, static_argnames=("batch_size", "outputs", "is_kernel"))
def descend(
    design: Array, targets: Array, width: int, penalty: float, key: Array,
    batch_size: int, rate: float, iterations: int, momentum: float, outputs: int, is_kernel: bool,
) -> Array:  # fmt: skip
    """Minimise (‖y − f‖² + penalty · ‖a‖²)/(N · outputs). A run that diverges predicts NaN.

    The readout stays in the span of the training features, so on a kernel the same steps are taken
    on its N coefficients.
    """
    samples = len(targets)
    train = _training_rows(design, samples, width, is_kernel)
    steps_per_epoch = samples // batch_size

    def shuffled(epoch: Array) -> Array:
        return jax.random.permutation(
            jax.random.fold_in(key, epoch), jnp.arange(samples, dtype=jnp.int32)
        )

    def step(index: Array, state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        weights, velocity, order = state
        if batch_size == samples:
            residual = matmul(train, weights) - targets
            pull = residual if is_kernel else matmul(train.T, residual)
        else:
            epoch, place = jnp.divmod(index, steps_per_epoch)
            order = lax.cond(place == 0, shuffled, lambda _: order, epoch)
            batch = lax.dynamic_slice_in_dim(order, place * batch_size, batch_size)
            residual = matmul(train[batch], weights) - targets[batch]
            pull = (
                jnp.zeros_like(weights).at[batch].set(residual)
                if is_kernel
                else matmul(train[batch].T, residual)
            )
        velocity = momentum * velocity + 2 / outputs * (
            pull / batch_size + penalty / samples * weights
        )
        return weights - rate * velocity, velocity, order

    start = jnp.zeros((train.shape[1], targets.shape[1]))
    weights, _, _ = lax.fori_loop(
        0, iterations, step, (start, start, jnp.arange(samples, dtype=jnp.int32))
    )
    predictions = matmul(design, weights)
    norm = jnp.sum(weights * (predictions[:samples] if is_kernel else weights))
    objective = jnp.sum((predictions[:samples] - targets) ** 2) + penalty * jnp.abs(norm)
    # Past this rate the mean iterate grows geometrically, however few steps have been taken.
    curvature = 2 * (_top_eigenvalue(train, is_kernel, key) + penalty) / (samples * outputs)
    is_stable = rate * curvature < 2 * (1 + momentum)
    is_stable &= objective <= DIVERGED_ABOVE * jnp.sum(targets**2)
    return jnp.where(is_stable, predictions, jnp.nan)[:, None]


def _top_eigenvalue(train: Array, is_kernel: bool, key: Array) -> Array:
    """Of the Gram matrix, from below, by power iteration."""

    def multiply(_: int, vector: Array) -> Array:
        image = matmul(train, vector / jnp.maximum(jnp.linalg.norm(vector), 1e-300))
        return image if is_kernel else matmul(train.T, image)

    start = jax.random.normal(key, train.shape[1:], jnp.float64)
    return jnp.linalg.norm(lax.fori_loop(0, _POWER_STEPS, multiply, start))
