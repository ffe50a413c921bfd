"""The paper's case: a memory-split ensemble on Gaussian inputs, against one wide model."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

from numpy.typing import ArrayLike

from rftheory import analysis
from rftheory.activations.resolution import ActivationLike
from rftheory.analysis.optima import DEFAULT_MOST
from rftheory.analysis.phases import DEFAULT_TOLERANCE
from rftheory.api import mixtures
from rftheory.api.records import (
    OptimalK,
    OptimalRidge,
    OptimalSubsample,
    OptimalTime,
    TunedAdvantage,
)
from rftheory.api.signatures import (
    OPTIONAL_LOSS,
    Design,
    DesignOfFeatures,
    Loss,
    Time,
    spelled_out,
    without_no_loss,
)
from rftheory.core import checks
from rftheory.core.model import COMPARISONS, Model
from rftheory.core.results import Advantage, Anova, Classification, Floats, Mixture, Risk
from rftheory.models.classifier import GAUSSIAN_CLASSIFIER
from rftheory.models.gaussian import GAUSSIAN
from rftheory.models.mixture import gaussian_mixture

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr


class Target(TypedDict, total=False):
    """The keywords that every function takes. A new parameter of the model is added here."""

    signal: ArrayLike
    noise_std: ArrayLike
    nonlinear: ArrayLike
    activation: ActivationLike


class Budget(TypedDict, total=False):
    p_over_d: ArrayLike | None


class Features(TypedDict, total=False):
    mu_ratio: ArrayLike | None


class Shared(Target, Design, Time, Features, total=False):
    """For K equal members."""


class AtBudget(Shared, Budget, total=False):
    """For K equal members, at a given budget."""


class Mixed(Target, Budget, Time, total=False):
    """For a mixture."""


class Compared(AtBudget, Loss, total=False):
    """For a question that classifiers answer too."""


class _AlongBudget(Shared, Loss, total=False):
    """The same, with the budget searched."""


class Classified(Budget, total=False):
    loss: str
    flip: ArrayLike
    signal: ArrayLike
    noise_std: ArrayLike
    activation: ActivationLike
    split: bool


class _Subsampled(Mixed, DesignOfFeatures, Features, total=False):
    """For the search over `subsample`."""


class _Stopped(Target, Budget, Design, Features, total=False):
    """For the search over `time`."""


_DECLARED: list[Any] = [*GAUSSIAN.parameters.values(), *GAUSSIAN.choices.values(), *OPTIONAL_LOSS]
at_budget, _along_budget = spelled_out(AtBudget, _DECLARED), spelled_out(_AlongBudget, _DECLARED)
compared = spelled_out(Compared, _DECLARED)
of_classifier = spelled_out(
    Classified, [*GAUSSIAN_CLASSIFIER.parameters.values(), *GAUSSIAN_CLASSIFIER.choices.values()]
)
of_mixture = spelled_out(Mixed, mixtures.declared(_DECLARED))


def ask(function: Callable[..., Any], *names: str, **values: Any) -> Any:
    """Call one of the functions of `analysis` with the model that `loss` calls for."""
    given = without_no_loss(values)
    return function(GAUSSIAN_CLASSIFIER if "loss" in given else GAUSSIAN, *names, **given)


@at_budget
def risk(
    p_over_n: ArrayLike | None = None, n_over_d: ArrayLike | None = None,
    ridge: ArrayLike | None = None, k: ArrayLike = 1, **shared: Unpack[AtBudget],
) -> Risk[Floats]:  # fmt: skip
    """The test error of K averaged random-feature ridge models, term by term.

    This is equation 7 of "Ensembling With a Fixed Parameter Budget", exact as N, P, D → ∞ at fixed
    ratios. The budget, `n_over_d` and `ridge` are required. Numeric arguments broadcast as in
    NumPy, and a bad one raises a `ValueError` that names it.
    """
    return Risk(**analysis.evaluate(
        GAUSSIAN, p_over_n=p_over_n, n_over_d=n_over_d, ridge=ridge, k=k, **shared
    ))  # fmt: skip


@of_classifier
def classification(
    p_over_n: ArrayLike | None = None, n_over_d: ArrayLike | None = None,
    ridge: ArrayLike | None = None, k: ArrayLike = 1, **shared: Unpack[Classified],
) -> Classification[Floats]:  # fmt: skip
    """The errors of K random-feature classifiers that share a budget, on two balanced classes.

    A training label is the sign of the target plus noise, flipped with probability `flip`. The
    activation's mean is left out, as if it were centred. This follows Loureiro et al. (2022).
    """
    return Classification(**analysis.evaluate(
        GAUSSIAN_CLASSIFIER, fields=Classification.field_names(),
        p_over_n=p_over_n, n_over_d=n_over_d, ridge=ridge, k=k, **shared,
    ))  # fmt: skip


@compared
def advantage(
    p_over_n: ArrayLike | None = None, n_over_d: ArrayLike | None = None,
    ridge: ArrayLike | None = None, k: ArrayLike = 2, **shared: Unpack[Compared],
) -> Advantage[Floats]:  # fmt: skip
    """χ_K = total(1) − total(K) at one budget and ridge (the paper's equations 8 and 9).

    The shrinkage cost is the rise in squared bias and the ensemble gain is the fall in variance.
    In every design, the single model has the whole budget and all the rows.
    """
    return Advantage(**ask(
        analysis.evaluate, fields=COMPARISONS,
        p_over_n=p_over_n, n_over_d=n_over_d, ridge=ridge, k=k, **shared,
    ))  # fmt: skip


@at_budget
def anova(
    p_over_n: ArrayLike | None = None, n_over_d: ArrayLike | None = None,
    ridge: ArrayLike | None = None, k: ArrayLike = 1, **shared: Unpack[AtBudget],
) -> Anova[Floats]:  # fmt: skip
    """The test error in the symmetric decomposition of Adlam and Pennington (2020).

    The terms of `risk` depend on the order in which the sources of variance are taken, and these
    do not. `phase_map` gives them too, when its `fields` name them.
    """
    return Anova(**analysis.evaluate(
        GAUSSIAN, fields=Anova.field_names(),
        p_over_n=p_over_n, n_over_d=n_over_d, ridge=ridge, k=k, **shared,
    ))  # fmt: skip


@of_mixture
def mixture(
    p_over_n: ArrayLike | None = None, n_over_d: ArrayLike | None = None,
    ridge: ArrayLike | None = None, weights: ArrayLike | None = None, **shared: Unpack[Mixed],
) -> Mixture[Floats]:  # fmt: skip
    """The test error of a weighted average of members with their own widths and ridges.

    The last axis of `p_over_n`, `ridge`, `time` and `weights` lists the members, which have the
    same rows and independent features. Their other axes broadcast with the other arguments.
    """
    return mixed(analysis.evaluate, p_over_n, n_over_d, ridge, weights, shared)


def mixed(
    ask: Callable[..., Mapping[str, Any]], p_over_n: Any, n_over_d: Any, ridge: Any, weights: Any,
    shared: Mapping[str, Any],
) -> Mixture[Any]:  # fmt: skip
    others = {"p_over_n": p_over_n, "n_over_d": n_over_d, "p_over_d": None, **shared}
    way = checks.one_of(others, ("p_over_n", "p_over_d"))
    budgets = {name: others.pop(name) for name in ("p_over_n", "p_over_d")}
    listed = {way: budgets[way], "ridge": ridge}
    return mixtures.mixed(ask, partial(gaussian_mixture, budget=way), listed, weights, others)


def mixture_model(members: int, optimal: bool = False) -> Model:
    """`mixture` as a `Model`, for the maps and optima of `rftheory.analysis`.

    Its parameters are `p_over_n_1`, `ridge_1` and `weight_1`, and so on for each member. With
    `optimal`, the weights are the best ones instead.
    """
    return gaussian_mixture(
        checks.whole_number("members", members), checks.flag("optimal", optimal)
    )


@compared
def phase_map(
    p_over_n: ArrayLike | None = None, n_over_d: ArrayLike | None = None,
    ridge: ArrayLike | None = None, k: ArrayLike = 2,
    *, fields: Sequence[str] | None = None, **shared: Unpack[Compared],
) -> "xr.Dataset":  # fmt: skip
    """The fields of `advantage` and `risk` on a grid. Each 1-D argument becomes an axis.

    The other numeric arguments become scalar coordinates; the activation and `split` become
    attributes. The terms are those of the K-member ensemble. `fields`, such as ["chi"], computes
    only what it names. With `ridge="optimal"` or `time="optimal"`, that is tuned in each cell, and
    separately for the single model.
    """
    return ask(
        analysis.phase_map,
        fields=fields,
        p_over_n=p_over_n,
        n_over_d=n_over_d,
        ridge=ridge,
        k=k,
        **shared,
    )


@compared
def boundary(
    p_over_n: ArrayLike | None = None, n_over_d: ArrayLike | None = None,
    ridge: ArrayLike | None = None, k: ArrayLike = 2, **shared: Unpack[Compared],
) -> "list[pd.DataFrame]":  # fmt: skip
    """The curves of χ_K = 0 on a `phase_map` with two axes, each as a table of points along it.

    A curve has a point on each line of the grid that it crosses, refined to a root of χ_K.
    """
    return ask(analysis.boundary, p_over_n=p_over_n, n_over_d=n_over_d, ridge=ridge, k=k, **shared)


@compared
def optimal_ridge(
    p_over_n: ArrayLike | None = None, n_over_d: ArrayLike | None = None, *, k: ArrayLike = 1,
    min_ridge: float = 0, max_ridge: float = math.inf, **shared: Unpack[Compared],
) -> OptimalRidge:  # fmt: skip
    """The λ between `min_ridge` and `max_ridge` with the least test error.

    Every local minimum on a logarithmic grid is refined to a zero of ∂(total)/∂λ, and compared
    with the two bounds. A bound wins a tie. For a classifier they default to 1e-8 and 1e4.
    """
    return OptimalRidge.of(ask(
        analysis.optimum, "ridge", p_over_n=p_over_n, n_over_d=n_over_d, k=k, **shared,
        min_ridge=min_ridge or None, max_ridge=None if max_ridge == math.inf else max_ridge,
    ))  # fmt: skip


@spelled_out(_Stopped, _DECLARED)
def optimal_time(
    p_over_n: ArrayLike | None = None, n_over_d: ArrayLike | None = None, ridge: ArrayLike = 0,
    k: ArrayLike = 1, *, min_time: float = 0, max_time: float = math.inf,
    **shared: Unpack[_Stopped],
) -> OptimalTime:  # fmt: skip
    """When to stop gradient flow for the least test error, found as `optimal_ridge` finds λ."""
    return OptimalTime.of(analysis.optimum(
        GAUSSIAN, "time", p_over_n=p_over_n, n_over_d=n_over_d, ridge=ridge, k=k,
        min_time=min_time, max_time=max_time, **shared,
    ))  # fmt: skip


@spelled_out(_Subsampled, _DECLARED)
def optimal_subsample(
    p_over_n: ArrayLike | None = None, n_over_d: ArrayLike | None = None,
    ridge: ArrayLike | None = None, k: ArrayLike = 1,
    *, min_subsample: float | None = None, max_subsample: float = 1, **shared: Unpack[_Subsampled],
) -> OptimalSubsample:  # fmt: skip
    """The share of the rows for each member that gives the least test error.

    It is found as `optimal_ridge` finds λ, by default between 1e-12 and 1.
    """
    return OptimalSubsample.of(analysis.optimum(
        GAUSSIAN, "subsample", p_over_n=p_over_n, n_over_d=n_over_d, ridge=ridge, k=k,
        min_subsample=min_subsample, max_subsample=max_subsample, **shared,
    ))  # fmt: skip


@compared
def optimal_k(
    p_over_n: ArrayLike | None = None, n_over_d: ArrayLike | None = None,
    ridge: ArrayLike | None = None, *, max_k: int = DEFAULT_MOST, **shared: Unpack[Compared],
) -> OptimalK:  # fmt: skip
    """The K in 1 … `max_k` with the least test error.

    The risk is not unimodal in K, so every K is tried. The smallest K wins a tie.
    """
    return OptimalK.of(ask(
        analysis.optimum, "k", p_over_n=p_over_n, n_over_d=n_over_d, ridge=ridge,
        max_k=max_k, **shared,
    ))  # fmt: skip


@compared
def tuned_advantage(
    p_over_n: ArrayLike | None = None, n_over_d: ArrayLike | None = None,
    *, k: ArrayLike = 2, **shared: Unpack[Compared],
) -> TunedAdvantage:  # fmt: skip
    """χ_K with λ tuned separately for the single model and for the ensemble.

    For the plain split in ridge regression it is never positive (Ruben et al., 2024).
    """
    return TunedAdvantage.of(
        ask(analysis.tuned, "ridge", p_over_n=p_over_n, n_over_d=n_over_d, k=k, **shared)
    )


@_along_budget
def sign_changes(
    n_over_d: ArrayLike | None = None, ridge: ArrayLike | None = None, k: ArrayLike = 2,
    *, min_p_over_n: float = 1e-4, max_p_over_n: float = 1e4, **shared: Unpack[_AlongBudget],
) -> Any:  # fmt: skip
    """The values of P/N at which χ_K changes sign, in rising order.

    For array arguments the result is an object array with one such array in each cell. Two changes
    less than 1.2% apart can be missed, except beside a threshold, where the search is finer.
    """
    return ask(
        analysis.sign_changes, "p_over_n", n_over_d=n_over_d, ridge=ridge, k=k,
        min_p_over_n=min_p_over_n, max_p_over_n=max_p_over_n, **shared,
    )  # fmt: skip


@_along_budget
def phase(
    n_over_d: ArrayLike | None = None, ridge: ArrayLike | None = None, k: ArrayLike = 2,
    *, tolerance: ArrayLike = DEFAULT_TOLERANCE,
    min_p_over_n: float = 1e-2, max_p_over_n: float = 1e2, **shared: Unpack[_AlongBudget],
) -> Any:  # fmt: skip
    """The phase of the paper's section 3.2, from the signs of χ_K as P/N grows.

    "I" is an advantage and then a disadvantage, "II" only an advantage, "III" a disadvantage and
    then an advantage, and "other" anything else. |χ_K| ≤ `tolerance` · (F² + F★²) counts as no
    sign. The default gives the paper's three phases; at 0 its example of phase II is "other".
    """
    return ask(
        analysis.phase, "p_over_n", n_over_d=n_over_d, ridge=ridge, k=k, tolerance=tolerance,
        min_p_over_n=min_p_over_n, max_p_over_n=max_p_over_n, **shared,
    )  # fmt: skip
