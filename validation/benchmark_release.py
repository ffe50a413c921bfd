"""Today's speed against the release's, which is taken from this clone's history."""

import json
import statistics
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from validation.measure import report

RELEASE, ROOT, ROUNDS = "2b68d6b", Path(__file__).parents[1], 5
# A ratio of two timings scatters by about this much between runs.
AS_FAST = 0.9

TIMINGS = """
import inspect, json, numpy as np, rftheory as rf, timeit
budgets, samples = np.logspace(-2, 2, 1000), np.logspace(-1, 2, 1000)
only_chi = {"fields": ["chi"]} if "fields" in inspect.signature(rf.phase_map).parameters else {}
spectrum, widths = rf.Spectrum.power_law(1000), np.logspace(0, 4, 100_000)
jobs = {
    "1000 × 1000 map of χ alone": lambda: rf.phase_map(budgets, samples, 1e-2, **only_chi),
    "1000 × 1000 map of every field": lambda: rf.phase_map(budgets, samples, 1e-2),
    "200 × 200 map": lambda: rf.phase_map(budgets[::5], samples[::5], 1e-2),
    "scalar call": lambda: rf.risk(2, 10, 1e-2),
    "best ridge at 1,000 points": lambda: rf.optimal_ridge(budgets, 10),
    "spectrum at 10⁵ points": lambda: spectrum.risk(widths, 300, 1e-3),
    "plan": lambda: spectrum.plan(400, 300),
}
print(json.dumps({n: min(timeit.repeat(job, number=1, repeat=20)) for n, job in jobs.items()}))
"""


def timings(folder: Path | str) -> dict[str, float]:
    """Python puts the working folder first on its path, so the package there is the one timed."""
    return json.loads(subprocess.check_output([sys.executable, "-c", TIMINGS], cwd=folder))


def run() -> list[bool]:
    with TemporaryDirectory() as released:
        archive = subprocess.check_output(["git", "archive", RELEASE, "rftheory"], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", released], input=archive, check=True)
        rounds = [(timings(released), timings(ROOT)) for _ in range(ROUNDS)]
    met = []
    for index, name in enumerate(rounds[0][0]):
        before, now = (statistics.median(pair[side][name] for pair in rounds) for side in (0, 1))
        detail = f"{1e3 * now:.3g} ms against {1e3 * before:.3g} ms"
        target = AS_FAST if index else 1.6
        met.append(report(f"{name}, over the release", before / now, "≥", target, detail))
    return met
