"""The risk of a K-split ensemble for any kernel spectrum, as a case of the pair relation.

df(κ) and t(κ) stay unknown functions throughout. The results agree with d'Ascoli et al. (2020),
Mei and Montanari (2019) and Ruben et al. (2024).
"""

from dataclasses import dataclass
from functools import cache

import sympy as sp

from rftheory.symbolic.algebra.cancellation import cancellation_free, prove_equal
from rftheory.symbolic.algebra.exports import ROOT, TRAINING
from rftheory.symbolic.algebra.symbols import (
    TERMS,
    B,
    D,
    Delta,
    N,
    Notated,
    a,
    b,
    df,
    df2,
    df_of_kappa,
    h,
    k,
    kappa,
    noise_std,
    p,
    positive,
    ridge,
    samples,
    t_of_kappa,
    u,
    x,
)  # fmt: skip
from rftheory.symbolic.printing.display import Formulas, Step, Steps, equation, term_equations
from rftheory.symbolic.theory import pair
from rftheory.symbolic.theory.design_terms import PARTS, Design, design_terms
from rftheory.symbolic.theory.designs import Ensemble

# Relations 1 and 2: drawing p features, and then N samples, each rescales the ridge.
KAPPA1 = kappa * (1 - df_of_kappa / p)
RIDGE = D * KAPPA1 * (1 - df_of_kappa / N)
TRAINING.add("ridge_at", (p, N, kappa, df), lambda: {"r": RIDGE.xreplace({df_of_kappa: df}) / D})

ONE_ROOT = {pair.h_ab: h, pair.h_ba: h, pair.G: df2, pair.u: u, pair.B: B}
"""The names of the pair's sums for two members with the same κ."""
# Each of these is positive for every spectrum.
DEFINITIONS = {
    ONE_ROOT[name]: value
    for name, value in pair.sums(df_of_kappa, t_of_kappa, is_one_root=True).items()
} | {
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
    parts: dict[str, sp.Expr]
    """Those of `Anova`, and the disagreement."""
    noise_shared: sp.Expr
    """The part of ξ_Noise that averaging members does not remove."""
    train_ratio: sp.Expr
    """The training error divided by the test error against noisy labels."""


def _published_product(scale: sp.Expr) -> sp.Expr:
    """The known risk of one member, for `scale` = κ₁, or the product of two, for `scale` = κ."""

    def log_derivative(function: sp.Expr) -> sp.Expr:
        return scale * function.diff(kappa) / scale.diff(kappa)

    gamma = (df_of_kappa + log_derivative(df_of_kappa)) / N
    return (t_of_kappa - log_derivative(t_of_kappa) + gamma * noise_std**2) / (1 - gamma)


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


@ROOT.export(p, N, ridge)
@cache
def load() -> sp.Expr:
    """The fixed point says that the two gaps multiply to this times x = 1/(Dκ)."""
    (product,) = sp.solve(tidy(RIDGE).subs(kappa, 1 / (D * x)) - ridge, a)
    return sp.cancel(product * b / x)


def residual() -> sp.Expr:
    """Zero at the fixed point. Every solver, and every derivative of the root, is held to it."""
    return a * b - load() * x


@ROOT.export(p, N, ridge, x, df, a, b, name="residual")
def _mismatches() -> dict[str, sp.Expr]:
    """All zero at the fixed point."""
    return {"product": residual(), "width": a + df - p, "samples": b + df - N}


FIXED_POINT = equation(ridge / D, RIDGE / D)
ROOT_STEPS = (
    Step(
        "Drawing a member's p features rescales its effective ridge κ. Here df(κ) = Σ η/(η + κ) "
        "and t(κ) = Σ w²κ/(η + κ) are unknown functions.",
        (equation("kappa1", KAPPA1),),
    ),
    Step(
        "Drawing its N samples rescales it again, which fixes κ. The physical root has "
        "df < min(N, p).",
        (FIXED_POINT,),
    ),
)


@cache
def derive_general() -> GeneralForm:
    found = design_terms(Design.of(Ensemble.equal()))
    terms = {name: found.terms[name].xreplace({samples: N}) for name in TERMS}
    single, two = (
        found.definitions[name].xreplace({samples: N}) for name in found.products.values()
    )
    # The pair relation must give the published results, and its Δ must be the fixed point's.
    prove_equal(found.definitions[Delta], _determinant())
    for product, scale in ((single, KAPPA1), (two, kappa)):
        prove_equal(
            eliminate(product.xreplace({Delta: _determinant()})),
            eliminate(_published_product(scale) + noise_std**2),
        )
    train_ratio = pair.train_ratio(N, N, N, N).xreplace({pair.b_a: b, pair.b_b: b})

    names = Step(
        "Members of width p = P/K on the same rows have one κ, so the slopes are derivatives. Each "
        "of these is positive for every spectrum, and Δ = (pN/D) ∂λ/∂κ.",
        (*(equation(*item) for item in DEFINITIONS.items()), equation(Delta, _determinant())),
    )
    result = term_equations(terms, train_ratio * (Notated("total") + noise_std**2))
    single_name, pair_name = positive("single pair")
    steps = (
        *ROOT_STEPS,
        *pair.steps(),
        names,
        Step(
            "A member shares everything with itself (ρ = ω = 1), and only its rows with another "
            "(ω = 0). SymPy proves these two products equal to the published ones, "
            "(R + γτ²)/(1 − γ) with R = t − κ₁ ∂t/∂κ₁ and γ = (df + κ₁ ∂df/∂κ₁)/N, and the same "
            "with κ for κ₁.",
            (equation(single_name, single - noise_std**2), equation(pair_name, two - noise_std**2)),
        ),
        Step(
            "Of the K² products of errors in an ensemble, K pair a member with itself.",
            (equation("total", single_name / k + (1 - 1 / k) * pair_name),),
        ),
        Step("Separate the powers of τ and K.", result),
    )
    summary = (
        Step("For any spectrum, with members of width p:", result),
        Step("where κ is the root with df < min(N, p), and", (FIXED_POINT, *names.equations)),
    )
    return GeneralForm(
        **terms,
        train=train_ratio * (sp.Add(*terms.values()) + noise_std**2),
        summary=Steps(summary),
        fixed_point=FIXED_POINT,
        steps=Steps(steps),
        determinant=_determinant(),
        parts={name: found.terms[name].xreplace({samples: N}) for name in PARTS},
        noise_shared=found.terms["x_noise"],
        train_ratio=train_ratio,
    )
