"""How training moves one row's margin under each loss, and averages over the law of margins."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.custom_derivatives import SymbolicZero
from jax.scipy import special

from rftheory.solvers.numerics import roots

DEVIATIONS, _OWN_DEVIATIONS = 8.0, 7.0
"""A Gaussian is integrated this far each way; the second is the inner one of a double integral."""
NODES = 28
TAIL = 25.0
"""The logistic loss is straight, to rounding, this far outside its kinks."""


class Loss(NamedTuple):
    moved: Callable[[Array, Array], tuple[Array, Array]]
    """(u, V) ↦ how far training moves the margin u, and minus the slope of that in u."""
    kinks: Callable[[Array], list[Array]]
    """V ↦ the margins at which that slope changes abruptly."""
    slope_at_zero: float
    bend: float
    """Outside the kinks, that slope's square falls fiftyfold over this range of margins."""


def _rough_log(value: Array) -> Array:
    """Within 0.06, by reading its bits as a number; the library's `log` is not vectorised."""
    bits = lax.bitcast_convert_type(value, jnp.int64)
    shifted = lax.bitcast_convert_type((bits >> 11) | (1075 << 52), jnp.float64)
    return (shifted * 2.0**-41 - (2048 + 1023)) * np.log(2)


@jax.custom_jvp
@jax.jit
def _logistic_move(u: Array, reach: Array) -> tuple[Array, Array]:
    """The d that solves d = V/(1 + exp(u + d)), and V − d. Whichever is smaller is solved for."""
    is_mirrored = u < -reach / 2
    u = jnp.where(is_mirrored, -reach - u, u)
    # This start approximates Lambert's W, from which two steps of the fourth order reach rounding.
    power = jnp.log(reach) - u
    x = jnp.maximum(power, 0) + 0.69 * jnp.maximum(1 - jnp.abs(power) / 4.4, 0) ** 3
    move = jnp.minimum(x * (1 - _rough_log(1 + x) / (2 + x)), reach / 2)
    for _ in range(2):
        share = 1 / (1 + jnp.exp(jnp.minimum(u + move, 700.0)))
        miss, spread = move - reach * share, share * (1 - share)
        slope, bend = 1 + reach * spread, miss * reach * spread
        above = slope**2 + bend * (0.5 - share)
        below = slope**3 + bend * (slope * (1 - 2 * share) + miss * (1 / 6 - spread))
        move -= miss * above / below
    rest = reach - move
    return jnp.where(is_mirrored, rest, move), jnp.where(is_mirrored, move, rest)


@_logistic_move.defjvp
def _logistic_move_jvp(given: tuple[Array, Array], changes: tuple[Array, Array]) -> Any:
    (move, rest), reach = _logistic_move(*given), given[1]
    curvature = move * rest / reach
    change = (move / reach * changes[1] - curvature * changes[0]) / (1 + curvature)
    return (move, rest), (change, changes[1] - change)


def _logistic(u: Array, reach: Array) -> tuple[Array, Array]:
    move, rest = _logistic_move(u, reach)
    return move, move * rest / (reach + move * rest)


def _hinge(u: Array, reach: Array) -> tuple[Array, Array]:
    return jnp.clip(1 - u, 0, reach), jnp.where((1 - reach < u) & (u < 1), 1.0, 0.0)


def _square(u: Array, reach: Array) -> tuple[Array, Array]:
    share = 2 * reach / (1 + 2 * reach)
    return share * (1 - u), jnp.broadcast_to(share, u.shape)


LOSSES = {
    "logistic": Loss(
        _logistic, lambda reach: [jnp.log1p(reach), -reach - jnp.log1p(reach)], -0.5, 2.0
    ),
    "hinge": Loss(_hinge, lambda reach: [jnp.ones_like(reach), 1 - reach], -1.0, 0.0),
    "square": Loss(_square, lambda reach: [0 * reach, 0 * reach], -2.0, 1e30),
}


