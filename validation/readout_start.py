"""χ₂ in SGD setting B from a zero and a random readout: python -m validation.readout_start FOLDER

The learner is plain NumPy, so the zero start also checks `simulate_sgd` independently.
"""

import sys
from functools import partial

import numpy as np

import rftheory as rf
from rftheory import validation

BUDGET, RIDGE, RATE, MOMENTUM, ITERATIONS = 444, 1e-2, 0.01, 0.9, 500


def full_batch(x, y, x_test, rng, width, start):
    (samples, outputs), dim = y.shape, x.shape[1]
    theta = rng.standard_normal((dim, width)) / np.sqrt(3 * dim)
    phi = np.maximum(x @ theta, 0)
    curvature = phi.T @ phi / samples + width * RIDGE / dim * np.eye(width)
    pull, velocity = phi.T @ y / samples, 0
    weights = start * rng.uniform(-1, 1, (width, outputs)) / np.sqrt(width)
    for _ in range(ITERATIONS):
        velocity = MOMENTUM * velocity + 2 / outputs * (curvature @ weights - pull)
        weights -= RATE * velocity
    return np.maximum(x_test @ theta, 0) @ weights


if __name__ == "__main__":
    data = rf.load_data("mnist", folder=sys.argv[1])
    for start, name in enumerate(("zero", "uniform in ±1/√p")):
        single, split = (
            validation.bias_variance(
                partial(full_batch, width=BUDGET // k, start=start),
                data=data,
                samples=784,
                k=k,
                trials=10,
            )
            for k in (1, 2)
        )
        chi, error = single.total - split.total, np.hypot(single.total_se, split.total_se)
        print(f"{name}: χ₂ = {chi:.3f} ± {error:.3f}; one model's variance {single.variance:.3f}")
