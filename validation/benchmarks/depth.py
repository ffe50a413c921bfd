"""The cost of further layers."""

from functools import partial

import numpy as np

import rftheory as rf
from validation.benchmarks.measure import Measured, median_seconds

BUDGETS, SAMPLES = np.logspace(-2, 2, 1000), np.logspace(-1, 2, 1000)
DEPTHS = (1, 4, 8, 16, 32)


def run() -> list[Measured]:
    maps = [partial(rf.phase_map, BUDGETS, SAMPLES, 1e-2, depth=n, fields=["chi"]) for n in DEPTHS]
    for compile_map in maps:
        compile_map()
    seconds = dict(zip(DEPTHS, median_seconds(*maps, repeats=7), strict=True))
    detail = ", ".join(f"{time:.3f} s at depth {depth}" for depth, time in seconds.items())
    what = "1000 × 1000 map of χ₂ at depth"
    return [
        Measured(f"{what} 4, over depth 1", seconds[4] / seconds[1], detail),
        Measured(f"{what} 32, over depth 8", seconds[32] / seconds[8], "4 would be linear"),
    ]
