"""The fixed subsets of a data set's rows that the network studies train and score on."""

import numpy as np


def fixed_order(rows: int) -> np.ndarray:
    """One shuffle for every study and seed. A subset is its first so many."""
    return np.random.default_rng(0).permutation(rows)
