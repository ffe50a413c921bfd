"""Heavy-ball SGD with fresh batches and a random start, on any spectrum.

The optimiser is run on each node of a contour around the spectrum, as if that were an eigenvalue.
This gives the weights of the ridge members that the mean iterate is made of, and the variances
that the start and the batches add. One call takes a row of cells that differ only in `iterations`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from rftheory.solvers import generated
from rftheory.solvers.engine import Fields, Setup
from rftheory.solvers.numerics import contours
from rftheory.solvers.numerics.arrays import as_first, as_second, mirrored, mixing_real_and_complex
from rftheory.solvers.pairs import products
from rftheory.solvers.pairs.products import Sums
from rftheory.solvers.readouts import ridge, stability
from rftheory.solvers.sources.complex_roots import Nodes, Problem, gaps_along
from rftheory.solvers.sources.modes import pair_sums

_BLOCK_PANELS = 4
_BLOCK = _BLOCK_PANELS * contours.PANEL_NODES
"""The products are formed for this many nodes at a time, and only for those that are in use."""
_FIELDS = products.LINEAR_FIELDS[:5]
# The contour's weights sum to zero. The rest goes to members that predict zero, which come first.
_ENDLESS_RIDGES = 1e60 * (np.arange(contours.PANEL_NODES) + 1j)


class Run(NamedTuple):
    """One member's training, in units of the trace. One that diverges is replaced by a slow one."""

    problem: Problem
    ridge: Array
    step: Array
    momentum: Array
    batch_noise: Array
    top: Array
    largest_rate: Array
    diverges: Array

    @classmethod
    def of(cls, setup: Setup) -> "Run":
        cell, modes = setup.cells, setup.source.modes
        batch, momentum = cell["batch_size"], cell["momentum"]
        problem = Problem.of(modes, setup.source.layers, *setup.sizes())
        is_whole, is_frozen = batch >= problem.rows, jnp.isinf(cell["ridge"])
        (noise,) = generated.training.batch_noise(
            jnp.where(is_whole, 2.0, problem.rows), jnp.where(is_whole, 2.0, batch)
        )
        penalty = jnp.where(is_frozen, 0.0, cell["ridge"]) / modes.ridge_unit
        top, limit = stability.limits(problem, penalty, momentum, noise)
        per_rate = generated.training.step_per_rate(problem.width, modes.outputs)[0] * modes.trace
        largest_rate = jnp.where(is_frozen, 0.0, limit / per_rate)
        diverges = cell["rate"] >= largest_rate
        step = jnp.where(diverges, 1e-6 * (1 - momentum) * limit, cell["rate"] * per_rate)
        return cls(problem, penalty, step, momentum, noise, top, largest_rate, diverges)

    def span(self, steps: Array) -> tuple[Array, ...]:
        """What its contour depends on. The result does not depend on the contour."""
        ends = self.step * self.ridge, self.step * (self.ridge + self.top)
        return lax.stop_gradient((*ends, self.momentum, steps))

    def panels(self, steps: Array) -> Array:
        """In whole blocks, with one for the members that predict zero."""
        return _BLOCK_PANELS * jnp.ceil(
            (1 + contours.panels_needed(*self.span(steps))) / _BLOCK_PANELS
        )


def outlook(setup: Setup) -> Fields:
    """What can be told of any cells without taking a step."""

    def of_cell(cell: Setup) -> Fields:
        run = Run.of(cell)
        return {"largest_rate": run.largest_rate, "panels": run.panels(cell.cells["iterations"])}

    return setup.in_each_cell(of_cell)


