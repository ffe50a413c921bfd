"""`Spectrum`: the error at every width, sample count, ridge and K, for any kernel."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Self, TypedDict, Unpack

import numpy as np
from jax import Array
from numpy.typing import ArrayLike

from rftheory import analysis
from rftheory.analysis.optima import DEFAULT_MOST
from rftheory.analysis.phases import DEFAULT_TOLERANCE
from rftheory.api import mixtures
from rftheory.api.records import OptimalK, OptimalRidge, OptimalSubsample, TunedAdvantage
from rftheory.api.signatures import Design, DesignOfFeatures, spelled_out
from rftheory.core import checks
from rftheory.core.model import COMPARISONS, Model, Setting
from rftheory.core.results import Advantage, Anova, Floats, Mixture, Risk, StandardError
from rftheory.models.mixture import SpectralMixture
from rftheory.models.spectra import storage
from rftheory.models.spectra.modes import Modes
from rftheory.models.spectral import SPECTRAL_PARAMETERS, SpectralModel

if TYPE_CHECKING:
    import xarray as xr

    from rftheory.analysis.plan import Plan


class Noise(TypedDict, total=False):
    noise_std: ArrayLike


class Shared(Noise, Design, total=False):
    """The keywords that every question about K equal members takes."""


class _Subsampled(Noise, DesignOfFeatures, total=False):
    """For the search over `subsample`."""


_DECLARED: list[Any] = [*SPECTRAL_PARAMETERS, checks.SPLIT]
_spelled_out, _of_mixture = (
    spelled_out(Shared, _DECLARED),
    spelled_out(Noise, mixtures.declared(_DECLARED)),
)


@dataclass(frozen=True)
class SpectrumKernels:
    """A spectrum's answers as JAX arrays, for `jit`, `vmap` and `grad`."""

    model: SpectralModel

    @_spelled_out
    def risk(
        self, width: Any, samples: Any, ridge: Any, k: Any = 1, **shared: Unpack[Shared]
    ) -> Risk[Array]:
        """`Spectrum.risk`, traceable. It needs 64-bit JAX, and does not check traced values."""
        sizes = {"width": width, "samples": samples, "ridge": ridge, "k": k}
        return Risk(**analysis.kernel(self.model, **sizes, **shared))

    @_spelled_out
    def advantage(
        self, width: Any, samples: Any, ridge: Any, k: Any = 2, **shared: Unpack[Shared]
    ) -> Advantage[Array]:
        """`Spectrum.advantage`, on the same terms as `risk`."""
        sizes = {"width": width, "samples": samples, "ridge": ridge, "k": k}
        return Advantage(**analysis.kernel(self.model, fields=COMPARISONS, **sizes, **shared))

    @_spelled_out
    def anova(
        self, width: Any, samples: Any, ridge: Any, k: Any = 1, **shared: Unpack[Shared]
    ) -> Anova[Array]:
        """`Spectrum.anova`, on the same terms as `risk`."""
        sizes = {"width": width, "samples": samples, "ridge": ridge, "k": k}
        return Anova(**analysis.kernel(self.model, fields=Anova.field_names(), **sizes, **shared))

    @_of_mixture
    def mixture(
        self, width: Any, samples: Any, ridge: Any, weights: Any = None, **shared: Unpack[Noise]
    ) -> Mixture[Array]:
        """`Spectrum.mixture`, on the same terms as `risk`."""
        return mixtures.mixed(
            analysis.kernel, partial(SpectralMixture, self.model),
            {"width": width, "ridge": ridge}, weights, {"samples": samples, **shared},
        )  # fmt: skip


