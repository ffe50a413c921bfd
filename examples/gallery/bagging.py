"""Patil, Du and Kuchibhotla (2023): bagging at the best subsample size removes the peak."""

import matplotlib.pyplot as plt
import numpy as np

import rftheory as rf

samples, ax = np.logspace(-1, 1, 41), plt.subplots(layout="constrained")[1]
linear = {"p_over_n": np.inf, "n_over_d": samples, "activation": "linear"}
endless = {"k": np.inf, "split": False}
ax.plot(samples, rf.risk(**linear, ridge=0).total, label="least squares")
bagged = rf.optimal_subsample(**linear, ridge=0, **endless).total
ax.plot(samples, bagged, "o", markersize=4, label="bagged, at the best subsample")
ridge = rf.optimal_ridge(**linear).total
ax.plot(samples, ridge, color="black", label="ridge regression, at the best ridge")
ax.set(xscale="log", yscale="log", ylim=(0.08, 10), xlabel="$N/D$", ylabel="test error")
ax.legend()
plt.savefig("bagging.png")
print(f"The best bagging and the best ridge differ by at most {abs(bagged / ridge - 1).max():.0e}.")
