"""Members with their own widths and ridges, with given or optimal weights.

The members lie along a last axis, and their pairs along the last two.
"""

from collections.abc import Mapping

import jax.numpy as jnp
from jax import Array

from rftheory.core.comparison import fall
from rftheory.solvers.numerics.arrays import as_first, as_second, or_one, weighted
from rftheory.solvers.pairs import equal, products
from rftheory.solvers.pairs.products import Pair, Sharing
from rftheory.solvers.rows import Rows

# Makes the best weights unique where members are alike, and is no more than the products' rounding.
_JITTER = 1e-15
_TOLERANCE = 1e-5
"""What the rounding of a product of errors may grow to in a mixture."""


def by_pair(
    pair: Pair, is_own: Array, noise_std: Array, rows: Rows, has_limits: bool
) -> dict[str, Array]:
    """What a pair adds to each field. `is_own` is 1 for a member with itself, and otherwise 0."""
    if rows.are_all:
        parts = pair.parts(Sharing(1.0, is_own), noise_std, has_limits)
        return pair.added(parts, pair.train_ratio, has_limits)
    own, two, _ = equal.own_and_two(pair, noise_std, 0.0, rows, has_limits)
    return {name: jnp.where(is_own > 0, own[name], two[name]) for name in own}


def weighed(
    of_pairs: Mapping[str, Array], weights: Array | None, ridges: Array, times: Array,
    rounding: float,
) -> dict[str, Array]:  # fmt: skip
    """Without `weights`, the best ones. The fields are NaN where `rounding` would decide them."""
    one_way = products.fields(*(of_pairs[name] for name in products.LINEAR_FIELDS[:4]))["total"]
    error_products, is_given = (one_way + one_way.mT) / 2, weights is not None
    weights = _best(error_products) if weights is None else weights
    weights = weights / weights.sum(axis=-1, keepdims=True)
    both, own = as_first(weights) * as_second(weights), _own(error_products)
    sizes = weighted(abs(weights), jnp.sqrt(abs(own)))
    # Weights that cancel magnify the rounding, and without that it is far below the tolerance.
    is_lost = rounding * sizes.sum(axis=-1) ** 2 > _TOLERANCE * jnp.max(
        jnp.where(weights == 0, 0.0, abs(own)), axis=-1
    )
    if not is_given:
        is_lost |= _has_lost_twins(error_products, ridges, times, rounding / _TOLERANCE)
    linear = {
        name: jnp.where(is_lost, jnp.nan, weighted(both, of_pairs[name]).sum(axis=(-2, -1)))
        for name in products.LINEAR_FIELDS
    }
    state = {name: _own(of_pairs[name]) for name in of_pairs.keys() - linear.keys()}
    weights = jnp.where(is_lost[..., None], jnp.nan, weights)
    apart = fall(as_first(own) + as_second(own), 2 * error_products)
    is_same = jnp.broadcast_to(jnp.eye(own.shape[-1], dtype=bool), apart.shape)
    return products.completed(linear) | state | {
        "weights": weights, "error_products": error_products,
        "disagreement": jnp.where(is_same | (apart < 0), 0.0, apart),
    }  # fmt: skip


def _own(error_products: Array) -> Array:
    return jnp.diagonal(error_products, axis1=-2, axis2=-1)


def _has_lost_twins(error_products: Array, ridges: Array, times: Array, least: float) -> Array:
    """Members that differ by less than rounding shows, which the best weights would exploit."""
    own, is_frozen = _own(error_products), jnp.isinf(ridges) | (times == 0)
    first, second = as_first(own), as_second(own)
    differ = (as_first(ridges) != as_second(ridges)) | (as_first(times) != as_second(times))
    is_close = abs(first + second - 2 * error_products) < least * jnp.minimum(first, second)
    # Nothing can improve on a member that is already perfect.
    has_room = own.min(axis=-1)[..., None, None] > least * first
    are_frozen = as_first(is_frozen) & as_second(is_frozen)
    return (differ & is_close & has_room & ~are_frozen).any((-2, -1))


def _best(error_products: Array) -> Array:
    """In proportion to the inverse of the products times ones."""
    own = _own(error_products)
    is_perfect, is_usable = own <= 0, (own > 0) & jnp.isfinite(own)
    scale = jnp.where(is_usable, 1 / jnp.sqrt(or_one(own, ~is_usable)), 0.0)
    usable = jnp.where(as_first(is_usable) & as_second(is_usable), error_products, 0.0)
    identity = jnp.broadcast_to(jnp.eye(own.shape[-1]), usable.shape)
    correlations = jnp.where(identity > 0, 1 + _JITTER, usable * as_first(scale) * as_second(scale))
    found = scale * jnp.linalg.solve(correlations, scale[..., None])[..., 0]
    # Products that are only rounding can make the solution worse than the best member alone.
    shares = found / or_one(found.sum(axis=-1, keepdims=True), ~is_usable.any(-1, keepdims=True))
    total = jnp.sum(as_first(shares) * as_second(shares) * usable, axis=(-2, -1))[..., None]
    least = jnp.where(is_usable, own, jnp.inf).min(axis=-1, keepdims=True)
    is_sound = (total >= 0) & (total <= least * (1 + 1e-9))
    found = jnp.where(is_sound, found, jnp.where(own == least, 1.0, 0.0))
    # If every member diverges, so does any average of them.
    found = jnp.where(is_usable.any(axis=-1, keepdims=True), found, 1.0)
    return jnp.where(is_perfect.any(axis=-1, keepdims=True), jnp.where(is_perfect, 1.0, 0.0), found)
