"""E f(z) for z ~ N(0, 1): in closed form where there is one, otherwise as an exact integral."""

from itertools import pairwise

import sympy as sp
from sympy.core.relational import Relational

Piece = tuple[sp.Expr, sp.Expr, sp.Expr]
"""A smooth expression, and the ends of the interval on which it holds."""


def smooth_pieces(expr: sp.Expr, z: sp.Symbol) -> list[Piece] | None:
    """Cut `expr` at its kinks and jumps; None if SymPy cannot list them."""
    expr = sp.piecewise_fold(expr.rewrite(sp.Piecewise))
    if expr.has(sp.floor, sp.ceiling, sp.frac, sp.Mod):
        return None
    conditions = [condition for condition in expr.atoms(Relational) if condition.has(z)]
    cuts: set[sp.Expr] = set()
    for condition in conditions:
        roots = sp.solveset(condition.lhs - condition.rhs, z, sp.S.Reals)
        if roots is not sp.S.EmptySet and not (roots.is_FiniteSet and not roots.free_symbols):
            return None
        cuts.update(roots)
    pieces = []
    for low, high in pairwise([-sp.oo, *sorted(cuts), sp.oo]):
        ends = [end for end in (low, high) if end.is_finite]
        inside = sum(ends, sp.S.Zero) / max(len(ends), 1) + int(high == sp.oo) - int(low == -sp.oo)
        decided = {condition: condition.subs(z, inside) for condition in conditions}
        pieces.append((expr.xreplace(decided), low, high))
    return pieces


def expectation(pieces: list[Piece], z: sp.Symbol) -> sp.Expr:
    total = sp.S.Zero
    for expr, low, high in pieces:
        if expr == 0:
            continue
        values = [_closed_form(term, z, low, high) for term in sp.Add.make_args(sp.expand(expr))]
        if None not in values:
            total += sp.Add(*values)
        elif low != -high or sp.simplify(expr + expr.subs(z, -z)) != 0:
            total += sp.Integral(expr * _density(z), (z, low, high))
    return total


def _density(z: sp.Symbol) -> sp.Expr:
    return sp.exp(-(z**2) / 2) / sp.sqrt(2 * sp.pi)


def _closed_form(term: sp.Expr, z: sp.Symbol, low: sp.Expr, high: sp.Expr) -> sp.Expr | None:
    """Polynomials times exp, sin, cos or erf. `sympy.integrate` can run for minutes on these."""
    constant, term = term.as_independent(z, as_Add=False)
    if term.has(sp.erf):
        value = _with_erf(term, z) if (low, high) == (-sp.oo, sp.oo) else None
        return None if value is None else constant * value
    for factor in sp.Mul.make_args(term):
        base, power = factor.as_base_exp()
        is_wave = base.func in (sp.sin, sp.cos) and power.is_Integer and bool(power > 0)
        inner = power if base is sp.E else base.args[0] if is_wave else factor
        if not inner.is_polynomial(z) or (
            inner is not factor and sp.degree(inner, z) > 2 - is_wave
        ):
            return None
        if is_wave and (low, high) != (-sp.oo, sp.oo):
            return None
    waves = sp.Add.make_args(sp.expand(term.rewrite(sp.exp) * _density(z)))
    value = sp.Add(*(_gaussian_integral(wave, z, low, high) for wave in waves))
    return constant * (sp.expand_complex(value) if value.has(sp.I) else value)


def _gaussian_integral(term: sp.Expr, z: sp.Symbol, low: sp.Expr, high: sp.Expr) -> sp.Expr:
    """∫ polynomial · exp(quadratic), by completing the square."""
    polynomial, exponential = sp.powsimp(term).as_independent(sp.exp, as_Add=False)
    square, linear, constant = sp.Poly(exponential.exp, z).all_coeffs()
    centre = -linear / (2 * square)
    low, high = (end - centre if end.is_finite else end for end in (low, high))

    def moment(degree: int) -> sp.Expr:
        """∫ zⁿ exp(square · z²), by parts."""
        if degree == 0:
            rate = sp.sqrt(-square)
            upper, lower = (sp.erf(rate * end if end.is_finite else end) for end in (high, low))
            return sp.sqrt(sp.pi) / (2 * rate) * (upper - lower)
        at_high, at_low = (
            end ** (degree - 1) * sp.exp(square * end**2) if end.is_finite else 0
            for end in (high, low)
        )
        rest = (degree - 1) * moment(degree - 2) if degree > 1 else 0
        return (at_high - at_low - rest) / (2 * square)

    centred = sp.Poly(polynomial.subs(z, z + centre), z).terms()
    value = sp.Add(*(coefficient * moment(degree) for (degree,), coefficient in centred))
    return sp.expand(sp.exp(constant - square * centre**2) * value)


def _with_erf(term: sp.Expr, z: sp.Symbol) -> sp.Expr | None:
    """E[zⁿ exp(−βz²) erf(αz)ᵐ] for m ≤ 2, lowering n by Stein's lemma E[z f] = E[f′]."""
    factors = term.as_powers_dict()
    degree, exponent = factors.pop(z, sp.S.Zero), factors.pop(sp.E, sp.S.Zero)
    if len(factors) != 1 or not sp.sympify(degree).is_Integer or degree < 0:
        return None
    ((function, count),) = factors.items()
    if function.func is not sp.erf or count not in (1, 2):
        return None
    rate, precision = function.args[0] / z, 1 - 2 * exponent / z**2
    if rate.has(z) or precision.has(z):
        return None
    if (degree + count) % 2:
        return sp.S.Zero
    if degree == 0:
        # The arcsine law for the signs of two correlated Gaussians.
        return 2 / sp.pi * sp.asin(2 * rate**2 / (precision + 2 * rate**2)) / sp.sqrt(precision)
    lowered = (z ** (degree - 1) * function**count).diff(z) * sp.exp(exponent) / precision
    parts = (sp.powsimp(part) for part in sp.Add.make_args(sp.expand(lowered)))
    return sp.Add(*(_closed_form(part, z, -sp.oo, sp.oo) for part in parts))
