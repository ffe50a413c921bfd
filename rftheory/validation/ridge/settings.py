"""The settings of the random-feature studies."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import numpy as np

from rftheory.activations.resolution import ActivationLike, resolve
from rftheory.core import checks
from rftheory.core.errors import unknown_name
from rftheory.core.parameters import PARAMETERS
from rftheory.models.spectra.modes import MOST_ROWS
from rftheory.validation.running.settings import (
    Count,
    Counts,
    DataSet,
    Flag,
    NonNegative,
    Positive,
    Positives,
    Settings,
    Trials,
    TwoOrMore,
    checked_by,
    real_numbers,
    whole,
    whole_numbers,
)

MOST_TEACHERS = 1000
DESCENT_KEYS = ("batch_size", "rate", "iterations")


def _finite_ridges(name: str, values: Any) -> float | tuple[float, ...]:
    """One number stays one number, and so is no axis."""
    ridges = real_numbers(name, values, PARAMETERS["ridge"].domain)
    if np.isinf(ridges).any():
        raise ValueError("ridge must be finite in a simulation; at inf every model predicts zero")
    return ridges if isinstance(values, Mapping) or np.ndim(values) else ridges[0]


def _finite_ridge(name: str, value: Any) -> Any:
    return _finite_ridges(name, checks.scalar(name, value))


def _momentum(name: str, value: Any) -> float:
    if (momentum := checks.nonnegative(name, value)) >= 1:
        raise ValueError(f"momentum must be below 1; got {value}")
    return momentum


def _named_descents(name: str, table: Any) -> dict[str, Any]:
    if not isinstance(table, Mapping) or not table:
        raise ValueError("settings must map names to settings, as validation.PAPER_SETTINGS does")
    for setting in (setting for setting in table.values() if setting != "ridge"):
        for key in setting if isinstance(setting, Mapping) else ():
            if key not in DESCENT_KEYS:
                raise ValueError(unknown_name("key in settings", key, DESCENT_KEYS))
        if not isinstance(setting, Mapping) or len(setting) != len(DESCENT_KEYS):
            raise ValueError(
                f'each of settings is "ridge" or gives {", ".join(DESCENT_KEYS)}; got {setting!r}'
            )
    return {str(label): setting for label, setting in table.items()}


_Ridge = Annotated[float, checked_by(_finite_ridge)]
_Teachers = Annotated[int, whole(most=MOST_TEACHERS)]


class TargetSettings(Settings):
    """What is learned, and how it is scored."""

    signal: NonNegative | None = None
    """F, the norm of the target's linear part; 1 by default."""
    noise_std: NonNegative | None = None
    """τ, the deviation of the noise on each training label; 1 by default, or 0 with `data`."""
    nonlinear: NonNegative | None = None
    """F★, the norm of the target's nonlinear part; 0 by default."""
    test_points: TwoOrMore = 500
    """How many to draw afresh in each trial."""


class TaskSettings(TargetSettings):
    samples: TwoOrMore
    """N, the number of training samples."""
    input_dim: TwoOrMore | None = None
    """D, for the paper's Gaussian inputs."""
    data: DataSet | None = None
    """A data set from `load_data`, instead of `input_dim`, `signal` and `nonlinear`."""


class _FeatureSettings(Settings):
    activation: Annotated[ActivationLike, checked_by(lambda _, value: resolve(value))] = "relu"
    """As in `rftheory.risk`. It is really applied."""
    split: Flag = True
    """If true, each member has ⌊P/K⌋ features. If false, each has P, and K may be inf."""


class EnsembleSettings(_FeatureSettings, TaskSettings):
    widths: Counts
    """The budgets P."""
    ks: Annotated[
        Sequence[float], checked_by(real_numbers, PARAMETERS["k"].domain_when(is_split=False))
    ] = (1, 2)
    """The numbers of members."""
    weight_variance: Positive = 1.0
    """The variance of θ. The theory for Gaussian inputs has 1."""


class RidgeSettings(EnsembleSettings):
    ridge: Annotated[float | Sequence[float], checked_by(_finite_ridges)]
    """λ, or a list of values, which adds an axis. At 0 the fit is the least-norm solution."""
    teachers: _Teachers = 1
    """For Gaussian inputs, how many targets each fit learns at once. More of them cut the noise of
    every term, and of ξ_Samp most, at little cost."""
    spectrum_rows: Annotated[int, whole(0, MOST_ROWS)] | None = None
    """With `data`, the rows whose spectrum the result carries for `compare`: 2,000 + 4N by
    default, up to 5,000. 0 leaves it out."""


class SgdSettings(EnsembleSettings):
    ridge: _Ridge
    """λ."""
    batch_size: Counts | None = None
    """A number or a list. It is an axis of the result, as `rate` and `iterations` are."""
    rate: Positives | None = None
    """The learning rate."""
    iterations: Counts | None = None
    """The number of steps."""
    settings: Annotated[Mapping[str, Any], checked_by(_named_descents)] | None = None
    """Instead of those three, named settings such as `PAPER_SETTINGS`, on one axis."""
    momentum: Annotated[float, checked_by(_momentum)] = 0.9
    """Of the heavy ball."""
    weight_variance: Positive = 1 / 3
    """The variance of θ."""


class FiniteSizeSettings(_FeatureSettings, TargetSettings):
    input_dims: Annotated[Sequence[int], checked_by(whole_numbers, 2)]
    """Three or more values of D. N and P are rounded to the nearest whole numbers."""
    p_over_n: Positive
    """P/N."""
    n_over_d: Positive
    """N/D."""
    ridge: _Ridge
    """λ."""
    k: Count = 2
    """The number of members."""
    teachers: _Teachers = 1
    """As in `simulate_ridge`."""
    trials: Trials = 200
    """The number of independent trials at each D."""
