"""Where ridge regression finds its own best ridge, which is far cheaper than a general search."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from rftheory.core import domains
from rftheory.core.evaluation import evaluate
from rftheory.core.model import Model, Setting
from rftheory.core.parameters import Output, Parameter
from rftheory.core.results import Floats
from rftheory.models.readouts import Readout, Solver
from rftheory.models.sources import Source
from rftheory.solvers.readouts.best_ridge import best_ridge

_RANGE = [Parameter(name, domains.ANY) for name in ("low", "high", "fine")]


@dataclass(frozen=True)
class BestRidge(Readout):
    """In place of a ridge it takes a range of them, and gives the lowest local minimum there."""

    outputs, objective, needs, sums_pairs = ("best",), "best", ("modes",), False
    overrides: ClassVar[dict[str, Any]] = {"seconds_per_cost": 1e-6}

    def arranged(self, parameters: list[Parameter]) -> list[Parameter]:
        return [*(entry for entry in parameters if entry.name != "ridge"), *_RANGE]

    def extras(self, source: Source) -> tuple[Output, ...]:
        return ()

    def cell_cost(self, of_source: int) -> int:
        return 4 * of_source

    def solver(self, source: Source) -> Solver:
        return best_ridge


def is_explicit(source: Source, setting: Setting) -> bool:
    """Whether the ridge is an explicit and convex function of κ in all these cells."""
    arrays = setting.arrays
    return (
        source.kind != "data"
        and not np.any(arrays.get("bootstrap", 0))
        and bool(np.isfinite(arrays[source.sizes[-1].name]).all())
    )


def lowest_dip(searcher: Model, setting: Setting, low: Floats, high: Floats) -> Floats:
    """`searcher` is the setting's model, with the readout `BestRidge`."""
    model = setting.model
    fine = model.scale("ridge", setting) * 10.0 ** model.decades("ridge")[0]
    cells = replace(setting, model=searcher).with_arrays(low=low, high=high, fine=fine)
    return evaluate(cells, ["best"], allows_nan=True)["best"]
