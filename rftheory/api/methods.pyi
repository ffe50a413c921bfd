# Generated from rftheory.api.questions. Do not edit: run `python -m rftheory.api.generate`.
# ruff: noqa
# fmt: off
from typing import Any

import pandas as pd
import xarray as xr
from jax import Array
from numpy.typing import ArrayLike

from rftheory.activations.resolution import ActivationLike
from rftheory.api import records
from rftheory.core import results
from rftheory.core.results import Floats
from rftheory.core.training import SGD

class SpectrumQuestions:
    def risk(self, width: ArrayLike, samples: ArrayLike, ridge: ArrayLike, k: ArrayLike = 1, *, noise_std: ArrayLike = 0, split: bool = True, subsample: ArrayLike = 1, split_data: ArrayLike = False, shared_features: ArrayLike = 0, bootstrap: ArrayLike = False, depth: ArrayLike = 1, shared_layers: ArrayLike = 0, time: ArrayLike = ..., training: SGD | None = None) -> results.Risk[Floats]:
        """The test error of K averaged random-feature ridge models, term by term."""
    def advantage(self, width: ArrayLike, samples: ArrayLike, ridge: ArrayLike, k: ArrayLike = 2, *, noise_std: ArrayLike = 0, split: bool = True, subsample: ArrayLike = 1, split_data: ArrayLike = False, shared_features: ArrayLike = 0, bootstrap: ArrayLike = False, depth: ArrayLike = 1, shared_layers: ArrayLike = 0, time: ArrayLike = ..., training: SGD | None = None, loss: str | None = None, flip: ArrayLike = 0) -> results.Advantage[Floats]:
        """χ_K = total(1) − total(K) at one budget and ridge (the paper's equations 8 and 9)."""
    def anova(self, width: ArrayLike, samples: ArrayLike, ridge: ArrayLike, k: ArrayLike = 1, *, noise_std: ArrayLike = 0, split: bool = True, subsample: ArrayLike = 1, split_data: ArrayLike = False, shared_features: ArrayLike = 0, bootstrap: ArrayLike = False, depth: ArrayLike = 1, shared_layers: ArrayLike = 0, time: ArrayLike = ...) -> results.Anova[Floats]:
        """The test error in the symmetric decomposition of Adlam and Pennington (2020)."""
    def state(self, width: ArrayLike, samples: ArrayLike, ridge: ArrayLike, k: ArrayLike = 1, *, noise_std: ArrayLike = 0, split: bool = True, subsample: ArrayLike = 1, split_data: ArrayLike = False, shared_features: ArrayLike = 0, bootstrap: ArrayLike = False, depth: ArrayLike = 1, shared_layers: ArrayLike = 0, time: ArrayLike = ...) -> results.State[Floats]:
        """A member's effective ridge κ and degrees of freedom, and how far two members disagree."""
    def classification(self, width: ArrayLike, samples: ArrayLike, ridge: ArrayLike, k: ArrayLike = 1, *, noise_std: ArrayLike = 0, split: bool = True, flip: ArrayLike = 0, depth: ArrayLike = 1, loss: str = 'logistic') -> results.Classification[Floats]:
        """The errors of K random-feature classifiers that share a budget, on two balanced classes."""
    def mixture(self, width: ArrayLike, samples: ArrayLike, ridge: ArrayLike, weights: ArrayLike | None = None, *, noise_std: ArrayLike = 0, time: ArrayLike = ..., subsample: ArrayLike = 1, bootstrap: ArrayLike = False, split_data: ArrayLike = False, depth: ArrayLike = 1) -> results.Mixture[Floats]:
        """The test error of a weighted average of members with their own widths and ridges."""
    def phase_map(self, width: ArrayLike, samples: ArrayLike, ridge: ArrayLike, k: ArrayLike = 2, *, fields: list[str] | None = None, noise_std: ArrayLike = 0, split: bool = True, subsample: ArrayLike = 1, split_data: ArrayLike = False, shared_features: ArrayLike = 0, bootstrap: ArrayLike = False, depth: ArrayLike = 1, shared_layers: ArrayLike = 0, time: ArrayLike = ..., training: SGD | None = None, loss: str | None = None, flip: ArrayLike = 0) -> xr.Dataset:
        """The fields of `advantage` and `risk` on a grid. Each 1-D argument becomes an axis."""
    def boundary(self, width: ArrayLike, samples: ArrayLike, ridge: ArrayLike, k: ArrayLike = 2, *, noise_std: ArrayLike = 0, split: bool = True, subsample: ArrayLike = 1, split_data: ArrayLike = False, shared_features: ArrayLike = 0, bootstrap: ArrayLike = False, depth: ArrayLike = 1, shared_layers: ArrayLike = 0, time: ArrayLike = ..., training: SGD | None = None, loss: str | None = None, flip: ArrayLike = 0) -> list[pd.DataFrame]:
        """The curves of χ_K = 0 on a `phase_map` with two axes, each as a table of points along it."""
    def optimal_ridge(self, width: ArrayLike, samples: ArrayLike, *, k: ArrayLike = 1, min_ridge: float | None = None, max_ridge: float | None = None, noise_std: ArrayLike = 0, split: bool = True, subsample: ArrayLike = 1, split_data: ArrayLike = False, shared_features: ArrayLike = 0, bootstrap: ArrayLike = False, depth: ArrayLike = 1, shared_layers: ArrayLike = 0, time: ArrayLike = ..., training: SGD | None = None, loss: str | None = None, flip: ArrayLike = 0) -> records.OptimalRidge:
        """The λ between `min_ridge` and `max_ridge` with the least test error."""
    def optimal_time(self, width: ArrayLike, samples: ArrayLike, ridge: ArrayLike = 0, k: ArrayLike = 1, *, min_time: float | None = None, max_time: float | None = None, noise_std: ArrayLike = 0, split: bool = True, subsample: ArrayLike = 1, split_data: ArrayLike = False, shared_features: ArrayLike = 0, bootstrap: ArrayLike = False, depth: ArrayLike = 1, shared_layers: ArrayLike = 0) -> records.OptimalTime:
        """When to stop gradient flow for the least test error, found as `optimal_ridge` finds λ."""
    def optimal_subsample(self, width: ArrayLike, samples: ArrayLike, ridge: ArrayLike, k: ArrayLike = 1, *, min_subsample: float | None = None, max_subsample: float = 1, noise_std: ArrayLike = 0, split: bool = True, shared_features: ArrayLike = 0, bootstrap: ArrayLike = False, depth: ArrayLike = 1, shared_layers: ArrayLike = 0, time: ArrayLike = ..., training: SGD | None = None) -> records.OptimalSubsample:
        """The share of the rows for each member that gives the least test error."""
    def optimal_k(self, width: ArrayLike, samples: ArrayLike, ridge: ArrayLike, *, max_k: int = 1000, noise_std: ArrayLike = 0, split: bool = True, subsample: ArrayLike = 1, split_data: ArrayLike = False, shared_features: ArrayLike = 0, bootstrap: ArrayLike = False, depth: ArrayLike = 1, shared_layers: ArrayLike = 0, time: ArrayLike = ..., training: SGD | None = None, loss: str | None = None, flip: ArrayLike = 0) -> records.OptimalK:
        """The K in 1 … `max_k` with the least test error."""
    def tuned_advantage(self, width: ArrayLike, samples: ArrayLike, *, k: ArrayLike = 2, noise_std: ArrayLike = 0, split: bool = True, subsample: ArrayLike = 1, split_data: ArrayLike = False, shared_features: ArrayLike = 0, bootstrap: ArrayLike = False, depth: ArrayLike = 1, shared_layers: ArrayLike = 0, time: ArrayLike = ..., training: SGD | None = None, loss: str | None = None, flip: ArrayLike = 0) -> records.TunedAdvantage:
        """χ_K with λ tuned separately for the single model and for the ensemble."""
    def sign_changes(self, samples: ArrayLike, ridge: ArrayLike, k: ArrayLike = 2, *, min_width: float | None = None, max_width: float | None = None, noise_std: ArrayLike = 0, split: bool = True, subsample: ArrayLike = 1, split_data: ArrayLike = False, shared_features: ArrayLike = 0, bootstrap: ArrayLike = False, depth: ArrayLike = 1, shared_layers: ArrayLike = 0, time: ArrayLike = ..., training: SGD | None = None, loss: str | None = None, flip: ArrayLike = 0) -> Any:
        """The budgets at which χ_K changes sign, in rising order, by default from N/10⁴ to 10⁴·N."""
    def phase(self, samples: ArrayLike, ridge: ArrayLike, k: ArrayLike = 2, *, tolerance: ArrayLike = 0.01, min_width: float | None = None, max_width: float | None = None, noise_std: ArrayLike = 0, split: bool = True, subsample: ArrayLike = 1, split_data: ArrayLike = False, shared_features: ArrayLike = 0, bootstrap: ArrayLike = False, depth: ArrayLike = 1, shared_layers: ArrayLike = 0, time: ArrayLike = ..., training: SGD | None = None, loss: str | None = None, flip: ArrayLike = 0) -> Any:
        """The phase of the paper's section 3.2, from χ_K's signs as P grows from N/100 to 100·N."""
    def standard_error(self, width: ArrayLike, samples: ArrayLike, ridge: ArrayLike, k: ArrayLike = 1, *, noise_std: ArrayLike = 0, split: bool = True, subsample: ArrayLike = 1, split_data: ArrayLike = False, shared_features: ArrayLike = 0, bootstrap: ArrayLike = False, depth: ArrayLike = 1, shared_layers: ArrayLike = 0, time: ArrayLike = ..., training: SGD | None = None) -> results.StandardError[Floats]:
        """How much `risk` and χ may be off, from the draw of rows; zero for a given spectrum."""
    def classification_error(self, width: ArrayLike, samples: ArrayLike, ridge: ArrayLike, k: ArrayLike = 1, *, noise_std: ArrayLike = 0, split: bool = True) -> Floats:
        """The share of new rows whose largest averaged output is not their class."""

