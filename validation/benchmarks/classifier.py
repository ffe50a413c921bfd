"""The speed of a classifier's map."""

import numpy as np

import rftheory as rf
from validation.benchmarks.measure import Measured, median_seconds
from validation.references import classifier as classifier_reference

WIDTHS, SAMPLES, RIDGE = np.geomspace(0.01, 100, 100), np.geomspace(0.1, 100, 100), 1e-3
LOOPED = [(12, 60), (35, 85), (50, 50), (68, 15), (90, 70)]


def run() -> list[Measured]:
    found = {}

    def ours() -> None:
        found["ours"] = rf.phase_map(WIDTHS, SAMPLES, RIDGE, fields=["chi"], loss="logistic").chi

    def error(row: int, column: int, k: int) -> float:
        point = (WIDTHS[row], SAMPLES[column], RIDGE, k)
        return classifier_reference.classification.compute(*point, only_error=True)["error"]

    def loop() -> None:
        found["loop"] = [error(*cell, 1) - error(*cell, 2) for cell in LOOPED]

    ours()
    fast, slow = median_seconds(ours, loop, repeats=2)
    np.testing.assert_allclose([found["ours"][cell] for cell in LOOPED], found["loop"], atol=1e-7)
    ratio = slow * found["ours"].size / len(LOOPED) / fast
    detail = f"{fast:.1f} s, and {slow / len(LOOPED):.1f} s for a cell of the loop"
    return [Measured("100 × 100 map of χ₂, against a damped loop", ratio, detail)]
