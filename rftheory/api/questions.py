"""The one table of questions. Each is put to Gaussian inputs and to a spectrum alike."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from rftheory import analysis
from rftheory.analysis.optima import DEFAULT_MOST
from rftheory.analysis.phases import DEFAULT_TOLERANCE
from rftheory.api import records
from rftheory.core import results
from rftheory.core.model import COMPARISONS, Model


@dataclass(frozen=True)
class Question:
    name: str
    ask: Callable[..., Any]
    """A function of `rftheory.analysis`. With `evaluate`, the question can be traced too."""
    returns: Any
    """A record, or the text of a type if the answer is returned as it comes."""
    doc: str
    for_spectra: str = ""
    """What the help of a spectrum's method adds."""
    kinds: tuple[str, ...] = ()
    """What it asks for, in the table of combinations."""
    searched: str | None = None
    """A parameter, or "budget"."""
    positional: Mapping[str, Any] = field(default_factory=dict)
    """The arguments that follow the sizes, with their defaults. ... stands for none."""
    keywords: Mapping[str, Any] = field(default_factory=dict)
    bounds: tuple[Any, Any] | None = None
    """The defaults of `min_<searched>` and `max_<searched>`, for Gaussian inputs."""
    fields: tuple[str, ...] | None = None


def _standard_error(model: Model, /, **values: Any) -> dict[str, Any]:
    setting = model.bind(values).reviewed(compares=False)
    errors = setting.model.standard_errors(setting)
    size = np.minimum(setting.arrays["width"], setting.arrays["samples"])
    rows = setting.model.attributes(setting).get("rows", np.inf)
    errors["chi"] = np.where(size > rows, np.inf, errors["chi"])[()]
    return {name: errors[name] for name in results.StandardError.field_names()}


def _classification_error(model: Model, /, **values: Any) -> Any:
    return analysis.evaluate(model, fields=["error"], **values)["error"]


