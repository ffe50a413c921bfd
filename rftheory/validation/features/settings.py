"""The settings of the random-feature studies."""

import math
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, ClassVar

from pydantic import model_validator

from rftheory.activations.resolution import ActivationLike, resolve
from rftheory.core import checks
from rftheory.core.domains import NONNEGATIVE
from rftheory.core.parameters import (
    CLASSIFIER_PARAMETERS,
    PARAMETERS,
    STEPS,
    checked_loss,
)
from rftheory.core.training import SGD
from rftheory.spectra.modes import Modes
from rftheory.spectra.samples import MOST_ROWS
from rftheory.validation.features import setting_checks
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
    as_axis,
    checked_by,
    real_numbers,
    whole,
    whole_numbers,
)

MOST_TEACHERS = 1000

_OneOrAxis = Annotated[float | Sequence[float], checked_by(setting_checks.one_or_axis)]
_Ridge = Annotated[float, checked_by(setting_checks.finite_ridge)]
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


class _LayerSettings(Settings):
    depth: Annotated[int, checked_by(setting_checks.layer_count)] = 1
    """L, the number of random layers. All but the last are standardised on the training rows. A
    budget is then the single model's width, and the members have as many weights between them."""
    shared_layers: Annotated[int, checked_by(setting_checks.layer_count)] = 0
    """j: the first j layers are common to all members, and count once towards the budget."""


class _InputSettings(Settings):
    variances: Positives | None = None
    """With `input_dim`, the variance of each input, as in `Spectrum.gaussian`. A shorter list whose
    length divides D gives those of equal groups of inputs."""
    test_variances: Annotated[Sequence[float], checked_by(real_numbers, NONNEGATIVE)] | None = None
    """Likewise on the test inputs, which are then shifted. The target function stays the same."""


class _FeatureSettings(_LayerSettings):
    activation: Annotated[ActivationLike, checked_by(lambda _, value: resolve(value))] = "relu"
    """As in `rftheory.risk`. It is really applied."""
    split: Flag = True
    """If true, the members share the budget: with one layer, each has ⌊P/K⌋ features. If false,
    each has P, and K may be inf."""


class EnsembleSettings(_InputSettings, _FeatureSettings, TaskSettings):
    widths: Counts
    """The budgets P."""
    ks: Annotated[
        Sequence[float], checked_by(real_numbers, PARAMETERS["k"].domain_when(is_split=False))
    ] = (1, 2)
    """The numbers of members."""
    weight_variance: Positive = 1.0
    """The variance of θ. The theory for Gaussian inputs has 1."""
    spectrum: Annotated[Modes, checked_by(setting_checks.checked_spectrum)] | None = None
    """A given `Spectrum`, instead of `input_dim` or `data`. The features are then Gaussian, with
    its eigenvalues and any `test_eigenvalues`, and `noise_std` is 0 by default."""
    anova: Flag = False
    """Also estimate the parts of `rftheory.anova`."""
    spectrum_rows: Annotated[int, whole(0, MOST_ROWS)] | None = None
    """With `data`, the rows whose spectrum the result carries for `compare`: 2,000 + 4N by
    default, up to 5,000. 0 leaves it out."""


class _DesignSettings(EnsembleSettings):
    subsample: _OneOrAxis = 1
    """As in `rftheory.risk`. A list adds an axis, here and for the next three."""
    split_data: _OneOrAxis = False
    """As in `rftheory.risk`. Each K must divide `samples`."""
    bootstrap: _OneOrAxis = False
    """If true, each member draws its `subsample` · N rows with replacement."""
    shared_features: _OneOrAxis = 0
    """As in `rftheory.risk`."""


class RidgeSettings(_DesignSettings):
    ridge: Annotated[float | Sequence[float], checked_by(setting_checks.finite_ridges)]
    """λ, or a list of values, which adds an axis. At 0 the fit is the least-norm solution."""
    time: _OneOrAxis = math.inf
    """As in `rftheory.risk`: gradient flow from zero runs for this long. A list adds an axis."""
    teachers: _Teachers = 1
    """For Gaussian inputs, how many targets each fit learns at once. More of them cut the noise of
    every term, and of ξ_Samp most, at little cost."""
    designs: Annotated[Mapping[str, Any], checked_by(setting_checks.named_designs)] | None = None
    """Instead of `ks` and those four, named designs on one axis. Each gives `k` and any of them.
    A mixture gives its members' `shares` of the budget, `ridge_factors` and `weights`, and any of
    the first three. Each may give its own `depth`, and equal members their `shared_layers`."""
    design: Annotated[Any, checked_by(setting_checks.own_design)] | None = None
    """Instead, a `rftheory.Ensemble`. Judge the result by passing its derivation to `compare`."""
    parameters: Annotated[Mapping[str, Any], checked_by(setting_checks.own_values)] | None = None
    """A value for each further symbol of that design. A list adds an axis."""


