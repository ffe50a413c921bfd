"""The public kernels: check what can be checked while tracing, and broadcast."""

from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from rftheory import activations, arguments
from rftheory.kernels import model
from rftheory.results import Advantage, Risk


def is_traced(values: Any) -> bool:
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(values))


def float64_arrays(given: Mapping[str, Any], activation: Any, is_split: bool) -> dict[str, Array]:
    """The arguments, with `mu1` and `mu_star`, broadcast. Only untraced values can be checked."""
    if jax.dtypes.canonicalize_dtype(jnp.float64) != jnp.float64:
        raise RuntimeError(
            "rftheory's kernels need 64-bit JAX. Put `with jax.enable_x64(True):` around your "
            "outermost jit, vmap or grad call, or call rftheory.risk, which does so itself"
        )
    if isinstance(activation, tuple | list) and is_traced(activation):
        mu1, mu_star = activation
    else:
        with jax.ensure_compile_time_eval():
            found = activations.resolve(activation)
        mu1, mu_star = found.mu1, found.mu_star
    arrays = {
        name: jnp.asarray(
            value if is_traced(value) else arguments.checked(name, value, is_split), jnp.float64
        )
        for name, value in {**given, "mu1": mu1, "mu_star": mu_star}.items()
    }
    shape = arguments.broadcast_shape(arrays)
    return {name: jnp.broadcast_to(array, shape) for name, array in arrays.items()}


def _problem(
    p_over_n: ArrayLike | None,
    p_over_d: ArrayLike | None,
    activation: Any,
    split: bool,
    **given: Any,
) -> tuple[model.Problem, Array]:
    budget = arguments.budget_name(p_over_n, p_over_d)
    given[budget] = p_over_d if p_over_n is None else p_over_n
    arrays = float64_arrays(given, activation, arguments.flag("split", split))
    k = arrays.pop("k")
    problem = model.Problem(
        budget=arrays.pop(budget),
        unit=jnp.ones_like(k) if p_over_n is None else arrays["n_over_d"],
        split=jnp.full_like(k, split),
        **arrays,
    )
    return problem, k


@jax.jit
def _risk(problem: model.Problem, k: Array) -> Risk[Array]:
    return model.ensemble(problem, k).risk


@jax.jit
def _advantage(problem: model.Problem, k: Array) -> Advantage[Array]:
    single, previous, split = (
        model.ensemble(problem, members) for members in (jnp.ones_like(k), jnp.maximum(k - 1, 1), k)
    )
    gain, cost = model.gain_and_cost(problem, single, split)
    last_gain, last_cost = model.gain_and_cost(problem, previous, split)
    return Advantage(gain - cost, last_gain - last_cost, gain, cost)


def risk(
    p_over_n: ArrayLike | None = None,
    n_over_d: ArrayLike | None = None,
    ridge: ArrayLike | None = None,
    k: ArrayLike = 1,
    *,
    signal: ArrayLike = 1,
    noise_std: ArrayLike = 1,
    nonlinear: ArrayLike = 0,
    activation: Any = "relu",
    split: bool = True,
    p_over_d: ArrayLike | None = None,
) -> Risk[Array]:
    """`rftheory.risk` as JAX arrays, differentiable to any order. Needs 64-bit JAX.

    `activation` may also be a traced pair (μ₁, μ★). Traced values are not checked.
    """
    return _risk(*_problem(
        p_over_n, p_over_d, activation, split,
        n_over_d=n_over_d, ridge=ridge, k=k,
        signal=signal, noise_std=noise_std, nonlinear=nonlinear,
    ))  # fmt: skip


def advantage(
    p_over_n: ArrayLike | None = None,
    n_over_d: ArrayLike | None = None,
    ridge: ArrayLike | None = None,
    k: ArrayLike = 2,
    *,
    signal: ArrayLike = 1,
    noise_std: ArrayLike = 1,
    nonlinear: ArrayLike = 0,
    activation: Any = "relu",
    split: bool = True,
    p_over_d: ArrayLike | None = None,
) -> Advantage[Array]:
    """`rftheory.advantage` as JAX arrays, on the same terms as `risk`."""
    return _advantage(*_problem(
        p_over_n, p_over_d, activation, split,
        n_over_d=n_over_d, ridge=ridge, k=k,
        signal=signal, noise_std=noise_std, nonlinear=nonlinear,
    ))  # fmt: skip
