"""The speed and memory of `Spectrum`."""

import json

import numpy as np
from scipy.optimize import brentq

import rftheory as rf
from validation.benchmarks.measure import PEAK_BYTES, Measured, in_new_process, median_seconds

POINTS, LOOPED, SAMPLES, RIDGE = 100_000, 2000, 300, 1e-4
MANY_POINTS = f"""
import numpy as np, rftheory as rf
rf.Spectrum.power_law({{modes}}).risk(np.geomspace(1, 1e5, {POINTS}), {SAMPLES}, {RIDGE}, 2)
print({PEAK_BYTES})
"""
FROM_DATA = f"""
import json, time, numpy as np, scipy.linalg, rftheory as rf
rng = np.random.default_rng(0)
x = rng.standard_normal((5000, 784)) * np.arange(1, 785) ** -0.5 * 10
y = np.eye(10)[x[:, :10].argmax(axis=1)]
def seconds(job, *arguments):
    start = time.perf_counter()
    job(*arguments)
    return time.perf_counter() - start
ours = {{name: seconds(rf.Spectrum.from_data, x, y, name) for name in ("relu", "tanh")}}
peak = {PEAK_BYTES}
features = np.maximum(x @ rng.standard_normal((784, 5000)), 0)
print(json.dumps([ours, seconds(np.linalg.eigh, features @ features.T), peak]))
"""
READING = """
import json, tempfile, numpy as np, pandas as pd, rftheory as rf
from validation.benchmarks.measure import median_seconds
with tempfile.TemporaryDirectory() as folder:
    path, values = f"{folder}/table.csv", np.random.default_rng(0).normal(size=(10**6, 20))
    pd.DataFrame(values.round(6)).add_prefix("x").to_csv(path, index=False)
    jobs = (lambda: rf.load_data(path, target="x0"), lambda: pd.read_csv(path))
    print(json.dumps(median_seconds(*jobs, repeats=3)))
"""


def by_brentq(eigenvalues: np.ndarray, power: np.ndarray, width: float) -> float:
    def mismatch(log_kappa: float) -> float:
        kappa = np.exp(log_kappa)
        df = np.sum(eigenvalues / (eigenvalues + kappa))
        return kappa * max(1 - df / width, 0) * max(1 - df / SAMPLES, 0) - RIDGE

    highest = RIDGE + 1 / width + 1 / SAMPLES
    s = eigenvalues / (eigenvalues + np.exp(brentq(mismatch, np.log(RIDGE), np.log(highest))))
    c = 1 - s
    df, h, bias, u = s.sum(), s @ c, power @ c**2, power @ (s * c)
    a, b = width - df, SAMPLES - df
    return SAMPLES * (bias + h * (u * (b + h) + bias * h) / (2 * (a * b + h * (a + b)))) / (b + h)


def run() -> list[Measured]:
    spectrum, widths = rf.Spectrum.power_law(1000), np.geomspace(1, 1e5, POINTS)
    some = slice(None, None, POINTS // LOOPED)

    def ours() -> np.ndarray:
        return spectrum.risk(widths, SAMPLES, RIDGE, 2).total

    def loop() -> list[float]:
        modes = spectrum.eigenvalues, spectrum.target_power
        return [by_brentq(*modes, width / 2) for width in widths[some]]

    np.testing.assert_allclose(ours()[some], loop(), rtol=1e-8)
    fast, slow = median_seconds(ours, loop, repeats=5)
    few, many = (int(in_new_process(MANY_POINTS.format(modes=modes))) for modes in (1000, 100_000))
    from_data, eigh, peak = json.loads(in_new_process(FROM_DATA))
    reading, by_pandas = json.loads(in_new_process(READING))
    return [
        Measured(
            "10⁵ points on 1,000 modes, against brentq",
            slow * POINTS / LOOPED / fast,
            f"{fast:.3f} s",
        ),
        Measured("their peak memory at 10⁵ modes, against 10³", many / few, f"{few / 1e9:.2f} GB"),
        *(
            Measured(
                f"from_data for {name} at M = 5,000, against eigh", time / eigh, f"{time:.1f} s"
            )
            for name, time in from_data.items()
        ),
        Measured("its peak memory, GB", peak / 1e9, "784 inputs, 10 outputs"),
        Measured("reading 10⁶ × 20, against pandas", reading / by_pandas, f"{reading:.1f} s"),
    ]
