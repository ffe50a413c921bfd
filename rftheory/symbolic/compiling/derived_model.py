"""A derived ensemble as a `Model`, so that it has maps, optima, plots and verdicts."""

from collections.abc import Collection, Iterable, Mapping
from copy import copy
from dataclasses import replace
from functools import cached_property, lru_cache, partial
from typing import Any

import jax.numpy as jnp
import numpy as np
import sympy as sp
from jax import Array
from numpy.typing import ArrayLike

from rftheory.activations.resolution import ACTIVATION
from rftheory.core import domains
from rftheory.core.evaluation import evaluate
from rftheory.core.model import Model, Setting
from rftheory.core.parameters import ANOVA, OUTPUTS, PARAMETERS, STATE, Parameter
from rftheory.core.results import Floats, Risk
from rftheory.models.readouts import GradientFlow
from rftheory.symbolic.algebra import symbols as sym
from rftheory.symbolic.compiling import lowering
from rftheory.symbolic.compiling.program import Program, limits_of
from rftheory.symbolic.compiling.signature import Signature
from rftheory.symbolic.derived.design_formulas import Origin
from rftheory.symbolic.derived.fields import fields_of, own_fields
from rftheory.symbolic.quantities.roots import ENDLESS, finite

_TERMS = Risk.field_names()


class _Kernel:
    """Of the ensemble, or of the single model. Its formulas answer where a fit has converged."""

    def __init__(self, origin: Origin, is_single: bool) -> None:
        self.fields, self.lowered = own_fields(origin, is_single), lowering.Lowered(origin)
        self.signature = Signature.of([self.fields["train"], self.fields["total"]])
        self.is_sampled = self.lowered.source.kind == "data"
        self._programs: dict[bool, Program] = {}

    def __call__(
        self, *, is_timed: bool = False, converges: bool = True, has_extras: bool = True,
        **inputs: Array,
    ) -> dict[str, Array]:  # fmt: skip
        inputs = {name: finite(name, value) for name, value in inputs.items()}
        if "is_p_over_d" in inputs:
            inputs["p_over_n"] /= jnp.where(inputs["is_p_over_d"] > 0, inputs["n_over_d"], 1.0)
        if "mu_ratio" in inputs.keys() - self.signature.names:
            inputs["mu_star"] = inputs["mu_ratio"] * abs(inputs["mu1"])
        names = [*self.fields] if has_extras else _TERMS
        found = {}
        if is_timed or self.is_sampled:
            found = self.lowered(inputs, inputs["time"] if is_timed else jnp.inf, has_extras)
        if converges and not self.is_sampled:
            if has_extras not in self._programs:
                self._programs[has_extras] = Program([self.fields[name] for name in names])
            program = self._programs[has_extras]
            values = program.evaluate(
                inputs["noise_std"], *(inputs[name] for name in program.names)
            )
            found = {
                name: jnp.where(jnp.isinf(inputs["time"]), value, found[name]) if found else value
                for name, value in zip(names, values, strict=True)
            }
        return found | {"exists": self.signature.one_or_nan(inputs, on="k")}


def _gain_and_cost(few: Mapping[str, Any], many: Mapping[str, Any]) -> tuple[Array, Array]:
    """Where both variances diverge the gain is NaN, which `DerivedModel.limits` then settles."""
    # `increment` asks about K − 1 members, which no check has seen.
    return few["exists"] * few["variance"] - many["variance"], many["bias"] - few["bias"]


def _parameter(symbol: sp.Symbol) -> Parameter:
    kind = "positive" if symbol.is_positive else "nonnegative" if symbol.is_nonnegative else "real"
    domain = domains.COUNT if symbol.is_integer and symbol.is_positive else kind
    # A long name is left as text, since it could hold anything.
    is_letter = symbol.name.isalnum() and (len(symbol.name) < 3 or sp.latex(symbol)[0] == "\\")
    return Parameter(symbol.name, domain, symbol=sp.latex(symbol) if is_letter else "")


