"""Who the members are: K equal ones that share a budget, or a list of unlike ones."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np

from rftheory.core import checks, domains
from rftheory.core.model import Setting
from rftheory.core.parameters import (
    DESIGN,
    LAYERS,
    OUTPUTS,
    PARAMETERS,
    ROWS,
    STATE,
    Choice,
    Output,
    Parameter,
)
from rftheory.core.results import Floats
from rftheory.models import combinations
from rftheory.models.readouts import common_name
from rftheory.models.sources import Extent, Need, Source
from rftheory.solvers.budgets import budget_of
from rftheory.solvers.rows import Rows

MOST_MEMBERS = 100
_LEAST_SIZE = 1e-15
_WEIGHT = Parameter(
    "weight", domains.REAL, 1, "v", "weight v", "The weights are scaled to sum to one."
)


def member_sizes(
    source: Source, setting: Setting, budget: Any, samples: Any, **changes: Any
) -> tuple[Floats, Floats]:
    """The width and the rows of each of the setting's equal members."""
    cells = {"k": np.ones(()), **setting.arrays, **setting.numbers, **changes}
    with np.errstate(invalid="ignore"):
        width = budget_of(cells, source.input_dim).width(budget)
    return np.where(np.isinf(budget), np.inf, width), np.asarray(
        Rows.of(cells, cells["k"]).size(samples)
    )


@dataclass(frozen=True)
class Members:
    """K equal ones, in any built-in design."""

    kind: ClassVar[str] = "equal"
    """Its key in the table of combinations."""
    name: ClassVar[str] = ""
    outputs: ClassVar[tuple[Output, ...]] = ()
    extras: ClassVar[tuple[Output, ...]] = tuple(OUTPUTS[name] for name in ("member_width", *STATE))
    choices: ClassVar[tuple[Choice, ...]] = (checks.SPLIT,)
    needs: ClassVar[tuple[Need, ...]] = ()
    overrides: ClassVar[dict[str, Any]] = {}

    @property
    def cell_cost(self) -> int:
        return 1

    def parameters(self, source: Source) -> list[Parameter]:
        own = (PARAMETERS[name] for name in ("ridge", "k", *DESIGN, *LAYERS, "time"))
        return [*source.sizes, *own, *source.target]

    def in_range(self, setting: Setting) -> None:
        arrays = setting.arrays
        if "split_data" not in arrays:
            return
        for name in ("subsample", "bootstrap"):
            is_asked = arrays.get(name, neutral := PARAMETERS[name].default) != neutral
            if np.any((arrays["split_data"] > 0) & is_asked):
                combinations.check(["split_data", name])
        if np.any((arrays["split_data"] > 0) & np.isinf(arrays.get("k", 1))):
            raise ValueError(
                "split_data leaves no rows for infinitely many members; use a finite k"
            )

    def extent(self, source: Source, setting: Setting, compares: bool) -> Extent | None:
        if not setting.arrays.keys() >= {size.name for size in source.sizes}:
            return None
        budget, samples = source.measures(setting.arrays)
        width, rows = member_sizes(source, setting, budget, samples)
        usable = np.minimum(budget, samples) if compares else np.minimum(width, rows)
        return Extent(usable, width, rows, setting.arrays.get("ridge"))

    def thresholds(self, source: Source, name: str, setting: Setting) -> list[Floats]:
        """Where the single model's width or a member's meets its rows, or either meets the rank."""
        if name not in (*(size.name for size in source.sizes), *DESIGN):
            return []

        def ratios(is_single: bool, value: Any) -> Floats:
            sizes = source.measures(setting.arrays | {name: value})
            sizes = sizes if is_single else member_sizes(source, setting, *sizes, **{name: value})
            width, rows, _ = np.broadcast_arrays(*sizes, setting.arrays["k"])
            return np.stack([rows / width, source.rank / width, source.rank / rows])

        places = [] if name in DESIGN else _where_one(name, partial(ratios, True))
        is_linear = setting.arrays.keys().isdisjoint(["depth", "bootstrap"])
        solve = partial(_where_one, name) if is_linear else _bisected
        return places + solve(partial(ratios, False))