class SgdSettings(_DesignSettings):
    # SGD has a theory only for equal members.
    designs: ClassVar[None] = None
    design: ClassVar[None] = None
    parameters: ClassVar[None] = None

    ridge: _Ridge
    """λ."""
    training: Annotated[SGD, checked_by(setting_checks.checked_training)] | None = None
    """A `rftheory.SGD`, which trains as in the theory: its batches are fresh, and `weight_variance`
    is 1 by default. Its `batch_size`, `rate` and `iterations` may be lists, and are axes."""
    batch_size: Counts | None = None
    """Without `training`, a number or a list. It is an axis, as `rate` and `iterations` are. A
    member that has fewer rows takes all of them."""
    rate: Positives | None = None
    """The learning rate."""
    iterations: Counts | None = None
    """The number of steps."""
    settings: Annotated[Mapping[str, Any], checked_by(setting_checks.named_descents)] | None = None
    """Instead of those three, named settings such as `PAPER_SETTINGS`, on one axis. Each may also
    give its own value of the next four."""
    momentum: Annotated[float, checked_by(setting_checks.checked_momentum)] = 0.9
    """Of the heavy ball."""
    readout_variance: NonNegative = 0.0
    """v: each of a member's p readout weights starts uniformly, with variance v/p."""
    batches: Annotated[str, checked_by(setting_checks.checked_batches)] = "shuffled"
    """With "shuffled", epochs pass through the rows and drop an incomplete batch. With "fresh",
    each batch is drawn anew, as the theory has it."""
    norm_penalty: NonNegative = 0.0
    """Adds this times the readout's norm, unsquared, to the objective. It needs `noise_std=0`."""
    weight_variance: Positive = 1 / 3
    """The variance of θ."""

    @model_validator(mode="before")
    @classmethod
    def _spell_out_training(cls, given: dict[str, Any]) -> dict[str, Any]:
        if given.get("training") is None:
            return given
        steps = setting_checks.checked_training("training", given["training"]).arguments()
        for name in (name for name in (*STEPS, "settings") if given.get(name) is not None):
            raise ValueError(f"training says how the readout is trained; leave {name} out")
        sizes = as_axis("batch_size", steps.get("batch_size", math.inf)).tolist()
        steps["batch_size"] = [given["samples"] if size == math.inf else size for size in sizes]
        scale = {"weight_variance": 1.0} if given.get("spectrum") is None else {}
        return {"batches": "fresh", **scale} | given | steps

    def assumed_from_paper(self) -> list[str]:
        """The defaults in use that the theory does not share. Named settings are a paper's own."""
        if self.batch_size is None:
            return []
        matters = {
            "momentum": True,
            "batches": min(self.batch_size) < self.samples,
            "weight_variance": self.spectrum is None,
        }
        unsaid = [name for name in matters if matters[name] and name not in self.model_fields_set]
        return [f"{name}={getattr(self, name)!r}" for name in unsaid]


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


class ClassifierSettings(_InputSettings, _LayerSettings):
    samples: TwoOrMore
    """N, the number of training rows."""
    widths: Counts
    """The budgets P. A member of one layer has ⌊P/K⌋ features."""
    ridge: Annotated[Any, checked_by(real_numbers, CLASSIFIER_PARAMETERS[0].domain)]
    """λ, or a list of them."""
    ks: Annotated[Sequence[int], checked_by(whole_numbers, 1, 1000)] = (1, 2)
    """The numbers of members."""
    loss: Annotated[str, checked_by(checked_loss)] = "logistic"
    """"logistic", "hinge" or "square"."""
    input_dim: TwoOrMore | None = None
    """D, for Gaussian inputs."""
    spectrum: Annotated[Any, checked_by(setting_checks.checked_spectrum)] | None = None
    """A given spectrum, for Gaussian features in place of those inputs."""
    activation: Annotated[Any, checked_by(lambda name, value: resolve(value))] = "relu"
    """σ."""
    centred: bool = False
    """Whether to take σ's mean off, as `rftheory.classification`'s limit does in effect."""
    noise_std: NonNegative = 0
    """τ, the noise that is added to the target before its sign is taken."""
    flip: Annotated[float, checked_by(checks.scalar)] = 0
    """The chance that a training label is flipped."""
    test_points: TwoOrMore = 4000
    """Fresh ones are drawn in each trial."""

    def as_regression(self) -> EnsembleSettings:
        """The features and the target, before the target's sign is taken."""
        if self.input_dim is None and self.spectrum is None:
            raise ValueError("give input_dim for Gaussian inputs, or a spectrum")
        shared = {name: value for name, value in self if name in EnsembleSettings.model_fields}
        if "activation" not in self.model_fields_set:
            del shared["activation"]
        return EnsembleSettings.checked(shared)
