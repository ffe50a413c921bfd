"""Evaluate a user's expressions with mpmath, at exact parameters."""

import numbers
from collections.abc import Mapping, Sequence
from decimal import Decimal, InvalidOperation
from fractions import Fraction
from functools import lru_cache
from typing import Any

import mpmath as mp
import numpy as np
import sympy as sp

from rftheory.core import checks
from rftheory.core.domains import Domain
from rftheory.symbolic.compiling.signature import Signature, in_given_symbols
from rftheory.symbolic.quantities.precise import GUARD_DIGITS, Precise
from rftheory.symbolic.quantities.quantities import detach
from rftheory.symbolic.theory import activation_moments

MAX_DIGITS = 10_000
_MAX_EXPONENT = 1_000


def evaluate(exprs: Sequence[sp.Expr], parameters: Mapping[str, Any], dps: int) -> list[mp.mpf]:
    """The values of `exprs` at one set of parameters. At λ = 0 or ∞ they are the limits."""
    dps = checks.whole_number("dps", dps, most=MAX_DIGITS)
    signature = Signature.of(exprs)
    given, activation, is_split = signature.bind(parameters)
    exact = {name: _exact(name, value, dps) for name, value in given.items()}
    for name, value in exact.items():
        _check_domain(name, value, signature.domain(name, is_split))
    if isinstance(activation, tuple | list) and len(activation) == 2:
        activation = tuple(_exact("activation", moment, dps) for moment in activation)
    if activation is not None:
        moments = activation_moments.to_digits(activation, dps + GUARD_DIGITS)
        exact = signature.with_moments(exact, moments)
    signature.check({name: float(value) for name, value in exact.items()}, is_split)
    return evaluate_exact(exprs, exact, is_split, dps)


def evaluate_exact(
    exprs: Sequence[sp.Expr], exact: Mapping[str, sp.Expr], is_split: bool, dps: int
) -> list[mp.mpf]:
    """`evaluate`, for checked parameters that are SymPy rationals or infinite."""
    return _prepared(tuple(in_given_symbols(exprs, exact)), is_split).at(exact, dps)


@lru_cache(maxsize=64)
def _prepared(exprs: tuple[sp.Expr, ...], is_split: bool) -> Precise:
    return Precise(*detach(list(exprs), is_split))


def _check_domain(name: str, value: sp.Expr, domain: Domain) -> None:
    is_whole = not domain.is_whole or value.is_Integer or value.is_infinite
    if not (value.is_comparable and is_whole and domain.has_meaning(value)):
        raise domain.refusal(name, float(value))


def _exact(name: str, value: Any, dps: int) -> sp.Expr:
    """A user's number as an exact rational. Strings are parsed as numbers, never as code."""
    if isinstance(value, str | Decimal):
        try:
            parts = [Decimal(part) for part in str(value).split("/", 1)]
            if any(abs(part.adjusted()) > _MAX_EXPONENT for part in parts):
                raise ValueError(f"{name}={value} is outside 1e±{_MAX_EXPONENT}; use 0 or a limit")
            if len(parts) == 1 and not parts[0].is_finite():
                return sp.Float(float(parts[0]))
            value = Fraction(parts[0]) / Fraction(parts[1] if len(parts) > 1 else 1)
        except (InvalidOperation, ArithmeticError):
            raise ValueError(
                f'{name} must be a number such as "1e-2" or "1/3"; got {value!r}'
            ) from None
    value = value.item() if getattr(value, "shape", None) == () else value
    if isinstance(value, type(mp.pi)):
        value = value(dps=2 * dps + GUARD_DIGITS)
    if isinstance(value, mp.mpf) and mp.isfinite(value):
        # SymPy would first round it to the working precision.
        return sp.Rational(*mp.libmp.to_rational(value._mpf_))
    if isinstance(value, np.floating) and np.isfinite(value):
        return sp.Rational(*value.as_integer_ratio())
    if isinstance(value, bool) or not isinstance(value, numbers.Real | sp.Expr | mp.mpf):
        raise ValueError(f"{name} must be one real number; got {value!r}. Use to_jax for arrays")
    number = sp.sympify(value, strict=True)
    if not number.is_comparable:
        raise ValueError(f"{name} must be a real number; got {value!r}")
    if number.is_Rational or number.is_infinite:
        return number
    return sp.Rational(number if number.is_Float else number.evalf(2 * dps + GUARD_DIGITS))
