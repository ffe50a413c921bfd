"""Equations with a line of explanation, shown as text in a REPL and as LaTeX in a notebook."""

import re
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import sympy as sp
from sympy.printing.str import StrPrinter

from rftheory.symbolic.algebra.guards import unguarded
from rftheory.symbolic.algebra.symbols import TERMS, Notated, notation
from rftheory.symbolic.printing import typesetting
from rftheory.symbolic.printing.natural import Natural

_ROWS_TOGETHER = 8
# P/N needs no brackets where it is a whole term.
_BARE_RATIO = re.compile(r"(?:^|(?<=[ (]))\((P/[ND])\)(?=$|[ ),])")
_SUPERSCRIPTS = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")


class _LinePrinter(Natural, StrPrinter):
    """The paper's notation on one line, which survives a narrow terminal."""

    printmethod = "_line"

    def _print_Symbol(self, expr: sp.Symbol) -> str:
        return notation(expr.name)[1]

    def _print_AppliedUndef(self, expr: sp.Function) -> str:
        return f"{notation(expr.name)[1]}({self.stringify(expr.args, ', ')})"

    def _print_Pow(self, expr: sp.Pow, rational: bool = False) -> str:
        if expr.exp.is_Integer and expr.exp > 0:
            base = self.parenthesize(expr.base, sp.printing.precedence.PRECEDENCE["Pow"])
            return base + str(expr.exp).translate(_SUPERSCRIPTS)
        return super()._print_Pow(expr, rational)

    def _print_Derivative(self, expr: sp.Derivative) -> str:
        return f"{expr.expr.func}′({self._print(expr.variables[0])})"

    def _print_Piecewise(self, expr: sp.Piecewise) -> str:
        return ", else ".join(
            self._print(value) + ("" if holds is sp.true else f" if {self._print(holds)}")
            for value, holds in expr.args
        ).join("()")

    def _print_Or(self, expr: sp.Or) -> str:
        return " or ".join(map(self._print, expr.args))

    def _print_Equality(self, expr: sp.Eq) -> str:
        return f"{self._print(expr.lhs)} = {self._print(expr.rhs)}"


def as_line(expr: sp.Basic) -> str:
    line = _LinePrinter().doprint(expr).replace("**", "^").replace("*", "·")
    return line if expr.is_Atom else _BARE_RATIO.sub(r"\1", line)


def equation(left: str | sp.Expr, right: Any) -> sp.Eq:
    return sp.Eq(Notated(left) if isinstance(left, str) else left, right, evaluate=False)


@dataclass(frozen=True, repr=False)
class Step:
    """One step of a derivation: what is done, and the equations that it gives."""

    explanation: str
    equations: tuple[sp.Eq, ...]

    def latex(self) -> str:
        """The equations as an amsmath `aligned` block."""
        return typesetting.aligned(typesetting.rows(self.equations))

    def __repr__(self) -> str:
        lines = (f"    {as_line(eq)}" for eq in self.equations)
        return "\n".join([textwrap.fill(self.explanation, 100), *lines])

    def _repr_markdown_(self) -> str:
        return f"{self.explanation}\n\n$${self.latex()}$$"


class Steps(tuple[Step, ...]):
    """The steps of a derivation, in order."""

    def latex(self) -> str:
        """A paragraph and displayed equations for each step, for `\\input`. It needs amsmath."""
        parts = []
        for step in self:
            rows = typesetting.rows(step.equations)
            # A page can be broken only between two displays.
            blocks = (rows[i : i + _ROWS_TOGETHER] for i in range(0, len(rows), _ROWS_TOGETHER))
            displays = (f"\\[{typesetting.aligned(block)}\\]" for block in blocks)
            parts.append("\n".join([typesetting.words(step.explanation), *displays]))
        return "{\\sloppy\n" + "\n\n".join(parts) + "\n\\par}"

    def __repr__(self) -> str:
        return "\n\n".join(f"{number}. {step!r}" for number, step in enumerate(self, 1))

    def _repr_markdown_(self) -> str:
        return "\n\n".join(f"**{n}.** {step._repr_markdown_()}" for n, step in enumerate(self, 1))


def term_equations(terms: Mapping[str, sp.Expr], train: sp.Expr) -> tuple[sp.Eq, ...]:
    """The four terms, their sum by name, and the training error."""
    return (
        *(equation(name, terms[name]) for name in TERMS),
        equation("total", sp.Add(*map(Notated, TERMS))),
        equation("train", train),
    )


class Summarised:
    """Formulas that print their `summary`."""

    summary: Steps

    def latex(self, expr: sp.Expr | None = None, name: str = "") -> str:
        """An amsmath `aligned` block that fits a 5.5-inch column.

        It has the formulas with their words, or else `expr` broken into lines, after `name`.
        """
        if expr is not None:
            shown = unguarded(sp.sympify(expr, strict=True))
            return Step("", (equation(sp.Symbol(name), shown),)).latex()
        return typesetting.aligned(
            row
            for step in self.summary
            for row in (*typesetting.text_rows(step.explanation), *typesetting.rows(step.equations))
        )

    def __repr__(self) -> str:
        return "\n".join(map(repr, self.summary))

    def _repr_markdown_(self) -> str:
        return "\n\n".join(step._repr_markdown_() for step in self.summary)

    def _repr_latex_(self) -> str:
        return f"$${self.latex()}$$"


@dataclass(frozen=True, repr=False, eq=False)
class Formulas(Summarised):
    """The terms of the test error as SymPy expressions, and a short statement of them."""

    bias: sp.Expr
    samp: sp.Expr
    init: sp.Expr
    noise: sp.Expr
    train: sp.Expr
    summary: Steps

    @property
    def variance(self) -> sp.Expr:
        return self.samp + self.init + self.noise

    @property
    def total(self) -> sp.Expr:
        return self.bias + self.variance
