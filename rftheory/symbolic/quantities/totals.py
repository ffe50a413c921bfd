"""Sums over a list: of a spectrum's modes, or of how often a bootstrap draws a row."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar, NamedTuple

import jax.numpy as jnp
import mpmath as mp
import numpy as np
import sympy as sp
from jax import Array

from rftheory.core.codegen import as_function
from rftheory.symbolic.algebra.symbols import Notated
from rftheory.symbolic.quantities.named import Made, instance
from rftheory.symbolic.quantities.quantities import AtRoot
from rftheory.symbolic.quantities.roots import Arguments, Root, as_mpf

_TOTAL = Notated("sum", real=True)


class Listing(NamedTuple):
    """What a sum runs over. Each row has a value for each of the `symbols`."""

    symbols: tuple[sp.Symbol, ...]
    rows: tuple[tuple[float, ...], ...]
    is_series: bool = False
    """Whether the rows count 1, 2, … for ever, with terms that fall as one over a factorial."""

    def exact_rows(self) -> Sequence[Sequence[mp.mpf]]:
        if not self.is_series:
            return [[*map(mp.mpf, row)] for row in self.rows]
        count = len(self.rows)
        while mp.loggamma(count) < mp.mp.prec:
            count += 10
        return [[mp.mpf(number)] for number in range(1, count)]


@dataclass(frozen=True)
class Summed(Root):
    """No equation, but one value that is computed outside the expression."""

    summand: sp.Expr
    parameters: tuple[sp.Symbol, ...]
    over: Listing
    state = (_TOTAL,)
    has_sizes = False

    def at(self, *values: mp.mpf) -> mp.mpf:
        summand = _in_mpmath(self.summand, (*self.parameters, *self.over.symbols))
        return mp.fsum(summand(*values, *row) for row in self.over.exact_rows())

    def precisely(self, arguments: Arguments) -> tuple[mp.mpf, ...]:
        return (self.at(*map(as_mpf, arguments)),)

    def solve(self, *inputs: Array) -> Sequence[Array]:
        summand = _in_jax(self.summand, (*self.parameters, *self.over.symbols))
        columns = np.array(self.over.rows).T.reshape(
            len(self.over.symbols), *[1] * inputs[0].ndim, -1
        )
        (terms,) = summand(*(value[..., None] for value in inputs), *map(jnp.asarray, columns))
        return [jnp.broadcast_to(terms.sum(axis=-1), inputs[0].shape)]


@cache
def _in_mpmath(summand: sp.Expr, symbols: tuple[sp.Symbol, ...]) -> Callable[..., mp.mpf]:
    return sp.lambdify(symbols, summand, "mpmath", dummify=True, cse=True)


@cache
def _in_jax(summand: sp.Expr, symbols: tuple[sp.Symbol, ...]) -> Callable[..., Any]:
    return as_function(symbols, [summand.rewrite(sp.gamma)])


class Total(Made, AtRoot):
    """It prints as Σ and its summand. Its derivatives are sums over the same list."""

    root: ClassVar[Summed]
    symbol, is_nonnegative = _TOTAL, None

    @staticmethod
    def of(summand: sp.Expr, parameters: Sequence[sp.Symbol], over: Listing) -> sp.Expr:
        root = Summed(summand, tuple(parameters), over)
        recipe = (Total, ("root", root), ("parameters", root.parameters))
        return instance(recipe, root.parameters) if summand != 0 else summand

    @property
    def summand(self) -> sp.Expr:
        return self.root.summand.xreplace(dict(zip(self.parameters, self.args, strict=True)))

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        slope = self.root.summand.diff(self.parameters[argindex - 1])
        slope = slope if self.root.over.is_series else sp.factor(slope)
        total = self.of(slope, self.parameters, self.root.over)
        return total.func(*self.args) if slope != 0 else slope

    def _label(self, show: Callable[[sp.Expr], str]) -> str:
        return f"Σ({show(self.summand)})"

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        total = rf"\left(\sum {printer.parenthesize(self.summand, 49)}\right)"
        return total if exp is None else f"{total}^{{{exp}}}"
