"""The pair relation: the expected product of two members' test errors, for any spectrum.

The risk of every ensemble is a weighted sum of such products, so all the terms start here. Members
a and b each have their own width, rows and ridge, and so their own κ.
"""

from collections.abc import Callable
from functools import cache

import sympy as sp

from rftheory.symbolic.algebra.cancellation import cancellation_free, is_subtraction_free
from rftheory.symbolic.algebra.exports import PAIR
from rftheory.symbolic.algebra.symbols import (
    B,
    Delta,
    df_of_kappa,
    kappa,
    noise_std,
    positive,
    t_of_kappa,
    u,
)  # fmt: skip
from rftheory.symbolic.printing.display import Step, equation

kappa_a, kappa_b, N_a, N_b, N_ab, p_a, p_b, p_ab = positive(
    "kappa_a kappa_b N_a N_b N_ab p_a p_b p_ab"
)
E, Gamma, alpha, beta, H, G, U = positive("E Gamma alpha beta H G U")
h_ab, h_ba, rho, own_rho, omega = positive("h_ab h_ba rho own_rho omega")
a_b, b_a, b_b, a_tilde, b_tilde = positive("a_b b_a b_b a_tilde b_tilde")

# E is τ² plus the product of the errors, and Γ the product of the gradients. Rows in common feed E
# back, and features in common feed Γ back.
RELATION = {
    E: B + noise_std**2 + alpha * G * E + beta * H * Gamma,
    Gamma: U + alpha * kappa_a * kappa_b * H * E + beta * G * Gamma,
}
OVERLAPS = {alpha: N_ab / (N_a * N_b), beta: p_ab / (p_a * p_b)}
SHARES = {rho: N_ab / N_b, omega: p_ab / p_a}
SCALED = {h_ab: kappa_b * H, h_ba: kappa_a * H, u: U / kappa_b}
# Each gap is what is left of a size by the part of it that the two members have in common.
GAPS = {a_tilde: omega * a_b + p_b * (1 - omega), b_tilde: rho * b_a + N_a * (1 - rho)}
PAIR.add(
    "gaps",
    (p_b, N_a, a_b, b_a, rho, omega),
    lambda: GAPS,
    "Of two members that have only some rows or features in common.",
)
DETERMINANT = a_tilde * b_tilde + omega * b_tilde * h_ba + rho * a_tilde * h_ab
SUMS = (G, h_ab, h_ba, B, u)
"""All that a product needs to know of the spectrum."""
INPUTS = (N_a, a_tilde, b_tilde, rho, omega, *SUMS, noise_std)


def secant(function: sp.Expr) -> sp.Expr:
    """The slope of a function of κ between the two members."""
    return (function.subs(kappa, kappa_a) - function.subs(kappa, kappa_b)) / (kappa_a - kappa_b)


def _unscaled(
    slope: Callable[[sp.Expr], sp.Expr], df: sp.Expr, t: sp.Expr
) -> dict[sp.Symbol, sp.Expr]:
    return {
        H: -slope(df),
        G: slope(kappa * df),
        B: t.subs(kappa, kappa_a) - kappa_a * slope(t),
        U: kappa_a * kappa_b * slope(t),
    }


def sums(df: sp.Expr, t: sp.Expr, is_one_root: bool = False) -> dict[sp.Symbol, sp.Expr]:
    """`SUMS` from the two functions of κ. For members with one κ, the secant is the tangent."""
    found = _unscaled((lambda function: function.diff(kappa)) if is_one_root else secant, df, t)
    at = {kappa_a: kappa, kappa_b: kappa} if is_one_root else {}
    return {name: SCALED.get(name, name).xreplace(found).xreplace(at) for name in SUMS}


def _tidy(expr: sp.Expr) -> sp.Expr:
    names = {
        N_a: b_tilde + rho * (G + h_ab),
        p_b: a_tilde + omega * (G + h_ba),
        Delta: DETERMINANT,
    }
    return cancellation_free(expr, names, group_by=(B, u))