class DerivedModel(Model):
    rounding = 1e-12
    kernel: _Kernel

    def __init__(self, origin: Origin) -> None:
        self.origin, self.design_ensemble = origin, origin.design
        self.modes = getattr(origin.spectrum, "spectrum", None)
        many, one = _Kernel(origin, False), _Kernel(origin.single, True)
        self.signature = Signature.of(
            [many.fields["train"], many.fields["total"], one.fields["total"]]
        )
        symbols, ours = self.signature.symbols, sym.BY_NAME.keys()
        names = {*symbols, *["p_over_d"] * ("p_over_n" in symbols)}
        has_activation = not names.isdisjoint(["mu1", "mu_star"])
        optional = {*["time"] * (lowering.why_not(origin) is None), *["mu_ratio"] * has_activation}
        super().__init__(
            "derived",
            [
                *(
                    self._ours(name)
                    for name in PARAMETERS
                    if name in (names & ours) | (optional - names)
                ),
                *(_parameter(symbols[name]) for name in sorted(names - ours)),
            ],
            _TERMS,
            many,
            choices=[ACTIVATION] if has_activation else [],
            extras=[
                output
                for output in (*ANOVA, *(OUTPUTS[name] for name in STATE))
                if output.name in many.fields.keys() - names
            ],
            single=one,
            gain_and_cost=_gain_and_cost,
        )
        self.is_timed = False
        self.cell_cost = (
            self._engine_cost
            if many.is_sampled
            else many.lowered.source.cell_cost(many.lowered.needs)
        )

    def _ours(self, name: str) -> Parameter:
        entry = PARAMETERS[name]
        if name in self.signature.symbols:
            entry = replace(entry, is_optional=False)
        if name in ENDLESS:
            return replace(entry, domain=self.signature.domain(name, is_split=True))
        return replace(entry, default=self.signature.noise_std) if name == "noise_std" else entry

    @property
    def _engine_cost(self) -> int:
        lowered = self.kernel.lowered
        of_source = lowered.source.cell_cost(lowered.needs) * lowered.design.depth
        return GradientFlow().cell_cost(of_source) * (1 + len(lowered.design.pairs))

    @cached_property
    def _timed(self) -> "DerivedModel":
        timed = copy(self)
        vars(timed).update(GradientFlow.overrides, is_timed=True, cell_cost=self._engine_cost)
        return timed

    def specialised(self, names: Collection[str]) -> Model:
        is_timed = "time" in names and "time" not in self.signature.symbols
        return self._timed if is_timed and not self.is_timed else self

    def variant(self, setting: Setting, fields: Collection[str], is_traced: bool) -> dict[str, Any]:
        return {
            "is_timed": self.is_timed,
            "converges": not self.is_timed
            or bool(np.isinf(setting.arrays.get("time", np.inf)).any()),
            "has_extras": not self.extras.keys().isdisjoint(fields),
        }

    def unknown(self, what: str, name: Any, choices: Iterable[str]) -> str:
        if name == "time" and (reason := lowering.why_not(self.origin)):
            return f"this derivation takes no time. {reason}"
        if name in STATE[:3] and what == "field":
            return f"each kind of member has its own {name}; compile symbols.{name}_1 with to_jax"
        return super().unknown(what, name, choices)

    def attributes(self, setting: Setting) -> dict[str, Any]:
        return self.kernel.lowered.source.attributes(setting)

    def _given(self, setting: Setting) -> dict[str, Any]:
        return self.signature.with_moments(setting.arrays, setting.numbers)

    def in_range(self, setting: Setting, compares: bool) -> None:
        # The single model's copy of this one has the other kernel.
        signature = self.signature if self.single is not None else self.kernel.signature
        signature.check(self._given(setting))
        if self.modes is not None:
            lowered = self.kernel.lowered
            lowered.source.in_range(setting, partial(lowered.extent, setting, compares))

    def cautions(self, setting: Setting, compares: bool) -> Iterable[str]:
        lowered = self.kernel.lowered
        return lowered.source.cautions(partial(lowered.extent, setting, compares))

    def has_fewer(self, setting: Setting) -> np.ndarray:
        fewer = {"k": np.maximum(setting.arrays["k"] - 1, 1)}
        return self.signature.holds(setting.arrays | setting.numbers | fewer)

    def limits(self, cells: Setting, name: str) -> Floats:
        self.in_range(cells, compares=False)
        given = self._given(cells)
        columns = {key: np.broadcast_to(value, cells.shape).ravel() for key, value in given.items()}
        needed, found = np.full(cells.size, not self.kernel.is_sampled), np.full(cells.size, np.nan)
        needed &= np.isinf(columns["time"]) if self.is_timed else True
        if name == "increment":
            is_first = ~np.broadcast_to(self.has_fewer(cells), cells.shape).ravel()
            if is_first.any():
                first = cells.rows(np.flatnonzero(is_first))
                found[is_first] = evaluate(first, ["chi"])["chi"][:, 0]
            found[columns["k"] == 1] = 0
            needed &= (columns["k"] > 1) & ~is_first
        fields = fields_of(self.origin) if self.single is not None else self.kernel.fields
        found[needed] = limits_of(fields[name], {n: v[needed] for n, v in columns.items()})
        return found

    def scale(self, name: str, setting: Setting) -> Floats | float:
        if self.modes is not None:
            return self.kernel.lowered.source.scale(name, setting)
        other_size = {"width": "samples", "samples": "width"}.get(name, "")
        return setting.arrays.get(other_size, 1.0)

    def trusted_range(self, name: str, setting: Setting) -> tuple[ArrayLike, ArrayLike]:
        if name not in ("ridge", "time"):
            return super().trusted_range(name, setting)
        lowered = self.kernel.lowered
        return lowered.source.trusted_range(name, setting, partial(lowered.extent, setting, False))

    def target_power(self, setting: Setting) -> Floats | float:
        return 1.0 if self.modes is None else self.kernel.lowered.source.target_power(setting)

    def decades(self, name: str) -> tuple[int, int]:
        """A time acts as one over a ridge."""
        first, last = self.kernel.lowered.source.search_decades
        return (-last, -first) if name == "time" else (first, last)


@lru_cache(maxsize=32)
def model_of(origin: Origin) -> DerivedModel:
    return DerivedModel(origin)
