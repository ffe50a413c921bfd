"""The largest relative error of each output against mpmath.

python -m validation.evidence.accuracy
"""

import argparse
from functools import partial

from validation.references import cases


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, default=4000)
    parser.add_argument("--spectra", action="store_true", help="not the paper's case")
    parser.add_argument("--designs", action="store_true", help="not the plain ensemble")
    parser.add_argument("--mixtures", action="store_true", help="members of unequal sizes")
    parser.add_argument("--time", action="store_true", help="gradient flow")
    parser.add_argument("--steps", action="store_true", help="SGD, against direct sums")
    parser.add_argument("--depth", action="store_true", help="up to 32 layers")
    parser.add_argument("--shifts", action="store_true", help="shifted inputs and the bootstrap")
    given = parser.parse_args()
    draw = (
        cases.flow if given.time
        else cases.mixture if given.mixtures
        else cases.design if given.designs
        else cases.plain
    )  # fmt: skip
    draw = partial(draw, on_spectrum=given.spectra)
    draw = cases.steps if given.steps else cases.deep if given.depth else draw
    draw = partial(cases.shifted, is_timed=given.time) if given.shifts else draw
    worst = cases.worst(draw, given.points, seed=1)
    print(f"{given.points} points")
    for name, (error, point) in worst.items():
        print(f"{name:<15}{error:8.1e}  at {point}")


if __name__ == "__main__":
    main()
