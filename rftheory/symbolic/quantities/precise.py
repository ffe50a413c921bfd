"""Solve the fixed point with mpmath, raising the precision until the digits stop changing."""

from collections.abc import Mapping, Sequence
from typing import Any

import mpmath as mp
import sympy as sp
from sympy.printing.codeprinter import PrintMethodNotImplementedError
from sympy.printing.pycode import MpmathPrinter

from rftheory.core import trees
from rftheory.core.codegen import LONGEST_CHAIN, BracketedMod, NaNIfNegative, unprintable
from rftheory.symbolic.algebra import symbols as sym
from rftheory.symbolic.quantities.roots import (
    ENDLESS,
    KNOWN,
    Arguments,
    Point,
    Root,
    Solved,
    as_mpf,
    state_symbols,
)

GUARD_DIGITS = 20


class _Printer(BracketedMod, MpmathPrinter):
    """With no nesting that grows with the number of terms or branches."""

    def _print_Add(self, expr: sp.Add, order: Any = None) -> str:
        return f"fsum([{', '.join(map(self._print, expr.args))}])"

    def _print_Mul(self, expr: sp.Mul) -> str:
        if len(expr.args) <= LONGEST_CHAIN:
            return super()._print_Mul(expr)
        return f"fprod([{', '.join(map(self._print, expr.args))}])"

    def _print_NaNIfNegative(self, expr: NaNIfNegative) -> str:
        return f"checked_sums({self._print(expr.args[0])})"

    def _print_Piecewise(self, expr: sp.Piecewise) -> str:
        branches = (f"({self._print(c)}, lambda: {self._print(v)})" for v, c in expr.args)
        return f"next((value() for holds, value in [{', '.join(branches)}] if holds), nan)"


def _checked_sums(least: mp.mpf) -> int:
    if mp.im(least) or not least >= 0:
        raise ValueError(
            "t is not that of any spectrum at these values: it must not fall as κ grows, and t/κ "
            "must not rise, so a power of κ must be between 0 and 1. Check t and its parameters"
        )
    return 1


class Precise:
    """Expressions in the `state_symbols` of some fixed points, ready for mpmath."""

    def __init__(self, points: list[Point], plain: list[sp.Expr]) -> None:
        self._points = points
        self._symbols = sorted(
            trees.free_symbols([*plain, *(p.arguments for p in points)]), key=str
        )
        printer = _Printer({"fully_qualified_modules": False, "inline": True, "strict": True})
        modules = [{"checked_sums": _checked_sums}, "mpmath"]
        try:
            self._function = sp.lambdify(
                self._symbols, plain, modules, printer, use_imps=False, dummify=True, cse=True,
                docstring_limit=0,
            )  # fmt: skip
        except PrintMethodNotImplementedError as error:
            culprit = unprintable(error)
            raise ValueError(f"mpmath has no counterpart of {culprit}; rewrite it") from None

    def at(self, exact: Mapping[str, sp.Expr], dps: int) -> list[mp.mpf]:
        """Their values for parameters that are rationals or infinite. An end means the limit."""
        values = {s: exact[s.name] for s in self._symbols if not isinstance(s, Solved)}
        # Extreme parameters push the onset of the limit further out, and cancel more digits.
        span = sum(abs(int(mp.log10(abs(v)))) for v in values.values() if v.is_finite and v != 0)
        digits = dps + GUARD_DIGITS + 2 * span
        roots = [point.root for point in self._points] or [KNOWN]
        is_linear = exact.get("mu_star", 0) == 0
        slowest = max(root.slowest for root in roots) if is_linear else Root.slowest
        # Kept names round differently, so two equal terms that diverge do not cancel exactly.
        spare = 3 if any(point.root is KNOWN for point in self._points) else 1
        endless = {
            s: ENDLESS[s.name] for s, v in values.items() if s.name in ENDLESS and v == sp.oo
        }
        # A difference may vanish as the square of the largest size, and be multiplied by that.
        spare *= 6 if endless else 1

        def at_level(level: int) -> list[mp.mpf]:
            small = sp.Rational(1, 10 ** (slowest * level * digits))
            near = {sp.S.Zero: small, sp.oo: 1 / small}
            known = {s: near.get(v, v) if s == sym.ridge else v for s, v in values.items()}
            known |= {s: sp.Integer(10) ** (power * level * digits) for s, power in endless.items()}
            with mp.workdps(spare * level * digits):
                try:
                    for index, point in enumerate(self._points):
                        solved = map(sp.sympify, point.root.precisely(_numbers(point, known, near)))
                        known |= zip(state_symbols(point, index), solved, strict=True)
                    return list(self._function(*(as_mpf(known[s]) for s in self._symbols)))
                except ZeroDivisionError:
                    raise ValueError(_undefined(exact, "it divides by zero")) from None

        levels, residue = [at_level(1), at_level(2)], mp.mpf(10) ** (-2 * digits)
        with mp.workdps(dps):
            if not all(_agree(*pair) for pair in zip(*levels, strict=True)):
                levels = [*levels, at_level(4)]
            return [_limit(sequence, exact, residue) for sequence in zip(*levels, strict=True)]


def _undefined(exact: Mapping[str, sp.Expr], reason: str) -> str:
    where = ", ".join(f"{name}={float(value):g}" for name, value in exact.items())
    return f"the expression is undefined at {where}: {reason}; leave this point out"


def _agree(first: mp.mpf, second: mp.mpf) -> bool:
    return bool(first == second or abs(first - second) <= mp.eps * abs(second) / 16)


def _limit(sequence: Sequence[mp.mpf], exact: Mapping[str, sp.Expr], residue: mp.mpf) -> mp.mpf:
    """The limit of values taken at ever higher precision and, at λ = 0, ever smaller λ."""
    before, last = sequence[-2:]
    if mp.im(last) != 0 or mp.isnan(last):
        raise ValueError(
            _undefined(exact, "it is not a real number, or none of its branches holds")
        )
    if _agree(before, last):
        return +mp.mpf(last)
    # An exact zero leaves a rounding residue, which need not shrink from one level to the next.
    if abs(last) < residue or abs(last) < abs(before) * 0.75:
        return mp.mpf(0)
    if abs(last) > abs(before) * 1.25 > 0:
        return mp.sign(last) * mp.inf
    raise ValueError(_undefined(exact, "it does not settle as the precision grows"))


def _numbers(
    point: Point, known: Mapping[sp.Symbol, sp.Expr], near: Mapping[Any, Any]
) -> Arguments:
    """A fixed point's arguments, which `subs` may have moved out of the model's domain."""
    values = [sp.sympify(argument.xreplace(known)) for argument in point.arguments]
    if not point.root.has_sizes:
        return tuple(values)
    values = [sp.Rational(value) if value.is_Float else value for value in values]
    for index, (parameter, value) in enumerate(zip(point.root.parameters, values, strict=True)):
        is_needed = index < 3 or parameter in (sym.k, sym.p)
        is_end = index < 3 and value in near and (value != 0 or parameter == sym.ridge)
        if is_needed and not (value.is_positive or is_end):
            raise ValueError(
                f"the expression needs a fixed point at {parameter}={value}, which has none"
            )
    return (*(near.get(value, value) for value in values[:3]), *values[3:])
