"""Cubic splines on evenly spaced nodes, which a kernel can evaluate and differentiate."""

from collections.abc import Sequence
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from rftheory.core.results import Floats

# Each node's weight, as a polynomial in the distance past a node, highest power first.
_CUBIC = np.array([[-1, 3, -3, 1], [3, -6, 3, 0], [-3, 0, 3, 0], [1, 4, 1, 0]]) / 6
_LINEAR = np.array([[-1.0, 1], [1, 0]])


def coefficients(values: Floats, axes: Sequence[int]) -> Floats:
    """Of the B-splines through `values`, with no knot beside the ends. Each axis grows by two."""
    for axis in axes:
        count = values.shape[axis]
        system = np.zeros((count + 2, count + 2))
        for row in range(count):
            system[row, row : row + 3] = np.array([1, 4, 1]) / 6
        system[-2, :5] = system[-1, -5:] = [1, -4, 6, -4, 1]
        through = np.linalg.inv(system)[:, :count]
        values = np.moveaxis(np.tensordot(through, values, (1, axis)), 0, axis)
    return np.ascontiguousarray(values)


def _weights(t: Array, is_cubic: bool) -> Array:
    """Along a new last axis, for the nodes around a place."""
    powers = _CUBIC if is_cubic else _LINEAR
    found, t = jnp.zeros((*t.shape, 1)), t[..., None]
    for row in powers:
        found = found * t + row.reshape((1,) * (t.ndim - 1) + (-1,))
    return found


# A kernel calls it many times with the same shapes, and it is then traced only once.
@partial(jax.jit, static_argnames="is_cubic")
def interpolate(table: Array, places: Sequence[Array], is_cubic: bool = True) -> Array:
    """Along the table's first axes, at `places` counted in nodes, and held beyond the ends.

    The table's other axes come first in the result. Without `is_cubic`, it holds plain values.
    """
    span, shape = 4 if is_cubic else 2, places[0].shape
    last = np.array(table.shape[: len(places)], float)[None] - (span - 1)
    held = jnp.clip(jnp.stack([place.ravel() for place in places], axis=1), 0, last)
    first = jnp.minimum(jnp.floor(held), last - 1)
    sizes = (span,) * len(places) + table.shape[len(places) :]
    start = jnp.pad(first.astype(jnp.int32), [(0, 0), (0, table.ndim - len(places))])
    found = jax.vmap(lambda corner: lax.dynamic_slice(table, corner, sizes))(start)
    for weights in jnp.unstack(_weights(held - first, is_cubic), axis=1):
        found = jnp.sum(found * weights.reshape(weights.shape + (1,) * (found.ndim - 2)), axis=1)
    return jnp.moveaxis(found, 0, -1).reshape(*found.shape[1:], *shape)
