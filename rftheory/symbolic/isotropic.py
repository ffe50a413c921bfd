"""The paper's case: Gaussian inputs, so one repeated eigenvalue and a flat tail.

Everything here is in plain symbols, with sizes in units of D. `quantities` turns the symbols that
depend on the fixed point into functions of the parameters.
"""

from functools import cache

import sympy as sp

from rftheory.symbolic import general
from rftheory.symbolic.cancellation import prove_equal
from rftheory.symbolic.symbols import (
    TERMS,
    B,
    D,
    Delta,
    N,
    a,
    b,
    c,
    d,
    df,
    df2,
    g,
    h,
    kappa,
    mu1,
    mu_star,
    n_over_d,
    nonlinear,
    p,
    psi1,
    s,
    signal,
    u,
    x,
    y,
    z,
    zeta,
)  # fmt: skip

# With x = 1/(Dκ), these stay finite where g is zero (μ₁ = 0) or infinite (μ★ = λ = 0).
IN_X = {
    x: x,
    c: 1 / (1 + mu1**2 * x),
    y: x / (1 + mu1**2 * x),
    s: mu1**2 * x / (1 + mu1**2 * x),
    z: mu_star**2 * x,
}
STATE = (s, c, z, a, b, x, y)
"""What the root solver returns. Every other quantity is a sum or product of these."""


@cache
def spectral_functions() -> dict[sp.Expr, sp.Expr]:
    """df(κ) and t(κ) for D modes that hold the linear target, and infinitely many tail modes."""
    modes = sp.Dummy(positive=True)

    def summed(of_mode: sp.Lambda, head_weight: sp.Expr, tail_weight: sp.Expr) -> sp.Expr:
        tail = sp.limit(tail_weight * of_mode(mu_star**2 / modes), modes, sp.oo)
        return sp.factor(head_weight * of_mode(mu1**2 / D)) + tail

    eta = sp.Dummy()
    return {
        general.df_of_kappa: summed(sp.Lambda(eta, eta / (eta + kappa)), D, modes),
        general.t_of_kappa: summed(sp.Lambda(eta, kappa / (eta + kappa)), signal**2, nonlinear**2),
    }


def _in_x(expr: sp.Expr) -> sp.Expr:
    expr = expr.subs(spectral_functions()).doit()
    return expr.xreplace({kappa: 1 / (D * x), p: D * psi1, N: D * n_over_d})


def name_products(expr: sp.Expr) -> sp.Expr:
    """Write a product of powers of x, μ₁, μ★ and 1 + μ₁²x in the bounded quantities."""
    expr = sp.factor(expr).subs(1 + mu1**2 * x, 1 / c)
    return expr.subs(mu_star**2 * x, z).subs(x * c, y).subs(mu1**2 * y, s)


def _name_sum(expr: sp.Expr) -> sp.Expr:
    """Name the head's and the tail's share separately, and prove the sum unchanged."""
    head = expr.xreplace({mu_star: 0, nonlinear: 0})
    named = name_products(head) + name_products(expr - head)
    prove_equal(named.xreplace(IN_X), expr)
    return named


@cache
def spectrum_sums() -> dict[sp.Symbol, sp.Expr]:
    """The general form's sums over the spectrum, for this one."""
    extensive = {df: general.df_of_kappa} | {name: general.DEFINITIONS[name] for name in (h, df2)}
    return {name: _name_sum(_in_x(value) / D) for name, value in extensive.items()} | {
        name: _name_sum(_in_x(general.DEFINITIONS[name])) for name in (B, u)
    }


@cache
def composites() -> dict[sp.Symbol, sp.Expr]:
    """The named quantities that the solver does not return, in terms of those that it does."""
    sums = spectrum_sums()
    determinant = general.derive_general().determinant.xreplace(sums)
    return {g: mu1**2 * x, d: sums[df], h: sums[h], Delta: determinant}


def specialise(expr: sp.Expr) -> sp.Expr:
    """A general-form expression for this spectrum. The terms have degree zero, so D drops out."""
    sums = {name: spectrum_sums()[name] for name in (df2, B, u)}
    return expr.xreplace(sums | {df: d, p: psi1, N: n_over_d})


@cache
def terms() -> dict[str, sp.Expr]:
    form = general.derive_general()
    return {name: specialise(getattr(form, name)) for name in (*TERMS, "train")}


@cache
def in_g() -> dict[sp.Symbol, sp.Expr]:
    """Every named quantity as a rational function of the root g."""
    state = {name: value.subs({x: g / mu1**2}) for name, value in IN_X.items()}
    state[z] = state[z].subs(mu_star**2, zeta * mu1**2)
    effective = spectrum_sums()[df].xreplace(state)
    state |= {a: psi1 - effective, b: n_over_d - effective}
    return state | {name: value.xreplace(state) for name, value in composites().items()}


@cache
def ridge_in_gaps() -> sp.Expr:
    """λ as the fixed-point relation gives it."""
    return specialise(general.tidy(general.RIDGE)).xreplace({kappa: 1 / (D * x)})


@cache
def quartic() -> sp.Expr:
    """The polynomial in g that vanishes at the fixed point."""
    cleared = [sp.collect(sp.cancel(in_g()[gap] * (1 + g)), g, sp.factor) for gap in (a, b)]
    return sp.Mul(*cleared) - (specialise(general.load()) * x).xreplace(in_g()) * (1 + g) ** 2


def state_symbols(index: int) -> tuple[sp.Symbol, ...]:
    """`STATE` at one of the several fixed points that an expression may need."""
    return tuple(sp.Symbol(f"{name}_{index}", positive=True) for name in STATE)
