"""Limits of the paper's case in plain symbols: their terms, their root, and where they hold.

Most limits send one of the gaps a = ψ₁ − d and b = ψ₂ − d to zero or to infinity. Those of
different gaps commute, so a regime is just a set of them.
"""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import sympy as sp

from rftheory.core.errors import unknown_name
from rftheory.symbolic.algebra.symbols import (
    TERMS,
    B,
    Delta,
    N,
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
    psi1,
    ridge,
    s,
    u,
    x,
    zeta,
)  # fmt: skip
from rftheory.symbolic.theory import general, isotropic
from rftheory.symbolic.theory.isotropic import IN_X

Terms = dict[str, sp.Expr]
"""The four terms, and under "train_ratio" the training error over (total + τ²)."""
Substitution = dict[sp.Symbol, sp.Expr]

GAPS = {a: psi1 - d, b: n_over_d - d}
SIZES = {a: psi1, b: n_over_d}
# For each limit, its words and what it settles. Two limits cannot settle the same thing.
LIMITS: dict[str, tuple[str, dict[Any, Any]]] = {
    "ridgeless_under": ("λ → 0 with fewer features than samples", {a: 0, ridge: 0}),
    "ridgeless_over": ("λ → 0 with more features than samples", {b: 0, ridge: 0}),
    "infinite_width": ("P/N → ∞, which is kernel ridge regression", {a: sp.oo}),
    "infinite_data": ("N/D → ∞ at a fixed P/D", {b: sp.oo}),
    "infinite_ensemble": ("K → ∞ at a fixed member width, which P then denotes", {k: sp.oo}),
    "large_ridge": ("λ → ∞", {ridge: sp.oo}),
    "linear": ("a linear activation, μ★ = 0", {mu_star: 0}),
    "linear_ridgeless": ("least squares: μ★ = 0 and λ → 0", {mu_star: 0, ridge: 0}),
    "peak": ("the leading order of each term as λ → 0 at the peak", {a: 0, b: 0, ridge: 0}),
}  # fmt: skip
EITHER_SIDE = "ridgeless"
"""A limit of designs only, whose members may lie on both sides of the peak."""
_EVERY = {EITHER_SIDE: ("λ → 0", {ridge: 0})} | LIMITS


