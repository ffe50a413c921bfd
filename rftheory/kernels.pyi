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

def risk(p_over_n: Any = None, n_over_d: Any = None, ridge: Any = None, k: Any = 1, *, p_over_d: Any = None, signal: Any = 1, noise_std: Any = 1, nonlinear: Any = 0, mu_ratio: Any = None, activation: Any = 'relu', split: bool = True, subsample: Any = 1, split_data: Any = False, shared_features: Any = 0, bootstrap: Any = False, depth: Any = 1, shared_layers: Any = 0, time: Any = ...) -> results.Risk[Array]:
    """`rftheory.risk` as JAX arrays, for `jit`, `vmap` and `grad`."""
def advantage(p_over_n: Any = None, n_over_d: Any = None, ridge: Any = None, k: Any = 2, *, p_over_d: Any = None, signal: Any = 1, noise_std: Any = 1, nonlinear: Any = 0, mu_ratio: Any = None, activation: Any = 'relu', split: bool = True, subsample: Any = 1, split_data: Any = False, shared_features: Any = 0, bootstrap: Any = False, depth: Any = 1, shared_layers: Any = 0, time: Any = ..., loss: str | None = None, flip: Any = 0) -> results.Advantage[Array]:
    """`rftheory.advantage` as JAX arrays, for `jit`, `vmap` and `grad`."""
def anova(p_over_n: Any = None, n_over_d: Any = None, ridge: Any = None, k: Any = 1, *, p_over_d: Any = None, signal: Any = 1, noise_std: Any = 1, nonlinear: Any = 0, mu_ratio: Any = None, activation: Any = 'relu', split: bool = True, subsample: Any = 1, split_data: Any = False, shared_features: Any = 0, bootstrap: Any = False, depth: Any = 1, shared_layers: Any = 0, time: Any = ...) -> results.Anova[Array]:
    """`rftheory.anova` as JAX arrays, for `jit`, `vmap` and `grad`."""
def state(p_over_n: Any = None, n_over_d: Any = None, ridge: Any = None, k: Any = 1, *, p_over_d: Any = None, signal: Any = 1, noise_std: Any = 1, nonlinear: Any = 0, mu_ratio: Any = None, activation: Any = 'relu', split: bool = True, subsample: Any = 1, split_data: Any = False, shared_features: Any = 0, bootstrap: Any = False, depth: Any = 1, shared_layers: Any = 0, time: Any = ...) -> results.State[Array]:
    """`rftheory.state` as JAX arrays, for `jit`, `vmap` and `grad`."""
def classification(p_over_n: Any = None, n_over_d: Any = None, ridge: Any = None, k: Any = 1, *, p_over_d: Any = None, signal: Any = 1, noise_std: Any = 0, nonlinear: Any = 0, mu_ratio: Any = None, activation: Any = 'relu', split: bool = True, flip: Any = 0, depth: Any = 1, loss: str = 'logistic') -> results.Classification[Array]:
    """`rftheory.classification` as JAX arrays, for `jit`, `vmap` and `grad`."""
def mixture(p_over_n: Any = None, n_over_d: Any = None, ridge: Any = None, weights: Any = None, *, p_over_d: Any = None, signal: Any = 1, noise_std: Any = 1, nonlinear: Any = 0, mu_ratio: Any = None, activation: Any = 'relu', time: Any = ..., subsample: Any = 1, bootstrap: Any = False, split_data: Any = False, depth: Any = 1) -> results.Mixture[Array]:
    """`rftheory.mixture` as JAX arrays, for `jit`, `vmap` and `grad`."""
