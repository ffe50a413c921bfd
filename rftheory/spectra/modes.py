"""A kernel's eigenvalues and the target's power on them: given, or taken from a data set."""

from __future__ import annotations

import math
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from rftheory.activations import functions, resolution
from rftheory.activations.resolution import Activation, ActivationLike
from rftheory.core import checks, domains
from rftheory.core.errors import caution
from rftheory.core.results import Floats
from rftheory.core.text import exact
from rftheory.data import copies
from rftheory.data.dataset import as_rows
from rftheory.spectra import power_laws, samples
from rftheory.spectra.row_sums import RowSums
from rftheory.spectra.samples import DEFAULT_ROWS, Sample
from rftheory.spectra.sampling import Scatter

MOST_MODES = 1_000_000
SMALLEST = 1e-60
"""An eigenvalue or a tail below this share of the trace counts as zero."""
_LARGEST, _MOST_SHIFT = 1e60, 1e30


class Modes:
    """The numbers of a `Spectrum`, which adds the questions that can be asked of them."""

    def __init__(
        self,
        eigenvalues: ArrayLike,
        target_power: ArrayLike,
        input_dim: float = 1,
        multiplicity: ArrayLike = 1,
        tail_trace: float = 0,
        unlearnable_power: float = 0,
        test_eigenvalues: ArrayLike | None = None,
    ) -> None:
        self.eigenvalues = _per_mode("eigenvalues", eigenvalues)
        modes = len(self.eigenvalues)
        self.target_power = _per_mode("target_power", target_power, modes)
        counts = checks.checked("multiplicity", multiplicity, domains.POSITIVE)
        self.multiplicity = _per_mode(
            "multiplicity", counts if counts.ndim else [counts] * modes, modes
        )
        self.input_dim = checks.positive("input_dim", input_dim)
        self.tail_trace = _amount("tail_trace", tail_trace)
        self.unlearnable_power = _amount("unlearnable_power", unlearnable_power)
        if not SMALLEST <= self.trace <= _LARGEST:
            raise ValueError(
                f"eigenvalues and tail_trace sum to {exact(self.trace)}; the kernel's trace must "
                f"be between {SMALLEST:g} and {_LARGEST:g}"
            )
        self.test_eigenvalues = self._shifted(test_eigenvalues)
        self.rows: int | None = None
        """M, if the spectrum is that of M rows. It is then corrected for that sampling in use."""
        self.is_cut_off = False
        """Whether these are the first modes of a power law that could go on."""
        self.moments: tuple[float, float, float] | None = None
        """|μ₀|, |μ₁| and μ★ of any further layers, if they are not linear. μ₀² is then first."""
        self.outputs = 1
        self.activation: str | None = None
        self.features: Activation | None = None
        """The activation itself, unless the spectrum was loaded from a file."""
        self.weight_variance = 1.0
        self.scatter: Scatter | None = None
        self.row_sums: RowSums | None = None
        """What corrects for unlike rows and features. A file of format version 1 has none."""
        self.has_intercept = self.has_bias = False
        """Whether the models add the target's mean, and whether their features have a bias."""
        self.with_intercept: Self | None = None
        """The same rows' spectrum for models with an intercept, which `plan` uses."""
        self.cautions: tuple[str, ...] = ()
        """What `from_data` warned of."""

    def _shifted(self, given: ArrayLike | None) -> Floats | None:
        """Checked test eigenvalues, or None if they are the training ones."""
        if given is None:
            return None
        tested = _per_mode("test_eigenvalues", given, len(self.eigenvalues))
        seen = np.where(self.eigenvalues < SMALLEST * self.trace, 0, self.eigenvalues)
        for index in np.flatnonzero((tested > _MOST_SHIFT * seen) & (tested != self.eigenvalues)):
            raise ValueError(
                f"test_eigenvalues[{index}] is over {_MOST_SHIFT:g} times eigenvalues[{index}], so "
                "target_power cannot tell the target's coefficient there. Give that mode a small "
                "eigenvalue η, and the power η·coefficient²"
            )
        return None if np.array_equal(tested, self.eigenvalues) else tested

    @property
    def shift(self) -> Floats:
        """Each mode's test eigenvalue over its training one."""
        tested = self.eigenvalues if self.test_eigenvalues is None else self.test_eigenvalues
        is_seen = self.eigenvalues >= SMALLEST * self.trace
        return np.divide(tested, self.eigenvalues, out=np.ones_like(tested), where=is_seen)

    def __setattr__(self, name: str, value: Any) -> None:
        # The table would no longer match.
        if "cautions" in vars(self):
            raise AttributeError(f"a Spectrum cannot be changed; make a new one with that {name}")
        super().__setattr__(name, value)

    @classmethod
    def power_law(
        cls, modes: float = 10_000, capacity: float = 1.5, source: float = 0.5, input_dim: float = 1
    ) -> Self:
        """ηᵢ ∝ i^(−capacity) and wᵢ² ∝ i^(−1 − 2·capacity·source), each summing to one.

        Without noise and with a small ridge, a wide model's error then falls as
        N^(−2·capacity·min(source, 1)), for capacity > 1 and N well below `modes`. With
        `modes=inf` the law is never cut off, which needs capacity > 1 and source > 0.
        """
        capacity = checks.nonnegative("capacity", capacity)
        decay = 1 + 2 * capacity * checks.nonnegative("source", source)
        if modes == math.inf:
            if min(capacity, decay) <= 1:
                raise ValueError("with modes=inf, capacity must be above 1 and source above 0")
            eigenvalues, power, *others = power_laws.endless(capacity, decay)
            return cls(eigenvalues, power, input_dim, *others)  # type: ignore[arg-type]
        index = np.arange(1.0, checks.whole_number("modes", modes, MOST_MODES) + 1)
        eigenvalues, power = index**-capacity, index**-decay
        found = cls(eigenvalues / eigenvalues.sum(), power / power.sum(), input_dim)
        vars(found)["is_cut_off"] = min(capacity, decay) > 1
        return found

    @classmethod
    def gaussian(
        cls, input_dim: int, activation: ActivationLike = "relu", signal: ArrayLike = 1,
        nonlinear: float = 0, *, weight_variance: float = 1, variances: ArrayLike | None = None,
        test_variances: ArrayLike | None = None,
    ) -> Self:  # fmt: skip
        """The paper's Gaussian inputs at a finite D, with the activation's mean as a further mode.

        That mode has the eigenvalue μ₀². It hardly changes a ridge fit, but it often sets the
        largest stable rate of SGD. `weight_variance` is that of θ. The D inputs are independent,
        with these `variances`. `signal` is the norm of the target's coefficients, which are then
        equally large, or it lists them. With `depth`, every layer has this activation.

        Test inputs have the `test_variances`, if those are given. Their sum must be that of
        `variances`, unless the activation and the target are linear.
        """
        dimension = checks.whole_number("input_dim", input_dim, 10**15)
        variance = checks.positive("weight_variance", weight_variance)
        variances = 1 if variances is None else variances
        spread, tested, counts, squares = _by_variance(
            dimension, variances, variances if test_variances is None else test_variances, signal
        )
        typical = float(spread @ counts) / dimension
        resolved = resolution.resolve(activation)
        own, first = (
            functions.at_scale(resolved, math.sqrt(variance * scale))
            for scale in (1, 1 if math.isclose(typical, 1) else typical)
        )
        unlearnable = checks.nonnegative("nonlinear", nonlinear) ** 2
        on_test = float(tested @ counts) / dimension
        if (first.mu0 or first.mu_star or unlearnable) and not math.isclose(on_test, typical):
            raise ValueError(
                f"test_variances have the mean {on_test:.10g} and variances {typical:.10g}. A "
                "nonlinear activation or target acts differently at another scale, so the theory "
                "needs them equal; rescale test_variances"
            )
        if not first.mu1 and (spread != tested).any():
            raise ValueError(
                "this activation has μ₁ = 0, so its kernel has no modes for test_variances to "
                "shift; use another"
            )
        eigenvalues, test_eigenvalues = (
            [first.mu0**2, *(first.mu1**2 / dimension * (each / typical))]
            for each in (spread, tested)
        )
        spectrum = cls(
            eigenvalues, [0, *(squares * spread)], dimension, [1, *counts], first.mu_star**2,
            unlearnable, test_eigenvalues,
        )  # fmt: skip
        vars(spectrum)["moments"] = (abs(own.mu0), abs(own.mu1), own.mu_star)
        return spectrum

    @classmethod
    def from_data(
        cls,
        x: ArrayLike,
        y: ArrayLike,
        activation: ActivationLike = "relu",
        *,
        max_samples: int = DEFAULT_ROWS,
        seed: int = 0,
        weight_variance: float = 1,
        bandwidth: float | None = None,
        corrected: bool = True,
    ) -> Self:
        """The spectrum of a data set, with `x` and `y` as given: nothing is scaled or encoded.

        Errors are summed over the columns of `y`, and noise in `y` counts as bias. Beyond
        `max_samples` rows, that many are drawn with `seed`, and the rest only check the fit. Time
        grows as the cube of that number. `weight_variance` is that of θ. A `bandwidth` ℓ sets it
        instead, so that "fourier" features have the kernel exp(−‖x − x′‖²/2ℓ²). By default ℓ = √D.
        With `corrected=False` the result is the plain spectrum, which treats all rows alike.
        """
        inputs, targets, resolved = as_rows("x", x), as_rows("y", y), resolution.resolve(activation)
        diagonalised = partial(
            samples.of_data, activation=resolved, weight_variance=weight_variance,
            bandwidth=bandwidth, max_samples=max_samples, seed=seed,
            corrected=checks.flag("corrected", corrected),
            names=[str(name) for name in getattr(x, "columns", ())],
        )  # fmt: skip
        rows = diagonalised(inputs, targets)
        if not (is_copy := copies.unexplained(list(inputs.T), list(targets.T))).any():
            return cls._of_both(rows.found([False, True]), resolved)
        caution(f"{is_copy.sum():,} rows copy another whole, and a plan counts each row once")
        distinct = diagonalised(inputs[~is_copy], targets[~is_copy])
        return cls._of_both(rows.found([False]) + distinct.found([True]), resolved)

    @classmethod
    def from_kernel(
        cls, kernel: ArrayLike, y: ArrayLike, input_dim: float = 1, *,
        max_samples: int = DEFAULT_ROWS, seed: int = 0,
    ) -> Self:  # fmt: skip
        """`from_data` for a precomputed kernel matrix between the rows, with Gaussian features.

        A member adds the ridge Nλ/`input_dim` to its own estimate of this matrix.
        """
        dimension = checks.positive("input_dim", input_dim)
        rows = samples.of_kernel(kernel, y, dimension, max_samples, seed)
        return cls._of_both(rows.found([False, True]))

    @classmethod
    def _of_rows(cls, found: samples.Found, features: Activation | None = None) -> Self:
        """For `from_data` and `rftheory.plan`."""
        spectrum = cls(found.eigenvalues, found.powers, found.input_dim)._sampled(*found.sample)
        vars(spectrum)["features"] = features
        return spectrum

    def _sampled(
        self, rows: int, outputs: int, activation: str, scatter: Scatter, cautions: tuple[str, ...],
        *others: Any,
    ) -> Self:  # fmt: skip
        """This spectrum read as that of some rows. The arguments are the fields of `Sample`."""
        found = type(self)(self.eigenvalues, self.target_power, self.input_dim)
        vars(found).update(Sample(rows, outputs, activation, scatter, cautions, *others)._asdict())
        return found

    @classmethod
    def _of_both(cls, found: list[samples.Found], features: Activation | None = None) -> Self:
        """The paper's model, which carries the one with an intercept."""
        spectrum, planned = (cls._of_rows(each, features) for each in found)
        vars(spectrum)["with_intercept"] = planned
        for note in spectrum.cautions:
            caution(note)
        return spectrum

    def _estimator_arguments(self) -> dict[str, Any] | None:
        """What makes an estimator the model of this spectrum, if its features are known."""
        if self.activation in (None, samples.PRECOMPUTED):
            return None
        is_named = self.features is None or isinstance(self.features.source, str)
        return {
            "activation": self.activation if is_named else self.features, "bias": self.has_bias,
            "weight_variance": self.weight_variance, "centre": self.has_intercept,
        }  # fmt: skip

    @cached_property
    def trace(self) -> float:
        return float(self.eigenvalues @ self.multiplicity) + self.tail_trace

    @property
    def total_power(self) -> float:
        """The error of predicting zero, on test inputs."""
        return float((self.target_power * self.shift).sum()) + self.unlearnable_power

    def __repr__(self) -> str:
        origin = (
            f"{self.multiplicity.sum():,.0f} modes{' and a tail' if self.tail_trace else ''}"
            if self.rows is None
            else f"{self.activation} features on M = {self.rows:,} rows, {self.outputs} outputs"
        )
        return (
            f"{type(self).__name__}({origin}, D = {self.input_dim:g}, trace {self.trace:.4g}, "
            f"target power {self.total_power:.4g}"
            f"{'' if self.test_eigenvalues is None else ' on shifted test inputs'})"
        )


