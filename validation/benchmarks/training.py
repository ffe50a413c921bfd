"""The speed of gradient flow and SGD. Figure 7 uses random arrays of MNIST's shape."""

from functools import partial

import numpy as np
from scipy.optimize import brentq

import rftheory as rf
from rftheory import validation
from rftheory.solvers.numerics.contours import flow_rule
from validation.benchmarks.measure import Measured, median_seconds

BUDGETS, TIMES, N_OVER_D = np.logspace(-2, 2, 200), np.logspace(-2, 8, 200), 10
RELU = rf.activation("relu")
HEAD, TAIL = RELU.mu1**2, RELU.mu_star**2


def talbot(count: int = 24) -> tuple[np.ndarray, np.ndarray]:
    angles = np.pi * (2 * np.arange(count // 2) + 1) / count
    cotangents = 1 / np.tan(0.6407 * angles)
    nodes = count * (0.5017 * angles * cotangents - 0.6122 + 0.2645j * angles)
    slopes = 0.5017 * (cotangents - 0.6407 * angles * (1 + cotangents**2)) + 0.2645j
    return nodes, np.exp(nodes) / nodes * slopes / 1j


def numpy_total(p: float, time: float, k: int, rule: tuple[np.ndarray, ...], stages: int) -> float:
    """One point, with NumPy over the nodes. Each root is turned from the real axis in stages."""
    ridges, weights, n = rule[0] / time, rule[1], N_OVER_D

    def mismatch(log_x: float) -> float:
        x = np.exp(log_x)
        df = HEAD * x / (1 + HEAD * x) + TAIL * x
        return max(p - df, 0) * max(n - df, 0) - p * n * abs(ridges[0]) * x

    x = np.full(len(ridges), np.exp(brentq(mismatch, -40, 40)), complex)
    for stage in [*range(1, stages + 1), stages]:
        load = p * n * abs(ridges[0]) * (ridges / abs(ridges[0])) ** (stage / stages)
        for _ in range(3):
            c = 1 / (1 + HEAD * x)
            df, h = 1 - c + TAIL * x, c * (1 - c) + TAIL * x
            x = x * np.exp(((p - df) * (n - df) - load * x) / (h * (p + n - 2 * df) + load * x))
    xa, xb = x[:, None], np.append(x, x.conj())
    ca, cb = 1 / (1 + HEAD * xa), 1 / (1 + HEAD * xb)
    g, h = (1 - ca) * (1 - cb), HEAD * ca * cb + TAIL
    two = (ca * cb + 1) / (1 - g / n)
    own = ((ca * cb + 1) * (1 - g / p) + h * xa * xb * HEAD * ca * cb / p) / (
        (1 - g / n) * (1 - g / p) - h * h * xa * xb / (n * p)
    )
    return (
        2 * (weights @ (own / k + (1 - 1 / k) * two) @ np.append(weights, weights.conj())).real - 1
    )


def flow() -> list[Measured]:
    ours = partial(rf.phase_map, BUDGETS, N_OVER_D, 0, time=TIMES, fields=["chi"])
    exact, cells = ours().chi.values, np.random.default_rng(0).integers(200, size=(300, 2))

    def loop(*method: object) -> None:
        for i, j in cells:
            width = BUDGETS[i] * N_OVER_D
            single, split = (numpy_total(width / k, TIMES[j], k, *method) for k in (1, 2))
            assert abs(single - split - exact[i, j]) < 1e-6 * single

    jobs = (ours, partial(loop, talbot(), 24), partial(loop, flow_rule(), 4))
    seconds, usual, tuned = median_seconds(*jobs, repeats=5)
    usual, tuned = (value / len(cells) * exact.size / seconds for value in (usual, tuned))
    detail = f"{seconds:.2f} s; {tuned:.0f} for a loop with our nodes and four stages"
    return [Measured("200 × 200 map in time, over a NumPy loop", usual, detail)]


def steps() -> list[Measured]:
    spectrum = rf.Spectrum.power_law(200)
    jobs = [
        partial(spectrum.risk, 50, 100, 1e-4, training=rf.SGD(0.002, iterations, 10, 0.5))
        for iterations in (10**4, 10**5, np.geomspace(1, 1e4, 100).round())
    ]
    median_seconds(*jobs, repeats=1)
    short, long, curve = median_seconds(*jobs, repeats=9)
    return [
        Measured("10⁵ steps over 10⁴", long / short, f"{long:.2f} s"),
        Measured("a curve of 100 points over its last one", curve / short, f"{curve:.3f} s"),
    ]


def figure_7() -> list[Measured]:
    """The inputs have MNIST's shape, and a power-law covariance."""
    rng, scales = np.random.default_rng(0), np.arange(1, 785) ** -0.5
    x = rng.standard_normal((6000, 784)) * scales / np.sqrt(np.mean(scales**2))
    y = np.eye(10)[x[:, :10].argmax(axis=1)]
    data = rf.Data(x[:5000], y[:5000], x[5000:], y[5000:])
    spectrum = rf.Spectrum.from_data(data.x, data.y, weight_variance=1 / 3)
    study = validation.load_study("sgd-mnist", data=data, trials=2, spectrum_rows=0)
    widths = np.array(study.models.widths)[:, None]

    def predict() -> None:
        for setting in (validation.PAPER_SETTINGS[name] for name in "AB"):
            spectrum.risk(widths, 784, 1e-2, [1, 2], training=rf.SGD(**setting, momentum=0.9))
        spectrum.risk(widths, 784, 1e-2, [1, 2])

    first, _ = median_seconds(predict, study.run, repeats=1)
    predicted, simulated = median_seconds(predict, study.run, repeats=1)
    detail = f"{predicted:.1f} s, or {first:.1f} s with compiling, against {25 * simulated:.0f} s"
    return [Measured("Figure 7 simulated over predicted", 25 * simulated / predicted, detail)]


def run() -> list[Measured]:
    return [*flow(), *steps(), *figure_7()]
