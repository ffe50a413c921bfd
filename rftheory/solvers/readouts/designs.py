"""Gradient flow for any design: kinds of member with their own sizes, ridges and overlaps."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from rftheory.solvers.bootstrap import Weights
from rftheory.solvers.engine import Fields, Setup
from rftheory.solvers.numerics.arrays import as_first, as_second, mirrored
from rftheory.solvers.numerics.exact import Exact
from rftheory.solvers.pairs import equal, products
from rftheory.solvers.pairs.products import Pair, Sharing
from rftheory.solvers.readouts import flow
from rftheory.solvers.rows import Rows
from rftheory.solvers.sources.complex_roots import Problem


class Kind(NamedTuple):
    """Of one cell. Each array lists the kinds of member."""

    width: Any
    rows: Any
    """The distinct ones."""
    ridge: Any
    draws: Any
    """Over N, if they are drawn with replacement, and otherwise zero."""
    weight: Any
    contrast: Any
    """Of a member's product with itself, in the error and in the disagreement."""


class Overlap(NamedTuple):
    """Of one cell. Each array lists the pairs of two different members."""

    first: Any
    second: Any
    rho: Any
    common: Any
    """The share of their features, or of their layers."""
    weight: Any
    contrast: Any
    neither: Any
    by_first: Any
    by_second: Any
    by_both: Any
    """Their product of residuals over E is linear in each one's gap b, with these coefficients."""


def of_design(
    cell: Setup, kinds: Kind, overlaps: Overlap, draws_rows: bool, has_weights: bool
) -> Fields:
    """The fields of `Risk` and `Anova`. The state is that of the first kind."""
    source, samples, time = cell.source, cell.cells["samples"], cell.cells["time"]
    noise_std = cell.cells["noise_std"] * source.noise_unit

    def problem_of(kind: Kind) -> Problem:
        weights = Weights(jnp.where(kind.draws > 0, kind.draws, 1.0), kind.draws > 0)
        sizes = Exact(kind.width), Exact(kind.rows)
        return Problem.of(source.modes, source.layers, *sizes, weights if has_weights else None)

    nodes = jax.vmap(lambda kind: flow.nodes_of(problem_of(kind), kind.ridge, time))(kinds)

    def paired(first: Array, second: Array) -> Pair:
        (mine, one), (theirs, other) = (
            jax.tree.map(lambda listed, at=at: listed[at], (kinds, nodes)) for at in (first, second)
        )
        problem = problem_of(theirs)._replace(rows=mine.rows)
        return as_first(one).paired(as_second(mirrored(other)), problem)

    def of_own(index: Array, kind: Kind) -> Fields:
        rows = Rows(kind.rows / samples, weights=problem_of(kind).weights)
        if not draws_rows:
            rows = Rows(parts=samples / kind.rows, is_partition=True)
        added = equal.own_and_two(paired(index, index), noise_std, 0.0, rows, has_limits=False)[0]
        return flow.averaged(added, products.LINEAR_FIELDS)

    def of_two(two: Overlap) -> Fields:
        pair = paired(two.first.astype(int), two.second.astype(int))
        ratio = two.neither + two.by_first * pair.b
        ratio += (two.by_second + two.by_both * pair.b) * pair.other_b
        parts = pair.parts(Sharing(two.rho, two.common), noise_std, has_limits=False)
        return flow.averaged(pair.added(parts, ratio, has_limits=False), products.LINEAR_FIELDS)

    own, two = jax.vmap(of_own)(jnp.arange(len(kinds.width)), kinds), jax.vmap(of_two)(overlaps)
    linear = {name: kinds.weight @ own[name] + overlaps.weight @ two[name] for name in own}
    if not cell.with_state:
        return products.completed(linear)
    linear["disagreement"] = sum(
        kinds.contrast @ own[name] + overlaps.contrast @ two[name]
        for name in products.LINEAR_FIELDS[:4]
    )
    kind, its_nodes = jax.tree.map(lambda listed: listed[0], (kinds, nodes))
    is_untrained = jnp.isinf(kind.ridge) | (time == 0)
    return products.completed(linear) | flow.state_of(problem_of(kind), its_nodes, is_untrained)
