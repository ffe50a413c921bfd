"""Random-feature ensembles at finite size, fitted by ridge regression or by SGD."""

import itertools
import math
import warnings
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import xarray as xr
from jax import Array

from rftheory.activations import functions
from rftheory.core import checks
from rftheory.core.parameters import OF_ROWS
from rftheory.core.results import Floats
from rftheory.validation.features import design_trials, features, layers, readouts, timing, together
from rftheory.validation.features.descent import Descent, descend
from rftheory.validation.features.designs import Designs
from rftheory.validation.features.ensembles import MEMBERS_AT_ONCE, Fit, run_trial
from rftheory.validation.features.features import Design
from rftheory.validation.features.setting_checks import DESCENT_KEYS, RECIPE_CHECKS
from rftheory.validation.features.settings import RidgeSettings, SgdSettings
from rftheory.validation.features.study import EnsembleStudy
from rftheory.validation.features.tasks import Task
from rftheory.validation.running import devices
from rftheory.validation.running.estimates import Arrays
from rftheory.validation.running.settings import takes
from rftheory.validation.running.study import RUNTIME_BYTES, Checkpoints

PAPER_SETTINGS = {
    "A": {"batch_size": 10, "rate": 0.01, "iterations": 5000},
    "B": {"batch_size": 784, "rate": 0.01, "iterations": 500},
    "R": "ridge",
}
"""The paper's two SGD settings, and the ridge solution that it compares them with."""
_MOST_TOGETHER = 10


class _RegressionStudy(EnsembleStudy):
    """What the ridge and SGD studies share."""

    ridges: np.ndarray
    """One for each setting that is fitted at once, as `times` is."""
    times = np.array([math.inf])
    has_start = False
    descents: Sequence[Descent | None] = (None,)

    def __init__(self, given: RidgeSettings | SgdSettings, task: Task) -> None:
        self.designs = None
        if Designs.are_asked(given):
            count = math.prod(map(len, self.axes.values()))
            self.designs = Designs(given, task, np.broadcast_to(self.ridges, count))
        super().__init__(given, task, is_plain=self.designs is None)

    def _coordinates(self) -> dict[str, list[Any]]:
        return self.designs.axes | self.axes if self.designs else super()._coordinates()

    def _member_sizes(self) -> dict[str, Any]:
        if not self.designs:
            return super()._member_sizes()
        return self.designs.coordinates({name: len(values) for name, values in self.axes.items()})

    def settings(self) -> dict[str, Any]:
        return super().settings() | (self.designs.identity() if self.designs else {})

    @abstractmethod
    def _choose_fit(self, feature_power: float, least_ridge: float) -> tuple[Fit, bool]: ...

    def _fixed(self) -> dict[str, Any]:
        fixed = {"ridge": self.ridges.item(0), "time": self.times.item(0)}
        return super()._fixed() | {
            name: value for name, value in fixed.items() if name not in self.axes and value < np.inf
        }

    def _is_well_conditioned(self, feature_power: float, least_ridge: float) -> bool:
        # A Gram matrix's trace over its penalty bounds the condition number at every width.
        least = least_ridge + 1 / max(self.times.max(), 1e-30)
        return bool(self.task.input_dim * feature_power < readouts.MOST_CONDITION * least)

    def _fit_ridge(self, is_well_conditioned: bool) -> Fit:
        converges = np.isinf(self.times).all()

        def fit(design: Design, targets: Array, width: int, ridges: Floats, seed: int) -> Array:
            penalties = self._penalties(ridges, design.samples, width)
            unit = self._penalties(np.ones(1), design.samples, width)
            shared = (targets, width, penalties, None if converges else self.times / unit)
            if is_well_conditioned:
                return readouts.ridge_by_gram(design.rows, design.moments(targets), *shared)
            return readouts.ridge_by_svd(design.rows, *shared)

        return fit

    def compute(self, unit: str, *needed: Arrays) -> Arrays:
        shared = (self._choose_fit, self.seed_of(unit), self.has_start)
        if self.designs:
            return design_trials.run_trial(self.task, self.models, self.designs, *shared)
        return run_trial(self.task, self.models, self.ridges, *shared)

    def _reviewed(self, terms: Arrays, diverged: Floats) -> Arrays:
        if self.task.data is None or self.task.samples < len(self.task.data.x):
            return terms
        warnings.warn(
            "every training set is the whole data set, so samp is not measurable and is NaN; "
            "it shows as bias. To measure it, lower samples",
            stacklevel=2,
        )
        lost = terms.keys() & {f"{name}{se}" for name in OF_ROWS for se in ("", "_se")}
        return terms | {name: np.full_like(terms[name], np.nan) for name in lost}

    def seconds_needed(self, units: Sequence[str]) -> float:
        task, models = self.task, self.models
        fits = (task, models.members_by_width(), len(self.ridges), self.descents)
        if not self.designs:
            return len(units) * timing.trial_seconds(*fits, models.depth.layers)
        more = max(len(self.designs.cells) / (len(models.widths) * len(models.ks)), 1)
        further = timing.layer_seconds(task, design_trials.further_layers(self.designs))
        return len(units) * (timing.trial_seconds(*fits) * more + further)

    def _widest_layer(self) -> int:
        """Of the members that have several, or else 0."""
        if self.designs:
            return max(design_trials.further_layers(self.designs), default=0)
        return max(self.models.widths) if self.models.depth.layers > 1 else 0

    def bytes_needed(self) -> int:
        task, counts = self.task, self.models.members_by_width()
        samples, widest, members = task.samples, max(counts), max(counts.values())
        rows, settings = samples + task.test_points, math.prod(map(len, self.axes.values()))
        uses_kernels = self._is_well_conditioned(1.0, self.ridges.min())
        size = features.padded_width(min(widest, samples) if uses_kernels else widest, samples)
        block = max(size, features.LARGEST_BLOCK)
        columns = settings * task.outputs * (2 if task.noise_std else 1)
        values = (
            4 * (rows + samples + block) * task.columns
            + 2 * members * rows * size
            + 6 * rows * block
            + 6 * size * min(size, samples)
            + 16 * members * rows * columns
            + 5 * len(counts) * task.test_points * settings
        )
        pool = design_trials.pool_size(self.designs.fitted) if self.designs else 0
        values += pool * (task.columns + 12 * (rows + samples))
        data = 0 if task.data is None else 3 * (task.data.x.nbytes + task.data.x_test.nbytes)
        further = MEMBERS_AT_ONCE * layers.bytes_needed(rows, self._widest_layer())
        return 8 * values + further + data + RUNTIME_BYTES


