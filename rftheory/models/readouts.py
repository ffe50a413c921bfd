"""How a member's readout is fitted: solved for, by gradient flow, or to a margin loss."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from rftheory.core import domains
from rftheory.core.model import Setting
from rftheory.core.parameters import CLASSIFIER_PARAMETERS, LOSS, Choice, Output, Parameter
from rftheory.core.results import Floats, Risk
from rftheory.models.sources import Need, Source
from rftheory.solvers.engine import Fields, Setup
from rftheory.solvers.readouts import classifier, flow

Solver = Callable[[Setup], Fields]


def with_stopping(ridge: Any, time: Any) -> Floats:
    """The ridge that regularises about as much as this one does with this stopping time."""
    with np.errstate(divide="ignore"):
        return np.asarray(ridge + np.reciprocal(np.asarray(time, np.float64)))


def common_name(name: str) -> str:
    """A mixture has `time_1`, `time_2` and so on."""
    head, _, number = name.rpartition("_")
    return head if number.isdigit() else name


def endless(parameters: list[Parameter], *names: str) -> list[Parameter]:
    """Those of these names may then be infinite."""
    return [
        replace(entry, domain=replace(entry.domain, meaning="positive", allows_infinity=True))
        if entry.name in names
        else entry
        for entry in parameters
    ]


@dataclass(frozen=True)
class Readout:
    """Ridge regression. The other readouts say how they differ from it."""

    kind: ClassVar[str] = "ridge"
    """Its key in the table of combinations."""
    name: ClassVar[str] = ""
    """What maps call a model that is not one of regression."""
    outputs: ClassVar[tuple[str | Output, ...]] = Risk.field_names()
    objective: ClassVar[str] = "total"
    choices: ClassVar[tuple[Choice, ...]] = ()
    needs: ClassVar[tuple[Need, ...]] = ("table",)
    sums_pairs: ClassVar[bool] = True
    """Whether its fields carry the `Standing` by which χ is found."""
    overrides: ClassVar[dict[str, Any]] = {}
    """The attributes of `Model` that it decides."""

    def arranged(self, parameters: list[Parameter]) -> list[Parameter]:
        """The other parts' parameters, with its own. Here a budget and the rows may be infinite."""
        return endless(parameters, "p_over_n", "p_over_d", "width", "n_over_d", "samples")

    def extras(self, source: Source) -> tuple[Output, ...]:
        return source.extras

    def cell_cost(self, of_source: int) -> int:
        return of_source

    def solver(self, source: Source) -> Solver:
        return source.ridge_readout

    def tuned(
        self, source: Source, setting: Setting, fields: Collection[str], is_traced: bool
    ) -> Solver:
        """`solver` for one call. If that `is_traced`, the setting lacks the traced arguments."""
        return self.solver(source)

    def as_ridge(self, source: Source, setting: Setting) -> dict[str, Floats]:
        """The arguments of the ridge fit that regularises about as much."""
        return setting.arrays

    def in_range(self, source: Source, setting: Setting | None) -> None:
        """It is asked first without a setting, when the model is made."""

    def cautions(self, setting: Setting, compares: bool) -> Iterable[str]:
        return ()

    def trusted_range(self, name: str, setting: Setting) -> tuple[ArrayLike, ArrayLike] | None:
        """If it is not the source's."""
        return None


@dataclass(frozen=True)
class GradientFlow(Readout):
    kind, needs, overrides = "time", ("table", "modes"), {"rounding": 1e-10}

    def cell_cost(self, of_source: int) -> int:
        return 32 * of_source

    def solver(self, source: Source) -> Solver:
        return flow.GradientFlow()

    def tuned(
        self, source: Source, setting: Setting, fields: Collection[str], is_traced: bool
    ) -> Solver:
        names = (name for name in setting.model.parameters if common_name(name) == "time")
        return flow.GradientFlow(any(np.isinf(setting.arrays.get(n, np.inf)).any() for n in names))

    def as_ridge(self, source: Source, setting: Setting) -> dict[str, Floats]:
        arrays = setting.arrays
        return {
            name: with_stopping(array, arrays.get(name.replace("ridge", "time"), np.inf))
            if common_name(name) == "ridge"
            else array
            for name, array in arrays.items()
            if common_name(name) != "time"
        }


_SIZE = domains.Domain("positive and finite", 1e-6, 1e12)
_SIZED = ("p_over_n", "p_over_d", "n_over_d", "width", "samples", "signal")
_NEED_TWO_MEMBERS = {"bias", "variance", "own_variance", "ensemble_gain", "shrinkage_cost"}
_LEAST_SEARCHED = 1e-8


@dataclass(frozen=True)
class MarginLoss(Readout):
    """Classifiers of the sign of the target."""

    kind, name, objective, choices = "loss", "classifier", "error", (LOSS,)
    needs, sums_pairs = ("modes",), False
    outputs = (
        "error", "vote_error", "log_loss", "train_error",
        Output("bias", label="error of endless members"),
        Output("variance", label="error that endless members would remove"),
        Output("separability", label="one model separates the rows", marked_at=1),
    )  # fmt: skip
    overrides: ClassVar[dict[str, Any]] = {
        "rounding": 1e-9,
        "seconds_per_cost": 4e-6,
        "search_decades": (-8, 2),
        "if_nan": "its equations did not converge there; move that point a little, or raise the "
        "ridge",
    }

    def arranged(self, parameters: list[Parameter]) -> list[Parameter]:
        sized = [replace(entry, domain=_SIZE) for entry in parameters if entry.name in _SIZED]
        taken = {entry.name for entry in (*sized, *CLASSIFIER_PARAMETERS)}
        others = (
            replace(entry, is_optional=True) for entry in parameters if entry.name not in taken
        )
        return [*sized, *CLASSIFIER_PARAMETERS, *others]

    def extras(self, source: Source) -> tuple[Output, ...]:
        return (
            Output("reach", "V", "how far a row can move its own score"),
            Output("margin_mean", "m", "the part of a margin that follows the label"),
            Output("margin_variance", "v", "the variance of a margin"),
            Output(
                "own_variance", r"\sigma_\mathrm{own}^2", "the variance that members do not share"
            ),
        )

    def cell_cost(self, of_source: int) -> int:
        return 504

    def solver(self, source: Source) -> Solver:
        return classifier.MarginLoss(LOSS.default)

    def tuned(
        self, source: Source, setting: Setting, fields: Collection[str], is_traced: bool
    ) -> Solver:
        splits_error = not _NEED_TWO_MEMBERS.isdisjoint(fields)
        return classifier.MarginLoss(setting.recorded["loss"], splits_error)

    def in_range(self, source: Source, setting: Setting | None) -> None:
        source.check_signs(setting)

    def trusted_range(self, name: str, setting: Setting) -> tuple[ArrayLike, ArrayLike] | None:
        low, high = setting.model.parameters[name].domain.ends
        return (_LEAST_SEARCHED if name == "ridge" else low), high
