"""`to_jax`: compile a user's expression with the generator that writes the kernels."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import sympy as sp
from jax import Array

from rftheory.activations import resolution
from rftheory.core import checks, domains
from rftheory.core.batching import Elementwise
from rftheory.core.codegen import function_source, load
from rftheory.core.parameters import PARAMETERS
from rftheory.core.results import Floats
from rftheory.kernels.gaussian_root import fixed_point
from rftheory.symbolic import evaluation, isotropic
from rftheory.symbolic import symbols as sym
from rftheory.symbolic.isotropic import state_symbols
from rftheory.symbolic.quantities import detach
from rftheory.symbolic.signature import Signature, as_expression, in_given_symbols
from rftheory.symbolic.stabilise import stabilise

MAX_LIMIT_POINTS = 10_000
"""The most 0/0 points in one call. Each takes some milliseconds in mpmath."""
_OURS = {symbol.name for symbol in sym.PARAMETERS}


class _Program:
    """Generated code for one way of calling: one budget argument, and one value of `split`."""

    def __init__(self, expr: sp.Expr, is_split: bool) -> None:
        points, (plain,) = detach([expr], is_split)
        symbols = sorted(expr.free_symbols - {sym.split}, key=str)
        self.names = [symbol.name for symbol in symbols]
        # A user's symbol can have any name, and none of them may reach the source.
        safe = {
            s: s if s in sym.PARAMETERS else sp.Symbol(f"own_{i}") for i, s in enumerate(symbols)
        }
        known = list(safe.values())
        functions = []
        for index, (p_over_n, n_over_d, ridge, k, mu1, mu_star) in enumerate(points):
            # The solver multiplies the budget by its unit exactly; P/D must not be divided first.
            is_per_dimension = p_over_n.has(sym.p_over_d)
            budget, unit = (
                (p_over_n * n_over_d, sp.S.One) if is_per_dimension else (p_over_n, n_over_d)
            )
            values = {"budget": budget, "unit": unit, "shares": k, "n_over_d": n_over_d}
            values |= {"ridge": ridge, "mu1": mu1, "mu_star": mu_star}
            outputs = {name: value.xreplace(safe) for name, value in values.items()}
            functions.append(function_source(f"point_{index}", known, outputs))
            known = [*known, *state_symbols(index)]
            plain = _restore_infinite_x(plain, state_symbols(index))
        functions.append(function_source("value", known, {"result": plain.xreplace(safe)}))

        self.source = "\n\n".join(functions)
        self._point_count = len(points)
        self._namespace = load(self.source)
        self.traceable = jax.jit(self._evaluate)
        self.on_host = Elementwise(lambda *inputs: [self._evaluate(*inputs)])

    def _evaluate(self, like: Array, *inputs: Array) -> Array:
        def filled(value: Array) -> Array:
            return jnp.broadcast_to(jnp.asarray(value, jnp.float64), like.shape)

        for index in range(self._point_count):
            point = [filled(value) for value in self._namespace[f"point_{index}"](*inputs)]
            # `subs` can move a point out of the model's domain, where the solver means nothing.
            exists = (jnp.stack(point[:4]) > 0).all(0) & (point[4] >= 0)
            state = fixed_point(*point)  # type: ignore[arg-type]
            inputs = (*inputs, *(jnp.where(exists, part, jnp.nan) for part in state))
        return filled(self._namespace["value"](*inputs)[0])


def _restore_infinite_x(expr: sp.Expr, state: tuple[sp.Symbol, ...]) -> sp.Expr:
    """The solver stores an infinite x as 0, which is right only in the product zx."""
    named = dict(zip(isotropic.STATE, state, strict=True))
    x, z, c = named[sym.x], named[sym.z], named[sym.c]
    stored = sp.Dummy()
    expr = expr.replace(lambda e: e.is_Mul and {x, z} <= set(e.args), lambda e: e / x * stored)
    return expr.xreplace({x: named[sym.y] / c, stored: x})


def _domains(given: dict[str, Any], is_split: bool) -> dict[str, domains.Domain]:
    """A user's own symbols take any real value."""
    return {
        name: PARAMETERS[name].domain_when(is_split) if name in _OURS else domains.ANY
        for name in given
    }


