"""Any source with further layers on top: its fixed point at a real ridge, and its limits.

The unknown is x, one over the ridge that the last layer feels. It gives that layer's gaps through
their product, and then every layer below.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from rftheory.core.comparison import zero_where
from rftheory.solvers import generated
from rftheory.solvers.numerics import roots
from rftheory.solvers.numerics.arrays import as_first, as_second, padded
from rftheory.solvers.numerics.exact import Exact
from rftheory.solvers.numerics.gaps import smaller_gap
from rftheory.solvers.pairs.products import Pair, Parts, Sharing
from rftheory.solvers.sources.complex_roots import Nodes, Problem
from rftheory.solvers.sources.layers import Layers
from rftheory.solvers.sources.modes import Modes
from rftheory.solvers.sources.protocol import Cells, Hidden, Source

_SHORT_STEPS, _MOST_STEPS, _LAST_STEP = 10, 80, 1e-7
# λ = 0 is solved at the first of these ridges, and the second tells how each term tends to it.
_NEAR_ZERO = (1e-100, 1e-106)
# Where the gap is this much larger than df's slope, rounding swamps second derivatives in λ.
_PLATEAU = 1e6


class Deep(NamedTuple):
    """A `Source`, whose sizes are in the units of the one `below`."""

    below: Source
    modes: Modes
    layers: Layers
    has_limits: bool

    @property
    def hidden(self) -> Hidden:
        return self.below.hidden

    @property
    def ridge_unit(self) -> Array:
        return self.modes.ridge_unit

    @property
    def noise_unit(self) -> Array | float:
        return self.below.noise_unit

    def counted(self, width: Array) -> Exact:
        return self.below.counted(width)

    def pair(self, width: Exact, rows: Exact, ridge: Array, is_listed: bool = False) -> Pair:
        problem = Problem.of(self.modes, self.layers, width, rows)
        ridge, layers = ridge / padded(self.ridge_unit, ridge), self.layers

        def paired(nodes: Nodes) -> Pair:
            if not is_listed:
                return nodes.paired(nodes, problem)
            sizes = problem._replace(width=as_second(problem.width), rows=as_first(problem.rows))
            return as_first(nodes).paired(as_second(nodes), sizes)

        if not self.has_limits:
            return paired(_solved(problem, ridge, False))
        # Through L linear layers the gaps close only as λ^(1/L), to the limit of one layer.
        is_linear = padded((layers.tail == 0) & (layers.mean == 0) & (layers.depth > 1), ridge)
        is_free = is_linear & (ridge == 0)
        ridge = roots.without_slope_where(is_free, ridge)

        def near_limit(least: Array) -> Nodes:
            shifted = jnp.where(
                jnp.isinf(ridge), 1 / least, ridge + jnp.where(ridge == 0, least, 0)
            )
            return _solved(problem, shifted, is_free)

        both = lax.map(near_limit, jnp.array(_NEAR_ZERO))
        near, nearer = (paired(jax.tree.map(lambda v, i=i: v[i], both)) for i in (0, 1))
        return _limit_of(near, nearer)


@dataclass(frozen=True)
class OfCells:
    """Puts any further layers on the source that `below` reads from a kernel's arguments."""

    below: Callable[[Cells, Any], Source]
    most: int
    has_limits: bool = True

    def __call__(self, cells: Cells, constants: Any) -> Source:
        below = self.below(cells, constants)
        if "depth" not in cells:
            return below
        modes, gain, tail, mean = below.hidden
        # An activation without a linear part passes on nothing of the layers below it.
        depth = jnp.where(gain == 0, 1.0, cells["depth"])
        return Deep(below, modes, Layers(depth, gain, tail, mean, self.most), self.has_limits)


def _sides(problem: Problem, load: Array, is_free: Any, x: Array) -> tuple[Array, Array, Array]:
    """The gap, and two positive sums whose difference is df − size."""
    gap = smaller_gap(problem.offset, load * x)
    nodes = Nodes.of(problem, x, gap, is_free)
    rising, falling = problem.beyond_size(nodes.inverse_ridge)
    assert nodes.chain is not None
    return gap, rising + nodes.chain.added, falling


