"""How soon the command answers, and how fast the explorer follows a slider."""

import os
import subprocess
import sys
import tempfile
from functools import partial
from itertools import cycle

import matplotlib.pyplot as plt
import numpy as np

import rftheory as rf
from validation import offscreen
from validation.benchmarks.measure import Measured, median_seconds

COMPILING = ("risk --loss logistic", "predict diabetes --budget 200")
AXES = {"p_over_n": np.geomspace(1e-2, 1e2, 200), "n_over_d": np.geomspace(1e-1, 1e2, 200)}


def _python(folder: str, *words: str) -> None:
    """With this folder as its cache, and with bytecode kept, as it is after an installation."""
    left_out = ("JAX_", "PYTHONDONTWRITEBYTECODE")
    variables = {name: value for name, value in os.environ.items() if not name.startswith(left_out)}
    variables["RFTHEORY_CACHE"] = folder
    subprocess.run([sys.executable, *words], env=variables, check=True, capture_output=True)


def _help(folder: str) -> Measured:
    jobs = (("-m", "rftheory", "--help"), ("-c", "import jax, xarray"))
    ours, imports = median_seconds(*(partial(_python, folder, *job) for job in jobs), repeats=3)
    detail = f"{ours:.2f} s and {imports:.2f} s"
    return Measured("rftheory --help, over importing JAX and xarray", ours / imports, detail)


def _second_run(folder: str, command: str) -> Measured:
    words = [*command.split(), "--out", os.path.join(folder, "out.png")]
    line = ("-m", "rftheory", *(words if "predict" in words else words[:-2]))
    jobs = [partial(_python, tempfile.mkdtemp(dir=folder), *line) for _ in range(3)]
    first, second = np.median([median_seconds(job, job, repeats=1) for job in jobs], axis=0)
    detail = f"{second:.1f} s and {first:.1f} s"
    return Measured(f"rftheory {command}, second run over first", second / first, detail)


def _frames() -> list[Measured]:
    plt.switch_backend(offscreen.BACKEND)
    explorer = rf.explore(rf.GAUSSIAN, **AXES)
    explorer.wait()
    stops = cycle(range(20, 60))

    def frame() -> None:
        offscreen.drag(explorer.sliders["ridge"], next(stops))
        explorer.wait()

    def still() -> None:
        figure = rf.plot_phase_map(rf.phase_map(**AXES, ridge=1e-2, fields=["chi"])).figure
        figure.canvas.draw()
        plt.close(figure)

    (alone,) = median_seconds(frame, repeats=40)
    offscreen.mouse("button_release", explorer.sliders["ridge"].ax, 59, 0.5)
    offscreen.mouse("button_press", explorer.figure.axes[0], 1, 10)
    live, afresh = (median_seconds(job, repeats=n)[0] for job, n in ((frame, 40), (still, 5)))
    plt.close(explorer.figure)
    what = "frames a second of a whole 200 × 200 map, while a slider is dragged"
    return [
        Measured(what, 1 / alone, "drawn off screen"),
        Measured("the same with a clicked cell's terms", 1 / live, "drawn off screen"),
        Measured("one such frame, over a new plot", live / afresh, f"{afresh:.3f} s for the plot"),
    ]


def run() -> list[Measured]:
    with tempfile.TemporaryDirectory() as folder:
        # Otherwise the first run would also pay for Python's bytecode and Matplotlib's fonts.
        modules = ("cli.numbers", "cli.prediction", "planning.data_plan", "plotting.plans")
        _python(folder, "-c", "; ".join(f"import rftheory.{name}" for name in modules))
        starts = [_help(folder), *(_second_run(folder, command) for command in COMPILING)]
    return [*starts, *_frames()]
