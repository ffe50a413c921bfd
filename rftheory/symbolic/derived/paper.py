"""The paper's case: the plain ensemble on Gaussian inputs, and the steps to its terms."""

from dataclasses import dataclass
from functools import cache

import sympy as sp

from rftheory.symbolic.algebra import symbols as sym
from rftheory.symbolic.algebra.symbols import TERMS, k
from rftheory.symbolic.printing.display import Formulas, Step, Steps, equation, term_equations
from rftheory.symbolic.quantities.kappa import KAPPA
from rftheory.symbolic.quantities.quantities import attach
from rftheory.symbolic.theory import general, isotropic


@dataclass(frozen=True, repr=False, eq=False)
class PaperFormulas(Formulas):
    parts: dict[str, sp.Expr]
    steps: Steps
    names: dict[str, sp.Expr]
    fixed_point: sp.Eq


@cache
def formulas() -> PaperFormulas:
    form = general.derive_general()
    terms, sums, in_g = isotropic.terms(), isotropic.spectrum_sums(), isotropic.in_g()
    quartic = equation(isotropic.quartic(), 0)
    train_ratio = isotropic.specialise(form.train_ratio)
    result = term_equations(terms, train_ratio * (sym.Notated("total") + sym.noise_std**2))
    sizes = (
        equation(sym.psi1, sym.p_over_n * sym.n_over_d / k),
        equation(sym.n_over_d, sym.N / sym.D),
        equation(sym.zeta, sym.mu_star**2 / sym.mu1**2),
    )
    fractions = tuple(equation(name, in_g[name]) for name in (sym.s, sym.c, sym.z))
    gaps = (
        equation(sym.d, sums[sym.df]),
        equation(sym.h, sums[sym.h]),
        equation(sym.a, sym.psi1 - sym.d),
        equation(sym.b, sym.n_over_d - sym.d),
        equation(sym.Delta, form.determinant),
    )
    steps = (
        *form.steps,
        Step(
            "In the paper's case D eigenvalues μ₁²/D hold the linear target, and a flat tail of "
            "trace μ★² holds the nonlinear part.",
            tuple(equation(*item) for item in isotropic.spectral_functions().items()),
        ),
        Step(
            "Measure sizes in units of D, and change variable from κ to g.",
            (
                *sizes,
                equation(sym.x, 1 / (sym.D * sym.kappa)),
                equation(sym.g, isotropic.composites()[sym.g]),
                *fractions,
                equation(sym.y, sym.x * sym.c),
            ),
        ),
        Step(
            "Differentiate df and t to get the named quantities, with d = df/D.",
            (*(equation(name, sums[name]) for name in (sym.df2, sym.B, sym.u)), *gaps),
        ),
        Step("Clear the denominators of the fixed point: it is a quartic in g.", (quartic,)),
        Step("Substitute into the general form.", result),
    )
    summary = (
        Step("The test error of K members that share a budget of P features:", result),
        Step("where", (*sizes, *fractions, *gaps)),
        Step("and g is the smallest positive root of", (quartic,)),
    )
    named = (sym.psi1, sym.zeta, sym.g, sym.d, sym.h, sym.Delta, *isotropic.STATE, sym.df, sym.df2)
    return PaperFormulas(
        **{name: attach(terms[name]) for name in (*TERMS, "train")},
        parts={name: attach(isotropic.specialise(part)) for name, part in form.parts.items()},
        summary=Steps(summary),
        steps=Steps(steps),
        names={symbol.name: attach(symbol) for symbol in named} | {"kappa": KAPPA},
        fixed_point=equation(attach(quartic.lhs), 0),
    )
