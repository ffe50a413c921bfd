"""Labels, colours, axes and titles that the plots share."""

import math
import re
import string
from collections.abc import Iterable
from typing import Any, cast

import matplotlib.pyplot as plt
import numpy as np
import xarray as xr
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import Colormap, ListedColormap
from matplotlib.font_manager import FontProperties

from rftheory.core.errors import unknown_name
from rftheory.core.parameters import OUTPUTS, PARAMETERS, TABLE

LABELS = {name: f"${entry.symbol}$" for name, entry in TABLE.items() if entry.symbol}
# From the Okabe–Ito palette, which colour-blind readers can tell apart.
TERM_COLOURS = {"bias": "#0072B2", "samp": "#009E73", "init": "#CC79A7", "noise": "#E69F00"}
GAIN_COLOUR, COST_COLOUR = "#D6604D", "#4393C3"
_SERIES = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#D55E00", "#56B4E9", "black")
_MARKERS = "os^Dv*"
_CHARACTER = 0.48
_SHORT_BELOW, _LOG_FROM = 100, 10
_UNREMARKABLE = {
    ("nonlinear", 0),
    ("momentum", 0),
    ("readout_variance", 0),
    ("batch_size", math.inf),
}


def series_style(number: int) -> dict[str, Any]:
    return {"color": _SERIES[number % len(_SERIES)], "marker": _MARKERS[number % len(_MARKERS)]}


def count_axis(ax: Axes, label: str) -> None:
    """A logarithmic x axis whose ticks read 20k, 50k, 100k."""
    ax.set(xscale="log", xlabel=label)
    low, high = ax.get_xlim()
    steps = (1, 1.5, 2, 3, 4, 5, 7) if high < 8 * low else (1, 2, 5) if high < 500 * low else (1,)
    ax.xaxis.set_major_locator(ticker.LogLocator(subs=steps))
    ax.xaxis.set_major_formatter(ticker.EngFormatter(sep=""))
    ax.xaxis.set_minor_formatter(ticker.NullFormatter())


def axes_or_new(ax: Axes | None) -> Axes:
    if ax is not None and not isinstance(ax, Axes):
        raise ValueError(f"ax must be Matplotlib axes; got {ax!r:.40}. Pass the others by keyword")
    return plt.subplots(layout="constrained")[1] if ax is None else ax


def drawable(
    dataset: xr.Dataset, name: str, axes: int, may_end_in_inf: bool = False
) -> xr.DataArray:
    """One variable with its axes sorted, refused unless it has this many that can be drawn."""
    if not isinstance(dataset, xr.Dataset):
        raise ValueError("dataset must be the Dataset from phase_map; pick a variable by quantity=")
    if name not in dataset.data_vars:
        raise ValueError(unknown_name("quantity", name, map(str, dataset.data_vars)))
    field = dataset[name].squeeze()
    if field.ndim != axes:
        raise ValueError(
            f"this plot needs {axes}-D data, with two or more values to an axis, but the map "
            f"has {list(field.dims)}; give phase_map that many, or fix the others with .sel()"
        )
    for axis in field.dims:
        if not (may_end_in_inf or np.isfinite(field[axis]).all()):
            raise ValueError(
                f"the axis {axis} includes inf, which cannot be drawn; leave that value out"
            )
    unsorted = [axis for axis in field.dims if not field.get_index(axis).is_monotonic_increasing]
    return field.sortby(unsorted) if unsorted else field


def with_gaps(field: xr.DataArray) -> np.ndarray:
    """Infinite values become gaps in a line."""
    return np.where(np.isfinite(field), field, np.nan)


def crop_spikes(ax: Axes, values: np.ndarray) -> None:
    """Let a pole run off the axes, where it would otherwise flatten the rest of the curve."""
    finite = values[np.isfinite(values)]
    typical = np.quantile(abs(finite), 0.9) if finite.size else 0
    if 0 < 20 * typical < abs(finite).max(initial=0):
        low, high = finite.min(), finite.max()
        ax.set_ylim(max(min(1.1 * low, 0), -4 * typical), min(max(1.1 * high, 0), 4 * typical))


