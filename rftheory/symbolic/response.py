"""How the fixed point responds to a change of parameters: infinitesimal, or of the member width."""

from functools import cache

import sympy as sp

from rftheory.symbolic import general, isotropic
from rftheory.symbolic.cancellation import is_subtraction_free, prove_equal
from rftheory.symbolic.isotropic import IN_X, name_products, specialise
from rftheory.symbolic.symbols import (
    N,
    Notated,
    a,
    b,
    c,
    d,
    df,
    h,
    mu1,
    mu_star,
    n_over_d,
    p,
    positive,
    psi1,
    ridge,
    s,
    x,
    z,
)  # fmt: skip

CAUSES = (psi1, n_over_d, ridge, mu1, mu_star)


@cache
def sensitivities() -> dict[sp.Symbol, dict[sp.Symbol, sp.Expr]]:
    """∂(state)/∂(cause) by the implicit function theorem, in terms of the state itself.

    Since the table is closed, applying it again gives derivatives of any order.
    """
    # Linearise (p − df)(N − df) = pNλx, where df moves with log x and directly with the moments.
    dlog_x, dp, dn, x_dridge, direct = sp.symbols("dlog_x dp dn x_dridge direct", cls=sp.Dummy)
    d_df = h * dlog_x + direct
    balance = b * (dp - d_df) + a * (dn - d_df) - a * b * (dp / p + dn / N + dlog_x)
    (solution,) = sp.solve(balance - p * N * x_dridge, dlog_x, simplify=False)
    moves = {x: solution, a: dp - d_df.subs(dlog_x, solution), b: dn - d_df.subs(dlog_x, solution)}

    sums = isotropic.spectrum_sums()
    df_in_x = sums[df].xreplace(IN_X)
    channels = {psi1: (dp, 1), n_over_d: (dn, 1), ridge: (x_dridge, x)} | {
        moment: (direct, name_products(df_in_x.diff(moment))) for moment in (mu1, mu_star)
    }

    table: dict[sp.Symbol, dict[sp.Symbol, sp.Expr]] = {name: {} for name in isotropic.STATE}
    for cause, (channel, size) in channels.items():
        rate = {name: specialise(general.tidy(move.diff(channel))) for name, move in moves.items()}
        for name, value in IN_X.items():
            through_x = name_products((x * value.diff(x) * size).xreplace(IN_X))
            table[name][cause] = rate[x] * through_x + name_products(value.diff(cause))
        # x can be infinite where hx is not, so their product is named as a whole.
        h_x = sp.Add(*(name_products((part * x).xreplace(IN_X)) for part in sums[h].args))
        for gap in (a, b):
            table[gap][cause] = (rate[gap] * size).subs(h * x, h_x)
    return table


def narrow(symbol: sp.Symbol) -> sp.Symbol:
    """The same quantity at the narrower of two fixed points."""
    return Notated(f"{symbol.name}_narrow", positive=True)


inverse_width_rise, s_fall = positive("inverse_width_rise s_fall")


@cache
def learned_fraction_fall() -> sp.Expr:
    """s − s_narrow without subtracting, given 1/ψ₁_narrow − 1/ψ₁.

    The two fixed points can agree to 16 digits, so the difference of their equations is solved.
    """
    x_fall, secant = sp.Dummy(), sp.Dummy()

    def secant_of(name: sp.Symbol) -> sp.Expr:
        value = IN_X[name]
        slope = sp.factor((value - value.subs(x, narrow(x))) / (x - narrow(x)))
        return slope.subs({1 + mu1**2 * x: 1 / c, 1 + mu1**2 * narrow(x): 1 / narrow(c)})

    # Each side of  (a/ψ₁) b = ψ₂λx,  as a difference between the two fixed points.
    d_fall = secant * x_fall
    a_over_width = 1 - (narrow(d) + d_fall) / psi1
    a_over_width_narrow = 1 - narrow(d) * (1 / psi1 + inverse_width_rise)
    product_fall = (a_over_width - a_over_width_narrow) * narrow(b) - a / psi1 * d_fall
    (solution,) = sp.solve(product_fall - n_over_d * ridge * x_fall, x_fall)
    fall = secant_of(s) * sp.collect(solution, secant)
    fall = fall.xreplace({secant: secant_of(s) + secant_of(z)})
    if not is_subtraction_free(fall):
        raise ArithmeticError(f"{fall} subtracts")
    return fall


@cache
def shared_changes() -> tuple[sp.Expr, sp.Expr]:
    """The rise in bias, and the fall in the variance that members share, when they narrow.

    Both depend on the width only through s, so s − s_narrow factors out.
    """
    form = general.derive_general()
    bias, pair = specialise(form.bias), specialise(form.samp + form.noise_shared)
    weight = sp.factor(pair * (b + h) / s**2)
    to_narrow = {name: narrow(name) for name in (s, c, b, h)}

    def difference(expr: sp.Expr) -> sp.Expr:
        return expr - expr.xreplace(to_narrow)

    bias_rise = sp.factor(-difference(bias)).subs(c - narrow(c), -s_fall)
    # b + h = ψ₂ − s², which turns the fall in s²/(b + h) into a multiple of s − s_narrow.
    overfit = s**2 / (b + h)
    overfit_fall = sp.factor(difference(overfit.subs(b + h, n_over_d - s**2)))
    overfit_fall = overfit_fall.subs(s - narrow(s), s_fall).subs(
        {n_over_d - s**2: b + h, n_over_d - narrow(s) ** 2: narrow(b) + narrow(h)}
    )
    overfit_fall = sp.factor(overfit_fall)
    shared_fall = weight * overfit_fall - bias_rise * overfit.xreplace(to_narrow)

    in_s = {c: 1 - s, b: n_over_d - s**2 - h}
    in_s |= {narrow(name): value.xreplace(to_narrow) for name, value in in_s.items()}
    in_s[s_fall] = s - narrow(s)
    prove_equal(bias_rise.xreplace(in_s), -difference(bias).xreplace(in_s))
    prove_equal(shared_fall.xreplace(in_s), difference(pair).xreplace(in_s))
    return bias_rise, shared_fall
