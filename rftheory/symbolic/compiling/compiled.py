"""`to_jax`: compile a user's expression with the generator that writes the kernels."""

from collections.abc import Iterable, Mapping
from functools import reduce
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import sympy as sp
from jax import Array

from rftheory.activations import resolution
from rftheory.core import checks, trees
from rftheory.core.batching import Elementwise
from rftheory.core.codegen import function_source, guarded, load
from rftheory.core.results import Floats
from rftheory.symbolic.algebra import symbols as sym
from rftheory.symbolic.compiling import evaluation
from rftheory.symbolic.compiling.signature import Signature, as_expression, in_given_symbols
from rftheory.symbolic.compiling.stabilise import stabilise
from rftheory.symbolic.quantities import derivatives
from rftheory.symbolic.quantities.quantities import detach
from rftheory.symbolic.quantities.roots import ENDLESS, state_symbols
from rftheory.symbolic.theory import isotropic

MAX_LIMIT_POINTS = 10_000
"""The most 0/0 points in one call. Each takes some milliseconds in mpmath."""
_MOST_STABILISED = 5000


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


def _moments(activation: Any) -> dict[str, Any]:
    return {} if activation is None else dict(resolution.ACTIVATION.resolve(activation).numbers)


def _is_endless(arrays: Mapping[str, Any], xp: Any) -> Any:
    """The cells with an infinite size, where only mpmath can tell what a difference tends to."""
    flags = (xp.isinf(arrays[name]) for name in arrays.keys() & ENDLESS.keys())
    return reduce(xp.logical_or, flags, False)


class CompiledExpression:
    """A SymPy expression as a function of the keyword arguments of `rftheory.risk`.

    Called with numbers or arrays it returns NumPy float64, and takes the limit where the
    expression reads 0/0. Called under `jit`, `vmap` or `grad` it is plain traceable JAX.
    """

    def __init__(self, expr: sp.Expr) -> None:
        self.expr = expr
        self._signature = Signature.of([expr])
        self._programs: dict[tuple[bool, bool], Program] = {}
        self.source = self._program({}, True).source
        """The generated Python."""

    def __repr__(self) -> str:
        return f"<compiled expression of {', '.join(sorted(self._signature.names))}>"

    def __call__(self, **parameters: Any) -> Any:
        if checks.is_traced(parameters):
            return self.kernel(**parameters)
        arrays, is_split = self._bind(parameters, checks.checked_arrays)
        arrays = {name: np.asarray(value) for name, value in arrays.items()}
        program, shape = self._program(arrays, is_split), checks.broadcast_shape(arrays)
        values = np.asarray(program.on_host([0.0, *(arrays[n] for n in program.names)], shape)[0])
        if (is_lost := np.isnan(values) | _is_endless(arrays, np)).any():
            cells = {name: np.broadcast_to(array, shape)[is_lost] for name, array in arrays.items()}
            values[is_lost] = limits_of(self.expr, cells, is_split)
        return values[()]

    def kernel(self, **parameters: Any) -> Array:
        """Always traceable: returns a JAX array, and needs 64-bit JAX.

        It is NaN at 0/0, and at traced values that would be refused.
        """
        known, is_split = self._bind(parameters, checks.traceable_arrays)
        arrays = {name: jnp.asarray(value, jnp.float64) for name, value in known.items()}
        shape = checks.broadcast_shape(arrays)
        arrays = {name: jnp.broadcast_to(array, shape) for name, array in arrays.items()}
        program = self._program(known, is_split)
        value = program.traceable(arrays["k"], *(arrays[name] for name in program.names))[0]
        value *= jnp.where(_is_endless(arrays, jnp), jnp.nan, 1.0)
        if not checks.is_traced(known):
            return value
        return value * self._signature.one_or_nan(arrays, is_split)

    def _bind(self, parameters: Mapping[str, Any], check: Any) -> tuple[dict[str, Any], bool]:
        given, activation, is_split = self._signature.bind(parameters)
        arrays = check(given, {name: self._signature.domain(name, is_split) for name in given})
        arrays = self._signature.with_moments(arrays, _moments(activation))
        self._signature.check(arrays, is_split)
        return arrays, is_split

    def _program(self, given: dict[str, Any], is_split: bool) -> Program:
        key = ("p_over_d" in given, is_split)
        if key not in self._programs:
            (expr,) = in_given_symbols([self.expr], given)
            is_huge = derivatives.leaves(expr) > _MOST_STABILISED
            self._programs[key] = Program([expr if is_huge else stabilise(expr)], is_split)
        return self._programs[key]


def to_jax(expr: sp.Expr) -> CompiledExpression:
    """Compile any expression in `derive().symbols`, and in symbols of your own.

    >>> d = derive()
    >>> to_jax(d.init / d.total)(p_over_n=[1, 2], n_over_d=10, ridge=1e-2, k=2)
    """
    return CompiledExpression(as_expression(expr))