@dataclass(frozen=True)
class Regime:
    names: frozenset[str] = frozenset()

    def further(self, name: str, among: Collection[str] = tuple(LIMITS)) -> "Regime":
        key = str(name).replace("-", "_")
        if key not in among:
            raise ValueError(unknown_name("limit", name, among))
        for taken in self.names - {key}:
            if (_EVERY[taken][1].keys() & _EVERY[key][1].keys()) - {mu_star}:
                raise ValueError(f"the limits {taken} and {key} exclude each other; take only one")
        return Regime(self.names | {key})

    @cached_property
    def ends(self) -> dict[Any, Any]:
        return {key: end for name in self.names for key, end in _EVERY[name][1].items()}

    @property
    def words(self) -> str:
        text = ", and ".join(words for name, (words, _) in _EVERY.items() if name in self.names)
        return text[0].upper() + text[1:] if text[0].isascii() else text

    @property
    def closed(self) -> sp.Symbol | None:
        """The gap that is zero. At the peak both are, and this is b."""
        return next((gap for gap in (b, a) if self.ends.get(gap) == 0), None)

    @property
    def has_own_root(self) -> bool:
        """Whether its root solves a quadratic, and not the quartic."""
        return not self.ends.keys().isdisjoint(GAPS) and "linear_ridgeless" not in self.names

    @property
    def mismatch(self) -> sp.Expr:
        """Zero at the root, in d and x."""
        if self.closed is not None:
            return GAPS[self.closed]
        found = x * (isotropic.ridge_in_gaps() - ridge).xreplace(GAPS)
        for gap in self.ends.keys() & GAPS.keys():
            found = sp.limit(found, SIZES[gap], sp.oo)
        return found

    @cached_property
    def state(self) -> Substitution:
        """s, c, z, x and y in closed form, for a regime that has its own root."""
        linear = {mu_star: 0} if mu_star in self.ends else {}
        df_in_x = isotropic.composites()[d].xreplace(IN_X).xreplace(linear)
        polynomial = sp.Poly(sp.numer(sp.together(self.mismatch.subs(d, df_in_x))), x)
        polynomial = -polynomial if polynomial.TC().is_positive else polynomial
        square, middle, constant = (polynomial.coeff_monomial(x**n) for n in (2, 1, 0))
        # The positive root, in the form that stays valid when the leading coefficient vanishes.
        below = (
            middle + sp.sqrt(middle**2 - 4 * sp.factor(square * constant)) if square else 2 * middle
        )
        placeholder = sp.Dummy() if square else below
        return {
            name: sp.cancel(value.xreplace(linear).subs(x, -2 * constant / placeholder)).xreplace(
                {placeholder: below}
            )
            for name, value in IN_X.items()
        }

    @cached_property
    def terms(self) -> Terms:
        """In s, c, a, b, h and the sizes, with the limit taken in each summand."""
        form = general.derive_general()
        whole_target = {B + u: sp.expand(isotropic.specialise(B + u).subs(s, 1 - c))}

        def limit(part: sp.Expr) -> sp.Expr:
            part = sp.limit(part, k, sp.oo) if k in self.ends else part
            if "peak" in self.names:
                return part.subs(b, a).as_leading_term(a)
            if self.ends.get(b) == sp.oo:
                part = sp.limit(part.subs(n_over_d, b + d), b, sp.oo)
            for gap in (a, b):
                part = sp.limit(part, gap, self.ends[gap]) if gap in self.ends else part
            return part

        def of_term(term: sp.Expr) -> sp.Expr:
            parts = sp.Add.make_args(term.xreplace({Delta: form.determinant, N: n_over_d}))
            found = sp.Add(*(sp.collect(sp.factor(limit(part)), u) for part in parts))
            return isotropic.specialise(found.xreplace(whole_target))

        return {name: of_term(getattr(form, name)) for name in (*TERMS, "train_ratio")}

    @cached_property
    def shortest(self) -> Substitution:
        """What is known of the gaps and of h, where that shortens the terms."""
        if "linear_ridgeless" in self.names:
            in_g = {name: isotropic.in_g()[name].subs(zeta, 0) for name in (s, c, h, a, b)}
            # The gaps stay open, so ab = ψ₁ψ₂λg/μ₁² sends g to infinity.
            return {name: sp.limit(value, g, sp.oo) for name, value in in_g.items()}
        if self.closed is None:
            return {sp.expand(general.derive_general().determinant): Delta}
        size = SIZES[self.closed]
        found = {gap: sp.expand(value.subs(d, size)) for gap, value in GAPS.items()}
        if "peak" in self.names:
            (found[a],) = sp.solve(
                isotropic.ridge_in_gaps().xreplace({b: a, psi1: size}) - ridge, a
            )
        return found | {h: size - isotropic.spectrum_sums()[df2]}

    @cached_property
    def requirements(self) -> tuple[sp.Basic, ...]:
        """All must hold for the terms to mean anything."""
        finite = [size for gap, size in SIZES.items() if self.ends.get(gap) != sp.oo]
        if "linear_ridgeless" in self.names:
            return tuple(size > 1 for size in finite)
        if self.closed is None:
            return ()
        size = SIZES[self.closed]
        # Without a tail, df stops at D, and the gap closes only for a size below that.
        closes = (
            size < 1 if mu_star in self.ends else sp.Gt(mu_star, 0, evaluate=False) | (size < 1)
        )
        if "peak" in self.names:
            return sp.Eq(psi1, n_over_d), closes
        side = (sp.Lt if self.closed == a else sp.Gt)(psi1, n_over_d)
        return (side, closes) if len(finite) == 2 else (closes,)
