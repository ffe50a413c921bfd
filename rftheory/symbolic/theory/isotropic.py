"""The paper's case: Gaussian inputs, so one repeated eigenvalue and a flat tail.

Everything here is in plain symbols, with sizes in units of D. `quantities` turns the symbols that
depend on the fixed point into functions of the parameters.
"""

from functools import cache

import sympy as sp

from rftheory.symbolic.algebra.cancellation import prove_equal
from rftheory.symbolic.algebra.exports import GAUSSIAN
from rftheory.symbolic.algebra.symbols import (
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
    of_members,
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
from rftheory.symbolic.theory import general, pair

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


def name_products(expr: sp.Expr) -> sp.Expr:
    """Write a product of powers of x, μ₁, μ★ and 1 + μ₁²x in the bounded quantities."""
    expr = sp.factor(expr).subs(1 + mu1**2 * x, 1 / c)
    return expr.subs(mu_star**2 * x, z).subs(x * c, y).subs(mu1**2 * y, s)


@GAUSSIAN.export(*(of_members(n, side) for side in "ab" for n in (s, c, z)), signal, nonlinear)
@cache
def pair_sums() -> dict[sp.Symbol, sp.Expr]:
    """`pair.SUMS` over this spectrum, in each member's s, c and z, and in units of D."""
    sides = {pair.kappa_a: "a", pair.kappa_b: "b"}
    s_of, c_of, z_of = (
        {k: of_members(name, side) for k, side in sides.items()} for name in (s, c, z)
    )
    at_head = {root: mu1**2 * c_of[root] / (D * s_of[root]) for root in sides}
    at_tail = {root: mu_star**2 / (D * z_of[root]) for root in sides}
    in_roots = {
        names[root]: IN_X[name].subs(x, 1 / (D * root))
        for name, names in ((s, s_of), (c, c_of), (z, z_of))
        for root in sides
    }
    found = {}
    for name, value in pair.sums(*spectral_functions().values()).items():
        value = value if name in (B, u) else value / D
        head = sp.factor(value.xreplace({mu_star: 0, nonlinear: 0})).xreplace(at_head)
        tail = sp.factor(value.xreplace({mu1: 0, signal: 0})).xreplace(at_tail)
        found[name] = sp.factor(head).subs({s_of[root] + c_of[root]: 1 for root in sides}) + tail
        prove_equal(found[name].xreplace(in_roots), value)
    return found


@cache
def spectrum_sums() -> dict[sp.Symbol, sp.Expr]:
    """The general form's sums over the spectrum, for this one."""
    alike = {of_members(name, side): name for name in (s, c, z) for side in "ab"}
    sums = {general.ONE_ROOT[name]: value.xreplace(alike) for name, value in pair_sums().items()}
    effective = sp.expand((sums[df2] + sums[h]).subs(c, 1 - s))
    return {df: effective} | {name: sums[name] for name in (h, df2, B, u)}


@cache
def composites() -> dict[sp.Symbol, sp.Expr]:
    """The named quantities that the solver does not return, in terms of those that it does."""
    sums = spectrum_sums()
    determinant = general.derive_general().determinant.xreplace(sums)
    state = {kappa: 1 / x, df: sums[df], df2: sums[df2]}
    return {g: mu1**2 * x, d: sums[df], h: sums[h], Delta: determinant} | state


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
