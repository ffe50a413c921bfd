"""Members with their own widths and ridges, on the same rows, with given or optimal weights.

The members' arguments are named `ridge_1`, `ridge_2` and so on. Here they lie along a last axis.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jax import Array

from rftheory.core.comparison import zero_where
from rftheory.kernels import (
    gaussian,
    gaussian_root,
    generated_pair,
    generated_spectral,
    products,
    spectral,
)
from rftheory.kernels.products import Sums, or_one, weighted
from rftheory.kernels.sizes import Exact

# Makes the best weights unique where members are alike, and is no more than the products' rounding.
_JITTER = 1e-15
Tree = TypeVar("Tree")


class Modes(NamedTuple):
    """A few modes that give the same sums as a whole spectrum, in units of its trace."""

    eigenvalues: Array
    counts: Array
    powers: Array
    tail: Array
    unlearnable: Array
    null_modes: Array
    is_sampled: Array


def _listed(name: str, members: Mapping[str, Array]) -> Array:
    count = sum(key.startswith(f"{name}_") for key in members)
    return jnp.stack([members[f"{name}_{number + 1}"] for number in range(count)], axis=-1)


def _first(tree: Tree) -> Tree:
    return jax.tree.map(lambda values: values[..., :, None], tree)


def _second(tree: Tree) -> Tree:
    return jax.tree.map(lambda values: values[..., None, :], tree)


def _for_each(value: Array, like: Array) -> Array:
    return jnp.broadcast_to(
        value.reshape(value.shape + (1,) * (like.ndim - value.ndim)), like.shape
    )


def gaussian_kernel(
    *, n_over_d: Array, signal: Array, noise_std: Array, nonlinear: Array, mu1: Array,
    mu_star: Array, **members: Array,
) -> dict[str, Any]:  # fmt: skip
    is_per_dimension = "p_over_d_1" in members
    budgets = _listed("p_over_d" if is_per_dimension else "p_over_n", members)
    rows, one = _for_each(n_over_d, budgets), jnp.ones_like(budgets)
    unit, moments = (
        one if is_per_dimension else rows,
        (_for_each(mu1, one), _for_each(mu_star, one)),
    )
    state = gaussian_root.fixed_point(budgets, unit, one, rows, _listed("ridge", members), *moments)
    target = (value[..., None, None] for value in (signal, nonlinear))
    sums = gaussian.pair_sums(_first(state), _second(state), *target)
    return _terms(sums, budgets * unit, rows, state.a, state.b, noise_std, members)


def spectral_kernel(
    *, samples: Array, noise_std: Array, constants: tuple[spectral.Table, Modes], **members: Array
) -> dict[str, Any]:
    (table, modes), widths, ridges = constants, _listed("width", members), _listed("ridge", members)
    rows = _for_each(samples, widths)
    state = spectral.fixed_point(table, Exact(widths), Exact(rows), ridges / table.ridge_unit)
    own = spectral.own_sums(table, state)
    G, h_ab, h_ba, B, u = _over_modes(modes, spectral.ridge_of_sums(state))
    flat, frozen = spectral.is_flat(table, state), jnp.isinf(ridges)
    either_flat = _first(flat) | _second(flat)
    sums = Sums(
        jnp.where(_first(frozen) | _second(frozen), 0.0, G),
        zero_where(_second(flat) | _first(frozen), h_ab),
        zero_where(_first(flat) | _second(frozen), h_ba),
        jnp.where(either_flat, table.least_bias, 0.0) + zero_where(either_flat, B),
        zero_where(_first(flat) | _second(frozen), u),
        _first(own.u_over_h),
    )
    return _terms(sums, widths, rows, state.a, state.b, noise_std * table.noise_unit, members)


def _over_modes(modes: Modes, ridges: Array) -> list[Array]:
    """The pair's sums at any two ridges. The table cannot give them: its differences cancel."""
    ridge = ridges[..., None]
    eigenvalues, counts, powers = (
        values.reshape((1,) * ridges.ndim + (-1,)) for values in modes[:3]
    )
    s, c = eigenvalues / (eigenvalues + ridge), ridge / (eigenvalues + ridge)
    sides = (s[..., :, None, :], c[..., :, None, :], s[..., None, :, :], c[..., None, :, :])
    by_mode = generated_spectral.mode_sums(*sides, powers[None])
    # With one unit of power on each mode, B is Σ c_a c_b.
    c2 = generated_spectral.mode_sums(*sides, counts[None])[3].sum(axis=-1) + modes.null_modes
    G, h_ab, h_ba = ((counts[None] * part).sum(axis=-1) for part in by_mode[:3])
    B, u = (part.sum(axis=-1) for part in by_mode[3:])
    by_tail = modes.tail / ridges
    given = (G, h_ab + _first(by_tail), h_ba + _second(by_tail), B + modes.unlearnable, u)
    corrected = generated_spectral.unsampled(*given, or_one(c2, ~modes.is_sampled))
    # A sampled spectrum's sums are estimates of positive numbers.
    return [
        jnp.where(modes.is_sampled, jnp.maximum(estimate, 0.0), value)
        for estimate, value in zip(corrected, given, strict=False)
    ]


