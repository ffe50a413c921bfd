"""Two results about the paper's question as a whole: its phase boundary, and its scaling laws."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import sympy as sp

from rftheory.core import checks
from rftheory.core.results import Record
from rftheory.symbolic.algebra.symbols import (
    TERMS,
    B,
    Delta,
    N,
    Notated,
    a,
    b,
    df,
    g,
    k,
    mu1,
    mu_star,
    n_over_d,
    of_members,
    p_over_n,
    psi1,
    u,
    zeta,
)  # fmt: skip
from rftheory.symbolic.derived.design_formulas import Origin, Written
from rftheory.symbolic.derived.listed_forms import ListedForm
from rftheory.symbolic.printing.display import Step, Steps, equation
from rftheory.symbolic.theory import general, isotropic, spectral
from rftheory.symbolic.theory.design_terms import Design


@dataclass(frozen=True, repr=False, eq=False)
class Boundary:
    """χ_K = 0, as `equations` in ordinary symbols: the parameters and the `roots`."""

    equations: tuple[sp.Eq, ...]
    roots: tuple[sp.Symbol, ...]
    """For each kind of member, and then for the single model. Each has an equation of its own."""
    summary: Steps

    def latex(self) -> str:
        return self.summary.latex()

    def __repr__(self) -> str:
        return "\n".join(map(repr, self.summary))


@cache
def boundary() -> Boundary:
    roots = (sp.Symbol("g", positive=True), sp.Symbol("g_1", positive=True))
    named = {psi1: p_over_n * n_over_d / k, zeta: mu_star**2 / mu1**2}
    total = sp.Add(*map(isotropic.terms().get, TERMS))

    def for_both(expr: sp.Expr) -> list[sp.Expr]:
        written = expr.xreplace(isotropic.in_g()).xreplace(named)
        return [written.xreplace({g: roots[0]}), written.xreplace({g: roots[1], k: sp.S.One})]

    (members, single), quartics = for_both(total), for_both(isotropic.quartic())
    at_single = {g: of_members(g, "1"), psi1: k * psi1}
    summary = Steps((
        Step("K members tie with one model where", (equation("single_total", Notated("total")),)),
        Step(
            "The two errors are those of derive(), at the smallest positive roots g and g₁ of",
            tuple(equation(isotropic.quartic().xreplace(at), 0) for at in ({}, at_single)),
        ),
    ))  # fmt: skip
    return Boundary(
        (equation(single, members), *(equation(q, 0) for q in quartics)), roots, summary
    )


def of_design(origin: Origin) -> Boundary:
    form = origin.spectrum
    has_weights = any(member.bootstrap for member in origin.design.members)
    if form.one_layer is None or has_weights or isinstance(form, ListedForm):
        raise ValueError(
            "the equations of the boundary are derived for one layer only, without the bootstrap "
            "or a Spectrum. rftheory.analysis.boundary traces the curves of any derivation's model"
        )
    totals, roots = [], {}
    for side, is_single in ((origin, False), (origin.single, True)):
        written = Written.of(Design.of(side.design), form, is_single)
        table: dict[sp.Symbol, sp.Expr] = {}
        for subscript, point in written.points.items():
            one = form.one_layer.of_member(subscript)
            root = sp.Symbol(one.root.name, positive=True)
            own = {one.root: root, zeta: mu_star**2 / mu1**2}
            table |= own | {name: value.xreplace(own) for name, value in one.in_root.items()}
            for gap, size in zip((a, b), point, strict=False):
                table[of_members(gap, subscript)] = size - one.df.xreplace(table)
            roots[root] = equation(*(v.xreplace(table) for v in one.fixed_point(point).args))
        for name, value in (written.sums | written.found.definitions).items():
            table[name] = value.xreplace(written.sizes).xreplace(table)
        total = sp.Add(*map(written.found.terms.get, TERMS))
        totals.append(total.xreplace(written.sizes).xreplace(table))
    summary = Steps((
        Step("The ensemble ties with one model where", (equation("single", Notated("total")),)),
        Step(
            "The two errors are those of this derivation, at the roots with df < min(p, N) of "
            "these equations. The last is the one model's.",
            tuple(roots.values()),
        ),
    ))  # fmt: skip
    return Boundary((equation(*totals[::-1]), *roots.values()), tuple(roots), summary)


@dataclass(frozen=True, repr=False, eq=False)
class ScalingExponents(Record):
    """Each part of the error falls as the budget P to the power of minus this."""

    bias: sp.Expr
    variance: sp.Expr
    total: sp.Expr


def scaling_exponents(capacity: Any, source: Any, growth: Any) -> ScalingExponents:
    given = {"capacity": capacity, "source": source, "growth": growth}
    capacity, source, growth = (
        sp.Symbol(name, positive=True) if value is None
        else value if isinstance(value, sp.Expr)
        else sp.Rational(str(checks.positive(name, value)))
        for name, value in given.items()
    )  # fmt: skip
    if (capacity - 1).is_nonpositive or (growth - 1).is_positive:
        raise ValueError("capacity must be above 1, and growth must be at most 1")

    def of_sum(name: sp.Symbol) -> sp.Expr:
        """With no ridge κ falls as p^(−capacity). A sum whose summand misses n powers of its mode
        falls as κⁿ, unless the target's own tail, which falls as κ^(2·source), is slower."""
        missed = sp.Poly(spectral.mode_sums()[name], spectral.c_a, spectral.c_b).total_degree()
        return capacity * growth * sp.Min(2 * source, missed)

    form, falls = general.derive_general(), {k: growth - 1}
    falls |= {name: of_sum(name) for name in (B, u)}

    def exponent(term: sp.Expr) -> sp.Expr:
        term = term.xreplace({Delta: form.determinant, N: b + df})
        leading = sp.factor(sp.limit(sp.limit(term, b, sp.oo), a, 0))
        return sp.Add(*(falls[base] * power for base, power in leading.as_powers_dict().items()))

    bias, variance = exponent(form.bias), exponent(form.samp + form.init)
    return ScalingExponents(bias, variance, sp.Min(bias, variance))
