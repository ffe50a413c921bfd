"""The ridge with the least test error, found without solving any fixed point.

At any x = 1/κ of the first layer, the gaps, the ridge and the error are all explicit. The ridge is
convex in κ, so a part of Newton's step towards λ = 0 lowers it by about that part, and never passes
the ridgeless κ. Such steps scan the ridges logarithmically.
"""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from rftheory.solvers import generated
from rftheory.solvers.engine import Fields, Setup
from rftheory.solvers.numerics import dips
from rftheory.solvers.readouts import ridge
from rftheory.solvers.sources.complex_roots import Nodes, Problem

# What a step leaves of the ridge: four steps to a decade, and long ones once κ has all but stopped.
_FINE, _COARSE = 0.56, 1e-3
# While every mode and the whole member have learned less than this share, the error is a parabola.
_UNTRAINED = 0.03
# Before the first share and after the last, the error is that of the bound to within rounding.
_FIRST, _LAST = 1e-18, 1e-8
# A shorter step in κ would be lost to rounding.
_RESOLVED = 1e-14


def best_ridge(setup: Setup) -> Fields:
    """The `best` local minimum from `low` to `high`. The scan is coarse below the ridge `fine`."""
    setup = setup.with_finite_budget()
    low, high, fine = (setup.cells[name] for name in ("low", "high", "fine"))
    problem = Problem.of(setup.source.modes, setup.source.layers, *setup.sizes())
    untrained = _untrained(problem)

    def explicit(x: Array) -> tuple[Array, ...]:
        last, gap = _last_layer(problem, x)
        nodes = Nodes.of(problem, last, gap)
        (load,) = generated.root.load(problem.width, problem.rows, last)
        total = ridge.terms(setup, nodes.paired(nodes, problem), has_limits=False)["total"]
        return total, last, gap, nodes.a * nodes.b * problem.modes.ridge_unit / load

    def curve(x: Array) -> dips.Point:
        (total, last, gap, place), (slope, rise, _, fall) = jax.jvp(explicit, (x,), (x,))
        # The shares of the first and of the last layer's κ that Newton's whole step would take.
        newton = -place / fall
        left = newton * rise / last
        kept = jnp.where(place < fine, _COARSE, jnp.clip(3 * left, _COARSE, _FINE))
        ahead = jnp.maximum(x / (1 - (1 - kept) * newton), untrained)
        is_over = (left < _LAST) | (newton < _RESOLVED)
        ahead = jnp.where(gap > 0, jnp.where(is_over, jnp.inf, ahead), jnp.nan)
        return dips.Point(place, total, slope / x, ahead)

    return {"best": dips.lowest_dip(curve, _FIRST * untrained, low, high)}


def _untrained(problem: Problem) -> Array:
    """The x up to which hardly anything is learned. No layer adds more than its own x to df."""
    layers, largest = problem.layers, problem.modes.eigenvalues.max(axis=-1)
    if layers is None:
        return _UNTRAINED * jnp.minimum(problem.size, 1 / largest)
    last = jnp.minimum(problem.size / layers.depth, 1 / jnp.maximum(largest, layers.mean))
    return _UNTRAINED * last * layers.gain ** (layers.depth - 1)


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
