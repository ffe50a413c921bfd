"""Plots of a `phase_map` dataset. Each takes Matplotlib axes, or makes them, and returns them."""

import math

import matplotlib.pyplot as plt
import numpy as np
import xarray as xr
from matplotlib import colors, ticker
from matplotlib.axes import Axes

from rftheory import arguments
from rftheory.errors import unknown_name

LABELS = {
    "p_over_n": "$P/N$",
    "p_over_d": "$P/D$",
    "n_over_d": "$N/D$",
    "ridge": r"$\lambda$",
    "k": "$K$",
    "signal": "$F$",
    "noise_std": r"$\tau$",
    "nonlinear": r"$F_\star$",
    "chi": r"$\chi_K$",
    "increment": r"$\Delta\chi_K$",
    "bias": r"$\xi_\mathrm{Bias}$",
    "samp": r"$\xi_\mathrm{Samp}$",
    "init": r"$\xi_\mathrm{Init}$",
    "noise": r"$\xi_\mathrm{Noise}$",
}
# From the Okabe–Ito palette, which colour-blind readers can tell apart.
TERM_COLOURS = {"bias": "#0072B2", "samp": "#009E73", "init": "#CC79A7", "noise": "#E69F00"}
GAIN_COLOUR, COST_COLOUR = "#D6604D", "#4393C3"
_SIGNED = ("chi", "increment", "ensemble_gain")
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

    Colours are logarithmic over three decades below `limit`, by default the largest magnitude, and
    linear through zero. A quantity that is never negative, such as "total", gets a sequential
    scale. `x` names the horizontal axis, which by default is the first.
    """
    field = _variable(dataset, quantity, axes=2)
    names = [str(name) for name in field.dims]
    if x is not None and x not in names:
        raise ValueError(unknown_name("axis", x, names))
    x, y = names[::-1] if x == names[1] else names
    values = field.transpose(y, x).values
    sizes = abs(values[np.isfinite(values) & (values != 0)])
    largest = sizes.max() if sizes.size else 1.0
    top = largest if limit is None else arguments.scalar("limit", limit, like="n_over_d")
    norm: colors.Normalize
    if quantity in _SIGNED:
        linear_below = 10.0 ** (round(math.log10(top)) - _DECADES)
        norm, palette = colors.SymLogNorm(linear_below, vmin=-top, vmax=top), "RdBu_r"
    else:
        smallest = sizes.min() if sizes.size else top
        norm, palette = colors.LogNorm(min(smallest, top / 1.1), top, clip=True), "viridis"

    ax = _axes(ax)
    edges = _set_axis(ax, "x", field[x]), _set_axis(ax, "y", field[y])
    # Infinite cells take the end colours; Matplotlib would leave them blank, like zero.
    finite = values.clip(-largest, largest) if sizes.size else np.sign(values)
    mesh = ax.pcolormesh(*edges, finite, norm=norm, cmap=palette, rasterized=True)
    if quantity in _SIGNED and finite.min() < 0 < finite.max():
        # χ₁ = 0 by definition, which is no boundary between phases.
        defined = np.ma.masked_where(
            np.broadcast_to((field.k == 1).broadcast_like(field).transpose(y, x), finite.shape),
            finite,
        )
        ax.contour(field[x], field[y], defined, levels=[0], colors="black", linewidths=0.9)
    if colorbar:
        is_clipped = (abs(values) > top).any()
        extend = ("both" if quantity in _SIGNED else "max") if is_clipped else "neither"
        ax.figure.colorbar(mesh, ax=ax, label=_label(field), extend=extend)
    _set_title(ax, dataset)
    return ax


def plot_curve(
    dataset: xr.Dataset,
    ax: Axes | None = None,
    *,
    quantity: str = "chi",
    mark_minimum: bool = False,
) -> Axes:
    """One quantity along a map's one axis. Signed quantities are shaded red and blue."""
    field = _variable(dataset, quantity, axes=1)
    ax = _axes(ax)
    along, values = field[field.dims[0]], _finite(field)
    _set_axis(ax, "x", along)
    ax.plot(along, values, color="black", linewidth=1.4)
    if quantity in _SIGNED:
        ax.axhline(0, color="grey", linewidth=0.6)
        for side, colour in ((values >= 0, GAIN_COLOUR), (values <= 0, COST_COLOUR)):
            ax.fill_between(
                along, values, where=side, color=colour, alpha=0.35, linewidth=0, interpolate=True
            )
    if mark_minimum:
        _mark_minimum(ax, field, "black", "")
        ax.legend(frameon=False)
    ax.set_ylabel(_label(field))
    _set_title(ax, dataset)
    return ax


