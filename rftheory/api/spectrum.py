"""`Spectrum`: the error at every width, sample count, ridge and K, for any kernel."""

from __future__ import annotations

import os
from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from rftheory.analysis.optima import DEFAULT_MOST
from rftheory.api import mixtures
from rftheory.api.methods import SpectrumKernels, SpectrumQuestions
from rftheory.core import checks
from rftheory.core.model import Model
from rftheory.core.parameters import STEPS
from rftheory.core.training import SGD
from rftheory.models.readouts import MarginLoss
from rftheory.models.real_rows import RealRows
from rftheory.models.selection import select
from rftheory.models.sources import Source
from rftheory.models.spectral import OfSpectrum
from rftheory.models.steps import Steps
from rftheory.models.theory import theory
from rftheory.spectra import storage
from rftheory.spectra.modes import Modes

if TYPE_CHECKING:
    from rftheory.planning.plan import Plan

_INTERNAL = (
    "features",
    "has_bias",
    "has_intercept",
    "is_cut_off",
    "moments",
    "row_sums",
    "scatter",
    "shift",
)


class Spectrum(Modes, SpectrumQuestions):
    """A kernel's eigenvalues and the target's power on them: all that the theory needs.

    It predicts random-feature ridge regression, not trained deep networks.

    Args:
        eigenvalues: The ηᵢ of the features' kernel.
        target_power: The wᵢ² that goes with each eigenvalue, summed over its repeats.
        input_dim: D, which sets the unit of the ridge: the kernel's own ridge is λ/D.
        multiplicity: How many times each eigenvalue occurs.
        tail_trace: The sum of infinitely many further eigenvalues, each vanishingly small.
        unlearnable_power: The target's power on that tail, or on no mode at all.
        test_eigenvalues: Each mode's eigenvalue on test inputs, if those are shifted. The target
            function, the tail and the unlearnable power stay as they are.
    """

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a .json file, so that a data set is diagonalised only once."""
        storage.save(self, path)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read what `save` wrote."""
        return storage.load(cls, path)

    def __dir__(self) -> Iterable[str]:
        return [name for name in super().__dir__() if name not in _INTERNAL]

    @cached_property
    def _source(self) -> Source:
        plain = OfSpectrum(self)
        return plain if self.row_sums is None else RealRows(plain, self.row_sums)

    @property
    def model(self) -> Model:
        """This spectrum as a `Model`, for the functions of `rftheory.analysis`."""
        return theory(self._source)

    @property
    def sgd_model(self) -> Model:
        """`model` with a readout that SGD trains. The fields of `SGD` are its parameters."""
        return theory(self._source, Steps())

    @property
    def classifier_model(self) -> Model:
        """Classifiers of the sign of this spectrum's target, as a `Model`."""
        return theory(self._source, MarginLoss())

    def mixture_model(self, members: int, optimal: bool = False) -> Model:
        """`mixture` as a `Model`, with parameters `width_1`, `ridge_1`, `weight_1` and so on."""
        return mixtures.model_of(self._source, members, optimal)

    @property
    def kernels(self) -> SpectrumKernels:
        """The functions of `rftheory.kernels` for this spectrum, for `jit` and `grad`."""
        return SpectrumKernels(self._source)

    def plan(
        self, budget: int, samples: float, ridge: float = 1e-2,
        *, noise_std: float = 0, tolerance: float = 0.01, max_k: int = DEFAULT_MOST,
        time: float = np.inf, training: SGD | None = None,
    ) -> Plan:  # fmt: skip
        """How to spend `budget` features: every K up to `max_k`, at `ridge` and at its best ridge.

        A member has ⌊budget/K⌋ features. `tolerance` is the relative rise in error, over a tuned
        single model's, that is worth paying for members that run in parallel.

        A `time` or a `training` is a training budget. The plan then keeps the ridge, and finds each
        K's best moment to stop within that budget.

        A plan from data is for models with an intercept, which `risk`'s models lack.
        """
        from rftheory.planning import splits
        from rftheory.planning.plan import Plan

        width = checks.whole_number("budget", budget, 10**15)
        given = {"samples": samples, "ridge": ridge, "noise_std": noise_std}
        point = {name: checks.scalar(name, value) for name, value in given.items()}
        tolerance = checks.nonnegative("tolerance", tolerance)
        max_k = checks.whole_number("max_k", max_k, splits.MOST_K)
        spectrum = self.with_intercept or self
        asked = {"width": width, **point, "time": time, "training": training}
        model, arguments = select(spectrum._source, asked)
        names, single = ("time", *STEPS), model.bind(arguments).reviewed(compares=True)
        limits = {n: checks.scalar(n, single.arrays[n]) for n in names if n in single.arrays}
        return Plan(
            width, point["samples"], point["ridge"], point["noise_std"], tolerance,
            splits.splits(single, max_k),
            activation=self.activation, training=limits, spectrum=spectrum, setting=single,
            features=spectrum._estimator_arguments(),
        )  # fmt: skip
