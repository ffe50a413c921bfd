"""An expression in whole terms, where a keyword asks for what their formulas do not hold."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import sympy as sp

from rftheory.core import evaluation, trees
from rftheory.core.model import Model
from rftheory.models.gaussian import GAUSSIAN
from rftheory.symbolic.algebra.guards import Valid
from rftheory.symbolic.compiling.derived_model import model_of
from rftheory.symbolic.derived.design_formulas import Origin
from rftheory.symbolic.derived.fields import fields_of
from rftheory.symbolic.quantities import derivatives
from rftheory.symbolic.quantities.named import every_name
from rftheory.symbolic.quantities.quantities import Quantity

_MOST_LEAVES = 5000


class InFields(NamedTuple):
    """`rest` is the expression, in a symbol for each of the model's fields that it uses."""

    model: Model
    rest: sp.Expr
    symbols: dict[str, sp.Symbol]

    def values(self, parameters: Mapping[str, Any], is_traced: bool) -> dict[str, Any]:
        """Of those symbols, and of the model's own parameters with their defaults."""
        fields, own = tuple(self.symbols), {symbol.name for symbol in self.rest.free_symbols}
        given = {n: v for n, v in parameters.items() if n in self.model.parameters or n not in own}
        compares = evaluation.compares(fields)
        setting = self.model.bind(given, compares=compares, is_traceable=is_traced)
        if is_traced:
            found = evaluation.trace(setting, fields)
        else:
            found = evaluation.evaluate(setting.reviewed(compares), fields)  # type: ignore[assignment]
        return {symbol.name: found[name] for name, symbol in self.symbols.items()} | setting.arrays


def origin_of(expr: sp.Expr) -> Origin | None:
    return next((name.scope.origin for name in every_name(expr) if name.scope.origin), None)


@lru_cache(maxsize=64)
def in_fields(expr: sp.Expr) -> InFields | None:
    """None if it reaches inside the terms, as a derivative or a limit does."""
    if expr.has(Valid) or derivatives.leaves(expr) > _MOST_LEAVES:
        return None
    origin = origin_of(expr)
    model, fields = GAUSSIAN if origin is None else model_of(origin), fields_of(origin)
    # A field may hold others, so the longest go first.
    names = sorted(fields, key=lambda name: -derivatives.leaves(fields[name]))
    names = [n for n in names if fields[n].has(Quantity) and n in (*model.fields, *model.extras)]
    symbols = {name: sp.Symbol(f"the field {name}", real=True) for name in names}
    for factor, rest in ((1, expr), expr.as_content_primitive()):
        for name in names:
            if trees.atoms(fields[name], Quantity) <= trees.atoms(rest, Quantity):
                rest = rest.xreplace({fields[name]: symbols[name]})
                rest = (
                    rest
                    if isinstance(fields[name], Quantity)
                    else rest.subs(fields[name], symbols[name])
                )
        if not rest.has(Quantity) and (used := {n: s for n, s in symbols.items() if rest.has(s)}):
            return InFields(model, factor * rest, used)
    return None
