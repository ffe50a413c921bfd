"""The weights of rows that are drawn with replacement, and the ridge that stands in for them."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from rftheory.solvers import generated
from rftheory.solvers.numerics import roots
from rftheory.solvers.numerics.arrays import mixing_real_and_complex, or_one, padded

# With φ at most one, a row is drawn more often than this with a chance below 1e-20.
_DRAWS = np.arange(1.0, 22)
_NEWTON_STEPS, _LAST_STEP, _SECANT_STEPS = 5, 1e-8, 6


class Weights(NamedTuple):
    """Each has the cells' shape. A residual is b over the distinct rows, and may be complex."""

    subsample: Array
    is_bootstrap: Array

    def _law(self, like: Array) -> tuple[Array, Array]:
        """The weights of a row that is drawn, and their chances, along a further last axis."""
        drawn = padded(self.subsample, like)[..., None]
        draws = _DRAWS.reshape((1,) * like.ndim + (-1,))
        chances = jnp.cumprod(drawn / draws, axis=-1) / jnp.expm1(drawn)
        return -jnp.expm1(-drawn) / drawn * draws, chances

    def _balance(self, scale: Array, residual: Array) -> Any:
        weights = self._law(residual)[0]
        return generated.pair.bootstrap_balance(weights, scale[..., None], residual[..., None])

    def scale(self, residual: Array) -> Array:
        """g, which divides the ridge. It lies between 0.82 and 1 at a real ridge."""
        chances = self._law(residual)[1]

        def improve(_: Any, state: tuple[Array, Array]) -> tuple[Array, Array]:
            value, slope = ((chances * v).sum(axis=-1) for v in self._balance(state[0], residual))
            return state[0] - value / slope, value / slope

        with mixing_real_and_complex():
            start = 1 - padded(self.subsample, residual) * (1 - residual) / 6
            scale, step = lax.fori_loop(0, _NEWTON_STEPS, improve, (start, start))
            scale = jnp.where(jnp.abs(step) < _LAST_STEP, scale, jnp.nan)
        return jnp.where(padded(self.is_bootstrap, residual), scale, 1.0)

    def covariance(self, first: Array, second: Array) -> Array:
        """Of how much a row pulls on one member, at the two ridges with these residuals."""
        one, other = (self._balance(self.scale(each), each).value for each in (first, second))
        covariance = (self._law(first)[1] * one * other).sum(axis=-1)
        return jnp.where(padded(self.is_bootstrap, covariance), covariance, 0.0)

    def equal_ridge(
        self, ridge: Array, residual_at: Callable[[Array], Array], at_rest: Callable[[Array], Array]
    ) -> Array:
        """The real ridge at which the distinct rows, with equal weights, have the same fixed point.

        `at_rest` is `residual_at` without derivatives.
        """

        def divided(ridge: Array, scale: Array) -> Array:
            return jnp.where(jnp.isinf(ridge), ridge, or_one(ridge, jnp.isinf(ridge)) / scale)

        still, still_ridge = lax.stop_gradient((self, ridge))

        def improve(_: Any, state: tuple[Array, ...]) -> tuple[Array, ...]:
            scale, before, missed = state
            miss = scale - still.scale(at_rest(divided(still_ridge, scale)))
            # g hardly depends on the ridge, so a secant far from one is only rounding.
            slope = (miss - missed) / or_one(scale - before, scale == before)
            return scale - miss / jnp.where(abs(slope - 1) < 0.5, slope, 1.0), scale, miss

        one = jnp.ones_like(ridge)
        scale = lax.fori_loop(0, _SECANT_STEPS, improve, (one, one, one))[0]
        scale = roots.as_root(scale, lambda at: at - self.scale(residual_at(divided(ridge, at))))
        return divided(ridge, scale)
