"""Any spectrum: what one mode adds to each sum, and the finite-sample correction."""

from functools import cache

import sympy as sp

from rftheory.symbolic import general
from rftheory.symbolic.general import DEFINITIONS, df_of_kappa, t_of_kappa
from rftheory.symbolic.symbols import B, c, df2, h, kappa, positive, s, u

SUMS = (h, df2, B, u)
power, c2 = positive("power c2")


@cache
def mode_sums() -> dict[sp.Symbol, sp.Expr]:
    """For one mode that holds `power`, with s = η/(η + κ) and c = κ/(η + κ)."""
    eta = sp.Dummy(positive=True)
    mode = {df_of_kappa: eta / (eta + kappa), t_of_kappa: power * kappa / (eta + kappa)}
    return {
        name: sp.factor(DEFINITIONS[name].subs(mode).doit().subs(eta, kappa * s / c)).subs(s + c, 1)
        for name in SUMS
    }


@cache
def unsampled() -> dict[str, sp.Expr]:
    """The population's sums, from those of M rows' kernel matrix at a ridge r.

    Drawing the M rows rescaled the ridge by relation 2, so κ = r/(1 − df/M) undoes it. On the
    right, `kappa` stands for r, each sum is the sample's, and c2 is Σc² over all M modes.
    """
    rows = sp.Dummy(positive=True)
    population_kappa = kappa / (1 - df_of_kappa / rows)
    functions = {df_of_kappa: df_of_kappa, t_of_kappa: t_of_kappa * population_kappa / kappa}
    population = {kappa: population_kappa, **functions} | {
        name.diff(kappa): value.diff(kappa) / population_kappa.diff(kappa)
        for name, value in functions.items()
    }
    sums = {str(name): DEFINITIONS[name].xreplace(population) for name in SUMS}
    sums["inverse_kappa_times_r"] = kappa / population_kappa
    # M = Σ(s + c)²
    return {
        name: sp.factor(general.eliminate(value).subs(rows, df2 + 2 * h + c2))
        for name, value in sums.items()
    }
