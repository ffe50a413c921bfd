"""The speed and memory of the theory."""

import json
import math

import numpy as np
from scipy.optimize import brentq

import rftheory as rf
from validation.benchmarks.measure import PEAK_BYTES, Measured, in_new_process, median_seconds

RELU = rf.activation("relu")
HEAD, TAIL, RIDGE = RELU.mu1**2, RELU.mu_star**2, 1e-2
BUDGETS, SAMPLES = np.logspace(-2, 2, 1000), np.logspace(-1, 2, 1000)

FIRST_MAP = """
import numpy as np, rftheory as rf
rf.phase_map(np.logspace(-2, 2, 200), np.logspace(-1, 2, 200), 1e-2)
"""
LARGE_MAP = f"""
import json, time, numpy as np, rftheory as rf
def run(rows):
    start = time.perf_counter()
    size = rf.phase_map(np.logspace(-2, 2, rows), np.logspace(-1, 2, 1000), 1e-2).nbytes
    return time.perf_counter() - start, size
run(100)
small, (large, size) = min(run(1000) for _ in range(5))[0], min(run(10_000) for _ in range(3))
print(json.dumps([small, large, size, {PEAK_BYTES}]))
"""


def total_error(x, a, b, samples, k):
    """The same cancellation-free terms, for floats or arrays, at F = τ = 1."""
    c = 1 / (1 + HEAD * x)
    s = HEAD * x * c
    h = s * c + TAIL * x
    own = samples * h / (k * (a * b + h * (a + b)))
    return c * c + (c * c + 1) * (s * s + own * h) / (b + h) + own * s * c


def by_brentq(p_over_n: float, samples: float, k: int) -> float:
    width = p_over_n * samples / k

    def mismatch(x: float) -> float:
        df = HEAD * x / (1 + HEAD * x) + TAIL * x
        return (width - df) * (samples - df) - width * samples * RIDGE * x

    size = min(width, samples)
    middle = TAIL + HEAD * (1 - size)
    ridgeless = (math.sqrt(middle**2 + 4 * size * HEAD * TAIL) - middle) / (2 * HEAD * TAIL)
    x = brentq(mismatch, 0, ridgeless)
    df = HEAD * x / (1 + HEAD * x) + TAIL * x
    return total_error(x, width - df, samples - df, samples, k)


def by_numpy(p_over_n: np.ndarray, samples: np.ndarray, k: int) -> np.ndarray:
    """The kernel's first guess and three Halley steps, without its special cases."""
    width, excess = p_over_n * samples / k, (p_over_n - k) * samples / k
    size, offset, load = np.minimum(width, samples), abs(excess), width * samples * RIDGE
    headroom = 1 - size

    def linear_root(slope):
        middle = slope + HEAD * headroom
        return 2 * size / (middle + np.sqrt(middle**2 + 4 * slope * HEAD * size))

    x = linear_root(TAIL + load / (offset + np.sqrt(np.minimum(load * linear_root(TAIL), size**2))))
    for _ in range(3):
        c, pull = 1 / (1 + HEAD * x), load * x
        s, z, spread = HEAD * x * c, TAIL * x, np.sqrt(offset**2 + 4 * pull)
        gap_slope = pull / spread
        residual = np.where(c > 0.5, s - size, headroom - c) + z + 2 * pull / (offset + spread)
        slope, bend = s * c + z + gap_slope, s * s * c + gap_slope**2 / spread
        x = x * (1 - residual * slope / (slope**2 + residual * bend))
    gap = 2 * load * x / (offset + np.sqrt(offset**2 + 4 * load * x))
    return total_error(x, gap + np.maximum(excess, 0), gap + np.maximum(-excess, 0), samples, k)


def plain_map():
    return rf.phase_map(BUDGETS, SAMPLES, RIDGE, fields=["chi"]).chi.values


def against_numba() -> Measured:
    # Only this comparison needs Numba, which the tests' environment lacks.
    from validation.benchmarks import numba_peer

    def compiled_loop():
        return numba_peer.chi_map(BUDGETS, SAMPLES, 2.0, RIDGE, HEAD, TAIL)

    np.testing.assert_allclose(compiled_loop(), plain_map(), rtol=1e-7)
    # Each gets several turns in a row, since the other's idle threads spin for a while.
    turns = [
        [median_seconds(job, repeats=9)[0] for job in (plain_map, compiled_loop)] for _ in range(15)
    ]
    ours, numba = np.median(turns, axis=0)
    return Measured("speed-up over Numba", numba / ours, f"{ours:.4f} s against {numba:.4f} s")


def warm_map() -> list[Measured]:
    rows, columns = np.random.default_rng(0).integers(1000, size=(2, 4000))
    cells = list(zip(BUDGETS[rows].tolist(), SAMPLES[columns].tolist(), strict=True))

    def loop():
        return [by_brentq(*cell, 1) - by_brentq(*cell, 2) for cell in cells]

    def vectorised():
        return by_numpy(BUDGETS[:, None], SAMPLES, 1) - by_numpy(BUDGETS[:, None], SAMPLES, 2)

    np.testing.assert_allclose(loop(), plain_map()[rows, columns], atol=1e-8)
    np.testing.assert_allclose(vectorised(), plain_map(), atol=1e-11)
    fast, sample, numpy = median_seconds(plain_map, loop, vectorised, repeats=15)
    slow = sample * 1e6 / len(cells)
    return [
        Measured("speed-up over a brentq loop", slow / fast, f"{fast:.3f} s against {slow:.1f} s"),
        Measured("speed-up over NumPy", numpy / fast, f"{fast:.3f} s against {numpy:.3f} s"),
    ]


def cold_start() -> list[Measured]:
    derive = (
        "import time; t = time.time(); import rftheory; rftheory.derive(); print(time.time() - t)"
    )
    ours, imports = median_seconds(
        lambda: in_new_process(FIRST_MAP), lambda: in_new_process("import jax, xarray"), repeats=7
    )
    return [
        Measured(
            "first map over importing jax and xarray",
            ours / imports,
            f"{ours:.2f} s against {imports:.2f} s",
        ),
        Measured("seconds to derive", float(in_new_process(derive)), "imports included"),
    ]


def scalar_call() -> list[Measured]:
    rf.risk(2, 10, RIDGE)
    (seconds,) = median_seconds(lambda: rf.risk(2, 10, RIDGE), repeats=3000)
    return [Measured("milliseconds for a scalar call", 1e3 * seconds, "median of 3,000")]


def large_map() -> list[Measured]:
    small, large, size, peak = json.loads(in_new_process(LARGE_MAP))
    return [
        Measured("time per cell, 10⁷ over 10⁶", large / small / 10, f"{large:.2f} s for 10⁷"),
        Measured("peak MB at 10⁷ cells", peak / 1e6, f"output {size / 1e6:.0f} MB"),
    ]


def run() -> list[Measured]:
    return [*large_map(), *cold_start(), *scalar_call(), *warm_map()]