def _terms(
    sums: Sums, widths: Array, rows: Array, a: Array, b: Array, noise_std: Array,
    members: Mapping[str, Array],
) -> dict[str, Any]:  # fmt: skip
    count, noise_std = widths.shape[-1], noise_std[..., None, None]
    omega = jnp.broadcast_to(jnp.eye(count), sums.G.shape)
    gaps = generated_pair.gaps(_second(widths), _first(rows), _second(a), _first(b), 1.0, omega)
    parts = products.parts(sums, _first(rows), gaps, 1.0, omega, noise_std)  # type: ignore[arg-type]
    one_way = sum(parts[:4], sums.B)
    error_products = (one_way + one_way.mT) / 2

    weights = _listed("weight", members) if "weight_1" in members else _best(error_products)
    weights = weights / weights.sum(axis=-1, keepdims=True)

    def averaged(values: Array) -> Array:
        return weighted(_first(weights) * _second(weights), values).sum(axis=(-2, -1))

    terms = (sums.B, parts.samp, parts.init, parts.noise_shared + parts.noise_own)
    (ratio,) = generated_pair.train_ratio(_first(rows), _first(b), _second(b))
    return products.fields(*map(averaged, terms)) | {
        "train": averaged(weighted(ratio, error_products + noise_std**2)),
        "p": averaged(parts.by_features), "x": averaged(parts.samp), "px": averaged(parts.by_both),
        "x_noise": averaged(parts.noise_shared), "px_noise": averaged(parts.noise_own),
        "weights": weights,
        "error_products": error_products,
    }  # fmt: skip


def _best(error_products: Array) -> Array:
    """In proportion to the inverse of the products times ones."""
    own = jnp.diagonal(error_products, axis1=-2, axis2=-1)
    is_perfect, is_usable = own == 0, (own > 0) & jnp.isfinite(own)
    scale = jnp.where(is_usable, 1 / jnp.sqrt(or_one(own, ~is_usable)), 0.0)
    usable = jnp.where(_first(is_usable) & _second(is_usable), error_products, 0.0)
    identity = jnp.broadcast_to(jnp.eye(own.shape[-1]), usable.shape)
    correlations = jnp.where(identity > 0, 1 + _JITTER, usable * _first(scale) * _second(scale))
    found = scale * jnp.linalg.solve(correlations, scale[..., None])[..., 0]
    # If every member diverges, so does any average of them.
    found = jnp.where(is_usable.any(axis=-1, keepdims=True), found, 1.0)
    return jnp.where(is_perfect.any(axis=-1, keepdims=True), jnp.where(is_perfect, 1.0, 0.0), found)
