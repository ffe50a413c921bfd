"""Adlam and Pennington (2020): only the interactions of features and rows diverge at the peak."""

import matplotlib.pyplot as plt
import numpy as np

import rftheory as rf

parts = ["bias", "p", "x", "px", "x_noise", "px_noise"]
grid = rf.phase_map(np.logspace(-1.5, 1.5, 151), 2, 1e-6, k=1, fields=parts)
ax = plt.subplots(layout="constrained")[1]
for part in parts:
    rf.plot_curve(grid, ax, quantity=part, label=part)
ax.set(yscale="log", ylim=(1e-3, 30), ylabel="part of the error")
plt.savefig("symmetric_variance.png")
print("Above 10 at the peak:", [part for part in parts if grid[part].max() > 10])
