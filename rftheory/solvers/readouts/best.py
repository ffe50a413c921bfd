"""The ridge or the time with the least test error.

At any x = 1/κ of the first layer, the gaps, the ridge and the error are all explicit, so the best
ridge needs no fixed point. The ridge is convex in κ. A part of Newton's step towards λ = 0 thus
lowers it by about that part, and never passes the ridgeless κ.

Both scans take short steps only while the member is learning: from when it has learned a little,
until κ has all but stopped.
"""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from rftheory.solvers import generated
from rftheory.solvers.engine import Fields, Setup
from rftheory.solvers.numerics import dips
from rftheory.solvers.pairs.products import Pair
from rftheory.solvers.readouts import flow, ridge
from rftheory.solvers.sources.complex_roots import Nodes, Problem
from rftheory.solvers.sources.table import Tabulated

# What a step leaves of the ridge: four steps to a decade, or one to three decades.
_FINE, _COARSE = 0.56, 1e-3
# While every mode and the whole member have learned less than this share, the error is a parabola.
_UNTRAINED = 0.03
# Before the first share and after the last, the error is that of the bound to within rounding.
_FIRST, _LAST = 1e-16, 1e-8
# A shorter step in κ would be lost to rounding.
_RESOLVED = 1e-14
# Gradient flow has converged once the error's slope in log t is below the error of its contour.
_FLAT = 1e-10


def best_ridge(setup: Setup) -> Fields:
    """The `best` local minimum from `low` to `high`. The scan is coarse below the ridge `fine`."""
    setup = setup.with_finite_budget()
    source, sizes, weights = setup.source, setup.sizes(), setup.rows.weights
    low, high, fine = (setup.cells[name] for name in ("low", "high", "fine"))
    if isinstance(source, Tabulated):
        untrained = _UNTRAINED * jnp.minimum(jnp.minimum(*(size.value for size in sizes)), 1)
    else:
        problem = Problem.of(source.modes, layers := source.layers, *sizes)
        untrained = _untrained(problem) * (layers.gain ** (layers.depth - 1) if layers else 1)

    def pair_at(x: Array) -> tuple[Pair, Array]:
        """And the last layer's x."""
        if isinstance(source, Tabulated):
            return source.pair_at(*sizes, x), x
        last, gap = _last_layer(problem, x)
        return (nodes := Nodes.of(problem, last, gap)).paired(nodes, problem), last

    def explicit(x: Array) -> tuple[Array, ...]:
        pair, last = pair_at(x)
        (load,) = generated.root.load(pair.width, pair.rows, last)
        product = jnp.where(pair.a > 0, pair.a * pair.b, 0.0)
        total = ridge.terms(setup, pair, has_limits=False)["total"]
        return total, last, product * source.ridge_unit / load, pair.b / pair.rows

    def curve(x: Array) -> dips.Point:
        (total, last, place, residual), (slope, rise, fall, _) = jax.jvp(explicit, (x,), (x,))
        # The shares of the first and of the last layer's κ that Newton's whole step would take.
        newton = -place / fall
        left = newton * rise / last
        ahead = jnp.maximum(x / (1 - (1 - _kept(left, place < fine)) * newton), untrained)
        is_over = (left < _LAST) | (newton < _RESOLVED)
        ahead = jnp.where(place > 0, jnp.where(is_over, jnp.inf, ahead), jnp.nan)
        place *= 1 if weights is None else weights.scale(residual)
        return dips.Point(place, total, slope / x, ahead)

    return {"best": dips.lowest_dip(curve, _FIRST * untrained, low, high)}


def best_time(setup: Setup) -> Fields:
    """Likewise. A time acts as one over a ridge."""
    setup = setup.with_finite_budget()
    source, cells = setup.source, setup.cells
    untrained = _untrained(Problem.of(source.modes, source.layers, *setup.sizes()))
    untrained = 1 / (source.ridge_unit / untrained + cells["ridge"] / _UNTRAINED)
    # An infinite ridge leaves nothing to learn, at any time.
    untrained = jnp.where(untrained > 0, untrained, 1.0)

    def stopped(time: Array) -> tuple[Array, Array]:
        return setup.with_cells(time=time).in_each_cell(flow.total_and_pace)

    def curve(time: Array) -> dips.Point:
        total, slope, left = jax.jvp(stopped, (time,), (time,), has_aux=True)
        ahead = jnp.maximum(time / _kept(left, 1 / time < cells["fine"]), untrained)
        doubt = _FLAT * jnp.sqrt(total * (total + source.modes.powers.sum(axis=-1)))
        is_flat = (3 * left < _FINE) & (jnp.abs(slope) <= doubt)
        ahead = jnp.where(is_flat | (left < _LAST), jnp.inf, ahead)
        return dips.Point(1 / time, total, jnp.where(is_flat, 0.0, slope / time), ahead)

    best = dips.lowest_dip(curve, _FIRST * untrained, 1 / cells["high"], 1 / cells["low"])
    return {"best": jnp.clip(1 / best, cells["low"], cells["high"])}


def _kept(left: Array, is_far: Array) -> Array:
    """`left` is the slope of log κ in log λ, which is about the share of κ that is left to lose."""
    return jnp.where(is_far, _COARSE, jnp.clip(3 * left, _COARSE, _FINE))


def _untrained(problem: Problem) -> Array:
    """The last layer's x up to which little is learned. No layer adds more than that x to df."""
    layers, largest = problem.layers, problem.modes.eigenvalues.max(axis=-1)
    if layers is None:
        return _UNTRAINED * jnp.minimum(problem.size, 1 / largest)
    return _UNTRAINED * jnp.minimum(
        problem.size / layers.depth, 1 / jnp.maximum(largest, layers.mean)
    )


def _last_layer(problem: Problem, x: Array) -> tuple[Array, Array]:
    """Its 1/κ̄ and its smaller gap, from the first layer's. This undoes `Layers.chain`."""
    rising, falling = problem.beyond_size(x)
    if (layers := problem.layers) is None:
        return x, falling - rising

    def ascend(state: tuple[Array, Array], number: Array, _: None) -> Any:
        x, gap = state
        below = generated.layers.layer_below(1.0, problem.gaps(gap)[0], 0.0, problem.width, gain)
        above = x / below.x
        found = (above, gap - layers.tail * above)
        return tuple(jnp.where(number > 0, *pair) for pair in zip(found, state, strict=True)), None

    gain = layers.gain
    (x, gap), _ = layers.scan(ascend, (x, falling - rising))
    return x, gap - layers.mean * x / (1 + layers.mean * x)
