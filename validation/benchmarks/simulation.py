"""The speed and memory of the ridge simulation."""

import numpy as np

from rftheory import validation
from validation.benchmarks.measure import PEAK_BYTES, Measured, in_new_process, median_seconds

TRIALS = 10
DIM = SAMPLES = 400
RIDGE = 1e-2

FIGURE_5 = f"""
from rftheory import validation
validation.load_study("ridge-synthetic", trials={{}}).run()
print({PEAK_BYTES})
"""
# Arrays of MNIST's shape and type stand in for it, since memory does not depend on their values.
FIGURE_6 = f"""
import numpy as np, rftheory as rf
from rftheory import validation
from rftheory.data.examples import Examples
pixels = np.random.default_rng(0).integers(256, size=(70_000, 28, 28), dtype=np.uint8)
data = Examples("noise", pixels, np.arange(70_000) % 10, True, "global", 10_000).prepared()
widths = np.geomspace(8, 7840, 49).round()
validation.simulate_ridge(data=data, samples=784, widths=widths, ridge=1e-2, trials=3)
print({PEAK_BYTES})
"""


def plain_numpy(widths: tuple[int, ...], trials: int) -> np.ndarray:
    """Fit each width and K afresh, by the cheaper of primal and dual, and score 10,000 points."""
    rng = np.random.default_rng(0)
    test, errors = rng.standard_normal((10_000, DIM)), np.zeros((trials, len(widths), 2))
    for trial in range(trials):
        x = rng.standard_normal((SAMPLES, DIM))
        y = x[:, 0] + rng.standard_normal(SAMPLES)
        for column, width in enumerate(widths):
            for k in (1, 2):
                narrow, prediction = width // k, np.zeros(len(test))
                penalty = SAMPLES * narrow * RIDGE / DIM * np.eye(min(narrow, SAMPLES))
                for theta in rng.standard_normal((k, DIM, narrow)) / np.sqrt(DIM):
                    phi = np.maximum(x @ theta, 0)
                    if narrow <= SAMPLES:
                        weights = np.linalg.solve(phi.T @ phi + penalty, phi.T @ y)
                    else:
                        weights = phi.T @ np.linalg.solve(phi @ phi.T + penalty, y)
                    prediction += np.maximum(test @ theta, 0) @ weights / k
                errors[trial, column, k - 1] = np.mean((prediction - test[:, 0]) ** 2)
    return errors.mean(axis=0)


def speed() -> list[Measured]:
    study, found = validation.load_study("ridge-synthetic", trials=TRIALS), {}
    # The first run compiles, and that time is counted.
    ours, plain = median_seconds(
        lambda: found.update(ours=study.run().total.values),
        lambda: found.update(plain=plain_numpy(study.models.widths, TRIALS)),
        repeats=1,
    )
    (warm,) = median_seconds(study.run, repeats=3)
    assert np.median(abs(found["ours"] / found["plain"] - 1)) < 0.1
    detail = f"{ours:.1f} s against {plain:.1f} s for {TRIALS} trials"
    return [
        Measured("Figure 5 over plain NumPy, compiling included", plain / ours, detail),
        Measured("Figure 5 over plain NumPy, warm", plain / warm, f"{warm:.1f} s"),
    ]


def sweep() -> list[Measured]:
    """At the simulator's defaults. Each further teacher adds work for every ridge."""
    defaults = {"trials": 3, "teachers": 1, "test_points": 500}
    jobs = [
        validation.load_study("ridge-synthetic", ridge=ridge, **defaults).run
        for ridge in (RIDGE, np.logspace(-4, 1, 30))
    ]
    one, many = median_seconds(*jobs, repeats=3)
    return [Measured("30 ridges over one", many / one, f"{many:.1f} s for 3 trials")]


def memory() -> list[Measured]:
    few, many = (int(in_new_process(FIGURE_5.format(trials))) / 1e9 for trials in (10, 50))
    mnist = int(in_new_process(FIGURE_6)) / 1e9
    return [
        Measured("peak GB for Figure 5", many, "50 trials"),
        Measured("peak at 50 trials over 10", many / few, f"{few:.2f} GB at 10"),
        Measured("peak GB for Figure 6", mnist, "3 trials"),
    ]


def run() -> list[Measured]:
    return [*speed(), *sweep(), *memory()]
