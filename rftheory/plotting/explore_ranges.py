"""The axes and the sliders' positions that the explorer offers, for any model's parameters."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from rftheory.analysis.maps import on_grid
from rftheory.core import domains
from rftheory.core.model import Model
from rftheory.core.parameters import Parameter
from rftheory.models.readouts import common_name

# The low end, the start for one that has no default, and the high end.
_KNOWN = {
    "p_over_n": (1e-2, 2, 1e2), "p_over_d": (1e-1, 20, 1e3), "n_over_d": (1e-1, 10, 1e2),
    "width": (10, 200, 1e4), "samples": (10, 100, 1e4), "ridge": (1e-6, 1e-2, 1e2),
    "time": (1e-1, 100, 1e6), "rate": (1e-6, 1e-3, 1), "iterations": (1, 100, 1e4),
    "batch_size": (1, 32, 1e3), "depth": (1, 1, 8), "shared_layers": (0, 0, 7),
}  # fmt: skip
_IN_A_DECADE = (1, 1.3, 1.6, 2, 2.5, 3, 4, 5, 6, 8)
_POINTS, _POINTS_IF_COSTLY, _COSTLY, _MOST_COUNTED = 201, 61, 100, 50


class Span(NamedTuple):
    """An axis. It is logarithmic if it is positive, and has no `points` if it is whole."""

    low: float
    high: float
    points: int | None

    def values(self) -> np.ndarray:
        if self.points is None:
            return np.arange(self.low, self.high + 1)
        return (np.geomspace if self.low > 0 else np.linspace)(self.low, self.high, self.points)


def start_of(parameter: Parameter) -> Any:
    """Where a slider starts, if no value is given. None leaves an optional parameter out."""
    if parameter.name == "k":
        return 2
    if parameter.default is not None or parameter.is_optional:
        return parameter.default
    return _KNOWN.get(common_name(parameter.name), (1, min(1, parameter.domain.most / 2)))[1]


def free_parameters(model: Model, values: Mapping[str, Any]) -> list[Parameter]:
    """Those that have no value yet, in any of the ways to give them."""
    given = {p.instead_of or name for name, p in model.parameters.items() if name in values}
    return [p for name, p in model.parameters.items() if name not in given and not p.instead_of]


def missing_axes(model: Model, values: Mapping[str, Any]) -> dict[str, Span]:
    """Until there are two axes, the next free parameter becomes one. Required ones go first."""
    needed = 2 - sum(np.ndim(values[name]) > 0 for name in values.keys() & model.parameters.keys())
    free = free_parameters(model, values)
    candidates = [p for p in free if p.domain is not domains.FLAG]
    if not 0 <= needed <= len(candidates):
        raise ValueError(
            f"the map needs exactly two axes; give two of {', '.join(model.parameters)} a range of "
            "values, and the others one value or none"
        )
    candidates.sort(key=lambda p: p.default is not None or p.is_optional)
    ends = {p.name: _ends(p, start_of(p)) for p in candidates[:needed]}
    # What a data set can tell about one axis is least at the far end of the other.
    probe = {p.name: start_of(p) for p in free} | {name: high for name, (_, high) in ends.items()}
    for name, value in values.items():
        is_tuned = name in model.parameters and isinstance(value, str)
        probe[name] = start_of(model.parameters[name]) if is_tuned else value
    spans = {}
    for name, (low, high) in ends.items():
        _, setting = on_grid(model, {n: v for n, v in probe.items() if n != name}, name)
        least, most = setting.model.trusted_range(name, setting)
        high = min(high, float(np.min(most)))
        low = max(low if low < high else high / 100, float(np.max(least)))
        if model.parameters[name].domain.is_whole:
            spans[name] = Span(low, min(high, low + _POINTS - 1), None)
        else:
            spans[name] = Span(
                low, high, _POINTS_IF_COSTLY if model.cell_cost > _COSTLY else _POINTS
            )
    return spans


def positions(parameter: Parameter, start: Any, is_split: bool) -> list[float]:
    """Round numbers, so that a slider's label is its exact value, and the limits 0 and inf."""
    domain, (low, high) = parameter.domain_when(is_split), _ends(parameter, start)
    if domain.is_whole and high <= _MOST_COUNTED:
        numbers = list(np.arange(low, high + 1))
    elif domain.allows_negative or domain.most <= 1:
        step = 10.0 ** math.floor(math.log10(high) + 0.5) / 20
        numbers = [float(f"{n * step:.3g}") for n in range(-70, 71)]
    else:
        decades = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
        numbers = [float(f"{digits}e{decade}") for decade in decades for digits in _IN_A_DECADE]
    inside = {n for n in numbers if low <= n <= high and (n % 1 == 0 or not domain.is_whole)}
    return sorted(n for n in inside | {0.0, math.inf} if domain.has_meaning(n))


def _ends(parameter: Parameter, start: Any) -> tuple[float, float]:
    domain = parameter.domain
    size = abs(start) if isinstance(start, int | float) and 0 < abs(start) < math.inf else None
    if known := _KNOWN.get(common_name(parameter.name)):
        low, high = min(known[0], size or math.inf), max(known[2], size or 0)
    elif domain.most <= 1:
        low, high = 0 if domain.allows_zero else 0.01, domain.most
    elif domain.is_whole:
        low, high = 1, max(_MOST_COUNTED, 10 * (size or 1))
    elif domain.allows_negative:
        low, high = -3 * (size or 1), 3 * (size or 1)
    else:
        low, high = (size or 1) / 100, (size or 1) * 100
    return max(low, domain.ends[0]), min(high, domain.largest, domain.most)
