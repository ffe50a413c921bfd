"""The speed of the other designs, and of a user's own."""

from functools import partial

import numpy as np

import rftheory as rf
from validation.benchmarks.measure import Measured, in_new_process, median_seconds

BUDGETS, SAMPLES = np.logspace(-2, 2, 1000), np.logspace(-1, 2, 1000)
SHARES = np.linspace(0.001, 1, 1000)

OWN_DESIGN = """
import time; start = time.perf_counter()
import sympy as sp, rftheory as rf
S, share = rf.derive().symbols, sp.Symbol("share", positive=True)
wide = rf.Member(share * S.width)
narrow = rf.Member((1 - share) * S.width / S.k, S.subsample * S.samples, S.ridge / 10, count=S.k)
d = rf.derive(rf.Ensemble([wide, narrow]))
rf.to_jax(d.chi)(p_over_n=2, n_over_d=10, ridge=1e-2, k=4, share=0.5, subsample=0.5)
print(time.perf_counter() - start)
"""


def run() -> list[Measured]:
    figures = []
    for title, fields in (("every field", None), ("χ alone", ["chi"])):
        plain = partial(rf.phase_map, BUDGETS, SAMPLES, 1e-2, fields=fields)
        bagged = partial(rf.phase_map, BUDGETS, 10, 1e-2, subsample=SHARES, fields=fields)
        plain(), bagged()
        before, now = median_seconds(plain, bagged, repeats=21)
        what = f"1000 × 1000 map of {title} over subsample, over the plain map"
        figures.append(Measured(what, now / before, f"{now:.3f} s against {before:.3f} s"))
    variances = np.geomspace(100, 1, 200) / np.geomspace(100, 1, 200).mean()
    sizes = (200 * BUDGETS, 200 * SAMPLES, 1e-2)
    maps = [
        partial(rf.Spectrum.gaussian(200, variances=variances, test_variances=v).phase_map, *sizes)
        for v in (None, variances[::-1])
    ]
    maps += [
        partial(rf.phase_map, BUDGETS, 10, 1e-2, subsample=SHARES, bootstrap=on)
        for on in (False, True)
    ]
    for compile_map in maps:
        compile_map()
    times = median_seconds(*maps, repeats=5)
    for what, before, now in (("a shift", *times[:2]), ("the bootstrap", *times[2:])):
        what = f"1000 × 1000 map with {what}, over one without"
        figures.append(Measured(what, now / before, f"{now:.3f} s against {before:.3f} s"))
    seconds = float(in_new_process(OWN_DESIGN))
    return [*figures, Measured("seconds to derive and compile χ", seconds, "imports included")]
