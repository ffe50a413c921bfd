"""Evaluate a checked `Setting` with the kernels."""

from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from rftheory.arguments import Setting
from rftheory.batching import Elementwise
from rftheory.kernels.model import Problem, ensemble, gain_and_cost
from rftheory.results import Advantage, Floats, Risk


def _kernel(
    function: Callable[[Problem, Array, bool], Sequence[Array]],
) -> Callable[[Setting], list[Floats]]:
    def variant(ridgeless: bool) -> Elementwise:
        return Elementwise(lambda k, *fields: function(Problem(*fields), k, ridgeless))

    variants = {ridgeless: variant(ridgeless) for ridgeless in (False, True)}

    def run(setting: Setting) -> list[Floats]:
        arrays = setting.arrays
        per_sample = "p_over_n" in arrays
        fields = arrays | {
            "budget": arrays["p_over_n" if per_sample else "p_over_d"],
            "unit": arrays["n_over_d"] if per_sample else 1.0,
            "mu1": setting.activation.mu1,
            "mu_star": setting.activation.mu_star,
            "split": float(setting.split),
        }
        compiled = variants[not arrays["ridge"].all()]
        return compiled([fields[name] for name in ("k", *Problem._fields)], setting.shape)

    return run


@_kernel
def _risk(problem: Problem, k: Array, ridgeless: bool) -> list[Array]:
    return jax.tree.leaves(ensemble(problem, k, ridgeless).risk)


@_kernel
def _against_single(problem: Problem, k: Array, ridgeless: bool) -> list[Array]:
    split = ensemble(problem, k, ridgeless)
    gain, cost = gain_and_cost(problem, ensemble(problem, jnp.ones_like(k), ridgeless), split)
    return [gain - cost, gain, cost, *jax.tree.leaves(split.risk)]


@_kernel
def _increment(problem: Problem, k: Array, ridgeless: bool) -> list[Array]:
    gain, cost = gain_and_cost(
        problem,
        ensemble(problem, jnp.maximum(k - 1, 1), ridgeless),
        ensemble(problem, k, ridgeless),
    )
    return [gain - cost]


@_kernel
def _slope(problem: Problem, k: Array, ridgeless: bool) -> list[Array]:
    def total(ridge: Array) -> Array:
        return ensemble(problem._replace(ridge=ridge), k, ridgeless).risk.total

    return [jax.jvp(total, (problem.ridge,), (problem.ridge,))[1]]


def risk(setting: Setting) -> Risk[Floats]:
    return Risk(*_risk(setting))


def chi_and_risk(setting: Setting) -> tuple[Floats, Risk[Floats]]:
    chi, _, _, *terms = _against_single(setting)
    return chi, Risk(*terms)


def advantage_and_risk(setting: Setting) -> tuple[Advantage[Floats], Risk[Floats]]:
    chi, gain, cost, *terms = _against_single(setting)
    # Up to K = 2 the ensemble with one member fewer is the single model, which saves two roots.
    increment = chi.copy() if np.all(setting.arrays["k"] <= 2) else _increment(setting)[0]
    return Advantage(chi, increment, gain, cost), Risk(*terms)


def log_ridge_slope(setting: Setting) -> Floats:
    """λ ∂(total)/∂λ."""
    return _slope(setting)[0]
