"""Measure the speed and memory targets: python -m validation.benchmark [SUITE ...]

Run it on an idle Linux machine, with the `benchmarks` extra. It exits with status 1 if a target is
missed.
"""

import sys

from rftheory.validation.running.devices import environment
from validation import (
    benchmark_classifier,
    benchmark_cluster,
    benchmark_deep,
    benchmark_designs,
    benchmark_release,
    benchmark_simulation,
    benchmark_spectrum,
    benchmark_theory,
    benchmark_training,
)

SUITES = {
    "theory": benchmark_theory.run,
    "release": benchmark_release.run,
    "designs": benchmark_designs.run,
    "training": benchmark_training.run,
    "simulation": benchmark_simulation.run,
    "spectrum": benchmark_spectrum.run,
    "classifier": benchmark_classifier.run,
    "deep": benchmark_deep.run,
    "cluster": benchmark_cluster.run,
}

if __name__ == "__main__":
    names = sys.argv[1:] or list(SUITES)
    if not SUITES.keys() >= set(names):
        sys.exit(f"{__doc__}The suites are {', '.join(SUITES)}.")
    print(*environment().values(), sep="; ")
    results = [met for name in names for met in SUITES[name]()]
    sys.exit(0 if all(results) else 1)
