"""The Gaussian moments of an activation that is written in SymPy."""

from functools import lru_cache
from typing import Any

import mpmath as mp
import sympy as sp

from rftheory.activations import integrals, quadrature

Triple = tuple[sp.Expr, sp.Expr, sp.Expr]
"""(μ₀, μ₁, μ★)"""
VARIABLE, SLOPE = sp.symbols("z slope", real=True)

NAMED = {
    "relu": sp.Max(VARIABLE, 0),
    "leaky_relu": sp.Piecewise((VARIABLE, VARIABLE > 0), (SLOPE * VARIABLE, True)),
    "tanh": sp.tanh(VARIABLE),
    "erf": sp.erf(VARIABLE),
    "gelu": VARIABLE * (1 + sp.erf(VARIABLE / sp.sqrt(2))) / 2,
    "sigmoid": 1 / (1 + sp.exp(-VARIABLE)),
    "abs": sp.Abs(VARIABLE),
    "sign": sp.sign(VARIABLE),
    "linear": VARIABLE,
    # It has the kernel of √2 cos(z + phase). Real features add that random phase.
    "fourier": sp.cos(VARIABLE) + sp.sin(VARIABLE),
}


def in_variable(activation: Any) -> sp.Expr:
    if isinstance(activation, sp.Lambda | sp.FunctionClass):
        expr = activation(VARIABLE)
    else:
        inputs = [s for s in activation.free_symbols if s.name == "z"] or activation.free_symbols
        if len(inputs) != 1:
            raise ValueError(f"activation {activation} needs one input: name it z, or use a Lambda")
        expr = activation.xreplace(dict.fromkeys(inputs, VARIABLE))
    return expr.xreplace({number: sp.Rational(str(number)) for number in expr.atoms(sp.Float)})


@lru_cache(maxsize=128)
def _by_quadrature(expr: sp.Expr) -> tuple[float, float, float]:
    try:
        try:
            return quadrature.gaussian_moments(sp.lambdify(VARIABLE, expr, ["scipy", "numpy"]))
        except ValueError:
            # An intermediate such as exp(50z) overflows in NumPy, where the value itself is fine.
            return quadrature.gaussian_moments(sp.lambdify(VARIABLE, expr, "mpmath"))
    except NameError as error:
        raise ValueError(f"activation {expr} cannot be evaluated: {error}") from None


def to_floats(moments: Triple) -> tuple[float, float, float]:
    return quadrature.without_rounding(*(float(as_rational(value, 30)) for value in moments))


def float_moments(activation: Any) -> tuple[float, float, float]:
    """Closed forms where there are any, and otherwise quadrature, which finds sharp features."""
    expr = in_variable(activation)
    found = exact_moments(expr)
    if expr.free_symbols <= {VARIABLE} and found[2].has(sp.Integral):
        return _by_quadrature(expr)
    return to_floats(found)


@lru_cache(maxsize=128)
def exact_moments(expr: sp.Expr) -> Triple:
    z = VARIABLE
    pieces = integrals.smooth_pieces(expr, z)
    if expr.free_symbols <= {z}:
        # Quadrature also refuses what has no moments, where SymPy might return nonsense.
        numeric = _by_quadrature(expr)
        if pieces is None:
            return sp.Float(numeric[0]), sp.Float(numeric[1]), sp.Float(numeric[2])
    if pieces is None:
        raise ValueError(f"cannot locate the kinks of activation {expr}; give its symbols values")
    mu0, mu1, power = (
        integrals.expectation([(weight(f), low, high) for f, low, high in pieces], z)
        for weight in (lambda f: f, lambda f: z * f, lambda f: f**2)
    )
    rest = power - mu0**2 - mu1**2
    is_closed = not rest.has(sp.Integral)
    return mu0, mu1, sp.sqrt(sp.expand(rest) if is_closed else rest, evaluate=is_closed)


@lru_cache(maxsize=128)
def _integral(integral: sp.Integral, digits: int) -> sp.Float:
    z, low, high = integral.limits[0]
    # Beyond this reach the Gaussian weight is far below the precision.
    reach = int(2.2 * digits**0.5) + 30
    low, high = max(low, -reach), min(high, reach)
    cuts = [low, *(cut for cut in (-12, -6, -3, -1, 0, 1, 3, 6, 12) if low < cut < high), high]
    with mp.workdps(digits + 10):
        ends = [mp.mpf(sp.N(cut, digits + 10)) for cut in cuts]
        integrand = sp.lambdify(z, integral.function, "mpmath")
        value, error = mp.quad(integrand, ends, error=True, maxdegree=digits.bit_length() + 4)
        if error > mp.mpf(10) ** -digits * max(abs(value), 1):
            raise ValueError(
                f"activation: {integral} does not converge to {digits} digits; lower dps"
            )
        return sp.Float(value, digits + 10)


def as_rational(expr: sp.Expr, digits: int) -> sp.Expr:
    if expr.free_symbols:
        names = ", ".join(sorted(map(str, expr.free_symbols)))
        raise ValueError(f"activation has free symbols ({names}); substitute numbers for them")
    if expr.is_Rational or expr.is_Float:
        return sp.Rational(expr)
    value = expr.xreplace({i: _integral(i, digits) for i in expr.atoms(sp.Integral)}).evalf(digits)
    return sp.Rational(abs(value) if value.is_imaginary else value)
