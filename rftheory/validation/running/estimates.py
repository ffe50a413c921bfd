"""Average independent trials into estimates with standard errors, in constant memory."""

from collections.abc import Iterable, Mapping

import numpy as np
from scipy import stats

from rftheory.core.results import Floats

Arrays = dict[str, Floats]
_BY_BLOCK = "_by_block"


def mean_and_margin(values: Floats) -> tuple[Floats, Floats]:
    """Over the last axis: the mean, and the half-width of its 95% Student interval."""
    count = values.shape[-1]
    error = values.std(axis=-1, ddof=1) / np.sqrt(count)
    return values.mean(axis=-1), stats.t.ppf(0.975, count - 1) * error


def over_test_points(values: Mapping[str, Floats], blocks: Floats | None) -> Arrays:
    """One trial's record: each quantity's mean over its first axis, and each block's deviation.

    `blocks` is (point, block): which fixed block of a finite test set each point lies in.
    """
    record = {name: value.mean(axis=0) for name, value in values.items()}
    if blocks is not None:
        weights = blocks * blocks.shape[1] / len(blocks)
        record |= {
            name + _BY_BLOCK: (value - record[name]).T @ weights for name, value in values.items()
        }
    return record


def combine(trials: Iterable[Mapping[str, Floats]]) -> tuple[Arrays, np.ndarray]:
    """Each quantity and its `_se`, and for each cell the number of trials that diverged.

    Trials that draw from one finite test set share its sampling error, which their scatter cannot
    show. It shows in the differences between blocks that persist across trials, and is added.
    A diverged trial leaves no estimate, since the survivors are no fair sample. χ is lost if
    either of its two models diverges. A quantity that some stored trials lack is left out.
    """
    means: Arrays = {}
    squares: Arrays = {}
    count, diverged = 0, np.array(0)
    for count, trial in enumerate(trials, 1):
        diverged = diverged + np.isnan(trial["chi" if "chi" in trial else "total"])
        kept = [name for name in trial if count == 1 or name in means]
        means = {name: means[name] for name in kept if name in means}
        for name, value in ((name, trial[name]) for name in kept):
            change = value - means.get(name, 0.0)
            means[name] = means.get(name, 0.0) + change / count
            squares[name] = squares.get(name, 0.0) + change * (value - means[name])
    scatter = {name: squares[name] / (count * (count - 1)) for name in means}
    found: Arrays = {}
    for name in (name for name in means if not name.endswith(_BY_BLOCK)):
        variance, by_block = scatter[name], name + _BY_BLOCK
        if by_block in means:
            persistent = means[by_block] ** 2 - scatter[by_block]
            variance = variance + np.maximum(persistent.mean(axis=-1), 0) / (
                persistent.shape[-1] - 1
            )
        found |= {name: means[name], f"{name}_se": np.sqrt(variance)}
    return found, diverged
