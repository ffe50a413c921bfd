"""`to_jax`: compile a user's expression with the generator that writes the kernels."""

from collections.abc import Mapping
from functools import cached_property, reduce
from typing import Any

import jax.numpy as jnp
import numpy as np
import sympy as sp
from jax import Array

from rftheory.activations import resolution
from rftheory.core import checks
from rftheory.symbolic.compiling import by_engine, lowering
from rftheory.symbolic.compiling.program import Program, limits_of
from rftheory.symbolic.compiling.signature import (
    BEYOND_THE_PAPER,
    Signature,
    as_expression,
    in_given_symbols,
)
from rftheory.symbolic.compiling.stabilise import stabilise
from rftheory.symbolic.derived.design_formulas import Origin
from rftheory.symbolic.quantities import derivatives
from rftheory.symbolic.quantities.roots import ENDLESS

_MOST_STABILISED = 5000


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

    A keyword that changes the ensemble or its training sends each whole term to the engine.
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
        if self._needs_engine(parameters := self._signature.without_neutral(parameters)):
            return self._by_engine(parameters, is_traced=False)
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
        if self._needs_engine(parameters := self._signature.without_neutral(parameters)):
            return self._by_engine(parameters, is_traced=True)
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

    @cached_property
    def _origin(self) -> Origin | None:
        return by_engine.origin_of(self.expr)

    def _needs_engine(self, parameters: Mapping[str, Any]) -> bool:
        origin, further = self._origin, parameters.keys() - self._signature.accepted
        if origin is not None and "time" in further and (reason := lowering.why_not(origin)):
            raise ValueError(f"the expression takes no time. {reason}")
        if not further.isdisjoint(["time"] if origin else BEYOND_THE_PAPER) or (
            origin is not None and origin.spectrum.is_sampled
        ):
            return by_engine.in_fields(self.expr) is not None
        # At an infinite size only a term by itself is safe in float64.
        sizes = (parameters[name] for name in parameters.keys() & ENDLESS.keys())
        is_endless = any(
            size is not None and not checks.is_traced(size) and np.any(np.asarray(size) == np.inf)
            for size in sizes
        )
        found = by_engine.in_fields(self.expr) if is_endless else None
        return found is not None and found.rest.is_Symbol

    def _by_engine(self, parameters: Mapping[str, Any], is_traced: bool) -> Any:
        found = by_engine.in_fields(self.expr)
        assert found is not None
        values = {**parameters, **found.values(parameters, is_traced)}
        if found.rest.is_Symbol:
            return values[found.rest.name]
        given = {name: values[name] for name in values.keys() & self._rest._signature.accepted}
        return self._rest.kernel(**given) if is_traced else self._rest(**given)

    @cached_property
    def _rest(self) -> "CompiledExpression":
        return CompiledExpression(by_engine.in_fields(self.expr).rest)  # type: ignore[union-attr]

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