def scale_values(ax: Axes, field: xr.DataArray) -> None:
    """Of curves that are drawn: logarithmic if they span a decade, so a power law is straight."""
    values, is_positive = with_gaps(field), ax.dataLim.y0 > 0 and not is_signed(field)
    if ax.get_yscale() == "log":
        if is_positive:
            return
        ax.set_yscale("linear")
    finite = values[np.isfinite(values)]
    # A pole alone is no reason.
    if is_positive and finite.size and np.quantile(finite, 0.9) > _LOG_FROM * finite.min():
        set_log_scale(ax, "y")
    else:
        crop_spikes(ax, values)


class _LogTicks(ticker.LogLocator):
    """Under two decades, Matplotlib has no ticks, or minor ones whose labels run together."""

    def tick_values(self, vmin: float, vmax: float) -> Any:
        span = max(vmax / vmin, vmin / vmax)
        if span >= _SHORT_BELOW:
            return super().tick_values(vmin, vmax)
        steps = ticker.LogLocator(subs=(1, 2, 5) if span > 15 else (1, 2, 3, 5))
        return (steps if span > 5 else ticker.MaxNLocator(6)).tick_values(vmin, vmax)


class _LogLabels(ticker.LogFormatterSciNotation):
    def __call__(self, x: float, pos: int | None = None) -> str:
        low, high = sorted(cast(Axis, self.axis).get_view_interval())
        return f"{x:g}" if high < _SHORT_BELOW * low else super().__call__(x, pos)


def set_log_scale(ax: Axes, which: str) -> None:
    """With labelled ticks over any range, however that changes later."""
    getattr(ax, f"set_{which}scale")("log")
    axis = getattr(ax, f"{which}axis")
    axis.set(major_locator=_LogTicks(), major_formatter=_LogLabels(), minor_formatter="")


