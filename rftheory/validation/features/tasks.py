"""Where a trial's data come from: the paper's Gaussian model, a given spectrum, or a data set."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from rftheory.core.results import Floats
from rftheory.data import Data
from rftheory.spectra import storage
from rftheory.spectra.modes import Modes
from rftheory.validation.features.settings import TaskSettings

_TEST_BLOCKS = 64
INPUT_VARIANCES = ("variances", "test_variances")


@dataclass(frozen=True)
class Draw:
    """Two independent training sets and fresh test points. `noise` is to be added to `y`."""

    x: Floats
    y: Floats
    noise: Floats
    x_test: Floats
    y_test: Floats
    test_blocks: Floats | None
    """For a finite test set, the fixed block that each point lies in, one-hot."""


@dataclass(frozen=True)
class Task:
    """With no `data`, y = ⟨β, x⟩ + F★ q(x) + ε, for a quadratic q of unit power.

    With a `spectrum`, x has one Gaussian coordinate for each mode, and y is linear in them.
    """

    samples: int
    input_dim: Any
    signal: float
    noise_std: float
    nonlinear: float
    test_points: int
    data: Data | None
    teachers: int
    """Targets of one law, whose errors are averaged. Each is an output, scaled by 1/√teachers."""
    spectrum: Modes | None = None
    variances: Mapping[str, Sequence[float]] = field(default_factory=dict)
    """Whichever of the settings `variances` and `test_variances` were given."""

    @classmethod
    def of(cls, given: TaskSettings, teachers: int = 1) -> "Task":
        data, input_dim, test_points = given.data, given.input_dim, given.test_points
        variances = {name: values for name, values in given if name in INPUT_VARIANCES and values}
        for name, values in variances.items():
            if input_dim is None:
                raise ValueError(
                    f"{name} is for Gaussian inputs, so it needs input_dim. A spectrum has its own "
                    "test_eigenvalues, and a data set its own test rows"
                )
            if input_dim % len(values):
                raise ValueError(
                    f"{name} has {len(values):,} values for {input_dim:,} inputs; give one for "
                    "each input, or for each of some equal groups of them"
                )
        if (spectrum := getattr(given, "spectrum", None)) is not None:
            if any(v is not None for v in (data, input_dim, given.signal, given.nonlinear)):
                raise ValueError(
                    "the spectrum sets the data, input_dim, signal and nonlinear; leave them out"
                )
            sizes, noise_std = (given.samples, spectrum.input_dim), given.noise_std or 0.0
            return cls(*sizes, 0.0, noise_std, 0.0, test_points, None, teachers, spectrum)
        if data is not None:
            if (input_dim, given.signal, given.nonlinear, teachers) != (None, None, None, 1):
                raise ValueError(
                    "input_dim, signal, nonlinear and teachers are set by the data; leave them out"
                )
            if given.samples > len(data.x):
                raise ValueError(
                    f"samples={given.samples:,}, but {data.name} has {len(data.x):,} training rows"
                )
            if len(data.x_test) < 2:
                raise ValueError("data needs at least two test rows, to give a standard error")
            input_dim, test_points = data.x.shape[1], min(test_points, len(data.x_test))
        if input_dim is None:
            raise ValueError("give input_dim for Gaussian inputs, or data for a data set")
        unit = 1.0 if data is None else 0.0
        signal, noise_std = (unit if v is None else v for v in (given.signal, given.noise_std))
        amplitudes = (signal, noise_std, given.nonlinear or 0.0)
        return cls(
            given.samples, input_dim, *amplitudes, test_points, data, teachers, None, variances
        )

    @property
    def outputs(self) -> int:
        return self.teachers if self.data is None else self.data.y.shape[1]

    @property
    def columns(self) -> int:
        """Of x."""
        return self.input_dim if self.spectrum is None else int(self.spectrum.multiplicity.sum())

    def by_input(self) -> dict[str, Floats]:
        """`variances`, with a value for each input."""
        return {n: np.repeat(v, self.input_dim // len(v)) for n, v in self.variances.items()}

    def parameters(self) -> dict[str, Any]:
        names = ["samples", "input_dim", "noise_std"]
        names += ["signal", "nonlinear"] if self.data is self.spectrum is None else []
        return {name: getattr(self, name) for name in names}

    def description(self) -> dict[str, Any]:
        source = {"data": "synthetic"} if self.data is None else self.data.description()
        source |= {} if self.spectrum is None else {"spectrum": storage.to_text(self.spectrum)}
        listed = {name: list(values) for name, values in self.variances.items()}
        return {"test_points": self.test_points, **source, **listed, "teachers": self.teachers}

    def draw(self, rng: np.random.Generator, is_disjoint: bool = False) -> Draw:
        """Unless `is_disjoint`, two training sets from one data set may share rows."""
        blocks = None
        if self.data is None:
            x = rng.standard_normal((2, self.samples, self.columns), np.float64)
            x_test = rng.standard_normal((self.test_points, self.columns), np.float64)
            # Flipping some inputs' signs gives another target of the same law.
            signs = rng.choice([-1.0, 1.0], (self.columns, self.teachers - 1))
            signs = np.hstack([np.ones((self.columns, 1)), signs])
            if (spectrum := self.spectrum) is None:
                x, x_test = self._scaled(x, x_test, rng) if self.variances else (x, x_test)
                y, y_test = self._targets(x, signs), self._targets(x_test, signs)
            else:
                shift = np.repeat(spectrum.shift, spectrum.multiplicity.astype(int))
                (x, y), (x_test, y_test) = (
                    self._of_modes(spectrum, unit, signs, rng)
                    for unit in (x, x_test * np.sqrt(shift))
                )
        else:
            data = self.data
            choose = partial(rng.choice, len(data.x), replace=False)
            shape = (2, self.samples)
            rows = choose(shape) if is_disjoint else np.stack([choose(shape[1]) for _ in range(2)])
            test = rng.choice(len(data.x_test), self.test_points, replace=False)
            count = min(_TEST_BLOCKS, len(data.x_test))
            blocks = np.eye(count)[
                np.random.default_rng(0).permutation(len(data.x_test))[test] % count
            ]
            drawn = (data.x[rows], data.y[rows], data.x_test[test], data.y_test[test])
            x, y, x_test, y_test = (array.astype(np.float64) for array in drawn)
        noise = self.noise_std / math.sqrt(self.teachers) * rng.standard_normal(y.shape, np.float64)
        return Draw(x, y, noise, x_test, y_test, blocks)

    def _scaled(self, x: Floats, x_test: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """The inputs are shuffled, so that the power of q depends only on their total variance."""
        given, order = self.by_input(), rng.permutation(self.input_dim)
        own = given.get("variances", np.ones(self.input_dim))
        return x * np.sqrt(own[order]), x_test * np.sqrt(given.get("test_variances", own)[order])

    def _targets(self, x: Floats, signs: Floats) -> Floats:
        pairs = self.input_dim // 2
        left, right = slice(pairs), slice(pairs, 2 * pairs)
        # β is spread evenly: random features cannot tell, but a user's learner might.
        linear = x @ signs / math.sqrt(self.input_dim)
        quadratic = x[..., left] * x[..., right] @ (signs[left] * signs[right]) / math.sqrt(pairs)
        quadratic /= np.mean(self.variances.get("variances", 1))
        return (self.signal * linear + self.nonlinear * quadratic) / math.sqrt(self.teachers)

    def _of_modes(
        self, spectrum: Modes, unit: Floats, signs: Floats, rng: np.random.Generator
    ) -> tuple[Floats, Floats]:
        """x and y, from coordinates of unit variance. x/√D has the spectrum's eigenvalues."""
        counts = spectrum.multiplicity.astype(int)
        eigenvalues, powers = (
            np.repeat(values, counts)
            for values in (spectrum.eigenvalues, spectrum.target_power / counts)
        )
        y = unit @ (np.sqrt(powers)[:, None] * signs)
        y += math.sqrt(spectrum.unlearnable_power) * rng.standard_normal(y.shape, np.float64)
        return unit * np.sqrt(eigenvalues * self.input_dim), y / math.sqrt(self.teachers)
