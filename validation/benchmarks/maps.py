"""What a cell of each costly map takes, over a cell of the plain map in the same run."""

from functools import partial

import numpy as np

import rftheory as rf
from validation.benchmarks import theory
from validation.benchmarks.measure import Measured, median_seconds

COSTLY = {
    "a tuned ridge": (500, {"ridge": "optimal"}),
    "a tuned ridge at depth 4": (500, {"ridge": "optimal", "depth": 4}),
    "a tuned time": (60, {"ridge": 0, "time": "optimal"}),
    "logistic classifiers": (100, {"ridge": 1e-3, "loss": "logistic"}),
}


def chi_map(side: int, **values: object) -> object:
    return rf.phase_map(np.logspace(-2, 2, side), np.logspace(-1, 2, side), fields="chi", **values)


def run() -> list[Measured]:
    plain, measured = partial(chi_map, 1000, ridge=theory.RIDGE), []
    plain()
    for name, (side, values) in COSTLY.items():
        costly = partial(chi_map, side, **values)
        (first,) = median_seconds(costly, repeats=1)
        turns = [
            median_seconds(plain, repeats=9) + median_seconds(costly, repeats=1) for _ in range(5)
        ]
        unit, seconds = np.median(turns, axis=0)
        what = f"a cell of χ₂ with {name}, {side} × {side}, over one of the plain 1000 × 1000 map"
        detail = f"{seconds:.3g} s against {unit:.4f} s; {first:.1f} s with compiling"
        measured.append(Measured(what, seconds / unit * (1000 / side) ** 2, detail))
    return [*measured, theory.against_numba()]
