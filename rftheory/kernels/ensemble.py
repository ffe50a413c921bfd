"""From the sums at a fixed point to the terms, the gain and the cost, for any spectrum."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from rftheory.core.comparison import fall, zero_where
from rftheory.kernels import generated


class Sums(NamedTuple):
    """In the notation of docs/theory.md."""

    a: Array
    b: Array
    h: Array
    df2: Array
    B: Array
    u: Array
    u_over_h: Array
    """Their limit where both vanish. It is read only there."""


def shares_of(k: Array, split: Array) -> Array:
    """How many members share the budget."""
    return jnp.where(split > 0, k, 1.0)


def or_one(value: Array, replace: Array | bool) -> Array:
    """A branch gets harmless values where it is not taken, or it would put NaN in a gradient."""
    return jnp.where(replace, 1.0, value)


def terms(
    sums: Sums, samples: Array, noise_std: Array, k: Array, has_limits: bool = True
) -> dict[str, Any]:
    """The fields of `Risk`, and the variance parted by whether averaging members lessens it.

    A caller that knows λ > 0 everywhere saves time with `has_limits=False`.
    """
    inputs = {"N": samples, **sums._asdict(), "noise_std": noise_std, "inverse_k": 1 / k}
    u_over_h = inputs.pop("u_over_h")
    parts = _with_corners(inputs, u_over_h) if has_limits else generated.terms(**inputs)
    samp, init, noise_shared, noise_own, train = parts
    noise = noise_shared + noise_own
    variance = samp + init + noise
    return {
        "bias": sums.B, "samp": samp, "init": init, "noise": noise,
        "variance": variance, "total": sums.B + variance, "train": train,
        "shared_variance": samp + noise_shared, "own_variance": init + noise_own,
    }  # fmt: skip


def _with_corners(inputs: dict[str, Array], u_over_h: Array) -> tuple[Array, ...]:
    """The generated terms, and their limits where Δ = 0."""
    closed_a, closed_b, flat = (inputs[name] == 0 for name in "abh")
    is_corner = (closed_a & closed_b) | (flat & (closed_a | closed_b))
    parts = generated.terms(**inputs | {name: or_one(inputs[name], is_corner) for name in "ab"})
    safe = inputs | {n: or_one(inputs[n], ~is_corner | (inputs[n] == 0)) for n in "abh"}
    for corner, applies in (
        (generated.width_at_rank, flat & closed_a),
        (generated.samples_at_rank, flat & closed_b),
        (generated.peak, closed_a & closed_b),
        (generated.both_at_rank, flat & closed_a & closed_b),
    ):
        limits = corner(**safe, u_over_h=u_over_h)
        parts = tuple(jnp.where(applies, *pair) for pair in zip(limits, parts, strict=True))
    return parts


def gain_and_cost(
    few: Mapping[str, Any], many: Mapping[str, Any], changes: tuple[Array, Array] | None = None
) -> tuple[Array, Array]:
    """The fall in variance and the rise in bias on going from `few` members to `many`.

    `changes` is the rise in bias and the fall in the shared variance, if they are known better
    than by subtraction.
    """
    cost, shared_fall = changes or (
        many["bias"] - few["bias"],
        fall(few["shared_variance"], many["shared_variance"]),
    )
    # Members of one width share the same variance, even where it is infinite.
    is_same_width = few["shares"] == many["shares"]
    own_fall = fall(few["own_variance"], many["own_variance"])
    gain = fall(zero_where(is_same_width, shared_fall), -own_fall)
    return gain, cost
