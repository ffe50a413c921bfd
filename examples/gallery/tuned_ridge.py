"""Mei and Montanari (2019): with the best ridge, the error falls with the width and has no peak."""

import matplotlib.pyplot as plt
import numpy as np

import rftheory as rf

budgets, point = np.logspace(-1.5, 2, 141), {"n_over_d": 10, "k": 1, "fields": ["total"]}
ax = rf.plot_curve(rf.phase_map(budgets, ridge=[1e-5, 1e-3, 1e-1], **point), quantity="total")
tuned = rf.phase_map(budgets, ridge="optimal", **point)
rf.plot_curve(tuned, ax, quantity="total", label="best ridge", color="black")
ax.set(yscale="log", ylim=(0.08, 20), title="$N/D = 10$")
plt.savefig("tuned_ridge.png")
print("The tuned error falls at every width:", bool((np.diff(tuned.total) < 0).all()))
