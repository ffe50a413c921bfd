"""`explore`: check its arguments, and open the window."""

from __future__ import annotations

import gc
import math
from collections.abc import Callable, Mapping
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.backend_bases import TimerBase
from matplotlib.colors import Colormap
from numpy.typing import ArrayLike

from rftheory.analysis.values import checked_model
from rftheory.core import checks, domains
from rftheory.core.errors import unknown_name
from rftheory.core.model import Model
from rftheory.core.parameters import Parameter
from rftheory.plotting import explore_ranges as ranges
from rftheory.plotting.explore_view import View, as_python
from rftheory.plotting.explore_widgets import LiveFigure
from rftheory.plotting.explorer import Explorer

_IN_A_NOTEBOOK = (
    "In a notebook, install ipympl and run `%matplotlib widget` first. Elsewhere it needs a "
    "display, and Tk or Qt"
)


def explore(
    model: Model,
    /,
    *,
    quantity: str | None = None,
    limit: float | None = None,
    cmap: str | Colormap | None = None,
    sliders: Mapping[str, ArrayLike] | None = None,
    **values: Any,
) -> Explorer:
    """Show a live map of a model, with a slider for each parameter that is not an axis.

    A click shows a cell's terms, and the key P prints the call that redraws the view. It needs a
    display, or `%matplotlib widget` in a notebook, and raises an `OSError` without one.

    Args:
        model: Such as `rftheory.GAUSSIAN`, a spectrum's `.model`, or a `Model` of your own.
        quantity: The field to draw. By default it is the first, which is χ if the model has K.
        limit: The value at the end of the colour scale. By default it follows the map.
        cmap: A Matplotlib colour map, or its name.
        sliders: Other positions for some sliders, such as `{"ridge": [0, 1e-9, 1e-8]}`.
        **values: As for `analysis.phase_map`. A number or "optimal" is where a slider starts, and
            an array is an axis. Until there are two, the next parameter without a value is one.
    """
    style = {"quantity": quantity, "limit": limit, "cmap": cmap}
    return opened(model, values, style, sliders or {}, as_python)


def opened(
    model: Model, values: Mapping[str, Any], style: Mapping[str, Any],
    sliders: Mapping[str, ArrayLike], command: Callable[[View], str],
) -> Explorer:  # fmt: skip
    """Check the arguments, and show the window. `command` writes out what redraws a view."""
    given = {name: value for name, value in values.items() if value is not None}
    spans = ranges.missing_axes(checked_model(model), given)
    given |= {name: span.values() for name, span in spans.items()}
    given |= {p.name: ranges.start_of(p) for p in ranges.free_parameters(model, given)}
    starts = {
        name: _checked(model, name, given[name]) for name in model.parameters if name in given
    }
    chosen = {name: value for name, value in style.items() if value is not None}
    view = View(model, {n: v for n, v in given.items() if n not in starts}, chosen).moved(starts)
    checks.check_cells(dict(zip(view.axes, view.shape, strict=True)), math.prod(view.shape))
    starts = {name: start for name, start in starts.items() if name not in view.axes}
    for name in sliders.keys() - starts.keys():
        raise ValueError(unknown_name("slider", name, starts))
    stops = {
        name: _stops(model.parameters[name], start, sliders.get(name), given.get("split", True))
        for name, start in starts.items()
    }
    figure = _live_figure(command(view))
    try:
        explorer = Explorer(figure, view, stops, starts, command)
    except BaseException:
        plt.close(figure)
        raise
    plt.show()
    return explorer


def _is_tuned(model: Model, name: str, value: Any) -> bool:
    return name in model.parameters and isinstance(value, str) and value == "optimal"


def _checked(model: Model, name: str, value: Any) -> Any:
    """An axis as a rising array, and a number as the plain type that a command would spell."""
    if value is None or _is_tuned(model, name, value):
        return value
    array = checks.as_array(name, value).astype(np.float64)
    if not array.ndim:
        return _plain(model.parameters[name], array.item())
    if array.ndim > 1 or np.unique(array).size < 2 or not np.isfinite(array).all():
        raise ValueError(f"the axis {name} must list two or more different finite numbers")
    return np.unique(array)


def _plain(parameter: Parameter, number: float) -> float:
    if parameter.domain is domains.FLAG and number in (0, 1):
        return bool(number)
    return int(number) if parameter.domain.is_whole and number % 1 == 0 else number


def _stops(parameter: Parameter, start: Any, own: ArrayLike | None, is_split: bool) -> list[Any]:
    """A slider's positions, which include its start."""
    if own is None:
        numbers = ranges.positions(parameter, start, is_split)
    else:
        numbers = (
            checks.checked(parameter.name, own, parameter.domain_when(is_split)).ravel().tolist()
        )
    words = [start] if start is None or isinstance(start, str) else []
    stops = sorted({_plain(parameter, float(n)) for n in (*numbers, *([] if words else [start]))})
    if len(words + stops) < 2:
        raise ValueError(f"the slider of {parameter.name} needs two or more positions")
    return words + stops


def _live_figure(instead: str) -> LiveFigure:
    # Tk aborts if a window that was closed earlier is collected in one of the explorer's threads.
    gc.collect()
    try:
        with plt.rc_context({"toolbar": "none"}):
            figure = plt.figure(figsize=(11, 6.4), FigureClass=LiveFigure, layout="none")
    except ImportError as error:
        problem = str(error)
    else:
        # A backend without an event loop has only the timer that never fires.
        if type(figure.canvas.new_timer()) is not TimerBase:
            return figure  # type: ignore[return-value]
        plt.close(figure)
        problem = f"Matplotlib's backend is {plt.get_backend()}, which takes no clicks"
    raise OSError(
        f"explore cannot open a window: {problem}. {_IN_A_NOTEBOOK}. This draws the same map as a "
        f"still picture:\n  {instead}"
    )
