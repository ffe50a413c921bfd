"""Tabulate the share of rows whose class is wrong, as noise is added to their kernel fits."""

import math

import numpy as np
import scipy  # Its parts load on first use, which shortens every start.

from rftheory.core.results import Floats
from rftheory.solvers.numerics.row_grids import NOISE_NODES

MOST_CLASSES = 100
_DRAWS, _MOST_VALUES = 8000, 200_000
# Where no row's output has moved by this share of their size, the last ridge's table serves again.
_UNCHANGED = 0.01


def log_odds(rate: Floats, rows: float) -> Floats:
    return scipy.special.logit(np.clip(rate, 0.5 / rows, 1 - 0.5 / rows))


def table(outputs: Floats, y: Floats, h: Floats, o: Floats) -> tuple[Floats, Floats]:
    """The error rates over (ridge, noise from rows, noise from features), and the outputs' size.

    `outputs` is (row, ridge, class), and the sensitivities `h` and `o` are (row, ridge). A noise
    is the ratio t/(1 − t) of its deviation to the outputs' own, for t evenly spaced from 0 to 1.
    """
    count, _, classes = outputs.shape
    pairs = max(1, min(math.ceil(_DRAWS / count), _MOST_VALUES // (2 * y.size)))
    rows, truth = np.tile(np.arange(count), 2 * pairs), np.tile(y.argmax(axis=1), 2 * pairs)
    half = np.random.default_rng(0).standard_normal((2, classes, pairs * count), np.float32)
    normal = np.concatenate([half, -half], axis=2)
    steps = np.linspace(0, 1, NOISE_NODES).clip(max=0.99)
    ratios = (steps / (1 - steps)).astype(np.float32)

    def over_truth(values: Floats) -> Floats:
        return (values - values[truth, np.arange(len(truth))]).astype(np.float32, order="C")

    sizes = np.maximum(classes * outputs.var(axis=2).mean(axis=0), 1e-300)
    rates, last = [], None
    for node, size in enumerate(sizes):
        shape = outputs[:, node].T / math.sqrt(size)
        if last is not None and abs(shape - last).max() < _UNCHANGED:
            rates.append(rates[-1])
            continue
        last, by_o, by_h = shape, *(v[:, node] / v[:, node].mean() for v in (o, h))
        # Other rows move an output among the classes that it already leans to.
        leaning = np.maximum(outputs[:, node].T, 0) + 0.001
        leaning /= leaning.sum(axis=0)
        spread = np.sqrt(by_o / (1 - np.sum(leaning**2, axis=0)))[rows]
        moved = np.sqrt(leaning[:, rows]) * normal[0]
        by_rows = over_truth(spread * (moved - leaning[:, rows] * moved.sum(axis=0)))
        by_features = over_truth(np.sqrt((by_h + by_o)[rows] / (2 * (classes - 1))) * normal[1])
        margins = over_truth(shape[:, rows])
        rates.append([
            [np.mean((base + second * by_features).max(axis=0) > 0) for second in ratios]
            for base in (margins + first * by_rows for first in ratios)
        ])  # fmt: skip
    return np.array(rates), sizes
