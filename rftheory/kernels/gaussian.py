"""The risk for Gaussian inputs, and its exact change with K. Nothing here checks input."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from rftheory.core.comparison import fall
from rftheory.kernels import ensemble, generated_gaussian
from rftheory.kernels.ensemble import or_one
from rftheory.kernels.gaussian_root import Care, fixed_point


class _Problem(NamedTuple):
    """What two ensembles that are compared have in common."""

    p_over_d: Array
    n_over_d: Array
    ridge: Array
    mu1: Array
    mu_star: Array
    signal: Array
    nonlinear: Array
    noise_std: Array
    has_limits: bool


def kernel(
    *, p_over_n: Array, is_p_over_d: Array, n_over_d: Array, ridge: Array, k: Array,
    signal: Array, noise_std: Array, nonlinear: Array, mu1: Array, mu_star: Array, split: Array,
    care: Care = Care(),  # noqa: B008
) -> dict[str, Any]:  # fmt: skip
    """K members' risk, with the state that `gain_and_cost` needs."""
    unit, shares = jnp.where(is_p_over_d > 0, 1.0, n_over_d), ensemble.shares_of(k, split)
    state = fixed_point(p_over_n, unit, shares, n_over_d, ridge, mu1, mu_star, care)
    df, h, df2, bias, u = generated_gaussian.sums(state.s, state.c, state.z, signal, nonlinear)
    # h vanishes only without a tail, and u is then F²h.
    sums = ensemble.Sums(state.a, state.b, h, df2, bias, u, u_over_h=signal**2)
    problem = _Problem(
        p_over_n * unit, n_over_d, ridge, mu1, mu_star, signal, nonlinear, noise_std, care.limits
    )
    found = ensemble.terms(sums, n_over_d, noise_std, k, care.limits)
    return found | {"shares": shares, "state": state, "df": df, "h": h, "problem": problem}


def gain_and_cost(few: Mapping[str, Any], many: Mapping[str, Any]) -> tuple[Array, Array]:
    """Solved as differences, so they keep their digits even where the risks agree to rounding."""
    problem, wide, narrow = many["problem"], few["state"], many["state"]
    above, below = generated_gaussian.learned_fraction_fall(
        problem.p_over_d * (1 / few["shares"]),
        problem.n_over_d,
        or_one(problem.ridge, jnp.isinf(problem.ridge)),
        problem.mu1, problem.mu_star,
        (many["shares"] - few["shares"]) / problem.p_over_d,
        wide.a, wide.c, narrow.b, narrow.c, many["df"],
    )  # fmt: skip
    is_flat = problem.has_limits and below == 0
    s_fall = jnp.where(is_flat, narrow.c - wide.c, above / or_one(below, is_flat))

    at_pole = problem.has_limits and (wide.b + few["h"] == 0) | (narrow.b + many["h"] == 0)
    cost, shared_fall = generated_gaussian.shared_changes(
        problem.n_over_d, problem.signal, problem.nonlinear, problem.noise_std, s_fall,
        wide.s, wide.c, or_one(wide.b, at_pole), few["h"],
        narrow.s, narrow.c, or_one(narrow.b, at_pole), many["h"],
    )  # fmt: skip
    subtracted = fall(few["shared_variance"], many["shared_variance"])
    return ensemble.gain_and_cost(few, many, (cost, jnp.where(at_pole, subtracted, shared_fall)))