def set_axis(ax: Axes, which: str, along: xr.DataArray) -> np.ndarray:
    """Label and scale an axis, and return its cell edges."""
    values = along.values.astype(float)
    steps = np.diff(values)
    is_even = np.allclose(steps, steps[0], atol=0) and (len(steps) > 1 or values[0] == 0)
    is_even |= values[0] < 0
    if values[0] == 0 and not is_even:
        # A logarithmic axis to which zero was added, such as λ = 0.
        getattr(ax, f"set_{which}scale")("symlog", linthresh=values[values > 0][0], linscale=0.3)
    elif not is_even:
        set_log_scale(ax, which)
    axis = getattr(ax, f"{which}axis")
    if is_even and (along.name == "k" or along.dtype.kind == "i"):
        axis.set_major_locator(ticker.MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    axis.set_label_text(label_of(along))
    getattr(ax, f"set_{which}margin")(0)
    scale = axis.get_transform()
    centres = np.pad(scale.transform(values), 1, mode="reflect", reflect_type="odd")
    edges = scale.inverted().transform((centres[:-1] + centres[1:]) / 2)
    return edges if values[0] < 0 else edges.clip(0)


def is_signed(field: xr.DataArray) -> bool:
    """Whether its model says so, or it has values that are negative by more than rounding."""
    known, sizes = OUTPUTS.get(str(field.name)), abs(with_gaps(field))
    is_negative = field < -1e-12 * np.nanmax(sizes, initial=0)
    return bool(field.attrs.get("signed", known and known.signed) or is_negative.any())


def _symbol_of(field: xr.DataArray) -> str:
    """LaTeX, or nothing. A map stores only the symbols that are not the package's own."""
    usual = TABLE.get(str(field.name))
    return str(field.attrs.get("symbol", usual.symbol if usual else ""))


def label_of(field: xr.DataArray) -> str:
    label = f"${_symbol_of(field)}$"
    if label == "$$":
        return as_text(field.attrs.get("long_name", field.name))
    if "k" in field.coords and field.k.size == 1:
        members = field.k.item()
        label = label.replace("_K", r"_\infty" if members == math.inf else f"_{{{members:.0f}}}")
    return label


def as_text(text: object) -> str:
    """A user's words, kept from being read as mathtext."""
    return str(text).replace("$", r"\$")


def assignment(name: str, value: float, digits: int = 3, symbol: str | None = None) -> str:
    if symbol is None:
        symbol = TABLE[name].symbol if name in TABLE else ""
    if not symbol:
        return as_text(value if isinstance(value, str) else f"{name} = {value:g}")
    is_count = name == "k" or (name in ("width", "samples", "iterations") and 100 <= value < 1e6)
    number = f"{value:.0f}" if is_count else f"{value:.{digits}g}"
    mantissa, _, exponent = (f"{value:.{digits - 1}e}" if 0 < value < 1e-3 else number).partition(
        "e"
    )
    if exponent:
        factor = "" if float(mantissa) == 1 else rf"{float(mantissa):g}\times"
        number = f"{factor}10^{{{int(exponent)}}}"
    number = number.replace("inf", r"\infty")
    return f"${symbol} = {number}$"


def assignment_of(point: xr.DataArray, digits: int = 3) -> str:
    """Of a coordinate that has one value."""
    return assignment(str(point.name), point.item(), digits, _symbol_of(point))


def set_title(ax: Axes, dataset: xr.Dataset) -> None:
    fixed = [
        point
        for name, point in dataset.coords.items()
        if point.size == 1 and (name in PARAMETERS or "symbol" in point.attrs)
    ]
    parts = [assignment_of(p) for p in fixed if (p.name, p.item()) not in _UNREMARKABLE]
    named = ("loss" if "loss" in dataset.attrs else "model", "activation")
    parts[:0] = [as_text(dataset.attrs[n]) for n in named if n in dataset.attrs]
    if not dataset.attrs.get("split", True):
        parts.append("full-width members")
    if "tuned" in dataset.attrs:
        parts.append(
            f"best {LABELS.get(dataset.attrs['tuned']) or as_text(dataset.attrs['tuned'])}"
        )
    size = "x-small" if is_narrow(ax) else "medium"
    if is_narrow(ax):
        ax.tick_params(labelsize=size)
        for label in (ax.xaxis.label, ax.yaxis.label):
            label.set_fontsize("small")
    points = FontProperties(size=size).get_size_in_points()
    room, lines = 72 * _inches(ax) / (_CHARACTER * points), [""]
    for part in parts:
        joined = f"{lines[-1]}, {part}".removeprefix(", ")
        # A LaTeX command is one character wide, and the marks around it take no room.
        is_full = (
            lines[-1] and len(re.sub(r"\\[a-zA-Z]+", "x", re.sub("[${}^_]", "", joined))) > room
        )
        lines[-1:] = [f"{lines[-1]},", part] if is_full else [joined]
    ax.set_title("\n".join(lines), fontsize=size)


def _inches(ax: Axes) -> float:
    return ax.get_position(original=True).width * ax.figure.bbox.width / ax.figure.dpi


def is_narrow(ax: Axes) -> bool:
    """As three panels across a paper's column are. No key then stands beside the axes."""
    return _inches(ax) < 2.2


def lettered(axes: Iterable[Axes]) -> None:
    for letter, ax in zip(string.ascii_lowercase, axes, strict=False):
        ax.annotate(
            f"({letter})", (0, 1), xycoords="axes fraction", xytext=(-34, 7),
            textcoords="offset points", fontweight="bold",
        )  # fmt: skip


def colour_map(cmap: str | Colormap | None, signed: bool) -> Colormap:
    """By default, a signed map skips the white middle, so that faint values show their sign."""
    if isinstance(cmap, str) and cmap not in plt.colormaps:
        raise ValueError(
            unknown_name("cmap", cmap, ("viridis", "RdBu_r", "PuOr", "coolwarm")) + ", …"
        )
    if cmap is not None or not signed:
        return plt.get_cmap(cmap or "viridis")
    places = np.concatenate([np.linspace(0, 0.42, 256), [0.5], np.linspace(0.58, 1, 256)])
    return ListedColormap(plt.get_cmap("RdBu_r")(places))