@cache
def solution() -> sp.Expr:
    """E, in the overlaps ρ and ω, the sizes N_a and p_b, and `SUMS`."""
    equations = [name - value for name, value in RELATION.items()]
    ((found, _),) = sp.linsolve(equations, list(RELATION))
    scaled = {H: h_ab / kappa_b, kappa_a: kappa_b * h_ba / h_ab, U: u * kappa_b}
    return sp.factor(found.xreplace(scaled | {alpha: rho / N_a, beta: omega / p_b}))


@cache
def parts() -> dict[str, sp.Expr]:
    """E − τ² − B, parted by its source and by what the members must share for it to appear.

    `samp` and `noise_shared` need rows in common. `init` and `noise_own` need features too, and
    `init` is the sum of `by_features`, which needs no rows, and `by_both`.
    """
    noiseless = solution().subs(noise_std, 0)
    noise = solution() - noiseless - noise_std**2
    by_rows, by_features = noiseless.subs(omega, 0) - B, noiseless.subs(rho, 0) - B
    found = {
        "samp": by_rows,
        "init": noiseless - B - by_rows,
        "noise_shared": noise.subs(omega, 0),
        "noise_own": noise - noise.subs(omega, 0),
        "by_features": by_features,
        "by_both": noiseless - B - by_rows - by_features,
    }
    return {name: _tidy(part) for name, part in found.items()}


@PAIR.export(*INPUTS, name="parts")
def _written_out() -> dict[str, sp.Expr]:
    """The product of two members' errors, less B."""
    written = {name: part.xreplace({Delta: DETERMINANT}) for name, part in parts().items()}
    if not all(map(is_subtraction_free, written.values())):
        raise ArithmeticError("a term subtracts, so it could lose digits")
    return written


@cache
def drawn_share(own: sp.Expr = sp.S.One) -> sp.Expr:
    """The share of a member's own `samp` that comes from drawing its rows, and so is ξ_Init.

    ρ and b̃ are those of two independent draws. The rest of it is their `samp`. `own` is the
    member's ρ with itself, which unequal weights raise above one.
    """
    by_rows = sp.factor(solution().subs({noise_std: 0, omega: 0}) - B)
    return _tidy((1 - by_rows / by_rows.subs(rho, own)) / (own - rho)) * (own - rho)


PAIR.add(
    "drawn_share",
    (N_a, b_tilde, rho, own_rho, h_ab),
    lambda: drawn_share(own_rho),
    "The share of a member's own `samp` that comes from drawing its rows, and so is ξ_Init.",
)


def train_ratio(rows_a: sp.Expr, rows_b: sp.Expr, common: sp.Expr, every: sp.Expr) -> sp.Expr:
    """The mean product of two members' residuals on all the rows, over E.

    A member's residual is its test error, shrunk by b/N on the rows that it was trained on.
    """
    neither, only_a, only_b = every - rows_a - rows_b + common, rows_a - common, rows_b - common
    weights = (neither, only_a / rows_a, only_b / rows_b, common / (rows_a * rows_b))
    gaps = (1, b_a, b_b, b_a * b_b)
    return sp.Add(*(sp.factor(w / every) * gap for w, gap in zip(weights, gaps, strict=True)))


@PAIR.export(N_a, b_a, b_b, name="train_ratio")
def _on_every_row() -> sp.Expr:
    """The product of residuals over E, for two members that each have every row."""
    return train_ratio(N_a, N_a, N_a, N_a)


@cache
def steps() -> tuple[Step, ...]:
    def equations(*tables: dict[sp.Symbol, sp.Expr]) -> tuple[sp.Eq, ...]:
        return tuple(equation(*item) for table in tables for item in table.items())

    product = B + noise_std**2 + sp.Add(*list(parts().values())[:4])
    return (
        Step(
            "Two members a and b have N_ab rows and p_ab features in common. Let E be τ² plus the "
            "expected product of their errors, and Γ the product of their gradients. The pair "
            "relation is:",
            equations(RELATION, OVERLAPS),
        ),
        Step(
            "Its four sums over the spectrum are slopes of df and t between the two values of κ.",
            equations(_unscaled(secant, df_of_kappa, t_of_kappa)),
        ),
        Step(
            "Name positive quantities, from the gaps a_b = p_b − df(κ_b) and b_a = N_a − df(κ_a). "
            "Solving the relation then leaves no subtraction.",
            equations(SHARES, SCALED, GAPS, {Delta: DETERMINANT, E: product}),
        ),
    )