class RidgeStudy(_RegressionStudy):
    """The study behind `simulate_ridge`."""

    kind = "ridge"
    declared = RidgeSettings

    def __init__(self, given: RidgeSettings) -> None:
        grid = {name: np.asarray(getattr(given, name), np.float64) for name in ("ridge", "time")}
        self.ridges, self.times = map(np.ravel, np.meshgrid(*grid.values(), indexing="ij"))
        self.axes = {name: values.tolist() for name, values in grid.items() if values.ndim}
        super().__init__(given, Task.of(given, given.teachers))

    def _reviewed(self, terms: Arrays, diverged: Floats) -> Arrays:
        if diverged.any():
            raise ValueError("a ridge fit overflowed; scale the data, or use a milder activation")
        return super()._reviewed(terms, diverged)

    def combine(self, result_of: Callable[[str], Arrays]) -> xr.Dataset:
        own = self.designs.description() if self.designs else {}
        return super().combine(result_of).assign_attrs(own)

    def _choose_fit(self, feature_power: float, least_ridge: float) -> tuple[Fit, bool]:
        is_well_conditioned = self._is_well_conditioned(feature_power, least_ridge)
        return self._fit_ridge(is_well_conditioned), is_well_conditioned

    def groups(self, units: Sequence[str]) -> list[list[str]]:
        """On a GPU, as many trials as fit in half of its memory."""
        activation, size = self.models.activation, 1
        is_batched = not self.designs and self.models.depth.layers == 1
        is_batched &= activation is None or functions.is_traceable(activation)
        if is_batched and devices.is_accelerated():
            rows = (
                (self.task.samples + self.task.test_points) * self.task.outputs * len(self.ridges)
            )
            each = self.bytes_needed() + 32 * rows * sum(self.models.members_by_width().values())
            size = min(max((devices.capacity() or 0) // (2 * each), 1), _MOST_TOGETHER)
        return [list(units[start : start + size]) for start in range(0, len(units), size)]

    def compute_group(
        self, units: Sequence[str], needed: Sequence[Arrays], checkpoints: Checkpoints
    ) -> Iterator[tuple[str, Arrays]]:
        if len(units) == 1:
            return super().compute_group(units, needed, checkpoints)
        seeds = list(map(self.seed_of, units))
        found = together.run_trials(self.task, self.models, self.ridges, self._choose_fit, seeds)
        return zip(units, found, strict=True)


class SgdStudy(_RegressionStudy):
    """The study behind `simulate_sgd`."""

    kind = "sgd"
    declared = SgdSettings
    has_start = uses_mean = True

    def __init__(self, given: SgdSettings) -> None:
        self.ridges = np.array([given.ridge])
        self.recipe = {name: getattr(given, name) for name in RECIPE_CHECKS}
        grid = {name: getattr(given, name) for name in DESCENT_KEYS}
        if any((values is None) == (given.settings is None) for values in grid.values()):
            raise ValueError(
                "give training=rftheory.SGD(…), or all of batch_size, rate and iterations, or "
                "settings"
            )
        if given.settings is None:
            self.axes = {name: list(values) for name, values in grid.items()}
        else:
            self.axes = {"setting": list(given.settings)}
        super().__init__(given, Task.of(given))
        points = (dict(zip(grid, at, strict=True)) for at in itertools.product(*self.axes.values()))
        chosen = points if given.settings is None else given.settings.values()
        self.descents = [None if entry == "ridge" else self._descent(entry) for entry in chosen]

    def _descent(self, setting: Mapping[str, Any]) -> Descent:
        own: dict[str, Any] = {
            n: check(n, setting[n]) for n, check in RECIPE_CHECKS.items() if n in setting
        }
        descent = Descent(
            checks.whole_number("batch_size", setting["batch_size"], most=self.task.samples),
            checks.positive("rate", setting["rate"]),
            checks.whole_number("iterations", setting["iterations"]),
            **self.recipe | own,
        )
        if descent.norm_penalty and self.task.noise_std:
            raise ValueError(
                "norm_penalty makes the fit nonlinear in the labels, so the effect of added noise "
                "cannot be separated; set noise_std=0, or use ridge"
            )
        return descent

    def _description(self) -> dict[str, Any]:
        return super()._description() | self.recipe

    def settings(self) -> dict[str, Any]:
        return super().settings() | {
            "descents": [asdict(d) if d else "ridge" for d in self.descents]
        }

    def _reviewed(self, terms: Arrays, diverged: Floats) -> Arrays:
        if diverged.any():
            warnings.warn(
                f"SGD diverged in {np.count_nonzero(diverged)} of {diverged.size} cells, where "
                "estimates are NaN; lower the rate",
                stacklevel=2,
            )
        return super()._reviewed(terms, diverged) | {"diverged": diverged}

    def _choose_fit(self, feature_power: float, least_ridge: float) -> tuple[Fit, bool]:
        is_well_conditioned = self._is_well_conditioned(feature_power, least_ridge)
        by_ridge = self._fit_ridge(is_well_conditioned)

        def fit(design: Design, targets: Array, width: int, ridges: Floats, seed: int) -> Array:
            rows, ridges = design.samples, ridges[:1]
            penalty = self._penalties(ridges, rows, width).item()
            shared = (design.rows, design.start, targets, width, penalty, jax.random.key(seed))
            # A CPU loses nothing by counting steps as it goes, and then compiles less often.
            fixed = devices.is_accelerated()
            return jnp.hstack([
                descend(
                    *shared, replace(descent, batch_size=min(descent.batch_size, rows)),
                    design.is_kernel, descent.iterations if fixed else None,
                )
                if descent
                else by_ridge(design, targets, width, ridges, seed)
                for descent in self.descents
            ])  # fmt: skip

        # Steps solve no system, so only a ridge setting beside them can rule kernels out.
        return fit, is_well_conditioned or all(self.descents)


@takes(RidgeSettings)
def simulate_ridge(given: RidgeSettings) -> xr.Dataset:
    """Simulate random-feature ensembles with a ridge readout, at finite size.

    Returns a dataset over (width, k), and `ridge` or `time` if those are lists, of `bias`, `samp`,
    `init`, `noise`, `variance`, `total`, `train`, `chi` and `disagreement`, each with its standard
    error `*_se`.
    """
    return RidgeStudy(given).run()


@takes(SgdSettings)
def simulate_sgd(given: SgdSettings) -> xr.Dataset:
    """`simulate_ridge` with the readout trained by SGD.

    With `training=rftheory.SGD(…)` it simulates what `Spectrum.risk` predicts for that `training`.
    Without it, the defaults are the paper's, under which its rate of 0.01 is stable: a momentum of
    0.9, shuffled epochs and `weight_variance=1/3`. The objective is the ridge objective divided by
    the number of outputs. `diverged` counts the trials in which a cell's ensemble, or the single
    model that χ compares it with, diverged. The estimates that depend on such a run are NaN.
    """
    study = SgdStudy(given)
    if assumed := given.assumed_from_paper():
        warnings.warn(
            f"this simulation assumes the paper's {', '.join(assumed)}, and the theory by default "
            "does not. To simulate what Spectrum.risk predicts, pass the same "
            "training=rftheory.SGD(…) to both. To keep the paper's values, give them",
            stacklevel=3,
        )
    return study.run()
