"""The general form as a user gets it: its names are symbols, but they move with the root."""

from dataclasses import fields, replace
from functools import cache
from typing import Any, TypeVar

import sympy as sp

from rftheory.symbolic.algebra import symbols as sym
from rftheory.symbolic.algebra.linked import Linked
from rftheory.symbolic.algebra.symbols import Notated
from rftheory.symbolic.printing.display import Step, Steps
from rftheory.symbolic.theory import general, response

Form = TypeVar("Form")
_GIVEN = {*sym.PARAMETERS, sym.p, sym.N, sym.D}


class Implied(Notated):
    """A name in a design's general form. Its dependence on the parameters is not written out."""

    _eval_derivative_n_times = sp.Basic._eval_derivative_n_times

    def _eval_subs(self, old: sp.Basic, new: sp.Basic) -> sp.Basic | None:
        return new if isinstance(old, Notated) and old.name == self.name else None

    def _eval_derivative(self, by: sp.Basic) -> sp.Expr:
        if not isinstance(by, Linked) or by in (sym.k, sym.mu1, sym.mu_star):
            return sp.Integer(self == by)
        raise ValueError(
            f"{self.name} is a name of the general form, and depends on {by} through the root. "
            "Give the form a spectrum with derive(design, df=…, t=…), and differentiate that"
        )


class AtGeneralRoot(Implied):
    """A name in the plain ensemble's general form, whose slopes in λ, p, N and κ are known."""

    def _eval_derivative(self, by: sp.Basic) -> sp.Expr:
        ours = sym.as_parameter(by) if isinstance(by, Linked) else by
        if ours not in (sym.ridge, sym.p, sym.N, sym.kappa):
            return super()._eval_derivative(by)
        return slope(self, ours)


@cache
def _names() -> dict[sp.Symbol, sp.Symbol]:
    return {
        name: AtGeneralRoot(name.name, positive=True) for name in (*general.DEFINITIONS, sym.Delta)
    }


def root_slope(by: sp.Symbol) -> sp.Expr:
    """Of κ, by the implicit function theorem."""
    if by == sym.kappa:
        return sp.S.One
    rate = response.general_rates()[by][sym.x].xreplace({sym.x: 1 / (sym.D * sym.kappa)})
    return (-sym.kappa * rate).xreplace({sym.df: sym.df_of_kappa} | _names())


def slope(name: sp.Symbol, by: sp.Symbol) -> sp.Expr:
    (plain,) = (key for key, value in _names().items() if value == name)
    if plain == sym.Delta:
        return general.derive_general().determinant.xreplace(_names()).diff(by)
    meaning = general.DEFINITIONS[plain]
    direct = 0 if by == sym.kappa else meaning.diff(by)
    return direct + sp.expand(meaning.diff(sym.kappa)) * root_slope(by)


def total_slope(expr: sp.Expr, by: sp.Symbol) -> sp.Expr:
    """`diff`, which also follows κ where it stands by itself, as it does in a first derivative."""
    frozen = {name: sp.Dummy(positive=True) for name in _names().values()}
    by_root = expr.xreplace(frozen).diff(sym.kappa).xreplace({v: k for k, v in frozen.items()})
    return expr.diff(by) + (0 if by == sym.kappa else by_root * root_slope(by))


def for_users(form: Form, given: set[sp.Symbol] | None = None) -> Form:
    """The plain ensemble's general form, or with its `given` symbols that of another design."""

    def renamed(value: Any) -> Any:
        if isinstance(value, dict):
            return {name: renamed(part) for name, part in value.items()}
        if isinstance(value, Steps):
            return Steps(Step(s.explanation, tuple(map(renamed, s.equations))) for s in value)
        names = _names() if given is None else {
            symbol: Implied(symbol.name, positive=True)
            for symbol in value.atoms(Notated) - _GIVEN - given - {sym.kappa}
        }  # fmt: skip
        if isinstance(value, sp.Eq):
            return sp.Eq(*(side.xreplace(names) for side in value.args), evaluate=False)
        return value.xreplace(names)

    shown: Any = form
    return replace(shown, **{f.name: renamed(getattr(shown, f.name)) for f in fields(shown)})