def _root(problem: Problem, load: Array, is_free: Any) -> Array:
    """By Newton's method on the logarithm of the two sides' ratio, which is nearly straight.

    Short and cheap steps settle the usual cells, and the rest go on within a bracket. A cell that
    has settled stays put, so that its value does not depend on the others.
    """
    size, layers = problem.size, problem.layers
    assert layers is not None
    # Past either of these, the gap or the last tail alone would pass the size.
    by_gap, by_tail = size * (size + problem.offset) / load, size / padded(layers.tail, load)

    def sides(x: Array) -> tuple[Array, Array, Array]:
        """The third is the slope of their logarithmic ratio, times their product."""

        def both(x: Array) -> tuple[Array, Array]:
            gap, rising, falling = _sides(problem, load, is_free, x)
            return gap + rising, falling

        (more, less), (rise, fall) = jax.jvp(both, (x,), (x,))
        return more, less, rise * less - fall * more

    def is_moving(state: tuple[Any, ...]) -> Array:
        return ~(abs(state[2] - state[1]) <= _LAST_STEP * state[2])

    def short_step(state: tuple[Any, ...]) -> tuple[Any, ...]:
        more, less, slope = sides(x := state[2])
        half = jnp.clip((less - more) * more * less / ((less + more) * slope), -0.6, 0.6)
        return state[0] + 1, x, jnp.where(is_moving(state), x * (1 + half) / (1 - half), x)

    def bracketed_step(state: tuple[Any, ...]) -> tuple[Any, ...]:
        count, before, x, low, high = state
        more, less, slope = sides(x)
        low, high = jnp.where(more > less, low, x), jnp.where(more > less, x, high)
        moved = x * (less / more) ** (more * less / slope)
        # Steps that do not shrink may be a cycle.
        shrinks = 2 * abs(jnp.log(moved / x)) < abs(jnp.log(before / x))
        is_inside = (moved > low) & (moved < high) & shrinks | ~is_moving((count, x, moved))
        moved = jnp.where(is_inside, moved, jnp.sqrt(low) * jnp.sqrt(high))
        return count + 1, x, jnp.where(is_moving(state), moved, x), low, high

    def settled(step: Callable[..., Any], most: int, *start: Array) -> tuple[Any, ...]:
        return lax.while_loop(lambda now: (now[0] < most) & is_moving(now).any(), step, (0, *start))

    guess = 1 / (1 / by_gap + 1.5 / by_tail)
    state = settled(short_step, _SHORT_STEPS, 0 * guess, guess)
    # Below the bracket, neither df nor the gap reaches half the size.
    low, high = jnp.minimum(size / layers.most, by_gap) / 8, 2 * jnp.minimum(by_gap, by_tail)
    start = (jnp.where(is_moving(state), afresh, state[2]) for afresh in (0 * guess, guess))
    state = settled(bracketed_step, _MOST_STEPS, *start, low, high)
    return jnp.where(is_moving(state), jnp.nan, state[2])


def _solved(problem: Problem, ridge: Array, is_free: Any) -> Nodes:
    (load,) = generated.root.load(problem.width, problem.rows, ridge)
    still, still_load = lax.stop_gradient((problem, load))
    x = _root(still, still_load, is_free)

    def beyond_size(x: Array) -> Array:
        _, rising, falling = _sides(still, still_load, is_free, x)
        return rising - falling

    gap, slope = _sides(still, still_load, is_free, x)[0], jax.jvp(beyond_size, (x,), (x,))[1]
    is_plateau = gap > _PLATEAU * slope
    load = roots.with_one_slope_where(is_plateau, load)

    def mismatch(x: Array) -> Array:
        gap, rising, falling = _sides(problem, load, is_free, x)
        return gap + rising - falling

    x = roots.as_root(x, mismatch)
    gap, rising, falling = _sides(problem, load, is_free, x)
    # Where df has all but stopped, the gap is what it leaves, and only so does its slope survive.
    gap = roots.moving_as(gap, jnp.where(gap > 16 * slope, falling - rising, gap))
    return Nodes.of(problem, x, gap, is_free)


def _limit(near: Array, nearer: Array) -> Array:
    """Each term is a constant, or at least a cube root of the ridge or of its inverse."""
    return jnp.where(nearer > 2 * near, jnp.inf, zero_where(2 * nearer < near, near))


def _limit_of(near: Pair, nearer: Pair) -> Pair:
    def relation(_: Pair, sharing: Sharing, noise_std: Array) -> Parts:
        return jax.tree.map(
            _limit, *(each.parts(sharing, noise_std, False) for each in (near, nearer))
        )

    values = jax.tree.map(_limit, near._replace(relation=None), nearer._replace(relation=None))
    return values._replace(relation=relation)