def _where_one(name: str, ratios: Callable[[Any], Floats]) -> list[Floats]:
    """The inverse of a member's width is linear in f, and any other size in its parameter."""
    if name == "shared_features":
        first, rise = (start := ratios(0.0)), ratios(1.0) - start
        return list(np.where(rise != 0, (1 - first) / np.where(rise != 0, rise, 1), 0))
    pairs = zip(ratios(1.0), ratios(2.0), strict=True)
    return [np.where(b < a, a, 1 / a) for a, b in pairs if not np.allclose(a, b, atol=0)]


def _bisected(ratios: Callable[[Any], Floats]) -> list[Floats]:
    """At depth or with the bootstrap the sizes are not linear, but each ratio is monotonic."""
    places, at_low = [], ratios(_LEAST_SIZE) > 1
    for index in np.flatnonzero(
        (at_low != (ratios(1 / _LEAST_SIZE) > 1)).reshape(3, -1).any(axis=1)
    ):
        low, high = np.array(_LEAST_SIZE), np.array(1 / _LEAST_SIZE)
        for _ in range(60):
            is_low = (ratios(middle := np.sqrt(low * high))[index] > 1) == at_low[index]
            low, high = np.where(is_low, middle, low), np.where(is_low, high, middle)
        places.append(high)
    return places


@dataclass(frozen=True)
class Mixture(Members):
    """Each member's budget, ridge, weight and time is a parameter of its own."""

    count: int
    is_optimal: bool
    budget: str
    """The way in which each member's width is given."""

    kind = name = "mixture"
    choices, needs = (), ("modes",)
    extras = (
        *(replace(OUTPUTS[name], axes=("member",)) for name in STATE[:3]),
        replace(OUTPUTS["disagreement"], axes=("member", "other")),
    )
    outputs = (
        Output("weights", label="weight", signed=True, axes=("member",)),
        Output("error_products", label="product of errors", signed=True, axes=("member", "other")),
    )
    overrides: ClassVar[dict[str, Any]] = {
        "if_nan": "some members predict so nearly alike that weights which tell them apart are "
        "lost to rounding. Make them differ more: beside ridge=inf, a ridge of 1e3 acts as any "
        "larger one"
    }

    def __post_init__(self) -> None:
        checks.whole_number("the number of members", self.count, MOST_MEMBERS)

    @property
    def cell_cost(self) -> int:
        return 1 + self.count**2

    def parameters(self, source: Source) -> list[Parameter]:
        weight = [] if self.is_optimal else [_WEIGHT]
        own = (
            Parameter(
                f"{entry.name}_{number}", entry.domain, entry.default,
                re.sub("(?=/)|$", f"_{{{number}}}", entry.symbol, count=1),
                f"member {number}'s {entry.label}", is_optional=entry.is_optional,
            )
            for entry in (PARAMETERS[self.budget], PARAMETERS["ridge"], *weight, PARAMETERS["time"])
            for number in range(1, self.count + 1)
        )  # fmt: skip
        return [*own, *self.shared(source)]

    @staticmethod
    def shared(source: Source) -> list[Parameter]:
        return [source.sizes[-1], *(PARAMETERS[name] for name in (*ROWS, "depth")), *source.target]

    def in_range(self, setting: Setting) -> None:
        super().in_range(setting)
        weights = _each(setting, "weight")
        if len(weights) == self.count and np.any(sum(weights) == 0):
            raise ValueError("the weights sum to zero, so they cannot be scaled to one; change one")

    def extent(self, source: Source, setting: Setting, compares: bool) -> Extent | None:
        widths, ridges = _each(setting, "width"), _each(setting, "ridge")
        if not widths or "samples" not in setting.arrays:
            return None
        rows = Rows.of(setting.arrays, self.count).size(setting.arrays["samples"])
        samples, *listed = np.broadcast_arrays(rows, *widths, *ridges)
        width, ridge = np.split(np.stack(listed), [len(widths)])
        is_whole = len(widths) == len(ridges) == self.count
        return Extent(np.minimum(width, samples), width, samples, ridge if is_whole else None)

    def thresholds(self, source: Source, name: str, setting: Setting) -> list[Floats]:
        return []


def _each(setting: Setting, name: str) -> list[Floats]:
    return [array for key, array in setting.arrays.items() if common_name(key) == name]
