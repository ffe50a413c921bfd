"""Define a model of your own, and get a map, an optimum, a plot and a verdict from it.

The model is least squares on a random subset of the D inputs, with the fit shrunk towards zero.
K members each see `width`/K inputs and the same N samples. Its errors are moments of Wishart
matrices, so they are exact at every size.
"""

import jax.numpy as jnp
import matplotlib.pyplot as plt
import numpy as np

import rftheory as rf
from rftheory import validation


def kernel(*, width, samples, input_dim, shrinkage, noise_std, k):
    """For a target of unit power. Each member's inputs are its own, drawn with no overlap."""
    seen = width / input_dim
    # Each input that a member does not see acts on it as more label noise.
    noise = 1 - seen / k + noise_std**2
    overfit = noise * (width / k) / jnp.maximum(samples - width / k - 1, 0)
    scale = shrinkage / k
    total = 1 - 2 * scale * seen + scale**2 * (seen + k * overfit)
    bias = (1 - scale * seen) ** 2
    return {"bias": bias, "variance": total - bias, "total": total}


model = rf.Model(
    "least squares on a subset of the inputs",
    parameters=[
        "width",
        "samples",
        rf.Parameter("input_dim", default=60, symbol="D"),
        rf.Parameter("shrinkage", "nonnegative", default=1, symbol="s", label="shrinkage s"),
        "noise_std",
        "k",
    ],
    outputs=["bias", "variance", "total"],
    kernel=kernel,
)


def learner(x, y, x_test, rng):
    """K = 2 members of 20 inputs each, averaged and then scaled by 0.8."""
    subsets = rng.permutation(x.shape[1])[:40].reshape(2, -1)
    return 0.8 * np.mean([x_test[:, s] @ np.linalg.lstsq(x[:, s], y)[0] for s in subsets], axis=0)


if __name__ == "__main__":
    grid = rf.analysis.phase_map(
        model, width=np.geomspace(2, 60, 200), samples=np.geomspace(64, 1000, 200), k=2
    )
    rf.plot_phase_map(grid)
    plt.savefig("own-model.png", dpi=150)

    best = rf.analysis.optimum(model, "shrinkage", width=40, samples=100, k=2)
    print(f"The best shrinkage is {best.value:.3f}, for an error of {best.objective:.3f}.\n")

    measured = validation.bias_variance(learner, input_dim=60, samples=100, trials=300)
    print(validation.compare(measured.assign_coords(width=40, k=2, shrinkage=0.8), model))
