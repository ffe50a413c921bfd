"""The one table of parameters and outputs. Checks, labels, help and options all read it."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from rftheory.core import domains
from rftheory.core.domains import Domain
from rftheory.core.errors import unknown_name


@dataclass(frozen=True, init=False)
class Parameter:
    """A numeric argument of a model. It broadcasts, and can be an axis of a map.

    Args:
        name: Its keyword.
        domain: "positive", "nonnegative", "fraction" (0 to 1), "count" (1, 2, …) or "real".
        default: Without one, a value is required.
        symbol: LaTeX for the axes of plots, without the dollar signs.
        label: A few words of plain text, for files and plots.
        description: A sentence, for help.
        instead_of: The parameter that this one is another way of giving.
        of_design: Whether it shapes only the ensemble. The single model that χ compares it with
            then takes the default.
        is_optional: Whether the kernel and the maps do without it when it has its default, or
            if it has none, when it is not given.
    """

    name: str
    domain: Domain
    default: float | None
    symbol: str
    label: str
    description: str
    instead_of: str | None
    of_design: bool
    is_optional: bool

    def __init__(
        self,
        name: str,
        domain: str | Domain = "positive",
        default: float | None = None,
        symbol: str = "",
        label: str = "",
        description: str = "",
        instead_of: str | None = None,
        of_design: bool = False,
        is_optional: bool = False,
    ) -> None:
        if not isinstance(domain, Domain) and domain not in domains.NAMED:
            raise ValueError(unknown_name(f"domain of {name}", domain, domains.NAMED))
        if of_design and default is None:
            raise ValueError(f"{name} needs a default, which is its value for the single model")
        vars(self).update(
            name=name,
            domain=domain if isinstance(domain, Domain) else domains.NAMED[domain],
            default=default,
            symbol=symbol,
            label=label or name,
            description=description or label,
            instead_of=instead_of,
            of_design=of_design,
            is_optional=is_optional,
        )

    def domain_when(self, is_split: bool) -> Domain:
        """Its domain. Without a split of the budget, that of `k` includes infinity."""
        is_unbounded = self.name == "k" and not is_split
        return replace(self.domain, allows_infinity=True) if is_unbounded else self.domain


@dataclass(frozen=True)
class Output:
    """A number that a model computes.

    Args:
        name: Its key in what the kernel returns.
        symbol: LaTeX for the axes of plots, without the dollar signs.
        label: A few words of plain text, for files and plots.
        signed: Whether it is drawn in diverging colours.
        axes: The names of any last axes that it has in each cell, such as a mixture's members.
        marked_at: If it is given, plots of a map draw a dashed line where the output has this
            value.
    """

    name: str
    symbol: str = ""
    label: str = ""
    signed: bool = False
    axes: tuple[str, ...] = ()
    marked_at: float | None = None


class Chosen(NamedTuple):
    """What a choice means: the numbers that a kernel gets, and the attributes that a map keeps."""

    numbers: Mapping[str, Any]
    attributes: Mapping[str, Any]


@dataclass(frozen=True)
class Choice:
    """An argument that is one fixed choice for a whole call, such as the activation."""

    name: str
    default: Any
    description: str
    resolve: Callable[[Any], Chosen]
    from_text: Callable[[str], Any] = field(default=str)
    """Reads it from the command line. A choice whose default is a bool becomes a flag there."""
    text_help: str = ""


_USE_MPMATH = "use derive().evaluate"
_RATIO = replace(
    domains.POSITIVE, if_infinite="For that regime use derive().limit", if_extreme=_USE_MPMATH
)
_AMPLITUDE = domains.NONNEGATIVE
_RIDGE = Domain("zero or positive", 1e-60, 1e60, allows_zero=True, allows_infinity=True)
_TIME = Domain("zero or positive", 1e-30, 1e30, allows_zero=True, allows_infinity=True)
_STEPS = replace(
    domains.COUNT, meaning="a whole number of steps", largest=1e6, allows_zero=True,
    if_extreme="for longer training, use time: gradient flow costs the same at any length",
)  # fmt: skip
MOST_LAYERS = 64
_DEPTH = replace(
    domains.COUNT, meaning=f"a whole number of layers from 1 to {MOST_LAYERS}", largest=MOST_LAYERS,
    most=MOST_LAYERS,
)  # fmt: skip
_SHARED = replace(_DEPTH, meaning="a whole number of layers, below depth", allows_zero=True)
_BATCH = replace(domains.COUNT, allows_infinity=True)
_MOMENTUM = replace(domains.FRACTION, meaning="at least 0 and below 1", most=1 - 1e-6)
_FLIP = replace(domains.FRACTION, meaning="from 0 to 0.49", most=0.49)
_MEMBERS = replace(
    domains.COUNT, meaning="a whole number of members, at least 1 (or inf, with split=False)"
)

PARAMETERS = {parameter.name: parameter for parameter in (
    Parameter(
        "p_over_n", _RATIO, None, "P/N", "budget P/N",
        "The whole budget of features P over the number of samples N.",
    ),
    Parameter(
        "p_over_d", _RATIO, None, "P/D", "budget P/D",
        "P/D, instead of P/N, to sweep N at a fixed width.", instead_of="p_over_n",
    ),
    Parameter(
        "n_over_d", _RATIO, None, "N/D", "samples N/D",
        "The number of samples N over the input dimension D.",
    ),
    Parameter("width", "positive", None, "P", "budget P", "The whole budget of features P."),
    Parameter("samples", "positive", None, "N", "samples N", "The number of training samples N."),
    Parameter("input_dim", "positive", 1, "D", "input dimension D", "D, the unit of the ridge."),
    Parameter(
        "ridge", _RIDGE, None, r"\lambda", "ridge λ",
        "λ in the loss ‖y − f‖²/N + (pλ/D)‖a‖² of a member with p features. 0 and inf mean the "
        "limits.",
    ),
    Parameter("k", _MEMBERS, 1, "K", "members K", "The number of members K."),
    Parameter(
        "subsample", domains.SHARE, 1, r"\varphi", "share of the rows φ",
        "φ: each member trains on its own random φN of the rows. They are drawn without "
        "replacement, unless `bootstrap` is true.", of_design=True,
    ),
    Parameter(
        "bootstrap", domains.FLAG, False, "", "bootstrap",
        "If true, each member draws its φN rows with replacement, as scikit-learn's bagging does.",
        of_design=True, is_optional=True,
    ),
    Parameter(
        "split_data", domains.FLAG, False, "", "split data",
        "If true, the rows are divided among the members, N/K to each.", of_design=True,
    ),
    Parameter(
        "shared_features", replace(domains.FRACTION, smallest=1e-12), 0, "f", "shared features f",
        "f: this share of each member's features is common to all members, and counts once "
        "towards the budget.", of_design=True,
    ),
    Parameter(
        "depth", _DEPTH, 1, "L", "layers L",
        "L: the number of random layers in each model. The budget is then the single model's "
        "width, and the members have as many weights between them.", is_optional=True,
    ),
    Parameter(
        "shared_layers", _SHARED, 0, "j", "shared layers j",
        "j: the first j layers are common to all members, and count once towards the budget.",
        of_design=True,
    ),
    Parameter(
        "time", _TIME, math.inf, "t", "training time t",
        "How long gradient flow runs from a zero readout. It acts much like a further ridge of "
        "1/t, and inf means until it has converged. A model of width p runs at the rate "
        "D/(2p).", is_optional=True,
    ),
    Parameter(
        "rate", "positive", None, r"\mathrm{rate}", "learning rate",
        "The learning rate of SGD, whose objective is the loss over the number of outputs.",
    ),
    Parameter("iterations", _STEPS, None, "T", "steps T", "The number of steps of SGD."),
    Parameter(
        "batch_size", _BATCH, math.inf, "b", "batch size b",
        "The rows in each batch, drawn afresh at each step. inf means all of a member's rows.",
    ),
    Parameter("momentum", _MOMENTUM, 0, r"\mu", "momentum μ", "The heavy ball's momentum."),
    Parameter(
        "readout_variance", _AMPLITUDE, 0, "v", "variance of the start v",
        "v: each of a member's p readout weights starts with variance v/p.",
    ),
    Parameter(
        "signal", _AMPLITUDE, 1, "F", "linear target norm F",
        "F, the norm of the target's linear part.",
    ),
    Parameter(
        "noise_std", _AMPLITUDE, 1, r"\tau", "label noise τ",
        "τ, the standard deviation of the noise on each training label.",
    ),
    Parameter(
        "nonlinear", _AMPLITUDE, 0, r"F_\star", "nonlinear target norm F★",
        "F★, the norm of the target's nonlinear part.",
    ),
    Parameter(
        "flip", _FLIP, 0, r"\varepsilon", "share of flipped labels ε",
        "ε: for a classifier, the chance that a training label is flipped.",
    ),
    Parameter(
        "mu_ratio", replace(_AMPLITUDE, smallest=1e-12, largest=1e12), None, r"\mu_\star/\mu_1",
        "nonlinearity μ★/μ₁", "μ★/μ₁. If it is given, the activation supplies only μ₁.",
        is_optional=True,
    ),
)}  # fmt: skip

OUTPUTS = {output.name: output for output in (
    Output("chi", r"\chi_K", "memory-split advantage χ", signed=True),
    Output("increment", r"\Delta\chi_K", "advantage over K − 1 members", signed=True),
    Output("ensemble_gain", label="ensemble gain", signed=True),
    Output("shrinkage_cost", label="shrinkage cost"),
    Output("bias", r"\xi_\mathrm{Bias}", "squared bias"),
    Output("samp", r"\xi_\mathrm{Samp}", "sampling variance"),
    Output("init", r"\xi_\mathrm{Init}", "initialisation variance"),
    Output("noise", r"\xi_\mathrm{Noise}", "noise variance"),
    Output("variance", label="variance"),
    Output("total", label="test error"),
    Output("train", label="training error"),
    Output("error", label="classification error"),
    Output("vote_error", label="error of a majority vote"),
    Output("log_loss", label="test log-loss"),
    Output("train_error", label="a member's training error"),
    Output("from_start", label="variance from the readout's random start"),
    Output("from_batches", label="variance from the draw of batches"),
    Output("noise_from_batches", label="the part of that which label noise drives"),
    Output("largest_rate", label="largest stable rate"),
    Output("member_width", "p", "a member's width, in the unit of the budget"),
    Output("kappa", r"\kappa", "effective ridge κ"),
    Output("df", r"\mathrm{df}", "degrees of freedom"),
    Output("df2", r"\mathrm{df}_2", "second degrees of freedom"),
    Output("disagreement", label="disagreement of two members"),
    Output("total_se", label="standard error of the test error"),
    Output("chi_se", label="standard error of χ"),
)}  # fmt: skip

LOSSES = ("logistic", "hinge", "square")


def checked_loss(name: str, loss: Any) -> str:
    if not isinstance(loss, str) or loss not in LOSSES:
        raise ValueError(unknown_name(name, loss, LOSSES))
    return loss


LOSS = Choice(
    "loss",
    "logistic",
    "The members are classifiers with this loss: logistic, hinge or square. χ then compares "
    "classification errors, and the label noise defaults to 0.",
    lambda loss: Chosen({}, {"loss": checked_loss("loss", loss)}),
)
OPTIONAL_LOSS = (replace(LOSS, default=None), PARAMETERS["flip"])
_NO_RIDGELESS = "for the classifier of largest margin, use the hinge loss at 1e-10"
CLASSIFIER_PARAMETERS = (
    replace(
        PARAMETERS["ridge"],
        domain=Domain(f"positive and finite ({_NO_RIDGELESS})", 1e-12, 1e4),
        description="λ in the loss Σℓ(yf)/N + (pλ/D)‖a‖² of a member with p features.",
    ),
    PARAMETERS["k"],
    replace(PARAMETERS["noise_std"], default=0),
    PARAMETERS["flip"],
)

ROWS = ("subsample", "bootstrap", "split_data")
DESIGN = ("subsample", "split_data", "shared_features", "bootstrap")
LAYERS = ("depth", "shared_layers")
STATE = ("kappa", "df", "df2", "disagreement")
STEPS = ("rate", "iterations", "batch_size", "momentum", "readout_variance")
# Adlam and Pennington's parts of the variance. Their names are too common to stand in `OUTPUTS`.
ANOVA = (
    Output("p", "V_P", "variance from the learner alone"),
    Output("x", "V_X", "variance from the training inputs alone"),
    Output("px", "V_{PX}", "variance from the learner and the inputs together"),
    Output("x_noise", r"V_{X\varepsilon}", "variance from the inputs and the label noise together"),
    Output("px_noise", r"V_{PX\varepsilon}", "variance from all three together"),
)

TABLE: Mapping[str, Parameter | Output] = {**PARAMETERS, **OUTPUTS}
OF_ROWS = ("samp", "x", "px")
"""The terms that only a second set of training rows can show."""
