"""`evaluate` and `to_jax` against SymPy's own `evalf`, on seeded random expressions."""

import random

import numpy as np
import pytest
import sympy as sp

import rftheory as rf

S = rf.derive().symbols
u = sp.Symbol("u", real=True)
LEAVES = (S.k, S.ridge, u, u, *map(sp.Rational, ("-2", "3", "-1/3", "5/7")))
# Binary fractions, so that a float holds them exactly.
POINTS = [
    {"k": 2, "ridge": sp.Rational(43, 64), "u": sp.Rational(-151, 128)},
    {"k": 5, "ridge": sp.Rational(333, 256), "u": sp.Rational(61, 128)},
]
OPERATIONS = (
    lambda a, b: a + b,
    lambda a, b: a - b,
    lambda a, b: -2 * a * b,
    lambda a, b: -a / b,
    lambda a, b: a**2 - b**-3,
    lambda a, b: (1 + a**2) ** sp.sin(b),
    lambda a, b: sp.sqrt(abs(a)) / (2 + b**2) ** sp.Rational(1, 3),
    lambda a, b: -2 * sp.Mod(a, b),
    lambda a, b: a / sp.Mod(b, 3) ** 2,
    lambda a, b: sp.floor(a) * sp.ceiling(b),
    lambda a, b: a * sp.frac(b),
    lambda a, b: sp.sign(a) * sp.Heaviside(b),
    lambda a, b: sp.Max(a, b) - sp.Min(a, b, 1),
    lambda a, b: sp.Piecewise((a, (u > 0) & (S.k > 2)), (-b, True)),
    lambda a, b: sp.erf(a) * sp.log(1 + b**2),
    lambda a, b: sp.atan2(a, b),
    lambda a, b: sp.exp(-(a**2)) / sp.gamma(2 + sp.tanh(b)),
    lambda a, b: a / sp.cot(b),
    lambda a, b: a / sp.sech(sp.atan(b)),
    lambda a, b: a / sp.sinc(b),
)


def by_sympy(expr, point):
    return expr.xreplace({s: sp.sympify(point[s.name]) for s in expr.free_symbols}).evalf(30)


def random_expression(draw, depth):
    if depth == 0:
        return draw.choice(LEAVES)
    return draw.choice(OPERATIONS)(*(random_expression(draw, depth - 1) for _ in "ab"))


def is_regular(expr):
    """Finite, and away from any jump, where rounding would decide the value."""
    for point in POINTS:
        value = by_sympy(expr, point)
        if not all(by_sympy(part, point).is_finite for part in expr.atoms(sp.Function)):
            return False
        for step in (-1, 1):
            beside = {
                n: v + step * sp.Rational(i, 10**12) for i, (n, v) in enumerate(point.items())
            }
            if not (value.is_real and abs(by_sympy(expr, beside) - value) < 1e-7):
                return False
    return True


@pytest.mark.parametrize("seed", range(len(OPERATIONS)))
def test_random_expressions(d, seed):
    draw, parts = random.Random(seed), []
    while len(parts) < 3:
        try:
            part = OPERATIONS[seed](random_expression(draw, 1), random_expression(draw, 1))
            parts += [part] if is_regular(part) else []
        except (ZeroDivisionError, ValueError, TypeError):
            continue
    expr = sp.Add(*parts) + u
    expected = [by_sympy(expr, point) for point in POINTS]
    for point, value in zip(POINTS, expected, strict=True):
        assert abs(d.evaluate(expr, **point, dps=25) - value) < 1e-20 * (1 + abs(value)), expr
    arrays = {name: [float(point[name]) for point in POINTS] for name in POINTS[0]}
    np.testing.assert_allclose(
        rf.to_jax(expr)(**arrays), np.array(expected, float), 1e-10, 1e-12, err_msg=str(expr)
    )


def test_a_remainder_keeps_its_sign(d):
    assert d.evaluate(-2 * sp.Mod(S.k, 3), k=2) == rf.to_jax(-2 * sp.Mod(S.k, 3))(k=2) == -4
    design = rf.derive(rf.Ensemble(rf.Member(S.width, count=5 - 2 * sp.Mod(S.k, 3))))
    point = {"p_over_n": 2, "n_over_d": 3, "ridge": 0.1}
    found = design.evaluate(**point, k=1, dps=15).total
    assert found == pytest.approx(rf.risk(**point, k=3, split=False).total)