def plot_decomposition(dataset: xr.Dataset, ax: Axes | None = None, *, legend: bool = True) -> Axes:
    """The ensemble's four terms along a map's one axis, with the gain and the cost shaded.

    Dashed lines are the single model's bias and variance. Where the ensemble's variance is the
    larger, the gain is negative and is hatched.
    """
    names = (*TERM_COLOURS, "variance", "ensemble_gain", "shrinkage_cost")
    fields = {name: _variable(dataset, name, axes=1) for name in names}
    along = fields["bias"][fields["bias"].dims[0]]
    values = {name: _finite(field) for name, field in fields.items()}
    bias, variance = values["bias"], values["variance"]
    single_bias, single_variance = (
        bias - values["shrinkage_cost"],
        variance + values["ensemble_gain"],
    )

    ax = _axes(ax)
    _set_axis(ax, "x", along)
    ax.set_yscale("log")
    for name, colour in TERM_COLOURS.items():
        ax.plot(along, values[name], color=colour, label=LABELS[name], linewidth=1.3)
    ax.plot(along, variance, color="black", label="variance", linewidth=1.3)
    ax.plot(along, single_variance, "--", color="black", label="single model", linewidth=1)
    ax.plot(along, single_bias, "--", color=TERM_COLOURS["bias"], linewidth=1)
    gains = single_variance >= variance
    shaded = {"alpha": 0.35, "linewidth": 0, "interpolate": True}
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
        **shaded | {"alpha": 0.7},
    )
    ax.fill_between(along, single_bias, bias, color=COST_COLOUR, label="shrinkage cost", **shaded)
    # The terms can fall through many decades; keep the ones that add up to something.
    least_total = np.nanmin(bias + variance, initial=np.inf)
    if 0 < least_total < np.inf:
        ax.set_ylim(bottom=max(ax.get_ylim()[0], least_total / 100))
    ax.set_ylabel("error")
    if legend:
        ax.legend(frameon=False, fontsize="small", loc="center left", bbox_to_anchor=(1, 0.5))
    _set_title(ax, dataset)
    return ax


def plot_k_against_ridge(dataset: xr.Dataset, ax: Axes | None = None) -> Axes:
    """Two ways to regularise, from a map over `ridge` and `k` that includes K = 1.

    The lower axis raises λ for a single model; the upper one raises K at the smallest λ.
    """
    total = _variable(dataset, "total", axes=2)
    if set(total.dims) != {"ridge", "k"} or 1 not in total.k:
        raise ValueError("this plot needs a map whose two axes are ridge and k, with 1 among the k")
    ax = _axes(ax)
    upper = ax.twiny()
    by_k = total.isel(ridge=0)
    curves = (
        (ax, total.isel(k=0), TERM_COLOURS["bias"], "one model: "),
        (upper, by_k, GAIN_COLOUR, f"split at {_assignment('ridge', float(by_k.ridge))}: "),
    )
    for axes, curve, colour, prefix in curves:
        along = curve[curve.dims[0]]
        _set_axis(axes, "x", along)
        axes.plot(along, _finite(curve), color=colour)
        axes.xaxis.label.set_color(colour)
        _mark_minimum(axes, curve, colour, prefix)
    ax.set(yscale="log", ylabel=_label(total))
    handles = [handle for axes in (ax, upper) for handle in axes.get_legend_handles_labels()[0]]
    upper.legend(handles=handles, frameon=False, fontsize="small")
    _set_title(ax, dataset)
    return ax


def _axes(ax: Axes | None) -> Axes:
    if ax is not None and not isinstance(ax, Axes):
        raise ValueError(f"ax must be Matplotlib axes; got {ax!r:.40}. Pass the others by keyword")
    return plt.subplots(layout="constrained")[1] if ax is None else ax


