"""Does any design beat one wide model, with each ridge tuned?

python -m validation.evidence.designs_tuned
"""

import itertools

import numpy as np

import rftheory as rf

GRID = {
    "p_over_n": np.logspace(-2, 2, 17), "n_over_d": np.logspace(-1, 2, 7),
    "noise_std": [0, 0.1, 1, 3], "k": [2, 4, 16], "shared_features": [0, 0.5],
}  # fmt: skip
ROWS = (
    {"subsample": [0.3, 0.8, 1]},
    {"subsample": [0.5, 1], "bootstrap": True},
    {"split_data": True},
)

if __name__ == "__main__":
    maps = (
        rf.phase_map(**GRID, **rows, ridge="optimal", activation=name, fields=["chi"])
        for rows, name in itertools.product(ROWS, ("relu", "tanh", "linear"))
    )
    chi = np.concatenate([each.chi.values.ravel() for each in maps])
    print(f"χ is positive in {np.sum(chi > 0)} of {chi.size:,} cells, and at most {chi.max():.2g}")
