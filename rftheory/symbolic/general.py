"""The risk of a K-split ensemble for any kernel spectrum, from four starting relations.

df(κ) and t(κ) stay unknown functions throughout. The results agree with d'Ascoli et al. (2020),
Mei and Montanari (2019) and Ruben et al. (2024).
"""

from dataclasses import dataclass
from functools import cache

import sympy as sp

from rftheory.symbolic.cancellation import cancellation_free, prove_equal
from rftheory.symbolic.display import Formulas, Step, Steps, equation, term_equations
from rftheory.symbolic.symbols import (
    B,
    D,
    Delta,
    N,
    Notated,
    a,
    b,
    df,
    df2,
    h,
    k,
    kappa,
    noise_std,
    p,
    positive,
    ridge,
    u,
    x,
)  # fmt: skip

df_of_kappa = sp.Function("df")(kappa)
t_of_kappa = sp.Function("t")(kappa)

# Relations 1 and 2: drawing p features, and then N samples, each rescales the ridge.
KAPPA1 = kappa * (1 - df_of_kappa / p)
RIDGE = D * KAPPA1 * (1 - df_of_kappa / N)

# Each of these is positive for every spectrum.
DEFINITIONS = {
    h: -kappa * df_of_kappa.diff(kappa),
    df2: df_of_kappa + kappa * df_of_kappa.diff(kappa),
    u: kappa * t_of_kappa.diff(kappa),
    B: t_of_kappa - kappa * t_of_kappa.diff(kappa),
    a: p - df_of_kappa,
    b: N - df_of_kappa,
}


@dataclass(frozen=True, repr=False, eq=False)
class GeneralForm(Formulas):
    """The terms for any spectrum. `fixed_point` determines κ."""

    fixed_point: sp.Eq
    steps: Steps
    determinant: sp.Expr
    """Δ: proportional to ∂λ/∂κ, so the variance diverges where it vanishes."""
    noise_shared: sp.Expr
    """The part of ξ_Noise that averaging members does not remove."""
    train_ratio: sp.Expr
    """The training error divided by the test error against noisy labels."""


def _error_product(scale: sp.Expr) -> tuple[sp.Expr, sp.Expr, sp.Expr]:
    """Relations 3 and 4: R, γ and (R + γτ²)/(1 − γ), differentiating with respect to `scale`."""

    def log_derivative(function: sp.Expr) -> sp.Expr:
        return scale * function.diff(kappa) / scale.diff(kappa)

    unexplained = t_of_kappa - log_derivative(t_of_kappa)
    gamma = (df_of_kappa + log_derivative(df_of_kappa)) / N
    return unexplained, gamma, (unexplained + gamma * noise_std**2) / (1 - gamma)


@cache
def _elimination() -> dict[sp.Expr, sp.Expr]:
    """df, t, their derivatives, p and N in terms of the positive quantities."""
    unknowns = [df_of_kappa.diff(kappa), t_of_kappa.diff(kappa), df_of_kappa, t_of_kappa, p, N]
    plain = {unknown: sp.Dummy() for unknown in unknowns}
    relations = [(name - value).xreplace(plain) for name, value in DEFINITIONS.items()]
    (solution,) = sp.solve(relations, list(plain.values()), dict=True)
    return {unknown: solution[dummy] for unknown, dummy in plain.items()}


def eliminate(expr: sp.Expr) -> sp.Expr:
    return expr.xreplace(_elimination())


@cache
def _determinant() -> sp.Expr:
    return sp.collect(sp.cancel(eliminate(a * b * kappa * RIDGE.diff(kappa) / RIDGE)), h)


def tidy(expr: sp.Expr) -> sp.Expr:
    """`expr` in the named positive quantities, with no subtraction left."""
    names = {N: eliminate(N), p: eliminate(p), df: eliminate(df_of_kappa), Delta: _determinant()}
    return cancellation_free(eliminate(expr), names, group_by=(B, u, h))


@cache
def load() -> sp.Expr:
    """The fixed point says that the two gaps multiply to this times x = 1/(Dκ)."""
    (product,) = sp.solve(tidy(RIDGE).subs(kappa, 1 / (D * x)) - ridge, a)
    return sp.cancel(product * b / x)


def residual() -> sp.Expr:
    """Zero at the fixed point. Every solver, and every derivative of the root, is held to it."""
    return a * b - load() * x


@cache
def derive_general() -> GeneralForm:
    unexplained, gamma, single = _error_product(KAPPA1)
    bias, gamma_e, pair = _error_product(kappa)

    # The K-split risk is pair + (single − pair)/K; τ² marks the noise in each part.
    own = single - pair
    pair_noiseless, own_noiseless = pair.subs(noise_std, 0), own.subs(noise_std, 0)
    noise_shared = tidy(pair - pair_noiseless)
    terms = {
        "bias": tidy(bias),
        "samp": tidy(pair_noiseless - bias),
        "init": tidy(own_noiseless) / k,
        "noise": noise_shared + tidy(own - own_noiseless) / k,
    }
    total = sp.Add(*terms.values())
    prove_equal(
        eliminate(total.xreplace({Delta: _determinant()})),
        eliminate(single / k + (1 - 1 / k) * pair),
    )
    train_ratio = tidy((1 - df_of_kappa / N) ** 2)

    fixed_point = equation(ridge / D, RIDGE / D)
    names = Step(
        "Name the quantities that are positive for every spectrum, and Δ = (pN/D) ∂λ/∂κ.",
        (*(equation(*item) for item in DEFINITIONS.items()), equation(Delta, _determinant())),
    )
    result = term_equations(terms, train_ratio * (Notated("total") + noise_std**2))
    R, gamma_name, gamma_e_name, single_name, pair_name = positive("R gamma gamma_e single pair")
    steps = (
        Step(
            "Drawing p = P/K features rescales the effective ridge κ. Here df(κ) = Σ η/(η + κ) "
            "and t(κ) = Σ w²κ/(η + κ) are unknown functions.",
            (equation("kappa1", KAPPA1),),
        ),
        Step(
            "Drawing N samples rescales it again, which fixes κ. The physical root has "
            "df < min(N, p).",
            (fixed_point,),
        ),
        names,
        Step(
            "One member's risk needs R = t − κ₁ ∂t/∂κ₁ and γ = (df + κ₁ ∂df/∂κ₁)/N, which the "
            "chain rule gives.",
            (
                equation(R, tidy(unexplained)),
                equation(gamma_name, tidy(gamma)),
                equation(single_name, (R + gamma_name * noise_std**2) / (1 - gamma_name)),
            ),
        ),
        Step(
            "The product of two members' errors has the same form, with κ in place of κ₁.",
            (
                equation(gamma_e_name, tidy(gamma_e)),
                equation(pair_name, (B + gamma_e_name * noise_std**2) / (1 - gamma_e_name)),
            ),
        ),
        Step(
            "Of the K² products of errors in an ensemble, K pair a member with itself.",
            (equation("total", single_name / k + (1 - 1 / k) * pair_name),),
        ),
        Step("Separate the powers of τ and K, and factor. No subtraction is left.", result),
    )
    summary = (
        Step("For any spectrum, with members of width p:", result),
        Step("where κ is the root with df < min(N, p), and", (fixed_point, *names.equations)),
    )
    return GeneralForm(
        **terms,
        train=train_ratio * (total + noise_std**2),
        summary=Steps(summary),
        fixed_point=fixed_point,
        steps=Steps(steps),
        determinant=_determinant(),
        noise_shared=noise_shared,
        train_ratio=train_ratio,
    )
