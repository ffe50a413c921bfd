"""The readouts that find their own best ridge or time, at far less cost than a general search."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from rftheory.core import domains
from rftheory.core.evaluation import evaluate
from rftheory.core.model import Model, Setting
from rftheory.core.parameters import Output, Parameter
from rftheory.core.results import Floats
from rftheory.models.readouts import GradientFlow, Readout, Solver
from rftheory.models.sources import Source
from rftheory.solvers.readouts import best

_RANGE = [Parameter(name, domains.ANY) for name in ("low", "high", "fine")]


@dataclass(frozen=True)
class BestRidge(Readout):
    """In place of a ridge it takes a range of them, and gives the lowest local minimum there."""

    outputs, objective, sums_pairs = ("best",), "best", False
    overrides: ClassVar[dict[str, Any]] = {"seconds_per_cost": 1e-6}
    sought: ClassVar[str] = "ridge"

    def arranged(self, parameters: list[Parameter]) -> list[Parameter]:
        return [*(entry for entry in parameters if entry.name != self.sought), *_RANGE]

    def extras(self, source: Source) -> tuple[Output, ...]:
        return ()

    def cell_cost(self, of_source: int) -> int:
        return 4 * of_source

    def solver(self, source: Source) -> Solver:
        return best.best_ridge


@dataclass(frozen=True)
class BestTime(BestRidge):
    kind, needs, sought = "time", GradientFlow.needs, "time"
    overrides: ClassVar[dict[str, Any]] = {"seconds_per_cost": 5e-6}

    def cell_cost(self, of_source: int) -> int:
        return 128 * of_source

    def solver(self, source: Source) -> Solver:
        return best.best_time


def searcher(source: Source, readout: Readout, name: str, setting: Setting) -> BestRidge | None:
    """The one that stands in for this readout of equal members, if any does."""
    if not np.isfinite(setting.arrays.get(source.sizes[-1].name, 0)).all():
        return None
    if (name, readout) == ("time", GradientFlow()):
        return BestTime()
    # A data set's sums are estimates, from which the ridge need not be convex in κ.
    return (
        BestRidge() if (name, readout) == ("ridge", Readout()) and source.kind != "data" else None
    )


def lowest_dip(search: Model, setting: Setting, low: Floats, high: Floats) -> Floats:
    """`search` is the setting's model, with its `searcher` for a readout."""
    model = setting.model
    fine = model.scale("ridge", setting) * 10.0 ** model.decades("ridge")[0]
    cells = replace(setting, model=search).with_arrays(low=low, high=high, fine=fine)
    return evaluate(cells, ["best"], allows_nan=True)["best"]
