"""Expressions as generated JAX, with the solvers of their fixed points."""

from collections.abc import Iterable, Mapping

import jax
import jax.numpy as jnp
import numpy as np
import sympy as sp
from jax import Array

from rftheory.core import trees
from rftheory.core.batching import Elementwise
from rftheory.core.codegen import function_source, guarded, load
from rftheory.core.results import Floats
from rftheory.symbolic.algebra import symbols as sym
from rftheory.symbolic.compiling import evaluation
from rftheory.symbolic.quantities.quantities import detach
from rftheory.symbolic.quantities.roots import state_symbols
from rftheory.symbolic.theory import isotropic

MAX_LIMIT_POINTS = 10_000
"""The most 0/0 points in one call. Each takes some milliseconds in mpmath."""


class Program:
    """Generated code for one way of calling: one budget argument, and one value of `split`."""

    def __init__(self, exprs: list[sp.Expr], is_split: bool = True) -> None:
        points, plain = detach(exprs, is_split)
        symbols = sorted(trees.free_symbols(exprs) - {sym.split}, key=str)
        self.names = [symbol.name for symbol in symbols]
        # A user's symbol can have any name, and none of them may reach the source.
        safe = {
            s: s if s in sym.PARAMETERS else sp.Symbol(f"own_{i}") for i, s in enumerate(symbols)
        }
        known = {symbol: place for place, symbol in enumerate(safe.values())}
        self._places: dict[str, list[int]] = {}

        def source(name: str, values: Iterable[sp.Expr]) -> str:
            outputs = {str(i): guarded(trees.renamed(v, safe)) for i, v in enumerate(values)}
            used = sorted(sym.symbols_in(*outputs.values()) & known.keys(), key=known.__getitem__)
            self._places[name] = [known[symbol] for symbol in used]
            return function_source(name, used, outputs)

        functions = []
        for index, point in enumerate(points):
            functions.append(source(f"point_{index}", point.root.inputs(point.arguments)))
            state = state_symbols(point, index)
            known |= {symbol: place for place, symbol in enumerate(state, len(known))}
            if point.root.state == isotropic.STATE:
                plain = [_restore_infinite_x(expr, state) for expr in plain]
        functions.append(source("value", plain))

        self.source = "\n\n".join(functions)
        self._roots = [point.root for point in points]
        self._namespace = load(self.source)
        self.traceable = jax.jit(self.evaluate)
        self.on_host = Elementwise(self.evaluate)

    def evaluate(self, like: Array, *inputs: Array) -> list[Array]:
        """Each expression, in the shape of `like`. `inputs` follow `names`."""

        def called(name: str) -> list[Array]:
            values = self._namespace[name](*(inputs[place] for place in self._places[name]))
            return [
                jnp.broadcast_to(jnp.asarray(value, jnp.float64), like.shape) for value in values
            ]

        for index, root in enumerate(self._roots):
            inputs = (*inputs, *root.solve(*called(f"point_{index}")))
        return called("value")


def limits_of(expr: sp.Expr, cells: Mapping[str, Floats], is_split: bool = True) -> list[float]:
    """By mpmath, in cells where float64 reads 0/0. Each array lists them."""
    if (count := len(next(iter(cells.values())))) > MAX_LIMIT_POINTS:
        raise ValueError(
            f"the expression is undefined or 0/0 at {count:,} points, past the limit of "
            f"{MAX_LIMIT_POINTS:,}; use a positive ridge, or one of derive().limits"
        )
    found = []
    for values in zip(*cells.values(), strict=True):
        exact = (sp.Rational(v) if np.isfinite(v) else sp.Float(v) for v in values)
        point = dict(zip(cells, exact, strict=True))
        found.append(float(evaluation.evaluate_exact([expr], point, is_split, dps=17)[0]))
    return found


def _restore_infinite_x(expr: sp.Expr, state: tuple[sp.Symbol, ...]) -> sp.Expr:
    """The solver stores an infinite x as 0, which is right only in the product zx."""
    named = dict(zip(isotropic.STATE, state, strict=True))
    x, z, c = named[sym.x], named[sym.z], named[sym.c]
    stored = sp.Dummy()
    expr = trees.rebuilt(
        expr, lambda e: e / x * stored if e.is_Mul and {x, z} <= set(e.args) else e
    )
    return trees.renamed(expr, {x: named[sym.y] / c, stored: x})
