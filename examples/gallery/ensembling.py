"""d'Ascoli et al. (2020): averaging full-width models flattens the double-descent peak."""

import matplotlib.pyplot as plt
import numpy as np

import rftheory as rf

grid = rf.phase_map(np.logspace(-1, 2, 151), 1, 1e-5, k=[1, 2, 10, np.inf], split=False)
rf.plot_curve(grid, quantity="total").set(yscale="log", ylim=(0.5, 200))
plt.savefig("ensembling.png")
peak = grid.total.sel(p_over_n=1, method="nearest")
print("The error at P = N, for K = 1, 2, 10 and ∞:", peak.values.round(2))
