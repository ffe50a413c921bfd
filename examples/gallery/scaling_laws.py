"""Ruben et al. (2024): how the error falls with the budget, as members grow and multiply."""

import matplotlib.pyplot as plt
import numpy as np

import rftheory as rf

CAPACITY, SOURCE = 1.5, 0.8
law, d = rf.Spectrum.power_law(np.inf, CAPACITY, SOURCE), rf.derive()
budgets, ax = np.logspace(2, 8, 25), plt.subplots(layout="constrained")[1]
for growth in (0.25, 0.5, 0.75, 1):
    total = law.risk(budgets, 1e15, 0, k=np.round(budgets ** (1 - growth))).total
    exponent = float(d.scaling_exponents(CAPACITY, SOURCE, growth).total)
    (points,) = ax.loglog(budgets, total, "o", markersize=3, label=f"width $P^{{{growth}}}$")
    ax.loglog(budgets, total[-1] * (budgets / budgets[-1]) ** -exponent, color=points.get_color())
    measured = np.log(total[-5] / total[-1]) / np.log(budgets[-1] / budgets[-5])
    print(f"growth {growth}: exponent {exponent:.3f}, measured {measured:.3f}")
ax.set(xlabel="$P$", ylabel="test error", title="points are exact; lines have the derived slopes")
ax.legend()
plt.savefig("scaling_laws.png")
