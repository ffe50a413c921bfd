"""The weights of rows that are drawn with replacement, and the ridge that stands in for them."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from rftheory.solvers import generated
from rftheory.solvers.numerics import roots
from rftheory.solvers.numerics.arrays import mixing_real_and_complex, or_one, padded

# With φ at most one, a row is drawn more often than this with a chance below 1e-20.
_DRAWS = np.arange(1.0, 22)
_NEWTON_STEPS, _LAST_STEP, _SECANT_STEPS = 5, 1e-8, 6
_balance = generated.pair.bootstrap_balance


class Weights(NamedTuple):
    """Each has the cells' shape. A residual is b over the distinct rows, and may be complex."""

    subsample: Array
    is_bootstrap: Array

    def _mean(self, of_weight: Callable[[Array], Any], like: Array) -> Any:
        """Over the rows that are drawn. A loop is several times faster than XLA's own sum."""
        drawn = padded(self.subsample, like)
        once = -jnp.expm1(-drawn) / drawn

        def add(state: tuple[Array, Any], draws: Array) -> Any:
            chance = state[0] * drawn / draws
            terms = of_weight(once * draws)
            return (chance, jax.tree.map(lambda s, term: s + chance * term, state[1], terms)), None

        with mixing_real_and_complex():
            zeros = jax.tree.map(jnp.zeros_like, of_weight(once))
            return lax.scan(add, (1 / jnp.expm1(drawn), zeros), jnp.asarray(_DRAWS))[0][1]

    def scale(self, residual: Array) -> Array:
        """g, which divides the ridge. It lies between 0.82 and 1 at a real ridge."""

        def improve(_: Any, state: tuple[Array, Array]) -> tuple[Array, Array]:
            value, slope = self._mean(lambda w: _balance(w, state[0], residual), residual)
            return state[0] - value / slope, value / slope

        with mixing_real_and_complex():
            start = 1 - padded(self.subsample, residual) * (1 - residual) / 6
            scale, step = lax.fori_loop(0, _NEWTON_STEPS, improve, (start, start))
            scale = jnp.where(jnp.abs(step) < _LAST_STEP, scale, jnp.nan)
        return jnp.where(padded(self.is_bootstrap, residual), scale, 1.0)

    def covariance(self, first: Array, second: Array) -> Array:
        """Of how much a row pulls on one member, at the two ridges with these residuals."""
        one, other = ((self.scale(each), each) for each in (first, second))
        covariance = self._mean(
            lambda w: _balance(w, *one).value * _balance(w, *other).value, first
        )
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
