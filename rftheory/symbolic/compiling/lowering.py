"""A design as the numbers that the engine takes, for what its formulas cannot give."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import sympy as sp
from jax import Array

from rftheory.core.codegen import as_function
from rftheory.core.model import Setting
from rftheory.models.gaussian import GAUSSIAN_INPUTS
from rftheory.models.readouts import with_stopping
from rftheory.models.sources import Extent, Need, Source
from rftheory.models.spectral import OfSpectrum
from rftheory.solvers.engine import Fields, Setup
from rftheory.solvers.readouts import designs, flow
from rftheory.solvers.sources import deep
from rftheory.symbolic.algebra import symbols as sym
from rftheory.symbolic.derived.design_formulas import Origin
from rftheory.symbolic.derived.spectrum_forms import OwnForm
from rftheory.symbolic.theory import pair
from rftheory.symbolic.theory.designs import Ensemble, Pair


def why_not(origin: Origin) -> str | None:
    """Why the engine cannot take this design, if it cannot."""
    design, form = origin
    if isinstance(form, OwnForm):
        return (
            "Gradient flow needs the modes themselves, and not only df and t. List them in a "
            "Spectrum, and pass that to derive"
        )
    if any(member.widths != (member.width,) * design.depth for member in design.members):
        return "Gradient flow is for members of one depth, whose layers each have one width"
    return None


def _kind(design: Ensemble, own: Pair) -> designs.Kind:
    member = design.members[own.first]
    draws = member.rows / sym.samples if member.bootstrap else 0
    return designs.Kind(
        member.width, member.distinct, member.ridge, draws, own.weight, own.contrast
    )


def _overlap(design: Ensemble, two: Pair) -> designs.Overlap:
    first, second = design.members[two.first], design.members[two.second]
    common = two.features / first.width + sp.Rational(two.layers, design.depth)
    ratio = pair.train_ratio(first.distinct, second.distinct, two.rows, sym.samples)
    slopes = (ratio, ratio.diff(pair.b_a), ratio.diff(pair.b_b), ratio.diff(pair.b_a, pair.b_b))
    return designs.Overlap(
        two.first, two.second, sp.factor(two.rows / second.distinct), sp.factor(common), two.weight,
        two.contrast, *(slope.subs({pair.b_a: 0, pair.b_b: 0}) for slope in slopes),
    )  # fmt: skip


class Lowered:
    """Called with a kernel's arguments, it gives the fields at their `time`."""

    def __init__(self, origin: Origin) -> None:
        self.design, self.form = origin
        spectrum = getattr(self.form, "spectrum", None)
        self.source: Source = GAUSSIAN_INPUTS if spectrum is None else OfSpectrum(spectrum)
        self.needs: list[Need] = ["layers" if self.design.depth > 1 else "modes"]

    @cached_property
    def _listed(self) -> tuple[Callable[[Mapping[str, Any]], Any], ...]:
        """The kinds and the overlaps, as functions of one cell's arguments."""
        pairs = self.design.pairs + self.design.twins
        kinds = [_kind(self.design, entry) for entry in pairs if entry.is_own]
        overlaps = [_overlap(self.design, entry) for entry in pairs if not entry.is_own]
        return self._stacked(kinds), self._stacked(overlaps)

    def _stacked(self, records: list[Any]) -> Callable[[Mapping[str, Any]], Any]:
        values = [sp.sympify(v).xreplace(self.form.sizes) for record in records for v in record]
        symbols = sorted(sym.symbols_in(*values), key=str)
        function = as_function(symbols, values)

        def stacked(given: Mapping[str, Any]) -> Any:
            values = function(*(given[symbol.name] for symbol in symbols))
            *found, _ = jnp.broadcast_arrays(*values, given["noise_std"])
            rows = jnp.stack(found).astype(float).reshape(len(records), -1, *found[0].shape)
            return type(records[0])(*rows.swapaxes(0, 1))

        return stacked

    def __call__(self, inputs: Mapping[str, Array], time: Any, with_state: bool) -> Fields:
        like, depth = inputs["noise_std"], self.design.depth
        # A user's symbol may have the name of anything that the engine reads.
        cells = {f"given_{name}": value for name, value in inputs.items()}
        cells |= {name: inputs[name] for name in inputs.keys() & {*sym.BY_NAME}}
        cells |= {
            "samples": inputs["n_over_d" if self.form.has_ratios else "samples"],
            "is_p_over_d": like * 0,
        }
        cells |= {"time": jnp.minimum(jnp.broadcast_to(time, like.shape), flow.LONGEST)}
        cells |= {"depth": jnp.full_like(like, depth)} if depth > 1 else {}
        has_weights = any(member.bootstrap for member in self.design.members)

        def of_cell(cell: Setup) -> Fields:
            given = {name: cell.cells[f"given_{name}"] for name in inputs}
            kinds, overlaps = (listed(given) for listed in self._listed)
            return designs.of_design(cell, kinds, overlaps, self.design.draws_rows, has_weights)

        source = deep.OfCells(self.source.solver(None), depth)
        return Setup(source, self.source.constants(self.needs), cells, with_state).in_each_cell(
            of_cell
        )

    def extent(self, setting: Setting, compares: bool) -> Extent | None:
        """What the members ask of a spectrum, unless a size is sought or traced."""
        arrays = {"ridge": np.ones(())} | setting.arrays
        if {"width", "samples", *map(str, self.design.symbols)} - {"input_dim", *arrays}:
            return None
        with jax.enable_x64(True), jax.ensure_compile_time_eval():
            cells = dict(zip(arrays, np.broadcast_arrays(*arrays.values()), strict=True))
            width, rows, ridge = map(np.asarray, self._listed[0](cells)[:3])
        sizes = (arrays["width"], arrays["samples"]) if compares else (width, rows)
        ridge = with_stopping(ridge, arrays.get("time", np.inf))
        is_sought = sym.ridge in self.design.symbols and "ridge" not in setting.arrays
        return Extent(np.minimum(*sizes), width, rows, None if is_sought else ridge)
