"""Limits of the paper's case, taken by SymPy from the derived terms and the fixed point."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import sympy as sp

from rftheory.symbolic import general, isotropic
from rftheory.symbolic.display import Formulas, Step, Steps, equation, term_equations
from rftheory.symbolic.isotropic import IN_X
from rftheory.symbolic.quantities import STANDARD_POINT, MemberWidth, attach
from rftheory.symbolic.symbols import (
    TERMS,
    B,
    Delta,
    N,
    Notated,
    a,
    b,
    c,
    d,
    df2,
    g,
    h,
    k,
    mu_star,
    n_over_d,
    noise_std,
    p_over_d,
    psi1,
    ridge,
    s,
    u,
    x,
    z,
    zeta,
)  # fmt: skip

Terms = dict[str, sp.Expr]
"""The four terms, and under "train_ratio" the training error over (total + τ²)."""
Substitution = dict[sp.Symbol, sp.Expr]

_GAPS = {a: psi1 - d, b: n_over_d - d}


@dataclass(frozen=True, repr=False, eq=False)
class Limit(Formulas):
    """The terms in one regime. They mean nothing where `valid_when` is false."""

    valid_when: sp.Basic


def _terms(
    take_limit: Callable[[sp.Expr], sp.Expr] = lambda term: term, values: Substitution | None = None
) -> Terms:
    """Apply `take_limit` to each summand of the general form, then specialise it."""
    form = general.derive_general()
    whole_target = {B + u: sp.expand(isotropic.specialise(B + u).subs(s, 1 - c))}

    def limit(term: sp.Expr) -> sp.Expr:
        term = term.xreplace({Delta: form.determinant, N: n_over_d})
        parts = (sp.collect(sp.factor(take_limit(part)), u) for part in sp.Add.make_args(term))
        return isotropic.specialise(sp.Add(*parts).xreplace(whole_target)).xreplace(values or {})

    return {name: limit(getattr(form, name)) for name in (*TERMS, "train_ratio")}


def _mismatch() -> sp.Expr:
    """Zero at the fixed point."""
    return x * (isotropic.ridge_in_gaps() - ridge).xreplace(_GAPS)


def _given_df(value: sp.Expr) -> Substitution:
    """a, b and h, where a limit has fixed df/D."""
    gaps = {name: sp.expand(gap.subs(d, value)) for name, gap in _GAPS.items()}
    return gaps | {h: value - isotropic.spectrum_sums()[df2]}


def _closed_form(mismatch: sp.Expr) -> Substitution:
    """The state, where the fixed point has become a quadratic in x."""
    df_in_x = isotropic.composites()[d].xreplace(IN_X)
    quadratic = sp.Poly(sp.numer(sp.together(mismatch.subs(d, df_in_x))), x)
    if quadratic.TC().is_positive:
        quadratic = -quadratic
    square, linear, constant = quadratic.all_coeffs()
    # The positive root, in the form that stays valid when the leading coefficient vanishes.
    below = linear + sp.sqrt(linear**2 - 4 * sp.factor(square * constant))
    placeholder = sp.Dummy()
    return {
        name: sp.cancel(value.subs(x, -2 * constant / placeholder)).xreplace({placeholder: below})
        for name, value in IN_X.items()
    }


def _assemble(
    description: str,
    terms: Terms,
    state: Substitution | None = None,
    valid_when: sp.Basic = sp.true,
    where: tuple[sp.Eq, ...] = (),
    finish: Callable[[sp.Expr], sp.Expr] = attach,
) -> Limit:
    """Show the terms in named quantities; hand them out with `state` substituted."""
    if state:
        used = [name for name in (s, c, z) if any(term.has(name) for term in terms.values())]
        where = (*(equation(name, IN_X[name]) for name in used), equation(x, state[x]))
    shown = term_equations(terms, terms["train_ratio"] * (Notated("total") + noise_std**2))
    summary = [Step(description, shown), *([Step("where", where)] if where else [])]
    explicit = {name: finish(term.xreplace(state or {})) for name, term in terms.items()}
    train = explicit.pop("train_ratio") * sp.Add(noise_std**2, *explicit.values())
    return Limit(**explicit, train=train, summary=Steps(summary), valid_when=finish(valid_when))


def _ridgeless(closing_gap: sp.Symbol, description: str, valid_when: sp.Basic) -> Limit:
    (df_value,) = sp.solve(_GAPS[closing_gap], d)
    values, state = _given_df(df_value), _closed_form(_GAPS[closing_gap])

    def limit(h_value: sp.Expr) -> Limit:
        terms = _terms(lambda term: sp.limit(term, closing_gap, 0), values | {h: h_value})
        return _assemble(description, terms, state, valid_when)

    # The short form of h assumes that the gap closes. For a linear activation past D it does not,
    # and the long form is then undefined where the short one would be wrong.
    exact = limit(isotropic.composites()[h])
    closes = sp.Gt(mu_star, 0, evaluate=False) | (attach(df_value) < 1)
    return replace(exact, summary=limit(values[h]).summary, valid_when=exact.valid_when & closes)


def ridgeless_under() -> Limit:
    return _ridgeless(
        a, "λ → 0 with fewer features than samples, ψ₁ < ψ₂, for μ★ > 0 or ψ₁ < 1:", psi1 < n_over_d
    )


def ridgeless_over() -> Limit:
    return _ridgeless(
        b, "λ → 0 with more features than samples, ψ₁ > ψ₂, for μ★ > 0 or ψ₂ < 1:", psi1 > n_over_d
    )


def infinite_width() -> Limit:
    mismatch = sp.limit(_mismatch(), psi1, sp.oo)
    (df_value,) = sp.solve(mismatch, d)
    terms = _terms(lambda term: sp.limit(term, a, sp.oo), _given_df(sp.expand(df_value)))
    return _assemble("P/N → ∞, which is kernel ridge regression:", terms, _closed_form(mismatch))


def infinite_data() -> Limit:
    def take_limit(term: sp.Expr) -> sp.Expr:
        term = sp.limit(term.subs(b, _GAPS[b]), n_over_d, sp.oo)
        return term.subs(a, psi1 - df2 - h)

    return _assemble(
        "N/D → ∞ at a fixed P/D:",
        _terms(take_limit, {h: isotropic.composites()[h]}),
        _closed_form(sp.limit(_mismatch(), n_over_d, sp.oo)),
        finish=lambda expr: expr.xreplace({psi1: MemberWidth(p_over_d, k)}),
    )


def infinite_ensemble() -> Limit:
    one_member = tuple(sp.S.One if symbol == k else symbol for symbol in STANDARD_POINT)
    return _assemble(
        "K → ∞ at a fixed member width. P is now that width, and s, c, b and h are a member's:",
        _terms(lambda term: sp.limit(term, k, sp.oo)),
        finish=lambda expr: attach(expr, one_member),
    )


def large_ridge() -> Limit:
    sums = {name: isotropic.composites()[name].xreplace(IN_X) for name in (d, h)}
    in_x = IN_X | sums | {name: gap.xreplace(sums) for name, gap in _GAPS.items()}

    def taylor(expr: sp.Expr, variable: sp.Symbol, at: sp.Expr) -> sp.Expr:
        derivatives = (expr.diff(variable, n, simplify=False).subs(variable, 0) for n in range(3))
        return sum(sp.factor(f / sp.factorial(n)) * at**n for n, f in enumerate(derivatives))

    # The fixed point is x = ab/(ψ₁ψ₂λ); substituting it into itself once is exact through λ⁻².
    inverse = sp.Dummy()
    image = (x * isotropic.ridge_in_gaps()).xreplace(in_x) * inverse
    root = taylor(image.subs(x, image.subs(x, 0)), inverse, inverse)
    terms = {
        name: taylor(taylor(term.xreplace(in_x), x, root), inverse, 1 / ridge)
        for name, term in _terms().items()
    }
    return _assemble("λ → ∞, through order λ⁻²:", terms)


def linear() -> Limit:
    terms = _terms(values={h: isotropic.composites()[h].subs(z, 0)})
    names = (equation(name, isotropic.in_g()[name].subs(zeta, 0)) for name in (s, c, a, b))
    return _assemble(
        "A linear activation, μ★ = 0, for which the quartic becomes a cubic:",
        terms,
        where=(*names, equation(isotropic.quartic().subs(zeta, 0), 0)),
        finish=lambda expr: attach(expr).subs(mu_star, 0),
    )


def linear_ridgeless() -> Limit:
    # The gaps stay open, so ab = ψ₁ψ₂λg/μ₁² sends g to infinity.
    saturated = {
        name: sp.limit(isotropic.in_g()[name].subs(zeta, 0), g, sp.oo) for name in (s, c, h, a, b)
    }
    return _assemble(
        "A linear activation as λ → 0 with ψ₁ > 1 and ψ₂ > 1, which is least squares:",
        _terms(values=saturated),
        valid_when=(psi1 > 1) & (n_over_d > 1),
    )


def peak() -> Limit:
    (gap,) = sp.solve(isotropic.ridge_in_gaps().xreplace({b: a, psi1: n_over_d}) - ridge, a)
    terms = _terms(lambda part: part.subs(b, a).as_leading_term(a), _given_df(n_over_d) | {a: gap})
    return _assemble(
        "The leading order of each term as λ → 0 at the peak ψ₁ = ψ₂, for μ★ > 0:",
        {name: term.as_leading_term(ridge) for name, term in terms.items()},
        _closed_form(_GAPS[b]),
        valid_when=sp.Eq(psi1, n_over_d),
    )


LIMITS: dict[str, Callable[[], Limit]] = {
    take.__name__: cache(take)
    for take in (
        ridgeless_under, ridgeless_over, infinite_width, infinite_data, infinite_ensemble,
        large_ridge, linear, linear_ridgeless, peak,
    )
}  # fmt: skip
