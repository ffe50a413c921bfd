"""Gradient flow. A partly trained member is a weighted average of ridge members at complex ridges.

Every term is then a quadratic form in the pair relation.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from rftheory.core.comparison import zero_where
from rftheory.solvers.engine import Fields, Setup
from rftheory.solvers.numerics import contours
from rftheory.solvers.numerics.arrays import as_first, as_second, mirrored, or_one
from rftheory.solvers.numerics.exact import Exact
from rftheory.solvers.pairs import mixtures, products
from rftheory.solvers.pairs.equal import Standing
from rftheory.solvers.readouts import ridge
from rftheory.solvers.sources.complex_roots import Nodes, Problem, gaps_along

_SHORTEST, _LARGEST_RIDGE = 1e-45, 1e70
# A member that has converged is paired with a stopped one as if it had run for this long.
LONGEST = 1e45
_ROUNDING = 1e-13


@dataclass(frozen=True)
class GradientFlow:
    converges: bool = True
    """Whether any time may be infinite. The ridge readout then answers there."""

    def __call__(self, setup: Setup) -> Fields:
        setup = setup.with_finite_budget()
        times = setup.listed("time", jnp.inf)
        is_over = jnp.isinf(times)
        at_end = setup.with_listed("ridge", or_one(setup.listed("ridge"), ~is_over))
        if setup.is_mixture:
            by_pair = setup.with_listed("time", jnp.minimum(times, LONGEST)).in_each_cell(_of_pairs)
            if self.converges:
                are_over = as_first(is_over) & as_second(is_over)
                by_pair = _where(are_over, ridge.of_pairs(at_end), by_pair)
            return ridge.weighed(setup, by_pair, _ROUNDING)
        fields, is_single = setup.with_cells(time=or_one(times, is_over)).in_each_cell(_of_equal)
        if not self.converges:
            return fields | {"standing": Standing(is_single)}
        converged = ridge.ridge(at_end)
        standing = Standing(is_single, near_limit=converged["standing"].near_limit)
        return _where(is_over, converged, fields) | {"standing": standing}


def _where(is_over: Array, converged: Fields, stopped: Fields) -> Fields:
    return {name: jnp.where(is_over, converged[name], value) for name, value in stopped.items()}


def _ridges(problem: Problem, penalty: Array, time: Array) -> Array:
    unit = problem.modes.ridge_unit
    shifts = contours.flow_rule()[0] / (time * unit + _SHORTEST)
    return jnp.where(jnp.isinf(penalty), _LARGEST_RIDGE, penalty / unit) + shifts


def nodes_of(problem: Problem, penalty: Array, time: Array) -> Nodes:
    ridges = _ridges(problem, penalty, time)
    return Nodes.at(problem, ridges, gaps_along(problem, ridges))


def averaged(fields: Fields, names: Sequence[str]) -> dict[str, Array]:
    """Over the upper nodes of one member, and all the nodes of the other."""
    weights = jnp.asarray(contours.flow_rule()[1])
    both = as_first(weights) * as_second(mirrored(weights))
    return {name: 2 * (both * fields[name]).sum().real for name in names}


def _problem(cell: Setup, sizes: tuple[Exact, Exact]) -> Problem:
    return Problem.of(cell.source.modes, cell.source.layers, *sizes, cell.rows.weights)


def state_of(problem: Problem, nodes: Nodes, is_untrained: Array) -> dict[str, Array]:
    """A trained member's df and df₂. Its κ is that of the ridge fit which has the same df."""
    pair = as_first(nodes).paired(as_second(mirrored(nodes)), problem)
    gaps = {"gap": jnp.where(problem.is_narrow, pair.a, pair.b)}
    df, df2, gap = averaged(pair.state | gaps, ("df", "df2", "gap")).values()
    kappa = problem.kappa_with(df, jnp.maximum(gap, 0))
    return {
        "kappa": jnp.where(is_untrained, jnp.inf, kappa),
        **{n: zero_where(is_untrained, jnp.maximum(v, 0)) for n, v in (("df", df), ("df2", df2))},
    }


def _of_equal(cell: Setup) -> tuple[Fields, Array]:
    problem, penalty, time = _problem(cell, cell.sizes()), cell.cells["ridge"], cell.cells["time"]
    nodes = nodes_of(problem, penalty, time)
    pair = as_first(nodes).paired(as_second(mirrored(nodes)), problem)
    fields = ridge.terms(cell, pair, has_limits=False)
    names = (*products.LINEAR_FIELDS, *["disagreement"] * cell.with_state)
    state = state_of(problem, nodes, jnp.isinf(penalty) | (time == 0)) if cell.with_state else {}
    return products.completed(averaged(fields, names)) | state, fields["standing"].is_single


def total_and_pace(cell: Setup) -> tuple[Array, Array]:
    """The test error, and about how fast the last layer's log κ falls with log t."""
    problem = _problem(cell, cell.sizes())
    ridges = _ridges(problem, cell.cells["ridge"], cell.cells["time"])
    nodes = Nodes.at(problem, ridges, gaps := gaps_along(problem, ridges))
    pair = as_first(nodes).paired(as_second(mirrored(nodes)), problem)
    (total,) = averaged(ridge.terms(cell, pair, has_limits=False), ["total"]).values()
    x, shifts = problem.inverse_ridge(gaps, ridges), contours.flow_rule()[0]
    return total, jnp.abs(x[0] / x[1] - 1) / abs(shifts[1] / shifts[0] - 1)


def _of_pairs(cell: Setup) -> dict[str, Array]:
    """With each member stopped at its own time."""
    noise_std, sizes = cell.cells["noise_std"] * cell.source.noise_unit, cell.sizes()

    def member(own: tuple[Exact, Exact], penalty: Array, time: Array) -> tuple[Nodes, Fields]:
        nodes = nodes_of(problem := _problem(cell, own), penalty, time)
        is_untrained = jnp.isinf(penalty) | (time == 0)
        return nodes, state_of(problem, nodes, is_untrained) if cell.with_state else {}

    def of_pair(first: Nodes, second: Nodes, theirs: tuple[Exact, Exact], is_own: Array) -> Any:
        pair = as_first(first).paired(as_second(mirrored(second)), _problem(cell, theirs))
        added = mixtures.by_pair(pair, is_own, noise_std, cell.rows, has_limits=False)
        return averaged(added, products.LINEAR_FIELDS)

    nodes, state = jax.vmap(member)(sizes, cell.listed("ridge"), cell.listed("time"))
    with_each = jax.vmap(of_pair, (None, 0, 0, 0))
    by_pair = jax.lax.map(
        lambda row: with_each(row[0], nodes, sizes, row[1]), (nodes, jnp.eye(len(nodes.a)))
    )
    return by_pair | {name: jnp.diag(values) for name, values in state.items()}