def _moments(activation: Any) -> dict[str, Any]:
    return {} if activation is None else dict(resolution.ACTIVATION.resolve(activation).numbers)


class CompiledExpression:
    """A SymPy expression as a function of the keyword arguments of `rftheory.risk`.

    Called with numbers or arrays it returns NumPy float64, and takes the limit where the
    expression reads 0/0. Called under `jit`, `vmap` or `grad` it is plain traceable JAX.
    """

    def __init__(self, expr: sp.Expr) -> None:
        self.expr = expr
        self._signature = Signature.of([expr])
        self._programs: dict[tuple[bool, bool], _Program] = {}
        self.source = self._program({}, True).source
        """The generated Python."""

    def __repr__(self) -> str:
        return f"<compiled expression of {', '.join(sorted(self._signature.names))}>"

    def __call__(self, **parameters: Any) -> Any:
        if checks.is_traced(parameters):
            return self.kernel(**parameters)
        given, activation, is_split = self._signature.bind(parameters)
        arrays = checks.checked_arrays(given, _domains(given, is_split))
        arrays |= {name: np.asarray(value) for name, value in _moments(activation).items()}
        program, shape = self._program(given, is_split), checks.broadcast_shape(arrays)
        (values,) = program.on_host([0.0, *(arrays[name] for name in program.names)], shape)
        return self._fill_in_limits(np.asarray(values), arrays, is_split)[()]

    def kernel(self, **parameters: Any) -> Array:
        """Always traceable: returns a JAX array, needs 64-bit JAX, and leaves 0/0 as NaN."""
        given, activation, is_split = self._signature.bind(parameters)
        known = checks.traceable_arrays(given, _domains(given, is_split)) | _moments(activation)
        arrays = {name: jnp.asarray(value, jnp.float64) for name, value in known.items()}
        shape = checks.broadcast_shape(arrays)
        arrays = {name: jnp.broadcast_to(array, shape) for name, array in arrays.items()}
        program = self._program(given, is_split)
        return program.traceable(arrays["k"], *(arrays[name] for name in program.names))

    def _program(self, given: dict[str, Any], is_split: bool) -> _Program:
        key = ("p_over_d" in given, is_split)
        if key not in self._programs:
            (expr,) = in_given_symbols([self.expr], given)
            self._programs[key] = _Program(stabilise(expr), is_split)
        return self._programs[key]

    def _fill_in_limits(self, values: Floats, arrays: dict[str, Floats], is_split: bool) -> Floats:
        undecided = np.argwhere(np.isnan(values))
        if len(undecided) > MAX_LIMIT_POINTS:
            raise ValueError(
                f"the expression is undefined or 0/0 at {len(undecided):,} points, past the limit "
                f"of {MAX_LIMIT_POINTS:,}; use a positive ridge, or one of derive().limits"
            )
        for index in map(tuple, undecided):
            point = {
                name: np.broadcast_to(array, values.shape)[index] for name, array in arrays.items()
            }
            exact = {n: sp.Rational(v) if np.isfinite(v) else sp.Float(v) for n, v in point.items()}
            values[index] = float(
                evaluation.evaluate_exact([self.expr], exact, is_split, dps=17)[0]
            )
        return values


def to_jax(expr: sp.Expr) -> CompiledExpression:
    """Compile any expression in `derive().symbols`, and in symbols of your own.

    >>> d = derive()
    >>> to_jax(d.init / d.total)(p_over_n=[1, 2], n_over_d=10, ridge=1e-2, k=2)
    """
    return CompiledExpression(as_expression(expr))
