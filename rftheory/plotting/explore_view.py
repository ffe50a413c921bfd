"""What the explorer shows at one position of its sliders, computed coarsely or in full."""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from rftheory.analysis import phase_map
from rftheory.core.errors import collected_cautions
from rftheory.core.model import Model

_PIECE_SECONDS, _FEWEST_CELLS = 0.06, 64
_OF_A_PIECE = "in one strip of the map, "


class Picture(NamedTuple):
    """A map on the whole grid, in which each cell has the value of the nearest one computed."""

    dataset: xr.Dataset
    computed: tuple[int, ...]
    cautions: list[str]


@dataclass(frozen=True)
class View:
    """A model, its arguments as `phase_map` takes them, and the options of `plot_phase_map`."""

    model: Model
    values: Mapping[str, Any]
    style: Mapping[str, Any]
    _paces: dict[Any, int] = field(default_factory=dict)

    @cached_property
    def axes(self) -> dict[str, np.ndarray]:
        return {n: self.values[n] for n in self.model.parameters if np.ndim(self.values.get(n, 0))}

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.axes.values()))

    @property
    def quantity(self) -> str:
        return self.style.get("quantity") or self.model.fields[0]

    @property
    def pace(self) -> int:
        """How many cells can be computed between two frames, as the last such piece showed."""
        return self._paces.get(self._workload, _FEWEST_CELLS)

    @cached_property
    def _workload(self) -> frozenset[Any]:
        """What sets a cell's cost: the arguments given, any that is tuned, and counts but K."""
        return frozenset(
            (name, value if isinstance(value, str | int) and name != "k" else type(value))
            for name, value in self.values.items()
        )

    def moved(self, changes: Mapping[str, Any]) -> "View":
        """Defaults are left out, to keep the command short. That of K depends on the question."""
        defaults = {name: p.default for name, p in self.model.parameters.items() if name != "k"}
        values = {
            name: value
            for name, value in {**self.values, **changes}.items()
            if name not in defaults or np.any(value != defaults[name])
        }
        return replace(self, values=values)

    def picture(self, cells: int, is_wanted: Callable[[], bool]) -> Picture | None:
        """From about this many cells. It goes in short pieces, and stops once it is not wanted."""
        share = math.sqrt(max(cells, _FEWEST_CELLS) / math.prod(self.shape))
        taken = {
            name: np.linspace(0, size - 1, min(size, max(2, int(share * size)))).round().astype(int)
            for name, size in zip(self.axes, self.shape, strict=True)
        }
        cut, whole = sorted(taken, key=lambda name: name == self.model.along)
        pieces, left = [], taken[cut]
        with collected_cautions() as cautions:
            while left.size:
                if not is_wanted():
                    return None
                rows, left = np.split(left, [max(1, self.pace // taken[whole].size)])
                began = perf_counter()
                pieces.append(self._map({cut: rows, whole: taken[whole]}, self._fields))
                speed = rows.size * taken[whole].size / (perf_counter() - began)
                self._paces[self._workload] = max(_FEWEST_CELLS, int(speed * _PIECE_SECONDS))
        dataset = xr.concat(pieces, cut, data_vars="minimal") if pieces[1:] else pieces[0]
        computed = tuple(map(len, taken.values()))
        if computed != self.shape:
            nearest = {
                name: np.searchsorted((known[:-1] + known[1:]) / 2, range(size))
                for (name, known), size in zip(taken.items(), self.shape, strict=True)
            }
            coordinates = {n: (n, axis, dataset[n].attrs) for n, axis in self.axes.items()}
            dataset = dataset.isel(nearest).assign_coords(coordinates)
        # Pieces give the same cautions, but a count in one is of that piece alone.
        distinct = {re.sub(r"[\d.,]+", "", caution): caution for caution in cautions}.values()
        said = [_OF_A_PIECE * (cautions.count(one) < len(pieces)) + one for one in distinct]
        return Picture(dataset, computed, said)

    def terms(self, cell: Mapping[str, int]) -> list[tuple[str, float]]:
        """The labels and values of one cell's coordinates, the map's quantity and the outputs."""
        model = self.model
        names = [*model.comparisons[:1], *self._fields[:1], *model.outputs]
        names += [f"{name}_se" for name in model.uncertain]
        with collected_cautions():
            point = self._map(cell, names)
        shown = (point[name] for name in (*cell, *point.data_vars))
        return [(value.long_name, value.item()) for value in shown if not value.ndim]

    @property
    def _fields(self) -> list[str]:
        """The quantity, and what the plot marks on it: thresholds, and where SGD diverges."""
        model = self.model
        is_tuned = self.quantity.removeprefix("single_").removeprefix("best_") in model.parameters
        marks = [name for name, output in model.outputs.items() if output.marked_at is not None]
        diverging = [model.objective] if "rate" in model.parameters else []
        return [model.fields[0] if is_tuned else self.quantity, *marks, *diverging]

    def _map(self, indices: Mapping[str, Any], fields: list[str]) -> xr.Dataset:
        part = {name: self.axes[name][index] for name, index in indices.items()}
        return phase_map(self.model, fields=fields, **{**self.values, **part})


def as_python(view: View) -> str:
    """The call that draws this view, in which `model` stands for its model."""
    quantity = view.quantity
    fields = [f"fields={view._fields!r}"] if quantity in view.model.extras else []
    values = [f"{name}={_written(name, value)}" for name, value in view.values.items()]
    style = [f"{n}={_written(n, v)}" for n, v in {**view.style, "quantity": quantity}.items()]
    grid = f"rf.analysis.phase_map({', '.join(['model', *values, *fields])})"
    return f"rf.plot_phase_map({', '.join([grid, *style])})"


def _written(name: str, value: Any) -> str:
    """An object that has no literal, such as a function, goes by the name of its argument."""
    if isinstance(value, np.ndarray):
        low, high, size = value[0].item(), value[-1].item(), len(value)
        powers = np.log10([low, high]).tolist() if low > 0 else (0, 0)
        ways: list[Any] = [
            (np.arange, (low, high + 1) if high - low == size - 1 else (0,)),
            (np.geomspace, (low, high, size) if low > 0 else (1, 1)),
            (np.logspace, (*powers, size)),
            (np.linspace, (low, high, size)),
        ]
        for function, arguments in ways:
            if np.array_equal(function(*arguments), value):
                return f"np.{function.__name__}{arguments}"
        return repr(value.tolist())
    if isinstance(value, float):
        return repr(float(value)).replace("inf", "np.inf")
    return repr(value) if isinstance(value, str | int | tuple | list) else name
