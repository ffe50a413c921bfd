"""One kernel for every built-in model: a source, a budget, rows and a readout, put together."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from rftheory.solvers.budgets import Budget, budget_of
from rftheory.solvers.numerics.arrays import mixing_real_and_complex, or_one, repeated
from rftheory.solvers.numerics.exact import Exact
from rftheory.solvers.pairs.products import Pair
from rftheory.solvers.rows import Rows
from rftheory.solvers.sources.protocol import Cells, Source

Fields = dict[str, Any]
_ENDLESS_BUDGET, _ENDLESS_ROWS = 1e35, 1e60
_FROM_ROWS = ("samp", "noise", "x", "px", "x_noise", "px_noise")


@dataclass(frozen=True)
class Setup:
    """What a readout is given. Each part is read from the `cells`, which have one shape.

    A parameter that is absent has its neutral value. A mixture's cells hold each member's
    `width_1`, `ridge_1` and so on.
    """

    source_of: Callable[[Cells, Any], Source]
    constants: Any
    cells: Cells
    with_state: bool = False
    """Whether κ, df, df₂ and the disagreement are wanted."""

    @cached_property
    def source(self) -> Source:
        return self.source_of(self.cells, self.constants)

    @cached_property
    def budget(self) -> Budget:
        modes = self.source.modes if "depth" in self.cells else None
        return budget_of(self.cells, modes and modes.ridge_unit / modes.trace)

    @cached_property
    def rows(self) -> Rows:
        return Rows.of(
            self.cells, float(self._listed_members) if self.is_mixture else self.cells["k"]
        )

    @property
    def _listed_members(self) -> int:
        return sum(key.startswith("ridge_") for key in self.cells)

    @property
    def is_mixture(self) -> bool:
        return "k" not in self.cells

    @property
    def is_plain(self) -> bool:
        """Whether two members have all their rows and none of their features in common."""
        return self.budget.common is None and self.rows.are_all

    def listed(self, name: str, default: float | None = None) -> Array:
        """A parameter of the members. Those of a mixture lie along a further last axis."""
        if not self.is_mixture:
            return self.cells[name]
        values = (self.cells.get(f"{name}_{n + 1}", default) for n in range(self._listed_members))
        return jnp.stack(jnp.broadcast_arrays(self.cells["ridge_1"], *values)[1:], axis=-1)  # type: ignore[arg-type]

    def with_listed(self, name: str, values: Array) -> "Setup":
        if not self.is_mixture:
            return self.with_cells(**{name: values})
        return self.with_cells(
            **{f"{name}_{n + 1}": values[..., n] for n in range(values.shape[-1])}
        )

    def with_cells(self, **changes: Array) -> "Setup":
        return replace(self, cells={**self.cells, **changes})

    def sizes(self) -> tuple[Exact, Exact]:
        """Each member's width and rows, in the source's unit."""
        source, given = self.source, self.listed("width")
        rows = self.rows.size(Exact(self.cells["samples"]))
        if self.is_mixture:
            return source.counted(given), jax.tree.map(lambda size: repeated(size, given), rows)
        return jax.tree.map(Exact, self.budget).width(source.counted(given)), rows

    def pair(self, ridge: Array) -> Pair:
        """A member with one like it, or the matrix of a mixture's pairs, at real ridges."""
        return self.source.pair(*self.sizes(), self.equal_ridge(ridge), self.is_mixture)

    def equal_ridge(self, ridge: Array) -> Array:
        """The real ridge at which a member's rows, with equal weights, have its fixed point."""
        if self.rows.weights is None:
            return ridge
        still = replace(self, cells=lax.stop_gradient(self.cells))
        return self.rows.weights.equal_ridge(ridge, self._residual, still._residual)

    def _residual(self, ridge: Array) -> Array:
        pair = self.source.pair(*self.sizes(), ridge)
        return pair.b / pair.rows

    def member_width(self) -> Array:
        """In the unit in which the budget was given."""
        given = self.cells["width"]
        if "depth" not in self.cells:
            return self.budget.width(given)
        whole = self.source.counted(or_one(given, jnp.isinf(given))).value
        return given * (self.budget.width(whole) / whole)

    def with_finite_budget(self) -> "Setup":
        """An infinite budget as one so large that the rest is far below rounding.

        Plain members are then exactly alike, as endless members of that whole width would be.
        """
        if self.is_mixture:
            return self
        is_endless = jnp.isinf(self.cells["width"])
        changes = {"width": _ENDLESS_BUDGET, "split": 0.0} | (
            {"k": jnp.inf} if self.is_plain else {}
        )
        return self.with_cells(
            **{name: jnp.where(is_endless, v, self.cells[name]) for name, v in changes.items()}
        )

    def without_traces_of_rows(self, fields: Fields) -> Fields:
        """The variances that infinitely many rows remove are exactly zero."""
        is_endless = self.cells["samples"] == _ENDLESS_ROWS
        return fields | {name: jnp.where(is_endless, 0.0, fields[name]) for name in _FROM_ROWS}

    def in_each_cell(self, function: Callable[["Setup"], Any], batch: int | None = None) -> Any:
        """For a function of one cell's numbers. The cells go all at once, or in batches."""
        shape, flat = self.cells["samples"].shape, jax.tree.map(jnp.ravel, dict(self.cells))

        def of_cell(cell: Cells) -> Any:
            return function(replace(self, cells=cell))

        with mixing_real_and_complex():
            if batch is None or len(flat["samples"]) <= batch:
                by_cell = jax.vmap(of_cell)(flat)
            else:
                by_cell = jax.lax.map(of_cell, flat, batch_size=batch)
        return jax.tree.map(lambda values: values.reshape(shape + values.shape[1:]), by_cell)


@dataclass(frozen=True)
class Kernel:
    """Equal ones share their compiled code."""

    source: Callable[[Cells, Any], Source]
    readout: Callable[[Setup], Fields]
    with_state: bool = True

    def __call__(
        self, *, constants: Any = None, variant: "Kernel | None" = None, **inputs: Array
    ) -> Fields:
        """A `variant` has the same parts, set up for one call's arguments."""
        parts, cells = variant or self, _under_common_names(inputs)
        # Infinitely many rows are so many that the rest is far below rounding.
        setup = Setup(parts.source, constants, cells, parts.with_state).with_cells(
            samples=jnp.minimum(cells["samples"], _ENDLESS_ROWS)
        )
        widths = {} if setup.is_mixture else {"member_width": setup.member_width()}
        return parts.readout(setup) | widths


def _under_common_names(inputs: Mapping[str, Array]) -> Cells:
    """Ratios to D and to N go by the names of the counts, with `is_p_over_d` to tell them apart."""
    names = {"p_over_n": "width", "p_over_d": "width", "n_over_d": "samples"}
    cells = {names.get(name[:8], name[:8]) + name[8:]: value for name, value in inputs.items()}
    if "n_over_d" in inputs and "is_p_over_d" not in inputs:
        cells["is_p_over_d"] = jnp.full_like(inputs["n_over_d"], "p_over_d_1" in inputs)
    return cells
