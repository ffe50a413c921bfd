"""Assemble the generated terms at one fixed point, and compare two. Nothing here checks input."""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from rftheory.kernels import generated
from rftheory.kernels.root import State, fixed_point
from rftheory.results import Risk


class Problem(NamedTuple):
    """Everything but K, as float64 arrays of one shape. P/D is `budget` · `unit`."""

    budget: Array
    unit: Array
    n_over_d: Array
    ridge: Array
    signal: Array
    noise_std: Array
    nonlinear: Array
    mu1: Array
    mu_star: Array
    split: Array


class Ensemble(NamedTuple):
    k: Array
    shares: Array
    state: State
    df: Array
    h: Array
    shared_variance: Array
    own_variance: Array
    risk: Risk[Array]


def ensemble(problem: Problem, k: Array, ridgeless: bool = True) -> Ensemble:
    """K members' risk. A caller that knows λ > 0 everywhere saves time with `ridgeless=False`."""
    shares = jnp.where(problem.split > 0, k, 1.0)
    state = fixed_point(
        problem.budget, problem.unit, shares,
        problem.n_over_d, problem.ridge, problem.mu1, problem.mu_star,
    )  # fmt: skip
    s, c, z, a, b, _, _ = state
    df, h, df2, bias, u = generated.isotropic_sums(s, c, z, problem.signal, problem.nonlinear)

    def terms(a: Array, b: Array) -> tuple[Array, ...]:
        return generated.terms(problem.n_over_d, a, b, h, df2, bias, u, problem.noise_std, 1 / k)

    parts = _with_corners(terms, problem, k, state, h) if ridgeless else terms(a, b)
    samp, init, noise_shared, noise_own, train = parts
    noise = noise_shared + noise_own
    variance = samp + init + noise
    risk = Risk(bias, samp, init, noise, variance, bias + variance, train)
    return Ensemble(k, shares, state, df, h, samp + noise_shared, init + noise_own, risk)


def _with_corners(
    terms: Callable[[Array, Array], tuple[Array, ...]],
    problem: Problem,
    k: Array,
    state: State,
    h: Array,
) -> tuple[Array, ...]:
    """`terms`, and their limits where Δ = 0.

    Each branch gets harmless values where it is not taken, or it would put NaN in a gradient.
    """
    closed_a, closed_b, flat = state.a == 0, state.b == 0, h == 0
    is_corner = (closed_a & closed_b) | (flat & (closed_a | closed_b))
    parts = terms(_or_one(state.a, is_corner), _or_one(state.b, is_corner))
    corners = (
        (generated.width_at_dimension, flat & closed_a),
        (generated.samples_at_dimension, flat & closed_b),
        (generated.peak, closed_a & closed_b),
        (generated.both_at_dimension, flat & closed_a & closed_b),
    )
    safe = (_or_one(value, ~is_corner | (value == 0)) for value in (h, state.a, state.b))
    inputs = (state.s, state.c, *safe, problem.signal, problem.nonlinear, problem.noise_std, 1 / k)
    for corner, applies in corners:
        parts = tuple(
            jnp.where(applies, *pair) for pair in zip(corner(*inputs), parts, strict=True)
        )
    return parts


def _or_one(value: Array, replace: Array) -> Array:
    return jnp.where(replace, 1.0, value)


def _fall(before: Array, after: Array) -> Array:
    """before − after. If both diverge as λ → 0, the one with fewer members does so faster."""
    return before - jnp.where(jnp.isinf(before), 0.0, after)


def _zero_where(is_same: Array, difference: Array) -> Array:
    """Exactly zero between two equal models, while keeping the slope at which they part."""
    finite = jnp.where(jnp.isinf(difference), 0.0, difference)
    return jnp.where(is_same, finite - lax.stop_gradient(finite), difference)


def gain_and_cost(problem: Problem, few: Ensemble, many: Ensemble) -> tuple[Array, Array]:
    """The fall in variance and the rise in bias on going from `few` members to `many`.

    They are computed as differences from the start, so they keep their digits even where the two
    risks agree to rounding.
    """
    wide, narrow = few.state, many.state
    p_over_d = problem.budget * problem.unit
    above, below = generated.learned_fraction_fall(
        p_over_d / few.shares,
        problem.n_over_d,
        _or_one(problem.ridge, jnp.isinf(problem.ridge)),
        problem.mu1,
        problem.mu_star,
        (many.shares - few.shares) / p_over_d,
        wide.a, wide.c, narrow.b, narrow.c, many.df,
    )  # fmt: skip
    s_fall = jnp.where(below == 0, narrow.c - wide.c, above / _or_one(below, below == 0))

    at_pole = (wide.b + few.h == 0) | (narrow.b + many.h == 0)
    cost, shared_fall = generated.shared_changes(
        problem.n_over_d, problem.signal, problem.nonlinear, problem.noise_std, s_fall,
        wide.s, wide.c, _or_one(wide.b, at_pole), few.h,
        narrow.s, narrow.c, _or_one(narrow.b, at_pole), many.h,
    )  # fmt: skip
    shared_fall = jnp.where(at_pole, _fall(few.shared_variance, many.shared_variance), shared_fall)
    shared_fall = _zero_where(few.shares == many.shares, shared_fall)
    gain = _fall(shared_fall, -_fall(few.own_variance, many.own_variance))
    return _zero_where(few.k == many.k, gain), cost
