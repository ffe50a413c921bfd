"""d'Ascoli, Sagun and Biroli (2020): one peak at N = D, and another at N = P."""

import matplotlib.pyplot as plt
import numpy as np

import rftheory as rf

grid = rf.phase_map(
    p_over_d=10, n_over_d=np.logspace(-1, 2, 151), ridge=1e-7, k=1, noise_std=2,
    mu_ratio=[0.03, 0.1, 0.3, 1],
)  # fmt: skip
rf.plot_curve(grid, quantity="total").set(yscale="log", ylim=(0.1, 300))
plt.savefig("triple_descent.png")
total = grid.total.sel(mu_ratio=0.1).values
is_peak = (total[1:-1] > total[:-2]) & (total[1:-1] > total[2:])
print("With μ★/μ₁ = 0.1 the peaks are at N/D =", grid.n_over_d.values[1:-1][is_peak].round(1))
