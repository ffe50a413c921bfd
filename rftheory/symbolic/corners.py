"""The ridgeless points where Δ = 0, at which the formulas read 0/0 or 1/0.

Each is the limit along the path that the fixed point takes as λ → 0⁺.
"""

from functools import cache

import sympy as sp

from rftheory.symbolic import general
from rftheory.symbolic.symbols import B, Delta, a, b, h, k, noise_std, positive, u

inverse_k, u_over_h = positive("inverse_k u_over_h")
EPSILON = sp.Dummy(positive=True)


class InfiniteUnlessZero(sp.Function):
    """∞ · weight, where a weight of zero gives zero."""


def parts(form: general.GeneralForm) -> dict[str, sp.Expr]:
    """The variance terms, with the noise split by whether averaging removes it, and `train`.

    They take 1/K, so that K may be infinite.
    """
    named = {"samp": form.samp, "init": form.init, "noise_shared": form.noise_shared}
    named |= {"noise_own": form.noise - form.noise_shared, "train": form.train}
    return {name: value.subs(k, 1 / inverse_k) for name, value in named.items()}


def _limit_along(
    term: sp.Expr, path: dict[sp.Symbol, sp.Expr], sources: tuple[sp.Symbol, ...]
) -> sp.Expr:
    """As EPSILON → 0. A source of error, such as τ² or τ²/K, diverges only if it is present."""
    along = term.xreplace({Delta: general.derive_general().determinant}).xreplace(path)
    finite, divergent = [], []
    for powers, coefficient in sp.Poly(along, *sources, domain="EX").terms():
        source = sp.Mul(*(base**power for base, power in zip(sources, powers, strict=True)))
        leading, order = sp.factor(coefficient).leadterm(EPSILON)
        if order < 0:
            divergent.append(source)
        elif order == 0:
            finite.append(source * sp.factor(leading))
    if not divergent:
        return sp.Add(*finite)
    return sp.Add(*finite) + InfiniteUnlessZero(sp.factor(sp.Add(*divergent)))


@cache
def corner_values() -> dict[str, dict[str, sp.Expr]]:
    """`parts` as λ → 0 at p = N, and where p, N or both equal a finite rank."""
    second_order = sp.Dummy(positive=True)
    # As κ → 0 below every eigenvalue, rank − df and h both tend to κ Σ 1/η.
    flat = {h: EPSILON, u: u_over_h * EPSILON, B: B + second_order * EPSILON**2}
    paths = {
        "peak": {a: EPSILON, b: EPSILON},
        "width_at_rank": flat | {a: EPSILON, b: b + EPSILON},
        "samples_at_rank": flat | {a: a + EPSILON, b: EPSILON},
        "both_at_rank": flat | {a: EPSILON, b: EPSILON},
    }
    sources = (B, u, u_over_h, second_order, noise_std, inverse_k)
    terms = parts(general.derive_general())
    return {
        corner: {name: _limit_along(term, path, sources) for name, term in terms.items()}
        for corner, path in paths.items()
    }
