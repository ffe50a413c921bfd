"""Plots of a `phase_map` dataset. Each takes Matplotlib axes, or makes them, and returns them."""

import math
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
    assignment,
    assignment_of,
    axes_or_new,
    crop_spikes,
    drawable,
    is_signed,
    label_of,
    set_axis,
    set_title,
    with_gaps,
)

_DECADES = 3


def plot_phase_map(
    dataset: xr.Dataset,
    ax: Axes | None = None,
    *,
    quantity: str = "chi",
    x: str | None = None,
    limit: float | None = None,
    colorbar: bool = True,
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
        norm, palette = colors.SymLogNorm(linear_below, vmin=-top, vmax=top), "RdBu_r"
    elif sizes.size and values.all():
        norm, palette = colors.LogNorm(min(sizes.min(), top / 1.1), top), "viridis"
    else:
        norm, palette = colors.Normalize(0, top), "viridis"

    ax = axes_or_new(ax)
    edges = set_axis(ax, "x", field[x]), set_axis(ax, "y", field[y])
    # Infinite cells take the end colours; Matplotlib would leave them blank, like zero.
    finite = values.clip(-largest, largest) if sizes.size else np.sign(values)
    if "rate" in dataset.coords and "total" in dataset and quantity != "largest_rate":
        # Where even the members diverge, neither side wins.
        is_lost = np.isinf(drawable(dataset, "total", axes=2).transpose(y, x).values)
        finite = np.ma.masked_where(is_lost, finite)
        ax.set_facecolor("0.75")
    mesh = ax.pcolormesh(*edges, finite, norm=norm, cmap=palette, rasterized=True)
    if signed and finite.min() < 0 < finite.max():
        # χ₁ = 0 by definition, which is no boundary between phases.
        is_single = (
            xr.DataArray(field.coords.get("k", 0) == 1).broadcast_like(field).transpose(y, x)
        )
        defined = np.ma.masked_where(is_single.values & (finite == 0), finite)
        ax.contour(field[x], field[y], defined, levels=[0], colors="black", linewidths=0.9)
    if colorbar:
        is_clipped = (abs(values) > top).any()
        extend = ("both" if signed else "max") if is_clipped else "neither"
        ax.figure.colorbar(mesh, ax=ax, label=label_of(field), extend=extend)
    set_title(ax, dataset)
    return ax


def plot_curve(
    dataset: xr.Dataset,
    ax: Axes | None = None,
    *,
    quantity: str = "chi",
    mark_minimum: bool = False,
) -> Axes:
    """One quantity along a map's one axis. Signed quantities are shaded red and blue.

    If the map has the quantity's standard error, a grey band spans two of them each way.
    """
    field = drawable(dataset, quantity, axes=1)
    ax = axes_or_new(ax)
    along, values = field[field.dims[0]], with_gaps(field)
    set_axis(ax, "x", along)
    ax.plot(along, values, color="black", linewidth=1.4)
    if is_signed(field):
        ax.axhline(0, color="grey", linewidth=0.6)
        for side, colour in ((values >= 0, GAIN_COLOUR), (values <= 0, COST_COLOUR)):
            ax.fill_between(
                along, values, where=side, color=colour, alpha=0.35, linewidth=0, interpolate=True
            )
    if f"{quantity}_se" in dataset:
        margin = 2 * with_gaps(drawable(dataset, f"{quantity}_se", axes=1))
        ax.fill_between(
            along, values - margin, values + margin, color="black", alpha=0.2, linewidth=0
        )
    if mark_minimum:
        _mark_minimum(ax, field, "black", "")
        ax.legend()
    crop_spikes(ax, values)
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
        ax.legend(frameon=False, fontsize="small", loc="center left", bbox_to_anchor=(1, 0.5))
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
    ax.set(yscale="log", ylabel=label_of(total))
    handles = [handle for axes in (ax, upper) for handle in axes.get_legend_handles_labels()[0]]
    upper.legend(handles=handles, fontsize="small")
    set_title(ax, dataset)
    return ax


def _mark_minimum(ax: Axes, curve: xr.DataArray, colour: str, prefix: str) -> None:
    (name,) = curve.dims
    best = curve.isel({name: int(curve.values.argmin())})
    label = f"{prefix}least {float(best):.4g} at {assignment_of(best[name], 2)}"
    ax.plot(best[name], best, "o", color=colour, label=label, clip_on=False)
