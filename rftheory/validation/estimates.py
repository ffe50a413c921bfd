"""Average independent trials into estimates with standard errors, in constant memory."""

from collections.abc import Iterable, Mapping

import numpy as np

from rftheory.results import Floats

Arrays = dict[str, Floats]
_SPREAD = "_spread"


def over_test_points(values: Mapping[str, Floats]) -> Arrays:
    """One trial's record: the mean of each quantity over its first axis, and its spread there."""
    means = {name: value.mean(axis=0) for name, value in values.items()}
    return means | {name + _SPREAD: value.var(axis=0, ddof=1) for name, value in values.items()}


def combine(trials: Iterable[Mapping[str, Floats]], test_pool: float) -> tuple[Arrays, np.ndarray]:
    """Each quantity and its `_se`, and for each cell the number of trials that diverged.

    Trials that draw from one finite test set share its sampling error, which their scatter cannot
    show, so it is added. A cell with a diverged trial has no estimate: its survivors are no sample.
    """
    means: Arrays = {}
    squares: Arrays = {}
    count, diverged = 0, np.array(0)
    for count, trial in enumerate(trials, 1):
        diverged = diverged + np.isnan(trial["total"])
        for name, value in trial.items():
            change = value - means.get(name, 0.0)
            means[name] = means.get(name, 0.0) + change / count
            squares[name] = squares.get(name, 0.0) + change * (value - means[name])
    found: Arrays = {}
    for name in (name for name in means if not name.endswith(_SPREAD)):
        variance = (
            squares[name] / (count * (count - 1)) + means.get(name + _SPREAD, 0.0) / test_pool
        )
        found |= {name: means[name], f"{name}_se": np.sqrt(variance)}
    return found, diverged