@cache
def legendre(nodes: int) -> tuple[np.ndarray, np.ndarray]:
    """Points and weights on 0 … 1."""
    points, weights = np.polynomial.legendre.leggauss(nodes)
    return (1 + points) / 2, weights / 2


def panels(edges: Array, nodes: int) -> tuple[Array, Array]:
    """Points and weights between these edges.

    Gauss–Hermite rules converge slowly across a kink, so every rule is cut into Legendre panels.
    """
    # Products with fixed matrices give flat arrays, which XLA vectorises as it does no reshape.
    each, lengths = np.eye(len(edges) - 1), jnp.diff(edges)
    ones, offsets, weights = (np.kron(each, row) for row in (np.ones(nodes), *legendre(nodes)))
    return edges[:-1] @ ones + lengths @ offsets, lengths @ weights


def normal_density(u: Array, variance: Array) -> Array:
    return jnp.exp(u**2 * (-0.5 / variance)) * (1 / jnp.sqrt(2 * np.pi * variance))


def margin_density(u: Array, m: Array, v: Array, flip: Array | float) -> Array:
    """Of the margin m|z| + √v ξ, whose sign is reversed with probability `flip`."""
    # JAX's erfc is four times as fast as its ndtr.
    agreeing = special.erfc(u * (-m / jnp.sqrt(2 * v * (m**2 + v))))
    return normal_density(u, m**2 + v) * (2 * flip + (1 - 2 * flip) * agreeing)


def margin_edges(
    m: Array, v: Array, cuts: Sequence[Any], within: tuple[Any, Any] = (-np.inf, np.inf)
) -> Array:
    """Of panels that suit `margin_density`, and a normal of variance v too, given a cut near 0."""
    far, near = (DEVIATIONS * jnp.sqrt(lax.stop_gradient(power)) for power in (m**2 + v, v))
    low, high = jnp.maximum(within[0], -far), jnp.minimum(within[1], far)
    edges = jnp.clip(jnp.stack(jnp.broadcast_arrays(low, -near, near, high, *cuts)), low, high)
    # Each edge is ranked by counting, since XLA's sort is slow, and slower to differentiate.
    order = np.arange(len(edges))
    first, second = edges[:, None], edges[None]
    ranks = jnp.where(order[:, None] > order, first >= second, first > second).sum(axis=1)
    return jnp.where(ranks[None] == order[:, None], second, 0.0).sum(axis=1)


def margin_rule(
    m: Array, v: Array, flip: Array | float, cuts: Sequence[Any], nodes: int
) -> tuple[Array, Array]:
    """Margins, and the weights that average over them."""
    margins, lengths = panels(margin_edges(m, v, [0.0, *cuts]), nodes)
    return margins, lengths * margin_density(margins, m, v, flip)


def _moved_panels(loss: Loss, edges: Array, reach: Array, nodes: int) -> tuple[Array, ...]:
    """The margins and their weights, with the move and the softness at each."""
    if loss != LOSSES["logistic"]:
        margins, lengths = panels(edges, nodes)
        return margins, lengths, *loss.moved(margins, reach)

    def moves(trained: Array, reach: Array) -> tuple[Array, Array]:
        power = jnp.exp(jnp.clip(trained, -300.0, 300.0))
        share = 1 / (1 + power)
        return reach * share, reach * share**2 * power

    # In the margin after training nothing needs solving, and the loss's tail like 1/u is smooth.
    edges, still = lax.stop_gradient((edges, reach))
    trained, lengths = panels(edges + loss.moved(edges, still)[0], nodes)
    move, curvature = moves(trained, still)
    margins, lengths = trained - move, lengths * (1 + curvature)
    trained = roots.as_root(trained, lambda at: at - moves(at, reach)[0] - margins)
    move, curvature = moves(trained, reach)
    return margins, lengths, move, curvature / (1 + curvature)


