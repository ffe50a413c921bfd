"""Rows that are drawn with replacement, as a subsample of the distinct ones with unequal weights.

A row that is drawn at all has the weight w, scaled to a mean of one. With the residual β = b/N of
the N distinct rows, a member acts as one with equal weights whose ridge is divided by g, and its
rows feed its errors back a little more. Means here are over the distinct rows, where the number of
draws n is Poisson of mean φ, given that it is not zero.
"""

from functools import cache

import sympy as sp

from rftheory.symbolic.algebra.cancellation import prove_equal
from rftheory.symbolic.algebra.exports import PAIR
from rftheory.symbolic.algebra.symbols import positive, subsample
from rftheory.symbolic.theory.pair import GAPS, N_a, b_a, b_b, b_tilde, rho

w, g, residual, g_a, residual_a, g_b, residual_b, covariance, distinct = positive(
    "w g residual g_a residual_a g_b residual_b covariance distinct"
)
draws = sp.Symbol("n", positive=True, integer=True)

DISTINCT = 1 - sp.exp(-subsample)
"""The share of all the rows that a member draws at least once."""
WEIGHT = draws * DISTINCT / subsample
CHANCE = subsample**draws * sp.exp(-subsample) / (sp.factorial(draws) * DISTINCT)
# The ridge is κν, and the weights' own equations are ν = E[w/(1 + wc)] and νc = df/N.
_NU = g * residual
SHRINKAGE = sp.factor(1 / (1 + w * (1 - residual) / _NU))
"""A row's training residual over its test error, which is 1/(1 + wc). Its mean is β."""


@PAIR.export(w, g, residual, name="bootstrap_balance")
@cache
def balance() -> dict[str, sp.Expr]:
    """Its mean is zero at the root g. Unlike ν's own equation, it also fixes g at β = 0 and 1."""
    value = (w - g) / (g * residual + w * (1 - residual))
    prove_equal(w * SHRINKAGE / _NU - 1, residual * value)
    prove_equal(SHRINKAGE / residual - 1, -(1 - residual) * value)
    return {"value": value, "slope": sp.factor(value.diff(g))}


COVARIANCE = sp.Mul(*(
    balance()["value"].xreplace({g: scale, residual: share})
    for scale, share in ((g_a, residual_a), (g_b, residual_b))
))  # fmt: skip
"""Its mean is `covariance`, for one member at two ridges."""


@PAIR.export(N_a, b_a, b_b, covariance, name="bootstrap_overlap")
def own_overlap() -> dict[sp.Symbol, sp.Expr]:
    """ρ and b̃ of a member with itself.

    ρ is E[u_a u_b]/(ν_a ν_b) with u = w/(1 + wc), which the first identity of `balance` parts into
    the product of the means and the covariance.
    """
    excess = b_a * b_b * covariance / N_a**2
    gap = b_a - excess * (N_a - b_a)
    prove_equal(gap, GAPS[b_tilde].subs(rho, 1 + excess))
    return {rho: 1 + excess, b_tilde: gap}


@PAIR.export(distinct, residual_a, residual_b, covariance, name="bootstrap_train_gain")
def train_gain() -> sp.Expr:
    """What the weights add to a member's own product of residuals over E, on all the rows."""
    return distinct * covariance * sp.Mul(*(each * (1 - each) for each in (residual_a, residual_b)))
