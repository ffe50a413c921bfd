"""Match keyword arguments to the symbols of an expression."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import sympy as sp

from rftheory.core import checks
from rftheory.core.errors import unknown_name
from rftheory.core.parameters import PARAMETERS
from rftheory.symbolic import symbols as sym
from rftheory.symbolic.quantities import AtFixedPoint

_DEFAULTS = {name: entry.default for name, entry in PARAMETERS.items() if entry.default is not None}
_BUDGETS = {"p_over_n", "p_over_d"}
_MOMENTS = {"mu1", "mu_star"}
_PARAMETERS = {symbol.name: symbol for symbol in sym.PARAMETERS}


def as_expression(expr: Any) -> sp.Expr:
    if not isinstance(expr, sp.Expr | int | float):
        raise ValueError(
            f"expr must be a SymPy expression, such as derive().total; got {expr!r:.80}"
        )
    expr = sp.sympify(expr, strict=True)
    if expr.has(sp.I, sp.Sum, sp.Product):
        raise ValueError("expr must be real, with any Sum or Product written out by .doit()")
    return expr


@dataclass(frozen=True)
class Signature:
    """The names that some expressions depend on. A user's own symbols become keywords too."""

    names: frozenset[str]
    default_k: int
    """1 as in `risk`, or 2 as in `advantage` if the expressions compare ensemble sizes."""

    @classmethod
    def of(cls, exprs: Sequence[sp.Expr]) -> "Signature":
        symbols = sp.Tuple(*exprs).free_symbols
        plain = sorted(
            s.name for s in symbols if isinstance(s, sym.Notated) and s not in sym.PARAMETERS
        )
        if plain:
            raise ValueError(
                f"{', '.join(plain)}: these symbols are for display, or belong to the general "
                "form. Build the expression from the attributes and `.symbols` of `derive()`"
            )
        sizes = {node.args[3] for node in sp.Tuple(*exprs).atoms(AtFixedPoint)}
        return cls(
            frozenset(symbol.name for symbol in symbols) - {"split"}, 2 if len(sizes) > 1 else 1
        )

    def bind(self, parameters: Mapping[str, Any]) -> tuple[dict[str, Any], Any, bool]:
        """The numeric arguments with defaults filled in, the activation if needed, and `split`."""
        accepted = (self.names | set(_PARAMETERS) | {"activation"}) - _MOMENTS
        for name in parameters.keys() - accepted:
            hint = ". Give the moments as activation=(mu1, mu_star)" if name in _MOMENTS else ""
            raise ValueError(unknown_name("argument", name, sorted(accepted)) + hint)
        given: dict[str, Any] = {**_DEFAULTS, "k": self.default_k}
        given |= {name: value for name, value in parameters.items() if value is not None}
        activation = given.pop("activation", "relu")
        is_split = checks.flag("split", given.pop("split", True))

        needed = set(self.names - _MOMENTS - _BUDGETS)
        if self.names & _BUDGETS:
            budget = checks.one_of(given, ("p_over_n", "p_over_d"))
            if self.names & _BUDGETS != {budget}:
                needed.add("n_over_d")
        if missing := sorted(needed - given.keys()):
            raise ValueError(
                f"the expression depends on {', '.join(missing)}; pass a value for each"
            )
        return given, activation if self.names & _MOMENTS else None, is_split


def in_given_symbols(exprs: Sequence[sp.Expr], given: Collection[str]) -> list[sp.Expr]:
    """`exprs` in whichever of P/N and P/D was given, and with look-alike symbols made ours."""
    ours = {s: _PARAMETERS[s.name] for s in sp.Tuple(*exprs).free_symbols if s.name in _PARAMETERS}
    if "p_over_d" in given:
        budget = {sym.p_over_n: sym.p_over_d / sym.n_over_d}
    else:
        budget = {sym.p_over_d: sym.p_over_n * sym.n_over_d}
    return [expr.xreplace(ours).xreplace(budget) for expr in exprs]
