"""Pools trained by the user's own function, in any framework."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any

import numpy as np
import xarray as xr
from pydantic import SkipValidation

from rftheory.core import checks
from rftheory.core.errors import unknown_name
from rftheory.networks.pools import arrays, inputs, probabilities
from rftheory.networks.pools.findings import checked_ks, pools
from rftheory.networks.pools.kinds import KINDS
from rftheory.validation.running.estimates import Arrays
from rftheory.validation.running.own_code import OwnCodeStudy
from rftheory.validation.running.runner import run_study
from rftheory.validation.running.settings import (
    Counts,
    DataSet,
    Flag,
    NonNegative,
    Settings,
    checked_by,
    takes,
    whole,
)
from rftheory.validation.running.study import RUNTIME_BYTES


def _function(name: str, value: object) -> object:
    if not callable(value):
        raise ValueError(
            f"{name} must be a function (width, seed, data), so this study is set up in Python, "
            "with validation.train_pools"
        )
    return value


def _kind(name: str, value: object) -> object:
    if value is not None and value not in KINDS:
        raise ValueError(unknown_name(name, value, KINDS))
    return value


class TrainingSettings(Settings):
    train: Annotated[Callable[..., Any], checked_by(_function)]
    """A function (width, seed, data) that trains one member on `data.x` and `data.y`. It returns
    the member's predictions for `data.x_test`, and its parameter count."""
    data: DataSet
    """From `load_data`: a table, or images."""
    widths: Counts
    """A pool is trained at each. Their parameter counts should differ by factors near K."""
    ks: Annotated[Sequence[int], checked_by(checked_ks)] = (1, 2, 4)
    """The numbers of members."""
    trials: Annotated[int, whole(2, inputs.MOST_MEMBERS)] = 8
    """The members in each pool."""
    returns: Annotated[str | None, checked_by(_kind)] = None
    """"values", "probabilities", "logits" or "labels". By default, probabilities for classes."""
    tolerance: NonNegative = 0.15
    """How far K members' parameters may be from a budget, as a share of it."""


class TrainingArguments(TrainingSettings):
    out: SkipValidation[str | os.PathLike[str] | None] = None
    """A .nc file. With one, the run keeps its result and each member's predictions, and resumes."""
    client: SkipValidation[Any] = None
    """A `distributed.Client`, whose workers then do the training. It needs `out`."""
    unchanged: Flag = False
    """Reuse the members in `out` without retraining any to check that nothing was edited."""


class TrainingStudy(OwnCodeStudy):
    """The study behind `train_pools`. A unit is one member."""

    kind = "pools"
    declared = TrainingSettings
    function = "train"

    def __init__(self, given: TrainingSettings) -> None:
        super().__init__(given.trials, given.seed)
        self.train, self.data, self.widths = given.train, given.data, sorted(set(given.widths))
        self.ks, self.tolerance = given.ks, given.tolerance
        self.returns = given.returns or (
            "probabilities" if self.data.is_classification else "values"
        )
        self.model = getattr(self.train, "__name__", type(self.train).__name__)

    def settings(self) -> dict[str, Any]:
        """Widths only choose among units, so adding some reuses the pools."""
        return {"train": self.model, "data_digest": self.data.digest}

    def differences(self, stored: Mapping[str, Any]) -> list[str]:
        """A digest may follow the function's name. Retraining is what shows an edit."""
        name = re.sub(" [0-9a-f]{16}$", "", str(stored.get("train")))
        return super().differences({**stored, "train": name})

    def programs(self) -> dict[str, str | None]:
        return dict.fromkeys(f"width-{width}" for width in self.widths)

    def lacks(self, existing: xr.Dataset) -> list[str]:
        return [] if np.isin(existing.width, self.widths).all() else ["widths"]

    def pool(self, width: int) -> list[str]:
        return [f"width-{width}-member-{number}" for number in range(self.trials)]

    def units(self) -> list[str]:
        return [unit for width in self.widths for unit in self.pool(width)]

    def bytes_needed(self) -> int:
        return RUNTIME_BYTES + 2 * (self.data.x.nbytes + self.data.x_test.nbytes)

    def compute(self, unit: str, *needed: Arrays) -> Arrays:
        width, seed = int(unit.split("-")[1]), int(self.seed_of(unit).generate_state(1)[0] // 2)
        found, name = self.train(width, seed, self.data), f"what train returned at width {width}"
        if not isinstance(found, tuple) or len(found) != 2:
            raise ValueError(
                "train must return two things: its predictions for data.x_test, and its number of "
                "parameters"
            )
        members = arrays.as_members(name, found[0], len(self.data.x_test))
        if len(members) > 1:
            raise ValueError(f"{name} must be (row, output); got the shape {np.shape(found[0])}")
        # Refused at the first member, and not after all of them have trained.
        arrays.check_predicted(name, members, may_be_logits=self.returns != "values")
        probabilities.check_kind(name, members, self.returns, "returns")
        count = checks.whole_number("the parameter count that train returns", found[1], 10**15)
        return {"test": members[0], "parameters": np.array(count)}

    def combine(self, result_of: Callable[[str], Arrays]) -> xr.Dataset:
        predictions: dict[int, Any] = {}
        widths: dict[int, int] = {}
        for width in self.widths:
            members = list(map(result_of, self.pool(width)))
            size, *others = {int(member["parameters"]) for member in members}
            if others or size in widths:
                raise ValueError(
                    f"train must give each width one parameter count of its own, and width {width} "
                    f"has {sorted([size, *others])}; return the count of that width's network"
                )
            predictions[size], widths[size] = [member["test"] for member in members], width
        classes = self.data.classes if arrays.is_text(members[0]["test"]) else None
        found = pools(
            predictions,
            self.data.y_test,
            self.ks,
            kind=self.returns,
            tolerance=self.tolerance,
            classes=classes,
        ).dataset
        found = found.assign_coords(width=("parameters", [widths[size] for size in sorted(widths)]))
        return found.assign_attrs(self.data.description(), model=self.model)


@takes(TrainingArguments)
def train_pools(given: TrainingArguments) -> xr.Dataset:
    """Train pools with your own function, and compare K narrow networks with one wide one.

    `rftheory.Pools(result)` gives the tables and forecasts, and `report(result)` the plots too.
    """
    study = TrainingStudy(given)
    if given.out is None and given.client is not None:
        raise ValueError("a run on a cluster stores its members; name a .nc file with out=")
    if given.out is None:
        return study.run()
    return run_study(study, given.out, client=given.client, unchanged=given.unchanged)
