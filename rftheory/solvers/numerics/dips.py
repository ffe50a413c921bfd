"""Walk along a curve in each cell, and refine every local minimum that the walk passes."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

_MOST_STRIDES, _MOST_STEPS = 1000, 100
# The secant's last step is taken too, and leaves an error far below this.
_LAST_STEP = 1e-10


class Point(NamedTuple):
    """The curve at one value x > 0 of its own variable."""

    place: Array
    """The value there of the parameter that is sought. It falls as x rises."""
    height: Array
    slope: Array
    """Of the height in x."""
    ahead: Array
    """The x to look at next, or inf where the curve ends."""


Curve = Callable[[Array], Point]


class _Bracket(NamedTuple):
    left: Array
    left_slope: Array
    right: Array
    right_slope: Array


def lowest_dip(curve: Curve, start: Array, low: Array, high: Array) -> Array:
    """The place of the lowest local minimum between `low` and `high`, or `high` if there is none.

    A curve that falls to its very end has one there. The place is NaN wherever the curve is.
    """

    def next_dip(state: tuple[Array, ...]) -> tuple[Array, ...]:
        start, best, least = state
        bracket, count = _walk(curve, start, low)
        place, height = _refined(curve, bracket, count > 0)
        wins = (count > 0) & (height < least) & (low <= place) & (place <= high)
        is_lost = jnp.isnan(count) | (count > 0) & jnp.isnan(place + height)
        return (
            jnp.where((count > 1) & ~is_lost, bracket.right, jnp.inf),
            jnp.where(is_lost, jnp.nan, jnp.where(wins, place, best)),
            jnp.where(wins, height, least),
        )

    first = (start, high, jnp.full_like(start, jnp.inf))
    return lax.while_loop(lambda state: (state[0] != jnp.inf).any(), next_dip, first)[1]


def _where(condition: Array, then: Any, otherwise: Any) -> Any:
    return jax.tree.map(lambda *pair: jnp.where(condition, *pair), then, otherwise)


def _walk(curve: Curve, start: Array, low: Array) -> tuple[_Bracket, Array]:
    """The first bracket in which the slope turns upwards, and how many there are."""

    def stride(state: tuple[Any, ...]) -> tuple[Any, ...]:
        # The last stride is judged here. Judged where it is taken, it would be computed many times.
        strides, x, last, bracket, count = state
        turns = (last.left_slope < 0) & (last.right_slope >= 0)
        point = curve(x)
        is_over = (x == jnp.inf) | (point.place < low)
        return (
            strides + 1,
            jnp.where(is_over, jnp.inf, jnp.where(jnp.isnan(point.slope), jnp.nan, point.ahead)),
            _Bracket(last.right, last.right_slope, x, jnp.where(x == jnp.inf, 0.0, point.slope)),
            _where(turns & (count == 0), last, bracket),
            jnp.where(turns, count + 1, count),
        )

    def is_unfinished(state: tuple[Any, ...]) -> Array:
        strides, x, last, *_ = state
        return (strides < _MOST_STRIDES) & jnp.isfinite(jnp.fmin(x, last.left)).any()

    zero = jnp.zeros_like(start)
    flat = _Bracket(start, zero, start, zero)
    _, x, _, bracket, count = lax.while_loop(is_unfinished, stride, (0, start, flat, flat, zero))
    return bracket, jnp.where(x == jnp.inf, count, jnp.nan)


def _refined(curve: Curve, bracket: _Bracket, is_wanted: Array) -> tuple[Array, Array]:
    """The place and the height where the slope is zero, by Anderson and Björck's false position.

    A cell that has settled stays put, so that its value does not depend on the others.
    """

    def step(state: tuple[Any, ...]) -> tuple[Any, ...]:
        steps, (far, far_slope, near, near_slope), last_place, height, is_moving = state
        point = curve(x := (far * near_slope - near * far_slope) / (near_slope - far_slope))
        ratio = point.slope / near_slope
        shrunk = far_slope * jnp.where(ratio < 1, 1 - ratio, 0.5)
        kept = _where(ratio < 0, (near, near_slope), (far, shrunk))
        rest = (point.place - last_place) * ratio / (1 - ratio)
        is_close = jnp.abs(rest) <= _LAST_STEP * point.place
        is_settled = is_close | (point.slope == 0) | (jnp.abs(x - kept[0]) <= 1e-15 * x)
        place = point.place + jnp.where(is_close, rest, 0.0)
        found = _where(is_moving, (place, point.height), (last_place, height))
        return steps + 1, _Bracket(*kept, x, point.slope), *found, is_moving & ~is_settled

    unknown = jnp.full_like(bracket.left, jnp.nan)
    bracket = bracket._replace(
        right=jnp.where(bracket.right == jnp.inf, bracket.left, bracket.right)
    )
    first = (0, bracket, unknown, unknown, is_wanted)
    *_, place, height, is_moving = lax.while_loop(
        lambda state: (state[0] < _MOST_STEPS) & state[4].any(), step, first
    )
    return jnp.where(is_moving, jnp.nan, place), height