def _by_variance(
    dimension: int, variances: ArrayLike, test_variances: ArrayLike, signal: ArrayLike
) -> tuple[Floats, Floats, Floats, Floats]:
    """Each distinct pair of variances, how many inputs have it, and their squared coefficients."""
    listed = {
        "variances": checks.checked("variances", variances, domains.POSITIVE),
        "test_variances": checks.checked("test_variances", test_variances, domains.NONNEGATIVE),
        "signal": checks.checked("signal", signal, domains.REAL if np.ndim(signal) else None),
    }  # fmt: skip
    for name, values in listed.items():
        if values.shape not in ((), (dimension,)):
            raise ValueError(
                f"{name} must be one number, or one for each of the {dimension:,} inputs; got "
                f"shape {values.shape}"
            )
    both = np.stack(np.broadcast_arrays(listed["variances"], listed["test_variances"]))
    squares = listed["signal"] ** 2
    if both.ndim == 1:
        return both[:1], both[1:], np.array([float(dimension)]), squares.sum()[None]
    distinct, group, counts = np.unique(both, axis=1, return_inverse=True, return_counts=True)
    sums = np.bincount(group.ravel(), squares) if squares.ndim else squares * counts / dimension
    return distinct[0], distinct[1], counts.astype(np.float64), sums.astype(np.float64)


def _amount(name: str, value: float) -> float:
    array = checks.as_array(name, value)
    if array.ndim or not 0 <= array <= _LARGEST:
        raise ValueError(f"{name} must be one number from 0 to {_LARGEST:g}; got {value!r:.80}")
    return float(array)


def _per_mode(name: str, values: ArrayLike, modes: int | None = None) -> Floats:
    """A read-only copy, so that a later change to the caller's array changes nothing."""
    array = np.atleast_1d(checks.as_array(name, values))
    if array.ndim != 1 or not 0 < array.size <= MOST_MODES:
        raise ValueError(f"{name} must list 1 to {MOST_MODES:,} values; got shape {array.shape}")
    if modes is not None and array.size != modes:
        raise ValueError(f"{name} has {array.size:,} values but eigenvalues has {modes:,}")
    if not (is_valid := (array >= 0) & (array <= _LARGEST)).all():
        index = is_valid.argmin()
        raise ValueError(
            f"{name}[{index}] is {exact(array[index])}; each must be from 0 to {_LARGEST:g}. "
            "Clip the values that rounding has made negative"
        )
    array = array.astype(np.float64)
    array.flags.writeable = False
    return array