_OF_ONE, _OF_TWO = {"ridge": ..., "k": 1}, {"ridge": ..., "k": 2}
QUESTIONS = (
    Question(
        "risk", analysis.evaluate, results.Risk,
        """The test error of K averaged random-feature ridge models, term by term.

        This is equation 7 of "Ensembling With a Fixed Parameter Budget", exact as N, P, D → ∞ at
        fixed ratios. The budget, the samples and `ridge` are required. Numeric arguments broadcast
        as in NumPy, and a bad one raises a `ValueError` that names it.""",
        "With `training` the result is a `TrainedRisk`, which is inf wherever SGD diverges.",
        kinds=("terms",), positional=_OF_ONE,
    ),
    Question(
        "advantage", analysis.evaluate, results.Advantage,
        """χ_K = total(1) − total(K) at one budget and ridge (the paper's equations 8 and 9).

        The shrinkage cost is the rise in squared bias and the ensemble gain is the fall in
        variance. In every design, the single model has the whole budget and all the rows.""",
        positional=_OF_TWO, fields=COMPARISONS,
    ),
    Question(
        "anova", analysis.evaluate, results.Anova,
        """The test error in the symmetric decomposition of Adlam and Pennington (2020).

        The terms of `risk` depend on the order in which the sources of variance are taken, and
        these do not. `phase_map` gives them too, when its `fields` name them.""",
        kinds=("anova",), positional=_OF_ONE, fields=results.Anova.field_names(),
    ),
    Question(
        "state", analysis.evaluate, results.State,
        """A member's effective ridge κ and degrees of freedom, and how far two members disagree.

        At depth, κ is the first layer's and df is the readout's. With a `time`, df and df₂ sum the
        learned share of each mode and its square, and κ is that of the ridge fit with the same df.
        `phase_map` gives them too, when its `fields` name them.""",
        kinds=("state", "kappa"), positional=_OF_ONE, fields=results.State.field_names(),
    ),
    Question(
        "classification", analysis.evaluate, results.Classification,
        """The errors of K random-feature classifiers that share a budget, on two balanced classes.

        A training label is the sign of the target plus noise, flipped with probability `flip`. This
        follows Loureiro et al. (2022). In the limit of Gaussian inputs the activation's mean is
        left out, as if it were centred.""",
        kinds=("loss",), positional=_OF_ONE, fields=results.Classification.field_names(),
    ),
    Question(
        "mixture", analysis.evaluate, results.Mixture,
        """The test error of a weighted average of members with their own widths and ridges.

        The last axis of the width, `ridge`, `time` and `weights` lists the members, which have
        independent features. Their other axes broadcast with the other arguments. `subsample`,
        `bootstrap` and `split_data` apply to every member. Traced weights are scaled to sum to
        one.""",
        kinds=("mixture", "terms"), positional={"ridge": ..., "weights": None},
    ),
    Question(
        "phase_map", analysis.phase_map, "xr.Dataset",
        """The fields of `advantage` and `risk` on a grid. Each 1-D argument becomes an axis.

        The other numeric arguments become scalar coordinates, and choices such as `split` become
        attributes. The terms are those of the K-member ensemble. `fields`, such as ["chi"],
        computes only what it names. One of `ridge`, `time`, `k` and `subsample` may be "optimal",
        and is then tuned in each cell. The single model gets its own best ridge or time.""",
        "A data set's spectrum adds the standard errors `total_se` and `chi_se`.",
        positional=_OF_TWO, keywords={"fields": None},
    ),
    Question(
        "boundary", analysis.boundary, "list[pd.DataFrame]",
        """The curves of χ_K = 0 on a `phase_map` with two axes, each as a table of points along it.

        A curve has a point on each line of the grid that it crosses, refined to a root of χ_K.""",
        positional=_OF_TWO,
    ),
    Question(
        "optimal_ridge", analysis.optimum, records.OptimalRidge,
        """The λ between `min_ridge` and `max_ridge` with the least test error.

        Every local minimum on a logarithmic grid is refined to a zero of ∂(total)/∂λ, and compared
        with the two bounds. A bound wins a tie. For a classifier they default to 1e-8 and 1e4.""",
        "For a data set, the search starts by default at the least ridge that can be trusted.",
        searched="ridge", keywords={"k": 1}, bounds=(0, math.inf),
    ),
    Question(
        "optimal_time", analysis.optimum, records.OptimalTime,
        "When to stop gradient flow for the least test error, found as `optimal_ridge` finds λ.",
        "For a data set, the search ends by default where too little regularisation is left.",
        kinds=("time",), searched="time", positional={"ridge": 0, "k": 1}, bounds=(0, math.inf),
    ),
    Question(
        "optimal_subsample", analysis.optimum, records.OptimalSubsample,
        """The share of the rows for each member that gives the least test error.

        It is found as `optimal_ridge` finds λ, by default between 1e-12 and 1.""",
        "For a data set, the search starts by default at one row.",
        kinds=("subsample",), searched="subsample", positional=_OF_ONE,
        keywords={"min_subsample": None, "max_subsample": 1},
    ),
    Question(
        "optimal_k", analysis.optimum, records.OptimalK,
        """The K in 1 … `max_k` with the least test error.

        The risk is not unimodal in K, so every K is tried. The smallest K wins a tie.""",
        "For a data set, the search also stops at `width`.",
        searched="k", positional={"ridge": ...}, keywords={"max_k": DEFAULT_MOST},
    ),
    Question(
        "tuned_advantage", analysis.tuned, records.TunedAdvantage,
        """χ_K with λ tuned separately for the single model and for the ensemble.

        For the plain split of one layer in ridge regression it is never positive (Ruben et al.,
        2024). With `depth` it often is.""",
        searched="ridge", keywords={"k": 2},
    ),
    Question(
        "sign_changes", analysis.sign_changes, "Any",
        """The budgets at which χ_K changes sign, in rising order, by default from N/10⁴ to 10⁴·N.

        For array arguments the result is an object array with one such array in each cell. Two
        changes less than 1.2% apart can be missed, except beside a threshold, where the search is
        finer.""",
        "For a data set the default range keeps to whole features, and to what its rows can tell.",
        searched="budget", positional=_OF_TWO, bounds=(1e-4, 1e4),
    ),
    Question(
        "phase", analysis.phase, "Any",
        """The phase of the paper's section 3.2, from χ_K's signs as P grows from N/100 to 100·N.

        "I" is an advantage and then a disadvantage, "II" only an advantage, "III" a disadvantage
        and then an advantage, and "other" anything else. |χ_K| up to `tolerance` times the target's
        power counts as no sign. The default gives the paper's three phases; at 0 its example of
        phase II is "other".""",
        searched="budget", positional=_OF_TWO, keywords={"tolerance": DEFAULT_TOLERANCE},
        bounds=(1e-2, 1e2),
    ),
)  # fmt: skip
OF_DATA = (
    Question(
        "standard_error", _standard_error, results.StandardError,
        """How much `risk` and χ may be off, from the draw of rows; zero for a given spectrum.

        A corrected prediction adds the method's own error, so that twice this covers real fits.
        χ's is infinite where one model is out of range.""",
        kinds=("terms",), positional=_OF_ONE,
    ),
    Question(
        "classification_error", _classification_error, "Floats",
        """The share of new rows whose largest averaged output is not their class.

        The members are those of `risk`: ridge fits to one-hot targets. Maps have it as "error".""",
        kinds=("classes",), positional=_OF_ONE,
    ),
)  # fmt: skip
