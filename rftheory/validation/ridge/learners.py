"""Bias and variance of any learner: the paper's Algorithm 1, without its finite-trial bias."""

from collections.abc import Callable
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from rftheory.core import checks
from rftheory.core.results import Floats
from rftheory.data import Data
from rftheory.validation.ridge.settings import TaskSettings
from rftheory.validation.ridge.tasks import Task
from rftheory.validation.running import estimates
from rftheory.validation.running.estimates import Arrays
from rftheory.validation.running.study import Study

Learner = Callable[[Floats, Floats, Floats, np.random.Generator], ArrayLike]


class _LearnerStudy(Study):
    kind = "learner"

    def __init__(self, learner: Learner, task: Task, k: int, trials: int, seed: int) -> None:
        super().__init__(trials, seed)
        self.learner, self.task, self.k = learner, task, k

    def settings(self) -> dict[str, Any]:
        return {"k": self.k} | self.task.parameters() | self.task.description()

    def bytes_needed(self) -> int:
        return 24 * (2 * self.task.samples + self.task.test_points) * self.task.input_dim

    def _predict(self, x: Floats, y: Floats, x_test: Floats, rng: np.random.Generator) -> Floats:
        labels = y[:, 0] if self.task.outputs == 1 else y
        # Copies, because a learner may scale or shuffle its arguments in place.
        found = np.asarray(self.learner(x.copy(), labels.copy(), x_test.copy(), rng), np.float64)
        expected = (len(x_test), *labels.shape[1:])
        if found.shape not in (expected, (len(x_test), self.task.outputs)):
            raise ValueError(
                f"learner must return predictions of shape {expected}; got {found.shape}"
            )
        if not np.isfinite(found).all():
            raise ValueError(
                "learner predicted NaN or inf; it has diverged, or has returned nothing"
            )
        return found.reshape(len(x_test), -1)

    def compute(self, unit: str, *needed: Arrays) -> Arrays:
        rng = np.random.default_rng(self.seed_of(unit))
        draw = self.task.draw(rng)
        ensembles = np.array([
            sum(self._predict(x, y, draw.x_test, member) for member in rng.spawn(self.k)) / self.k
            for x, y in zip(draw.x, draw.y + draw.noise, strict=True)
        ])  # fmt: skip
        # With T training sets, the variance divides by T − 1, and the squared bias loses Var/T.
        variance = ensembles.var(axis=0, ddof=1).sum(axis=-1)
        bias = ((ensembles.mean(axis=0) - draw.y_test) ** 2).sum(axis=-1) - variance / len(
            ensembles
        )
        return estimates.over_test_points(
            {"bias": bias, "variance": variance, "total": bias + variance}, draw.test_blocks
        )

    def combine(self, result_of: Callable[[str], Arrays]) -> xr.Dataset:
        found, _ = estimates.combine(map(result_of, self.units()))
        return xr.Dataset(found, {"k": self.k} | self.task.parameters(), self.task.description())


def bias_variance(
    learner: Learner,
    *,
    samples: int,
    k: int = 1,
    trials: int = 50,
    seed: int = 0,
    input_dim: int | None = None,
    data: Data | None = None,
    signal: float | None = None,
    noise_std: float | None = None,
    nonlinear: float | None = None,
    test_points: int = 500,
) -> xr.Dataset:
    """Unbiased `bias` (squared), `variance` and `total`, each with its `*_se`, for K averaged fits.

    `learner(x, y, x_test, rng)` fits and returns its predictions, taking any randomness from the
    NumPy generator `rng`. `y` is 1-D if there is one output. Each trial runs Algorithm 1 on two
    training sets and fresh test points, so it calls the learner 2K times. The other arguments are
    those of `simulate_ridge`.
    """
    if not callable(learner):
        raise ValueError("learner must be a function (x, y, x_test, rng) that returns predictions")
    given = TaskSettings.checked({
        "samples": samples, "trials": trials, "seed": seed, "input_dim": input_dim, "data": data,
        "signal": signal, "noise_std": noise_std, "nonlinear": nonlinear,
        "test_points": test_points,
    })  # fmt: skip
    return _LearnerStudy(learner, Task.of(given), checks.whole_number("k", k), trials, seed).run()
