"""A derived ensemble as a `Model`, so that it has maps, optima, plots and verdicts."""

from collections.abc import Mapping
from typing import Any

import jax.numpy as jnp
import numpy as np
import sympy as sp
from jax import Array

from rftheory.activations.resolution import ACTIVATION
from rftheory.core import domains
from rftheory.core.evaluation import evaluate
from rftheory.core.model import Kernel, Model, Setting
from rftheory.core.parameters import PARAMETERS, Parameter
from rftheory.core.results import Floats, Risk
from rftheory.symbolic.algebra import symbols as sym
from rftheory.symbolic.compiling.compiled import Program, limits_of
from rftheory.symbolic.compiling.signature import Signature
from rftheory.symbolic.printing.display import Formulas
from rftheory.symbolic.quantities.roots import finite

_TERMS = Risk.field_names()


def _kernel(formulas: Formulas, signature: Signature) -> Kernel:
    program = Program([getattr(formulas, name) for name in _TERMS])

    def kernel(**inputs: Array) -> dict[str, Array]:
        inputs = {name: finite(name, value) for name, value in inputs.items()}
        if "is_p_over_d" in inputs:
            inputs["p_over_n"] /= jnp.where(inputs["is_p_over_d"] > 0, inputs["n_over_d"], 1.0)
        values = program.evaluate(inputs["ridge"], *(inputs[name] for name in program.names))
        return dict(zip(_TERMS, values, strict=True), exists=signature.one_or_nan(inputs, on="k"))

    return kernel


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
    """`formulas` also has the comparisons, such as `chi`, as attributes."""

    rounding = 1e-12

    def __init__(self, formulas: Formulas, single: Formulas) -> None:
        self.formulas = formulas
        self.signature = Signature.of([formulas.train, formulas.total, single.total])
        self._single_signature = Signature.of([single.total])
        symbols = self.signature.symbols
        ours = sym.BY_NAME.keys()
        names = {*symbols, *(["p_over_d"] if "p_over_n" in symbols else [])}
        super().__init__(
            "derived",
            [
                *(parameter for name, parameter in PARAMETERS.items() if name in names & ours),
                *(_parameter(symbols[name]) for name in sorted(names - ours)),
            ],
            _TERMS,
            _kernel(formulas, self.signature),
            choices=[ACTIVATION] if names & {"mu1", "mu_star"} else [],
            single=_kernel(single, self._single_signature),
            gain_and_cost=_gain_and_cost,
        )

    def attributes(self, setting: Setting) -> dict[str, Any]:
        return setting.recorded

    def in_range(self, setting: Setting, compares: bool) -> None:
        # The single model's copy of this one has the other kernel.
        signature = self.signature if self.single is not None else self._single_signature
        signature.check(setting.arrays | setting.numbers)

    def has_fewer(self, setting: Setting) -> np.ndarray:
        fewer = {"k": np.maximum(setting.arrays["k"] - 1, 1)}
        return self.signature.holds(setting.arrays | setting.numbers | fewer)

    def limits(self, cells: Setting, name: str) -> Floats:
        self.in_range(cells, compares=False)
        given = cells.arrays | cells.numbers
        columns = {key: np.broadcast_to(value, cells.shape).ravel() for key, value in given.items()}
        needed, found = np.ones(cells.size, bool), np.zeros(cells.size)
        if name == "increment":
            is_first = ~np.broadcast_to(self.has_fewer(cells), cells.shape).ravel()
            if is_first.any():
                found[is_first] = evaluate(cells.rows(np.flatnonzero(is_first)), ["chi"])["chi"][
                    :, 0
                ]
            needed = (columns["k"] > 1) & ~is_first
        formulas = self.formulas if self.single is not None else self.formulas.single  # type: ignore[attr-defined]
        found[needed] = limits_of(
            getattr(formulas, name), {n: v[needed] for n, v in columns.items()}
        )
        return found

    def scale(self, name: str, setting: Setting) -> Floats | float:
        other_size = {"width": "samples", "samples": "width"}.get(name, "")
        return setting.arrays.get(other_size, 1.0)
