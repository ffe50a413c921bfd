"""Derive the terms, take a limit and a derivative, and compile an expression of one's own."""

import numpy as np
import sympy as sp

import rftheory as rf

d = rf.derive()
print(d, d.limit("ridgeless_over"), sep="\n\n")
print("\nLaTeX for ξ_Init:", sp.latex(d.init))

# The derivative goes through the fixed point, so it vanishes at the best ridge.
slope = rf.to_jax(d.total.diff(d.symbols.ridge))
best = rf.optimal_ridge(p_over_n=2, n_over_d=10)
slope_there = slope(p_over_n=2, n_over_d=10, ridge=best.ridge)
print(f"\nbest ridge {best.ridge:.6g}, where the slope is {slope_there:.1e}")
assert abs(slope_there) < 1e-10

budgets = np.array([0.1, 1, 10])
share = rf.to_jax(d.init / d.total)(p_over_n=budgets, n_over_d=10, ridge=1e-2, k=2)
print("share of the error due to initialisation at P/N =", budgets, "is", share)
