"""What `rftheory.kernels` exports: the paper's case under `jit`, `vmap` and `grad`."""

from typing import Any, Unpack

from jax import Array

from rftheory import analysis
from rftheory.api.gaussian import AtBudget, Mixed, at_budget, mixed, of_mixture
from rftheory.core.model import COMPARISONS
from rftheory.core.results import Advantage, Anova, Mixture, Risk
from rftheory.models.gaussian import GAUSSIAN


@at_budget
def risk(
    p_over_n: Any = None, n_over_d: Any = None, ridge: Any = None, k: Any = 1,
    **shared: Unpack[AtBudget],
) -> Risk[Array]:  # fmt: skip
    """`rftheory.risk` as JAX arrays, differentiable to any order. Needs 64-bit JAX.

    `activation` may also be a traced pair (μ₁, μ★). Traced values are not checked.
    """
    return Risk(**analysis.kernel(
        GAUSSIAN, p_over_n=p_over_n, n_over_d=n_over_d, ridge=ridge, k=k, **shared
    ))  # fmt: skip


@at_budget
def advantage(
    p_over_n: Any = None, n_over_d: Any = None, ridge: Any = None, k: Any = 2,
    **shared: Unpack[AtBudget],
) -> Advantage[Array]:  # fmt: skip
    """`rftheory.advantage` as JAX arrays, on the same terms as `risk`."""
    return Advantage(**analysis.kernel(
        GAUSSIAN, fields=COMPARISONS,
        p_over_n=p_over_n, n_over_d=n_over_d, ridge=ridge, k=k, **shared,
    ))  # fmt: skip


@at_budget
def anova(
    p_over_n: Any = None, n_over_d: Any = None, ridge: Any = None, k: Any = 1,
    **shared: Unpack[AtBudget],
) -> Anova[Array]:  # fmt: skip
    """`rftheory.anova` as JAX arrays, on the same terms as `risk`."""
    return Anova(**analysis.kernel(
        GAUSSIAN, fields=Anova.field_names(),
        p_over_n=p_over_n, n_over_d=n_over_d, ridge=ridge, k=k, **shared,
    ))  # fmt: skip


@of_mixture
def mixture(
    p_over_n: Any = None, n_over_d: Any = None, ridge: Any = None, weights: Any = None,
    **shared: Unpack[Mixed],
) -> Mixture[Array]:  # fmt: skip
    """`rftheory.mixture` as JAX arrays. Traced weights are scaled to sum to one."""
    return mixed(analysis.kernel, p_over_n, n_over_d, ridge, weights, shared)
