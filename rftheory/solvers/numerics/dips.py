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

    def next_dip(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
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

    def judged(last: _Bracket, bracket: _Bracket, count: Array) -> tuple[_Bracket, Array]:
        turns = (last.left_slope < 0) & (last.right_slope >= 0)
        return _where(turns & (count == 0), last, bracket), jnp.where(turns, count + 1, count)

    def reaching(last: _Bracket, x: Array, slope: Array) -> _Bracket:
        return _Bracket(last.right, last.right_slope, x, jnp.where(x == jnp.inf, 0.0, slope))

    def stride(state: tuple[Any, ...]) -> tuple[Any, ...]:
        strides, x, last, found = state
        point = curve(x)
        ahead = jnp.where(jnp.isnan(point.slope), jnp.nan, point.ahead)
        ahead = jnp.where((x == jnp.inf) | (point.place < low), jnp.inf, ahead)
        # A stride is judged in the next one. Otherwise XLA would compute it once for each result.
        return strides + 1, ahead, reaching(last, x, point.slope), judged(last, *found)

    zero = jnp.zeros_like(start)
    flat = _Bracket(start, zero, start, zero)
    _, x, last, found = lax.while_loop(
        lambda state: (state[0] < _MOST_STRIDES) & jnp.isfinite(state[1]).any(),
        stride,
        (0, start, flat, (flat, zero)),
    )
    bracket, count = judged(reaching(last, x, zero), *judged(last, *found))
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
        return steps + 1, _Bracket._make((*kept, x, point.slope)), *found, is_moving & ~is_settled

    unknown = jnp.full_like(bracket.left, jnp.nan)
    bracket = bracket._replace(
        right=jnp.where(bracket.right == jnp.inf, bracket.left, bracket.right)
    )
    first = (0, bracket, unknown, unknown, is_wanted)
    *_, place, height, is_moving = lax.while_loop(
        lambda state: (state[0] < _MOST_STEPS) & state[4].any(), step, first
    )
    return jnp.where(is_moving, jnp.nan, place), height
