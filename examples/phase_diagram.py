"""A phase diagram for a clipped ReLU with little noise, and two cuts through it."""

import matplotlib.pyplot as plt
import numpy as np

import rftheory as rf


def clipped_relu(z):
    return np.clip(z, 0, 1)


setting = {"activation": rf.activation(clipped_relu), "noise_std": 0.5}
grid = rf.phase_map(np.logspace(-2, 2, 301), np.logspace(-1, 2, 151), ridge=1e-3, **setting)
rf.save_map(grid, "clipped-relu.nc")

figure, axes = plt.subplots(1, 3, figsize=(16, 4.2), layout="constrained")
rf.plot_phase_map(grid, axes[0])
rf.plot_decomposition(grid.sel(n_over_d=10, method="nearest"), axes[1])
rf.plot_k_against_ridge(
    rf.phase_map(2, 10, np.logspace(-4, 0, 81), range(1, 31), **setting), axes[2]
)
figure.savefig("clipped-relu.png", dpi=120)

print("phase at N/D = 10:", rf.phase(10, 1e-3, **setting))
print("χ₂ changes sign at P/N =", rf.sign_changes(10, 1e-3, **setting))
