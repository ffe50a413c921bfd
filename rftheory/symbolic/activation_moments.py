"""The Gaussian moments of an activation as SymPy expressions."""

import warnings
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import mpmath as mp
import sympy as sp

from rftheory import activations, quadrature
from rftheory.symbolic import gaussian
from rftheory.symbolic import symbols as sym
from rftheory.symbolic.display import Step, equation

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
}


@dataclass(frozen=True, repr=False)
class Moments:
    """μ₀ = Eσ, μ₁ = E[zσ] and μ★ = √(Eσ² − μ₀² − μ₁²), for z ~ N(0, 1)."""

    mu0: sp.Expr
    mu1: sp.Expr
    mu_star: sp.Expr

    @property
    def zeta(self) -> sp.Expr:
        return sp.oo if self.mu1 == 0 else self.mu_star**2 / self.mu1**2

    @property
    def substitution(self) -> dict[sp.Symbol, sp.Expr]:
        """For `expr.subs`, to specialise a derived expression. Integrals become 50-digit floats."""
        return {
            symbol: sp.Float(_number(value, 50), 50)
            if value.has(sp.Integral) and value.is_number
            else value
            for symbol, value in ((sym.mu1, self.mu1), (sym.mu_star, self.mu_star))
        }

    def to_floats(self) -> tuple[float, float, float]:
        mu0, mu1, mu_star = (float(_number(value, 30)) for value in vars(self).values())
        return quadrature.without_rounding(mu0, mu1, mu_star)

    def _step(self) -> Step:
        return Step("Moments:", tuple(equation(*item) for item in vars(self).items()))

    def __repr__(self) -> str:
        return repr(self._step())

    def _repr_latex_(self) -> str:
        return f"$${self._step().latex()}$$"


def moments(activation: Any) -> Moments:
    """The moments of an activation: a name, a SymPy expression, a callable or (μ₁, μ★).

    They are closed forms where SymPy finds them, and otherwise unevaluated integrals. A callable
    gives floats. To keep other symbols free, name the input `z` or use `sympy.Lambda`.
    """
    if isinstance(activation, Moments):
        return activation
    if isinstance(activation, str):
        name, slope = activations.parse_name(activation)
        return _of_expression(NAMED[name].subs(SLOPE, sp.Rational(repr(slope))))
    if isinstance(activation, sp.Basic | sp.FunctionClass):
        return _of_expression(in_variable(activation))
    if isinstance(activation, tuple | list) and all(isinstance(v, sp.Expr) for v in activation):
        activations.resolve([float(value) for value in activation])
        return Moments(sp.S.Zero, *activation)
    found = activations.resolve(activation)
    return Moments(*map(sp.Float, (found.mu0, found.mu1, found.mu_star)))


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


def float_moments(activation: Any) -> tuple[float, float, float]:
    """Closed forms where there are any, and otherwise quadrature, which finds sharp features."""
    found = moments(activation)
    is_numeric = not isinstance(activation, Moments) and in_variable(activation).free_symbols <= {
        VARIABLE
    }
    if is_numeric and found.mu_star.has(sp.Integral):
        return _by_quadrature(in_variable(activation))
    return found.to_floats()


@lru_cache(maxsize=128)
def _of_expression(expr: sp.Expr) -> Moments:
    z = VARIABLE
    pieces = gaussian.smooth_pieces(expr, z)
    if expr.free_symbols <= {z}:
        # Quadrature also refuses what has no moments, where SymPy might return nonsense.
        numeric = _by_quadrature(expr)
        if pieces is None:
            return Moments(*map(sp.Float, numeric))
    if pieces is None:
        raise ValueError(f"cannot locate the kinks of activation {expr}; give its symbols values")
    mu0, mu1, power = (
        gaussian.expectation([(weight(f), low, high) for f, low, high in pieces], z)
        for weight in (lambda f: f, lambda f: z * f, lambda f: f**2)
    )
    rest = power - mu0**2 - mu1**2
    return Moments(
        mu0,
        mu1,
        sp.sqrt(
            rest if rest.has(sp.Integral) else sp.expand(rest), evaluate=not rest.has(sp.Integral)
        ),
    )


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


def _number(expr: sp.Expr, digits: int) -> sp.Expr:
    if expr.free_symbols:
        names = ", ".join(sorted(map(str, expr.free_symbols)))
        raise ValueError(f"activation has free symbols ({names}); substitute numbers for them")
    if expr.is_Rational or expr.is_Float:
        return sp.Rational(expr)
    value = expr.xreplace({i: _integral(i, digits) for i in expr.atoms(sp.Integral)}).evalf(digits)
    return sp.Rational(abs(value) if value.is_imaginary else value)


def to_digits(activation: Any, digits: int) -> dict[str, sp.Expr]:
    """μ₁ and μ★ as rationals that are correct to `digits` digits."""
    found = moments(activation)
    if found.mu_star.is_Float:
        warnings.warn(
            "this activation's moments are known to about 15 digits, and the result is no better; "
            "give it by name or as a SymPy expression",
            stacklevel=4,
        )
    values = {"mu1": _number(found.mu1, digits), "mu_star": _number(found.mu_star, digits)}
    if not any(values.values()):
        raise ValueError(activations.CONSTANT)
    return values
