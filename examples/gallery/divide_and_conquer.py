"""d'Ascoli et al. (2020): members on their own rows, against members on all of the rows."""

import matplotlib.pyplot as plt
import numpy as np

import rftheory as rf

budgets, ax = np.logspace(-1, 2, 151), plt.subplots(layout="constrained")[1]
for label, k, split_data in (
    ("one model", 1, False),
    ("same rows", 2, False),
    ("own rows", 2, True),
):
    grid = rf.phase_map(budgets, 2, 1e-5, k, split=False, split_data=split_data)
    rf.plot_curve(grid, ax, quantity="total", label=label)
    print(f"{label}: {float(grid.total[-1]):.3f} at P/N = 100")
ax.set(yscale="log", ylim=(0.3, 100), title="two full-width members, $N/D = 2$")
plt.savefig("divide_and_conquer.png")
