"""Solve the fixed point for Gaussian inputs to full precision, and differentiate it.

The unknown is x = g/μ₁². The "gaps" are a and b, the features and the rows that are left over. At
any x we know their difference, and the generated `load` gives their product. A quadratic then gives
the smaller gap without subtracting. So we solve  d(x) + gap(x) = min(ψ₁, ψ₂).  Its left side rises
and is concave, and unlike the quartic in g it has no second root nearby at the peak.
"""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.custom_derivatives import SymbolicZero

from rftheory.solvers import generated
from rftheory.solvers.numerics.exact import Exact
from rftheory.solvers.numerics.gaps import product_difference, spread_of

LEAST_PLAIN_ZETA = 0.01
# The first guess is within a factor of 1.5; the steps then reach 4e-3, 1e-8 and rounding.
_HALLEY_STEPS = 3
MODERATE_SIZES, MODERATE_RIDGES, MODERATE_MOMENTS = (1e-6, 1e6), (1e-14, 1e4), (0.04, 10.0)
"""Within these, no product in the first steps leaves the range of single precision."""


class State(NamedTuple):
    """The fixed point, in the notation of docs/theory.md.

    Where g is infinite (μ★ = λ = 0 and both sizes reach D), x holds 0: it only multiplies zeros.
    """

    s: Array
    c: Array
    z: Array
    a: Array
    b: Array
    x: Array
    y: Array


class Care(NamedTuple):
    """The special cases that a call may hold. A caller that rules one out saves its time."""

    limits: bool = True
    """λ may be 0 or infinite."""
    near_dimension: bool = True
    """ζ may be below `LEAST_PLAIN_ZETA`, so that the risk varies sharply where p or N meets D."""
    per_dimension: bool = True
    """The budget may be P/D, whose distance from the peak needs an unrounded product."""
    extremes: bool = True
    """A size, the ridge or a moment may be outside the ranges that single precision can hold."""


def fixed_point(
    budget: Array,
    unit: Array,
    shares: Array,
    n_over_d: Array,
    ridge: Array,
    mu1: Array,
    mu_star: Array,
    care: Care = Care(),  # noqa: B008
) -> State:
    """The state for members of width ψ₁ = budget · unit / shares. All arrays have one shape."""
    psi1 = budget * (1 / shares) * unit
    if care.per_dimension:
        excess = product_difference(budget, unit, shares, n_over_d) / shares
    else:
        excess = (budget - shares) * (1 / shares) * n_over_d
    if care.near_dimension:
        by_width = product_difference(shares, jnp.ones_like(budget), budget, unit) / shares
        headroom = jnp.where(excess < 0, by_width, 1 - n_over_d)
    else:
        headroom = 1 - jnp.minimum(psi1, n_over_d)
    return _solve(care, psi1, n_over_d, ridge, mu1, mu_star, excess, headroom)


def fixed_point_at(
    width: Exact, rows: Exact, ridge: Array, mu1: Array, mu_star: Array, care: Care = Care()  # noqa: B008
) -> State:  # fmt: skip
    """`fixed_point` for any member's sizes, in units of D."""
    excess = width.less(rows)
    if care.near_dimension:
        headroom = -jnp.where(excess < 0, width.less(1.0), rows.less(1.0))
    else:
        headroom = 1 - jnp.minimum(width.value, rows.value)
    return _solve(care, width.value, rows.value, ridge, mu1, mu_star, excess, headroom)


def _rough_cube_root(value: Array) -> Array:
    """Within 6%, by dividing the bits by three; the library's `cbrt` is not vectorised."""
    third = lax.bitcast_convert_type(value, jnp.int64) >> 2
    for shift in (2, 4, 8, 16):
        third += third >> shift
    return lax.bitcast_convert_type(third + (682 << 52), jnp.float64)


class _Equation(NamedTuple):
    size: Array
    headroom: Array
    offset: Array
    load: Array
    head: Array
    tail: Array

    def parts(self, x: Array) -> tuple[Array, Array, Array]:
        """c, the smaller gap, and one over the gaps' sum. One slow division serves all three."""
        inverse_c, spread = 1 + self.head * x, spread_of(self.offset, self.load * x)
        below_gap = self.offset + spread
        shared = 1 / (inverse_c * spread * below_gap)
        gap = 2 * self.load * x * (shared * (inverse_c * spread))
        return shared * (spread * below_gap), gap, shared * (inverse_c * below_gap)

    def halley_step(self, x: Array) -> tuple[Array, Array, Array]:
        """The next x; and c and the gap there, to second order in the step."""
        c, gap, inverse_spread = self.parts(x)
        s, z, gap_slope = self.head * x * c, self.tail * x, self.load * x * inverse_spread
        residual = jnp.where(c > 0.5, s - self.size, self.headroom - c) + z + gap
        slope = s * c + z + gap_slope
        bend = s * s * c + gap_slope**2 * inverse_spread
        fall = residual * slope / (slope**2 + residual * bend)
        by_s, by_gap = s * fall, gap_slope * fall
        return x - x * fall, c + c * by_s * (1 + by_s), gap - by_gap * (1 + by_gap * inverse_spread)