class _Contour(NamedTuple):
    z: Array
    weights: Array
    nodes: Nodes
    kappa: Array
    own: list[Sums]
    """On the training inputs, and then on test inputs that differ from them."""
    blocks: Array

    @classmethod
    def of(cls, run: Run, steps: Array, room: int) -> "_Contour":
        problem, (step, penalty) = run.problem, lax.stop_gradient((run.step, run.ridge))
        panels = run.panels(steps)
        nodes, weights = contours.around(run.span(steps), panels - 1, room - 1)
        z = nodes / step - penalty
        endless = jnp.full(len(_ENDLESS_RIDGES), problem.size, z.dtype)
        gaps = gaps_along(problem, -z, (panels - 1) * contours.PANEL_NODES)
        gaps = jnp.concatenate([endless, gaps])
        members = Nodes.at(problem, jnp.concatenate([_ENDLESS_RIDGES, -z]), gaps)
        inverse = members.inverse_ridge
        own = [pair_sums(law, inverse, inverse) for law in problem.modes.laws]
        blocks = (jnp.minimum(panels, room) // _BLOCK_PANELS).astype(jnp.int32)
        return cls(z, weights / step, members, 1 / (inverse * problem.kept(gaps)), own, blocks)

    @property
    def functions(self) -> list[tuple[Array, Array, Array]]:
        """κ, df and t of the modes, for each of `own`."""
        return [(self.kappa, own.G + own.h_ab, own.B + own.u) for own in self.own]


def _train(run: Run, contour: _Contour, start: Array, noise: Array, counts: Array) -> Any:
    """After each of these rising numbers of steps: the nodes' weights, and the added variances.

    Those are (rows, cause). The rows are test rows, new rows like the training ones, and those
    themselves. The causes are the start, and the batches by way of the clean labels and the noise.
    """
    z, live = contour.z, slice(len(_ENDLESS_RIDGES), None)
    added = 0 if contour.nodes.chain is None else contour.nodes.chain.added[live]

    def traces(_: Array, df: Array, t: Array) -> list[Array]:
        given = (z, df[live] + added, t[live], contour.nodes.b[live], run.problem.rows)
        return [2 * contour.weights * trace for trace in generated.training.traces(*given)]

    by_labels, by_noise, on_train, on_new = traces(*contour.functions[0])
    labels = jnp.stack([by_labels, noise * by_noise])
    effects = jnp.stack([traces(*contour.functions[-1])[-1], on_new, on_train])
    (carry,) = generated.training.carry(z, run.ridge, run.step, run.momentum)

    def advance(_: Array, state: Any) -> Any:
        response, before, gain, moments = state
        unfitted, left = generated.training.remains(z, run.ridge, gain)
        from_start = jnp.array([[1.0], [0.0]]) * (start * on_train * left**2)[None]
        by_node = labels * (unfitted**2)[None] + from_start + (on_train * z)[None] * moments[0]
        kick = run.batch_noise * by_node.real.sum(axis=1, keepdims=True)
        moments = generated.training.next_moments(
            *moments, kick=kick, carry=carry[None], step=run.step, momentum=run.momentum
        )  # type: ignore[misc]
        (following,) = generated.training.next_response(response, before, carry, run.momentum)
        return following, response, gain + response, tuple(moments)

    def reach(state: Any, span: Array) -> Any:
        state = lax.fori_loop(span[0], span[1], advance, state)
        _, _, gain, moments = state
        _, left = generated.training.remains(z, run.ridge, gain)
        causes = jnp.vstack([start * left**2, z[None] * moments[0]])
        return state, (contour.weights * gain, (effects @ causes.T).real)

    zero, ends = jnp.zeros_like(z), counts.astype(jnp.int32)
    at_rest = (zero + run.step, zero, zero, (jnp.stack([zero, zero]),) * 3)
    return lax.scan(reach, at_rest, jnp.stack([jnp.pad(ends[:-1], (1, 0)), ends], axis=1))[1]


def _between(is_own: Array, own: Sums, first: Sequence[Array], second: Sequence[Array]) -> Sums:
    """From κ, df and t. Two nodes are never close, so slopes between them keep their digits."""
    apart = (jnp.where(is_own, 0.0, second[0]), *second[1:])
    slopes = generated.spectral.secant_sums(*first, *apart)
    return Sums(
        *(jnp.where(is_own, *pair) for pair in zip(own, (*slopes, slopes[-1]), strict=True))
    )


def _mean_iterate(setup: Setup, run: Run, contour: _Contour, weights: Array) -> dict[str, Array]:
    """The terms of the weighted ridge members, for each row of `weights`."""
    problem, names = run.problem, (*_FIELDS, *products.LINEAR_STATE * setup.with_state)
    by_node = (contour.functions, contour.nodes, contour.own, weights)

    def block(number: Array) -> Any:
        return jax.tree.map(
            lambda values: lax.dynamic_slice_in_dim(values, number * _BLOCK, _BLOCK, -1), by_node
        )

    def add_pair(first: Array, second: Array, totals: Array) -> Array:
        (*mine, own_weights), (*theirs, other_weights) = block(first), mirrored(block(second))
        (functions, nodes, own), (other_functions, others, _) = as_first(mine), as_second(theirs)
        is_own = jnp.eye(_BLOCK, 2 * _BLOCK, dtype=bool) & (first == second)
        sums = [*map(partial(_between, is_own), own, functions, other_functions)]
        found = ridge.terms(setup, nodes.paired(others, problem, sums), has_limits=False)
        forms = jnp.stack([found[name] for name in names]) @ other_weights.T
        # Twice for the mirror image, and twice again for the same two blocks in the other order.
        return (
            totals
            + jnp.where(first == second, 2, 4) * (own_weights.T[None] * forms).sum(axis=1).real
        )

    def add_row(first: Array, totals: Array) -> Array:
        return lax.fori_loop(first, contour.blocks, partial(add_pair, first), totals)

    totals = lax.fori_loop(0, contour.blocks, add_row, jnp.zeros((len(names), len(weights))))
    return dict(zip(names, totals, strict=True))


def _of_row(setup: Setup, counts: Array, panels: int) -> dict[str, Array]:
    cell, modes = setup.cells, setup.source.modes
    run, k, order = Run.of(setup), cell["k"], jnp.argsort(counts)
    noise_std = cell["noise_std"] * setup.source.noise_unit
    start = cell["readout_variance"] * modes.outputs * modes.trace
    rising = jnp.where(run.diverges, 0.0, counts[order])
    contour = _Contour.of(run, rising[-1], panels)
    weights, added = _train(run, contour, start, noise_std**2, rising)
    rest = (0.5 - weights.real.sum(axis=1, keepdims=True)) / len(_ENDLESS_RIDGES)
    weights = jnp.hstack([jnp.repeat(rest, len(_ENDLESS_RIDGES), axis=1), weights])
    found = _mean_iterate(setup, run, contour, weights)

    # What one member adds is independent of the others. Rows that it never saw are new to it.
    if setup.with_state:
        found["disagreement"] += 2 * jnp.maximum(added[:, 0], 0).sum(axis=1)
    on_test, on_new, on_train = jnp.maximum(added, 0).transpose(1, 2, 0) / k
    seen = run.problem.rows / cell["samples"]
    found["init"] += on_test[0] + on_test[1]
    found["noise"] += on_test[2]
    found["train"] += (seen * on_train + (1 - seen) * on_new).sum(axis=0)
    found = products.completed(found) | {
        "from_start": on_test[0],
        "from_batches": on_test[1] + on_test[2],
        "noise_from_batches": on_test[2],
    }
    place = jnp.argsort(order)
    found = {
        name: jnp.where(run.diverges, jnp.inf, values[place]) for name, values in found.items()
    }
    return found | {"largest_rate": jnp.full_like(counts, run.largest_rate)}


@dataclass(frozen=True)
class Steps:
    panels: int
    """At least what `outlook` asks for."""

    def __call__(self, setup: Setup) -> Fields:
        cell = setup.with_cells(**{name: values[0] for name, values in setup.cells.items()})
        with mixing_real_and_complex():
            return _of_row(cell, lax.stop_gradient(setup.cells["iterations"]), self.panels)