@partial(jax.jit, static_argnums=0)
def _means(loss: Loss, m: Array, v: Array, reach: Array, flip: Array) -> tuple[Array, ...]:
    top, bottom = loss.kinks(reach)
    cuts = [top + TAIL, top, -jnp.sqrt(lax.stop_gradient(v)), bottom, bottom - TAIL]
    margins, lengths, move, softness = _moved_panels(loss, margin_edges(m, v, cuts), reach, NODES)
    weights = lengths * margin_density(margins, m, v, flip)
    pull = lengths * normal_density(margins, v) * move
    return tuple(map(jnp.sum, (weights * softness, pull, weights * move**2, weights * softness**2)))


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def means(loss: Loss, m: Array, v: Array, reach: Array, flip: Array) -> tuple[Array, ...]:
    """Of a row's softness; of its move, were its margin √v ξ; and of the squares of both."""
    return _means(loss, m, v, reach, flip)


def _means_jvp(loss: Loss, given: tuple[Array, ...], changes: tuple[Any, ...]) -> Any:
    """Each argument moves few of the factors, so its own slope is cheaper than any mixed one."""
    total = [jnp.zeros_like(given[0])] * 4
    for index, change in enumerate(changes):
        if not isinstance(change, SymbolicZero):
            along = partial(_means_with, loss, given, index)
            values, rates = jax.jvp(along, (given[index],), (jnp.ones_like(change),))
            total = [part + rate * change for part, rate in zip(total, rates, strict=True)]
    return values, tuple(total)


def _means_with(loss: Loss, given: tuple[Array, ...], index: int, value: Array) -> Any:
    return _means(loss, *given[:index], value, *given[index + 1 :])


means.defjvp(_means_jvp, symbolic_zeros=True)


@partial(jax.jit, static_argnums=(0, 6))
def pair_means(
    loss: Loss, m: Array, shared: Array, own: Array, reach: Array, flip: Array, nodes: int
) -> tuple[Array, Array]:
    """Over what members' margins share: the variance of their moves, and their mean softness².

    The two parts of a margin have the variances `shared` and `own`.
    """
    (top, bottom), deviation = loss.kinks(reach), jnp.sqrt(own)
    turn, flat = 5.5 * deviation + 2 * loss.bend, _OWN_DEVIATIONS * deviation + 7 * loss.bend
    cuts = [0.0, top, top - turn, bottom + turn, bottom]
    centres, lengths = panels(margin_edges(m, shared, cuts, (bottom - flat, top + flat)), nodes)
    far = jnp.full_like(centres, _OWN_DEVIATIONS)
    # Where the bottom kink is out of reach, both cuts go beside the top one.
    beside = top + 3 * loss.bend, top - loss.bend - 0.3 * deviation
    high, low = (
        jnp.clip(
            (jnp.where(bottom < centres - far * deviation, *cut) - centres) / deviation, -far, far
        )
        for cut in zip(beside, (top, bottom), strict=True)
    )
    edges = jnp.stack([-far, low.clip(max=0), jnp.clip(0, low, high), high.clip(min=0), far])
    starts, spans, usual = edges[:-1], jnp.diff(edges, axis=0), loss.moved(centres, reach)[0]

    def add(sums: Any, node: Any) -> Any:
        noise = starts + spans * node[0]
        weight = node[1] * jnp.exp(-0.5 * noise**2)
        move, softness = loss.moved(centres[None] + deviation * noise, reach)
        parts: Any = (1, move - usual[None], (move - usual[None]) ** 2, softness)
        return tuple(total + weight * part for total, part in zip(sums, parts, strict=True)), None

    # One node of every panel at a time is as much as the cache holds.
    sums, _ = lax.scan(add, (jnp.zeros_like(spans),) * 4, legendre(nodes))
    total, change, square, softness = ((spans * part).sum(axis=0) for part in sums)
    weights = lengths * margin_density(centres, m, shared, flip)
    variance = square / total - (change / total) ** 2
    return jnp.sum(weights * variance), jnp.sum(weights * (softness / total) ** 2)
