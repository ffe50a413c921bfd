"""Measure speed and memory: python -m validation.benchmarks [SUITE ...]

Run it on an idle Linux machine, with the `benchmarks` extra.
"""

import importlib
import sys

from rftheory.validation.running.devices import environment

SUITES = (
    "theory", "maps", "designs", "depth", "training", "simulation", "spectrum", "classifier",
    "networks", "deep", "cluster", "commands",
)  # fmt: skip

if __name__ == "__main__":
    names = sys.argv[1:] or SUITES
    if not set(names) <= set(SUITES):
        sys.exit(f"{__doc__}The suites are {', '.join(SUITES)}.")
    suites = [importlib.import_module(f"validation.benchmarks.{name}") for name in names]
    print(*environment().values(), sep="; ")
    for suite in suites:
        print(*suite.run(), sep="\n", flush=True)