class Spectrum(Modes):
    """A kernel's eigenvalues and the target's power on them: all that the theory needs.

    It predicts random-feature ridge regression, not trained deep networks.

    Args:
        eigenvalues: The ηᵢ of the features' kernel.
        target_power: The wᵢ² that goes with each eigenvalue, summed over its repeats.
        input_dim: D, which sets the unit of the ridge: the kernel's own ridge is λ/D.
        multiplicity: How many times each eigenvalue occurs.
        tail_trace: The sum of infinitely many further eigenvalues, each vanishingly small.
        unlearnable_power: The target's power on that tail, or on no mode at all.
    """

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a .json file, so that a data set is diagonalised only once."""
        storage.save(self, path)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        return storage.load(cls, path)

    @cached_property
    def model(self) -> SpectralModel:
        """This spectrum as a `Model`, for the functions of `rftheory.analysis`."""
        return SpectralModel(self)

    @property
    def kernels(self) -> SpectrumKernels:
        return SpectrumKernels(self.model)

    def question(self, split: bool, **given: ArrayLike | None) -> Setting:
        """Checked arguments, whose range is not yet compared with the number of rows."""
        return self.model.bind({"split": split, **given})

    @_spelled_out
    def risk(
        self, width: ArrayLike, samples: ArrayLike, ridge: ArrayLike, k: ArrayLike = 1,
        **shared: Unpack[Shared],
    ) -> Risk[Floats]:  # fmt: skip
        """The test error of K averaged models, term by term. Arguments broadcast."""
        sizes: dict[str, Any] = {"width": width, "samples": samples, "ridge": ridge, "k": k}
        return Risk(**analysis.evaluate(self.model, **sizes, **shared))

    @_spelled_out
    def advantage(
        self, width: ArrayLike, samples: ArrayLike, ridge: ArrayLike, k: ArrayLike = 2,
        **shared: Unpack[Shared],
    ) -> Advantage[Floats]:  # fmt: skip
        """χ_K = total(1) − total(K) at one budget and ridge."""
        sizes = {"width": width, "samples": samples, "ridge": ridge, "k": k}
        return Advantage(**analysis.evaluate(self.model, fields=COMPARISONS, **sizes, **shared))

    @_spelled_out
    def anova(
        self, width: ArrayLike, samples: ArrayLike, ridge: ArrayLike, k: ArrayLike = 1,
        **shared: Unpack[Shared],
    ) -> Anova[Floats]:  # fmt: skip
        """The test error in the symmetric decomposition, as `rftheory.anova` gives it."""
        sizes = {"width": width, "samples": samples, "ridge": ridge, "k": k}
        return Anova(**analysis.evaluate(self.model, fields=Anova.field_names(), **sizes, **shared))

    @_of_mixture
    def mixture(
        self, width: ArrayLike, samples: ArrayLike, ridge: ArrayLike,
        weights: ArrayLike | None = None, **shared: Unpack[Noise],
    ) -> Mixture[Floats]:  # fmt: skip
        """Members with their own widths and ridges, listed as in `rftheory.mixture`."""
        return mixtures.mixed(
            analysis.evaluate, partial(SpectralMixture, self.model),
            {"width": width, "ridge": ridge}, weights, {"samples": samples, **shared},
        )  # fmt: skip

    def mixture_model(self, members: int, optimal: bool = False) -> Model:
        """`mixture` as a `Model`, with parameters `width_1`, `ridge_1`, `weight_1` and so on."""
        return SpectralMixture(self.model, members, checks.flag("optimal", optimal))

    @_spelled_out
    def standard_error(
        self, width: ArrayLike, samples: ArrayLike, ridge: ArrayLike, k: ArrayLike = 1,
        **shared: Unpack[Shared],
    ) -> StandardError[Floats]:  # fmt: skip
        """How much `risk` and χ would vary with another draw of M rows; zero for a given spectrum.

        It leaves out the theory's own error. χ's is infinite where one model is out of range.
        """
        sizes = {"width": width, "samples": samples, "ridge": ridge, "k": k}
        setting = self.model.bind({**sizes, **shared}).reviewed(compares=False)
        errors = self.model.standard_errors(setting)
        size = np.minimum(setting.arrays["width"], setting.arrays["samples"])
        errors["chi"] = np.where(size > (self.rows or np.inf), np.inf, errors["chi"])[()]
        return StandardError(**{name: errors[name] for name in StandardError.field_names()})

    @_spelled_out
    def phase_map(
        self, width: ArrayLike, samples: ArrayLike, ridge: ArrayLike, k: ArrayLike = 2,
        *, fields: Sequence[str] | None = None, **shared: Unpack[Shared],
    ) -> "xr.Dataset":  # fmt: skip
        """The fields of `advantage` and `risk` on a grid, as `rftheory.phase_map` gives them.

        A data set's spectrum adds the standard errors `total_se` and `chi_se`.
        """
        sizes = {"width": width, "samples": samples, "ridge": ridge, "k": k}
        return analysis.phase_map(self.model, fields=fields, **sizes, **shared)

    @_spelled_out
    def optimal_ridge(
        self, width: ArrayLike, samples: ArrayLike, *, k: ArrayLike = 1,
        min_ridge: float | None = None, max_ridge: float | None = None, **shared: Unpack[Shared],
    ) -> OptimalRidge:  # fmt: skip
        """The λ with the least test error, as `rftheory.optimal_ridge` finds it.

        For a data set, the search starts by default at the least ridge that can be trusted.
        """
        return OptimalRidge.of(analysis.optimum(
            self.model, "ridge", width=width, samples=samples, k=k,
            min_ridge=min_ridge, max_ridge=max_ridge, **shared,
        ))  # fmt: skip

    @spelled_out(_Subsampled, _DECLARED)
    def optimal_subsample(
        self, width: ArrayLike, samples: ArrayLike, ridge: ArrayLike, k: ArrayLike = 1,
        *, min_subsample: float | None = None, max_subsample: float = 1,
        **shared: Unpack[_Subsampled],
    ) -> OptimalSubsample:  # fmt: skip
        """The share of the rows for each member that gives the least test error.

        For a data set, the search starts by default at one row.
        """
        return OptimalSubsample.of(analysis.optimum(
            self.model, "subsample", width=width, samples=samples, ridge=ridge, k=k,
            min_subsample=min_subsample, max_subsample=max_subsample, **shared,
        ))  # fmt: skip

    @_spelled_out
    def optimal_k(
        self, width: ArrayLike, samples: ArrayLike, ridge: ArrayLike,
        *, max_k: int = DEFAULT_MOST, **shared: Unpack[Shared],
    ) -> OptimalK:  # fmt: skip
        """The K up to `max_k` with the least test error. On a data set it stops at `width` too."""
        return OptimalK.of(analysis.optimum(
            self.model, "k", width=width, samples=samples, ridge=ridge, max_k=max_k, **shared
        ))  # fmt: skip

    @_spelled_out
    def tuned_advantage(
        self, width: ArrayLike, samples: ArrayLike, *, k: ArrayLike = 2, **shared: Unpack[Shared]
    ) -> TunedAdvantage:
        """χ_K with λ tuned separately for the single model and for the ensemble."""
        return TunedAdvantage.of(
            analysis.tuned(self.model, "ridge", width=width, samples=samples, k=k, **shared)
        )

    @_spelled_out
    def sign_changes(
        self, samples: ArrayLike, ridge: ArrayLike, k: ArrayLike = 2,
        *, min_width: float | None = None, max_width: float | None = None, **shared: Unpack[Shared],
    ) -> Any:  # fmt: skip
        """The budgets P at which χ_K changes sign, by default for P/N from 1e-4 to 1e4.

        For a data set the default range keeps to whole features, and to what its rows can tell.
        """
        return analysis.sign_changes(
            self.model, "width", samples=samples, ridge=ridge, k=k,
            min_width=min_width, max_width=max_width, **shared,
        )  # fmt: skip

    @_spelled_out
    def phase(
        self, samples: ArrayLike, ridge: ArrayLike, k: ArrayLike = 2,
        *, tolerance: ArrayLike = DEFAULT_TOLERANCE,
        min_width: float | None = None, max_width: float | None = None, **shared: Unpack[Shared],
    ) -> Any:  # fmt: skip
        """The phase as `rftheory.phase` names it, by default for P/N from 0.01 to 100.

        `tolerance` is in units of `total_power`.
        """
        return analysis.phase(
            self.model, "width", samples=samples, ridge=ridge, k=k, tolerance=tolerance,
            min_width=min_width, max_width=max_width, **shared,
        )  # fmt: skip

    def plan(
        self, budget: int, samples: float, ridge: float = 1e-2,
        *, noise_std: float = 0, tolerance: float = 0.01, max_k: int = DEFAULT_MOST,
    ) -> "Plan":  # fmt: skip
        """How to spend `budget` features: every K up to `max_k`, at `ridge` and at its best ridge.

        A member has ⌊budget/K⌋ features. `tolerance` is the relative rise in error, over a tuned
        single model's, that is worth paying for members that run in parallel.
        """
        from rftheory.analysis import planning
        from rftheory.analysis.plan import Plan

        width = checks.whole_number("budget", budget, 10**15)
        given = {"samples": samples, "ridge": ridge, "noise_std": noise_std}
        point = {name: checks.scalar(name, value) for name, value in given.items()}
        tolerance = checks.nonnegative("tolerance", tolerance)
        max_k = checks.whole_number("max_k", max_k, planning.MOST_K)
        single = self.question(True, width=width, **point).reviewed(compares=True)
        table = planning.splits(single, max_k)
        return Plan(width, **point, tolerance=tolerance, table=table, activation=self.activation)