def _first_guess(care: Care, equation: _Equation) -> Array:
    size, headroom, offset, load, head, tail = equation

    def root_if_gap_is_linear(slope: Array) -> Array:
        middle = slope + head * headroom
        larger = jnp.abs(middle) + jnp.sqrt(middle**2 + 4 * slope * head * size)
        above = jnp.where(middle > 0, 2 * size, jnp.where(slope > 0, larger, 1.0))
        return above / jnp.where(middle > 0, larger, 2 * slope * head)

    # The gap can be small for several reasons, and each gives an upper bound on its square. The
    # guess is where a straight line through the tightest bound meets the equation.
    squared_gap = jnp.minimum(load * root_if_gap_is_linear(tail), size**2)
    if care.near_dimension:
        by_saturation = jnp.maximum(
            jnp.minimum(headroom, 0) ** 2, _rough_cube_root((load / head) ** 2)
        )
        squared_gap = jnp.minimum(squared_gap, by_saturation)
    return root_if_gap_is_linear(
        tail + jnp.where(load > 0, load / (offset + jnp.sqrt(squared_gap)), 0)
    )


def _roughly(care: Care, equation: _Equation) -> Array:
    """All but the last step need only single precision, which takes half the time."""

    def solved(rough: _Equation) -> Array:
        x = _first_guess(care, rough)
        for _ in range(_HALLEY_STEPS - 1):
            x = rough.halley_step(x)[0]
        return x

    rough = _Equation(*(value.astype(jnp.float32) for value in equation))
    # The branch makes XLA store these. It would otherwise redo them in each step, in doubles.
    is_valid = (equation.size.ravel()[:1] > 0).all()
    x = lax.cond(is_valid, solved, lambda invalid: invalid.size * jnp.nan, rough)
    return x.astype(equation.size.dtype)


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def _solve(
    care: Care,
    psi1: Array,
    n_over_d: Array,
    ridge: Array,
    mu1: Array,
    mu_star: Array,
    excess: Array,
    headroom: Array,
) -> State:
    """`excess` is ψ₁ − ψ₂ and `headroom` is 1 − min(ψ₁, ψ₂), both free of rounding."""
    head, tail, offset = mu1**2, mu_star**2, jnp.abs(excess)
    size, (load,) = jnp.minimum(psi1, n_over_d), generated.root.load(psi1, n_over_d, ridge)
    saturated = care.limits and (load == 0) & (tail == 0) & (headroom <= 0)
    frozen = care.limits and jnp.isinf(ridge)

    equation = _Equation(size, headroom, offset, load, head, tail)
    if care.extremes:
        # A loop compiles faster, and written-out steps run faster. Only large maps repay them.
        x = lax.fori_loop(
            0, _HALLEY_STEPS, lambda _, x: equation.halley_step(x)[0],
            _first_guess(care, equation), unroll=not any(care[:3]),
        )  # fmt: skip
        x = jnp.where(saturated | frozen, 0.0, x)
        c, gap, _ = equation.parts(x)
    else:
        x, c, gap = equation.halley_step(_roughly(care, equation))
    gap = jnp.where(frozen, size, jnp.where(saturated, jnp.abs(headroom), gap))
    c = jnp.where(saturated, 0.0, jnp.where(frozen, 1.0, c))
    return State(
        s=jnp.where(saturated, 1.0, head * x * c),
        c=c,
        z=tail * x,
        a=gap + jnp.where(excess > 0, excess, 0.0),
        b=gap + jnp.where(excess > 0, 0.0, -excess),
        x=x,
        y=jnp.where(saturated, 1 / head, x * c),
    )


def _solve_jvp(
    care: Care, primals: tuple[Array, ...], tangents: tuple[Any, ...]
) -> tuple[State, State]:
    """The rule calls `_solve` again, so it also gives every higher derivative."""
    psi1, n_over_d, _, mu1, mu_star, _, _ = primals
    state = _solve(care, *primals)
    rules = (
        generated.gaussian.state_by_psi1,
        generated.gaussian.state_by_n_over_d,
        generated.gaussian.state_by_ridge,
        generated.gaussian.state_by_mu1,
        generated.gaussian.state_by_mu_star,
    )
    change = [jnp.zeros_like(psi1)] * len(state)
    for rule, tangent in zip(rules, tangents, strict=False):
        if not isinstance(tangent, SymbolicZero):
            rates = rule(*state, psi1, n_over_d, mu1, mu_star)
            change = [total + rate * tangent for total, rate in zip(change, rates, strict=True)]
    return state, State(*change)


_solve.defjvp(_solve_jvp, symbolic_zeros=True)
