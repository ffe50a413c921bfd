"""At a fixed budget, with every ridge tuned, does any design beat one wide model?"""

import matplotlib.pyplot as plt
import numpy as np

import rftheory as rf

BUDGETS, N_OVER_D = np.logspace(-1.5, 2, 36), 10
DESIGNS = {
    "two halves": {},
    "bagged, φ = 0.8": {"subsample": 0.8},
    "bootstrap": {"bootstrap": True},
    "split data": {"split_data": True},
    "half of the features shared": {"shared_features": 0.5},
}
RIDGES = np.logspace(-3, 1, 161)


def best_mixture(shares, ridges):
    """The least error over the rows of `ridges`, each with the best weights for it."""
    widths = BUDGETS[:, None, None] * np.array(shares)
    return rf.mixture(widths, N_OVER_D, ridges, weights="optimal").total.min(axis=1)


totals = {
    name: rf.optimal_ridge(BUDGETS, N_OVER_D, k=2, **design).total
    for name, design in DESIGNS.items()
}
pairs = np.stack(np.meshgrid(RIDGES, [*RIDGES[::10], np.inf]), axis=-1).reshape(-1, 2)
totals["widths 9 : 1, best weights"] = best_mixture([0.9, 0.1], pairs)
# A member with an infinite ridge predicts zero and needs no features, so it rescales the other.
rescaled = np.stack([RIDGES, np.full_like(RIDGES, np.inf)], axis=-1)
totals["one wide model, rescaled"] = best_mixture([1, 1], rescaled)

wide = rf.optimal_ridge(BUDGETS, N_OVER_D).total
figure, ax = plt.subplots(figsize=(6.8, 4.8), layout="constrained")
for name, total in totals.items():
    excess = 100 * (total / wide - 1)
    ax.plot(BUDGETS, excess, "--" if "rescaled" in name else "-", label=name)
    print(f"{name:>28}: from {excess.min():+.3f}% to {excess.max():+.1f}%")
ax.axhline(0, color="black", linewidth=0.8)
ax.set(xscale="log", xlabel="$P/N$", ylabel="test error above one tuned wide model (%)")
ax.set_title("$K = 2$, $N/D = 10$, every ridge tuned")
figure.legend(fontsize="small", loc="outside lower center", ncols=3)
plt.savefig("designs.png", dpi=150)
