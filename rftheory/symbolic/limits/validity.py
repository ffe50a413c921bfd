"""Where a limit's expressions hold, so that evaluating one elsewhere is an error."""

from typing import Any

import sympy as sp

from rftheory.symbolic.algebra import symbols as sym
from rftheory.symbolic.algebra.conditions import Condition
from rftheory.symbolic.derived.spectrum_forms import GaussianForm
from rftheory.symbolic.printing.display import as_line
from rftheory.symbolic.quantities.named import Named, Scope
from rftheory.symbolic.quantities.quantities import Explicit, MemberWidth, expand_in_g

KEYWORDS = (*GaussianForm.keywords, "k", "split")
PAPER = Scope((), (), KEYWORDS)
_ROUNDING = 1e-9
_AS_GOOD_AS_ZERO = sp.Rational(1, 10**14)


class InClosedForm(Explicit, Named):
    """A named quantity at a limit's root."""

    def written_out(self, variable: sp.Symbol | None) -> sp.Expr:
        found = self.in_g()
        # SymPy would take minutes over these radicals, if it finished at all.
        if any(width.has(variable) for width in found.atoms(MemberWidth)):
            raise RuntimeError(
                f"SymPy cannot expand {self.symbol} in a member's width; take a further limit or "
                "series of derive().limit(name) instead"
            )
        return found

    def _pythoncode(self, printer: Any) -> str:
        return f"({printer._print(self.definition())})"

    _numpycode = _mpmathcode = _jaxcode = _lambdacode = _pythoncode

    def in_g(self) -> sp.Expr:
        return expand_in_g(self.definition())

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return self._here(self.meaning.diff(self.parameters[argindex - 1]))


class _Signed(InClosedForm):
    is_nonnegative = None


def in_closed_form(symbol: sp.Symbol, meaning: sp.Expr, scope: Scope = PAPER) -> sp.Expr:
    if meaning.is_number:
        return meaning
    parameters = tuple(sorted(sym.symbols_in(meaning), key=str))
    return (InClosedForm if symbol.is_positive else _Signed).made(
        symbol, meaning, scope, "", parameters
    )


def _margin(requirement: sp.Basic) -> sp.Expr:
    """Positive exactly where it holds."""
    if isinstance(requirement, sp.Or):
        margins = map(_margin, requirement.args)
        return sp.Add(*(sp.Max(margin, 0) for margin in margins))
    if isinstance(requirement, sp.Eq):
        return _ROUNDING - abs(requirement.lhs / requirement.rhs - 1)
    # As a ratio it loses a factor that both sides have, which may then be left without a value.
    return requirement.gts / requirement.lts - 1 if requirement.lts != 0 else requirement.gts


def in_words(requirements: tuple[sp.Basic, ...]) -> str:
    return " and ".join(
        f"({as_line(r)})" if isinstance(r, sp.Or) else as_line(r) for r in requirements
    )


def as_conditions(
    requirements: tuple[sp.Basic, ...], width: sp.Expr, advice: str = ""
) -> tuple[Condition, ...]:
    """`width` is ψ₁ in the parameters."""
    quoted = in_words(requirements)
    fault = advice or (
        f"this limit does not hold: its valid_when is {quoted}. Take another limit, or evaluate "
        "the terms of derive() themselves"
    )
    return tuple(
        Condition(_margin(requirement).xreplace({sym.psi1: width}), fault, is_strict=True)
        for requirement in requirements
    )


def at_its_end(name: str) -> Condition:
    """For a parameter that a limit has removed, and that a caller gives all the same."""
    value = sp.Symbol(name)
    margin, end, fix = {
        "ridge": (value, "λ = 0", "Leave ridge out"),
        "mu_star": (value, "a linear activation", 'Give activation="linear" or (mu1, 0)'),
    }.get(name, (1 / value, f"an infinite {name}", f"Leave {name} out"))
    fault = f"this limit does not hold: it is for {end}. {fix}, or evaluate the terms of derive()"
    return Condition(_AS_GOOD_AS_ZERO - margin, fault, is_strict=True)
