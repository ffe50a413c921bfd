"""Plots of a `phase_map` dataset. Each takes Matplotlib axes, or makes them, and returns them."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import xarray as xr
from matplotlib import colors
from matplotlib.axes import Axes

from rftheory.core import checks
from rftheory.core.errors import unknown_name
from rftheory.plotting.style import (
    COST_COLOUR,
    GAIN_COLOUR,
    LABELS,
    TERM_COLOURS,
    as_text,
    assignment,
    assignment_of,
    axes_or_new,
    colour_map,
    crop_spikes,
    drawable,
    is_narrow,
    is_signed,
    label_of,
    scale_values,
    set_axis,
    set_log_scale,
    set_title,
    with_gaps,
)

_DECADES, _MOST_CURVES = 3, 10


def plot_phase_map(
    dataset: xr.Dataset,
    ax: Axes | None = None,
    *,
    quantity: str = "chi",
    x: str | None = None,
    limit: float | None = None,
    colorbar: bool = True,
    cmap: str | colors.Colormap | None = None,
) -> Axes:
    """A map with two axes: red where splitting wins, blue where it loses, and the zero contour.

    Colours are logarithmic over three decades below `limit`, by default the largest magnitude
    away from any spike, and linear through zero. A quantity that is never negative, such as
    "total", gets a sequential scale. `x` names the horizontal axis, which by default is the first.
    Cells in which the ensemble's SGD diverges are grey.
    """
    field = drawable(dataset, quantity, axes=2)
    names, signed = [str(name) for name in field.dims], is_signed(field)
    if x is not None and x not in names:
        raise ValueError(unknown_name("axis", x, names))
    x, y = names[::-1] if x == names[1] else names
    values = field.transpose(y, x).values
    sizes = abs(values[np.isfinite(values) & (values != 0)])
    largest = sizes.max() if sizes.size else 1.0
    # A pole on or beside the grid would otherwise leave every other cell white.
    typical = min(largest, 3 * np.quantile(sizes, 0.98)) if sizes.size else largest
    top = typical if limit is None else checks.positive("limit", limit)
    norm: colors.Normalize
    if signed:
        linear_below = 10.0 ** (round(math.log10(top)) - _DECADES)
        norm = colors.SymLogNorm(linear_below, vmin=-top, vmax=top)
    elif sizes.size and values.all():
        norm = colors.LogNorm(min(sizes.min(), top / 1.1), top)
    else:
        norm = colors.Normalize(0, top)
    palette = colour_map(cmap, signed)

    ax = axes_or_new(ax)
    edges = set_axis(ax, "x", field[x]), set_axis(ax, "y", field[y])
    # Infinite cells take the end colours; Matplotlib would leave them blank, like zero.
    finite = values.clip(-largest, largest) if sizes.size else np.sign(values)
    if "rate" in dataset.coords and "total" in dataset and quantity != "largest_rate":
        # Where even the members diverge, neither side wins.
        is_lost = np.isinf(drawable(dataset, "total", axes=2).transpose(y, x).values)
        finite = np.ma.masked_where(is_lost, finite)
        ax.set_facecolor("0.75")
    shown = finite
    if signed and cmap is None:
        # Only an exact zero gets the middle colour.
        shown = np.sign(finite) * np.maximum(abs(finite), linear_below / 20)
    mesh = ax.pcolormesh(*edges, shown, norm=norm, cmap=palette, rasterized=True)
    if signed and finite.min() < 0 < finite.max():
        # χ₁ = 0 by definition, which is no boundary between phases.
        members = field["k"].values if "k" in field.coords else 0
        is_single = np.reshape(members == 1, (-1, 1) if y == "k" else -1)
        defined = np.ma.masked_where(is_single & (finite == 0), finite)
        ax.contour(field[x], field[y], defined, levels=[0], colors="black", linewidths=0.9)
    for mark in _marks(dataset, {x, y}):
        drawn = (field[x], field[y], mark.transpose(y, x))
        ax.contour(*drawn, levels=[mark.marked_at], colors="black", linestyles="--", linewidths=1)
        ax.plot([], [], "k--", linewidth=1, label=as_text(mark.long_name))
        ax.legend(fontsize="x-small", loc="upper right")
    is_below = is_narrow(ax)
    set_title(ax, dataset)
    if colorbar:
        is_clipped = (abs(values) > top).any()
        extend = ("both" if signed else "max") if is_clipped else "neither"
        bar = ax.figure.colorbar(
            mesh, ax=ax, label=label_of(field), extend=extend, pad=0.02,
            location="bottom" if is_below else "right",
        )  # fmt: skip
        if is_below:
            decade = 10.0 ** math.floor(math.log10(top))
            bar.set_ticks(
                [-decade, 0, decade] if signed else [float(norm.vmin or 0), top], minor=False
            )
            bar.ax.xaxis.set(major_formatter="{x:.2g}", minor_formatter="")
            bar.ax.tick_params(labelsize="x-small")
    return ax


def _marks(dataset: xr.Dataset, axes: set[str]) -> Iterator[xr.DataArray]:
    """The outputs over these axes that ask to be marked at a value, and that cross it."""
    for name, found in dataset.data_vars.items():
        is_marked = "marked_at" in found.attrs and set(found.squeeze().dims) == axes
        if is_marked and found.min() < found.marked_at < found.max():
            yield drawable(dataset, str(name), axes=len(axes))


def plot_curve(
    dataset: xr.Dataset,
    ax: Axes | None = None,
    *,
    quantity: str = "chi",
    mark_minimum: bool = False,
    x: str | None = None,
    label: str | None = None,
    **line: Any,
) -> Axes:
    """One quantity along an axis of a map. If it has a second axis, each value there is a curve.

    `x` names the horizontal axis, by default the longer one. `label` goes in the legend, and other
    keywords go to Matplotlib's `plot`. A signed curve on its own is shaded red and blue. If the map
    has the quantity's standard error, a band spans two of them each way. Positive values that
    span more than a decade get a logarithmic axis.
    """
    is_family = (
        isinstance(dataset, xr.Dataset)
        and quantity in dataset
        and dataset[quantity].squeeze().ndim == 2
    )
    field = drawable(dataset, quantity, axes=1 + is_family, may_end_in_inf=is_family)
    names = sorted(map(str, field.dims), key=lambda name: (name != x, -field.sizes[name]))
    if x is not None and x not in names:
        raise ValueError(unknown_name("axis", x, names))
    if is_family and field.sizes[names[1]] > _MOST_CURVES:
        raise ValueError(
            f"that would be {field.sizes[names[1]]} curves; pick up to {_MOST_CURVES} "
            f"values of {names[1]} with .sel(), or use plot_phase_map"
        )
    along = drawable(dataset.isel(dict.fromkeys(names[1:], 0)), quantity, axes=1)[names[0]]
    ax = axes_or_new(ax)
    is_alone = not is_family and label is None and not line
    set_axis(ax, "x", along)
    for at in ({names[1]: v} for v in field[names[1]].values) if is_family else [{}]:
        curve = field.sel(at)
        text = ", ".join(
            [*([as_text(label)] if label else []), *(assignment_of(curve[n]) for n in at)]
        )
        values = with_gaps(curve)
        usual: dict[str, Any] = {"color": "black"} if is_alone else {}
        (drawn,) = ax.plot(along, values, **usual | line, label=text or None)
        shaded: dict[str, Any] = {"linewidth": 0, "interpolate": True}
        for side, colour in ((values >= 0, GAIN_COLOUR), (values <= 0, COST_COLOUR)):
            if is_alone and is_signed(field):
                ax.fill_between(along, values, where=side, color=colour, alpha=0.35, **shaded)
        if f"{quantity}_se" in dataset:
            margin = 2 * with_gaps(dataset[f"{quantity}_se"].squeeze().sel(at).sortby(names[0]))
            ax.fill_between(
                along,
                values - margin,
                values + margin,
                color=drawn.get_color(),
                alpha=0.2,
                **shaded,
            )
        if mark_minimum:
            _mark_minimum(ax, curve, drawn.get_color(), "")
    if is_signed(field):
        ax.axhline(0, color="grey", linewidth=0.6)
    marks = list(_marks(dataset, {names[0]})) if is_alone else []
    for mark in marks:
        order = np.argsort(mark.values)
        place = float(np.interp(mark.marked_at, mark.values[order], along.values[order]))
        ax.axvline(place, color="black", linestyle="--", linewidth=1, label=as_text(mark.long_name))
    if mark_minimum or is_family or label or marks:
        ax.legend(fontsize="xx-small" if is_narrow(ax) else "small")
    scale_values(ax, field)
    ax.set_ylabel(label_of(field))
    set_title(ax, dataset)
    return ax


def plot_decomposition(dataset: xr.Dataset, ax: Axes | None = None, *, legend: bool = True) -> Axes:
    """The ensemble's four terms along a map's one axis, with the gain and the cost shaded.

    Dashed lines are the single model's bias and variance. Where the ensemble's variance is the
    larger, the gain is negative and is hatched.
    """
    names = (*TERM_COLOURS, "variance", "ensemble_gain", "shrinkage_cost")
    fields = {name: drawable(dataset, name, axes=1) for name in names}
    along = fields["bias"][fields["bias"].dims[0]]
    values = {name: with_gaps(field) for name, field in fields.items()}
    bias, variance = values["bias"], values["variance"]
    single_bias, single_variance = (
        bias - values["shrinkage_cost"],
        variance + values["ensemble_gain"],
    )

    ax = axes_or_new(ax)
    set_axis(ax, "x", along)
    for name, colour in TERM_COLOURS.items():
        ax.plot(along, values[name], color=colour, label=LABELS[name], linewidth=1.3)
    ax.plot(along, variance, color="black", label="variance", linewidth=1.3)
    ax.plot(along, single_variance, "--", color="black", label="single model", linewidth=1)
    ax.plot(along, single_bias, "--", color=TERM_COLOURS["bias"], linewidth=1)
    gains = single_variance >= variance
    shaded: dict[str, Any] = {"alpha": 0.35, "linewidth": 0, "interpolate": True}
    ax.fill_between(
        along,
        variance,
        single_variance,
        where=gains,
        color=GAIN_COLOUR,
        label="ensemble gain",
        **shaded,
    )
    ax.fill_between(
        along,
        variance,
        single_variance,
        where=~gains,
        facecolor="none",
        edgecolor=GAIN_COLOUR,
        hatch="////",
        label="negative gain",
        **shaded,
    )
    ax.fill_between(along, single_bias, bias, color=COST_COLOUR, label="shrinkage cost", **shaded)
    # A linear scale, so that the heights of the two bands can be compared.
    crop_spikes(ax, np.fmax(np.fmax(variance, single_variance), bias))
    ax.set_ylim(bottom=0)
    ax.set_ylabel("error")
    if legend:
        beside = {"fontsize": "small", "loc": "center left", "bbox_to_anchor": (1, 0.5)}
        inside = {
            "fontsize": "xx-small",
            "loc": "upper right",
            "handlelength": 1,
            "labelspacing": 0.2,
        }
        ax.legend(frameon=False, **(inside if is_narrow(ax) else beside))
    set_title(ax, dataset)
    return ax


def plot_k_against_ridge(dataset: xr.Dataset, ax: Axes | None = None) -> Axes:
    """Two ways to regularise, from a map over `ridge` and `k` that includes K = 1.

    The lower axis raises λ for a single model; the upper one raises K at the smallest λ.
    """
    total = drawable(dataset, "total", axes=2)
    if set(total.dims) != {"ridge", "k"} or 1 not in total.k:
        raise ValueError("this plot needs a map whose two axes are ridge and k, with 1 among the k")
    ax = axes_or_new(ax)
    upper = ax.twiny()
    by_k = total.isel(ridge=0)
    curves = (
        (ax, total.isel(k=0), TERM_COLOURS["bias"], "one model: "),
        (upper, by_k, GAIN_COLOUR, f"K members at {assignment('ridge', float(by_k.ridge))}: "),
    )
    for axes, curve, colour, prefix in curves:
        along = curve[curve.dims[0]]
        set_axis(axes, "x", along)
        axes.plot(along, with_gaps(curve), color=colour)
        axes.xaxis.label.set_color(colour)
        _mark_minimum(axes, curve, colour, prefix)
    set_log_scale(ax, "y")
    ax.set_ylabel(label_of(total))
    handles = [handle for axes in (ax, upper) for handle in axes.get_legend_handles_labels()[0]]
    upper.legend(handles=handles, fontsize="small")
    set_title(ax, dataset)
    return ax


def _mark_minimum(ax: Axes, curve: xr.DataArray, colour: Any, prefix: str) -> None:
    (name,) = curve.dims
    best = curve.isel({name: int(curve.values.argmin())})
    label = f"{prefix}least {float(best):.4g} at {assignment_of(best[name], 2)}"
    ax.plot(best[name], best, "o", color=colour, label=label, clip_on=False)
