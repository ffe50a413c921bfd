"""Why a data set's prediction runs low: python -m validation.prediction_gap DATA [FOLDER]

One model is trained in plain NumPy on N of the spectrum's own M rows, and tested on the rest, so
that the draw of rows cancels. Each control removes one way in which real data are not Gaussian.
"""

import sys

import numpy as np
import pandas as pd

import rftheory as rf
from rftheory.models.spectra.kernel_matrix import lower_kernel

ROWS, SAMPLES, RIDGE, POOL = 5000, 784, 1e-2, 8000
TRIALS = {8: 800, 45: 300, 250: 80, 789: 40, 2488: 20}
rng = np.random.default_rng(0)


def gaps(spectrum: rf.Spectrum, pool: np.ndarray, y: np.ndarray) -> dict[int, str]:
    """The prediction over the error of models whose features are columns of `pool`, minus one."""
    found = {}
    for width, trials in TRIALS.items():
        errors, penalty = [], SAMPLES * width * RIDGE / spectrum.input_dim
        for _ in range(trials):
            order, start = rng.permutation(ROWS), rng.integers(POOL - width)
            features, train = pool[:, start : start + width], order[:SAMPLES]
            seen = features[train].astype(np.float64)
            if width < SAMPLES:
                weights = np.linalg.solve(
                    seen.T @ seen + penalty * np.eye(width), seen.T @ y[train]
                )
            else:
                weights = seen.T @ np.linalg.solve(
                    seen @ seen.T + penalty * np.eye(SAMPLES), y[train]
                )
            residuals = features @ weights.astype(np.float32) - y
            errors.append(np.sum(residuals[order[SAMPLES:]] ** 2, axis=1).mean())
        found[width] = f"{spectrum.risk(width, SAMPLES, RIDGE).total / np.mean(errors) - 1:+.1%}"
    return found


def relu_features(x: np.ndarray) -> np.ndarray:
    theta = rng.standard_normal((x.shape[1], POOL), np.float32)
    return np.maximum((x / np.sqrt(x.shape[1])).astype(np.float32) @ theta, 0)


def gaussian_features(vectors: np.ndarray, values: np.ndarray) -> np.ndarray:
    root = (vectors * np.sqrt(values.clip(0))).astype(np.float32)
    return root @ rng.standard_normal((ROWS, POOL), np.float32)


if __name__ == "__main__":
    data = rf.load_data(sys.argv[1], folder=(sys.argv[2:] or [None])[0])
    drawn = rng.choice(len(data.x), ROWS, replace=False)
    x, y = data.x[drawn].astype(np.float64), data.y[drawn].astype(np.float64)
    on_sphere = x / np.sqrt(np.mean(x**2, axis=1, keepdims=True))
    spectrum = rf.Spectrum.from_data(x, y)
    values, vectors = np.linalg.eigh(lower_kernel(x, rf.activation("relu")))
    # A random rotation keeps the eigenvalues and the target's power, and makes the rows alike.
    rotation, triangle = np.linalg.qr(rng.standard_normal((ROWS, ROWS)))
    rotation *= np.sign(np.diag(triangle))
    controls = {
        "as it is": gaps(spectrum, relu_features(x), y),
        "rows of equal norm": gaps(
            rf.Spectrum.from_data(on_sphere, y), relu_features(on_sphere), y
        ),
        "Gaussian features": gaps(spectrum, gaussian_features(vectors, values), y),
        "and rotated rows": gaps(
            spectrum, gaussian_features(rotation, values), rotation @ (vectors.T @ y)
        ),
    }
    print(pd.DataFrame(controls).T.rename_axis(columns="width").to_string())
