"""The largest relative error of each output against mpmath: python -m validation.accuracy"""

import argparse

import numpy as np

import rftheory as rf
from tests import reference


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, default=4000)
    points = parser.parse_args().points
    rng = np.random.default_rng(1)
    worst: dict[str, tuple[float, dict]] = {}
    for _ in range(points):
        point = reference.random_point(rng)
        found = vars(rf.risk(**point)) | vars(rf.advantage(**point))
        for name, expected in (reference.risk(**point) | reference.advantage(**point)).items():
            error = reference.relative_error(found[name], expected)
            if error >= worst.get(name, (0,))[0]:
                worst[name] = (error, point)
    print(f"{points} points")
    for name, (error, point) in worst.items():
        print(f"{name:<15}{error:8.1e}  at {point}")


if __name__ == "__main__":
    main()
