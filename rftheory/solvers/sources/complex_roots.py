"""One member's fixed point at complex ridges, followed along a path from the real axis.

The unknown is the smaller of the gaps p − df and N − df. The fixed point then gives κ outright,
with no square root whose branch would have to be chosen. A path is followed for one cell.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from rftheory.solvers import generated
from rftheory.solvers.bootstrap import Weights
from rftheory.solvers.numerics import roots
from rftheory.solvers.numerics.arrays import padded
from rftheory.solvers.numerics.exact import Exact
from rftheory.solvers.pairs.products import Pair, Shifted, Sums
from rftheory.solvers.sources.layers import Chain, DeepPair, Layers
from rftheory.solvers.sources.modes import Modes, along_last, pair_sums, shares

_LOG_RANGE, _ROUGH_HALVINGS, _FINE_HALVINGS = 250.0, 15, 60
_NEWTON_STEPS, _LAST_STEP, _LAYERS_A_STRIDE = 6, 1e-7, 8


class Problem(NamedTuple):
    modes: Modes
    width: Array
    rows: Array
    size: Array
    """The smaller of the width and the rows."""
    offset: Array
    """How much larger the other is."""
    is_narrow: Array
    layers: Layers | None
    slip: Any
    """What rounding took from `size`."""
    weights: Weights | None = None

    @classmethod
    def of(
        cls, modes: Modes, layers: Layers | None, width: Exact, rows: Exact,
        weights: Weights | None = None,
    ) -> "Problem":  # fmt: skip
        plain = width.value - rows.value
        excess = width.less(rows) + (plain - lax.stop_gradient(plain))
        is_narrow = excess < 0
        narrow, wide = (0.0 if size.slip is None else size.slip for size in (width, rows))
        size, offset, slip = (
            jnp.where(is_narrow, first, second)
            for first, second in ((width.value, rows.value), (-excess, excess), (narrow, wide))
        )
        return cls(modes, width.value, rows.value, size, offset, is_narrow, layers, slip, weights)

    def gaps(self, gap: Array) -> tuple[Array, Array]:
        """a and b."""
        larger = gap + self.offset
        return jnp.where(self.is_narrow, gap, larger), jnp.where(self.is_narrow, larger, gap)

    def kept(self, gap: Array) -> Array:
        """1 − df/M, by which drawing a spectrum's M rows rescaled its ridge."""
        return (1 - self.size * self.modes.inverse_rows) + gap * self.modes.inverse_rows

    def inverse_ridge(self, gap: Array, ridge: Array) -> Array:
        """One over the ridge at which the sums are taken: 1/κ, unless they are a sample's."""
        (load,) = generated.root.load(self.width, self.rows, ridge)
        if self.weights is not None:
            load /= self.weights.scale(self.gaps(gap)[1] / self.rows)
        return gap * (gap + self.offset) / (load * self.kept(gap))

    def kappa_with(self, df: Array, gap: Array) -> Array:
        """The κ of the ridge fit that has this df, and so this gap."""

        def excess(log_x: Array, problem: Problem, df: Array, gap: Array) -> Array:
            nodes = Nodes.of(problem, jnp.exp(log_x), gap)
            sums = pair_sums(problem.modes, nodes.inverse_ridge, nodes.inverse_ridge)
            return sums.G + sums.h_ab + (0 if nodes.chain is None else nodes.chain.added) - df

        still = lax.stop_gradient((self, df, gap))
        low = jnp.full_like(df, -_LOG_RANGE)
        log_x = roots.bisected(lambda at: excess(at, *still) >= 0, low, 1.8 * _LOG_RANGE, 62)
        log_x = roots.as_root(log_x, lambda at: excess(at, self, df, gap))
        x = Nodes.of(self, jnp.exp(log_x), gap).inverse_ridge
        return self.modes.trace / (x * self.kept(gap))

    def beyond_size(self, x: Array) -> tuple[Array, Array]:
        """df − size at this 1/κ, as the difference of two positive sums that keep their digits.

        Fully learned modes are counted apart, so that only what they miss is rounded.
        """
        learned, missed = shares(self.modes, x)
        counts, is_learned = along_last(self.modes.counts, x), learned.real > 0.5
        spare = (jnp.where(is_learned, counts, 0).sum(axis=-1) - self.size) - self.slip
        rising = jnp.where(is_learned, 0, counts * learned).sum(axis=-1)
        falling = jnp.where(is_learned, counts * missed, 0).sum(axis=-1)
        rising += padded(self.modes.tail, x) * x + jnp.where(spare > 0, spare, 0)
        return rising, falling - jnp.where(spare > 0, 0, spare)

    def mismatch(self, gap: Array, ridge: Array) -> Array:
        """df + gap − size."""
        nodes = Nodes.at(self, ridge, gap)
        rising, falling = self.beyond_size(nodes.inverse_ridge)
        return rising - falling + gap + (0 if nodes.chain is None else nodes.chain.added)

    def newton_step(self, gap: Array, ridge: Array) -> Array:
        """In log gap."""
        value, slope = jax.jvp(lambda at: self.mismatch(at, ridge), (gap,), (gap,))
        return value / slope

    def elasticity(self, gap: Array, ridge: Array) -> Array:
        """The slope of log gap in log ridge, at a root."""
        by_ridge = jax.jvp(lambda at: self.mismatch(gap, at), (ridge,), (ridge,))[1]
        return -by_ridge / jax.jvp(lambda at: self.mismatch(at, ridge), (gap,), (gap,))[1]


