"""Solve the fixed point of some modes under layers of any widths, for compiled formulas."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from rftheory.solvers import generated
from rftheory.solvers.numerics import roots
from rftheory.solvers.numerics.gaps import smaller_gap

# log x is sought within ±_REACH.
_REACH, _HALVINGS, _NEWTON_STEPS = 150.0, 36, 2
# A difference that is a smaller share of its parts has lost five digits.
_LEAST_SHARE = 1e-5


class First(NamedTuple):
    """The first layer's modes, along a first axis, and its tail."""

    eigenvalues: Array
    counts: Array
    tail: Array
    mean: Array
    """μ₀², which is a mode of the last layer only."""


class _Descent(NamedTuple):
    x: Array
    a: Array
    """Both list the layers, from the first."""
    gap: Array
    """The smaller of the last layer's two."""
    left: Array
    """What d leaves of the smaller size. At the root it is the gap."""


@jax.jit
def solve(
    widths: Array, rows: Array, ridge: Array, first: First, tail: Array, gain: Array
) -> tuple[Array, Array, Array]:
    """Each layer's x and a, and b, from μ★² and m. They are NaN where float64 loses them."""
    is_under = widths[-1] <= rows
    size, beyond = jnp.where(is_under, widths[-1], rows), rows - widths[-1]
    spare_width, spare_rows = jnp.where(is_under, 0, -beyond), jnp.where(is_under, beyond, 0)
    (load,) = generated.root.load(widths[-1], rows, ridge)
    wider, rank = widths[:-1] - widths[1:], first.counts.sum(axis=0)

    def below(state: tuple[Array, Array], layer: tuple[Array, Array]) -> tuple[tuple, tuple]:
        (x, a), (width, more) = state, layer
        lower = generated.layers.layer_below(x, a + more, tail * x, width, gain)
        # At the root every gap lies between zero and its width. A trial's may not.
        x = jnp.where(lower.a < 2 * width, jnp.where(lower.a > 0, lower.x, 0), 2 * gain * x)
        return (x, lower.a), (x, lower.a)

    def descend(x: Array, gap: Array | None = None) -> _Descent:
        gap = smaller_gap(spare_width + spare_rows, load * x) if gap is None else gap
        top, of_mean = (x, gap + spare_width), first.mean * x / (1 + first.mean * x)
        start = (x, top[1] + of_mean)
        (lowest, _), lower = lax.scan(below, start, (widths[:-1], wider), reverse=True)
        xs, gaps = (
            jnp.concatenate([low, last[None]]) for low, last in zip(lower, top, strict=True)
        )
        # Modes that are mostly learned are counted apart, so that what they miss is kept.
        pulls = first.eigenvalues * lowest[None]
        left = size - jnp.where(pulls > 1, first.counts, 0).sum(axis=0)
        left += (first.counts * jnp.where(pulls > 1, 1, -pulls) / (1 + pulls)).sum(axis=0)
        left -= first.tail * lowest + tail * xs[1:].sum(axis=0) + of_mean
        return _Descent(xs, gaps, gap, left)

    def mismatch(x: Array) -> Array:
        trial = descend(x)
        return trial.gap - trial.left

    def refine(_: Array, x: Array) -> Array:
        value, slope = jax.jvp(mismatch, (x,), (x,))
        return x * (1 - jnp.clip(value / slope, -1e-8, 1e-8))

    low = jnp.full_like(size, -_REACH)
    log_x = roots.bisected(lambda at: ~(mismatch(jnp.exp(at)) < 0), low, 2 * _REACH, _HALVINGS)
    still = lax.stop_gradient(lax.fori_loop(0, _NEWTON_STEPS, refine, jnp.exp(log_x)))
    at_rest, slopes = lax.stop_gradient(jax.jvp(descend, (still,), (still,)))

    x = roots.as_root(still, mismatch)
    moved = descend(x)
    # Where d has all but stopped, the gap is what it leaves, and only so does its slope survive.
    root = descend(x, jnp.where(at_rest.gap > -16 * slopes.left, moved.left, moved.gap))
    is_sound = (
        (widths.min(axis=0) > 0) & (rows > 0) & (ridge >= 0) & (abs(log_x) < _REACH - 1)
        & (at_rest.a[:-1] > -_LEAST_SHARE * wider.min(axis=0, initial=0)[None]).all(axis=0)
        # A width is rounded, and beside the peak the gaps are no larger than that error.
        & ((beyond == 0) | (abs(beyond) + at_rest.gap > _LEAST_SHARE * size))
        & (slopes.gap - slopes.left > _LEAST_SHARE * jnp.minimum(size, abs(size - rank)))
    )  # fmt: skip
    one = jnp.where(is_sound, 1.0, jnp.nan)
    return root.x * one[None], root.a * one[None], (root.gap + spare_rows) * one