def _variable(dataset: xr.Dataset, name: str, axes: int) -> xr.DataArray:
    """One variable with its axes sorted, refused unless it has this many that can be drawn."""
    if not isinstance(dataset, xr.Dataset):
        raise ValueError("dataset must be the Dataset from phase_map; pick a variable by quantity=")
    if name not in dataset.data_vars:
        raise ValueError(unknown_name("quantity", name, map(str, dataset.data_vars)))
    field = dataset[name].squeeze()
    if field.ndim != axes:
        raise ValueError(
            f"this plot needs {axes} {'axis' if axes == 1 else 'axes'} of two or more values, but the "
            f"map has {list(field.dims)}; give phase_map that many, or fix the others with .sel()"
        )
    for axis in field.dims:
        if not np.isfinite(field[axis]).all():
            raise ValueError(
                f"the axis {axis} includes inf, which cannot be drawn; drop it with .sel()"
            )
    return field.sortby(list(field.dims))


def _finite(field: xr.DataArray) -> np.ndarray:
    """Infinite values become gaps in a line."""
    return np.where(np.isfinite(field), field, np.nan)


def _set_axis(ax: Axes, which: str, along: xr.DataArray) -> np.ndarray:
    """Label and scale an axis, and return its cell edges."""
    values = along.values.astype(float)
    steps = np.diff(values)
    is_counting = along.name == "k" and values[-1] <= 100
    is_log = values[0] > 0 and not is_counting
    if values[0] == 0 and not np.allclose(steps, steps[0]):
        # A logarithmic axis to which zero was added, such as λ = 0.
        getattr(ax, f"set_{which}scale")("symlog", linthresh=values[values > 0][0], linscale=0.3)
    elif is_log:
        getattr(ax, f"set_{which}scale")("log")
    axis = getattr(ax, f"{which}axis")
    if is_counting:
        axis.set_major_locator(ticker.MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    axis.set_label_text(_label(along))
    getattr(ax, f"set_{which}margin")(0)
    scale = axis.get_transform()
    centres = np.pad(scale.transform(values), 1, mode="reflect", reflect_type="odd")
    return scale.inverted().transform((centres[:-1] + centres[1:]) / 2)


def _mark_minimum(ax: Axes, curve: xr.DataArray, colour: str, prefix: str) -> None:
    (name,) = curve.dims
    best = curve.isel({name: int(curve.values.argmin())})
    label = f"{prefix}least {float(best):.4g} at {_assignment(str(name), float(best[name]), 2)}"
    ax.plot(best[name], best, "o", color=colour, label=label, clip_on=False)


def _label(field: xr.DataArray) -> str:
    label = LABELS.get(str(field.name))
    if label is None:
        return _as_text(field.attrs.get("long_name", field.name))
    if "k" in field.coords and field.k.size == 1:
        members = field.k.item()
        label = label.replace("_K", r"_\infty" if members == math.inf else f"_{{{members:.0f}}}")
    return label


def _as_text(text: object) -> str:
    """A user's words, kept from being read as mathtext."""
    return str(text).replace("$", r"\$")


def _assignment(name: str, value: float, digits: int = 3) -> str:
    number = f"{value:.0f}" if name == "k" else f"{value:.{digits}g}"
    mantissa, _, exponent = (f"{value:.{digits - 1}e}" if 0 < value < 1e-3 else number).partition(
        "e"
    )
    if exponent:
        factor = "" if float(mantissa) == 1 else rf"{float(mantissa):g}\times"
        number = f"{factor}10^{{{int(exponent)}}}"
    number = number.replace("inf", r"\infty")
    return f"${LABELS[name].strip('$')} = {number}$"


def _set_title(ax: Axes, dataset: xr.Dataset) -> None:
    fixed = {str(n): c.item() for n, c in dataset.coords.items() if c.size == 1 and n in LABELS}
    parts = [_assignment(n, value) for n, value in fixed.items() if (n, value) != ("nonlinear", 0)]
    if "activation" in dataset.attrs:
        parts.insert(0, _as_text(dataset.attrs["activation"]))
    if not dataset.attrs.get("split", True):
        parts.append("full-width members")
    ax.set_title(", ".join(parts), fontsize="medium")