class Nodes(NamedTuple):
    """The ridge members that one trained member is made of."""

    inverse_ridge: Array
    """Of the ridge at which the sums over the modes are taken."""
    a: Array
    b: Array
    chain: Chain | None

    @classmethod
    def at(cls, problem: Problem, ridges: Array, gaps: Array) -> "Nodes":
        return cls.of(problem, problem.inverse_ridge(gaps, ridges), gaps)

    @classmethod
    def of(cls, problem: Problem, x: Array, gaps: Array, is_free: Any = False) -> "Nodes":
        """From one over the ridge that the last layer feels."""
        a, b = problem.gaps(gaps)
        if problem.layers is None:
            return cls(x, a, b, None)
        chain = problem.layers.chain(x, a, problem.width, is_free)
        return cls(chain.x, a, b, chain)

    def paired(self, other: "Nodes", problem: Problem, by_law: Sequence[Sums] = ()) -> Pair:
        """`problem` is the other's. The sums are taken over its modes, unless they are known."""
        x, modes = self.inverse_ridge, problem.modes
        sums, *tested = by_law or [pair_sums(law, x, other.inverse_ridge) for law in modes.laws]
        flat = Pair(
            problem.width, other.a, problem.rows, self.b, other.b, sums, padded(modes.trace, x) / x,
            Shifted.of(tested[0], sums) if tested else None,
        )  # fmt: skip
        if problem.layers is None:
            return flat
        assert self.chain and other.chain
        return DeepPair(flat, self.a, self.chain, other.chain, problem.layers).pair()


def _halved(problem: Problem, ridge: Array, halvings: int) -> Array:
    def is_past(log_share: Array) -> Array:
        return problem.mismatch(problem.size * jnp.exp(log_share), ridge) > 0

    return problem.size * jnp.exp(roots.bisected(is_past, -_LOG_RANGE, _LOG_RANGE, halvings))


def real_gap(problem: Problem, ridge: Array) -> Array:
    """The gap at a positive ridge."""
    gap = _halved(*lax.stop_gradient((problem, ridge)), _FINE_HALVINGS)
    return roots.as_root(gap, lambda at: problem.mismatch(at, ridge))


def gaps_along(problem: Problem, ridges: Array, count: Array | None = None) -> Array:
    """The gap at each ridge of a path that starts beside the positive axis, in short steps.

    It is NaN from wherever Newton's method has not settled on the physical root. Past the first
    `count` ridges it is not solved for.
    """
    still, path = lax.stop_gradient((problem, ridges))

    def arrive(gap: Array, ridge: Array, steps: Any) -> Array:
        def improve(_: Any, state: tuple[Array, Array]) -> tuple[Array, Array]:
            step = still.newton_step(state[0], ridge)
            # The exponential of the step, to second order.
            return state[0] * (2 - step) / (2 + step), step

        gap, step = lax.fori_loop(0, steps, improve, (gap, 0 * gap))
        is_physical = gap.imag * jnp.sign(ridge.imag) >= -_LAST_STEP * jnp.abs(gap)
        return jnp.where((jnp.abs(step) < _LAST_STEP) & (is_physical | (steps == 0)), gap, jnp.nan)

    def advance(state: tuple[Array, Array], place: tuple[Array, Array]) -> tuple[Any, Array]:
        (gap, before), (index, ridge) = state, place
        steps = _NEWTON_STEPS if count is None else jnp.where(index < count, _NEWTON_STEPS, 0)
        if still.layers is None:
            return (gap := arrive(gap, ridge, steps), ridge), gap
        # Each layer magnifies a turn of the ridge, so the root is followed along its tangent.
        strides = -(-still.layers.most // _LAYERS_A_STRIDE)
        turn = (ridge / before) ** (1 / strides)

        def stride(_: Any, now: tuple[Array, Array]) -> tuple[Array, Array]:
            ahead = now[1] * turn
            return arrive(now[0] * turn ** still.elasticity(*now), ahead, steps), ahead

        return (gap := lax.fori_loop(0, strides, stride, state)[0], ridge), gap

    real = jnp.abs(path[0])
    start = _halved(still, real, _ROUGH_HALVINGS if still.layers is None else _FINE_HALVINGS)
    first = (start.astype(path.dtype), real.astype(path.dtype))
    _, gaps = lax.scan(advance, first, (jnp.arange(len(path)), path))
    return roots.as_root(gaps, lambda at: jax.vmap(problem.mismatch)(at, ridges))