class SpectrumKernels:
    def __init__(self, source: Any) -> None: ...
    def risk(self, width: Any, samples: Any, ridge: Any, k: Any = 1, *, noise_std: Any = 0, split: bool = True, subsample: Any = 1, split_data: Any = False, shared_features: Any = 0, bootstrap: Any = False, depth: Any = 1, shared_layers: Any = 0, time: Any = ..., training: SGD | None = None) -> results.Risk[Array]:
        """`Spectrum.risk` as JAX arrays, for `jit`, `vmap` and `grad`."""
    def advantage(self, width: Any, samples: Any, ridge: Any, k: Any = 2, *, noise_std: Any = 0, split: bool = True, subsample: Any = 1, split_data: Any = False, shared_features: Any = 0, bootstrap: Any = False, depth: Any = 1, shared_layers: Any = 0, time: Any = ..., training: SGD | None = None, loss: str | None = None, flip: Any = 0) -> results.Advantage[Array]:
        """`Spectrum.advantage` as JAX arrays, for `jit`, `vmap` and `grad`."""
    def anova(self, width: Any, samples: Any, ridge: Any, k: Any = 1, *, noise_std: Any = 0, split: bool = True, subsample: Any = 1, split_data: Any = False, shared_features: Any = 0, bootstrap: Any = False, depth: Any = 1, shared_layers: Any = 0, time: Any = ...) -> results.Anova[Array]:
        """`Spectrum.anova` as JAX arrays, for `jit`, `vmap` and `grad`."""
    def state(self, width: Any, samples: Any, ridge: Any, k: Any = 1, *, noise_std: Any = 0, split: bool = True, subsample: Any = 1, split_data: Any = False, shared_features: Any = 0, bootstrap: Any = False, depth: Any = 1, shared_layers: Any = 0, time: Any = ...) -> results.State[Array]:
        """`Spectrum.state` as JAX arrays, for `jit`, `vmap` and `grad`."""
    def classification(self, width: Any, samples: Any, ridge: Any, k: Any = 1, *, noise_std: Any = 0, split: bool = True, flip: Any = 0, depth: Any = 1, loss: str = 'logistic') -> results.Classification[Array]:
        """`Spectrum.classification` as JAX arrays, for `jit`, `vmap` and `grad`."""
    def mixture(self, width: Any, samples: Any, ridge: Any, weights: Any = None, *, noise_std: Any = 0, time: Any = ..., subsample: Any = 1, bootstrap: Any = False, split_data: Any = False, depth: Any = 1) -> results.Mixture[Array]:
        """`Spectrum.mixture` as JAX arrays, for `jit`, `vmap` and `grad`."""
